import os
import plistlib
import re
import subprocess
import sys
from datetime import datetime
from xml.etree import ElementTree

import pytest

from deskhand.schedule import schedulers
from deskhand.schedule.when import parse, speaks_of_repeating
from fixtures.errors import fails

linux = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")

FRIDAY = datetime(2026, 1, 30, 17, 50)
TIMES = [
    ("every day at 18:00", "0 18 * * *", "2026-01-30 18:00"),
    ("  Daily, at 6 PM", "0 18 * * *", "2026-01-30 18:00"),
    ("every day at 12am", "0 0 * * *", "2026-01-31 00:00"),
    ("weekdays at 9:30am", "30 9 * * 1,2,3,4,5", "2026-02-02 09:30"),
    ("on Sundays at noon", "0 12 * * 0", "2026-02-01 12:00"),
    ("every tues, thu and sat at 7.05", "5 7 * * 2,4,6", "2026-01-31 07:05"),
    ("every month on the 28th at 8:00", "0 8 28 * *", "2026-02-28 08:00"),
    ("mon-fri at 9 a.m.", "0 9 * * 1,2,3,4,5", "2026-02-02 09:00"),
    ("at 6pm every Friday to Sunday", "0 18 * * 5,6,0", "2026-01-30 18:00"),
    ("sun - tue at 12 noon", "0 12 * * 1,2,0", "2026-02-01 12:00"),
    ("every week on Monday at 8:00", "0 8 * * 1", "2026-02-02 08:00"),
    ("every 15 minutes", "0,15,30,45 * * * *", "2026-01-30 18:00"),
    ("every minute", "* * * * *", "2026-01-30 17:51"),
    ("hourly", "0 * * * *", "2026-01-30 18:00"),
    ("every 8 hours", "0 0,8,16 * * *", "2026-01-31 00:00"),
]
COMMAND = ["/bin/echo", 'it\'s 100% "$HOME" & <b>']


@pytest.mark.parametrize(("words", "fields", "following"), TIMES)
def test_a_time_in_words_is_read(words, fields, following):
    assert schedulers.cron_line("job", parse(words), ["x"]).startswith(f"{fields} x ")
    assert parse(words).next_after(FRIDAY) == datetime.fromisoformat(following)


@pytest.mark.parametrize(
    "words",
    [
        *(
            "",
            "every day",
            "every day at 6",
            "at 18:00",
            "tomorrow at 9:00",
            "daily at 24:00",
            "daily at 13pm",
        ),
        *("daily on weekdays at 9:00", "every weekend day at 9:00", "every day at 6:00" + " " * 200 + "pm"),
        *("every 0 minutes", "every 7 minutes", "every 5 hours", "monthly on the 31st at 8:00", "0 18 * * *"),
    ],
)
def test_a_time_that_is_unclear_or_cannot_be_kept_is_refused(words):
    with fails("INVALID_ARGS"):
        parse(words)


@pytest.mark.parametrize(
    ("chinese", "english"),
    {
        "每天 18:00": "daily at 18:00",
        "每天１８：００": "daily at 18:00",
        "每日下午6点": "daily at 18:00",
        "每天下午 6:30 运行一次": "daily at 18:30",
        "每晚八点半": "daily at 20:30",
        "每天早上七点一刻": "daily at 7:15",
        "每天二十三点零五分": "daily at 23:05",
        "每天中午": "daily at 12:00",
        "每天中午1点": "daily at 13:00",
        "每天凌晨12点": "daily at 0:00",
        "每天晚上12点": "daily at 0:00",
        "工作日上午9点30分": "weekdays at 9:30",
        "每个工作日的9点整": "weekdays at 9:00",
        "每周末 10:00": "weekends at 10:00",
        "周一至周五 9:00": "weekdays at 9:00",
        "星期一到五 9:00": "weekdays at 9:00",
        "每周一和周四 7:00": "mon and thu at 7:00",
        "每周一、三、五下午两点": "mon, wed, fri at 14:00",
        "每周一三五 8点": "mon, wed, fri at 8:00",
        "每周五六点": "fri at 6:00",
        "每周一十二点": "mon at 12:00",
        "每周二二十点": "tue at 20:00",
        "每周1 10:00": "mon at 10:00",
        "每周一 11:00": "mon at 11:00",
        "每個禮拜天下午3點": "sun at 15:00",
        "每月1号 8:00": "monthly on the 1st at 8:00",
        "每个月十五日上午十点": "monthly on the 15th at 10:00",
        "每15分钟": "every 15 minutes",
        "每隔十分钟一次": "every 10 minutes",
        "每半小时": "every 30 minutes",
        "每两个小时": "every 2 hours",
        "每小时": "hourly",
    }.items(),
)
def test_a_time_in_chinese_is_read(chinese, english):
    assert parse(chinese) == parse(english)


