"""Whole jobs against each service's strict stand-in. They are on loopback, as if behind a gateway."""

from contextlib import ExitStack, closing
from itertools import pairwise

import pytest

from deskhand import events
from deskhand.api_agent import Agent
from deskhand.config import Config, ModelSettings
from deskhand.models import served, services
from deskhand.models.messages import Listener, Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from deskhand.models.providers import check, open_model
from fixtures import strict_services as real
from fixtures.errors import fails
from fixtures.scripted_model import Raw, Say, call, deltas, refusal
from fixtures.strict_services import assistant_turns

ASK = Request("Be brief.", (UserMessage("Hello"),), (ToolSpec("look", "Look.", {"type": "object"}),))
LOOKED = Request(
    ASK.system,
    (*ASK.messages, Reply("", (ToolCall("a", "look", {}),)), ToolResult("a", "look", "nothing")),
    ASK.tools,
)
JOB = (
    Say("I will look.", [("list_directory", {}), ("read_file", {"path": "in.txt"})]),
    call("write_file", path="out.txt", content="copied"),
    "Done.",
)


@pytest.fixture
def strict(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", real.KEY)
    with ExitStack() as servers:
        yield lambda kind, *script: servers.enter_context(closing(kind(*script)))


@pytest.fixture
def work(workspace, seen):
    (workspace / "in.txt").write_text("copied")

    def run_task(server, task="Copy in.txt", *, name=None, resume=None, **options):
        agent = Agent(f"openai:{name or server.model}", server.url(), workspace, **options)
        return agent.run(task, on_event=seen.append, resume=resume)

    return run_task


def ask(server, request=ASK, *, name=None, notices=None, **settings):
    config = Config(model=f"openai:{name or server.model}", base_url=server.url(), **settings)
    with closing(open_model(config)) as model:
        return model.reply(request, Listener(notice=([] if notices is None else notices).append))


@pytest.mark.parametrize("kind", real.SERVICES)
def test_a_job_and_a_second_message_pass_with_each_thought_shown(strict, talk, workspace, seen, kind):
    (workspace / "in.txt").write_text("copied")
    server = strict(kind, *JOB, call("read_file", path="out.txt"), "It says copied.")
    chat = talk(model=f"openai:{server.model}", base_url=server.url())
    assert chat.say("Copy in.txt").answer == "Done."
    assert chat.say("What does it say?").answer == "It says copied."
    assert (workspace / "out.txt").read_text() == "copied"
    assert len(server.refusals) == (kind is real.Groq)  # which nothing tells apart from vLLM
    shown = "".join(event.text for event in seen if isinstance(event, events.ReasoningDelta))
    assert shown == "".join(server.thoughts)
    if kind is not real.Groq:
        assert all(thought in server.bodies[-1].decode() for thought in server.thoughts[:-1])
        assert all(later.startswith(earlier[:-2]) for earlier, later in pairwise(server.bodies))


def test_deepseek_gets_its_reasoning_back_on_every_turn_of_a_stored_run(strict, work):
    server = strict(real.DeepSeek, *JOB, "Yes.")
    assert work(server, "Sure?", resume=work(server).run).answer == "Yes."
    returned = [turn["reasoning_content"] for _, turn in assistant_turns(server.requests[-1])]
    assert (returned, server.refusals) == (server.thoughts[:3], [])


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (real.Gemini, real.DeepSeek, None),
        (real.Gemini, real.Kimi, "team-model"),
        (real.DeepSeek, real.Gemini, None),
        (real.OpenRouter, real.Gemini, "team-model"),
        (real.Kimi, real.Mistral, "team-model"),
        (real.DeepSeek, real.Groq, None),
    ],
)
def test_another_model_takes_over_in_mid_job(strict, work, workspace, first, second, name):
    with fails("LIMIT") as stopped:
        work(strict(first, JOB[0]), max_steps=1)
    server = strict(second, *JOB[1:])
    assert work(server, "", name=name, resume=stopped.value.run).answer == "Done."
    assert (workspace / "out.txt").exists()
    assert "Thought" not in str(server.requests[0])
    assert len(server.refusals) <= (bool(name) or second is real.Groq)  # a model's name spares the one try


