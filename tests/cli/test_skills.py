import re
import shlex

from fixtures.desktop import ROOT


def test_the_guides_commands_save_a_row_in_a_real_program(cli, launch, workspace):
    saved = workspace / "saved.csv"
    launch(ROOT / "examples/orders/orders_app.py", saved, title="Orders")
    cli("ui", "set-value", "textbox:Order no", "--value", "1", "--window", "Orders")
    commands = re.search(r"```sh\n(.*?)```", cli("skills").stdout, re.S)[1].splitlines()
    for command in commands:
        done = cli(*shlex.split(command, comments=True)[1:])
        assert done.status == 0, done.stdout
    assert "Acme Ltd" in saved.read_text()
