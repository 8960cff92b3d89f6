"""Guesses an encoding as the first release did, since the rows in its ledgers are keyed by that reading."""

_GUESSED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "euc_jis_2004", "iso2022_jp_2"),
    *(f"cp{page}" for page in (850, 874, *range(1250, 1259))),
    *("koi8-r", "koi8-u", "mac-roman"),
)


def guess_common_encoding(data: bytes) -> str:
    """Return chardet's best guess among the encodings that the first release considered."""
    import chardet

    result = chardet.detect(data, max_bytes=len(data) or 1, compat_names=False, include_encodings=_GUESSED)
    return "utf-8" if result["encoding"] in (None, "ascii") else str(result["encoding"])
