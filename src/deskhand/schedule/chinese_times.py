"""Rewrites a recurrence such as 每周一下午6点半 into the English words that `when.py` reads."""

import re

_DAY_NAMES = dict(
    zip("一二三四五六日天", ("mon", "tue", "wed", "thu", "fri", "sat", "sun", "sun"), strict=True)
)
_DIGITS = dict(zip("零〇一二两三四五六七八九", "001223456789", strict=True))
_WEEK = "(?:周|星期|礼拜)"
_DAY = "[一二三四五六日天1-7]"
_NUMERAL = f"[{''.join(_DIGITS)}十]+"
_MINUTES = {"半": 30, "1刻": 15, "3刻": 45}
_TRADITIONAL = str.maketrans("週點鐘時個號兩禮與間", "周点钟时个号两礼与间")

# The hours of the day that each word can mean: 晚上8点 is 20:00, and 凌晨12点 is midnight.
_PARTS_OF_DAY = {
    **dict.fromkeys(("凌晨", "半夜", "午夜"), range(7)),
    **dict.fromkeys(("早上", "早晨", "清晨", "上午", "早"), range(1, 13)),
    "中午": range(11, 15),
    **dict.fromkeys(("下午", "傍晚"), range(12, 21)),
    **dict.fromkeys(("晚上", "夜里", "夜间", "晚"), (*range(17, 24), *range(5))),
}
_TIME = re.compile(
    rf"({'|'.join(_PARTS_OF_DAY)})? ?(\d\d?) ?(?::(\d\d)|[点时] ?(?:钟|整|(半|[13]刻|\d\d?) ?分?)?)$"
)
# In 周五六点, the first numeral is the day. In 周一三五, all are days.
_DAYS = re.compile(rf"{_WEEK} ?({_DAY}(?:[ ,、和及与到至~-]*{_DAY}(?![十\d]* ?[点时:]))*)")
_WORDS = {
    r"^每隔? ?半个?(?:小时|钟头)$": "every 30 minutes",
    r"^每隔? ?(\d*) ?分钟?$": r"every \1 minutes",
    r"^每隔? ?(\d*) ?个?(?:小时|钟头)$": r"every \1 hours",
    r"^每个?月的? ?(\d+) ?[号日]的?": r"monthly on \1 ",
    "每(?=[早晚])|每[天日]|天天": "daily ",
    "(?:每周的?)?工作日": " weekday ",
    "周末": " weekend ",
    "(中午)$": r"\g<1>12点",
    "(午夜)$": r"\g<1>0点",
}

REPEATED = (
    rf"每隔? ?(?:\d+|{_NUMERAL}|半) ?个?(?:分钟|小时)|定时"
    rf"|(?:每个?(?:[天日早晚月]|{_WEEK})|工作日).{{0,12}}?(?:\d:\d|(?:\d|{_NUMERAL}) ?点)"
)


def in_english(words: str) -> str:
    """Rewrite what is understood. Anything else stays, so that the whole is refused and never misread."""
    words = re.sub(r"^在|(?:运行|执行)?(?:一次)?。?$", "", words.translate(_TRADITIONAL)).strip()
    words = re.sub(_NUMERAL, _number, _DAYS.sub(_day_names, words))
    for chinese, english in _WORDS.items():
        words = re.sub(chinese, english, words)
    words = re.sub(rf"每个?{_WEEK}?|[的、和及与]", " ", _TIME.sub(_time, words))
    return " ".join(re.sub("[到至~]", "-", words).split())


def _day_names(found: re.Match[str]) -> str:
    def name(day: re.Match[str]) -> str:
        return f" {_DAY_NAMES.get(day[0]) or list(_DAY_NAMES.values())[int(day[0]) - 1]} "

    return re.sub(_DAY, name, found[1])


def _number(found: re.Match[str]) -> str:
    """Write a numeral below 100 in digits."""
    tens, has_ten, units = (
        re.sub(".", lambda it: _DIGITS.get(it[0], "十"), part) for part in found[0].partition("十")
    )
    return f"{tens or 1}{units or 0}" if has_ten else tens


def _time(found: re.Match[str]) -> str:
    part, hour, minutes = found[1], int(found[2]), found[3] or found[4] or "0"
    if part:
        meant = [it for it in _PARTS_OF_DAY[part] if it == hour or (hour <= 12 and it % 12 == hour % 12)]
        # 周五晚上12点 is on Saturday, so after an evening the small hours are understood only of every day.
        is_next_day = meant and meant[0] < 5 and _PARTS_OF_DAY[part][0] > 12 and "daily" not in found.string
        if not meant or is_next_day:
            return found[0]
        hour = meant[0]
    return f" at {hour}:{_MINUTES.get(minutes) or int(minutes):02}"
