"""Spells in plain text what a document shows by its looks: raised digits, ticks, links and list numbers."""

from enum import Enum, auto


class Look(Enum):
    """Names a way of printing text that changes its meaning."""

    PLAIN = auto()
    STRUCK = auto()
    RAISED = auto()
    LOWERED = auto()
    HIDDEN = auto()


# These mean the same on the line, and a search for "1st" should find them.
_RAISED_BY_CUSTOM = frozenset({"st", "nd", "rd", "th", "®", "™", "©", "°", "*", "**", "†", "‡"})

_SYMBOL = dict(zip("abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True))
_SYMBOL |= dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", strict=True))
_SYMBOL |= dict(zip("£¥¬®°±³´·¸¹»ÖÒÓÔå", "≤∞←→°±≥×•÷≠≈√®©™∑", strict=True))
_SYMBOL |= {same: same for same in "0123456789!#%&()+,-./:;<=>?[]_{|}"}
# What a symbol font draws for each character of Latin-1.
_SYMBOL_FONTS = {
    "wingdings2": {"O": "✗", "P": "✓", "£": "[ ]", "*": "[ ]", "\x97": "•"} | dict.fromkeys("QRST", "[x]"),
    "wingdings3": dict(zip("fghi", "←→↑↓", strict=True)),
    "wingdings": {"ü": "✓", "û": "✗", "J": "☺", "L": "☹"}
    | dict(zip("ßàáâçèéê", "←→↑↓←→↑↓", strict=True))
    | dict.fromkeys("þýx", "[x]")
    | dict.fromkeys("¨opqr", "[ ]")
    | dict.fromkeys("§lnvØ\x9f", "•"),
    "webdings": {"a": "✓", "r": "✗", "c": "[ ]"},
    "zapfdingbats": dict.fromkeys("34", "✓") | dict.fromkeys("5678", "✗") | dict.fromkeys("opqr", "[ ]"),
    "symbol": _SYMBOL,
}

_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_CHINESE_DIGITS = "〇一二三四五六七八九"
_SEQUENCES = {
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
}


def marked(text: str, look: Look, before: str = "") -> str:
    """Mark text by its look, as in ~~3~~ and ^6. `before` is the text that it follows."""
    core = text.strip()
    if look is Look.HIDDEN:
        return ""
    if not core or look is Look.PLAIN:
        return text
    if look is Look.STRUCK:
        return text.replace(core, f"~~{core}~~")
    if look is Look.LOWERED:  # H2O reads well as it is, but a number and its base would run together
        return text.replace(core, f"_{grouped(core)}") if before[-1:].isdigit() else text
    if core in _RAISED_BY_CUSTOM or core.startswith("[^"):
        return text
    return text.replace(core, f"^{grouped(core)}")


def grouped(text: str) -> str:
    """Put brackets around a part of a formula that is more than one name or number."""
    return text if len(text) < 2 or text.isalnum() or text[0] + text[-1] == "()" else f"({text})"


def linked(text: str, address: str) -> str:
    """Write a link as Markdown does, unless its text is its address."""
    core = text.strip()
    if not address or address.rstrip("/") in (it + core.rstrip("/") for it in ("", "mailto:", "http://")):
        return text
    return text.replace(core, f"[{core}]({address})") if core else text


def placeholder(kind: str, about: str = "") -> str:
    """Write what stands in the text for something that is left out, such as [picture: a map]."""
    return f"[{kind}: {' '.join(about.split())}]" if about.strip() else f"[{kind}]"


def from_symbol_font(text: str, font: str) -> str:
    """Return what text looks like in a font such as Wingdings. Any other font leaves it as it is."""
    name = font.lower().replace(" ", "").replace("-", "").removesuffix("regular").removesuffix("mt")
    if (glyphs := _SYMBOL_FONTS.get(name)) is None:
        return text
    # Programs also store these fonts' characters in a private range of Unicode.
    plain = (chr(ord(it) - 0xF000) if "\uf020" <= it <= "\uf0ff" else it for it in text)
    return "".join(it if it.isspace() or it > "ÿ" else glyphs.get(it, "[symbol]") for it in plain)


def format_number(number: int, format: str) -> str:
    """Write a list's number in a format that has Word's name for it. An unknown format gives digits."""
    text = str(number)
    sequence = _SEQUENCES.get(format.removesuffix("Chinese"), "")
    if format.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format.endswith("Roman") and 0 < number < 100:
        tens = _ROMAN_DIGITS[number // 10].translate(str.maketrans("ivx", "xlc"))
        text = tens + _ROMAN_DIGITS[number % 10]
    elif "Counting" in format and 0 < number < 100:
        tens, units = (_CHINESE_DIGITS[digit] for digit in divmod(number, 10))
        text = (f"{tens}十".removeprefix("一") if number > 9 else "") + units.strip("〇")
    elif 0 < number <= len(sequence):
        text = sequence[number - 1]
    elif format == "decimalZero":
        text = text.zfill(2)
    elif format == "ordinal":
        text += {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < number % 100 < 14 else number % 10, "th")
    elif format == "none":
        text = ""
    return text.upper() if format.startswith("upper") else text
