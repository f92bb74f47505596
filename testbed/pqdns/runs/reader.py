"""Opens stored runs. A damaged one is an error, never a smaller result."""

import fcntl
import json
import os
from collections import deque
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeVar

import polars as pl
from pydantic import ValidationError

from pqdns import files
from pqdns.algorithms import has_ladders
from pqdns.errors import InputError, describe, quoted
from pqdns.runs import layout
from pqdns.runs.records import FORMAT_VERSION, CellEntry, Fallbacks, Manifest, Record, Trial
from pqdns.runs.tables import ADDED, REPLAY_TABLES, SERVERS, TABLES

R = TypeVar("R", bound=Record)

LATEST = "latest"
_BATCH_ROWS = 500_000


class Damaged(InputError):
    def __init__(self, file: Path, cause: str) -> None:
        super().__init__(f"this run is damaged: {file}: {cause}")
        self.file = file


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    #: Each cell's finished rounds.
    trials: dict[str, list[Trial]]

    def cell(self, cell: str) -> CellEntry:
        return next(entry for entry in self.manifest.cells if entry.id == cell)

    def of_round(self, cell: str, number: int) -> "Run":
        """A view whose tables hold that round alone."""
        trials = [trial for trial in self.trials[cell] if trial.round == number]
        return Run(self.folder, self.manifest, {cell: trials})

    def table(
        self, name: str, cell: str, only: Container[str] | None = None, where: pl.Expr | bool = True
    ) -> pl.DataFrame:
        """One cell's rows, with the `round` of each. `only` chooses among the other columns."""
        columns = {key: kind for key, kind in TABLES[name].items() if only is None or key in only}
        parts = [pl.DataFrame(schema={"round": pl.Int32} | columns)]
        for file, rows in self._scans(name, cell):
            with _reading(file):
                parts.append(rows.filter(where).select("round", *columns).collect())
        return pl.concat(parts)

    def batches(self, name: str, cell: str) -> Iterator[pl.DataFrame]:
        """`table`, in parts, for one that may not fit in memory."""
        for file, rows in self._scans(name, cell):
            for start in count(0, _BATCH_ROWS):
                with _reading(file):
                    batch = rows.slice(start, _BATCH_ROWS).collect()
                yield batch
                if len(batch) < _BATCH_ROWS:
                    break

    def servers(self, cell: str) -> pl.DataFrame | None:
        """`SERVERS`. The probe's cells have none, and nor have those of release 0.1.0."""
        file = layout.servers_file(self.folder, cell)
        with _reading(file):
            rows = pl.read_parquet(file, glob=False) if file.exists() else None
            return (
                None
                if rows is None
                else rows.select(list(SERVERS)).match_to_schema(pl.Schema(SERVERS))
            )

    def require_readable(self, name: str, cell: str) -> None:
        deque(self.batches(name, cell), maxlen=0)

    def _scans(self, name: str, cell: str) -> Iterator[tuple[Path, pl.LazyFrame]]:
        for trial in self.trials[cell]:
            file = layout.table_file(layout.round_folder(self.folder, cell, trial.round), name)
            if name not in _required(trial) and not file.exists():
                continue
            with _reading(file):
                if trial.checksums.get(name) not in (None, files.crc32(file)):
                    raise Damaged(file, "it has changed since it was written")
                rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
                stored = dict(rows.collect_schema())
            added = {key: TABLES[name][key] for key in ADDED.get(name, ()) if key not in stored}
            if any((stored | added).get(key) != kind for key, kind in TABLES[name].items()):
                raise Damaged(file, "not its table")
            rows = rows.with_columns(pl.lit(None, kind).alias(key) for key, kind in added.items())
            yield file, rows.select(pl.lit(trial.round, pl.Int32).alias("round"), *TABLES[name])


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Damaged(file, getattr(error, "strerror", None) or "not its table") from None


def _required(trial: Trial) -> list[str]:
    """The tables that this round must have."""
    if trial.status != "ok":
        return []
    return [name for name in TABLES if trial.replay or name not in REPLAY_TABLES]


def stored_ids(runs: Path) -> list[str]:
    """Oldest first."""
    manifests = list(runs.glob(f"*/{layout.MANIFEST}"))
    manifests.sort(key=lambda file: (file.parent.name[:15], file.stat().st_mtime_ns))
    return [file.parent.name for file in manifests]


