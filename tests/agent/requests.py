"""Reads what a scripted server was sent, in OpenAI's format."""

import json


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def offered(body):
    return [tool["function"]["name"] for tool in body["tools"]]


def size(body):
    """In tokens, at a count that is harsher than any real tokenizer's for such text."""
    return len(json.dumps(body, ensure_ascii=False)) / 3.3


def assert_calls_and_results_pair_up(body):
    waiting = []
    for message in body["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    assert not waiting


def of(seen, kind):
    return [event for event in seen if isinstance(event, kind)]


def said(body):
    """All that stands as the user's words."""
    return "\n".join(message["content"] for message in body["messages"] if message["role"] == "user")


def system(body):
    return body["messages"][0]["content"]