@pytest.mark.parametrize("kind", [real.DeepSeek, real.Qwen, real.Kimi, real.Glm, real.Xai, real.Groq])
def test_an_overflow_leads_to_compaction_and_the_job_ends(strict, work, workspace, seen, kind):
    (workspace / "log").write_text("an ordinary line of a log\n" * 200)

    def shrink_the_window(body):
        server.window = len(str(body)) // 4
        return call("read_file", path="log")

    reads = [call("read_file", path="log", start_line=n) for n in (2, 3, 4, 5)]
    server = strict(kind, *reads, shrink_the_window, "Done.")
    assert work(server).answer == "Done."
    assert any(isinstance(event, events.Compacted) for event in seen)


def test_openrouters_fragments_go_back_as_whole_blocks(strict, work):
    server = strict(real.OpenRouter, *JOB)
    assert work(server).answer == "Done."
    blocks = [turn["reasoning_details"] for _, turn in assistant_turns(server.requests[-1])]
    assert ([block["text"] for (block,) in blocks], server.refusals) == (server.thoughts[:2], [])


def test_fragments_in_a_stored_run_are_merged_by_index_and_kind(serve, connect):
    text = {"type": "reasoning.text"}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    fragments = [
        text | {"index": 0, "text": "a", "signature": None},
        text | {"index": 1, "text": "c"},
        text | {"index": 0, "text": "b"},
        text | {"index": 0, "text": "", "signature": "s"},
        sealed | {"id": "1"},
        sealed | {"id": "2"},
    ]
    server = serve("ok")
    stored = Reply("Hi", opaque={"openai": {"reasoning_details": fragments}})
    connect(server).reply(Request("", (UserMessage("Hi"), stored, UserMessage("And?"))), Listener())
    assert server.requests[0]["messages"][2]["reasoning_details"] == [
        text | {"index": 0, "text": "ab", "signature": "s"},
        fragments[1],
        *fragments[4:],
    ]


def test_signatures_that_a_changed_prompt_broke_are_dropped_and_later_ones_kept(strict):
    server = strict(real.OpenRouter, "ok")
    with closing(open_model(Config(), f"openai:{server.model}", server.url())) as model:
        history = ASK.messages
        for system in ("Be brief.", "Be long.", "Be long."):
            history += (model.reply(Request(system, history), Listener()), UserMessage("More"))
    assert ["reasoning_details" in turn for _, turn in assistant_turns(server.requests[-1])] == [False, True]
    assert len(server.refusals) == 1


def test_gemini_behind_openrouter_gets_its_stand_in_signature_in_the_details(serve, connect):
    missing = refusal("Function call is missing a thought_signature in functionCall parts.")
    server = serve(lambda body: "ok" if "reasoning_details" in body["messages"][2] else missing)
    assert connect(server).reply(LOOKED, Listener()).text == "ok"
    assert [block["id"] for block in server.requests[-1]["messages"][2]["reasoning_details"]] == ["a"]


def test_vllms_reasoning_goes_back_in_the_field_that_it_came_in(strict, work):
    server = strict(real.Vllm, *JOB)
    work(server)
    assert [turn.get("reasoning") for _, turn in assistant_turns(server.requests[-1])] == server.thoughts[:2]


@pytest.mark.parametrize(
    ("name", "field"), [("deepseek-x", "reasoning_content"), ("gemini-x", "extra_content")]
)
def test_a_stand_in_that_a_gateway_refuses_is_left_out(serve, name, field):
    server = serve(lambda body: refusal(f"Unknown field: {field}") if field in str(body) else "ok")
    assert (ask(server, LOOKED, name=name).text, len(server.requests)) == ("ok", 2)


