"""Replays a pellet through the Rust engine, from any host."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path

import polars as pl
from pydantic import Field

from pqdns import jobs, native
from pqdns.host import Host
from pqdns.runs.records import Check, Record
from pqdns.runs.spool import Spool
from pqdns.runs.tables import Columns
from pqdns.scenario.units import MILLISECOND
from pqdns.scenario.workload import Workload
from pqdns.traffic import schedule

ROWS: Columns = {
    "query": pl.Int32,
    "client": pl.Int64,
    "name": pl.String,
    "qtype": pl.String,
    "plannedNs": pl.Int64,
    "startNs": pl.Int64,
    "latencyNs": pl.Int64,
    "rcode": pl.String,
    "error": pl.String,
    "ad": pl.Boolean,
    "tc": pl.Boolean,
    "tcp": pl.Boolean,
    "attempts": pl.Int32,
    "bytes": pl.Int32,
    "port": pl.Int32,
    "id": pl.Int32,
}
ANSWERED = pl.col("rcode").is_in(["NOERROR", "NXDOMAIN"]).fill_null(False)
#: Of the engine's table: about 30,000 queries.
_BATCH_BYTES = 4 << 20

ON_SCHEDULE = "the generator kept its schedule"
#: How late the median query may leave, and how late the 99th percentile.
MEDIAN_SLACK = 5 * MILLISECOND
TAIL_SLACK = 50 * MILLISECOND

#: Hears how many queries have finished since it was last called.
Progress = Callable[[int], None]


class Planned(Record):
    queries: int
    clients: int
    #: From the first query to the last.
    duration_ns: int
    #: Of a pellet for DNS Shotgun: when each burst is due, and how many queries it has.
    bursts: list[tuple[int, int]] = Field(default_factory=list)


def planned(
    pellet: Path,
    workload: Workload,
    seed: int,
    *,
    rate: float | None = None,
    duration: int | None = None,
    skip: int = 0,
    for_shotgun: Path | None = None,
) -> Planned:
    """What `replay` would send. `for_shotgun` is where to write those queries as a pellet."""
    job = schedule.timed(pellet, workload, seed, rate, duration, skip)
    job["output"] = for_shotgun and str(for_shotgun)
    return Planned.model_validate(jobs.call(native.LOAD, "schedule", job))


async def replay(
    host: Host,
    server: str,
    pellet: Path,
    workload: Workload,
    seed: int,
    on_progress: Progress | None = None,
    *,
    rate: float | None = None,
    duration: int | None = None,
    skip: int = 0,
) -> Spool:
    """A row of `ROWS` for each query, in the order sent.

    `rate` and `duration` override the workload's. With a rate, `skip` is how many queries into
    the traffic to begin.
    """
    job = schedule.timed(pellet, workload, seed, rate, duration, skip) | {
        "server": server,
        "timeoutNs": workload.timeout,
        "retries": workload.retries,
        "tcp": workload.protocol == "tcp",
    }
    return await send(host, job, on_progress)


async def send(host: Host, job: jobs.Job, on_progress: Progress | None = None) -> Spool:
    """Runs the engine on a job of its own form."""
    program = await host.start("replay", [native.path(native.LOAD), "replay"], talk=True)
    engine = program.process
    assert engine.stdin and engine.stdout
    engine.stdin.write(json.dumps(job).encode() + b"\n")
    finished = 0
    while line := (await engine.stdout.readline()).strip():
        before, finished = finished, json.loads(line)["finished"]
        if on_progress:
            on_progress(finished - before)
    rows = await read_rows(engine.stdout, host.folder)
    await host.finish(program)
    return rows


async def read_rows(table: asyncio.StreamReader, folder: Path) -> Spool:
    """Half a line is a killed engine's, which its caller reports."""
    rows, header = Spool(ROWS, folder), await table.readline()
    while not table.at_eof():
        try:
            text = await table.readexactly(_BATCH_BYTES) + await table.readline()
        except asyncio.IncompleteReadError as end:
            text = end.partial
        if text := text[: text.rfind(b"\n") + 1]:
            schema = pl.Schema(ROWS)
            rows.append(pl.read_csv(header + text, separator="\t", quote_char=None, schema=schema))
    return rows


def schedule_check(rows: pl.LazyFrame) -> Check:
    """A generator that falls behind offers less load than the result would claim."""
    late = pl.col("startNs") - pl.col("plannedNs")
    figures = rows.select(
        median=late.median(),
        tail=late.quantile(0.99, "higher"),
        overloaded=(pl.col("error") == "overload").sum(),
        queries=pl.len(),
    )
    median, tail, overloaded, queries = figures.collect().row(0)
    detail = (
        f"the median query left {median / MILLISECOND:.2f} ms late, "
        f"and the 99th percentile {tail / MILLISECOND:.2f} ms"
    )
    if overloaded:
        detail += f"; it had no socket or buffer for {overloaded} of {queries} queries"
    return Check(
        name=ON_SCHEDULE,
        passed=median <= MEDIAN_SLACK and tail <= TAIL_SLACK and not overloaded,
        detail=detail,
    )
