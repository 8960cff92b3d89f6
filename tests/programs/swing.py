"""A Swing form with formatted fields, which commit their text only when they lose the focus."""

from contextlib import contextmanager
from pathlib import Path

from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, own_home

COLUMNS = ["Name", "Joined", "Fee", "Phone", "Plan", "Newsletter"]
ROWS = [
    ["Zoë Müller", "2024-01-05", "12.50", "2025550101", "Basic", "yes"],
    ["Éloïse Marchand", "2024-01-13", "1234.56", "2025550102", "Étudiant", "no"],
    ["Ann Lee", "2024-02-01", "2500.00", "(202) 555-0103", "Family", "yes"],
    ["Łukasz Żak", "2024-02-29", "0.99", "2025550104", "Basic", "no"],
    ["Sam Doe", "2024-03-04", "45.00", "2025550105", "Family", "yes"],
    ["Sam Doe", "2024-03-04", "45.00", "2025550105", "Family", "yes"],
    ['Pat "Big" O\'Brien', "2024-04-10", "300.10", "202-555-0107", "Basic", "no"],
    ["Ann", "2024-05-11", "19.99", "", "Étudiant", "yes"],
    ["王小明", "2024-06-12", "7.05", "0075550109", "Family", "no"],
    ["Iñigo Peña, Jr.", "2024-12-31", "88.80", "2025550110", "Basic", "yes"],
]
JAVA = (
    "java",
    "-Djavax.accessibility.assistive_technologies=org.GNOME.Accessibility.AtkWrapper",
    "-Xbootclasspath/a:/usr/share/java/java-atk-wrapper.jar",
    "-Duser.language=en",
    "-Duser.country=US",
    "-XX:TieredStopAtLevel=1",  # starts sooner
)


def _as_saved(row):
    name, joined, fee, phone, plan, newsletter = row
    digits = "".join(filter(str.isdigit, phone))
    masked = f"({digits[:3]}) {digits[3:6]}-{digits[6:]}" if digits else ""
    return [name, joined, fee, masked, plan, newsletter]


def members(file):
    return [line.split("\t") for line in file.read_text(encoding="utf-8").splitlines()]


@contextmanager
def ready(desktop, folder):
    file = folder / "members.tsv"
    file.touch()
    command = (*JAVA, f"-Duser.home={folder / 'home'}", Path(__file__).with_name("Members.java"), file)
    with desktop.program(*command, title="^Members$", env=own_home(folder)) as program:
        activate(desktop, "^Members$")
        arguments = {"window": "Members", "data": TABLE, "submit": "Save"}
        yield Job(program, COLUMNS, ROWS, arguments, lambda: members(file), [_as_saved(row) for row in ROWS])
