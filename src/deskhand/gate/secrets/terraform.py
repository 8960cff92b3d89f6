"""Finds the state and variable files that a command's Terraform needs.

With a stand-in it would fail, or plan without a password. So such a command counts as naming them.
"""

import os
import re
from pathlib import Path

from deskhand.gate.secrets import programs
from deskhand.shell.parse import parts

_PROGRAMS = ("terraform", "tofu", "terragrunt")
_VERBS = (
    "init|validate|plan|apply|destroy|console|fmt|graph|import|output|providers|refresh|show|state|taint"
    "|untaint|test|workspace|force-unlock|run|run-all"
)
_CALL = re.compile(rf"(?<![\w.-])(?:{'|'.join(_PROGRAMS)})(?: +-\S+)* +(?:{_VERBS})\b")
_FOLDER = re.compile(r"(?:\bcd +|-chdir=|-C +)(\"[^\"\0]+\"|'[^'\0]+'|[^\s;&|)\0]+)")
_FILE = re.compile(r"-(?:var-file|state|state-out|backup)[= ][\"']?([^\s;&|)\"'\0]+)")
_USUAL_FILES = ("*.tfstate*", "*.tfvars*", ".terraform/*.tfstate", "terraform.tfstate.d/*/*.tfstate*")


def files_of(command: str, cwd: Path) -> set[Path]:
    """Return the files that Terraform may read, if the command or a script that it names runs it."""
    scripts = [text for text in programs.scripts_of(command, cwd) if _CALL.search(text)]
    calls = (part.words for part in parts(command) if part.words and part.words[0] in _PROGRAMS)
    if not (scripts or any(re.fullmatch(_VERBS, word) for words in calls for word in words)):
        return set()
    text = "\n".join([command, *scripts])
    folders = {cwd}
    for name in _FOLDER.findall(text)[:20]:
        entered = [os.path.realpath(folder / name.strip("\"'")) for folder in folders]
        folders |= set(map(Path, filter(os.path.isdir, entered)))
    files = {file for folder in folders for pattern in _USUAL_FILES for file in folder.glob(pattern)}
    files |= {folder / name for folder in folders for name in _FILE.findall(text)}
    return {Path(os.path.realpath(file)) for file in files if os.path.isfile(file)}
