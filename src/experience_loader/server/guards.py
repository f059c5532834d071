"""What every request passes before any route sees it."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from experience_loader.errors import ExperienceError
from experience_loader.server.access import Area, Refused
from experience_loader.server.hosts import check_host_and_origin
from experience_loader.server.rates import Rates


class Limits(NamedTuple):
    hosts: Collection[str] = ()
    """The names, besides loopback, by which the server is reached."""
    any_address: bool = False
    """Whether it listens beyond loopback, so that any IP address may be its own."""
    body_bytes: int = 4_000_000
    requests_a_minute: int = 60_000


class Guarded:
    """The ASGI application of some areas. A request goes to the one with the longest prefix that fits."""

    def __init__(self, areas: Sequence[Area], limits: Limits) -> None:
        self.areas = sorted(areas, key=lambda area: -len(area.prefix))
        self._routers = {area.prefix: Router(area.routes, redirect_slashes=False) for area in areas}
        self._limits = limits
        self._rates = Rates(limits.requests_a_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        scope["app"] = self  # So that a router raises its 404 and 405, which the area then renders.
        request = Request(scope, receive)
        area = next((each for each in self.areas if each.covers(scope["path"])), self.areas[-1])

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("cache-control", "no-store")
                headers.setdefault("x-content-type-options", "nosniff")
            await send(message)

        try:
            await self._admit(request, area)
            await self._routers[area.prefix](scope, await self._whole_body(request), send_privately)
            return
        except ClientDisconnect:
            return
        except Refused as error:
            refused = error
        except HTTPException as error:
            refused = Refused(error.status_code, f"{error.detail}.", error.headers)
        except ExperienceError as error:
            refused = Refused(400, str(error))
        await area.refuse(request, refused)(scope, receive, send_privately)

    async def _admit(self, request: Request, area: Area) -> None:
        check_host_and_origin(request.headers, self._limits.hosts, any_address=self._limits.any_address)
        is_public = area.is_public(request.scope["path"])
        caller = None if is_public else await run_in_threadpool(area.identify, request)
        request.state.caller = caller
        # A stranger uses up the rate of its address, never that of a key or of the health checks.
        address = request.client.host if request.client else ""
        if seconds := self._rates.wait(caller.key_id if caller else f"{is_public} {address}"):
            wait = str(math.ceil(seconds))
            raise Refused(429, f"Too many requests. Try again in {wait} s.", {"Retry-After": wait})
        if caller is None and not is_public:
            message = "This needs a valid key. Send it as `Authorization: Bearer KEY`."
            raise Refused(401, message, {"WWW-Authenticate": "Bearer"})
        if caller and caller.role not in area.roles:
            raise Refused(403, f"This needs a key with the role {' or '.join(area.roles)}.")

    async def _whole_body(self, request: Request) -> Receive:
        """Read first, so that no route acts on the start of a body that is too large."""
        most, body = self._limits.body_bytes, bytearray()
        too_large = Refused(413, f"The request is over the limit of {most:,} bytes.")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        return receive