def find(reference: str, runs: Path) -> Path:
    """`reference` is a folder, an id under `runs`, or `latest`."""
    for folder in (Path(reference), runs / reference):
        if os.path.isfile(folder / layout.MANIFEST):  # noqa: PTH113 (never raises)
            return folder.absolute()
    ids = stored_ids(runs)
    if reference == LATEST and ids:
        return runs.absolute() / ids[-1]
    known = f"the newest in {runs} are {', '.join(ids[:-6:-1])}" if ids else f"{runs} has none"
    raise InputError(f"{reference[:200]} is not a run's id or folder; {known}")


def open_run(folder: Path, keep_rounds: bool = True) -> Run:
    """Without `keep_rounds` they are only checked. A thousand take 70 MB."""
    # Before the manifest is read: a writer saves its last state and only then lets go.
    being_written = _is_locked(folder)
    manifest = read_record(Manifest, folder / layout.MANIFEST)
    if manifest.state == "running" and not being_written:
        manifest.state, manifest.reason = "failed", "pqdns was stopped before it finished"
    trials: dict[str, list[Trial]] = {}
    for cell in manifest.cells:
        # Release 0.1.0's sidecars had no guard. A cell without one is as today's default makes it.
        guard = cell.resolved.get("transport") == "tcp-reuse"
        cell.resolved.setdefault("sidecar", {}).setdefault("guard", guard)
        # Nor had they SigTag, which matters only to a cell with ladders.
        has_none = not any(map(has_ladders, cell.algorithm_numbers))
        cell.resolved.setdefault("mtl", {"sigtag": has_none})
        # Nor had it any other software.
        for section in ("resolver", "zones"):
            cell.resolved.setdefault(section, {}).setdefault("software", "knot")
        cell.resolved["resolver"].setdefault("policy", "any")
        cell.resolved.setdefault("adversary", "none")
        # Its paths were as set.
        network = {"profile": "uniform", "burst": "0%", "queue": "unlimited", "crossTraffic": 0}
        cell.resolved["network"] = network | cell.resolved.get("network", {})
        for level in cell.zones:
            cell.resolved["zones"].setdefault(level, {}).setdefault("changes", "none")
        trials[cell.id] = []
        for number in range(1, manifest.rounds + 1):
            file = layout.round_folder(folder, cell.id, number) / layout.TRIAL
            if manifest.state == "done" or file.exists():
                trial = _whole_trial(file, cell.id, number)
                if keep_rounds:
                    trials[cell.id].append(_completed(trial, cell))
    return Run(folder, manifest, trials)


def _whole_trial(file: Path, cell: str, number: int) -> Trial:
    trial = read_record(Trial, file)
    # A round that was copied into another's place would be counted twice.
    if (trial.cell, trial.round) != (cell, number):
        raise Damaged(file, f"it is round {trial.round} of {quoted(trial.cell)}")
    for name in _required(trial):
        if not (table := layout.table_file(file.parent, name)).is_file():
            raise Damaged(table, "missing")
    return trial


def _completed(trial: Trial, cell: CellEntry) -> Trial:
    """Release 0.1.0 stored these two figures only among its counters."""
    if trial.fallbacks is None and (counters := trial.sidecars.get("resolver")):
        trial.fallbacks = Fallbacks.of_sidecar(cell.resolved.get("transport", ""), counters)
    if isinstance(dropped := trial.network.get("serverDrops"), int) and dropped:
        trial.drops = {"servers": dropped}
    return trial


def _is_locked(folder: Path) -> bool:
    try:
        with files.locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def read_record(kind: type[R], file: Path) -> R:
    try:
        data = json.loads(file.read_bytes())
        if kind is Manifest and isinstance(data, dict):
            _require_known(data.get("formatVersion"), file)
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise Damaged(file, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except OSError as error:
        raise Damaged(file, error.strerror or describe(error)) from None
    except (ValueError, RecursionError):
        raise Damaged(file, "not JSON") from None


def _require_known(version: object, file: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise Damaged(file, f"formatVersion: {quoted(version)} is not a version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file}: format version {version} needs a newer pqdns; "
            f"this one reads up to version {FORMAT_VERSION}"
        )
