"""Tools from other servers, whose names and schemas providers refuse as they come."""

import json
import re

import pytest

from deskhand.models.messages import Listener, Request, ToolSpec, UserMessage
from deskhand.models.schemas import plain_schema
from fixtures.scripted_model import PROVIDERS, Say

NAMES = ["n" * 69 + "a", "n" * 69 + "b", "s__notes.get", "s__notes_get", "1password__读", "s__a b/c"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_names_go_out_legal_and_distinct_and_come_back_as_they_were(serve, connect, provider):
    def sent(body):
        return [tool.get("function", tool)["name"] for tool in body["tools"]]

    server = serve(lambda body: Say(calls=[(name, {}) for name in sent(body)]))
    request = Request("", (UserMessage("go"),), tuple(ToolSpec(name, "", {}) for name in NAMES))
    reply = connect(server, provider).reply(request, Listener())
    assert [call.name for call in reply.calls] == NAMES
    assert len(set(sent(server.requests[0]))) == len(NAMES)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in sent(server.requests[0]))


def test_references_are_written_out_before_they_are_sent(serve, connect):
    node = {
        "type": "object",
        "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Node"}}},
    }
    schema = {
        "$defs": {"Node": node, "Id": {"type": "integer"}},
        "properties": {
            "id": {"anyOf": [{"$ref": "#/$defs/Id", "description": "which"}, {"type": "null"}]},
            "tree": {"$ref": "#/$defs/Node"},
            "again": {"$ref": "#"},
            "lost": {"$ref": "other.json#/x"},
            "definitions": {"type": "string"},
        },
    }
    server = serve("ok")
    connect(server).reply(Request("", (UserMessage("go"),), (ToolSpec("t", "", schema),)), Listener())
    sent = server.requests[0]["tools"][0]["function"]["parameters"]
    assert "$" not in json.dumps(sent)
    assert sent["properties"]["id"]["anyOf"][0] == {"type": "integer", "description": "which"}
    assert sent["properties"]["tree"]["properties"]["children"]["items"] == {"type": "object"}
    assert list(sent["properties"]) == list(schema["properties"])


def test_definitions_that_double_at_every_level_stay_small():
    levels = {
        f"d{n}": {"properties": {side: {"$ref": f"#/$defs/d{n + 1}"} for side in "abcdef"}} for n in range(40)
    }
    assert len(json.dumps(plain_schema({"$defs": levels, "$ref": "#/$defs/d0"}))) < 100_000


def test_bare_arrays_gain_an_element_type_at_any_depth():
    nested = {
        "type": "object",
        "properties": {"rows": {"type": ["array", "null"], "items": {"type": "array"}}},
    }
    plain = plain_schema({"properties": {"tags": {"type": "array"}, "table": nested}})["properties"]
    assert plain["tags"]["items"] == {"type": "string"}
    assert plain["table"]["properties"]["rows"]["items"]["items"] == {"type": "string"}


def test_alternatives_at_the_top_become_one_object():
    either = {"anyOf": [{"properties": {"id": {"type": "integer"}}}, {"properties": {"name": {}}}]}
    assert plain_schema(either) == {"type": "object", "properties": {"id": {"type": "integer"}, "name": {}}}
