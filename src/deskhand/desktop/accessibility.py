"""The environment variables and flags that make each toolkit offer its accessibility tree."""

import re
from collections.abc import Mapping
from pathlib import Path

JAVA_WRAPPER = "org.GNOME.Accessibility.AtkWrapper"

# Without the second, a page in a window that is behind others stops updating its tree.
_CHROMIUM_FLAGS = ("--force-renderer-accessibility", "--disable-backgrounding-occluded-windows")
_CHROMIUM = re.compile(r"chrom|electron|brave|microsoft-edge|vivaldi|^opera$|^code$|codium")
_TREE_ON = {
    "ACCESSIBILITY_ENABLED": "1",  # Chromium
    "GNOME_ACCESSIBILITY": "1",  # Firefox
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
}
_TREE_OFF = ("NO_AT_BRIDGE", "GTK_A11Y")
# Where Debian, Fedora and Arch keep the wrapper's two parts.
_WRAPPER_JARS = ("share/java/java-atk-wrapper.jar", "lib*/java-atk-wrapper/java-atk-wrapper.jar")
_WRAPPER_LIBRARIES = (
    "lib/*/jni/libatk-wrapper.so",
    "lib*/java-atk-wrapper/libatk-wrapper.so",
    "lib/libatk-wrapper.so",
)


def flags(program: Path) -> list[str]:
    """Return the arguments that the program needs before its own."""
    is_chromium = _CHROMIUM.search(program.name) or (program.resolve().parent / "resources.pak").exists()
    return list(_CHROMIUM_FLAGS) if is_chromium else []


def switched_on(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with accessibility on for every toolkit but Swing."""
    changed = {name: value for name, value in environment.items() if name not in _TREE_OFF} | _TREE_ON
    # LibreOffice's plain X11 plug-in has no tree, and its Qt plug-ins have only a part of one.
    # Where the GTK 3 plug-in is not installed, LibreOffice chooses another by itself.
    return changed | {"SAL_USE_VCLPLUGIN": "gtk3"}


def with_java_wrapper(environment: Mapping[str, str], prefix: Path = Path("/usr")) -> dict[str, str]:
    """Add the options that load the bridge for Swing, but only if it is there: Java fails without it."""
    jar, library = _first_file(prefix, _WRAPPER_JARS), _first_file(prefix, _WRAPPER_LIBRARIES)
    options = environment.get("JAVA_TOOL_OPTIONS", "")
    if not (jar and library) or "assistive_technologies" in options:
        return dict(environment)
    # The boot paths hold for `java -jar` and for a Java that a program brings along, unlike CLASSPATH.
    added = (
        f"-Xbootclasspath/a:{jar} -Dsun.boot.library.path={library.parent} "
        f"-Djavax.accessibility.assistive_technologies={JAVA_WRAPPER}"
    )
    return {**environment, "JAVA_TOOL_OPTIONS": f"{options} {added}".strip()}


def _first_file(prefix: Path, patterns: tuple[str, ...]) -> Path | None:
    return next((path for pattern in patterns for path in prefix.glob(pattern)), None)
