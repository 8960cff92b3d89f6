"""The snapshot skips much to be quick. pyatspi, walking everything, checks that it skips no control."""

import json
from collections import Counter

import pytest

from fixtures.desktop import ROOT, SYSTEM_PYTHON, eventually

ROLES = {
    **dict.fromkeys(("push button", "toggle button"), "button"),
    **dict.fromkeys(("text", "entry", "password text"), "textbox"),
    **dict.fromkeys(("menu", "menu item"), "menuitem"),
    "check box": "checkbox",
    "radio button": "radio",
    "combo box": "combobox",
    "spin button": "spinbutton",
    "slider": "slider",
    "page tab": "tab",
    "link": "link",
}
PROGRAMS = [
    "mousepad",
    pytest.param("gtk3-widget-factory", marks=pytest.mark.full),
    pytest.param("featherpad", marks=pytest.mark.full),
]


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_snapshot_holds_every_showing_control_that_pyatspi_sees(name, launch, desktop, box):
    program = launch(name)

    def its_window():
        windows = box.invoke("ui_list_windows", {})["windows"]
        return next(
            (w["id"] for w in windows if w["pid"] == program.pid and w["tree"] and "bounds" in w), None
        )

    window = eventually(its_window, name)
    seen = desktop.run(
        SYSTEM_PYTHON, ROOT / "fixtures/apps/peers.py", "pyatspi-whole", program.pid, stdin="\n"
    )
    by_path = {
        path: (ROLES[role], text.strip())
        for role, text, path in json.loads(seen.removeprefix("ready"))
        if role in ROLES
    }
    assert len(by_path) >= 7

    text = box.invoke("ui_snapshot", {"window": window})["text"]
    lines = [line.strip().replace("switch", "button", 1) for line in text.splitlines() if " @" in line]
    assert not Counter(role for role, _ in by_path.values()) - Counter(line.split()[0] for line in lines)
    # pyatspi gives a combo box's value as its name.
    named = [
        f"{role} {json.dumps(text, ensure_ascii=False)}"
        for role, text in by_path.values()
        if text and role != "combobox"
    ]
    assert not Counter(named) - Counter(line.split(" @")[0] for line in lines)
