"""Creates an Experiment, follows it, and stores its run here."""

import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from pqdns.errors import Failure, InputError
from pqdns.experiment.runner import Observer
from pqdns.remote import resource, uploads
from pqdns.remote.platform import Platform
from pqdns.remote.resource import ExperimentStatus
from pqdns.runs import transfer, writer
from pqdns.runs.records import Trial
from pqdns.scenario import keys
from pqdns.scenario.inputs import with_references
from pqdns.scenario.kubernetes import MAX_PARALLELISM
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Scenario


def run(
    scenario: Scenario, runs: Path, namespace: str | None, observer: Observer, most: int | None
) -> Path | None:
    """Returns the run's folder, or None if it was cancelled before it had one."""
    zones = uploads.local_zones(scenario, observer.say)
    traffic = uploads.local_traffic(scenario)
    writer.prepare(runs)
    platform = Platform(namespace)
    references = {path: uploads.upload(platform, flat) for path, flat in zones.items()}
    references |= {path: uploads.upload_traffic(platform, one) for path, one in traffic.items()}
    for path, reference in references.items():
        observer.say(f"Uploaded {path} as {reference}")
    spec = with_references(scenario.document, references)
    if most:
        spec = keys.with_value(spec, ("kubernetes", "parallelism"), min(most, MAX_PARALLELISM))
    # Expanded again, since a cell whose axis value was a path now has another id.
    follower = _Follower(from_document(spec, scenario.folder), runs, observer)
    experiment = resource.experiment(scenario.study.name, spec)
    name = experiment["metadata"]["name"]
    try:
        try:
            platform.create(experiment)
            observer.say(f"Experiment {name}, in the namespace {platform.namespace}")
            follower.follow(platform, name)
        except KeyboardInterrupt:
            observer.say("Cancelling. Finished cells are kept.")
            follower.status = platform.status(name) or follower.status
            platform.delete(name)
        status = follower.status
        folder = fetch(platform, status.run, runs) if status.run else None
        platform.delete(name)
    except (Failure, KeyboardInterrupt) as error:
        where, run_id = f"--namespace={platform.namespace}", follower.status.run
        raise Failure(
            f"{error if isinstance(error, Failure) else 'interrupted again'}\n"
            f"To see whether it goes on, run: kubectl get experiment {name} {where}"
            + (f"\nTo bring its run back, run: pqdns fetch {run_id} {where}" if run_id else "")
        ) from None
    if status.phase == "Refused":
        raise InputError(status.message)
    if status.phase == "Failed" and folder is None:
        raise Failure(status.message)
    return folder


@dataclass
class _Follower:
    scenario: Scenario
    runs: Path
    observer: Observer
    status: ExperimentStatus = field(default_factory=ExperimentStatus)

    def follow(self, platform: Platform, name: str) -> None:
        with closing(platform.statuses(name)) as statuses:
            for status in statuses:
                before, self.status = self.status, status
                self._show(before, status)
                if status.phase in resource.ENDED:
                    return

    def _show(self, before: ExperimentStatus, status: ExperimentStatus) -> None:
        cells = {cell.id: cell for cell in self.scenario.cells}
        if status.run and not before.run:
            self.observer.begun(self.runs / status.run, len(cells) * self.scenario.study.rounds)
        if status.phase not in (*resource.ENDED, "Pending"):
            self.observer.stage(status.message)
        if newly := status.finished_rounds - before.finished_rounds:
            self.observer.advanced(newly)
        for ended in (r for r in status.latest if r not in before.latest):
            trial = Trial(seed=0, side_by_side=0, **dict(ended))
            if ended.cell in cells:
                self.observer.finished(cells[ended.cell], trial)


def fetch(platform: Platform, run_id: str, runs: Path) -> Path:
    with tempfile.TemporaryFile(dir=runs) as packed:
        platform.download(run_id, packed)
        packed.seek(0)
        try:
            return transfer.adopt(packed, runs, transfer.RUN)
        except InputError as error:
            raise Failure(f"could not fetch the run {run_id}: {error}") from None
