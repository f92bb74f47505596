"""A run's observer that writes what it hears where the service can read it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pqdns_api.jobs import JobFolder

if TYPE_CHECKING:
    from pqdns.plan.zones.signer import OnProgress
    from pqdns.runs.records import Trial
    from pqdns.scenario.matrix import Cell

#: Seldom enough to cost a measurement nothing.
PERIOD_SECONDS = 0.5
MAX_MESSAGES = 50


class Reporter:
    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self._activity = folder.activity()
        self._written = 0.0
        self._done, self._total = 0, 1

    def _write(self, now: bool = True) -> None:
        if now or time.monotonic() - self._written > PERIOD_SECONDS:
            # A full disk is for the run's own writes to report.
            with suppress(OSError):
                self._folder.report(self._activity)
            self._written = time.monotonic()

    def say(self, line: str) -> None:
        self._activity.messages = [*self._activity.messages, line][-MAX_MESSAGES:]
        self._write()

    def signing(self, what: str) -> "OnProgress":
        self._activity.share = None
        self.stage(what)

        def update(done: int, total: int) -> None:
            # A stage's first share may be its only one for a long time.
            first = self._activity.share is None and total > 0
            self._activity.share = done / total if total else None
            self._write(now=first)

        return update

    def begun(self, folder: Path, queries: int) -> None:
        self._total, self._activity.share = max(queries, 1), 0

    def stage(self, what: str) -> None:
        self._activity.stage = what
        self._write()

    def advanced(self, queries: int) -> None:
        self._done += queries
        self._activity.share = min(self._done / self._total, 1)
        self._write(now=False)

    def cell_advanced(self, cell: "Cell", share: float) -> None:
        self._activity.cells[cell.id] = share

    def finished(self, cell: "Cell", trial: "Trial") -> None:
        self._activity.cells.pop(cell.id, None)
        self._write()

    def give_up(self, reason: str) -> None:
        self._activity.error = reason
        self._write()
