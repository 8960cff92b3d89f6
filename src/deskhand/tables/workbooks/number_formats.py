"""Shows a number as its format in a workbook does, less grouping and currency signs."""

import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from deskhand.tables.cells import format_sections

ShowNumber = Callable[[float], str]

DATE, TIME, DATE_AND_TIME, DURATION = "yyyy-mm-dd", "hh:mm:ss", "yyyy-mm-dd hh:mm:ss", "[h]:mm:ss"
# The formats that a file names by number alone. Those from 27 on depend on the language of Excel.
BUILT_IN = {
    **dict.fromkeys((1, 3, 5, 6, 37, 38, 41, 42, 59, 61), "0"),
    **dict.fromkeys((2, 4, 7, 8, 39, 40, 43, 44, 60, 62), "0.00"),
    **dict.fromkeys((14, 15, 16, 17, *range(27, 32), 36, *range(50, 55), 57, 58, 71, 72, 73, 74, 81), DATE),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 45, 75, 76, 78), TIME),
    **dict.fromkeys((22, 34, 35, 55, 56, 77), DATE_AND_TIME),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    46: DURATION,
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
}

# The formats that XML and HTML workbooks name in words.
NAMED = {
    **dict.fromkeys(("fixed", "standard", "currency", "euro currency"), "0.00"),
    **dict.fromkeys(("short date", "medium date", "long date"), DATE),
    **dict.fromkeys(("short time", "medium time", "long time"), TIME),
    "general number": "General",
    "general date": DATE_AND_TIME,
    "percent": "0.00%",
    "scientific": "0.00E+00",
    "yes/no": '"Yes";"Yes";"No"',
    "true/false": '"True";"True";"False"',
    "on/off": '"On";"On";"Off"',
}

_PLACES = ("0", "#", "?")
_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": operator.ne,
}
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) ?(-?\d*\.?\d+)]")
_CURRENCY = re.compile(
    r"[A-Z]{0,3}[$¢-¥₠-⃀￥￡＄฿]|[元円圓원]|kr\.?|Rs\.?|Rp\.?|zł|Kč|Ft|lei|S?Fr\.|RM|TL|руб\.?|р\.|грн\.?|лв\.?|[Ee]uro?"
    r"|USD|EUR|GBP|CHF|CNY|RMB|JPY|CAD|AUD|NZD|HKD|SGD|TWD|KRW|INR|BRL|MXN|ZAR|RUB|TRY|AED|SAR|THB|IDR|MYR|VND"
    r"|SEK|NOK|DKK|PLN|CZK|HUF|RON|UAH|ILS|S/\.?|Bs\.?|KSh|DM"
)
_MINUS = re.compile(r"[()<>▲△▼▽↓]|^\s*[-−]|(?<!\w)[-−]\s*$")
_GROUP_MARKS = " '’,.\xa0\u202f"
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


class _Part(NamedTuple):
    """Holds one piece of a format's section: a mark such as `0` or `%`, or else literal text."""

    mark: str
    text: str = ""


def general(value: float) -> str:
    """Show a number with no format: in 15 digits, which hides the noise in 0.1 + 0.2, and no exponent."""
    text = f"{value:z.15g}"
    return f"{Decimal(text):f}" if "e" in text else text


def number_format(code: str) -> ShowNumber:
    """Return the function that shows numbers in a format such as `#,##0.00;(#,##0.00)`."""
    sections = [tokens for at, tokens in enumerate(format_sections(code)[:3]) if not (at and "@" in tokens)]
    conditions = [_condition(tokens) for tokens in sections]
    first = _section(sections[0], is_negative=_is_below_zero(conditions[0])) or general
    if len(sections) == 1 and not conditions[0]:
        return first
    shows = [first]
    for at, tokens in enumerate(sections[1:], 1):
        is_negative = _is_below_zero(conditions[at]) if any(conditions) else at == 1
        shows.append(_section(tokens, is_negative) or first)
    if any(conditions):
        return partial(_by_condition, list(zip(conditions, shows, strict=True)))
    negative, zero = shows[1], shows[2] if len(shows) > 2 else first
    return lambda value: first(value) if value > 0 else negative(value) if value else zero(value)


