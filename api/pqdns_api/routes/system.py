"""The service itself: its health, its limits, and signing in."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response

from pqdns import __version__, software, system
from pqdns.runs.records import Record
from pqdns_api import guard
from pqdns_api.bodies import DocumentBody, json_body
from pqdns_api.config import LIMITS, Backend, Limits
from pqdns_api.service import Served

router = APIRouter(tags=["service"])

_SESSION_SECONDS = 30 * 24 * 3600
_TOKEN = {"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]}


class Health(Record):
    status: Literal["ok"] = "ok"


class Info(Record):
    version: str
    backend: Backend
    needs_token: bool
    limits: Limits
    #: The command that installs what a local run lacks, if it lacks anything.
    install: str | None
    #: Of a Grafana that has pqdns's dashboards, with no slash at its end.
    grafana_url: str | None


@router.get("/healthz")
async def get_health() -> Health:
    return Health()


@router.get("/api/info")
def get_info(service: Served) -> Info:
    config = service.config
    missing = software.missing_packages() if config.backend == "local" else []
    return Info(
        version=__version__,
        backend=config.backend,
        needs_token=config.token is not None,
        limits=LIMITS,
        grafana_url=config.grafana_url,
        install=system.install_line(missing) if missing else None,
    )


@router.post(
    guard.SESSION_PATH, status_code=204, response_class=Response, openapi_extra=json_body(_TOKEN)
)
def sign_in(service: Served, body: DocumentBody, request: Request, response: Response) -> None:
    """Trades the token for a cookie, so that a browser's plain links work."""
    if service.config.token is None:
        return
    token = service.config.token.get_secret_value()
    if not guard.matches(str(body.get("token")).strip(), token):
        raise HTTPException(401, "that is not this service's token", {"WWW-Authenticate": "Bearer"})
    response.set_cookie(
        guard.COOKIE,
        guard.session_of(token),
        max_age=_SESSION_SECONDS,
        httponly=True,
        samesite="strict",
        secure=request.headers.get("origin", "").startswith("https:"),
    )


@router.delete(guard.SESSION_PATH, status_code=204, response_class=Response)
def sign_out(response: Response) -> None:
    response.delete_cookie(guard.COOKIE)
