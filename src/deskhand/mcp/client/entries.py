"""`mcp.json`: the servers that the user has configured."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from deskhand.errors import Code, DeskhandError
from deskhand.mcp.client.launchers import without_workspace_code
from deskhand.mcp.config_files import read_json
from deskhand.places import home
from deskhand.redaction import passwords
from deskhand.redaction.keys import is_secret_variable
from deskhand.validation import faults

SECTION = "mcpServers"
NESTED = "DESKHAND_NESTED"  # set for our servers: a deskhand among them must not start them all again

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+)(?::-([^}]*))?\}")


class Entry(BaseModel):
    """Keys of other clients are ignored, so that their files work as they are."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: Annotated[str, Field(validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))] = ""
    headers: dict[str, str] = {}
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("it needs either a `command` or a `url`")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("its `url` must start with http:// or https://")
        return self

    def secrets(self) -> list[str]:
        """List the keys, cookies and passwords that the server is given."""
        named = (self.env | self.headers).items()
        keys = [
            value.rpartition(" ")[2]
            for name, value in named
            if is_secret_variable(name.replace("-", "_"), value) and not os.path.isabs(value)
        ]
        given = [self.headers, self.url, shlex.join(self.args), list(self.env.values())]
        return list(dict.fromkeys([*keys, *passwords.in_arguments(given)]))


def location(config_file: str | None) -> Path:
    return Path(config_file).expanduser().absolute() if config_file else home() / "mcp.json"


def configured(config_file: str | None) -> dict[str, Any]:
    """Each server that is not disabled, as written. One wrong entry must not cost the others."""
    path = location(config_file)
    if not config_file and (os.getenv(NESTED) or not path.exists()):
        return {}
    values = read_json(path)
    if values.get("version", 1) != 1:
        message = f"{path} has version {values['version']!r}; this deskhand reads version 1"
        raise DeskhandError(Code.UNSUPPORTED, message, "upgrade deskhand, or correct the version")
    servers = values.get(section_of(values), None if values.keys() - {"version"} else {})
    if not isinstance(servers, dict):
        hint = 'write {"mcpServers": {"NAME": {"command": "…", "args": []}}}'
        raise DeskhandError(Code.INVALID_ARGS, f"{path} has no `{SECTION}` object", hint)
    return {
        name: entry
        for name, entry in servers.items()
        if not (isinstance(entry, dict) and entry.get("disabled") is True)
    }


def section_of(values: dict[str, Any]) -> str:
    """VS Code calls the section `servers`."""
    return "servers" if "servers" in values and SECTION not in values else SECTION


def resolve(written: Any, workspace: Path) -> Entry:
    """An entry with its variables filled in."""
    variables = {**os.environ, "workspaceFolder": str(workspace), "deskhandHome": str(home())}

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in variables and default is None:
            raise DeskhandError(Code.INVALID_ARGS, f"the variable {name} is not set", f"set {name}")
        return variables.get(name) or default or ""

    def expanded(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: expanded(item) for name, item in value.items() if item is not None}
        if isinstance(value, list):
            return [expanded(item) for item in value]
        return _VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    try:
        entry = Entry.model_validate(expanded(written))
    except ValidationError as error:
        message = f"its entry is wrong: {faults(error)}"
        raise DeskhandError(Code.INVALID_ARGS, message, "correct its entry in mcp.json") from None
    if entry.command and not entry.cwd:
        entry = without_workspace_code(entry, workspace)
    folder = workspace / os.path.expanduser(entry.cwd)
    return entry.model_copy(update={"command": os.path.expanduser(entry.command), "cwd": str(folder)})
