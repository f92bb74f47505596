"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI
from pydantic.alias_generators import to_camel

from pqdns import __version__
from pqdns.scenario.schema import written_schema
from pqdns_api import refusals
from pqdns_api.config import Config
from pqdns_api.frontend import Frontend
from pqdns_api.guard import Guard
from pqdns_api.routes import (
    cells,
    files,
    monitoring,
    reports,
    results,
    runs,
    scenarios,
    studies,
    system,
    uploads,
)
from pqdns_api.service import Service


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            document = super().openapi()
            # Prefixed, since a result has a `Published` and a `Ramp` of its own.
            scenario = written_schema(ref_template="#/components/schemas/Scenario{model}")
            sections = {f"Scenario{name}": part for name, part in scenario.pop("$defs").items()}
            document["components"]["schemas"] |= {"Scenario": scenario} | sections
            document["components"]["securitySchemes"] = {
                "token": {"type": "http", "scheme": "bearer"}
            }
            document["security"] = [{}, {"token": []}]
        return super().openapi()


def create_app(config: Config, service: Service | None = None) -> FastAPI:
    """Without a service it can only describe itself."""
    app = _App(
        title="pqdns",
        summary="Launch and compare experiments on post-quantum DNSSEC",
        version=__version__,
        # These two pages load from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=refusals.RESPONSES,
        generate_unique_id_function=lambda route: to_camel(route.name),
    )
    app.state.service = service
    groups = system, scenarios, runs, results, cells, files, uploads, studies, reports, monitoring
    for group in groups:
        app.include_router(group.router)
    app.router.default = Frontend(config.dashboard)
    refusals.install(app)
    app.add_middleware(Guard, config)
    return app
