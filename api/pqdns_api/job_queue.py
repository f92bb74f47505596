"""Runs jobs one at a time, each in a worker process. The queue is on disk, so it outlives us."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from fastapi import HTTPException
from pydantic import ValidationError

from pqdns.errors import describe
from pqdns.processes import ending
from pqdns.runs import layout, writer
from pqdns.runs.records import State
from pqdns_api.config import LIMITS, Config
from pqdns_api.jobs import ACTIVE, RUN, Activity, Job, JobFolder
from pqdns_api.refusals import conflict

#: How long a cancelled worker has to end by itself. A cluster must remove its pods first.
GRACE_SECONDS = {"local": 30, "kubernetes": 300}

log = logging.getLogger(__name__)


class Queue:
    def __init__(self, config: Config, after_job: Callable[["Queue"], None]) -> None:
        self._config, self._after_job = config, after_job
        self._folder = config.state / "jobs"
        self._changed = threading.Condition()
        self._stopping = False
        self._worker: subprocess.Popen[bytes] | None = None
        jobs = []
        for path in self._folder.glob("*/"):
            try:
                jobs.append(JobFolder(path).job())
            except (OSError, ValidationError):
                log.warning("%s is damaged, and is left out of the queue", path)
        self._jobs = {job.id: job for job in sorted(jobs, key=lambda job: job.created)}
        for job in (job for job in jobs if job.state == "running"):
            self._resume(job)

    def _in_cluster(self, job: Job) -> bool:
        return job.kind == RUN and self._config.backend == "kubernetes"

    def _resume(self, job: Job) -> None:
        """A cluster went on without us. A local run that had begun to measure ended with us."""
        if self._in_cluster(job) or not (self._is_stored(job) or job.cancelling):
            job.state = "queued"
        else:
            self._end(job, "cancelled", "it was cancelled")

    def folder(self, job_id: str) -> JobFolder:
        return JobFolder(self._folder / job_id)

    def jobs(self) -> list[Job]:
        """Oldest first."""
        with self._changed:
            return list(self._jobs.values())

    def get(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def needing(self, reference: str) -> Job | None:
        """A job that has not ended, and names this upload."""
        active = (job for job in self.jobs() if job.state in ACTIVE)
        return next((job for job in active if repr(reference) in repr(job.request)), None)

    def ahead_of(self, job_id: str) -> int | None:
        """How many jobs must end before a queued one starts."""
        active = [job for job in self.jobs() if job.state in ACTIVE]
        places = (n for n, job in enumerate(active) if job.id == job_id and job.state == "queued")
        return next(places, None)

    def submit(self, job: Job) -> Job:
        """Gives it its id."""
        with self._changed:
            if sum(other.state == "queued" for other in self._jobs.values()) >= LIMITS.queue:
                message = f"the queue holds {LIMITS.queue} already; wait for one or cancel one"
                raise HTTPException(429, message, {"Retry-After": "30"})
            job.created = datetime.now(UTC)
            self._folder.mkdir(exist_ok=True)
            home = self._config.runs if job.kind == RUN else self._folder
            job.id = writer.reserve(home, job.name, job.created, taken=self._jobs).name
            try:
                self.folder(job.id).save(job)
            except OSError:
                for reserved in (home, self._folder):
                    shutil.rmtree(reserved / job.id, ignore_errors=True)
                raise
            self._jobs[job.id] = job
            self._changed.notify_all()
        return job

    def cancel(self, job: Job) -> None:
        with self._changed:
            # A cluster may hold one that waits here only to be followed again.
            resumes = job.state == "queued" and self.folder(job.id).log.exists()
            if job.state == "queued" and not (resumes and self._in_cluster(job)):
                self._end(job, "cancelled", "it was cancelled before it began")
            elif job.state in ACTIVE and not job.cancelling:
                job.cancelling = True
                self.folder(job.id).save(job)
                if job.state == "running" and self._worker:
                    self._interrupt(self._worker)

    def _interrupt(self, worker: subprocess.Popen[bytes]) -> None:
        assert worker.stdin
        with suppress(OSError, ValueError):
            worker.stdin.write(b"cancel\n")
        timer = threading.Timer(GRACE_SECONDS[self._config.backend], _kill, [worker])
        timer.daemon = True
        timer.start()

    def forget(self, job: Job) -> None:
        with self._changed:
            if job.state in ACTIVE:
                raise conflict(f"{job.id} is {job.state}; cancel it first")
            self._jobs.pop(job.id, None)
            shutil.rmtree(self.folder(job.id).path, ignore_errors=True)

    @contextmanager
    def working(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, name="queue", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._changed:
                self._stopping = True
                self._changed.notify_all()
                if self._worker:
                    _kill(self._worker)
            thread.join()

    def _next(self) -> Job | None:
        return next((job for job in self._jobs.values() if job.state == "queued"), None)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._next())
                if self._stopping or (job := self._next()) is None:
                    return
                try:
                    worker = self._worker = self._start(job)
                except OSError as error:
                    self._end(job, "failed", describe(error))
                    continue
            assert worker.stdin
            with worker.stdin:
                status = worker.wait()
            with self._changed:
                self._worker = None
                if not self._stopping:
                    self._conclude(job, status)

    def _start(self, job: Job) -> subprocess.Popen[bytes]:
        folder, config = self.folder(job.id), self._config
        job.state = "running"
        folder.save(job)
        folder.report(Activity(started=datetime.now(UTC)))
        argv = [sys.executable, "-P", "-m", "pqdns_api.worker", folder.path, config.runs]
        with folder.log.open("wb") as output:
            return subprocess.Popen(
                [*map(str, argv), config.backend],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
                start_new_session=True,
            )

    def _conclude(self, job: Job, status: int) -> None:
        if status == 0:
            return self._end(job, "done", None)
        if job.cancelling:
            return self._end(job, "cancelled", "it was cancelled")
        folder = self.folder(job.id)
        if (reason := folder.activity().error) is None:
            reason = f"its process ended {ending(status)}"
            with suppress(OSError):
                log.error("%s: %s\n%s", job.id, reason, folder.log.read_text(errors="replace"))
        self._end(job, "failed", reason)

    def _is_stored(self, job: Job) -> bool:
        return job.kind == RUN and (self._config.runs / job.id / layout.MANIFEST).exists()

    def _end(self, job: Job, state: State, reason: str | None) -> None:
        job.reason, job.finished, job.state = reason, datetime.now(UTC), state
        self._after_job(self)
        if self._is_stored(job):
            return self.forget(job)
        try:
            self.folder(job.id).save(job)
        except OSError as error:
            log.error("%s: %s", job.id, describe(error))


def _kill(worker: subprocess.Popen[bytes]) -> None:
    """With whatever it started, which is in its process group."""
    if worker.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)
