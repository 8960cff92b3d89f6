"""Runs llama.cpp in a process of its own, which Ctrl+C can end at once and whose crash is only an error."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from deskhand import installation
from deskhand.config import ModelSettings
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.models.embedded.prefix_cache import PrefixCache
from deskhand.models.messages import Json, Listener, Reply, Request, Unavailable
from deskhand.models.openai import OpenAI

DEFAULT_CONTEXT_TOKENS = 8192
MAX_REPLY_TOKENS = 2048


class Engine:
    """Starts `_serve` as a child: a server on a loopback port, which only the holder of `key` can use."""

    def __init__(
        self,
        file: Path,
        context_tokens: int,
        chat_template: str = "",
        *,
        thinks: bool = False,
        prefix_folder: Path | None = None,
    ) -> None:
        self.key = secrets.token_urlsafe(32)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            # -P keeps the workspace off the import path.
            [sys.executable, "-P", "-m", "deskhand.models.embedded.engine"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        settings = {
            "file": str(file),
            "context_tokens": context_tokens,
            "chat_template": chat_template,
            "key": self.key,
            "threads": thread_count(),
            "thinks": thinks,
            "prefix_folder": f"{prefix_folder}{os.sep}" if prefix_folder else "",
        }
        assert self.process.stdin
        assert self.process.stdout
        try:
            print(json.dumps(settings), file=self.process.stdin, flush=True)
            self.url = self.process.stdout.readline().strip()
            if not self.url:
                raise self.failure(msg("the engine could not load {file}", file=file))
        except BaseException:
            self.close()
            raise

    def has_stopped(self) -> bool:
        """Return whether the process has ended. A dying one closes its port first, so this waits a moment."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=1)
        return self.process.returncode is not None

    def failure(self, what: str) -> DeskhandError:
        """Wait for the process to end, and return an error with the telling line of its log."""
        status = self.process.wait()
        self._log.seek(0)
        lines = [line for line in self._log.read().decode(errors="replace").splitlines() if line.strip()]
        reason = msg("status {status}", status=status)
        if lines:
            reason = (lines[-1] if lines[0].startswith("Traceback") else lines[0])[:300]
        hint = msg("check that the file is a whole GGUF model, and that this machine has the memory for it")
        if reason.startswith("ImportError"):
            hint = msg("install the system library that it names; on Debian, libgomp is in libgomp1")
        return DeskhandError(Code.MODEL_ERROR, msg("{subject}: {detail}", subject=what, detail=reason), hint)

    def close(self) -> None:
        """Kill the process."""
        with self.process, self._log:
            self.process.kill()


class Embedded:
    """Finds the weights and starts the engine when it is first asked something."""

    constrained = False
    base_url = None

    def __init__(self, model: str, settings: ModelSettings) -> None:
        require_extra()
        self.name = f"embedded:{model}".rstrip(":")
        self.context_tokens = settings.context_tokens or DEFAULT_CONTEXT_TOKENS
        self.max_output_tokens = settings.max_output_tokens
        self._settings = settings
        self._model = model
        self._running: tuple[Engine, OpenAI, PrefixCache] | None = None

    def reply(self, request: Request, listener: Listener) -> Reply:
        """Ask the engine. If it has died, say why; the next request starts another."""
        engine, client, prefixes = self._running or self._start(listener)
        try:
            if request.fixed_messages is not None:
                prefixes.load(_fixed_part(request))
            return client.reply(request, listener)
        except DeskhandError as error:
            if error.code != Code.MODEL_ERROR or not engine.has_stopped():
                raise
            failure = engine.failure(msg("the model's engine stopped"))
            self.close()
            raise failure from error

    def close(self) -> None:
        """Stop the engine, if it runs."""
        for part in self._running or ():
            part.close()
        self._running = None

    def _start(self, listener: Listener) -> tuple[Engine, OpenAI, PrefixCache]:
        from deskhand.models.embedded.weights import obtain, prefix_folder

        try:
            self._model, file = obtain(self._model, listener)
            thinks = self._settings.reasoning not in (None, "none")
            engine = Engine(file, self.context_tokens, thinks=thinks, prefix_folder=prefix_folder())
        except DeskhandError as error:
            raise Unavailable(error.code, error.message, error.hint, error.details) from error
        self.name = f"embedded:{self._model}"
        settings = self._settings.model_copy(update={"context_tokens": self.context_tokens})
        client = OpenAI("embedded", f"{engine.url}/v1", engine.key, settings)
        self._running = engine, client, PrefixCache(engine.url, engine.key, file, prefix_folder())
        return self._running


def _fixed_part(request: Request) -> list[Json]:
    """Return the system prompt and the turns that every run begins with, as a chat template takes them."""
    turns = request.messages[: request.fixed_messages]
    return [
        {"role": "system", "content": request.system},
        *({"role": "assistant" if isinstance(it, Reply) else "user", "content": it.text} for it in turns),
    ]


def thread_count() -> int:
    """Return how many threads the engine computes with."""
    import psutil

    if sys.platform == "linux":
        usable = len(os.sched_getaffinity(0))
    else:
        usable = os.cpu_count() or 1
    # The engine is bound by memory, so a core's second thread adds nothing, except on a tiny machine.
    return min(usable, max(2, psutil.cpu_count(logical=False) or usable))


def require_extra() -> None:
    """Raise unless the packages of the `local` extra are installed."""
    if not all(find_spec(module) for module in ("xllamacpp", "huggingface_hub", "gguf")):
        raise installation.missing_extra("local", msg("name another model with --model PROVIDER:NAME"))


def _serve() -> None:
    """Be the engine's process: read the settings from stdin, print the address, and end when stdin closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # what Ctrl+C ends is for the owner to decide
    # Threads that spin while they wait make inference many times slower on a machine that is in use.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp  # type: ignore[import-untyped]

    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.n_ctx = settings["context_tokens"]
    params.chat_template = settings["chat_template"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.n_parallel = 1  # one slot, so that each request reuses the last one's prefix
    params.cache_ram_mib = 0
    params.sampling.temp = 0
    params.n_predict = MAX_REPLY_TOKENS
    params.default_template_kwargs = {"enable_thinking": json.dumps(settings["thinks"])}
    params.slot_save_path = settings["prefix_folder"]
    # By default llama.cpp puts as many layers as fit on a GPU. On a CPU, flash attention slows generation.
    if not any(device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info()):
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.warmup = False
    params.verbosity = 1  # errors only
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # a tidy shutdown would wait for the prompt in hand


if __name__ == "__main__":
    _serve()
