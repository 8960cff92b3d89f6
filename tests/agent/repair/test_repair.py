"""Malformed calls are mended where they can mean one thing only, and are otherwise sent back."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.agent.repair import replies
from deskhand.agent.repair.loose_json import Unreadable
from deskhand.agent.tool_selection import nearest_tool
from deskhand.bootstrap import built_in_tools
from deskhand.models.messages import Reply, Request, ToolCall, ToolSpec, UserMessage
from fixtures.malformed_calls import CASES, meant, play

REQUEST = Request("", (), (ToolSpec("write_file", "", {}), ToolSpec("undo", "", {})))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.text("ab'\"\\/#*{},:\né𝄞 ", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab'", max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from(["path", "content"]), VALUES, min_size=1)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.mark.parametrize("case", [case for case in CASES if not case.get("retry")], ids=str)
def test_a_call_that_can_mean_one_thing_is_run_and_the_model_hears_of_the_repair(case, workspace):
    played = play(case, workspace)
    assert played.ran == [meant(case)]
    assert "your call was repaired" in played.told


@pytest.mark.parametrize("case", [case for case in CASES if case.get("retry")], ids=str)
def test_any_other_runs_nothing_and_the_model_hears_why(case, workspace):
    played = play(case, workspace)
    assert played.ran == []
    if case.get("cut_off"):
        assert "cut off" in played.told
    elif case.get("name") not in (None, meant(case)[0]):
        assert f"did you mean {meant(case)[0]}?" in played.told
        assert '"required"' in played.told
    else:
        assert any(words in played.told for words in ("not run", "nothing was run", "INVALID_ARGS"))


@seeded
@given(OBJECTS)
def test_json_and_pythons_spelling_of_it_are_read_exactly(args):
    assert replies.read_arguments(json.dumps(args)) == (args, [])
    assert replies.read_arguments(repr(args))[0] == args


@seeded
@given(OBJECTS)
def test_no_beginning_of_a_call_is_ever_completed(args):
    whole = json.dumps({"name": "write_file", "arguments": args})
    assert replies.repair_reply(Reply(whole), REQUEST).calls[0].args == args
    for end in range(len(whole)):
        assert replies.repair_reply(Reply(f"<tool_call>{whole[:end]}"), REQUEST).calls == ()


@pytest.mark.parametrize(
    "text",
    [
        r'{"path": "C:\data\new.txt"}',
        '{"content": "<p style="#fff">",\n"path": "a"}',
        '{"path": 007}',
        '{"path": "a"} {"path": "b"}',
        '{"path": "a", /* "mode": "append"}',
        "[" * 10_000,
    ],
)
def test_what_could_be_read_in_two_ways_is_not_read(text):
    with pytest.raises(Unreadable):
        replies.read_arguments(text)


@pytest.mark.parametrize(
    "answer",
    [
        'The record is {"name": "Zoë", "age": 30}',
        'Use `write_file(path="a")` for that.',
        'print("hello")',
        "Action: none is needed.",
        "undo (the tool) takes it back.",
    ],
)
def test_an_answer_that_only_resembles_a_call_stays_an_answer(answer):
    assert replies.repair_reply(Reply(answer), REQUEST) == Reply(answer)
    assert replies.reminder(Reply(answer), REQUEST) is None


def test_a_bare_object_is_an_answer_if_json_was_asked_for_or_the_model_insists():
    reply, asked = Reply('{"name": "Zoë", "age": 30}'), UserMessage("Who is the oldest?")
    reminder = replies.reminder(reply, replace(REQUEST, messages=(asked,)))
    assert "nothing was run" in reminder
    assert replies.reminder(reply, replace(REQUEST, messages=(asked, reply, UserMessage(reminder)))) is None
    assert replies.reminder(reply, replace(REQUEST, messages=(UserMessage("The oldest, as JSON"),))) is None


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize(
    "broken",
    [
        {"cut_off": True, "text": '<tool_call>{"name": "write_file", "arguments": {"content": "he'},
        {"cut_off": True, "name": "write_file", "arguments": '{"content": "he'},
        {"name": "scribble", "arguments": '{"content": "he"}'},
    ],
)
def test_only_a_small_model_is_kept_from_copying_its_broken_call(broken, guided, workspace):
    requests = []
    model = SimpleNamespace(
        constrained=guided, reply=lambda request, _: requests.append(request) or Reply("No.")
    )
    play({"goal": "write", **broken}, workspace, model)
    assert (
        any(isinstance(said, Reply) for said in requests[0].messages[requests[0].fixed_messages :])
        is not guided
    )


@pytest.mark.parametrize(
    "broken",
    [{"name": "raed_file", "arguments": "{}"}, {"name": "read_file", "arguments": '{"path": "a "b.txt"}'}],
)
def test_a_small_model_is_held_to_a_real_call_after_a_broken_one(broken, workspace):
    requests = []
    model = SimpleNamespace(
        constrained=True, reply=lambda request, _: requests.append(request) or Reply("No.")
    )
    played = play({"goal": "read", **broken}, workspace, model)
    assert "read_file" in requests[0].allowed
    assert "find_tools" not in requests[0].allowed
    assert not requests[0].may_be_done
    assert "with this schema" in played.told
    assert "b.txt" not in played.told


def test_markup_inside_an_argument_is_text_and_not_a_call():
    args = {"content": "<tool_call>{'name': 'undo', 'arguments': {}}</tool_call>"}
    [call] = replies.repair_reply(Reply(json.dumps({"name": "write_file", "arguments": args})), REQUEST).calls
    assert (call.name, call.args) == ("write_file", args)


def test_a_made_up_name_leads_to_the_tool_that_does_that():
    names = {
        "ls": "list_directory",
        "grep": "search_files",
        "ReadFile": "read_file",
        "mkdir": "make_directory",
    }
    names |= {"copy_file": "copy_path", "run_command": "execute_command", "list_files": "list_directory"}
    names |= {"click": "ui_click", "remove_file": "delete_path", "move_file": "move_path"}
    tools = built_in_tools()
    assert {name: nearest_tool(ToolCall("", name, {}), tools).name for name in names} == names


@pytest.mark.timeout(10)
def test_a_model_stuck_on_an_opening_tag_is_read_at_once_and_runs_nothing():
    text = f"<function=write_file>{'<parameter=path>' * 50_000}</function>"
    assert isinstance(replies.repair_reply(Reply(text), REQUEST).calls[0].args, str)
