"""Reads the text in small pictures. The same pixels are read only once, wherever they turn up."""

import hashlib
import threading
from collections import OrderedDict
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from deskhand.desktop.geometry import Rect
from deskhand.desktop.vision.drawing import Pixels

REMEMBERED = 5000
_LEAST_SCORE = 0.5

# In memory only: what a screen showed is not for the disk.
_known: OrderedDict[bytes, list["Text"]] = OrderedDict()
_lock = threading.Lock()


class Text(NamedTuple):
    text: str
    box: Rect


def line(pixels: Pixels) -> str:
    """Empty where it holds nothing that can be read with confidence."""
    return "".join(found.text for found in _read(pixels, search=False))


def scattered(pixels: Pixels) -> list[Text]:
    """Text anywhere in a picture, on any background."""
    return _read(pixels, search=True)


def _read(pixels: Pixels, *, search: bool) -> list[Text]:
    key = hashlib.blake2b(f"{search}{pixels.shape}".encode() + pixels.tobytes(), digest_size=16).digest()
    with _lock:
        if key not in _known:
            _known[key] = _recognize(pixels, search=search)
            if len(_known) > REMEMBERED:
                _known.popitem(last=False)
        _known.move_to_end(key)
        return _known[key]


def _recognize(pixels: Pixels, *, search: bool) -> list[Text]:
    result = _engine()(np.ascontiguousarray(pixels[..., ::-1]), use_det=search, use_cls=False, use_rec=True)
    texts = getattr(result, "txts", None) or ()
    found = []
    for index, text in enumerate(texts):
        corners = result.boxes[index] if search else np.array([(0, 0), pixels.shape[1::-1]])
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        if result.scores[index] >= _LEAST_SCORE and text.strip():
            found.append(Text(text.strip(), Rect(*map(int, (left, top, right - left, bottom - top)))))
    return found


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Det.limit_type": "max",  # by default a small picture is blown up, at ten times the cost
            "Rec.rec_img_shape": [3, 48, 96],  # and a short word is padded
            # A line of text is too small to share out, and the watched program needs a core too.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )
