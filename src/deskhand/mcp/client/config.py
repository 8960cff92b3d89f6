"""Reads `mcp.json`, which lists the servers that the user has configured, and adds servers to it."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from deskhand.errors import Code, DeskhandError
from deskhand.home import home
from deskhand.i18n import joined, msg
from deskhand.mcp.client import spellings
from deskhand.mcp.client.launchers import ServerLaunch, without_workspace_code
from deskhand.mcp.config_files import read_json, set_entry
from deskhand.redaction import passwords
from deskhand.redaction.keys import is_secret_variable
from deskhand.validation import faults

SECTION = "mcpServers"
NESTED = "DESKHAND_NESTED"  # set for our servers: a deskhand among them must not start them all again

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+)(?::-([^}]*))?\}")


class OAuthConfig(BaseModel):
    """Holds an entry's `oauth`, which only a server without dynamic client registration needs."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, alias_generator=to_camel, populate_by_name=True
    )

    enabled: bool = True
    client_id: str = ""
    client_secret: str = ""
    scopes: list[str] | None = None
    callback_port: Annotated[int, Field(ge=0, le=65_535)] = 0
    redirect_uri: str = ""


class ServerConfig(BaseModel):
    """Holds one server's entry. Other clients' keys are ignored, so that their files work as they are."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60
    oauth: OAuthConfig = OAuthConfig()
    include_tools: Annotated[list[str] | None, Field(alias="includeTools")] = None
    exclude_tools: Annotated[list[str], Field(alias="excludeTools")] = []

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError(msg("it needs either a `command` or a `url`"))
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError(msg("its `url` must start with http:// or https://"))
        if self.url and not ((address := urlsplit(self.url)).hostname and address.port != 0):
            raise ValueError(msg("its `url` names no host or port"))
        return self

    @property
    def uses_oauth(self) -> bool:
        """Tell whether a login applies: the server is remote, and its entry has no credentials of its own."""
        has_own = "authorization" in map(str.lower, self.headers) or "@" in urlsplit(self.url).netloc
        return bool(self.url) and self.oauth.enabled and not has_own

    def allows_tool(self, name: str) -> bool:
        """Tell whether `includeTools` and `excludeTools` let a tool of the server through."""
        return name not in self.exclude_tools and (self.include_tools is None or name in self.include_tools)

    def secrets(self) -> list[str]:
        """List the keys, cookies and passwords that the server is given."""
        named = (self.env | self.headers).items()
        keys = [
            value.rpartition(" ")[2]
            for name, value in named
            if is_secret_variable(name.replace("-", "_"), value) and not os.path.isabs(value)
        ]
        keys += filter(None, [self.oauth.client_secret])
        given = [self.headers, self.url, shlex.join(self.args), list(self.env.values())]
        return list(dict.fromkeys([*keys, *passwords.in_arguments(given)]))


def config_path(config_file: str | None) -> Path:
    """Return the file that `--mcp-config` names, or else `mcp.json` in deskhand's home."""
    return Path(config_file).expanduser().absolute() if config_file else home() / "mcp.json"


def configured_servers(config_file: str | None) -> dict[str, Any]:
    """Return the entry of each enabled server, unvalidated, so that one wrong entry spoils no other."""
    path = config_path(config_file)
    if not config_file and (os.getenv(NESTED) or not path.exists()):
        return {}
    values = read_json(path)
    if values.get("version", 1) != 1:
        message = msg(
            "{path} has version {version!r}; this deskhand reads version 1",
            path=path,
            version=values["version"],
        )
        raise DeskhandError(Code.UNSUPPORTED, message, msg("upgrade deskhand, or correct the version"))
    servers = spellings.listed_servers(values) if values.keys() - {"version"} else {}
    if servers is None:
        hint = 'write {"mcpServers": {"NAME": {"command": "…", "args": []}}}'
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{path} has no `{section}` object", path=path, section=SECTION), hint
        )
    return servers


def check_names(config_file: str | None, entries: dict[str, Any], names: list[str]) -> None:
    """Raise NOT_FOUND unless each of the names is that of a configured server."""
    if unknown := [name for name in names if name not in entries]:
        hint = (
            msg("it has: {entries}", entries=joined(", ", entries))
            if entries
            else msg("`deskhand mcp add` adds one")
        )
        raise DeskhandError(
            Code.NOT_FOUND,
            msg(
                "{config_file} has no server {unknown!r}",
                config_file=config_path(config_file),
                unknown=unknown[0],
            ),
            hint,
        )


def login_command(name: str, config_file: str | None) -> str:
    """Return the command line that logs in to a server."""
    flags = ["--mcp-config", str(config_path(config_file))] if config_file else []
    return shlex.join(["deskhand", "mcp", "login", name, *flags])


def _section_of(values: dict[str, Any]) -> str:
    """Return the name of the section that lists the servers. VS Code calls it `servers`."""
    return "servers" if "servers" in values and SECTION not in values else SECTION


def resolve(written: Any, workspace: Path) -> ServerConfig:
    """Validate an entry, fill in its variables, and decide in which folder its server starts."""
    variables = {**os.environ, "workspaceFolder": str(workspace), "deskhandHome": str(home())}

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in variables and default is None:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("the variable {name} is not set", name=name),
                msg("set {name}", name=name),
            )
        return variables.get(name) or default or ""

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: expanded(item) for name, item in value.items() if item is not None}
        if isinstance(value, list):
            return [expanded(item) for item in value]
        return _VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    try:
        entry = ServerConfig.model_validate(expanded(spellings.usual_entry(written)))
    except ValidationError as error:
        message = msg("its entry is wrong: {error}", error=faults(error))
        raise DeskhandError(Code.INVALID_ARGS, message, msg("correct its entry in mcp.json")) from None
    if entry.command and not entry.cwd:
        launch = without_workspace_code(ServerLaunch(entry.command, entry.args, entry.env), workspace)
        entry = entry.model_copy(update=launch._asdict())
    folder = workspace / os.path.expanduser(entry.cwd)
    return entry.model_copy(update={"command": os.path.expanduser(entry.command), "cwd": str(folder)})


PRESETS = ("filesystem", "playwright", "sqlite", "chrome-devtools", "github")


def entry_for(name: str, words: tuple[str, ...]) -> dict[str, Any]:
    """Build the entry for `mcp add`. `words` are a command, or more arguments for the preset of that name."""
    if words and (name not in PRESETS or shutil.which(words[0])):
        return {"command": words[0], "args": list(words[1:])}
    entry = preset_entry(name)
    if words and "args" not in entry:
        raise DeskhandError(
            Code.NOT_FOUND, msg("there is no program {words!r}", words=words[0]), msg("install it first")
        )
    return entry | {"args": [*entry["args"], *words]} if words else entry


def preset_entry(name: str) -> dict[str, Any]:
    """Return the entry of a well-known server. Its version is pinned, so that it never changes unasked."""
    # Both browser servers look for Google Chrome alone.
    browser = shutil.which("google-chrome") or shutil.which("chromium") or shutil.which("chromium-browser")
    program = [f"--executable-path={browser}"] if browser else []
    match name:
        case "filesystem":
            return _npx("@modelcontextprotocol/server-filesystem@2026.8.31", "${workspaceFolder}")
        case "playwright":
            return _npx(
                "@playwright/mcp@0.0.86", "--output-dir=${deskhandHome}/received/playwright", *program
            )
        case "chrome-devtools":
            entry = _npx(
                "chrome-devtools-mcp@1.13.0", "--no-usage-statistics", "--no-performance-crux", *program
            )
            return entry | {"env": {"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"}}
        case "sqlite":
            server = ["tool", "run", "--with", "mcp<2", "mcp-server-sqlite@2025.4.25"]
            return {"command": "uv", "args": [*server, "--db-path", "${deskhandHome}/sqlite-server.db"]}
        case "github":
            url = "https://api.githubcopilot.com/mcp/"
            return {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${GITHUB_TOKEN}"}}
    hint = msg(
        "give its command after --, or its --url; ready to use are: {presets}", presets=joined(", ", PRESETS)
    )
    raise DeskhandError(Code.INVALID_ARGS, msg("there is no ready entry for {name!r}", name=name), hint)


def add_server(config_file: str | None, name: str, entry: dict[str, Any], *, replace: bool) -> Path:
    """Write a server's entry into the configuration, and return the file that changed."""
    if not re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", name):
        hint = msg("use letters, digits, - and single underscores")
        raise DeskhandError(Code.INVALID_ARGS, msg("{name!r} cannot be a server's name", name=name), hint)
    path = config_path(config_file)
    values = read_json(path) if path.exists() else {}
    section = _section_of(values)
    if section not in values and "mcp" in values and spellings.listed_servers(values):
        message = msg("{path} is in opencode's form, which deskhand only reads", path=path)
        raise DeskhandError(Code.UNSUPPORTED, message, msg("add the server there with `opencode mcp add`"))
    servers = values.get(section)
    if isinstance(servers, dict) and servers.get(name, entry) != entry and not replace:
        raise DeskhandError(
            Code.CONFLICT,
            msg("{path} already has a server {name}", path=path, name=name),
            msg("pass --force to replace it"),
        )
    set_entry(path, section, name, entry)
    return path


def _npx(package: str, *args: str) -> dict[str, Any]:
    return {"command": "npx", "args": ["-y", package, *args]}
