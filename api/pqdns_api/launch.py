"""From a scenario, or a stored run, to a job in the queue."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from pqdns.experiment.duration import expected_seconds
from pqdns.experiment.repeating import inputs_of, with_old_defaults
from pqdns.runs import environment
from pqdns.runs.reader import Run
from pqdns.scenario.inputs import with_references
from pqdns.scenario.keys import Document
from pqdns.scenario.matrix import Scenario
from pqdns.traffic import packing
from pqdns.traffic.folder import Traffic
from pqdns_api.admission import admit, check_inputs
from pqdns_api.jobs import RUN, Job, PlannedCell
from pqdns_api.service import Service


def job_of(scenario: Scenario, service: Service) -> Job:
    config, study = service.config, scenario.study
    imported = service.uploads.traffic()
    at_once = min(config.parallelism, study.kubernetes.parallelism or config.parallelism)
    cluster = at_once if config.backend == "kubernetes" else None
    return Job(
        id="",
        kind=RUN,
        name=study.name,
        description=study.description,
        created=datetime.now(UTC),
        request=scenario.document,
        rounds=study.rounds,
        cells=[PlannedCell(id=cell.id, settings=cell.labels) for cell in scenario.cells],
        expected_seconds=round(expected_seconds(scenario, environment.cores(), imported, cluster)),
    )


def submit(written: Document, service: Service) -> Job:
    scenario = admit(written, service.config.backend)
    check_inputs(scenario)
    return service.queue.submit(job_of(scenario, service))


def rerun(run: Run, changes: Document, service: Service) -> Job:
    """Inputs that are not among the uploads, or no longer, do not become uploads by this."""
    try:
        with service.uploads.borrowing() as borrow:
            return submit(_scenario_of(run, service, borrow) | changes, service)
    finally:
        service.uploads.drop_borrowed(service.queue.needing)


def _scenario_of(run: Run, service: Service, borrow: Callable[[Path], str]) -> Document:
    """Whatever a path meant where the run was made, it is never opened here."""
    stored = {upload.reference for upload in service.uploads.all()}
    borrowed: dict[str, str] = {}
    for named, copy in inputs_of(run).items():
        if named not in stored:
            with tempfile.TemporaryDirectory(dir=service.scratch) as scratch:
                borrowed[named] = borrow(_as_one_file(copy, Path(scratch)))
    scenario = with_references(run.manifest.scenario, borrowed)
    return with_old_defaults(run, scenario, lambda written: admit(written, service.config.backend))


def _as_one_file(copy: Path, scratch: Path) -> Path:
    if not copy.is_dir():
        return copy
    packing.pack(Traffic.open(copy), packed := scratch / "packed")
    return packed
