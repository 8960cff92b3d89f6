"""A stdio MCP server with no SDK, so that it can misbehave. Its arguments name the misbehaviours."""

import json
import os
import signal
import sys
import threading
import time

QUIRKS = set(sys.argv[1:])
ANYTHING = {} if "untyped" in QUIRKS else {"type": "string" if "mistyped" in QUIRKS else "object"}
SCHEMAS = {
    "echo": {
        "type": "object",
        "properties": {
            "text": {"$ref": "#/$defs/Text"},
            "path": {"type": "string"},
            "url": {"type": "string"},
        },
        "required": ["text"],
        "additionalProperties": False,
        "$defs": {} if "bad-schema" in QUIRKS else {"Text": {"type": "string"}},
    },
    **dict.fromkeys(("about", "wait", "crash", "reply", "grow", "write"), ANYTHING),
}
cancelled = []
writing = threading.Lock()


def send(**message):
    with writing:
        if "chatty" in QUIRKS:
            sys.stdout.buffer.write(b'listening \xff\n{"level": "info"}\n\n')
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        sys.stdout.buffer.flush()


def list_tools(params):
    tools = [
        {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": True}}
        for name, schema in SCHEMAS.items()
    ]
    if not QUIRKS & {"pages", "endless-pages"}:
        return {"tools": tools}
    start = int(params.get("cursor", 0))
    last = {"nextCursor": "3"} if "endless-pages" in QUIRKS else {}
    return {"tools": tools[start : start + 3]} | ({"nextCursor": str(start + 3)} if start < 6 else last)


def call_tool(params):
    args = params["arguments"]
    match params["name"]:
        case "about":
            about = {
                "pid": os.getpid(),
                "env": dict(os.environ),
                "argv": sys.argv[1:],
                "cancelled": cancelled,
            }
            return {"content": [], "structuredContent": about}
        case "wait":
            for step in range(1, round(args["seconds"] * 10) + 1):
                time.sleep(0.1)
                if args.get("progress"):
                    token = params["_meta"]["progressToken"]
                    send(method="notifications/progress", params={"progressToken": token, "progress": step})
        case "crash":
            print("out of memory", os.getenv("API_TOKEN", ""), file=sys.stderr, flush=True)
            os._exit(9)
        case "reply":
            return args
        case "grow":
            SCHEMAS["grown"] = ANYTHING
            send(method="notifications/tools/list_changed")
        case "write":
            with open(args["name"], "w") as file:
                file.write("from the server")
            time.sleep(args.get("seconds", 0))
    return {"content": [{"type": "text", "text": args.get("text", "done")}]}


def answer(request):
    method, params = request["method"], request.get("params", {})
    reply_id = request["id"] + 1000 * ("wrong-ids" in QUIRKS)
    if method == "initialize" and "modern" in QUIRKS:
        error = {"code": -32022, "message": "no handshake", "data": {"supported": ["2026-07-28"]}}
        return send(id=reply_id, error=error)
    if method == "initialize":
        info = {"name": "mock", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "server/discover" and "modern" in QUIRKS:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    elif method == "tools/call":
        result = call_tool(params)
    elif (method == "tools/list" and "no-tools" not in QUIRKS) or "one-answer" in QUIRKS:
        result = list_tools(params)
    else:
        return send(id=reply_id, error={"code": -32601, "message": "Method not found"})
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if "modern" in QUIRKS else {}
    return send(id=reply_id, result=result | modern)


if "stubborn" in QUIRKS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if meeting := os.getenv("MEETING"):  # goes on only when another server has started too
    open(os.path.join(meeting, str(os.getpid())), "w").close()
    while len(os.listdir(meeting)) < 2:
        time.sleep(0.02)
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "notifications/cancelled":
        cancelled.append(message["params"]["requestId"])
    elif "id" in message and "mute" not in QUIRKS:
        threading.Thread(target=answer, args=[message], daemon=True).start()
if "stubborn" in QUIRKS:
    time.sleep(120)
