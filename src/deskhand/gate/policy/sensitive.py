"""Which files are secret, which are protected, and which steer other programs."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

WORKSPACE_POLICY = ".deskhand-policy.toml"

BUILD_FOLDERS = frozenset(
    {"node_modules", "site-packages", "vendor", "venv", ".venv", "build", "dist", "target", "__pycache__"}
    | {".cache", ".gradle", ".mypy_cache", ".next", ".pytest_cache", ".ruff_cache", ".tox"}
)
# What running a project's tests writes by the way.
CACHE_FOLDERS = frozenset(name for name in BUILD_FOLDERS if name.startswith((".", "__")))

# In the user's home folder.
_CREDENTIAL_STORES = (
    *(".aws", ".azure", ".docker/config.json", ".gnupg", ".kube", ".password-store", ".ssh", ".vault-token"),
    *(".cache/huggingface/token", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"),
    *(".config/gcloud", ".config/gh", ".config/git/credentials", ".config/rclone", ".git-credentials"),
    *(
        ".config/chromium",
        ".config/google-chrome",
        ".mozilla",
        ".thunderbird",
        ".netrc",
        ".pgpass",
        ".pypirc",
    ),
    *(".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains", ".bash_history", ".zsh_history"),
    *(
        f"AppData/Roaming/{name}"
        for name in ("Microsoft/Credentials", "Microsoft/Protect", "gcloud", "gnupg")
    ),
    *(f"AppData/Roaming/{name}" for name in ("GitHub CLI", "Mozilla", "Thunderbird", "rclone")),
    *(f"AppData/Local/{name}/User Data" for name in ("Google/Chrome", "Microsoft/Edge")),
    "Library/Application Support/Google/Chrome",
)

# A name that matches may be a secret; `is_secret` decides.
SECRET_NAME = re.compile(
    r"\.env(?:\.(?!(?:.*\.)?(?:example|sample|template|dist)$).+)?|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)?"
    r"|[._]netrc|\.git-credentials|\.pgpass|\.pypirc|\.htpasswd|credentials(?:\.json)?|secrets\.(?:json|toml|ya?ml)"
    r"|.+\.(?:env|jks|kdbx|key|keystore|p12|pem|pfx|ppk)",
    re.I,
)

_KEEPSAKE = re.compile(r"backup|archive|\.bak(?![a-z])", re.I)
_PACKED = re.compile(r"\.(?:7z|bz2|db|dmp|dump|gz|rar|sql|sqlite3?|tar|tgz|xz|zip|zst)$", re.I)
_DATED = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d)")


def credential_stores() -> list[Path]:
    return [Path.home().resolve() / store for store in _CREDENTIAL_STORES]


def is_secret(path: Path) -> bool:
    """Whether the path is a key or a file of credentials."""
    if not SECRET_NAME.fullmatch(path.name) or os.path.isdir(path):
        return False
    if path.suffix.lower() not in (".pem", ".key"):
        return True
    # Certificate bundles and Keynote files share these suffixes, and programs need them.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(64_000)
            public = b"BEGIN CERTIFICATE" in start or b"PUBLIC KEY" in start or start.startswith(b"PK\3\4")
            return b"PRIVATE KEY" in start or not public
    return False


def steers_programs(path: Path) -> bool:
    """Whether changing the path could change what git runs, or what deskhand allows."""
    return path.name.lower() == WORKSPACE_POLICY or any(part.lower() == ".git" for part in path.parts)


def has_protected_name(relative: Path) -> bool:
    """Whether a path looks like something kept on purpose. Git's tracking is not considered."""
    if not BUILD_FOLDERS.isdisjoint(relative.parts[:-1]):
        return False
    return bool(
        _KEEPSAKE.search(str(relative)) or (_PACKED.search(relative.name) and _DATED.search(relative.name))
    )


def untracked(paths: Iterable[Path]) -> set[Path]:
    """Those of the files that no git repository tracks. They need not exist any more."""
    from deskhand.shell.sandbox import trusted_program

    left = set(paths)
    folders = {folder for parent in {path.parent for path in left} for folder in (parent, *parent.parents)}
    for repository in (folder for folder in folders if os.path.lexists(folder / ".git")):
        # Neither the repository's files nor its config may choose a program to run.
        if not (git := trusted_program("git", [repository])):
            continue
        command = [git, "-c", "core.fsmonitor=false", "ls-files", "-z"]
        with suppress(OSError, subprocess.TimeoutExpired):
            listed = subprocess.run(
                command, cwd=repository, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
            )
            tracked = set(os.fsdecode(listed.stdout).split("\0"))
            inside = (path for path in left if path.is_relative_to(repository))
            left -= {path for path in inside if path.relative_to(repository).as_posix() in tracked}
    return left