def text_affixes(code: str) -> tuple[str, str]:
    """Return what a format such as `"No. "@` puts before and after a text."""
    parts = _parts(format_sections(code)[-1])
    if _Part("@") not in parts:
        return "", ""
    at = parts.index(_Part("@"))
    return _literal(parts[:at]).lstrip(), _literal(parts[at + 1 :]).rstrip()


def _condition(tokens: tuple[str, ...]) -> tuple[str, float] | None:
    found = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    return (found[1], float(found[2])) if found else None


def _is_below_zero(condition: tuple[str, float] | None) -> bool:
    return condition is not None and condition[0] in ("<", "<=") and condition[1] <= 0


def _by_condition(choices: list[tuple[tuple[str, float] | None, ShowNumber]], value: float) -> str:
    for condition, show in choices:
        if condition is None or _RELATIONS[condition[0]](value, condition[1]):
            return show(value)
    return general(value)


def _parts(tokens: tuple[str, ...]) -> list[_Part]:
    """Tell marks from literal text, and drop colours, conditions, padding and `[$€]`."""
    parts = []
    for before, token, after in zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False):
        if token[0] in "[_*":
            continue
        if token.lower() in ("general", "@"):
            parts.append(_Part("@"))
        elif token in ("E", "e") and after in ("+", "-") and before in (*_PLACES, "."):
            parts.append(_Part("E"))
        elif token in _PLACES:
            parts.append(_Part(token))
        elif token in ".,%/":
            parts.append(_Part(token, token))
        else:
            parts.append(_Part("", token[1:] if token[0] == "\\" else token.strip('"')))
    return parts


def _literal(parts: list[_Part]) -> str:
    return "".join(part.text for part in parts)


def _section(tokens: tuple[str, ...], is_negative: bool) -> ShowNumber | None:
    """Build one section's function. Returns None if it shows nothing, or only a dash for zero."""
    parts = _parts(tokens)
    places = [at for at, part in enumerate(parts) if part.mark in (*_PLACES, "@")]
    if not places:
        word = _affix(_literal(parts), is_negative=False).strip()
        is_general = word.startswith("G/")  # as Chinese and Japanese programs spell it
        return (lambda _: word) if re.search(r"[\w✓✔]", word) and not is_general else None
    start, end = places[0], places[-1] + 1
    is_dash = _affix(_literal(parts[:start]), is_negative=False).strip() == "-"
    if is_dash and not is_negative and _Part("0") not in parts:
        return None
    if start and parts[start - 1].mark == ".":
        start -= 1
    while end < len(parts) and _goes_on(parts[end], parts[start:end]):
        end += 1
    show = _digits(parts[start:end], percents=sum(part.mark == "%" for part in parts))
    prefix = _affix(_literal(parts[:start]), is_negative).lstrip()
    suffix = _affix(_literal(parts[end:]), is_negative).rstrip()
    if suffix.strip() == "%":
        suffix = "%"
    if parts[end - 1].mark in (",", ".") and suffix in ("-", "--"):  # a whole amount, as in 12.-
        suffix = ""
    if prefix.strip() == "R" and any(part.mark in (",", ".") for part in parts):  # rand; R0042 is a code
        prefix = ""
    if not prefix:
        return (lambda value: show(value) + suffix) if suffix else show
    return lambda value: (
        f"{prefix}{show(value)}{suffix}" if value >= 0 else f"-{prefix}{show(-value)}{suffix}"
    )


def _goes_on(part: _Part, body: list[_Part]) -> bool:
    """Tell whether a part after the last digit belongs to the number: a scale, a point or a denominator."""
    if part.mark == "/" or part.text.isdigit():
        return any(each.mark in ("?", "#") for each in body) and (part.mark == "/" or _Part("/", "/") in body)
    return part.mark in (",", ".")


def _affix(text: str, is_negative: bool) -> str:
    """Clear the text beside a number of a currency, and of what only says that the number is negative."""
    if is_negative:
        text = _MINUS.sub("", text)
    core = text.strip().strip("+-").strip()
    if not _CURRENCY.fullmatch(core):
        return text
    return "" if is_negative else text.replace(core, "").strip()


