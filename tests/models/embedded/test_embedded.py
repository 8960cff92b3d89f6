"""The embedded model's plumbing, with the smallest real model there is."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import httpx2
import psutil
import pytest

from deskhand.config import Config
from deskhand.models.embedded import weights
from deskhand.models.embedded.engine import Engine
from deskhand.models.messages import Listener, Request, ToolSpec, UserMessage
from deskhand.models.providers import check, open_model
from fixtures import real_models
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.scripted_model import ScriptedServer

pytestmark = pytest.mark.timeout(900)  # the first run downloads 270 MB

QUESTION = Request("Be brief.", (UserMessage("What is the capital of France?"),))


@pytest.fixture(scope="module")
def tiny():
    return real_models.weights(real_models.TINY)


def test_a_converted_model_talks_sense_and_decodes_under_a_tools_schema(tiny):
    tool = ToolSpec(
        "open", "Open a file.", {"properties": {"path": {"enum": ["订单 é.csv"]}}, "required": ["path"]}
    )
    with closing(open_model(Config(), f"embedded:{tiny}", context_tokens=512)) as model:
        assert "Paris" in model.reply(QUESTION, Listener()).text
        reply = model.reply(Request("", (UserMessage("Open it with the open tool."),), (tool,)), Listener())
    assert [(call.name, call.args) for call in reply.calls] == [("open", {"path": "订单 é.csv"})]
    assert reply.input_tokens > 0
    assert not [child for child in psutil.Process().children() if "embedded.engine" in str(child.cmdline())]


def test_the_engine_listens_on_loopback_and_wants_its_key(tiny):
    with closing(Engine(tiny, 256)) as engine:
        process = psutil.Process(engine.process.pid)
        assert {socket.laddr.ip for socket in process.net_connections()} == {"127.0.0.1"}
        assert engine.key not in str([process.cmdline(), process.environ()])
        body = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        assert httpx2.post(f"{engine.url}/v1/chat/completions", json=body, trust_env=False).status_code == 401


def test_the_engine_ends_when_its_owner_is_killed(tiny):
    owner = (
        "import os, sys; from deskhand.models.embedded.engine import Engine;"
        "print(Engine(sys.argv[1], 256).process.pid, flush=True); os._exit(9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", owner, tiny], stdout=subprocess.PIPE).stdout)
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


def test_an_engine_that_dies_is_reported_and_started_afresh(tiny, waits):
    with closing(open_model(Config(), f"embedded:{tiny}", context_tokens=256)) as model:
        model.reply(QUESTION, Listener())
        [engine] = [
            child for child in psutil.Process().children() if "embedded.engine" in str(child.cmdline())
        ]
        with fails("MODEL_ERROR", "engine stopped"):
            model.reply(QUESTION, Listener(text=lambda _text: engine.kill()))
        assert "Paris" in model.reply(QUESTION, Listener()).text


def test_a_file_that_is_no_model_is_named(cli, workspace):
    (workspace / "broken.gguf").write_text("not a model")
    (workspace / "json.py").write_text("raise SystemExit('the workspace was imported')")
    done = cli(
        "run",
        "Hi",
        "--model",
        f"embedded:{workspace}/broken.gguf",
        "--workspace",
        workspace,
        "--json",
        cwd="/",
    )
    assert (done.status, done.error["code"]) == (1, "MODEL_ERROR")
    assert "could not load" in done.error["message"]
    assert "magic" in done.error["message"]


def test_a_missing_system_library_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open shared object')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with fails("MODEL_ERROR", "install the system library"):
        Engine(tmp_path / "model.gguf", 512)


@pytest.mark.parametrize(
    ("files", "code", "saying"),
    [
        ({}, "NOT_FOUND", "no such GGUF file or safetensors weights"),
        ({"model.safetensors": ""}, "UNREADABLE", "not a whole safetensors model"),
        ({"model.safetensors": "", "config.json": '{"model_type": "gemma3"}'}, "UNSUPPORTED", "GGUF build"),
    ],
)
def test_a_folder_that_cannot_be_converted_says_why(tmp_path, files, code, saying):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with fails(code, saying):
        weights.obtain(str(tmp_path), Listener())


@pytest.mark.parametrize("name", ["./absent.gguf", "models/absent.gguf", "absent"])
def test_a_missing_path_is_not_looked_for_on_the_hub(name):
    with fails("NOT_FOUND", "there is no model at"):
        weights.obtain(name, Listener())


def test_of_several_builds_the_usual_one_is_taken(tmp_path):
    for name in (
        "m-F16.gguf",
        "mmproj-Q4_K_M.gguf",
        "m-Q4_K_M-00002-of-00002.gguf",
        "m-Q4_K_M-00001-of-00002.gguf",
    ):
        (tmp_path / name).touch()
    assert weights.obtain(str(tmp_path), Listener())[1].name == "m-Q4_K_M-00001-of-00002.gguf"


def test_check_says_whether_a_download_is_due(tiny):
    assert check(Config(model=f"embedded:{real_models.TINY}")).endswith("on disk")
    assert check(Config(model="embedded:someone/else")).endswith("the first run downloads")


def test_a_hub_that_gives_neither_default_ends_in_a_clear_error(cli, tmp_path):
    with closing(ScriptedServer("unused")) as hub:
        done = cli("run", "Hi", env={"HF_HOME": str(tmp_path), "HF_ENDPOINT": hub.url("hub")})
    assert done.status == 1
    assert f"Taking {weights.DEFAULTS[1]}, a weaker model" in done.stderr
    assert f"MODEL_ERROR: The model hub refused {weights.DEFAULTS[1]} (HTTP 404)" in done.stderr


@pytest.mark.full
def test_a_download_names_its_size_first_shows_progress_and_is_then_used_offline(tmp_path):
    obtain = (
        "import json, sys; from deskhand.models.embedded.weights import *;"
        "say = lambda *said: print(json.dumps(said));"
        "obtain(sys.argv[1], Listener(notice=say, progress=say))"
    )

    def said(**env):
        env = os.environ | {"HF_HOME": str(tmp_path)} | env
        done = subprocess.run(
            [sys.executable, "-c", obtain, real_models.TINY], env=env, stdout=subprocess.PIPE, check=True
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    first, *rest = said()
    assert first[0].startswith(f"Downloading {real_models.TINY} (271 MB)")
    megabytes = [entry[0] for entry in rest if entry[1:] == [271, "MB downloaded"]]
    assert megabytes == sorted(megabytes)
    assert len(set(megabytes)) > 5
    assert megabytes[-1] == 271
    assert said(HF_HUB_OFFLINE="1") == []


@pytest.mark.full
def test_a_later_engine_starts_from_the_saved_prefix_even_after_it_was_damaged(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "prefix_folder", lambda: tmp_path)
    request = replace(QUESTION, system="Be brief. " * 30, fixed_messages=0, max_tokens=12)

    def saved_after_a_run():
        with closing(open_model(Config(), f"embedded:{tiny}", context_tokens=512)) as model:
            reply = model.reply(request, Listener())
        assert "Paris" in reply.text
        assert reply.cached_tokens > 90
        [file] = tmp_path.iterdir()
        return file, file.stat().st_ino, file.stat().st_size

    file, inode, size = saved_after_a_run()
    assert saved_after_a_run() == (file, inode, size)
    os.truncate(file, 100)
    assert saved_after_a_run()[2] == size


@pytest.mark.full
def test_a_four_bit_build_is_smaller_and_still_talks_sense(tiny):
    name = f"{real_models.TINY}:Q4_0"
    assert real_models.weights(name).stat().st_size < 0.7 * tiny.stat().st_size
    with closing(open_model(Config(), f"embedded:{name}", context_tokens=512)) as model:
        assert "Paris" in model.reply(replace(QUESTION, max_tokens=20), Listener()).text
