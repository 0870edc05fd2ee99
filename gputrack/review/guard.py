"""Only the person who started the server may use it: no other user of the machine, and no other web page."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")  # any port, since a tunnel has its own
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Every path must start with the token, which the page's relative addresses then carry by themselves."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(scope, token)
        respond = app if refusal is None else JSONResponse({"error": refusal}, 403)
        await respond(scope, receive, send_with_headers)

    return guard


def _refusal(scope: Scope, token: str) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return "the Host must be localhost; to reach another machine, use an SSH tunnel"
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "the Origin must be this server; other pages may not use it"
    given = scope["path"].removeprefix("/").partition("/")[0]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return "the token is missing or out of date; open the whole address that gputrack review printed"
    return None
