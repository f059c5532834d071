"""The HTTP application.

Further routes come as an `Area` with its own way of presenting a key, behind the same guards:

    pages = Area("/ui", routes, lambda request: service.identify(secret_in(request.cookies)), ["reviewer"])
    build_app(service, Limits(), [pages])       # beside the API
    Guarded([pages], Limits())                  # or alone
"""

from collections.abc import Sequence

from starlette.responses import JSONResponse
from starlette.routing import Route

from experience_loader.journal.keys import ROLES
from experience_loader.server.access import Area, bearer
from experience_loader.server.guards import Guarded, Limits
from experience_loader.server.service import Service


def build_app(service: Service, limits: Limits, more: Sequence[Area] = ()) -> Guarded:
    routes = [Route("/health", lambda _: JSONResponse({"status": "ok"}))]
    api = Area("", routes, lambda request: service.identify(bearer(request)), ROLES, ["/health"])
    return Guarded([api, *more], limits)
