"""Listens on loopback, opens the browser, and works until it is told to end."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing

import uvicorn

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.page.guard import RequestGuard
from deskhand.page.routes import build_app
from deskhand.page.session import PageOptions, PageSession

HOST = "127.0.0.1"


def serve_page(options: PageOptions, port: int, announce: Callable[[str], None], *, browser: bool) -> None:
    """Serve the page until Ctrl+C. `announce` gets its address once that can be opened."""
    with _listen(port) as listener, closing(PageSession(options)) as session:
        token, port = secrets.token_urlsafe(), listener.getsockname()[1]
        guard = RequestGuard(build_app(session, token), token, port)
        server = uvicorn.Server(
            uvicorn.Config(
                guard,
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                lifespan="off",
                ws="none",
                timeout_graceful_shutdown=2,
            )
        )
        requests = threading.Thread(target=server.run, args=([listener],), daemon=True)
        requests.start()

        def on_ready() -> None:
            address = f"http://{HOST}:{port}/?token="
            announce(address + token)
            if browser:  # Some browsers return only when they are closed.
                launch = address + guard.new_launch_token()
                threading.Thread(target=webbrowser.open, args=(launch,), daemon=True).start()

        session.worker.serve(on_ready)
        session.board.put("closed", True)  # That also ends the requests that wait for a change.
        server.should_exit = True
        requests.join()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        message = msg("The page cannot use port {port}: {reason}.", port=port, reason=error.strerror)
        raise DeskhandError(Code.FAILED, message, msg("Choose another --port, or leave it out.")) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
