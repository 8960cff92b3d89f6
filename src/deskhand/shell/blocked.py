"""Recognises, in a command's output, what the sandbox stopped, and says how to allow it."""

import re

STAND_IN = "# deskhand hides this file. To ask for it, name it in the command."

_UNSANDBOXED = "sandbox: false, which asks the user"

_OFFLINE = (
    r"Could not resolve|name resolution|Name or service not known|Network is unreachable|dns error"
    r"|EAI_AGAIN|ENETUNREACH|ENOTFOUND|ECONNREFUSED|Connection refused|(?:Failed to|Couldn't) connect"
    r"|UnknownHostException|unable to resolve host"
)
_NETWORK = "To allow it, pass network: true, which asks the user"
_NO_NETWORK = (_OFFLINE, f"the sandbox has no network, and a localhost of its own. {_NETWORK}")
_NO_LOCALHOST = (_OFFLINE, f"the sandbox has no network, not even a localhost. {_NETWORK}")
# Landlock gives one error for all that it stops.
_CLOSED = (
    r"Permission denied|EACCES|Operation not permitted",
    "the sandbox lets a command write only to the workspace and $TMPDIR, which is not /tmp, and keeps it "
    "from secrets, terminals and other programs. To ask for a secret, name it in the command. The user can "
    f"grant a folder with `deskhand policy allow --path FOLDER --only outside`; or pass {_UNSANDBOXED}",
)
_SIGNS = (
    (
        r"Read-only file system|read-only file system|EROFS",
        "the sandbox lets a command write only to the workspace and $TMPDIR. The user can "
        f"grant a folder with `deskhand policy allow --path FOLDER --only outside`; or pass {_UNSANDBOXED}",
    ),
    (
        r"Device or resource busy|EBUSY|could not write config file",
        "the sandbox keeps secrets, .git/config, .git/hooks and what a rule protects from changing. "
        f"To ask, name the file in the command, or pass {_UNSANDBOXED}",
    ),
    (
        re.escape(STAND_IN),
        "the sandbox hid a file. To ask for it, name it in full in the command",
    ),
    (
        r"open display|connect to display|\$DISPLAY|Failed to connect to (?:\w+ )?bus|docker\.sock",
        f"the sandbox blocks the desktop and local services. Use the ui tools, or pass {_UNSANDBOXED}",
    ),
    (
        r"denied \(publickey|Host key verification failed|could not read Username|gpg failed to sign",
        f"the sandbox hides keys and saved logins. To use them, pass {_UNSANDBOXED}",
    ),
    (
        r"no new privileges|sudo: .* (?:setuid|owned by uid)|setres[ug]id",
        f"the sandbox does not let a command change user. Pass {_UNSANDBOXED}",
    ),
)

_NOT_FOUND = re.compile(
    r"(?i)no such file|not found|not exist|can(?:not|'t| ?not) (?:find|open|access|read|stat|load)|ENOENT"
    r"|could not (?:find|open|read)|unable to (?:find|open|read|access)|permission denied|EACCES|NoSuchFile"
    r"|not a git repository|not appear to be|bad interpreter|broken symbolic link"
)
_QUOTED_OR_BARE = re.compile(
    r"['\"`\u2018]([^'\"`\u2019\n]+)['\"`\u2019]|(?<=: )([^:\n]+)(?=: )|([^\s'\"`:,;()]+)"
)
_MOST_LINES = 50


def missing_paths(output: str) -> list[str]:
    """The words that may be paths, from the lines of output that complain of a missing or closed file."""
    lines = [line[:1000] for line in output.splitlines() if _NOT_FOUND.search(line)][:_MOST_LINES]
    found = [match[match.lastindex or 0] for line in lines for match in _QUOTED_OR_BARE.finditer(line)]
    found += [word.rstrip(".") for line in lines for word in re.findall(r"(?<![\w.])/[^\s'\"`:,;()]+", line)]
    return [word for word in dict.fromkeys(found) if "\0" not in word]


def explain(output: str, *, network: bool, landlock: bool, explained: bool) -> list[str]:
    """Return a note for each kind of block. `explained` says that another note names the closed files."""
    signs = list(_SIGNS)
    if landlock and not explained:
        signs.append(_CLOSED)
    if not network:
        signs.append(_NO_LOCALHOST if landlock else _NO_NETWORK)
    notes = []
    for sign, advice in signs:
        if found := re.search(sign, output):
            start = output.rfind("\n", 0, found.start()) + 1
            line = output[max(start, found.start() - 150) : found.end() + 150].partition("\n")[0]
            notes.append(advice if STAND_IN in line else f"{advice}. Blocked: {line.strip()}")
    return notes
