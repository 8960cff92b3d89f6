"""Makes files' new names from a pattern such as `{taken:YYYY-MM-DD} {n:03}`."""

import os
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.files.photos import time_taken
from deskhand.i18n import msg

NOT_TAKEN = msg("it does not say when it was taken")

_FIELD = re.compile(r"\.?\{ext\}|\{([^{}:]*)(?::([^{}]*))?\}")
_TIME_CODES = {
    "YYYY": "%Y",
    "YY": "%y",
    "MM": "%m",
    "DD": "%d",
    "hh": "%H",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}
_FIELDS_HINT = msg(
    "use {{name}}, {{ext}}, {{n:03}}, {{taken:YYYY-MM-DD hhmmss}}, {{modified}}, "
    "or {{1}} for the glob's first *"
)


class NamePattern:
    """Names each file of one call. A `/` in the pattern leads into subfolders."""

    def __init__(self, pattern: str, glob: str | None) -> None:
        self._pieces = (glob or "*").removeprefix("./").split("*")
        self._fields = {found[1] for found in _FIELD.finditer(pattern)}
        _check_pattern(pattern, self._pieces)
        if pattern.endswith("/"):
            pattern += "{name}"
        names_suffix = None in self._fields or re.search(r"\.[A-Za-z]\w{0,4}$", pattern)
        last_star = f"{{{len(self._pieces) - 1}}}"
        ends_as_the_name = pattern.endswith(last_star) and not self._pieces[-1]
        self._pattern = pattern if names_suffix or ends_as_the_name else pattern + "{ext}"

    def names(self, files: Iterable[Path]) -> dict[Path, str | None]:
        """Return each file's new name, or None for one that lacks the time at which it was taken.

        `{n}` counts in the order of the time that the pattern names, or else of the old names.
        """
        times = {file: self._time_of(file) for file in sorted(files, key=_natural_order)}
        named: dict[Path, str | None] = dict.fromkeys(times)
        dated = [(time, file) for file, time in times.items() if time]
        if self._fields & {"taken", "modified"}:
            dated.sort(key=lambda pair: pair[0].replace(tzinfo=None))
        for number, (time, file) in enumerate(dated, 1):
            named[file] = self._name(file, number, time)
        return named

    def _time_of(self, file: Path) -> datetime | None:
        return time_taken(file) if "taken" in self._fields else _modified(file)

    def _name(self, file: Path, number: int, time: datetime) -> str:
        stem, suffix = os.path.splitext(file.name)

        def value(field: re.Match[str]) -> str:
            match field[1]:
                case None:
                    return suffix
                case "name":
                    return stem
                case "n":
                    return str(number).zfill(int(field[2] or 0))
                case "taken" | "modified":
                    moment = time if field[1] == "taken" else _modified(file)
                    return moment.strftime(_time_format(field[2] or "YYYY-MM-DD"))
                case star:
                    return _starred_parts(file.name, self._pieces)[int(star) - 1]

        name = _FIELD.sub(value, self._pattern)
        if any(part.strip() in ("", ".", "..", suffix) for part in name.split("/")):
            message = msg(
                "`rename` turns {name} into {new!r}, which is no name inside the folder",
                name=file.name,
                new=name,
            )
            raise DeskhandError(Code.INVALID_ARGS, message, msg("nothing was moved; correct the pattern"))
        return name


def _check_pattern(pattern: str, pieces: list[str]) -> None:
    """Refuse a pattern with a field that does not exist, or that the glob cannot fill."""
    is_plain_glob = not re.search(r"[?[{\\/]", "".join(pieces))
    stars = {str(number) for number in range(1, len(pieces))} if is_plain_glob else set()
    for field in _FIELD.finditer(pattern):
        name, detail = field.groups()
        is_plain = name in (None, "name", "n", *stars) and not detail
        is_width = name == "n" and re.fullmatch(r"\d\d?", detail or "")
        if not (is_plain or is_width or name in ("taken", "modified")):
            raise DeskhandError(
                Code.INVALID_ARGS, msg("`rename` cannot fill in {field}", field=field[0]), _FIELDS_HINT
            )
    if stray := re.search(r"[{}*?\\]", _FIELD.sub("", pattern)):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("`rename` holds a stray {stray}", stray=stray[0]), _FIELDS_HINT
        )


def _time_format(spelled: str) -> str:
    """Return a strftime format, given either one or a spelling such as YYYY-MM-DD."""
    if "%" in spelled:
        return spelled
    codes = re.sub("|".join(_TIME_CODES), lambda code: _TIME_CODES[code[0]], spelled)
    if re.search(r"(?<!%)[A-SU-Za-z]", codes):
        hint = msg("write it with YYYY, MM and DD, and hh, mm and ss")
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{spelled!r} is not a format of a time", spelled=spelled), hint
        )
    return codes


def _starred_parts(name: str, pieces: list[str]) -> list[str]:
    """Return what each `*` stands for in a name that fits the glob. Each but the last takes the least."""
    first, *middle, last = pieces
    rest = name[len(first) : len(name) - len(last)]
    parts = []
    for piece in middle:
        part, *after = re.split(re.escape(piece), rest, maxsplit=1, flags=re.I)
        parts.append(part)
        rest = "".join(after)
    return [*parts, rest]


def _modified(file: Path) -> datetime:
    return datetime.fromtimestamp(file.lstat().st_mtime)


def _natural_order(file: Path) -> list[str]:
    """Order names as people do, with 2 before 10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", file.name.casefold())]
