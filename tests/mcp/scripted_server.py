"""A stdio MCP server that sends what its variable REPLIES says, right or wrong.

A key is a method, alone or followed by the request's cursor, URI, name or protocol version. A value is the
result, or a whole line in which ID stands for the request's id and PARAMS for its parameters as a string.
"""

import json
import os
import sys

USUAL = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        "serverInfo": {"name": "scripted", "version": "1"},
    }
}
UNKNOWN = '{"jsonrpc": "2.0", "id": ID, "error": {"code": -32601, "message": "Method not found"}}'


def answer(replies, request):
    method, params = request["method"], request.get("params", {})
    details = [params.get(name) for name in ("cursor", "uri", "name", "protocolVersion")]
    known = USUAL | replies
    reply = next(
        (known[key] for key in (*(f"{method} {it}" for it in details), method) if key in known), UNKNOWN
    )
    if not isinstance(reply, str):
        return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": reply})
    return reply.replace("ID", json.dumps(request["id"])).replace("PARAMS", json.dumps(json.dumps(params)))


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (message := json.loads(line)) and "method" in message:
            print(answer(json.loads(os.environ["REPLIES"]), message), flush=True)
