"""What OCR cannot tell apart."""

_LOOKALIKES = str.maketrans("OoIl|", "00111")


def looks_like(seen: str | None, text: str) -> bool:
    one, other = ("".join(each.split()).translate(_LOOKALIKES) for each in (seen or "", text))
    return one == other
