"""Keeps on disk what the engine has computed of a prompt's fixed start, so that later runs start at once."""

import hashlib
import os
import secrets
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import httpx2

from deskhand.models.messages import Json

MAX_FILES = 4  # each has 50 to 250 MB

_END = "END-OF-PREFIX"


class PrefixCache:
    """Saves and restores the engine's state after the fixed messages, before any of the user's words."""

    def __init__(self, url: str, key: str, model: Path, folder: Path) -> None:
        headers = {"Authorization": f"Bearer {key}"}
        self._client = httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=None)
        self._identity = [str(model), model.stat().st_size, model.stat().st_mtime_ns, version("xllamacpp")]
        self._folder = folder
        self._loaded: list[Json] = []

    def load(self, fixed: list[Json]) -> None:
        """Bring the engine to the end of these messages. If that fails, it reads the prompt as usual."""
        if fixed == self._loaded:
            return
        self._loaded = fixed
        with suppress(httpx2.HTTPError, OSError):
            messages = [*fixed, {"role": "user", "content": _END}]
            # The name comes from the prompt as it is written out, since a chat template may add the date.
            prefix = self._post("/apply-template", {"messages": messages})["prompt"].partition(_END)[0]
            digest = hashlib.sha256(ascii([*self._identity, prefix]).encode()).hexdigest()
            file = self._folder / f"{digest[:24]}.state"
            try:
                self._post("/slots/0?action=restore", {"filename": file.name})
                os.utime(file)
            except httpx2.HTTPStatusError:  # there is no such file, or it is damaged
                self._compute(prefix, file)

    def close(self) -> None:
        """Close the connection to the engine."""
        self._client.close()

    def _compute(self, prefix: str, file: Path) -> None:
        """Have the engine read a prefix, save its state, and delete the files that were used longest ago."""
        self._post("/completion", {"prompt": prefix, "n_predict": 1})
        draft = file.with_suffix(f".{secrets.token_hex(4)}")  # another run may be saving the same state
        try:
            self._post("/slots/0?action=save", {"filename": draft.name})
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-MAX_FILES]:
            old.unlink()

    def _post(self, path: str, body: Json) -> Json:
        return dict(self._client.post(path, json=body).raise_for_status().json())
