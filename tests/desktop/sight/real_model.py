"""A real vision model behind `transformers serve`, which speaks OpenAI's API. Both are cached across runs."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
from huggingface_hub import snapshot_download

from tests.desktop.fixtures import eventually

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PACKAGES = ("torch==2.13.0", "transformers[serving]==5.27.1", "pillow")
CACHE = Path.home() / ".cache/deskhand-tests"


def server_program():
    prefix = CACHE / "transformers"
    CACHE.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if not (prefix / "bin/transformers").exists():
            subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
            subprocess.run([prefix / "bin/pip", "install", "-q", *PACKAGES], check=True)
    return prefix / "bin/transformers"


@contextmanager
def served(side=512):
    """The model's name, as PROVIDER:NAME, and its server's address.

    Pictures are scaled to `side` pixels. The model's own 2,048 takes 17 times as long as 512.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "log"), "w") as log:
        folder = _resized(Path(scratch, "model"), side)
        words = [server_program(), "serve", folder, "--host", "127.0.0.1", "--port", str(port)]
        words += ["--device", "cpu", "--dtype", "float32"]
        env = os.environ | {"OMP_NUM_THREADS": "1"}
        with subprocess.Popen(words, env=env, stdout=log, stderr=log, start_new_session=True) as server:
            try:
                eventually(lambda: server.poll() is not None or _answers(port), "the model's server", 1200)
                assert server.poll() is None, Path(log.name).read_text()
                yield f"openai:{folder}", f"http://127.0.0.1:{port}/v1"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)  # the model is in a process of its own


def _resized(folder, side):
    folder.mkdir()
    for file in Path(snapshot_download(MODEL, ignore_patterns="onnx/*")).iterdir():
        if file.name == "preprocessor_config.json":
            settings = json.loads(file.read_bytes()) | {"size": {"longest_edge": side}}
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    return folder


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
