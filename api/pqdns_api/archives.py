"""Takes in a run from anyone, if every view of it can be made."""

from pathlib import Path

import polars as pl

from pqdns import archive
from pqdns.analysis.chain import chain
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.runs import layout, transfer
from pqdns.runs.reader import Damaged, Run, read_record
from pqdns.runs.records import Manifest
from pqdns.runs.tables import TABLES
from pqdns_api.config import LIMITS


def adopt(file: Path, runs: Path) -> Manifest:
    limits = archive.Limits(LIMITS.archive_unpacked_bytes, LIMITS.archive_files)
    with file.open("rb") as packed:
        return read_record(Manifest, transfer.adopt(packed, runs, limits, _check) / layout.MANIFEST)


def _check(run: Run) -> None:
    for file in run.folder.glob("cells/*/*/*.parquet"):
        if (file.parent / layout.TRIAL).exists() and _rows(file) > LIMITS.archive_rows:
            raise InputError(f"{file} has over {LIMITS.archive_rows:,} rows")
    try:
        for cell in run.trials:
            for name in TABLES:
                run.require_readable(name, cell)
            counts = [trial.replay.queries for trial in run.trials[cell] if trial.replay]
            counted = run.table("latencies", cell)["count"].cast(float).abs().sum()
            if max(counted, sum(map(abs, counts))) > LIMITS.archive_rows:
                raise InputError(f"{cell} counts over {LIMITS.archive_rows:,} answers")
            chain(run, cell)
        result_of(run)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError):
        raise Damaged(run.folder / layout.MANIFEST, "it does not fit the run's results") from None


def _rows(file: Path) -> int:
    """From its footer: a small file can unpack to more rows than memory holds."""
    try:
        return int(pl.scan_parquet(file, glob=False).select(pl.len()).collect().item())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise Damaged(file, "not its table") from None