def test_kimi_gets_its_own_call_ids_back(strict, work):
    server = strict(real.Kimi, *JOB)
    work(server)
    assert server.requests[-1]["messages"][-1]["tool_call_id"] == "functions.write_file:20"


def test_an_empty_reply_does_not_make_kimi_refuse_the_history(strict, work):
    assert work(strict(real.Kimi, "", "Done.")).answer == "Done."


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
def test_azures_version_stays_at_the_end_of_each_address(strict, path):
    server = strict(real.Azure, "ok")
    config = Config(model="openai:work", base_url=server.url().replace("?", f"{path}?"))
    assert "answers" in check(config)
    with closing(open_model(config)) as model:
        assert model.reply(ASK, Listener()).text == "ok"
    assert server.refusals == []


def test_a_gateway_that_asks_for_azures_header_gets_it_and_others_do_not(serve, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    server = serve(refusal("Access denied due to missing subscription key.", 401), "ok")
    assert connect(server).reply(ASK, Listener()).text == "ok"
    assert [headers["api-key"] for headers in server.headers] == [None, "key"]


@pytest.mark.parametrize("streamed", [False, True])
def test_groq_is_asked_again_when_it_could_not_read_the_models_call(strict, work, workspace, streamed):
    error = {
        "message": "Failed to call a function. Please adjust your prompt.",
        "type": "invalid_request_error",
        "code": "tool_use_failed",
        "failed_generation": '<function=write_file{"path": "out.txt"',
    }
    failed = Raw([{"error": error | {"status_code": 400}}]) if streamed else Raw({"error": error}, 400)
    server = strict(real.Groq, failed, *JOB)
    assert work(server).answer == "Done."
    assert server.requests[0] == server.requests[1]
    assert (workspace / "out.txt").exists()


@pytest.mark.parametrize("reason", ["network_error", "sensitive", "insufficient_system_resource", "error"])
def test_half_a_sentence_before_an_error_is_not_the_commands_answer(command, serve, waits, reason):
    server = serve(deltas({"content": "The total is"}, finish=reason))
    done = command("run", "Add it up", *server.flags(), "--json")
    assert (done.status, done.error["code"]) == (1, "MODEL_ERROR")
    assert reason in done.error["message"]
    assert len(server.requests) == (1 if reason == "sensitive" else 5)


def test_a_pipe_gets_the_whole_answer_and_nothing_of_a_reply_that_failed(command, serve, waits):
    broken = deltas({"content": "The total is 1"}, finish="network_error")
    server = serve(broken, "The total is 12.")
    assert command("run", "Add it up", *server.flags()).stdout == "The total is 12.\n"
    assert command("run", "Add it up", *serve(broken).flags()).stdout == ""


@pytest.mark.parametrize("kind", real.SERVICES)
def test_each_service_obeys_the_settings_for_reasoning_and_output(strict, kind):
    server = strict(kind, "ok")
    ask(server, reasoning="high", max_output_tokens=900)
    body = server.accepted[-1]
    assert body["reasoning_effort"] == ("xhigh" if kind is real.Qwen else "high")
    assert (body[kind.limit_field], server.thinks(body)) == (900, True)

    notices = []
    ask(server, reasoning="none", notices=notices)
    if kind in (real.Glm, real.Groq, real.Xai):  # their models always think
        assert server.accepted[-1]["reasoning_effort"] == "low"
        assert '"low" is used' in notices[0]
    else:
        assert (server.thinks(server.accepted[-1]), notices) == (False, [])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("deepseek", real.DeepSeek),
        ("kimi-cn", real.Kimi),
        ("qwen", real.Qwen),
        ("openrouter", real.OpenRouter),
        ("gemini", real.Gemini),
        ("azure", real.Azure),
    ],
)
@pytest.mark.parametrize("level", ["none", "medium", "max"])
def test_a_services_own_dialect_needs_no_second_try(strict, monkeypatch, name, kind, level):
    listed = next(service for service in services.SERVICES if service.name == name)
    monkeypatch.setattr(served, "service_at", lambda _url: listed)
    server = strict(kind, "ok")
    ask(server, LOOKED, name="any", reasoning=level, max_output_tokens=900)
    assert server.thinks(server.accepted[0]) == (level != "none")
    assert len(server.refusals) == (kind is real.Qwen and level == "max")  # each of its models has its own


