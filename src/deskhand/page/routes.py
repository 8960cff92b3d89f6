"""Maps the page's requests to its files and its actions."""

import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Mount, Route

from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.home import home
from deskhand.i18n import msg, t, translate_data
from deskhand.language import language_tag
from deskhand.page.chat import ChatActions
from deskhand.page.flows import FlowActions
from deskhand.page.history import HistoryActions
from deskhand.page.messages import catalog_script
from deskhand.page.session import PageSession
from deskhand.page.setup import SetupActions
from deskhand.page.tool_calls import ToolActions
from deskhand.page.tools import UploadFolder
from deskhand.page.worker import error_data
from deskhand.validation import faults

STATIC = Path(__file__).with_name("static")
MAX_REQUEST_MEGABYTES = 10
MAX_UPLOAD_MEGABYTES = 500
POLL_SECONDS = 25

# Windows may map .js to text/plain, and a browser would then refuse the scripts.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

DraftName = Annotated[str, Field(pattern=r"^[a-z]{1,20}$")]


def build_app(session: PageSession, token: str) -> Starlette:
    """Build the application, which `RequestGuard` must wrap."""
    endpoints = _Endpoints(session, token)
    inner = [
        Route("/catalog.js", endpoints.catalog),
        Route("/static/{name:path}", endpoints.static),
        Route("/pictures/{name}", endpoints.picture),
        Route("/api/board", partial(_as_json, endpoints.board), methods=["GET"]),
        Route("/api/upload", partial(_as_json, endpoints.upload), methods=["POST"]),
        Route("/api/{action}", partial(_as_json, endpoints.act), methods=["POST"]),
    ]
    return Starlette(routes=[Route("/", endpoints.index), Mount(f"/{token}", routes=inner)])


class _Endpoints:
    """Answers each kind of request."""

    def __init__(self, session: PageSession, token: str) -> None:
        self._session, self._token = session, token
        self._files = {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*")}
        self._tools = tools = ToolActions(session)
        chat, history, flows = ChatActions(session), HistoryActions(session), FlowActions(session)
        setup = SetupActions(session, chat.use_stored_model)
        actions: list[Callable[..., Any]] = [
            *(session.worker.stop, session.questions.answer, self.keep_draft),
            *(tools.look, tools.preview, tools.start, tools.open_file),
            *(history.history, history.changes, history.undo, history.redo),
            *(flows.flows, flows.save_flow, flows.remove_flow, flows.run_schedule, flows.remove_schedule),
            *(setup.folders, setup.open_folder, setup.providers, setup.models, setup.save_model),
            *(chat.send, chat.drop_task, chat.new_chat, chat.reopen_chat, chat.set_mode),
        ]
        self._actions = {action.__name__: action for action in actions}

    def keep_draft(self, name: DraftName, tab: str, value: Any) -> None:
        """Keep what has been typed or chosen in a view, for the other tabs and for a reload."""
        self._session.board.put(f"draft/{name}", {"tab": tab, "value": value})

    def index(self, _request: Request) -> Response:
        """Send the page."""
        source = (STATIC / "index.html").read_text("utf-8")
        no_script = t("This page needs JavaScript.")
        return HTMLResponse(source.format(token=self._token, language=language_tag(), no_script=no_script))

    def catalog(self, _request: Request) -> Response:
        """Send the scripts' sentences in the person's language."""
        return Response(catalog_script(STATIC), media_type=_MEDIA_TYPES[".js"])

    def static(self, request: Request) -> Response:
        """Send one of the page's own scripts, styles or icons."""
        path = self._files.get(request.path_params["name"])
        if not path or path.suffix not in _MEDIA_TYPES:
            return Response(status_code=404)
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])

    def picture(self, request: Request) -> Response:
        """Send a screenshot that deskhand has kept."""
        name = request.path_params["name"]
        folders = ("screenshots", "screenshots/refusals") if re.fullmatch(r"s[0-9a-f]{8}\.png", name) else ()
        found = next((path for folder in folders if (path := home() / folder / name).is_file()), None)
        return FileResponse(found, media_type="image/png") if found else Response(status_code=404)

    async def board(self, request: Request) -> Any:
        """Return what has changed since the version `after`. With `wait`, wait for a change."""
        after = request.query_params.get("after", "")
        seconds = POLL_SECONDS if "wait" in request.query_params else 0
        return await self._session.board.changes(int(after[:18]) if after.isdecimal() else 0, seconds)

    async def act(self, request: Request) -> Any:
        """Call an action with the arguments in the request's body."""
        if not (action := self._actions.get(request.path_params["action"])):
            raise DeskhandError(Code.NOT_FOUND, msg("There is no such action."), msg("Reload the page."))
        body = b"".join([chunk async for chunk in _chunks(request, MAX_REQUEST_MEGABYTES)])
        try:
            args = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            raise DeskhandError(Code.INVALID_ARGS, msg("The request is not a JSON object.")) from None
        try:
            return await run_in_threadpool(partial(validate_call(action), **args))
        except ValidationError as error:
            raise DeskhandError(Code.INVALID_ARGS, faults(error), msg("Reload the page.")) from None

    async def upload(self, request: Request) -> Any:
        """Take in a dropped file, which is the request's body."""
        upload = self._session.gate.resource(UploadFolder).path / os.urandom(8).hex()
        try:
            with upload.open("xb") as file:
                async for chunk in _chunks(request, MAX_UPLOAD_MEGABYTES):
                    file.write(chunk)
            return await run_in_threadpool(self._tools.add_file, request.query_params.get("name", ""), upload)
        finally:
            upload.unlink(missing_ok=True)


async def _chunks(request: Request, megabytes: int) -> AsyncIterator[bytes]:
    """Yield a request's body, or raise LIMIT as soon as it is known to be too large."""
    limit, size = megabytes * 1_000_000, 0
    message = msg("The page takes at most {megabytes} MB at once.", megabytes=megabytes)
    too_large = DeskhandError(Code.LIMIT, message, msg("Put it into the folder as a file instead."))
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def _as_json(endpoint: Callable[[Request], Awaitable[Any]], request: Request) -> Response:
    """Answer with an endpoint's data, or with its error, in the person's language."""
    try:
        answer = {"data": await endpoint(request)}
    except Exception as error:
        answer = {"error": error_data(error)}
    return Response(to_json(translate_data(answer)), media_type="application/json")
