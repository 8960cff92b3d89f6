"""Tells which files are secret, which are protected, and which steer other programs."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from deskhand.gate.workspace import BUILD_FOLDERS

WORKSPACE_POLICY = ".deskhand-policy.toml"

# What running a project's tests writes by the way.
CACHE_FOLDERS = frozenset(name for name in BUILD_FOLDERS if name.startswith((".", "__")))

# In the user's home folder.
_CREDENTIAL_STORES = (
    *(".aws", ".azure", ".docker/config.json", ".gnupg", ".kube", ".password-store", ".ssh", ".vault-token"),
    *(".cache/huggingface/token", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"),
    *(".config/gcloud", ".config/gh", ".config/git/credentials", ".config/rclone", ".git-credentials"),
    *(".netrc", ".pgpass", ".pypirc", ".cargo/credentials", ".gem/credentials", ".my.cnf", ".mylogin.cnf"),
    *(".terraform.d/credentials.tfrc.json", ".mozilla", ".thunderbird", ".librewolf", ".pki"),
    *(f".config/{name}" for name in ("chromium", "google-chrome", "BraveSoftware", "microsoft-edge")),
    *(f".config/{name}" for name in ("vivaldi", "opera", "mozilla")),
    *(f"snap/{name}" for name in ("firefox", "chromium", "brave", "opera", "thunderbird")),
    *(f".var/app/{name}" for name in ("org.mozilla.firefox", "org.mozilla.Thunderbird", "com.brave.Browser")),
    *(f".var/app/{name}" for name in ("com.google.Chrome", "org.chromium.Chromium", "com.microsoft.Edge")),
    *(".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains", ".bash_history", ".zsh_history"),
    *(
        f"AppData/Roaming/{name}"
        for name in ("Microsoft/Credentials", "Microsoft/Protect", "gcloud", "gnupg")
    ),
    *(f"AppData/Roaming/{name}" for name in ("GitHub CLI", "Mozilla", "Thunderbird", "rclone")),
    *(f"AppData/Local/{name}/User Data" for name in ("Google/Chrome", "Microsoft/Edge")),
    *("AppData/Local/BraveSoftware", "Library/Safari", "Library/Cookies"),
    *(f"Library/Application Support/{name}" for name in ("Google/Chrome", "Microsoft Edge")),
    *(f"Library/Application Support/{name}" for name in ("Firefox", "BraveSoftware")),
)

_SECRET_NAMES = (
    r"\.env(?:[._-][^/]+|~)?|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^./]*)?(?:\.bak|\.old|\.orig|~)?"
    r"|[._]netrc|\.git-credentials|\.pgpass|\.secrets|\.?kubeconfig"
    r"|\.pypirc|\.htpasswd|credentials(?:\.json|\.toml|\.tfrc\.json)?|secrets\.(?:json|toml|ya?ml)"
    r"|\.my(?:login)?\.cnf|\.s3cfg|\.dockercfg|\.vault-token|\.dev\.vars|settings-security\.xml"
)
_VARIABLES_SUFFIX = r"tfvars(?:\.json)?"  # Terraform's, which count as settings
_SECRET_SUFFIXES = (
    rf"env|jks|kdbx|key|keystore|p12|pem|pfx|ppk|tfstate(?:(?:\.\d+)?\.backup)?|{_VARIABLES_SUFFIX}"
)
# These are ordinary settings, which programs need, until a password or token is put in them.
_SETTINGS_NAMES = (
    r"\.?npmrc|\.yarnrc(?:\.yml)?|\.?bunfig\.toml|pip\.(?:conf|ini)|uv\.toml|auth\.toml|\.condarc|\.gemrc"
    r"|settings\.xml|gradle\.properties|nuget\.config|my\.cnf|\.pg_service\.conf|\.boto|\.terraformrc"
    r"|\.envrc|\.(?:curl|wget)rc|\.?gitconfig|\.gitmodules"
)
# Names that are too common to tell by; the folder that they are in does.
_COMMON_NAMES = r"config(?:\.toml|\.json)?|auth\.json"
_NAMES = f"{_SECRET_NAMES}|{_SETTINGS_NAMES}|{_COMMON_NAMES}"

# A name that matches may be a secret; `is_secret` decides.
SECRET_NAME = re.compile(rf"{_NAMES}|.+\.(?:{_SECRET_SUFFIXES})", re.I | re.S)
# The same test for many names at once, in lower case and each between two slashes.
ANY_SECRET_NAME = (re.compile(rf"/(?:{_NAMES})/"), re.compile(rf"\.(?:{_SECRET_SUFFIXES})/"))
EXAMPLE_SUFFIXES = tuple(mark + word for mark in ".-_" for word in ("example", "sample", "template", "dist"))
MAX_SECRET_BYTES = 256_000  # how much of a file is read to judge it

# Where MCP clients keep their servers, permissions and hooks, in a project or in the user's home.
_CLIENT_SETTINGS = re.compile(
    r"(?:^|/)(?:\.(?:claude|codex|cursor|gemini|opencode|vscode)|\.(?:claude|mcp)\.json|opencode\.jsonc?"
    r"|(?:\.config|AppData/Roaming|Application Support)/(?:Claude|Code|opencode)"
    r"|claude_desktop_config\.json)(?:/|$)",
    re.I,
)

_BACKUP_NAME = re.compile(r"backup|archive|\.bak(?![a-z])", re.I)
_PACKED = re.compile(r"\.(?:7z|bz2|db|dmp|dump|gz|rar|sql|sqlite3?|tar|tgz|xz|zip|zst)$", re.I)
_DATED = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d)")


def credential_stores() -> tuple[Path, ...]:
    """Return the places in the user's home where programs keep logins, whether or not they exist."""
    return _stores_in(os.path.expanduser("~"))


