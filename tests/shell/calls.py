import json
import subprocess
import sys


def run(box, command, **args):
    return box.invoke("execute_command", {"command": command, **args})


def notes(result):
    return " ".join(result.get("notes", ()))


def shell(command, cwd):
    return subprocess.run(command, shell=True, cwd=cwd, check=True, capture_output=True, text=True).stdout


def write_rules(home, *rules):
    blocks = ("[[rule]]\n" + "".join(f"{k} = {json.dumps(str(v))}\n" for k, v in r.items()) for r in rules)
    (home / "policy.toml").write_text("".join(blocks))


def connects(address):
    """A command that prints `connected` if it can reach a server that the test started."""
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    code = f"import socket; socket.socket(socket.{family}).connect({address!r}); print('conn' + 'ected')"
    return f'{sys.executable} -c "{code}"'
