"""The application of `serve`: MCP, the JSON API, health and metrics, and any further `Area`, such as the pages."""

from collections.abc import Sequence

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from experience_loader.journal.keys import ROLES
from experience_loader.server.access import Answer, Area, Caller, bearer, caller_of, json_response
from experience_loader.server.api import agent, files, modes, reviewer
from experience_loader.server.api.openapi import describe
from experience_loader.server.api.shapes import DONE
from experience_loader.server.guards import Guarded, Limits
from experience_loader.server.logs import log_answer
from experience_loader.server.mcp_over_http import McpRoute
from experience_loader.server.service import Service

ENDPOINTS = (*agent.api, *reviewer.api, *files.api, *modes.api)


def build_app(service: Service, limits: Limits, more: Sequence[Area] = ()) -> Guarded:
    mcp, description = McpRoute(service, limits.body_bytes), describe(ENDPOINTS)

    def identify(request: Request) -> Caller | None:
        return service.identify(bearer(request))

    async def health(_: Request) -> Response:
        return json_response(DONE)  # With no worker thread: a store that hangs may be holding them all.

    def ready(_: Request) -> Response:
        service.check_ready()
        return json_response(DONE)

    def metrics(request: Request) -> Response:
        return Response(service.metrics.text_for(caller_of(request)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def watch(answer: Answer) -> None:
        log_answer(answer)
        service.metrics.count_answer(answer)

    for_users = [
        Route("/mcp", mcp, methods=["POST"]),
        Route("/openapi.json", lambda _: json_response(description)),
        *(endpoint.route(service) for endpoint in ENDPOINTS),
    ]
    for_anyone = [Route("/health", health), Route("/health/ready", ready)]
    areas = [
        Area("", for_users, identify, ["agent", "reviewer"]),
        Area("/metrics", [Route("/metrics", metrics)], identify, ROLES),
        Area("/health", for_anyone, identify, ROLES, public=[route.path for route in for_anyone]),
    ]
    return Guarded([*areas, *more], limits, lifespan=lambda _: mcp.running(), watch=watch)
