"""Guesses, from a command's text and the scripts that it names, which programs and secrets it uses."""

import os
import re
from collections.abc import Callable, Iterator, Set
from glob import glob
from itertools import pairwise
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Policy
from deskhand.gate.workspace import Workspace
from deskhand.shell import repositories
from deskhand.shell.command_parts import parts

_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|source|\.|python[\d.]*|node|ruby|perl")
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml",),
}
_WORD = re.compile(r"(?<![\w.-])[a-z][\w-]*")

_TERRAFORM_PROGRAMS = ("terraform", "tofu", "terragrunt")
_TERRAFORM_VERBS = (
    "init|validate|plan|apply|destroy|console|fmt|graph|import|output|providers|refresh|show|state|taint"
    "|untaint|test|workspace|force-unlock|run|run-all"
)
_TERRAFORM_CALL = re.compile(
    rf"(?<![\w.-])(?:{'|'.join(_TERRAFORM_PROGRAMS)})(?: +-\S+)* +(?:{_TERRAFORM_VERBS})\b"
)
_ENTERED_FOLDER = re.compile(r"(?:\bcd +|-chdir=|-C +)(\"[^\"\0]+\"|'[^'\0]+'|[^\s;&|)\0]+)")
_TERRAFORM_FILE_OPTION = re.compile(r"-(?:var-file|state|state-out|backup)[= ][\"']?([^\s;&|)\"'\0]+)")
_TERRAFORM_FILES = ("*.tfstate*", "*.tfvars*", ".terraform/*.tfstate", "terraform.tfstate.d/*/*.tfstate*")

_VERSION = re.compile(r"(?::[0-3]|[\w@][^\s:=]*|):([^/:\0][^:\0]{0,1000})")

_REACHING_IN = frozenset(
    {"node_modules", "site-packages", "grep", "rg", "find", "cat", "cp", "rsync", "tar", "zip"}
)
_CHANGING_PACKAGES = frozenset(
    {"npm", "npx", "pnpm", "yarn", "bun", "pip", "pipenv", "uv", "poetry", "pdm", "conda", "virtualenv"}
    | {"rm", "rmtree", "rimraf", "mv", "clean", "install", "uninstall"}
)
_MOST_IN_PACKAGES = 200  # each mount slows the command


def program_words(command: str, cwd: Path) -> set[str]:
    """Return the words that may be the names of programs. It errs on the side of too many."""
    return {
        word.rstrip("0123456789") for word in _WORD.findall("\n".join([command, *_scripts_of(command, cwd)]))
    }


def _scripts_of(command: str, cwd: Path) -> list[str]:
    """Return the text of the scripts and recipes that the command names."""
    scripts = [cwd / word for word in re.findall(r"(?<![^\s;&|(])\.?\w*/[\w./-]+", command)]
    scripts = [path for path in scripts[:20] if os.access(path, os.X_OK)]
    for part in parts(command):
        program = part.words[0] if part.words else ""
        scripts += [cwd / name for name in _RECIPES.get(program, ())]
        scripts += [cwd / name for name in part.paths[:3] if _INTERPRETER.fullmatch(program)]
    texts = (sensitive.start_of(path) for path in scripts if not sensitive.is_secret(path))
    return [os.fsdecode(text) for text in texts if b"\0" not in text]


def _terraform_files(command: str, cwd: Path) -> set[Path]:
    """Return the state and variable files that Terraform may read, if the command runs it.

    With a stub it would fail, or plan without a password, so the command counts as naming them.
    """
    scripts = [text for text in _scripts_of(command, cwd) if _TERRAFORM_CALL.search(text)]
    calls = (part.words for part in parts(command) if part.words and part.words[0] in _TERRAFORM_PROGRAMS)
    if not (scripts or any(re.fullmatch(_TERRAFORM_VERBS, word) for words in calls for word in words)):
        return set()
    text = "\n".join([command, *scripts])
    folders = {cwd}
    for name in _ENTERED_FOLDER.findall(text)[:20]:
        entered = [os.path.realpath(folder / name.strip("\"'")) for folder in folders]
        folders |= set(map(Path, filter(os.path.isdir, entered)))
    files = {file for folder in folders for pattern in _TERRAFORM_FILES for file in folder.glob(pattern)}
    files |= {folder / name for folder in folders for name in _TERRAFORM_FILE_OPTION.findall(text)}
    return {Path(os.path.realpath(file)) for file in files if os.path.isfile(file)}


