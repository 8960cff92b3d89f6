"""Holds the OCR engine, which reads both scans and the windows of desktop programs."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal

from deskhand.i18n import msg

HOW_TO_GET = msg("install deskhand with its `ocr` extra, or use the file deskhand-full")
PAGE_SIDE = 1600  # pixels, at which text is looked for on a page

_SETTINGS: dict[str, dict[str, int]] = {
    # A line of text is too small to share out, and the watched program needs a core too.
    "window": {"EngineConfig.onnxruntime.intra_op_num_threads": 1},
    "page": {
        "Det.limit_side_len": PAGE_SIDE,
        "EngineConfig.onnxruntime.intra_op_num_threads": min((os.cpu_count() or 2) // 2 or 1, 4),
    },
}
_lock = threading.Lock()  # the engine keeps a call's options in itself


@cache
def has_ocr() -> bool:
    """Return whether the engine's packages are installed."""
    return all(find_spec(module) for module in ("rapidocr", "onnxruntime"))


def can_read_pdfs() -> bool:
    """Return whether the engine is installed, and also the library that draws a PDF's pages for it."""
    return has_ocr() and find_spec("pypdfium2") is not None


def run_engine(pixels: Any, subject: Literal["window", "page"], *, find: bool, read: bool = True) -> Any:
    """Run RapidOCR on an array of BGR pixels. Unless it is to `find` the text, they must show one line."""
    with _lock:
        return _engine(subject)(pixels, use_det=find, use_cls=False, use_rec=read)


@cache
def _engine(subject: str) -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Det.limit_type": "max",  # by default a small picture is blown up, at ten times the cost
            "Rec.rec_img_shape": [3, 48, 96],  # and a short word is padded
            **_SETTINGS[subject],
        }
    )