def _digits(body: list[_Part], percents: int) -> ShowNumber:
    """Build the function for the part of a section that runs from its first digit to its last."""
    marks = "".join(part.mark or " " for part in body)
    if "@" in marks:
        return (lambda value: general(value * 100)) if percents else general
    if "E" in marks:
        mantissa, _, power = marks.partition("E")
        return partial(_scientific, mantissa, power)
    if "/" in marks and ("?" in marks or re.search(r"# +#+/", marks)):
        over = "".join(part.text or part.mark for part in body[marks.index("/") + 1 :]).strip()
        return partial(_fraction, " " in marks[: marks.index("/")].strip(), over)
    shift = 2 * percents - 3 * len(re.findall(r",(?=,*(?:\.|$))", marks))
    point = marks.index(".") if "." in marks else len(marks)
    whole = [part for part in body[:point] if part.mark != ","]
    decimals = "".join(mark for mark in marks[point:] if mark in _PLACES)
    zeros = marks[:point].count("0")
    if marks.count(".") > 1 and zeros > 1:  # a code such as 000.000.000-00
        return partial(_masked, body, "", shift)
    # A zero in front, as in the phone number 0# ## ## ## ##, makes the spaces more than grouping.
    if "0" not in marks[:point].rstrip(", ")[:-1] and not _literal(whole).strip(_GROUP_MARKS):
        return (
            _fixed(len(decimals), shift) if not decimals.strip("0") else partial(_masked, [], decimals, shift)
        )
    if not decimals and not shift and zeros == len(whole):
        return _padded(zeros)
    return partial(_masked, whole, decimals, shift)


def _rounded(value: float, decimals: int, shift: int = 0) -> str:
    """Round as a spreadsheet does: to 15 digits first, and then halves away from zero."""
    number = Decimal(f"{value:.15g}").scaleb(shift)
    return f"{_EXACT.quantize(number, Decimal(1).scaleb(-decimals)):zf}"


def _fixed(decimals: int, shift: int) -> ShowNumber:
    factor, scale, template = 10.0**shift, 10.0 ** (shift + decimals), f"%.{decimals}f"

    def show(value: float) -> str:
        scaled = value * scale
        # Binary rounding is much faster, and differs only near a half or past 15 digits.
        if (0.0 <= scaled < 1e11 or -1e11 < scaled < -1.0) and not 0.499 < scaled % 1.0 < 0.501:
            return template % (value * factor + 0.0)  # the sum turns -0.0 into 0.0
        return _rounded(value, decimals, shift)

    return show


def _padded(width: int) -> ShowNumber:
    def show(value: float) -> str:
        if 0.0 <= value < 1e15 and (whole := int(value)) == value:
            return str(whole).zfill(width)
        text = _rounded(value, 0)
        return text.zfill(width + text.startswith("-"))

    return show


def _masked(whole: list[_Part], decimals: str, shift: int, value: float) -> str:
    """Fit a number's digits into places that have text between them, or that may stay empty."""
    number = _rounded(value, len(decimals), shift)
    digits, _, fraction = number.lstrip("-").partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.rfind("0") + 1, "0")
    left, shown = list(digits), []
    for part in reversed(whole):
        if part.mark not in _PLACES:
            shown.append(part.text)
        elif left or part.mark == "0":
            shown.append(left.pop() if left else "0")
    text = "".join([*left, *reversed(shown)]).strip()
    return "-" * number.startswith("-") + text + (f".{fraction}" if fraction else "")


def _scientific(mantissa: str, power: str, value: float) -> str:
    whole, _, decimals = mantissa.partition(".")
    step = max(len(whole), 1)  # ##0.0E+0 keeps to powers of a thousand
    exponent = Decimal(f"{value:.15g}").adjusted() // step * step
    if abs(float(_rounded(value, len(decimals), -exponent))) >= 10**step:
        exponent += step
    return f"{_masked([], decimals, -exponent, value)}E{exponent:+0{power.count('0') + 1}}"


def _fraction(is_mixed: bool, over: str, value: float) -> str:
    if over.isdigit() and int(over):
        numerator, denominator = int(_rounded(abs(value) * int(over), 0)), int(over)
    else:
        numerator, denominator = (
            Fraction(abs(value)).limit_denominator(10 ** len(over or "?") - 1).as_integer_ratio()
        )
    sign = "-" if value < 0 and numerator else ""
    if not is_mixed:
        return f"{sign}{numerator}/{denominator}"
    whole, rest = divmod(numerator, denominator)
    if not rest:
        return f"{sign}{whole}"
    return f"{sign}{whole} {rest}/{denominator}" if whole else f"{sign}{rest}/{denominator}"
