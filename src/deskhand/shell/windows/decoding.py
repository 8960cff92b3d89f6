"""One command's output may mix UTF-8 with the system's code page, as each program chooses."""

import codecs
import re

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_NEITHER_LATIN_1_NOR_WIDE = re.compile("[\u0100-\u07ff]")


class MixedDecoder:
    """Decides for each line, and ends lines with \\n."""

    def __init__(self, code_page: str) -> None:
        self._code_page = code_page
        self._held = b""

    def decode(self, data: bytes, final: bool = False) -> str:
        data, self._held = self._held + data, b""
        if not final and data.endswith(b"\r"):
            data, self._held = data[:-1], b"\r"
        lines = [data] if data.isascii() else _LINE.findall(data)
        return "".join(self._line(line, final) for line in lines).replace("\r\n", "\n")

    def _line(self, line: bytes, final: bool) -> str:
        try:
            text, rest = _decoded(line, "utf-8", "strict", final)
            if self._is_likely(text, line):
                self._held = rest + self._held
                return text
        except UnicodeDecodeError:
            pass
        text, rest = _decoded(line, self._code_page, "replace", final)
        self._held = rest + self._held
        return text

    def _is_likely(self, text: str, line: bytes) -> bool:
        """A few Chinese words, such as 目录 and 系统, are also valid UTF-8, for some rare letters."""
        rare = "".join(_NEITHER_LATIN_1_NOR_WIDE.findall(text))
        if not rare or max(text) > "\u07ff" or b"?" not in rare.encode(self._code_page, "replace"):
            return True
        other = line.decode(self._code_page, "replace")
        return "\ufffd" in other or len(other) == len(line)


def _decoded(line: bytes, encoding: str, errors: str, final: bool) -> tuple[str, bytes]:
    """The text, and the start of a character that is not complete yet."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    return decoder.decode(line, final or line.endswith(b"\n")), decoder.getstate()[0]
