"""Real models and real servers for the tests. Downloads and conversions are cached across runs."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import filelock
import httpx2

from deskhand.models.embedded.weights import obtain
from deskhand.models.messages import Listener

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
OLLAMA_VERSION = "0.24.0"
CACHE = Path.home() / ".cache/deskhand-tests"


def weights(name):
    return obtain(name, Listener())[1]


def ollama_program():
    prefix = CACHE / f"ollama-{OLLAMA_VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if not (prefix / "bin/ollama").exists():
            if not shutil.which("micromamba"):
                assert shutil.which("ollama"), "this test needs ollama, or micromamba to install it with"
                return shutil.which("ollama")
            package = f"ollama={OLLAMA_VERSION}=cpu*"
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package], check=True
            )
    return prefix / "bin/ollama"


@contextmanager
def ollama(folder, modelfile):
    """The address of an Ollama server of our own, which has one model, `small`."""
    program = ollama_program()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"HOME": str(folder), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_MODELS"] = str(folder / "models")
    # Its threads spin while they wait for each other: on a busy machine two take minutes for one reply.
    (folder / "Modelfile").write_text(f"{modelfile}PARAMETER num_thread 1\n")
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([program, "serve"], env=env, stdout=log, stderr=log) as server,
    ):
        try:
            while not _answers(url):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            subprocess.run([program, "create", "small"], cwd=folder, env=env, check=True, stderr=log)
            yield url
        finally:
            server.terminate()


def _answers(url):
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.TransportError:
        return False
