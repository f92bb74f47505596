"""Studies of the algorithms. They wait in the same queue as runs."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from pqdns.errors import quoted, unknown
from pqdns.runs.reader import read_record
from pqdns.runs.records import Record, State
from pqdns.scenario import keys
from pqdns.scenario.inputs import STORE
from pqdns.scenario.problems import problem
from pqdns.scenario.schema import written_schema
from pqdns.studies.document import Format
from pqdns_api import downloads, progress, references, studies
from pqdns_api.bodies import DocumentBody, json_body
from pqdns_api.jobs import ACTIVE, RUN, Job
from pqdns_api.refusals import conflict, not_found
from pqdns_api.routes.runs import Accepted, accepted
from pqdns_api.service import Served, Service

router = APIRouter(prefix="/api", tags=["studies"])

_OPTIONS = {"type": "object", "additionalProperties": True, "description": "See /api/study-kinds."}


class StudyKind(Record):
    name: str
    title: str
    description: str
    #: Why this service cannot run it, if it cannot.
    unavailable: str | None
    #: Of its options, less those that name a program.
    json_schema: dict[str, Any]
    defaults: dict[str, Any]
    #: The options that take a reference, each with its kind: `zone`, `traffic` or `run`.
    inputs: dict[str, str]


class StudySummary(Record):
    id: str
    kind: str
    name: str
    state: State
    reason: str | None
    created: datetime
    finished: datetime | None
    options: dict[str, Any]
    #: By reference, the names of the uploads among its options.
    input_names: dict[str, str]


class Study(StudySummary):
    progress: progress.Progress
    #: Null until it is done.
    page: studies.Page | None


def _job(service: Service, study_id: str) -> Job:
    job = service.queue.get(study_id)
    if job is None or job.kind == RUN:
        raise not_found(f"there is no study {quoted(study_id)}")
    return job


def _summary(job: Job) -> StudySummary:
    summary = StudySummary(options=job.request, **dict(job))
    for reference, name in job.input_names.items():
        # The study knew it by its reference, or by its path in the store.
        around = re.split(rf"\S*{reference.removeprefix(STORE)}", summary.reason or "")
        summary.reason = name.join(around) or None
    return summary


@router.get("/study-kinds")
def list_study_kinds() -> list[StudyKind]:
    found = []
    inputs = references.UPLOADS | dict.fromkeys(studies.RUN_KEYS, "run")
    for kind in studies.KINDS.values():
        model = kind.module.Options
        schema = written_schema(model)
        schema["properties"].pop("plugin", None)
        found.append(
            StudyKind(
                name=kind.name,
                title=kind.title,
                description=kind.description,
                unavailable=kind.unavailable,
                json_schema=schema,
                defaults={key: keys.default(model, key) for key in schema["properties"]},
                inputs={key: inputs[key] for key in schema["properties"] if key in inputs},
            )
        )
    return found


@router.post("/study-kinds/{kind}", status_code=202, openapi_extra=json_body(_OPTIONS))
def launch_study(service: Served, kind: str, options: DocumentBody, response: Response) -> Accepted:
    """Queues one, with these options."""
    if kind not in studies.KINDS:
        raise not_found(unknown("study", kind, studies.KINDS))
    chosen = studies.KINDS[kind]
    if cause := chosen.unavailable:
        raise conflict(cause)
    admitted = chosen.admit(options)
    for key in (key for key in studies.RUN_KEYS if admitted.get(key)):
        if not service.library.is_run(admitted[key]):
            raise problem((key,), f"there is no run {quoted(admitted[key])}; give a run's id")
    job = Job(id="", kind=kind, name=chosen.title, created=datetime.now(UTC), request=admitted)
    job.input_names = service.uploads.names_in(admitted)
    return accepted(service.queue.submit(job), response, "/api/studies")


@router.get("/studies")
def list_studies(service: Served) -> list[StudySummary]:
    """Newest first."""
    return [_summary(job) for job in reversed(service.queue.jobs()) if job.kind != RUN]


@router.get("/studies/{id}")
def get_study(service: Served, id: str) -> Study:
    job = _job(service, id).model_copy()
    file = service.queue.folder(id).path / studies.PAGE
    return Study(
        progress=progress.of_job(job, service.queue),
        page=read_record(studies.Page, file) if job.state == "done" else None,
        **dict(_summary(job)),
    )


@router.get("/studies/{id}/plots/{number}", response_class=Response, responses=downloads.FILE)
def get_study_plot(
    service: Served, id: str, number: Annotated[int, Path(ge=0, le=999)]
) -> Response:
    file = studies.plot_file(service.queue.folder(_job(service, id).id).path, number)
    if not file.is_file():
        raise not_found(f"this study has no plot {number}")
    return downloads.exported(file.read_text(encoding="utf-8"), f"{id}-{number}", "svg")


@router.get("/studies/{id}/export", response_class=Response, responses=downloads.FILE)
def export_study(
    service: Served, id: str, form: Annotated[Format, Query(alias="format")] = "csv"
) -> Response:
    job = _job(service, id)
    file = studies.export_file(service.queue.folder(id).path, form)
    if job.state != "done" or not file.is_file():
        raise not_found(f"this study has no {form}: it is {job.state}")
    return downloads.exported(file.read_text(encoding="utf-8"), id, form)


@router.post("/studies/{id}/cancel", status_code=202)
def cancel_study(service: Served, id: str) -> Study:
    job = _job(service, id)
    if job.state not in ACTIVE:
        raise conflict(f"{id} has ended: it is {job.state}")
    service.queue.cancel(job)
    return get_study(service, id)


@router.delete("/studies/{id}", status_code=204, response_class=Response)
def delete_study(service: Served, id: str) -> None:
    service.queue.forget(_job(service, id))
