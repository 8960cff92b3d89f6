"""Stores the API keys that are typed at set-up. Each is bound to one server, and is sent to no other."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.home import home
from deskhand.redaction.keys import Masker
from deskhand.validation import read_settings

_SERVICE = "deskhand"
_temporary_keys: dict[str, str] = {}


class _StoredKey(Settings):
    """Says where one server's key is: in the keyring, or in the file itself."""

    account: str | None = None  # under which the keyring holds it
    key: str | None = None  # where there is no keyring


class _KeyFile(Settings):
    """Holds `keys.toml`. It names the keyring's entries, so that a keyless server never opens the keyring."""

    version: Literal[1] = 1
    servers: dict[str, _StoredKey] = Field(default_factory=dict)


def find(url: str) -> str | None:
    """Return the key that is stored for the server of this URL, if there is one."""
    if key := _temporary_keys.get(_address(url)):
        return key
    if (stored := _read().get(_address(url))) is None:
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
    import tomlkit

    from deskhand.files.write import write_atomically

    address = _address(url)
    account = f"{address} for {home()}"
    try:
        keyring.set_password(_SERVICE, account, key)
        stored, place = _StoredKey(account=account), "the system's keyring"
    except Exception:  # each backend has errors of its own, and all mean that there is no keyring to use
        stored, place = _StoredKey(key=key), f"{_path()}, which only you can read"
    key_file = _KeyFile(servers=_read() | {address: stored})
    write_atomically(_path(), tomlkit.dumps(key_file.model_dump(exclude_none=True)).encode(), mode=0o600)
    return place


def forget_all() -> None:
    """Delete every stored key, from the keyring too."""
    for account in [stored.account for stored in _read().values() if stored.account]:
        import keyring.errors

        with suppress(keyring.errors.KeyringError):
            keyring.delete_password(_SERVICE, account)
    _path().unlink(missing_ok=True)


def _from_keyring(account: str, address: str) -> str:
    import keyring

    hint = "unlock the keyring, or give the key again with `deskhand init`"
    try:
        key = keyring.get_password(_SERVICE, account)
    except Exception as error:
        message = f"the key for {address} is in the system's keyring, which cannot be opened from here"
        raise DeskhandError(Code.MODEL_ERROR, message, hint) from error
    if not key:
        raise DeskhandError(Code.MODEL_ERROR, f"the keyring no longer holds the key for {address}", hint)
    return key


def _address(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()


def _path() -> Path:
    return home() / "keys.toml"


def _read() -> dict[str, _StoredKey]:
    return read_settings(_path(), _KeyFile).servers
