"""Runs a scheduler's own command."""

import os
import subprocess

from deskhand.errors import Code, DeskhandError

SECONDS = 30


def attempt(*argv: str | os.PathLike[str], given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            argv, input=given, capture_output=True, timeout=SECONDS, env=os.environ | {"LC_ALL": "C"}
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, b"", b"it is not installed")
    except subprocess.TimeoutExpired:
        raise DeskhandError(Code.TIMEOUT, f"{argv[0]} did not answer in {SECONDS} s", "try again") from None


def demand(*argv: str | os.PathLike[str], given: bytes = b"") -> None:
    if (done := attempt(*argv, given=given)).returncode:
        raise refusal(done)


def refusal(done: subprocess.CompletedProcess[bytes]) -> DeskhandError:
    said = (done.stderr or done.stdout).decode(errors="replace").strip() or f"exit code {done.returncode}"
    return DeskhandError(
        Code.FAILED, f"{done.args[0]} refused: {said}", "mend what it reports, then try again"
    )
