import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

from fixtures.desktop import ROOT
from fixtures.terminal import Terminal

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="macOS's bash is too old, and Windows has none"
)


def test_the_line_in_the_manual_makes_tab_complete_in_bash(workspace, tmp_path):
    [line] = re.findall(r"`(eval .*bash_source.*)`", (ROOT / "docs/install.md").read_text())
    (tmp_path / "bashrc").write_text(f"PS1='ready> '\nHISTFILE=\n{line}\n")
    (workspace / "invoices").mkdir()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        screen = Terminal(f"{folder}/tmux")
        screen.tmux("new-session", "-d", "bash", "--rcfile", tmp_path / "bashrc", cwd=workspace, env=env)
        try:
            screen.expect("ready>")
            screen.type("deskhand ui sna\t--mode re\t--works\tinv\t")
            assert screen.expect("/").strip() == "deskhand ui snapshot --mode read-only --workspace invoices/"
        finally:
            screen.tmux("kill-server")
