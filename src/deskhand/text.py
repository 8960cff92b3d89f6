"""Bytes to text."""


def decode(data: bytes) -> str:
    import chardet

    return data.decode(chardet.detect(data, max_bytes=len(data) or 1)["encoding"] or "utf-8")
