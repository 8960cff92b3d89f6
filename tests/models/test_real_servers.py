"""Each adapter against a real server with a real model: llama.cpp's, and Ollama."""

from contextlib import closing
from dataclasses import replace

import pytest

from deskhand.config import Config
from deskhand.models import model_list
from deskhand.models.constrained import ConstrainedModel, ConstrainedRequest
from deskhand.models.embedded.engine import Engine
from deskhand.models.messages import ContextOverflow, Listener, Request, ToolResult, ToolSpec, UserMessage
from deskhand.models.providers import check, open_model
from fixtures import real_models
from fixtures.errors import fails

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

WINDOW = 1024
WEATHER = ToolSpec(
    "sky.weather",
    "Get the weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
# SmolLM2's own template has no place for tools, and the model was not trained on these, so it is shown one.
EXAMPLE = (
    "<|im_start|>user\nWhat is the weather in Rome?<|im_end|>\n<|im_start|>assistant\n<tool_call>\n"
    '{"name": "NAME", "arguments": {"city": "Rome"}}\n</tool_call><|im_end|>\n'
)
JINJA = (
    "{% for m in messages %}{% if m.role == 'system' %}<|im_start|>system\n{{ m.content }}"
    "{% if tools %}\n<tools>{{ tools | tojson }}</tools>{% endif %}<|im_end|>\n"
    "{% if tools %}" + EXAMPLE.replace("NAME", "{{ tools[0].function.name }}") + "{% endif %}"
    "{% elif m.role == 'tool' %}<|im_start|>user\nResult: {{ m.content }}<|im_end|>\n"
    "{% else %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>\n"
    '{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}\n</tool_call>'
    "{% endfor %}<|im_end|>\n{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GO = (
    '{{ range .Messages }}{{ if eq .Role "system" }}<|im_start|>system\n{{ .Content }}'
    "{{ if $.Tools }}\n<tools>{{ $.Tools }}</tools>{{ end }}<|im_end|>\n"
    "{{ range $.Tools }}" + EXAMPLE.replace("NAME", "{{ .Function.Name }}") + "{{ end }}"
    '{{ else if eq .Role "tool" }}<|im_start|>user\nResult: {{ .Content }}<|im_end|>\n'
    "{{ else }}<|im_start|>{{ .Role }}\n{{ .Content }}{{ if .ToolCalls }}<tool_call>\n{{ range .ToolCalls }}"
    '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n{{ end }}</tool_call>{{ end }}'
    "<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def llama():
    with closing(Engine(real_models.weights(real_models.SMALL), WINDOW, JINJA)) as engine:
        yield engine


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    settings = f"PARAMETER top_k 1\nPARAMETER num_predict 60\nPARAMETER num_ctx {WINDOW}\n"
    modelfile = f'FROM {real_models.weights(real_models.SMALL)}\nTEMPLATE """{GO}"""\n{settings}'
    with real_models.ollama(tmp_path_factory.mktemp("ollama"), modelfile) as url:
        yield url


@pytest.fixture(scope="module")
def conda_llama(tmp_path_factory):
    with real_models.llama_server(tmp_path_factory.mktemp("llama"), real_models.SMALL, WINDOW, JINJA) as url:
        yield url


@pytest.fixture(
    params=[
        *("openai llama", "responses llama", "anthropic llama", "responses conda_llama"),
        *("ollama ollama", "openai ollama", "responses ollama", "anthropic ollama"),
    ]
)
def config(request, monkeypatch):
    api, name = request.param.split()
    server = request.getfixturevalue(name)
    monkeypatch.setenv("SERVER_KEY", server.key if name == "llama" else "none")
    url = server.url if name == "llama" else server
    provider, path = ("openai", "/v1/responses") if api == "responses" else (api, "/v1")
    return Config(
        model=f"{provider}:small", base_url=url + path, api_key_env="SERVER_KEY", context_tokens=WINDOW
    )


def test_the_window_is_taken_from_the_server(config, monkeypatch):
    monkeypatch.setattr(model_list, "LOOKUP_SECONDS", 60)
    with closing(open_model(config.model_copy(update={"context_tokens": None}))) as model:
        # Through its own API, Ollama is told the window, and SmolLM2 was trained for this one.
        assert model.context_tokens == (8192 if config.model.startswith("ollama") else WINDOW)


def test_a_reply_ends_at_max_output_tokens_and_is_known_to_be_cut_off(config):
    asked = Request("", (UserMessage("Tell a long story about a fox."),))
    with closing(open_model(config.model_copy(update={"max_output_tokens": 16}))) as model:
        reply = model.reply(asked, Listener())
    assert (reply.output_tokens, reply.cut_off) == (16, True)


@pytest.mark.parametrize("config", ["openai llama", "responses llama"], indirect=True)
def test_a_reply_that_fills_the_window_is_known_to_be_cut_off(config):
    asked = Request("one two three " * 331, (UserMessage("Tell a long story about a fox."),))
    with closing(open_model(config)) as model:
        reply = model.reply(asked, Listener())
    assert (reply.input_tokens + reply.output_tokens, reply.cut_off) == (WINDOW, True)


def test_the_embedded_model_follows_the_settings():
    config = Config(model=f"embedded:{real_models.TINY}", reasoning="low", max_output_tokens=8)
    with closing(open_model(config)) as model:
        reply = model.reply(Request("", (UserMessage("Tell a long story about a fox."),)), Listener())
    assert (reply.output_tokens, reply.cut_off) == (8, True)


def test_a_call_is_made_and_its_result_is_read(config):
    assert "answers" in check(config)
    asked = (UserMessage("What is the weather in Paris?"),)
    with closing(open_model(config)) as model:
        reply = model.reply(Request("Use the tools.", asked, (WEATHER,)), Listener())
        assert [(call.name, call.args) for call in reply.calls] == [("sky.weather", {"city": "Paris"})]
        assert reply.input_tokens > 50
        assert reply.output_tokens > 10

        pieces = []
        result = ToolResult(reply.calls[0].id, "sky.weather", "It is snowing in Paris.")
        form = {"type": "object", "properties": {"sky": {"enum": ["sunny", "snowing"]}}, "required": ["sky"]}
        then = Request(
            "Be brief.", (*asked, reply, result, UserMessage("What does the result say?")), schema=form
        )
        answer = model.reply(then, Listener(text=pieces.append))
    assert "".join(pieces) == answer.text
    assert len(pieces) > 1
    assert answer.input_tokens > 60
    assert config.model.startswith("anthropic") or "snowing" in answer.text  # these servers ignore its schema


@pytest.mark.parametrize(
    "config", ["openai llama", "responses conda_llama", "anthropic llama", "ollama ollama"], indirect=True
)
def test_a_request_over_the_window_is_an_overflow_and_is_not_cut_in_silence(config):
    with closing(open_model(config)) as model, pytest.raises(ContextOverflow):
        model.reply(Request("", (UserMessage("one two three " * WINDOW),)), Listener())


@pytest.mark.parametrize(
    "config", ["openai llama", "responses conda_llama", "ollama ollama", "responses ollama"], indirect=True
)
def test_a_served_model_can_be_guided_too(config):
    with closing(ConstrainedModel(open_model(config))) as model:
        tool = ToolSpec(
            "weather",
            "Get the weather.",
            {"properties": {"city": {"enum": ["Paris, FR"]}}, "required": ["city"]},
        )
        reply = model.reply(Request("", (UserMessage("Call weather for Paris."),), (tool,)), Listener())
    assert [(call.name, call.args) for call in reply.calls] == [("weather", {"city": "Paris, FR"})]


def test_a_model_that_ollama_lacks_is_named(ollama):
    with (
        closing(open_model(Config(), "ollama:absent", ollama)) as model,
        fails("MODEL_ERROR", "'absent' not found"),
    ):
        model.reply(Request("", (UserMessage("Hi"),)), Listener())


@pytest.mark.parametrize("template", ["", JINJA], ids=["no place for tools", "tools"])
@pytest.mark.parametrize("path", ["/v1", "/v1/responses"])
def test_a_model_is_guided_if_llama_cpp_would_drop_its_tools(template, path, monkeypatch):
    request = ConstrainedRequest(
        "Be brief.", (UserMessage("What is the weather in Oslo?"),), (WEATHER,), may_answer=False
    )
    with closing(Engine(real_models.weights(real_models.TINY), WINDOW, template)) as engine:
        monkeypatch.setenv("OPENAI_API_KEY", engine.key)
        with closing(open_model(Config(), "openai:local", engine.url + path)) as model:
            reply = model.reply(replace(request, max_tokens=60), Listener())
    assert model.constrained == (not template)
    assert template or [call.name for call in reply.calls] == [WEATHER.name]
