"""The page's HTTP interface. docs/review.md lists the requests."""

import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from gputrack.errors import USER_ERRORS, describe
from gputrack.io.drawing import COLOURS
from gputrack.review.actions import Action
from gputrack.review.desk import Busy, Desk
from gputrack.review.drawing import describe_objects
from gputrack.review.export import output_choices
from gputrack.review.guard import guarded
from gputrack.review.marks_file import MARKS_NAME
from gputrack.review.steps import explain

STATIC = Path(__file__).with_name("static")
MAX_REQUEST_BYTES = 2**20
_TIMELINE_SECONDS = 0.15  # of work for one request
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATUSES = {Busy: 409, FileExistsError: 409, NotADirectoryError: 400, OSError: 500}
_ACTION: TypeAdapter[Action] = TypeAdapter(Action)


class _Routes:
    def __init__(self, desk: Desk, start: int | None, is_selecting: bool) -> None:
        self._desk, self._start, self._is_selecting = desk, start, is_selecting
        self._static = {path.name: path for path in STATIC.iterdir()}

    def static(self, request: Request) -> Response:
        if (path := self._static.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])

    def video(self, _: Request) -> Response:
        desk, source = self._desk, self._desk.source
        height, width = source.frame_shape
        return JSONResponse(
            {
                "name": _printable(source.video.name),
                "width": width,
                "height": height,
                "first": source.frames[0],
                "last": source.frames[-1],
                "fps": source.footage.fps,
                "damage": source.damage and _printable(source.damage),
                "folder": _printable(str(desk.folder)),
                "start": source.frames[0] if self._start is None else self._start,
                "colours": [f"#{bytes(colour).hex()}" for colour in COLOURS],
                "isSelecting": self._is_selecting,
                "outputs": output_choices(desk.marks),
            }
        )

    def state(self, _: Request) -> Response:
        return JSONResponse(self._state())

    def _state(self) -> dict[str, Any]:
        desk = self._desk
        task, revision = desk.task, desk.revision  # first, so that neither is newer than what follows
        state, marks = desk.history.view.state, desk.marks
        return {
            "revision": revision,
            "task": task and {"kind": task.kind, "frame": task.frame},
            "notice": desk.notice,
            "canUndo": desk.history.can_undo,
            "canRedo": desk.history.can_redo,
            "hasWork": bool(state.ends),
            "isStuck": desk.is_stuck,
            "names": marks.names,
            "scene": marks.scene.model_dump(),
            "crowd": state.crowd and state.crowd.model_dump(include={"count", "divisions"}),
        }

    def timeline(self, _: Request) -> Response:
        return JSONResponse(self._desk.timeline.describe(self._desk.history.view, _TIMELINE_SECONDS))

    def picture(self, request: Request) -> Response:
        reel, number, shrink = self._desk.reel, self._frame(request), request.query_params.get("quick")
        picture = reel.picture(number) if shrink is None else reel.quick_picture(number, _whole(shrink, "quick"))
        return Response(picture.jpeg, media_type="image/jpeg", headers={"X-Preview": "1"} if picture.is_preview else {})

    def objects(self, request: Request) -> Response:
        return JSONResponse(describe_objects(self._desk.history.view.sheet(self._frame(request))))

    def _frame(self, request: Request) -> int:
        number = _whole(request.path_params["number"], "a frame's number")
        self._desk.history.view.require_frame(number)
        return number

    def marks(self, _: Request) -> Response:
        return Response(self._desk.marks.text(self._desk.folder), media_type="application/json")

    def exported(self, request: Request) -> Response:
        """Only the files of the export that has just been made."""
        notice, name = self._desk.notice or {}, request.path_params["name"]
        if name not in notice.get("files", ()) or not (path := self._desk.folder / notice["exported"] / name).is_file():
            raise HTTPException(404)
        return FileResponse(path, filename=name)

    async def act(self, request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            raise HTTPException(415, "the Content-Type must be application/json")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                raise HTTPException(413, f"the request is too large; the limit is {MAX_REQUEST_BYTES // 2**20} MiB")
        action = _ACTION.validate_json(body)
        if action.do == "finish" and not self._is_selecting:
            raise ValueError("there is no command waiting for these marks; use export")
        outcome = await run_in_threadpool(self._desk.act, action)
        return JSONResponse({**outcome, "state": self._state()})


def _whole(text: str, name: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text):
        raise ValueError(f"{name} must be a whole number from 0")
    return int(text)


def _printable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="replace").decode()


def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, ValidationError):
        return JSONResponse({"error": _printable(explain(error))}, 400)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    return JSONResponse({"error": _printable(describe(error))}, status)


def _make_app(routes: _Routes, token: str) -> ASGIApp:
    table = [
        Route("/", routes.static),
        Route("/api/video", routes.video),
        Route("/api/state", routes.state),
        Route("/api/timeline", routes.timeline),
        Route("/api/frames/{number}/picture", routes.picture),
        Route("/api/frames/{number}/objects", routes.objects),
        Route("/api/actions", routes.act, methods=["POST"]),
        Route(f"/api/{MARKS_NAME}", routes.marks),
        Route("/api/exported/{name}", routes.exported),
        Route("/{name}", routes.static),
    ]
    expected = (HTTPException, ClientDisconnect, Busy, *USER_ERRORS)
    app = Starlette(routes=[Mount(f"/{token}", routes=table)], exception_handlers=dict.fromkeys(expected, _failure))
    return guarded(app, token)


@contextmanager
def serving(desk: Desk, port: int = 0, start: int | None = None, is_selecting: bool = False) -> Iterator[str]:
    """Serve the page on a thread, and give its address. Port 0 is any free one. The page opens on frame ``start``."""
    token = secrets.token_urlsafe(24)
    options: dict[str, Any] = {"log_level": "error", "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 5}
    app = _make_app(_Routes(desk, start, is_selecting), token)
    server = uvicorn.Server(uvicorn.Config(app, proxy_headers=False, **options))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise OSError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms
        thread = threading.Thread(target=server.run, args=([listener],), name="gputrack-server")
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
