import socket
import time
from datetime import datetime, timedelta
from email.utils import formatdate

import pytest

from deskhand.config import Config
from deskhand.models.messages import ContextOverflow, Listener, Request, UserMessage
from deskhand.models.providers import check, open_model
from fixtures.errors import fails
from fixtures.scripted_model import PROVIDERS, Raw, deltas, refusal

ASK = Request("Be brief.", (UserMessage("Hello"),))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_brief_throttle_is_waited_out_as_long_as_asked(serve, connect, waits, provider):
    notices = []
    model = connect(serve(refusal("slow down", 429, retry_after="1"), "ok"), provider)
    assert model.reply(ASK, Listener(notice=notices.append)).text == "ok"
    assert waits == [1]
    assert "slow down" in notices[0]


@pytest.mark.parametrize(
    "spent",
    [
        lambda: refusal("limit reached", 429, retry_after="18000"),
        lambda: refusal("limit reached", 429, retry_after=formatdate(time.time() + 18000, usegmt=True)),
        lambda: refusal("Rate limit reached. Please try again in 4h59m58.5s.", 429),
        lambda: refusal("Your quota resets in 5 hours", 429),
        lambda: Raw({"error": {"type": "usage_limit_reached", "resets_in_seconds": 18000}}, 429),
    ],
)
def test_a_quota_that_is_gone_for_hours_stops_at_once_with_the_time(serve, connect, waits, spent):
    with fails("MODEL_ERROR", "in 5.0 hours") as caught:
        connect(serve(spent())).reply(ASK, Listener())
    reset = datetime.fromisoformat(caught.value.details["resets_at"])
    assert abs(reset - datetime.now().astimezone() - timedelta(hours=5)) < timedelta(minutes=2)
    assert f"{reset:%H:%M}" in caught.value.message
    assert waits == []


@pytest.mark.parametrize(
    "broken",
    [
        refusal("overloaded", 529),
        Raw([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]),
        Raw(deltas({"content": "hal"}).body[:1]),
        Raw(deltas({"content": "hal"}).body[:1], headers={"content-length": "9999"}),
    ],
)
def test_a_passing_failure_is_tried_again_and_leaves_nothing_in_the_reply(serve, connect, waits, broken):
    assert connect(serve(broken, "whole")).reply(ASK, Listener()).text == "whole"


def test_a_server_that_keeps_failing_is_given_up_on(serve, connect, waits):
    with fails("MODEL_ERROR", "HTTP 500: out of memory (5 tries)"):
        connect(serve(refusal("out of memory", 500))).reply(ASK, Listener())
    assert waits == sorted(waits)


@pytest.mark.parametrize(
    ("response", "saying"),
    [
        (refusal("bad key", 401), "set OPENAI_API_KEY"),
        (refusal("model 'x' not found", 404), "check the model's name"),
        (refusal("x does not support tools"), "x does not support tools"),
        (Raw({"error": {"code": "insufficient_quota", "message": "no credit"}}, 429), "quota is spent"),
        (Raw({"error": {"code": "1113", "message": "余额不足或无可用资源包"}}, 429), "quota is spent"),
        (refusal("API key not valid. Please pass a valid API key."), "set OPENAI_API_KEY"),
        (Raw({"detail": [{"msg": "bad role", "input": "What is a context window?"}]}, 422), "bad role"),
        (Raw("<html>a web page</html>"), "check --base-url"),
        (Raw("[1, 2]"), "check --base-url"),
        (Raw("", 302, {"location": "/elsewhere"}), "HTTP 302"),
    ],
)
def test_a_lasting_failure_names_its_cause_and_is_not_tried_again(serve, connect, response, saying):
    server = serve(response)
    with fails("MODEL_ERROR", saying):
        connect(server).reply(ASK, Listener())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("This model's maximum context length is 8192 tokens. However, you requested 9000", 8192),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200000),
        ("request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("the input length exceeds the context length", None),
        ("input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000, decrease it", 200000),
        ("Input is too long for requested model.", None),
        ("<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]", 129024),
        ("Invalid request: Your request exceeded model token limit: 262144 (requested: 291351)", 262144),
        ("Prompt exceeds max length", None),
        ("Prompt 超长", None),
        ("This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131072),
        ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)", 1048575),
        ("Please reduce the length of the messages or completion", None),
        ("Requested token count exceeds the model's maximum context length of 131,072 tokens", 131072),
        ("Input length (265330) exceeds model's maximum context length (262144).", 262144),
        ("Input length 300000 exceeds the maximum allowed input length of 131040 tokens.", 131040),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        ("prompt token count of 140000 exceeds the limit of 128000", 128000),
        ("invalid params, context window exceeds limit (2013)", None),
        ("Prompt has 9,000 tokens, but the configured context size is 8,192 tokens", 8192),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
        ("prompt too long; exceeded max context length by 1200 tokens", None),
        ("The prompt (length 9000) is longer than the maximum model length of 8192.", 8192),
        ("Current length is 9000 while limit is 8192", 8192),
    ],
)
def test_an_overflow_is_told_from_other_refusals(serve, connect, said, window):
    with pytest.raises(ContextOverflow) as caught:
        connect(serve(refusal(said))).reply(ASK, Listener())
    assert caught.value.window == window


