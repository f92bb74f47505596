"""A finished operator's report, ranked again under other limits. Nothing is measured or stored."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from pqdns.errors import InputError, quoted
from pqdns.studies import document
from pqdns.studies.report import Report, ranked, stored, view
from pqdns.studies.report.evidence import Search
from pqdns.studies.report.limits import ReportLimits
from pqdns.studies.report.ranking import Recommendation
from pqdns_api import downloads, studies
from pqdns_api.refusals import conflict, not_found
from pqdns_api.service import Served, Service

router = APIRouter(prefix="/api/studies/{id}", tags=["studies"])


def _report(service: Service, study_id: str) -> tuple[Report, Search]:
    job = service.queue.get(study_id)
    if job is None or job.kind != "report":
        raise not_found(f"there is no report {quoted(study_id)}")
    if job.state != "done":
        raise conflict(f"this report has no recommendation: it is {job.state}")
    try:
        return stored(studies.export_file(service.queue.folder(job.id).path, "json"))
    except InputError as error:
        raise conflict(str(error)) from None


@router.get("/search")
def get_search(service: Served, id: str) -> Search:
    """What was measured, with each cell and the assumptions."""
    return _report(service, id)[1]


@router.get("/recommendation")
def get_recommendation(service: Served, id: str) -> Recommendation:
    """Under the limits that the report was started with."""
    report, _ = _report(service, id)
    assert report.recommendation
    return report.recommendation


@router.post("/recommendation")
def rank_again(service: Served, id: str, limits: ReportLimits) -> Recommendation:
    """A limit that is left out has its default."""
    recommendation = ranked(_report(service, id)[0], limits).recommendation
    assert recommendation
    return recommendation


@router.post("/export", response_class=Response, responses=downloads.FILE)
def export_under_limits(
    service: Served,
    id: str,
    limits: ReportLimits,
    form: Annotated[document.Format, Query(alias="format")] = "html",
) -> Response:
    report = ranked(_report(service, id)[0], limits)
    with downloads.PLOTTING:
        return downloads.exported(document.export(report, view(report), form), id, form)