def test_nothing_is_said_of_reasoning_or_output_unless_it_is_set(strict):
    server = strict(real.DeepSeek, "ok")
    ask(server)
    assert list(server.requests[0]) == ["model", "stream", "stream_options", "tools", "messages"]


@pytest.mark.parametrize(
    ("setting", "field", "said"),
    [
        ({"reasoning": "high"}, "reasoning_effort", "Unrecognized request argument: reasoning_effort"),
        ({"reasoning": "high"}, "reasoning_effort", "Model x does not support parameter reasoningEffort."),
        ({"max_output_tokens": 99_000}, "max_", "the valid range of max_tokens is [1, 8192]"),
    ],
)
def test_a_setting_that_the_server_refuses_is_left_out_and_the_user_is_told(serve, setting, field, said):
    server, notices = serve(lambda body: refusal(said) if field in str(list(body)) else "ok"), []
    assert ask(server, name="x", notices=notices, **setting).text == "ok"
    assert [next(iter(setting)) in notice and said in notice for notice in notices] == [True]


@pytest.mark.parametrize("kind", [real.DeepSeek, real.Kimi])
def test_a_schema_or_a_temperature_that_is_refused_is_left_out(strict, kind):
    request = Request("Reply in JSON.", ASK.messages, schema={"type": "object"}, temperature=0)
    assert ask(strict(kind, "{}"), request).text == "{}"


@pytest.mark.parametrize(
    "said",
    [
        "thinking: reasoning_effort must be low, high or max; max_tokens, stream_options",
        "The reasoning_content must be passed back",
        "messages.2: reasoning_content is unsupported",
        "Function call is missing a thought_signature",
    ],
)
def test_a_server_that_refuses_every_variant_is_given_up_on(serve, said):
    server = serve(refusal(said))
    with fails("MODEL_ERROR", said):
        ask(server, LOOKED, name="deepseek-x", reasoning="medium", max_output_tokens=9)
    assert len(server.requests) < 10


@pytest.mark.parametrize(
    ("level", "unable", "sent"),
    [
        ("none", "", [False]),
        ("max", "", ["high"]),
        ("low", 'think value "low" is not supported for this model', ["low", True]),
        ("low", '"scripted" does not support thinking', ["low", None]),
    ],
)
def test_ollama_is_told_how_much_to_think_as_far_as_the_model_can(serve, level, unable, sent):
    server = serve(*([Raw({"error": unable}, 400)] if unable else []), "ok")
    named = ModelSettings(model="ollama:x", base_url=server.url(""), reasoning=level, max_output_tokens=900)
    with closing(open_model(Config(models={"mine": named}), "mine")) as model:
        model.reply(ASK, Listener())
    assert [body.get("think") for body in server.requests] == sent
    assert server.requests[-1]["options"]["num_predict"] == 900


def test_ollamas_thinking_is_shown_and_goes_back_in_a_request_that_only_grows(serve, connect):
    lines = '{"message": {"thinking": "Hm."}}\n{"message": {"content": "Hi"}, "done": true}\n'
    server, shown = serve(Raw(lines)), []
    model = connect(server, "ollama")
    reply = model.reply(ASK, Listener(reasoning=shown.append))
    model.reply(Request(ASK.system, (*ASK.messages, reply, UserMessage("And?")), ASK.tools), Listener())
    assert (shown, server.requests[1]["messages"][2]["thinking"]) == (["Hm."], "Hm.")
    assert server.bodies[1].startswith(server.bodies[0][:-2])
