"""Tells when a photo was taken, from the EXIF data that its camera wrote."""

import logging
import re
from datetime import datetime
from pathlib import Path

_EXIF_TIME = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d:\d\d(?::\d\d)?)")
_OFFSET = re.compile(r"[+-]\d\d:\d\d")
# `Image DateTime` is left out, as it is the time of the last edit.
_TAGS = (
    ("EXIF DateTimeOriginal", "EXIF OffsetTimeOriginal"),
    ("Image DateTimeOriginal", ""),
    ("EXIF DateTimeDigitized", "EXIF OffsetTimeDigitized"),
)


def time_taken(path: Path) -> datetime | None:
    """Return the time on the camera's clock, with its zone if the camera stored one, or None."""
    import exifread

    logging.getLogger("exifread").setLevel(logging.CRITICAL)  # it warns of every file that is no photo
    try:
        with path.open("rb") as file:
            tags = exifread.process_file(file, details=False, extract_thumbnail=False)
    except Exception:  # the parser fails on a damaged file with errors of every kind
        return None
    for time_tag, offset_tag in _TAGS:
        found = _EXIF_TIME.match(str(tags.get(time_tag, "")))
        offset = _OFFSET.match(str(tags.get(offset_tag, "")))
        try:
            if found:
                year, month, day, clock = found.groups()
                return datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{offset[0] if offset else ''}")
        except ValueError:  # a camera whose clock was never set writes zeros
            continue
    return None
