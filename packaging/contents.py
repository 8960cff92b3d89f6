"""What goes into the file, and what stays out."""

import re

from targets import PYTHON, Target

# From conda-forge's CPython: a pattern, and the folder that its files go to.
INTERPRETER = {
    "linux": {
        f"bin/python{PYTHON}": "bin",
        "lib/libbz2.so.1.0": "lib",
        "lib/libgomp.so.1": "lib",  # the engine's wheel expects the system to have it
        **{
            f"lib/lib{name}.so.?": "lib"
            for name in ("crypto", "expat", "ffi", "gcc_s", "lzma", "mpdec", "sqlite3", "ssl", "z")
        },
    },
    "macos": {  # not run
        f"bin/python{PYTHON}": "bin",
        "lib/libsqlite3*.dylib": "lib",
        "lib/libbz2*.dylib": "lib",
        **{
            f"lib/lib{name}.?.dylib": "lib"
            for name in ("crypto", "expat", "ffi", "lzma", "mpdec", "ssl", "z")
        },
    },
    "windows": {
        "python.exe": ".",
        "python3*.dll": ".",
        "vcruntime140.dll": ".",
        "vcruntime140_1.dll": ".",
        "msvcp140.dll": ".",
        "msvcp140_1.dll": ".",
        "vcomp140.dll": ".",
        "zlib.dll": ".",
        "DLLs/*.pyd": "DLLs",
        **{f"Library/bin/{name}*.dll": "." for name in ("ffi", "lib", "sqlite3")},
    },
}
UNUSED_CONDA = (
    *("_openmp_mutex", "ca-certificates", "ld_impl_linux-64", "libuuid", "ncurses", "readline"),
    *("tk", "tzdata", "ucrt", "zstd"),
)
UNUSED_STANDARD = [
    *("__phello__", "_pyrepl", "config-*", "curses", "ensurepip", "idlelib", "pydoc_data", "site-packages"),
    *("test", "tkinter", "turtle.py", "turtledemo", "venv", "*.orig", "_sysconfigdata*conda*"),
    *("_pydatetime.py", "_pydecimal.py", "_pyio.py"),  # each has a twin in C
]
# Not _interp*: without its source, anyio imports all of its parts at once, and one of them needs those.
UNUSED_NATIVE = ["_ctypes_test*", "_curses*", "_test*", "_tkinter*", "_uuid*", "_xx*", "readline*", "xx*"]
UNUSED_PACKAGED = [
    *("bin", ".lock", "*.pth", "**/__pycache__", "**/py.typed", "**/tests"),
    *(f"**/*.{suffix}" for suffix in ("pyi", "pyx", "pxd", "c", "h", "hpp", "cpp", "a", "lib", "chm", "pdb")),
    "deskhand/locale/*/*/*.po",  # Only the compiled catalogues are read.
    # Pillow does without AVIF, colour profiles and Tk.
    *("PIL/_avif*", "PIL/_imagingcms*", "PIL/_imagingtk*", "pillow.libs/libavif*", "pillow.libs/liblcms*"),
    *("PIL/.dylibs/libavif*", "PIL/.dylibs/liblcms*"),
    # Of pywin32, only the plain wrappers of Windows' functions are used.
    *("adodbapi", "isapi", "pythoncom.py", "pythonwin", "pywin32_system32", "win32com", "win32comext"),
    *("win32/Demos", "win32/include", "win32/libs", "win32/scripts", "win32/test", "win32/*.exe"),
    # A PDF is written with four faces of Source Sans, and with no charts.
    *(f"font_source_sans_pro/files/*{part}*" for part in ("Black", "Light", "Semibold", ".otf")),
    *("reportlab/fonts", "reportlab/graphics"),
    # OCR reads no video and finds no faces.
    *("cv2/data/*.xml", "cv2/opencv_videoio*"),
    *("onnxruntime/datasets", "onnxruntime/quantization", "onnxruntime/tools", "onnxruntime/transformers"),
    "onnxruntime/capi/libonnxruntime.*",  # its Python module holds the same code
]
LEXERS = (
    *("basic", "c_cpp", "configs", "css", "data", "diff", "dotnet", "go", "html", "javascript"),
    *("jvm", "make", "markup", "php", "python", "ruby", "rust", "shell", "special", "sql"),
)
# These gzip files are much alike. Stored without compression, they take 1 MB of the single file instead of 6.
REPACKED = "pdfminer/cmap/*.gz"
READ_AS_SOURCE = ("cv2/config*.py",)
LICENCE = re.compile("licen[cs]e|copying|notice", re.IGNORECASE)


def import_path(target: Target) -> list[str]:
    """Relative to the interpreter."""
    if target.system == "windows":
        return ["Lib", "DLLs", "packages", r"packages\win32", r"packages\win32\lib"]
    return [f"../{target.standard_library}", f"../{target.standard_library}/lib-dynload", "../packages"]
