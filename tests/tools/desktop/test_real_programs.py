"""Real input in programs that were not written for these tests."""

import pytest

from fixtures.desktop import eventually, private_desktop
from fixtures.probes import CJK, LAYOUT_TRAPS

pytestmark = [pytest.mark.full, pytest.mark.timeout(300)]

PAGE = """<meta charset="utf-8"><title>Page</title>
<input aria-label="Notes" data-meant="{}"
  oninput="document.title = 'Page ' + (this.value === this.dataset.meant)">
<button aria-label="Tiny" onclick="document.title = 'Page hit'"
  style="position: fixed; right: 20px; bottom: 20px; width: 8px; height: 8px; padding: 0"></button>"""


@pytest.fixture
def desktop(monkeypatch):
    """One of its own, since openbox is busy for long after so many changes of the keymap."""
    with private_desktop() as desktop:
        desktop.enter(monkeypatch)
        yield desktop


@pytest.mark.parametrize("scale", [1, 1.5, 2])
def test_chromium_takes_clicks_and_any_text_at_every_scale(desktop, box, launch, tmp_path, scale):
    (tmp_path / "page.html").write_text(PAGE.format(LAYOUT_TRAPS + CJK), encoding="utf-8")
    options = "--no-sandbox --no-first-run --disable-gpu --disable-background-networking --test-type"
    launch(
        "chromium",
        *options.split(),
        "--force-renderer-accessibility",
        f"--force-device-scale-factor={scale}",
        f"--user-data-dir={tmp_path}/profile",
        *("--window-size=600,400", "--window-position=300,100"),
        (tmp_path / "page.html").as_uri(),
        title="^Page",
        env={"ACCESSIBILITY_ENABLED": "1"},
    )
    page = {"window": "Page", "foreground": True}
    eventually(lambda: box.invoke("ui_find", {"window": "Page", "name": "Tiny"})["matches"], "the page")
    box.invoke("ui_mouse_click", page | {"target": "button:Tiny"})
    eventually(lambda: desktop.shows("^Page hit"), "the click", seconds=20)
    box.invoke("ui_mouse_click", page | {"target": "textbox:Notes"})
    box.invoke("ui_type", page | {"text": LAYOUT_TRAPS + CJK})
    eventually(lambda: desktop.shows("^Page true"), "the text", seconds=20)


def test_a_program_with_no_tree_and_no_pings_takes_any_text(trusting_box, launch, tmp_path):
    launch("xterm", "-u8", "-T", "Plain", "-e", f"head -n 1 > {tmp_path}/line", title="Plain")
    trusting_box.invoke("ui_type", {"window": "Plain", "text": f"{LAYOUT_TRAPS}{CJK}\n", "foreground": True})
    assert eventually((tmp_path / "line").read_bytes, "the line").decode() == f"{LAYOUT_TRAPS}{CJK}\n"
