"""An SDK server on loopback, over Streamable HTTP at /mcp and SSE at /sse. It wants a header."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

from fixtures.desktop import eventually

KEY = "dummy-key-of-the-web-server"


@contextmanager
def web_server(port=0):
    server = MCPServer("web", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    def hang() -> None:
        print("called", flush=True)
        time.sleep(60)

    streamable, older = server.streamable_http_app(), server.sse_app()

    async def app(scope, receive, send):
        if scope["type"] == "lifespan":
            chosen = streamable
        elif (b"x-api-key", KEY.encode()) not in scope["headers"]:
            chosen = Response(status_code=401)
        else:
            chosen = streamable if scope["path"] == "/mcp" else older
        await chosen(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.1))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=web.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: web.started, "the web server")
            yield listener.getsockname()[1]
        finally:
            web.should_exit = True
            thread.join()


if __name__ == "__main__":
    with web_server() as number:
        print(number, flush=True)
        time.sleep(120)
