"""From a scenario, or a stored run, to a job in the queue."""

from datetime import UTC, datetime

from pqdns.experiment.duration import expected_seconds
from pqdns.runs import environment
from pqdns.scenario.keys import Document
from pqdns.scenario.matrix import Scenario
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
    scenario = admit(written)
    check_inputs(scenario)
    return service.queue.submit(job_of(scenario, service))
