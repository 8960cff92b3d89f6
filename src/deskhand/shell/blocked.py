"""Recognises, in a command's output, what the sandbox stopped, and says how to allow it."""

import re

STAND_IN = "# deskhand hides this file. To ask for it, name it in the command."

_UNSANDBOXED = "sandbox: false, which asks the user"

_NO_NETWORK = (
    r"Could not resolve|name resolution|Name or service not known|Network is unreachable|dns error"
    r"|EAI_AGAIN|ENETUNREACH|ENOTFOUND|ECONNREFUSED|Connection refused|(?:Failed to|Couldn't) connect"
    r"|UnknownHostException|unable to resolve host",
    "the sandbox has no network, and a localhost of its own. "
    "To allow it, pass network: true, which asks the user",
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


def explain(output: str, *, network: bool) -> list[str]:
    notes = []
    for sign, advice in _SIGNS if network else (*_SIGNS, _NO_NETWORK):
        if found := re.search(sign, output):
            start = output.rfind("\n", 0, found.start()) + 1
            line = output[max(start, found.start() - 150) : found.end() + 150].partition("\n")[0]
            notes.append(advice if STAND_IN in line else f"{advice}. Blocked: {line.strip()}")
    return notes
