"""An ordinary run that a study reads and then drops."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pqdns import files, store
from pqdns.backends.kubernetes import resource
from pqdns.backends.kubernetes.api import Api
from pqdns.backends.kubernetes.uploads import local_zones
from pqdns.experiment import run_lock, runner
from pqdns.experiment.cluster_run import Experiment
from pqdns.plan.zones.signer import OnProgress, Progress
from pqdns.runs.reader import Run, open_run
from pqdns.runs.records import Trial
from pqdns.scenario.inputs import STORE, with_references
from pqdns.scenario.matrix import Cell, Scenario


@contextmanager
def temporary_run(scenario: Scenario, progress: Progress, title: str) -> Iterator[Run]:
    observer = StudyObserver(progress, title)
    with ExitStack() as stack:
        if resource.in_platform_pod():
            folder = _on_cluster(scenario, observer, stack)
        else:
            folder = runner.run(scenario, stack.enter_context(files.drafts()), observer)
        yield open_run(folder)


def _on_cluster(scenario: Scenario, observer: "StudyObserver", stack: ExitStack) -> Path:
    """As an Experiment. Its zones and its run stay on the volume until `stack` closes."""
    runs, uploads = (Path(os.environ[name]) for name in ("PQDNS_RUNS", "PQDNS_STORE"))
    references = {}
    for path, flat in local_zones(scenario, observer.say).items():
        references[path] = STORE + (store_id := files.digest(flat))
        if not (uploads / store_id).exists():
            stack.callback((uploads / store_id).unlink, missing_ok=True)
            with flat.open("rb") as zone:
                store.keep(zone, uploads, store_id)
    # The local backend's emulator, so that a study means the same in both places.
    spec = with_references(scenario.document, references) | {
        "kubernetes": {"impairment": "builtin"}
    }
    document = resource.experiment(scenario.study.name, spec)
    # A study starts again in a new pod, so the old pod's Experiment must go with it.
    pod = {"name": os.environ["POD_ID"], "uid": os.environ["POD_UID"]}
    document["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod"} | pod]
    experiment = Experiment(Api(), document, observer)
    with run_lock.released(observer):
        try:
            experiment.follow(runs, len(scenario.cells) * scenario.study.rounds)
        finally:
            experiment.delete()
            if run_id := experiment.status.run:
                stack.callback(shutil.rmtree, runs / run_id, ignore_errors=True)
    experiment.require_done()
    return runs / str(run_id)


@dataclass
class StudyObserver:
    progress: Progress
    title: str
    done: int = 0
    total: int = 0

    def signing(self, what: str) -> OnProgress:
        return self.progress(what)

    def begun(self, folder: Path, queries: int) -> None:
        self.total = queries

    def advanced(self, queries: int) -> None:
        self.done += queries
        self.progress(self.title)(self.done, self.total)

    def stage(self, what: str) -> None:
        self.advanced(0)

    def say(self, line: str) -> None:
        """A study gives its zone's warnings itself."""

    def cell_advanced(self, cell: Cell, share: float) -> None:
        """One bar stands for all the cells."""

    def finished(self, cell: Cell, trial: Trial) -> None:
        """A study shows each cell's status itself."""
