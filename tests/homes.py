import subprocess


def files_holding(home, text):
    """The names of the files in deskhand's home that hold the text. Another process reads them, since
    closing a database's file would drop this process's locks on it."""
    found = subprocess.run(
        ["grep", "-rlaF", "-D", "skip", "--", text, "."], cwd=home, capture_output=True, text=True
    )
    assert found.returncode in (0, 1), found.stderr
    return sorted(name.removeprefix("./") for name in found.stdout.splitlines())
