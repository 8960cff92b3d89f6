"""Finds the saved logins that a command with the network may need, such as the token in `~/.npmrc`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Call
from deskhand.gate.secrets import command_analysis
from deskhand.i18n import msg
from deskhand.shell import environment, repositories, toolchains
from deskhand.shell.command_parts import parts
from deskhand.shell.environment import places


@dataclass(frozen=True)
class _LoginClient:
    """Says where a family of programs keeps its logins."""

    programs: str
    in_project: tuple[str, ...]  # looked for in the command's folders and above
    elsewhere: tuple[str, ...]  # as `environment.places` takes them
    variables: str = "(?!)"


_NETRC = "NETRC ~/.netrc"
_CLIENTS = (
    _LoginClient(
        "npm npx pnpm pnpx yarn bun bunx corepack deno",
        (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"),
        (
            *("npm_config_userconfig ~/.npmrc", "npm_config_globalconfig /etc/npmrc", "{config}/pnpm/rc"),
            *("~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml"),
        ),
        r"(?:npm_config|yarn|corepack|bun_config)_.*",
    ),
    _LoginClient(
        "pip pipx pipenv pip-compile pip-sync uv uvx poetry pdm hatch tox nox",
        ("uv.toml", "pip.conf", ".venv/pip.conf", "venv/pip.conf"),
        (
            *("PIP_CONFIG_FILE {config}/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf", _NETRC),
            *("UV_CONFIG_FILE {config}/uv/uv.toml", "{config}/pypoetry/auth.toml"),
        ),
        r"(?:pip|uv|poetry|pdm)_.*",
    ),
    _LoginClient("twine flit", (), ("~/.pypirc",), r"(?:twine|flit)_.*"),
    _LoginClient(
        "conda mamba micromamba", (".condarc",), ("CONDARC ~/.condarc", "~/.mambarc", _NETRC), "conda_.*"
    ),
    _LoginClient(
        "cargo",
        (".cargo/config.toml",),
        ("{cargo}/credentials.toml", "{cargo}/credentials", "{cargo}/config.toml"),
        "cargo_.*",
    ),
    _LoginClient(
        "mvn mvnw",
        ("settings.xml", ".mvn/settings.xml"),
        ("~/.m2/settings.xml", "~/.m2/settings-security.xml"),
    ),
    _LoginClient("gradle gradlew", ("gradle.properties",), ("~/.gradle/gradle.properties",), "org_gradle_.*"),
    _LoginClient("go", (), (_NETRC, "GOENV {config}/go/env"), "goproxy"),
    _LoginClient(
        "gem bundle", (".bundle/config",), ("~/.gem/credentials", "~/.gemrc", "~/.bundle/config"), "bundle_.*"
    ),
    _LoginClient("composer", ("auth.json",), ("{config}/composer/auth.json",), "composer_auth"),
    _LoginClient(
        "dotnet nuget", ("nuget.config", "NuGet.Config"), ("~/.nuget/NuGet/NuGet.Config",), "nuget_.*"
    ),
    _LoginClient(
        "terraform tofu terragrunt",
        (),
        ("TF_CLI_CONFIG_FILE ~/.terraformrc", "~/.terraform.d/credentials.tfrc.json"),
        "tf_(?:token|var)_.*",
    ),
    _LoginClient("psql pg_dump pg_restore", (), ("PGPASSFILE ~/.pgpass", "~/.pg_service.conf"), "pgpassword"),
    _LoginClient("mysql mysqldump mariadb", (), ("~/.my.cnf", "~/.mylogin.cnf"), "mysql_pwd"),
    _LoginClient(
        "git",
        (".gitmodules",),
        (
            *("~/.git-credentials", "{config}/git/credentials", _NETRC),
            *("GIT_CONFIG_GLOBAL ~/.gitconfig", "{config}/git/config"),
        ),
        "git_config_.*",
    ),
)
_REFERENCE = re.compile(rb"\$\{?(?:env\.)?([A-Za-z_]\w*)")


@dataclass(frozen=True)
class Logins:
    """Holds the login files and variables that one command is given."""

    files: frozenset[Path] = frozenset()  # as the program names them, which may be through a link
    variables: frozenset[str] = frozenset()
    is_allowed: bool = False  # a rule gives the command all its secrets
    refused: frozenset[Path] = frozenset()  # files that it may need, but nobody could be asked about

    def reasons(self, call: Call) -> tuple[str, ...]:
        """Return a reason to ask for each. An "always" keeps its text, and so grants only that login."""
        if self.is_allowed:
            return ()
        places = [*sorted(map(call.workspace.show, self.files)), *sorted(f"${v}" for v in self.variables)]
        return tuple(msg("it uses the login in {place}", place=place) for place in places)


def of_call(call: Call) -> Logins:
    """Return the logins that the call was approved with."""
    return call.prepared if isinstance(call.prepared, Logins) else Logins()


def wanted(call: Call, command: str, cwd: Path, *, hides_files: bool) -> Logins:
    """Return the logins that a command with the network gets if the call is approved.

    With nobody to ask, it gets only those that a rule allows, and runs without the others.
    """
    policy, words = call.gate.policy, command_analysis.program_words(command, cwd)
    withheld = environment.secret_names() - call.gate.config.key_variables()
    variables = {name for name in withheld if name.lower().endswith("_proxy")}
    files: set[Path] = set()
    for client in (it for it in _CLIENTS if not words.isdisjoint(it.programs.split())):
        variables |= {name for name in withheld if re.fullmatch(client.variables, name, re.I)}
        for file in filter(os.path.isfile, _places(client, command, cwd, call.workspace.root)):
            variables |= withheld & set(map(os.fsdecode, _REFERENCE.findall(sensitive.start_of(file))))
            if hides_files and _holds_a_login(call, file):
                files.add(file)

    def is_lent(login: Logins) -> bool:
        if call.run.approve:
            return True
        kinds = login.reasons(call)
        decision = policy.decide(
            call.tool, Intent(Effect.READ, command=command, ask_reasons=kinds), Mode.AUTO
        )
        return not any(needed.only in kinds for needed in decision.grants)

    if policy.shares_secrets(call.tool, command):
        return Logins(frozenset(files), frozenset(variables), is_allowed=True)
    lent = frozenset(file for file in files if is_lent(Logins(files=frozenset([file]))))
    names = frozenset(name for name in variables if is_lent(Logins(variables=frozenset([name]))))
    return Logins(lent, names, refused=frozenset(files - lent))


def _places(client: _LoginClient, command: str, cwd: Path, workspace: Path) -> Iterator[Path]:
    named = (Path(os.path.realpath(cwd / word)) for part in parts(command) for word in part.paths[:20])
    starts = {cwd, *(path for path in named if path.is_relative_to(workspace) and os.path.isdir(path))}
    top = repositories.enclosing(workspace) or workspace
    above = {folder for start in starts for folder in start.parents if folder.is_relative_to(top)}
    for folder in starts | above:
        # A command can make a link in the project, and must not get what it leads to in this way.
        files = (folder / name for name in client.in_project)
        yield from (file for file in files if os.path.realpath(file) == str(file))
        if client.programs == "git" and (storage := repositories.storage(folder)):
            yield storage / "config"
    yield from map(Path, filter(os.path.isabs, places(client.elsewhere, os.environ)))


def _holds_a_login(call: Call, file: Path) -> bool:
    """Tell whether commands get the file only in part, or not at all, and no rule forbids lending it."""
    policy, real = call.gate.policy, file.resolve()
    if policy.guards(real) and policy.action_on(call.tool, real) == "deny":
        return False
    if call.workspace.holds(real):
        return policy.hides(real)
    return policy.hides(file) or policy.hides(real) or toolchains.without_credentials(real) is not None
