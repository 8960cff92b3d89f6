"""One run goes from Playwright's server to the desktop tools and back."""

import pytest

from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.desktop import eventually
from tests.mcp import browsers
from tests.mcp.client.test_real_servers import ref

# Playwright answers file choosers itself for as long as something listens for them.
LET_THE_SYSTEM_ASK = (
    "async page => { for (const l of page.listeners('filechooser')) page.off('filechooser', l); }"
)


@pytest.mark.full
@pytest.mark.timeout(600)
def test_a_web_form_gets_its_file_through_the_native_dialog(desktop, configure, workspace, tmp_path):
    (workspace / "receipt 1.txt").write_text("Tea, 4.20")
    configure(web=browsers.playwright(tmp_path))
    with browsers.form_site() as (url, posted), open_gate(workspace) as gate, Run(gate, "python") as run:
        run.invoke("web__browser_navigate", {"url": url})
        page = run.invoke("web__browser_snapshot", {})["text"]
        run.invoke("web__browser_type", {"target": ref(page, 'textbox "Name"'), "text": "Zoë"})
        run.invoke("web__browser_run_code_unsafe", {"code": LET_THE_SYSTEM_ASK})
        run.invoke("web__browser_click", {"target": ref(page, 'button "Receipt"')})

        def dialogs():
            return [w for w in run.invoke("ui_list_windows", {})["windows"] if w["title"] == "Open File"]

        [dialog] = eventually(dialogs, "the file dialog")
        run.invoke("ui_choose_file", {"window": dialog["id"], "path": "receipt 1.txt", "foreground": True})

        chosen = {"function": "() => document.forms[0].receipt.value"}
        eventually(
            lambda: "1.txt" in run.invoke("web__browser_evaluate", chosen)["text"], "the page to have it"
        )
        run.invoke("web__browser_click", {"target": ref(page, 'button "Send"')})
        assert "Received" in run.invoke("web__browser_snapshot", {})["text"]
        assert "ui_choose_file" in [call.tool for call in gate.audit.calls(run.id)]
    [form] = posted
    for part in ("Zoë", 'filename="receipt 1.txt"', "Tea, 4.20"):
        assert part.encode() in form
