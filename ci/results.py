"""Measures the shipped results again, and packs them into scenarios/results. `make results`."""

import argparse
import gzip
import io
import os
import socket
import subprocess
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import polars as pl

import pqdns
from pqdns.analysis import query_rows
from pqdns.analysis.notes import BUSY
from pqdns.analysis.result import result_of
from pqdns.runs import layout, shipped
from pqdns.runs.reader import Run, open_run
from pqdns.runs.records import Shipped
from pqdns.runs.tables import TABLES
from pqdns.scenario.inputs import BUILTIN

CHECKOUT = Path(__file__).resolve().parent.parent
RESULTS = "scenarios/results"


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", "-C", CHECKOUT, *arguments], text=True).strip()


def parquet(rows: pl.DataFrame) -> bytes:
    """Not compressed: the archive does better, since the files repeat one another."""
    rows.write_parquet(data := io.BytesIO(), compression="uncompressed", statistics=False)
    return data.getvalue()


def files_of(run: Run, commit: str) -> Iterator[tuple[Path, bytes]]:
    """Every table whole but `packets`, which keeps the queries that the dashboard offers first."""
    manifest, machine = run.manifest, run.manifest.environment
    origin = (
        f"measured on {manifest.created:%Y-%m-%d}, on {machine.cores} cores of {machine.cpu}, "
        f"at commit {commit[:7]}"
    )
    marks = {"id": BUILTIN + manifest.name, "shipped": Shipped(commit=commit, origin=origin)}
    yield run.folder / layout.MANIFEST, manifest.model_copy(update=marks).model_dump_json().encode()
    for file in sorted(run.folder.glob(f"{layout.INPUTS}/**/*")):
        yield from [(file, file.read_bytes())] if file.is_file() else []
    for cell in run.trials:
        if (servers := run.servers(cell)) is not None:
            yield layout.servers_file(run.folder, cell), parquet(servers)
    picked = {
        cell: {query_rows.pick(queries, which) for which in get_args(query_rows.Pick)}
        for cell in run.trials
        for queries in [run.table("queries", cell)]
    }
    rounds = {
        layout.round_folder(run.folder, cell, trial.round): trial.model_copy(deep=True)
        for cell, trials in run.trials.items()
        for trial in trials
    }
    # Table by table, since like files side by side compress best.
    for name in TABLES:
        for folder, trial in rounds.items():
            if not (file := layout.table_file(folder, name)).exists():
                continue
            rows = run.of_round(trial.cell, trial.round).table(name, trial.cell).drop("round")
            if name == "packets":
                kept = [own[1] for own in picked[trial.cell] if own and own[0] == trial.round]
                rows = rows.filter(pl.col("query").is_in(kept))
            trial.checksums[name] = zlib.crc32(data := parquet(rows))
            yield file, data
    for folder, trial in rounds.items():
        yield folder / layout.TRIAL, trial.model_dump_json().encode()


def pack(run: Run, commit: str, folder: Path) -> Path:
    result = result_of(run)
    if not result.sound or any(BUSY in cell.notes for cell in result.cells):
        raise SystemExit(f"{run.folder} has a cell that is not sound, or the machine was busy")
    private = [
        str(CHECKOUT),
        str(run.folder.parent),
        f"{Path.home()}/",
        f'"{socket.gethostname()}"',
    ]
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as members:
        for file, data in files_of(run, commit):
            for text in (text for text in private if text.encode() in data):
                raise SystemExit(f"{file} names {text}, which is this machine's")
            member = tarfile.TarInfo(f"{BUILTIN}{result.name}/{file.relative_to(run.folder)}")
            member.size = len(data)
            members.addfile(member, io.BytesIO(data))
    folder.mkdir(exist_ok=True)
    target = folder / (result.name + shipped.SUFFIX)
    target.write_bytes(gzip.compress(packed.getvalue(), mtime=0))
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help="by default, those that have a result now")
    names = parser.parse_args().scenarios or list(shipped.archives())
    if os.environ.get("PQDNS_NATIVE") or git("status", "--porcelain", "--", f":!{RESULTS}"):
        raise SystemExit("A result names its commit: commit your changes, and unset PQDNS_NATIVE.")
    commit = git("rev-parse", "HEAD")
    for name in names:
        run = open_run(pqdns.run(BUILTIN + name.removeprefix(BUILTIN)).path)
        file = pack(run, commit, CHECKOUT / RESULTS)
        print(f"{file.relative_to(CHECKOUT)}: {file.stat().st_size / 1000:,.0f} kB")


if __name__ == "__main__":
    main()
