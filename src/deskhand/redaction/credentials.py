"""Finds the passwords and tokens in a URL or a settings file, and takes them out."""

import re
from urllib.parse import unquote

# A long user name with no password is a token, as GitHub and others take it. Conda puts one in the path.
_IN_URL = re.compile(
    # People paste a password with a slash as it is. After a port, a slash starts the path.
    r"(?<=://)(?:[^\s/:@\"'\[]*:(?!\$(?:\{|[A-Z_]+@))"
    r"(?P<password>[^\s/\"']+|(?![\d/$%{<])[^\s/@\"']+/[\w+/=-]*|\d+[A-Za-z+][\w+]*/[\w+/=-]*)"
    r"|(?P<token>[\w.~%-]{20,}))@(?=[\w\[./-])"
    # Go's MySQL driver and Oracle have no scheme before the user.
    r"|(?:(?<![\w:/.-])[\w.-]+:(?=\S+@(?:tcp|unix)\()|(?<=jdbc:oracle:thin:)\w+/)(?!\$)(?P<bare>\S+)@"
)
_IN_CHANNEL = re.compile(r"/t/([\w-]{16,})(?=/)")
_USER = re.compile(r"(https?://)[\w.~%-]+@")  # which some registries take for a short token
_NAME = (
    r"(?:_auth|authident|token|pass(?:word|wd|phrase)|(?<!ask)(?<!by)pass|pwd|secret|(?:api|access|secret|_)key"
    r"|api[-.]key|extraheader)(?:[_.-](?!file|path|dir|ur[il]|name|helper|command|type|length|ttl)\w{1,50})?"
)
# A reference to a variable or a command is no credential, nor is a switch or a git branch.
_VALUE = (
    r"(?![\"']?(?:\$[{(]|(?-i:\$[A-Z_]+\b)|%\w+%|(?:true|false|null)\b|refs/))(?P<value>[^\s=:{\[][^\r\n]*)"
)
_SETTINGS = (
    re.compile(rf"{_NAME}[\"']?[ \t]*[=:][ \t]*{_VALUE}", re.I),
    re.compile(rf"^(?![ \t]*[#;<\[])[ \t]*\S{{0,300}}{_NAME}[\"']?[ \t]+{_VALUE}", re.I),
    re.compile(r"^\s*(?:machine|default|login)\s.*\bpassword\s+(?P<value>\S+)"),  # .netrc
    re.compile(r"^[^\s:=]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(?P<value>.+)"),  # .pgpass
    re.compile(r"^BUNDLE_\w+__\w+: \"[^\s:\"]+:(?!//)(?P<value>[^\"]+)"),
)
_IN_XML = re.compile(
    rf"(<\w*{_NAME}>\s*|key=\"\w*{_NAME}\"\s+value=\"|<name>[\w-]*(?:token|authorization)</name>\s*<value>)"
    r"(?!\$\{|%)(?P<value>[^<\"\s][^<\"]*)",
    re.I,
)


def in_urls(text: str) -> set[str]:
    """Return the passwords and tokens of the URLs in a text, both as written and decoded."""
    written = {found["password"] or found["token"] or found["bare"] for found in _IN_URL.finditer(text)}
    return written | set(map(unquote, written))


def strip_urls(text: str) -> str:
    """Take the user and password out of each URL that has a password."""
    return _IN_URL.sub("", text) if "@" in text else text


def mask_urls(text: str, mask: str) -> str:
    """Put a mask in the place of each URL's password."""

    def masked(found: re.Match[str]) -> str:
        return f"{text[found.start() : found.start(found.lastgroup or 0)]}{mask}@"

    return _IN_URL.sub(masked, text)


def in_settings(text: str) -> set[str]:
    """Return the credentials in the text of an INI, TOML, YAML, XML or `NAME=value` file."""
    values = {*in_urls(text), *_IN_CHANNEL.findall(text)}
    values.update(found["value"].strip() for found in _IN_XML.finditer(text))
    for line in text.splitlines():
        if setting := _credential_setting(line):
            quoted = re.match(r"([\"'])(.*?)\1", setting)
            values.add(quoted[2] if quoted else re.split(r"\s+[#;]", setting)[0].strip())
    return values - {""}


def may_be_in_settings(text: str) -> bool:
    """Tell whether `strip_settings` would take out more than comments."""
    return bool(in_settings(text) or _USER.search(text))


def strip_settings(text: str) -> str:
    """Return a settings file without its credentials, and without comments, which may hold old ones."""
    text = _IN_XML.sub(r"\1", strip_urls(re.sub(r"<!--.*?-->", "", text, flags=re.S)))
    text = _USER.sub(r"\1", _IN_CHANNEL.sub("", text))
    kept = (line for line in text.splitlines() if not line.lstrip().startswith(("#", ";")))
    return "".join(f"{line}\n" for line in kept if not _credential_setting(line))


def _credential_setting(line: str) -> str | None:
    if line.lstrip().startswith(("[", "<")):  # a section's heading, or XML
        return None
    line = strip_urls(line)
    return next((found["value"] for pattern in _SETTINGS if (found := pattern.search(line))), None)
