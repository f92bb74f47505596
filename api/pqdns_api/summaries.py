"""A line about each run, kept so that a list need not open a thousand of them."""

import hashlib
import os
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, ValidationError

from pqdns import __version__
from pqdns.analysis.sweeps import axes
from pqdns.errors import InputError, describe
from pqdns.runs import layout
from pqdns.runs.reader import Damaged, Run, open_run
from pqdns.runs.records import BY_SEVERITY, FORMAT_VERSION, Record, State, Status
from pqdns.runs.writer import save_record

#: Each list looks at every manifest, and at all the files of this many runs, in turn.
INSPECTED = 10
_PARQUET_END = b"PAR1"


class RunSummary(Record):
    id: str
    name: str
    description: str = ""
    state: Literal[State, "damaged"]
    reason: str | None = None
    created: datetime
    finished: datetime | None = None
    backend: str | None = None
    rounds: int = 0
    cells: int = 0
    #: Of `cells` times `rounds`.
    finished_rounds: int = 0
    #: How many of the cells with a finished round have each. Empty for a while if many
    #: runs have just appeared.
    statuses: dict[Status, int] = Field(default_factory=dict)
    axes: list[str] = Field(default_factory=list)


class _Entry(Record):
    summary: RunSummary
    manifest: str
    #: Empty if only its manifest has been read.
    files: str = ""


class _Labelled(Record):
    settings: dict[str, Any]


class _Head(Record):
    """Any other manifest is not for a glance."""

    format_version: Annotated[int, Field(le=FORMAT_VERSION)]
    name: str
    description: str
    state: Literal["done"]
    created: AwareDatetime
    finished: datetime | None
    backend: str
    rounds: int
    cells: list[_Labelled]


class _Saved(Record):
    version: str
    entries: dict[str, _Entry]


def status_of(run: Run, cell: str) -> Status | None:
    return max((trial.status for trial in run.trials[cell]), key=BY_SEVERITY.index, default=None)


def _stamp(file: str) -> str:
    try:
        found = os.stat(file)  # noqa: PTH116 (a Path for each of a thousand would be half the time)
    except OSError:
        return ""
    return f"{found.st_ino} {found.st_size} {found.st_ctime_ns}"


def _files(folder: Path) -> list[str]:
    return sorted(
        file.path
        for cell in _folders_in(str(folder / "cells"))
        for round_folder in _folders_in(cell)
        for file in _entries(round_folder)
        if file.name.endswith((".parquet", layout.TRIAL))
    )


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _folders_in(folder: str) -> list[str]:
    return [entry.path for entry in _entries(folder) if entry.is_dir()]


def _digest(files: list[str]) -> str:
    return hashlib.sha256(" ".join(map(_stamp, files)).encode()).hexdigest()[:16]


def _summarise(folder: Path, files: list[str]) -> RunSummary:
    run = open_run(folder)
    manifest = run.manifest
    # A round that is being written, or never was, has no `trial.json` yet.
    whole = {file.rpartition("/")[0] for file in files if file.endswith(layout.TRIAL)}
    for file in files:
        if file.endswith(".parquet") and file.rpartition("/")[0] in whole:
            with Path(file).open("rb") as table:
                table.seek(max(table.seek(0, os.SEEK_END) - len(_PARQUET_END), 0))
                if table.read() != _PARQUET_END:
                    raise Damaged(Path(file), "not its table")
    return RunSummary(
        id=folder.name,
        cells=len(manifest.cells),
        finished_rounds=sum(map(len, run.trials.values())),
        statuses=Counter(filter(None, (status_of(run, cell) for cell in run.trials))),
        axes=axes(manifest.cells),
        **manifest.model_dump(
            include={"name", "description", "state", "reason", "finished", "backend", "rounds"}
        ),
        created=manifest.created.astimezone(UTC),
    )


def _damaged(folder: Path, reason: str) -> RunSummary:
    try:
        created = datetime.strptime(folder.name[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        created = datetime.fromtimestamp(0, UTC)
    reason = reason.replace(f"{folder}/", "")
    return RunSummary(
        id=folder.name, name=folder.name, state="damaged", reason=reason, created=created
    )


def _glance(folder: Path) -> RunSummary | None:
    """What a finished run's manifest says, which takes a hundredth of the time."""
    try:
        head = _Head.model_validate_json((folder / layout.MANIFEST).read_bytes())
    except (OSError, ValidationError):
        return None
    facts = dict(head) | {"id": folder.name, "cells": len(head.cells), "axes": axes(head.cells)}
    return RunSummary(finished_rounds=len(head.cells) * head.rounds, **facts)


class Summaries:
    def __init__(self, runs: Path, file: Path) -> None:
        self._runs, self._file = runs, file
        self._lock = threading.Lock()
        #: In the order in which their files were last looked at.
        self._entries: dict[str, _Entry] = {}
        self._unsaved = self._catching_up = False
        with suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(file.read_bytes())
            self._entries = saved.entries if saved.version == __version__ else {}

    def _manifest_stamp(self, run_id: str) -> str:
        return _stamp(f"{self._runs}/{run_id}/{layout.MANIFEST}")

    def of(self, ids: list[str]) -> list[RunSummary]:
        with self._lock:
            stamps = {run_id: self._manifest_stamp(run_id) for run_id in ids}
            # A run that is killed changes no file.
            self._entries = {
                run_id: entry
                for run_id, entry in self._entries.items()
                if entry.manifest == stamps.get(run_id) and entry.summary.state != "running"
            }
            new = sorted(stamps.keys() - self._entries.keys(), reverse=True)
            for run_id in [*new, *self._entries][:INSPECTED]:
                self._inspect(run_id)
            for run_id in new[INSPECTED:]:
                if summary := _glance(self._runs / run_id):
                    self._entries[run_id] = _Entry(summary=summary, manifest=stamps[run_id])
                else:
                    self._inspect(run_id)
            if self._glanced() and not self._catching_up:
                self._catching_up = True
                threading.Thread(target=self._catch_up, name="summaries", daemon=True).start()
            elif not self._catching_up:
                self._save()
            return [self._entries[run_id].summary for run_id in ids]

    def _glanced(self) -> str | None:
        return next((run_id for run_id, entry in self._entries.items() if not entry.files), None)

    def _catch_up(self) -> None:
        while True:
            # Lets a request have the lock.
            time.sleep(0.001)
            with self._lock:
                if (run_id := self._glanced()) is None:
                    self._catching_up = False
                    return self._save()
                self._inspect(run_id)

    def _save(self) -> None:
        if self._unsaved:
            self._unsaved = False
            with suppress(OSError):
                save_record(self._file, _Saved(version=__version__, entries=self._entries))

    def _inspect(self, run_id: str) -> _Entry:
        folder, stamp = self._runs / run_id, self._manifest_stamp(run_id)
        files = _files(folder)
        digest, entry = _digest(files), self._entries.pop(run_id, None)
        if entry is None or (entry.manifest, entry.files) != (stamp, digest):
            try:
                summary = _summarise(folder, files)
            except (InputError, OSError, ValueError, OverflowError) as error:
                summary = _damaged(folder, describe(error))
            entry = _Entry(summary=summary, manifest=stamp, files=digest)
            self._unsaved |= summary.state != "running"
        self._entries[run_id] = entry
        return entry

    def note_damage(self, run_id: str, reason: str) -> None:
        """For what only reading a whole table shows. It holds until a file changes."""
        with self._lock:
            self._inspect(run_id).summary = _damaged(self._runs / run_id, reason)
            self._unsaved = True
