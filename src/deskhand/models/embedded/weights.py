"""Finds a model's GGUF file: on disk or on the Hugging Face hub, converting safetensors once."""

import hashlib
import os
import re
import shutil
from contextlib import nullcontext
from fnmatch import fnmatch
from pathlib import Path
from time import sleep
from typing import Any

import filelock
import huggingface_hub as hub

from deskhand import installation
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.models.embedded.hub import HubBusy, HubRefusal, hub_session, without_xet
from deskhand.models.messages import Listener

# In order of merit. The second is for where the hub refuses the first.
DEFAULTS = ("openbmb/MiniCPM5-2B-GGUF", "HuggingFaceTB/SmolLM3-3B")
# Where one of these is on disk, it serves too, since that machine may have no network.
WEAKER_DEFAULTS = ("unsloth/Qwen3-4B-Instruct-2507-GGUF", "HuggingFaceTB/SmolLM2-1.7B-Instruct")
USUAL_QUANTIZATIONS = ("q4_k_m", "q8_0")
CONVERSION_VERSION = 1
CONVERTED_BITS = {"Q8_0": 8.5, "Q4_0": 5.2}  # for each weight, on average
MIN_BYTES_FOR_FOUR_BITS = 5 * 10**9  # of safetensors; a smaller model loses too much by the rounding
RETRY_WAITS_SECONDS = (0.5, 2)

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<variant>[\w.-]+))?")
_SAFETENSORS_FILES = ("model*.safetensors", "config.json", "tokenizer*.json", "chat_template.jinja")
_NAMING = msg(
    "name a GGUF file, a safetensors folder, or a hub repository as OWNER/NAME or OWNER/NAME:Q4_K_M"
)


def obtain(name: str, listener: Listener) -> tuple[str, Path]:
    """Return a model's name and its GGUF file. With no name, take the best default that can be had."""
    if not name and not (name := default_on_disk()):
        try:
            return obtain(DEFAULTS[0], listener)
        except HubRefusal as error:  # The fallback stays once it is on disk, so nothing less may choose it.
            listener.notice(
                msg(
                    "{reason}. Taking {name}, a weaker model, instead.",
                    reason=error.message,
                    name=DEFAULTS[1],
                )
            )
            name = DEFAULTS[1]
    source = on_disk(name) or _download(name, listener)
    return name, _converted(source, name, listener) if source.is_dir() else source


def default_on_disk() -> str:
    """Return the name of a default model that needs no download, or an empty text."""
    if beside := installation.model_beside():
        return str(beside)
    return next((name for name in (*DEFAULTS, *WEAKER_DEFAULTS) if on_disk(name)), "")


def on_disk(name: str) -> Path | None:
    """Return the GGUF file or safetensors folder of `name`, or None if it has yet to be downloaded."""
    path = Path(os.path.expanduser(name)).absolute()
    if path.is_file():
        return path
    if path.is_dir():
        return _source(path, _choose(os.listdir(path), name, None))
    if not (match := _HUB_NAME.fullmatch(name)) or match["repo"].endswith(".gguf"):
        raise DeskhandError(Code.NOT_FOUND, msg("there is no model at {path}", path=path), _NAMING)
    pointer = _pointer(name)
    if pointer.exists() and (source := Path(os.fsdecode(pointer.read_bytes()))).exists():
        return source
    return None


def _cache() -> Path:
    """Return a folder beside the hub's own cache, so that every deskhand home shares it."""
    return hub.cached_assets_path("deskhand", "models", f"v{CONVERSION_VERSION}")


def prefix_folder() -> Path:
    """Return the folder for the engine's saved state after a fixed system prompt."""
    return hub.cached_assets_path("deskhand", "prefixes")


def _pointer(name: str) -> Path:
    """Return the file that names a finished download, so that later runs need no network."""
    return _cache() / f"{re.sub(r'[/:]', '--', name)}.path"


def _choose(files: list[str], name: str, variant: str | None) -> list[str]:
    """Choose the files to load: one GGUF file or its parts, or else the safetensors and their metadata."""
    builds = sorted(file for file in files if file.lower().endswith(".gguf") and "mmproj" not in file)
    for wanted in (variant.lower(),) if variant else (*USUAL_QUANTIZATIONS, ""):
        if matching := [file for file in builds if wanted in file.lower()]:
            stem = min((re.sub(r"-\d{5}-of-\d{5}", "", file) for file in matching), key=len)
            return [file for file in matching if re.sub(r"-\d{5}-of-\d{5}", "", file) == stem]
    can_convert = not variant or variant.upper() in CONVERTED_BITS
    if can_convert and any(fnmatch(file, _SAFETENSORS_FILES[0]) for file in files):
        return [file for file in files if any(fnmatch(file, pattern) for pattern in _SAFETENSORS_FILES)]
    hint = msg("it has: {files}", files=", ".join(builds)) if builds else _NAMING
    raise DeskhandError(
        Code.NOT_FOUND, msg("{name} has no such GGUF file or safetensors weights", name=name), hint
    )