@cache
def _stores_in(home: str) -> tuple[Path, ...]:
    real = Path(home).resolve()
    return tuple(real / store for store in _CREDENTIAL_STORES)


def is_secret(path: Path, content: bytes | None = None) -> bool:
    """Tell whether the path is a key or holds credentials. `content` is for a version not on disk."""
    name = path.name.lower()
    if not SECRET_NAME.fullmatch(name) or name.endswith(EXAMPLE_SUFFIXES):
        return False
    if content is None and os.path.isdir(path):
        return False
    if is_settings(path):
        from deskhand.redaction import credentials

        return bool(credentials.in_settings(os.fsdecode(start_of(path) if content is None else content)))
    if re.fullmatch(_COMMON_NAMES, name):
        return _is_in_a_secret_place(path)
    if not name.endswith((".pem", ".key")):
        return True
    # Certificate bundles and Keynote files share these suffixes, and programs need them.
    start = start_of(path) if content is None else content
    public = b"BEGIN CERTIFICATE" in start or b"PUBLIC KEY" in start or start.startswith(b"PK\3\4")
    return b"PRIVATE KEY" in start or (bool(start) and not public)


def _is_in_a_secret_place(path: Path) -> bool:
    if path.name.lower() == "auth.json":
        return path.parent.name.endswith("composer") or os.path.exists(path.with_name("composer.json"))
    return path.parts[-2:] in ((".kube", "config"), (".docker", "config.json"))


def is_secret_link(path: Path) -> bool:
    """Tell whether a link has a secret's name, though the file that it leads to does not."""
    if not (os.path.islink(path) and os.path.isfile(path) and is_secret(path)):
        return False
    target = path.resolve()
    return not (is_secret(target) or target.name.lower().endswith(EXAMPLE_SUFFIXES))


def is_settings(path: Path) -> bool:
    """Tell whether the file is a program's settings, and so a secret only while it holds a credential."""
    if path.name in ("config", "config.toml"):
        return is_git_config(path) or path.parent.name in (".bundle", ".cargo", "git")
    return bool(re.fullmatch(rf"{_SETTINGS_NAMES}|.+\.{_VARIABLES_SUFFIX}", path.name, re.I))


def is_git_config(path: Path) -> bool:
    """Tell whether the path is the `config` of a repository, a worktree or a submodule."""
    return path.name == "config" and any(part.endswith(".git") for part in path.parts)


def start_of(path: Path) -> bytes:
    """Read the start of a regular file. Anything else, or a file that cannot be read, gives nothing."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MAX_SECRET_BYTES)
    return b""


def steers_programs(path: Path) -> bool:
    """Tell whether changing the path could change what git runs, or what deskhand allows."""
    return path.name.lower() == WORKSPACE_POLICY or any(part.lower() == ".git" for part in path.parts)


def configures_clients(relative: Path) -> bool:
    """Tell whether changing the path could change what an MCP client runs, or what it asks about."""
    return bool(_CLIENT_SETTINGS.search(relative.as_posix()))


def has_protected_name(relative: Path) -> bool:
    """Tell whether a path looks like something kept on purpose. Git's tracking is not considered."""
    if not BUILD_FOLDERS.isdisjoint(relative.parts[:-1]):
        return False
    return bool(
        _BACKUP_NAME.search(str(relative)) or (_PACKED.search(relative.name) and _DATED.search(relative.name))
    )


def untracked(paths: Iterable[Path]) -> set[Path]:
    """Return those of the files that no git repository tracks. They need not exist any more."""
    from deskhand.shell.environment import trusted_program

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