@pytest.mark.parametrize(
    ("response", "window"),
    [
        (Raw("", 413), None),
        (Raw('{"error": "prompt is too long: 9000 tokens \\u003e 8192 maximum"}', 500), 8192),
        (
            Raw({"error": {"message": "too big", "type": "exceed_context_size_error", "n_ctx": 4096}}, 400),
            4096,
        ),
        (Raw({"error": {"message": "Provider error", "metadata": {"raw": "Prompt too long"}}}, 400), None),
        (Raw({"error": {"code": "1261", "message": "Prompt too long"}}), None),
    ],
)
def test_an_overflow_is_found_under_any_status_and_wrapping(serve, connect, response, window):
    with pytest.raises(ContextOverflow) as caught:
        connect(serve(response)).reply(ASK, Listener())
    assert caught.value.window == window


@pytest.mark.parametrize(
    "throttle",
    [
        refusal("ThrottlingException: Too many tokens, please wait before trying again."),
        refusal("Token limit exceeded", 429),
        refusal("The prompt token count exceeds the limit of 30000 tokens per minute", 413),
        Raw([{"error": {"type": "rate_limit_error", "message": "too many input tokens"}}]),
    ],
)
def test_a_rate_limit_in_the_words_of_an_overflow_is_waited_out(serve, connect, waits, throttle):
    assert connect(serve(throttle, "ok")).reply(ASK, Listener()).text == "ok"
    assert len(waits) == 1


def test_a_request_over_the_tokens_for_a_minute_is_an_overflow_and_is_not_waited_for(serve, connect, waits):
    said = "Request too large for m in organization o on tokens per min (TPM): Limit 30000, Requested 34102."
    with pytest.raises(ContextOverflow) as caught:
        connect(serve(refusal(said, 429))).reply(ASK, Listener())
    assert (caught.value.window, waits) == (30000, [])


@pytest.mark.parametrize(
    ("provider", "reason"),
    [("openai", "content_filter"), ("anthropic", "refusal"), ("anthropic", "schema_enforcement_failed")],
)
def test_a_reply_that_the_provider_stopped_is_neither_an_answer_nor_a_call(serve, connect, provider, reason):
    use = {"type": "tool_use", "id": "t", "name": "delete_path", "input": {"path": "a"}}
    stopped = {
        "openai": deltas({"content": "First you"}, finish=reason),
        "anthropic": Raw({"type": "message", "content": [use], "stop_reason": reason}),
    }
    with fails("MODEL_ERROR", reason):
        connect(serve(stopped[provider]), provider).reply(ASK, Listener())


def test_a_server_that_is_not_running_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{ours.getsockname()[1]}"
        config = Config(model="ollama:x", base_url=f"http://{place}")
        with fails("MODEL_ERROR", f"cannot reach the model server at {place}"):
            open_model(config).reply(ASK, Listener())
        with fails("MODEL_ERROR", "start the server"):
            check(config)


def test_check_spends_no_tokens(serve):
    server = serve("unused")
    assert "openai:x" in check(Config(model="openai:x", base_url=server.url()))
    assert server.requests == []


@pytest.mark.parametrize(
    ("spec", "url", "code", "saying"),
    [
        ("gpt-5", None, "INVALID_ARGS", "PROVIDER:NAME"),
        ("openai:", None, "INVALID_ARGS", "PROVIDER:NAME"),
        ("openai:x", "localhost:8080", "INVALID_ARGS", "write it whole"),
        ("openai:x", "http://localhost:port", "INVALID_ARGS", "write it whole"),
        ("embedded", "http://localhost:8080", "INVALID_ARGS", "--model openai:NAME"),
        ("anthropic:x", None, "MODEL_ERROR", "ANTHROPIC_API_KEY is not set"),
    ],
)
def test_a_wrong_choice_of_model_says_how_to_write_it(spec, url, code, saying):
    with fails(code, saying):
        open_model(Config(), spec, url)


def test_the_configured_key_is_not_sent_to_another_provider(serve, monkeypatch):
    monkeypatch.setenv("WORK_KEY", "work-key")
    server = serve("ok")
    config = Config(model="openai:x", base_url=server.url(), api_key_env="WORK_KEY")
    open_model(config).reply(ASK, Listener())
    open_model(config, "ollama:y", server.url("ollama")).reply(ASK, Listener())
    assert [headers["authorization"] for headers in server.headers] == ["Bearer work-key", None]


@pytest.mark.parametrize(
    ("replies", "shown"),
    [
        ([refusal("bad key", 401)], ["密钥未被接受：", " 返回了 HTTP 401：bad key"]),
        ([refusal("busy", 503)] * 5, ["HTTP 503：busy；", " 秒后重试", "（已尝试 5 次）", "请稍后重试"]),
        ([refusal("limit reached", 429, retry_after="18000")], ["还有 5.0 小时"]),
    ],
)
def test_a_person_reads_a_failure_in_chinese_and_json_has_it_in_english(
    command, serve, waits, monkeypatch, replies, shown
):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    said = command("run", "Hello", *serve(*replies).flags()).stderr
    assert [text for text in shown if text not in said] == []
    assert command("run", "Hello", "--json", *serve(*replies).flags()).stdout.isascii()