def _source(folder: Path, files: list[str]) -> Path:
    return folder / files[0] if files[0].lower().endswith(".gguf") else folder


def _download(name: str, listener: Listener) -> Path:
    for wait in RETRY_WAITS_SECONDS:
        try:
            return _download_once(name, listener)
        except HubBusy as error:
            listener.notice(
                msg("{reason}; trying again in {seconds:g} s", reason=error.message, seconds=wait)
            )
            sleep(wait)
    return _download_once(name, listener)


def _download_once(name: str, listener: Listener) -> Path:
    repo, _, variant = name.partition(":")
    with hub_session(repo):
        listing = hub.model_info(repo, timeout=30)
        files = _choose([file.rfilename for file in listing.siblings or ()], name, variant or None)
        with without_xet():
            plans = [hub.hf_hub_download(repo, file, dry_run=True) for file in files]
        wanted = {plan.filename: plan.file_size or 0 for plan in plans if plan.will_download}
        total = sum(wanted.values())
        if wanted:
            _require_room(Path(hub.constants.HF_HUB_CACHE), total)
            listener.notice(
                msg(
                    "Downloading {repo} ({size}) into {folder}",
                    repo=repo,
                    size=_size(total),
                    folder=hub.constants.HF_HUB_CACHE,
                )
            )
        done = 0
        for file, size in wanted.items():
            # The hub serves a file of over 50 GB only through Xet.
            with without_xet() if size <= hub.constants.MAX_HTTP_DOWNLOAD_SIZE else nullcontext():
                hub.hf_hub_download(repo, file, tqdm_class=_progress_bar(listener, done, total))
            done += size
    folder = Path(plans[0].local_path).parents[plans[0].filename.count("/")]
    source = _source(folder, files)
    _pointer(name).write_bytes(os.fsencode(source))
    return source


def _progress_bar(listener: Listener, before: int, total: int) -> Any:
    """Return a class in the shape of tqdm, which is how the hub's client reports progress."""

    class DownloadProgress(hub.utils.tqdm):  # type: ignore[misc,name-defined]
        """Passes one file's progress to the listener, as a part of the whole download."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})
            self.received = before + options.get("initial", 0)

        def update(self, n: float | None = 1) -> None:
            self.received += int(n or 0)
            listener.progress(min(self.received, total) // 10**6, total // 10**6, msg("MB downloaded"))

    return DownloadProgress


def _converted(folder: Path, name: str, listener: Listener) -> Path:
    """Return the GGUF file made from a safetensors folder, converting it if that has not been done."""
    files = sorted(file for pattern in _SAFETENSORS_FILES for file in folder.glob(pattern))
    identity = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    named = _HUB_NAME.fullmatch(name)
    source_bytes = sum(file.stat().st_size for file in files)
    if not (quantization := (named and named["variant"]) or ""):
        quantization = "Q4_0" if source_bytes >= MIN_BYTES_FOR_FOUR_BITS else "Q8_0"
    quantization = quantization.upper()
    label = Path(named["repo"] if named else name).name + (
        "" if quantization == "Q8_0" else f"-{quantization}"
    )
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:12]
    target = _cache() / f"{label}-{digest}.gguf"
    with filelock.FileLock(f"{target}.lock"):
        if not target.exists():
            from deskhand.models.embedded.convert import convert

            size = int(source_bytes * CONVERTED_BITS[quantization] / 16)
            _require_room(target.parent, size)
            listener.notice(
                msg(
                    "Converting {name}, once, into {target} (about {size})",
                    name=name,
                    target=target,
                    size=_size(size),
                )
            )
            draft = target.with_suffix(".part")
            try:
                convert(
                    folder,
                    draft,
                    quantization,
                    lambda done, total: listener.progress(done, total, msg("tensors converted")),
                )
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    return target


def _require_room(folder: Path, needed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < needed:
        raise DeskhandError(
            Code.LIMIT,
            msg(
                "the model needs {needed} in {folder}, and {free} is free",
                needed=_size(needed),
                folder=folder,
                free=_size(free),
            ),
            msg("make room, or set HF_HOME to a folder on a larger disk"),
        )


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