@pytest.mark.parametrize(
    "words",
    [
        *("每天", "每天下午", "18:00", "明天 9:00", "每天25点", "每天上午15点", "每周 9:00", "每两天 9:00"),
        *("每两周周一 9:00", "每月31号 8:00", "每7分钟", "周五晚上12点", "每天9点到18点", "每天9点和18点"),
        *("除了周末每天 9:00", "下周一 9:00", "每月第一个周一 9:00", "每一个半小时"),
    ],
)
def test_a_time_in_chinese_that_could_be_misread_is_refused(words):
    with fails("INVALID_ARGS"):
        parse(words)


def test_a_task_in_chinese_asks_for_a_schedule_only_if_it_says_when():
    assert speaks_of_repeating("每天下午六点整理这个文件夹")
    assert not speaks_of_repeating("汇总每天的销售额")


@linux
def test_systemd_itself_finds_the_same_next_times():
    calendars = [schedulers.systemd_calendar(parse(words)) for words, _, _ in TIMES]
    argv = ["systemd-analyze", "calendar", f"--base-time={FRIDAY}", *calendars]
    said = subprocess.run(
        argv, env=os.environ | {"TZ": "UTC"}, capture_output=True, text=True, check=True
    ).stdout
    assert re.findall(r"Next elapse: \w+ (.{16})", said) == [following for _, _, following in TIMES]


@linux
def test_systemd_itself_reads_the_units_with_every_argument_whole(tmp_path):
    for name, content in schedulers.systemd_units("job", parse("hourly"), COMMAND).items():
        (tmp_path / name).write_text(content)
    env = os.environ | {"SYSTEMD_LOG_LEVEL": "debug", "SYSTEMD_UNIT_PATH": f"{tmp_path}:"}
    argv = ["systemd-analyze", "verify", "--man=no", tmp_path / "job.timer", tmp_path / "job.service"]
    said = subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout
    assert r'''Command Line: /bin/echo "it's 100% \"\$HOME\" & <b>"''' in said


def test_a_launch_agent_has_an_entry_for_each_time():
    agent = plistlib.loads(schedulers.launchd_agent("job", parse("sat and sun at 7:05"), COMMAND))
    assert agent["ProgramArguments"] == COMMAND
    assert agent["StartCalendarInterval"] == [{"Weekday": day, "Hour": 7, "Minute": 5} for day in (6, 7)]


def test_a_windows_task_is_well_formed_and_quotes_its_arguments():
    task = ElementTree.fromstring(
        schedulers.windows_task(parse("weekends at 7:05"), COMMAND).encode("utf-16")
    )
    assert task.findtext(".//{*}Arguments") == '''"it's 100% \\"$HOME\\" & <b>"'''
    assert [day.tag.partition("}")[2] for day in task.find(".//{*}DaysOfWeek")] == ["Saturday", "Sunday"]
    assert task.findtext(".//{*}StartBoundary").endswith("T07:05:00")
