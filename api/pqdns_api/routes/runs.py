"""Launching, following, cancelling and deleting runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from pqdns.analysis.result import Result, result_of
from pqdns.runs.records import Environment, Record, State
from pqdns.scenario.keys import Document
from pqdns_api import launch, progress
from pqdns_api.bodies import DocumentBody, json_body
from pqdns_api.commands import yaml_of
from pqdns_api.jobs import ACTIVE, Job, PlannedCell
from pqdns_api.progress import Progress
from pqdns_api.refusals import conflict
from pqdns_api.service import Served
from pqdns_api.summaries import RunSummary

router = APIRouter(prefix="/api/runs", tags=["runs"])


class Accepted(Record):
    id: str
    state: State


class Axis(Record):
    name: str
    #: In the order written.
    values: list[Any]


class Setup(Record):
    """What a run was asked to do, and where it did it."""

    scenario: dict[str, Any]
    yaml: str
    axes: list[Axis]
    backend: str
    #: Null until it has begun.
    environment: Environment | None


def accepted(job: Job, response: Response, collection: str) -> Accepted:
    response.headers["Location"] = f"{collection}/{job.id}"
    return Accepted(id=job.id, state="queued")


@router.get("")
def list_runs(service: Served) -> list[RunSummary]:
    """Newest first. A run that cannot be read is `damaged`, with the reason."""
    return service.library.summaries()


@router.post(
    "", status_code=202, openapi_extra=json_body({"$ref": "#/components/schemas/Scenario"})
)
def launch_run(service: Served, scenario: DocumentBody, response: Response) -> Accepted:
    """Queues a scenario. With `Content-Type: application/yaml` the body is a scenario file."""
    return accepted(launch.submit(scenario, service), response, router.prefix)


@router.get("/{id}")
def get_run(service: Served, id: str) -> Result:
    """What `pqdns show --json` prints. A damaged run is a 409."""
    if job := service.library.waiting(id):
        return Result(
            path=str(service.config.runs / id),
            cells=[],
            unfinished=[cell.id for cell in job.cells],
            **job.model_dump(
                include={"id", "state", "reason", "name", "description", "created", "rounds"}
            ),
        )
    with service.library.reading(id) as run:
        return result_of(run)


@router.get("/{id}/setup")
def get_setup(service: Served, id: str) -> Setup:
    if job := service.library.waiting(id):
        return _setup(job.request, job.cells, service.config.backend, None)
    with service.library.reading(id) as run:
        manifest = run.manifest
        cells = [PlannedCell(id=cell.id, settings=cell.settings) for cell in manifest.cells]
        return _setup(manifest.scenario, cells, manifest.backend, manifest.environment)


def _setup(
    scenario: Document, cells: list[PlannedCell], backend: str, environment: Environment | None
) -> Setup:
    axes: dict[str, dict[str, Any]] = {}
    for cell in cells:
        for name, value in cell.settings.items():
            axes.setdefault(name, {})[repr(value)] = value
    return Setup(
        scenario=scenario,
        yaml=yaml_of(scenario),
        axes=[Axis(name=name, values=list(values.values())) for name, values in axes.items()],
        backend=backend,
        environment=environment,
    )


@router.get("/{id}/progress")
def get_progress(service: Served, id: str) -> Progress:
    """Reads no table, so it is cheap enough to ask for every second."""
    job = service.library.job(id)
    live = progress.of_job(job, service.queue) if job else None
    if live and service.library.waiting(id):
        return live
    with service.library.reading(id) as run:
        return progress.of_run(run, live)


@router.post("/{id}/cancel", status_code=202)
def cancel_run(service: Served, id: str) -> Progress:
    """Finished cells are kept."""
    job = service.library.job(id)
    if job is None or job.state not in ACTIVE:
        state = get_progress(service, id).state
        if state == "running":
            raise conflict(f"{id} was not started by this service; stop it where it was started")
        raise conflict(f"{id} has ended: it is {state}")
    service.queue.cancel(job)
    return get_progress(service, id)


@router.post("/{id}/rerun", status_code=202)
def rerun(
    service: Served,
    id: str,
    response: Response,
    capture: Annotated[bool, Query(description="Keep pcaps this time.")] = False,
) -> Accepted:
    """Queues it as a new run, with the settings that it had, even where defaults have changed."""
    changes = {"capture": True} if capture else {}
    if job := service.library.waiting(id):
        return accepted(launch.submit(job.request | changes, service), response, router.prefix)
    with service.library.reading(id) as run:
        return accepted(launch.rerun(run, changes, service), response, router.prefix)


@router.delete("/{id}", status_code=204, response_class=Response)
def delete_run(service: Served, id: str) -> None:
    """For good. One that is queued or running must be cancelled first."""
    service.library.delete(id)