def secrets_named_indirectly(policy: Policy, command: str, cwd: Path) -> set[Path]:
    """Return the versions in git, links, and secrets of a worktree or of Terraform that a command names."""
    start = Workspace(cwd)
    words = (word for part in parts(command) for word in part.paths)
    links = (
        start.locate(word, follow_link=False)
        for word in words
        if sensitive.SECRET_NAME.fullmatch(os.path.basename(word))
    )
    return {
        *filter(sensitive.is_secret_link, links),
        *_named_versions(policy, command, cwd),
        *_in_removed_worktrees(policy, command, start),
        *filter(sensitive.is_secret, _terraform_files(command, cwd)),
    }


def _in_removed_worktrees(policy: Policy, command: str, start: Workspace) -> Iterator[Path]:
    """Yield the secrets that `git worktree remove` would delete. At a stub it would stop half way."""
    for part in parts(command):
        if part.words[:3] == ("git", "worktree", "remove"):
            is_suspect = policy.name_filter()
            for tree in (it for it in map(start.locate, part.paths) if os.path.isfile(it / ".git")):
                for folder, folders, names in os.walk(tree):
                    folders[:] = set(folders) - {"node_modules", "site-packages"}
                    files = (os.path.join(folder, name) for name in names)
                    yield from filter(policy.hides, map(Path, filter(is_suspect, files)))


def _named_versions(policy: Policy, command: str, cwd: Path) -> set[Path]:
    """Return the hidden files that a command names in git's way, as in `git show HEAD~2:.env`."""
    named = set()
    for part in (part for part in parts(command) if part.words[:1] == ("git",)):
        option = [value for flag, value in pairwise(part.words) if flag == "-C"][:1]
        for word in part.words:
            if not (found := _VERSION.fullmatch(word)):
                continue
            # The parser has put the folder that `cd` led to in front of the word.
            entered = next((path.removesuffix(word) for path in part.paths if path.endswith(word)), "")
            start = Path(os.path.realpath(cwd.joinpath(entered, *option)))
            top = start if found[1].startswith(("./", "../")) else repositories.enclosing(start)
            if top and policy.hides(path := Path(os.path.normpath(top / found[1]))):
                named.add(path)
    return named


def exempt_in_packages(secrets: Set[Path], command: str, words: Set[str]) -> set[Path]:
    """Return the secrets in installed packages that get no stub, and are only masked in the output.

    Packages ship test keys and `.env` files, which their own code may need, and a stub cannot be deleted or
    replaced. They do get stubs if the command reads or copies files and changes no package.
    """
    found = {path for path in secrets if any(map(_is_package, path.parents))}
    may_change = "-delete" in command or not words.isdisjoint(_CHANGING_PACKAGES)
    gets_stubs = not (may_change or words.isdisjoint(_REACHING_IN) or len(found) > _MOST_IN_PACKAGES)
    return set() if gets_stubs else found


def exempt_for_clean_up(
    secrets: Set[Path], command: str, cwd: Path, is_own: Callable[[Path], bool]
) -> set[Path]:
    """Return the secrets that get no stub because the run made them and is about to delete them."""
    if not secrets:
        return set()
    found, targets = parts(command), set()
    for part in found:
        if part.words[:1] == ("rm",):
            matches = (name for word in part.words[1:] if "*" in word for name in glob(word, root_dir=cwd))
            targets |= {Path(os.path.realpath(cwd / name)) for name in (*part.paths, *matches)}
        elif len(found) == 1 and not part.reads_only and "clean" in part.words[1:3]:  # as in `make clean`
            targets.add(cwd)
    return {path for path in secrets if not targets.isdisjoint((path, *path.parents)) and is_own(path)}


def _is_package(folder: Path) -> bool:
    if folder.parent.name == "site-packages":
        return True
    return "node_modules" in folder.parts[-3:-1] and os.path.isfile(folder / "package.json")
