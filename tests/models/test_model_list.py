"""A server's list of models and their context windows, in the shapes that each server gives them."""

import json
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskhand.config import Config
from deskhand.models import model_list
from deskhand.models.providers import models_at, open_model

DEFAULT = 128_000


@pytest.fixture
def site(monkeypatch):
    """Serves these documents by path. One that is a function is called."""
    monkeypatch.setattr(model_list, "LOOKUP_SECONDS", 60)

    def start(documents):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                start.asked.append(self.path)
                self.rfile.read(int(self.headers.get("content-length", 0)))
                found = documents.get(self.path)
                text = json.dumps(found() if callable(found) else found)
                self.send_response(200 if self.path in documents else 404)
                self.end_headers()
                self.wfile.write(text.encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/v1"

    start.asked = []
    with ExitStack() as servers:
        yield start


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "other", "context_length": 999}, {"id": "m"} | fields]}}


def window(url, spec="openai:m", **settings):
    with closing(open_model(Config(**settings), spec, url)) as model:
        return model.context_tokens


LLAMA = {"/v1/models": {"data": [{"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 99999}}]}}
STUDIO = listing(owned_by="organization_owner")
OLLAMA = listing(owned_by="library")
TRAINED = {"model_info": {"general.architecture": "llama", "llama.context_length": 8192}}
LOADED = {
    "key": "m",
    "max_context_length": 262144,
    "loaded_instances": [{"config": {"context_length": 8000}}],
}
SERVERS = {
    "vLLM": (listing(max_model_len=32768), 32768),
    "OpenRouter": (listing(context_length=1_000_000, top_provider={"context_length": 262144}), 262144),
    "Groq": (listing(context_window=131072), 131072),
    "Mistral": (listing(id="m-2411", aliases=["m"], max_context_length=32000), 32000),
    "Kimi": (listing(context_length=262144), 262144),
    "a bare list": ({"/v1/models": [{"id": "m", "context_length": 9000}]}, 9000),
    "llama.cpp": (LLAMA | {"/props": {"default_generation_settings": {"n_ctx": 4096}}}, 4096),
    "llama.cpp with several models": (
        LLAMA
        | {"/props": {"default_generation_settings": {"n_ctx": 0}}}
        | {"/props?model=m": {"default_generation_settings": {"n_ctx": 2048}}},
        2048,
    ),
    "LM Studio": (STUDIO | {"/api/v1/models": {"models": [LOADED]}}, 8000),
    "LM Studio, not loaded": (
        STUDIO | {"/api/v1/models": {"models": [LOADED | {"loaded_instances": []}]}},
        DEFAULT,
    ),
    "older LM Studio": (
        STUDIO | {"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 4096}]}},
        4096,
    ),
    "Ollama": (OLLAMA | {"/api/show": TRAINED}, 8192),
    "Ollama, with num_ctx": (
        OLLAMA | {"/api/show": TRAINED | {"parameters": "top_k 1\nnum_ctx  2048"}},
        2048,
    ),
    "Ollama, running": (
        OLLAMA | {"/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]}},
        4096,
    ),
    "no list": ({}, DEFAULT),
    "a list that does not tell": (listing(), DEFAULT),
    "placeholders": (listing(context_length=0, max_model_len="many", context_window=True, meta=[]), DEFAULT),
    "nonsense": ({"/v1/models": {"data": [1, {"id": 2}]}, "/props": "<html>", "/api/v1/models": 3}, DEFAULT),
}


@pytest.mark.parametrize("name", SERVERS)
def test_the_window_is_the_one_that_the_server_tells(site, name):
    documents, expected = SERVERS[name]
    assert window(site(documents)) == expected


def test_anthropics_window_is_read_from_its_list(site):
    assert window(site(listing(max_input_tokens=1_000_000)), "anthropic:m") == 1_000_000


@pytest.mark.parametrize(("trained", "expected"), [(8192, 8192), (262144, 16384)])
def test_ollama_is_not_given_more_than_the_model_was_trained_for(site, trained, expected):
    details = {"model_info": TRAINED["model_info"] | {"llama.context_length": trained}}
    assert window(site({"/api/show": details}), "ollama:m") == expected


def test_a_setting_wins_and_the_server_is_not_asked(site):
    assert window(site(listing(max_model_len=32768)), context_tokens=5000) == 5000
    assert site.asked == []


def test_a_server_that_does_not_answer_is_not_waited_for(site, monkeypatch):
    monkeypatch.setattr(model_list, "LOOKUP_SECONDS", 0.01)
    released = threading.Event()
    url = site({"/v1/models": lambda: released.wait() and {"data": [{"id": "m", "max_model_len": 999}]}})
    try:
        assert window(url) == DEFAULT
    finally:
        released.set()


def test_every_page_of_a_list_is_read_and_a_circle_of_pages_ends(site):
    pages = {
        "/v1/models": {"data": [{"id": "a"}, {"id": "bad\x1b"}], "has_more": True, "last_id": "a"},
        "/v1/models?after_id=a": {"data": [{"id": "b"}], "has_more": True, "last_id": "a"},
    }
    assert [model.name for model in models_at("anthropic", site(pages))] == ["a", "b"]
    assert len(site.asked) == 3
