"""The runs that the service knows: those in the folder, those only queued, and shipped ones."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pqdns.analysis.sweeps import axes
from pqdns.errors import InputError, quoted, unknown
from pqdns.runs import layout, shipped, transfer
from pqdns.runs.reader import LATEST, Damaged, Run, open_run, stored_ids
from pqdns_api.config import Config
from pqdns_api.job_queue import Queue
from pqdns_api.jobs import ACTIVE, RUN, Job
from pqdns_api.refusals import conflict, not_found
from pqdns_api.summaries import RunSummary, Summaries

_USUAL_ID = re.compile(r"\d{8}-\d{6}-")


class Library:
    def __init__(self, config: Config, queue: Queue) -> None:
        self._runs, self._queue, self._config = config.runs, queue, config
        self._summaries = Summaries(config.runs, config.state / "summaries.json")
        self._scratch = config.state / "scratch"
        #: The folders of the shipped results that have been opened. They are never listed as runs.
        self._shipped: dict[str, Path] = {}
        self._unpacking = threading.Lock()

    def warm_up(self) -> None:
        threading.Thread(target=self.summaries, name="warm-up", daemon=True).start()

    def is_run(self, name: str) -> bool:
        """One that has lost its manifest is a run still. An empty folder is only a name taken."""
        if not name or name.startswith(".") or "/" in name or not name.isprintable():
            return False
        folder = f"{self._runs}/{name}"
        if os.access(f"{folder}/{layout.MANIFEST}", os.F_OK):
            return True
        with suppress(OSError):
            held = [n for n in os.listdir(folder) if not n.endswith(".draft")]  # noqa: PTH208
            return bool(held and _USUAL_ID.match(name))
        return False

    def summaries(self) -> list[RunSummary]:
        """Newest first."""
        # Before the folder is listed: a job is forgotten only once its run is there.
        jobs = {job.id: job for job in self._queue.jobs() if job.kind == RUN}
        stored = self._summaries.of([n for n in os.listdir(self._runs) if self.is_run(n)])  # noqa: PTH208
        found = {job.id: _summary_of(job, self._config) for job in jobs.values()}
        for summary in stored:
            going = summary.id in jobs and jobs[summary.id].state in ACTIVE
            found[summary.id] = summary.model_copy(update=_GOING) if going else summary
        return sorted(found.values(), key=lambda run: (run.created, run.id), reverse=True)

    def job(self, run_id: str) -> Job | None:
        job = self._queue.get(run_id)
        return job if job and job.kind == RUN else None

    def folder(self, run_id: str) -> Path:
        if run_id in shipped.archives():
            with self._unpacking:
                if run_id not in self._shipped:
                    self._shipped[run_id] = transfer.unpacked(
                        shipped.archive(run_id), Path(tempfile.mkdtemp(dir=self._scratch))
                    )
                return self._shipped[run_id]
        if self.is_run(run_id):
            return self._runs / run_id
        if job := self.job(run_id):
            raise conflict(f"{run_id} has measured nothing: it is {job.state}")
        if run_id == LATEST and (ids := stored_ids(self._runs)):
            return self._runs / ids[-1]
        raise not_found(f"there is no run {quoted(run_id)}")

    def waiting(self, run_id: str) -> Job | None:
        """The job of a run that has no folder to read."""
        job = self.job(run_id)
        return job if job and not self.is_run(run_id) else None

    @contextmanager
    def reading(self, run_id: str, cell: str | None = None) -> Iterator[Run]:
        """Damage that shows while it is read shows in the list from then on."""
        job, folder = self.job(run_id), self.folder(run_id)
        going = job is not None and job.state in ACTIVE
        try:
            try:
                run = open_run(folder)
            except (InputError, OSError) as error:
                raise error if isinstance(error, Damaged) else conflict(str(error)) from None
            # A copied folder's manifest still has the id of the original.
            run.manifest.id = folder.name
            if going:
                run.manifest.state, run.manifest.reason = "running", None
            if cell is not None and cell not in run.trials:
                raise not_found(unknown("cell", cell, list(run.trials)[:20]))
            yield run
        except Damaged as error:
            if error.file.is_relative_to(self._runs / folder.name):
                self._summaries.note_damage(folder.name, str(error))
            raise

    def delete(self, run_id: str) -> None:
        if run_id in shipped.archives():
            raise conflict(f"{run_id} comes with pqdns, and cannot be deleted")
        if job := self.job(run_id):
            self._queue.forget(job)
            with suppress(OSError):
                (self._runs / run_id).rmdir()
            return
        if not self.is_run(run_id):
            raise not_found(f"there is no run {quoted(run_id)}")
        folder = self._runs / run_id
        with suppress(InputError):
            if open_run(folder).manifest.state == "running":
                raise conflict(f"{run_id} is running; stop it first")
        # Gone at once, and never seen half deleted.
        doomed = folder.rename(self._scratch / f"deleted-{run_id}"[:200])
        doomed.unlink() if doomed.is_symlink() else shutil.rmtree(doomed)


#: Until its job has ended, whatever its folder says: the operator lets go of it while restarting.
_GOING = {"state": "running", "reason": None}


def _summary_of(job: Job, config: Config) -> RunSummary:
    return RunSummary(
        backend=config.backend,
        cells=len(job.cells),
        axes=axes(job.cells),
        **job.model_dump(
            include={
                "id",
                "name",
                "description",
                "state",
                "reason",
                "created",
                "finished",
                "rounds",
            }
        ),
    )
