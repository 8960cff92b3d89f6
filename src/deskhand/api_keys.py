"""Stores API keys and the logins at MCP servers. Each is bound to one server, and is sent to no other."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.home import home
from deskhand.i18n import msg
from deskhand.redaction.keys import Masker
from deskhand.validation import read_settings

_SERVICE = "deskhand"
# Windows' Credential Manager takes 1,280 characters for an entry, and a login is longer.
_ENTRY_CHARACTERS = 1_200 if sys.platform == "win32" else 100_000
_temporary_keys: dict[str, str] = {}


class _StoredKey(Settings):
    """Says where one server's key is: in the keyring, or in the file itself."""

    account: str | None = None  # under which the keyring holds it
    key: str | None = None  # where there is no keyring


class _StoredLogin(Settings):
    """Says where one login is: in the keyring, or in the file itself."""

    accounts: tuple[str, ...] | None = None  # under which the keyring holds its parts
    login: str | None = None  # where there is no keyring


class _KeyFile(Settings):
    """Holds `keys.toml`. It names the keyring's entries, so that a keyless server never opens the keyring."""

    version: Literal[1] = 1
    servers: dict[str, _StoredKey] = Field(default_factory=dict)
    logins: dict[str, _StoredLogin] = Field(default_factory=dict)


def find(url: str) -> str | None:
    """Return the key that is stored for the server of this URL, if there is one."""
    if key := _temporary_keys.get(_address(url)):
        return key
    if (stored := _read().servers.get(_address(url))) is None:
        return None
    key = _from_keyring(stored.account, _address(url)) if stored.account else stored.key
    Masker().add(key or "")
    return key


@contextmanager
def temporary(url: str, key: str) -> Iterator[None]:
    """Use a key without storing it, so that a wrong one does not replace one that works."""
    Masker().add(key)
    _temporary_keys[_address(url)] = key
    try:
        yield
    finally:
        _temporary_keys.clear()


def store(url: str, key: str) -> str:
    """Store a server's key in the keyring, or else in a private file, and say where it went."""
    import keyring

    address = _address(url)
    account = f"{address} for {home()}"
    try:
        keyring.set_password(_SERVICE, account, key)
        stored = _StoredKey(account=account)
    except Exception:  # each backend has errors of its own, and all mean that there is no keyring to use
        stored = _StoredKey(key=key)
    with _lock():
        key_file = _read()
        _write(_KeyFile(servers=key_file.servers | {address: stored}, logins=key_file.logins))
    return _place(in_keyring=bool(stored.account))


def find_login(url: str) -> str | None:
    """Return the login that is stored for exactly this URL, if there is one."""
    if _login_name(url) not in _read().logins:
        return None
    with _lock():  # another process may be replacing the keyring's entries
        return _login_in(_read(), url)


def store_login(url: str, login: str) -> str:
    """Store a login as a key is stored, in place of any other for this URL, and say where it went."""
    with _lock():
        return _set_login(url, login)


def swap_login(url: str, expected: str | None, login: str | None) -> bool:
    """Replace or (None) delete a login, unless another process has changed it. Return whether it was done."""
    with _lock():
        if _login_in(_read(), url) != expected:
            return False
        _set_login(url, login)
        return True


def forget_login(url: str) -> bool:
    """Delete the login for this URL, even one that cannot be read, and return whether there was one."""
    with _lock():
        if is_stored := _login_name(url) in _read().logins:
            _set_login(url, None)
        return is_stored


def forget_all() -> None:
    """Delete every stored key and login, from the keyring too."""
    key_file = _read()
    _delete_from_keyring(tuple(stored.account for stored in key_file.servers.values() if stored.account))
    for login in key_file.logins.values():
        _delete_from_keyring(login.accounts or ())
    _path().unlink(missing_ok=True)


def _login_in(key_file: _KeyFile, url: str) -> str | None:
    stored = key_file.logins.get(_login_name(url), _StoredLogin())
    return _login_from_keyring(stored.accounts) if stored.accounts else stored.login


def _set_login(url: str, login: str | None) -> str:
    """Write the new login before the old one is deleted, so that a crash leaves one of them whole."""
    name, key_file = _login_name(url), _read()
    logins = dict(key_file.logins)
    old = logins.pop(name, _StoredLogin())
    accounts = _login_to_keyring(name, login) if login else ()
    if login:
        logins[name] = _StoredLogin(accounts=accounts) if accounts else _StoredLogin(login=login)
    _write(_KeyFile(servers=key_file.servers, logins=logins))
    _delete_from_keyring(old.accounts or ())
    return _place(in_keyring=bool(accounts))


def _login_to_keyring(name: str, login: str) -> tuple[str, ...]:
    """Put a login into the keyring under new accounts, and return them. With no keyring there are none."""
    import secrets

    import keyring

    accounts: tuple[str, ...] = ()
    try:
        for start in range(0, len(login), _ENTRY_CHARACTERS):
            account = f"{name} for {home()}, {secrets.token_hex(8)}"
            keyring.set_password(_SERVICE, account, login[start : start + _ENTRY_CHARACTERS])
            accounts += (account,)
    except Exception:
        _delete_from_keyring(accounts)
        return ()
    return accounts


@lru_cache(maxsize=32)  # every request needs the login, and an account's entry never changes
def _login_from_keyring(accounts: tuple[str, ...]) -> str | None:
    import keyring

    try:
        parts = [keyring.get_password(_SERVICE, account) or "" for account in accounts]
    except Exception as error:
        message = msg("the tokens are in the system's keyring, which cannot be opened from here")
        raise DeskhandError(Code.FAILED, message, msg("unlock the keyring, or log in again")) from error
    return "".join(parts) if all(parts) else None


def _delete_from_keyring(accounts: tuple[str, ...]) -> None:
    for account in accounts:
        import keyring

        with suppress(Exception):
            keyring.delete_password(_SERVICE, account)


def _from_keyring(account: str, address: str) -> str:
    import keyring

    hint = msg("unlock the keyring, or give the key again with `deskhand init`")
    try:
        key = keyring.get_password(_SERVICE, account)
    except Exception as error:
        message = msg(
            "the key for {address} is in the system's keyring, which cannot be opened from here",
            address=address,
        )
        raise DeskhandError(Code.MODEL_ERROR, message, hint) from error
    if not key:
        raise DeskhandError(
            Code.MODEL_ERROR, msg("the keyring no longer holds the key for {address}", address=address), hint
        )
    return key


def _address(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()


def _login_name(url: str) -> str:
    """Name a login by its whole URL, but without spelling out the path and query, which may hold a key."""
    import hashlib

    return f"{_address(url)} {hashlib.sha256(url.encode()).hexdigest()[:24]}"


def _place(*, in_keyring: bool) -> str:
    return msg("the system's keyring") if in_keyring else msg("{path}, which only you can read", path=_path())


def _path() -> Path:
    return home() / "keys.toml"


def _lock() -> AbstractContextManager[object]:
    import filelock

    return filelock.FileLock(home() / ".deskhand-keys.lock")


def _read() -> _KeyFile:
    return read_settings(_path(), _KeyFile)


def _write(key_file: _KeyFile) -> None:
    import tomlkit

    from deskhand.files.write import write_atomically

    values = {name: value for name, value in key_file.model_dump(exclude_none=True).items() if value}
    write_atomically(_path(), tomlkit.dumps(values).encode(), mode=0o600)
