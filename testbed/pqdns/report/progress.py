"""Progress on stderr: a live bar at a terminal, and plain lines anywhere else."""

import time
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from pqdns.text import printable

if TYPE_CHECKING:
    from pqdns.plan.zones.signer import OnProgress
    from pqdns.runs.records import Trial
    from pqdns.scenario.matrix import Cell

#: Without a terminal, how often work that has nothing else to say says how far it is.
QUIET_SECONDS = 10


class Display:
    folder: Path | None = None

    def __init__(self, quiet: bool = False, live: bool = True) -> None:
        """Without `live` it leaves the terminal and stderr as they are, for another program's."""
        # Late, since every command imports this module and few show progress.
        from rich.console import Console
        from rich.progress import (
            BarColumn,
            Progress,
            TaskProgressColumn,
            TextColumn,
            TimeElapsedColumn,
        )

        terminal = None if live else False
        self._console = Console(
            stderr=True, highlight=False, quiet=quiet, force_terminal=terminal, force_jupyter=False
        )
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Preparing", total=None)
        self._spoke = time.monotonic() - QUIET_SECONDS + 1

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(printable(line), markup=False, emoji=False, soft_wrap=True)
        self._spoke = time.monotonic()

    def signing(self, what: str) -> "OnProgress":
        def update(done: int, total: int) -> None:
            self._bar.update(self._task, description=printable(what), completed=done, total=total)
            self._keep_in_touch()

        return update

    def begun(self, folder: Path, queries: int) -> None:
        self.folder = folder
        self._bar.reset(self._task, total=queries)
        self.say(f"Run {folder.name}")

    def stage(self, what: str) -> None:
        self._bar.update(self._task, description=what)
        self._keep_in_touch()

    def advanced(self, queries: int) -> None:
        self._bar.advance(self._task, queries)
        self._keep_in_touch()

    def cell_advanced(self, cell: "Cell", share: float) -> None:
        """One bar stands for all the cells."""

    def finished(self, cell: "Cell", trial: "Trial") -> None:
        if self._bar.disable or trial.status != "ok":
            reason = f": {trial.reason}" if trial.reason else ""
            self.say(f"{cell.id}, round {trial.round}: {trial.status}{reason}")

    def _keep_in_touch(self) -> None:
        if self._bar.disable and time.monotonic() - self._spoke > QUIET_SECONDS:
            task = self._bar.tasks[0]
            self.say(f"{task.description} ({task.percentage:.0f}%)")
