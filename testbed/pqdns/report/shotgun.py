"""A stored run as DNS Shotgun's JSON, for Shotgun's own plotting tools.

There is a file for each round of each sound cell. As in Shotgun's own, a query counts in the second
in which it was sent, and the last bucket of `latency` holds those with no reply. A time is rounded
to the millisecond and includes retries, so `timeout_ms` is the client's whole wait, or more if a
TCP retry took longer. A round that Shotgun sent gives its own JSON, less the padding.
"""

import math
from collections import Counter

import numpy as np
import numpy.typing as npt
import polars as pl

from pqdns.analysis.packets import OUTBOUND, PEER_PORT, SYN, UPSTREAM
from pqdns.errors import Failure, InputError
from pqdns.runs import layout, shipped, shotgun
from pqdns.runs.reader import Damaged, Run
from pqdns.runs.records import Replay, Trial
from pqdns.runs.shotgun import Results, Stats
from pqdns.scenario.units import MILLISECOND, SECOND
from pqdns.scenario.workload import Workload

#: Each has a whole histogram, so a round of over an hour gets longer periods than Shotgun's second.
MAX_PERIODS = 3600

#: Unix milliseconds, ascending.
Times = npt.NDArray[np.int64]


def files(run: Run) -> dict[str, str]:
    """By name, a file for each round of each sound cell. The tools label a line with that name."""
    shipped.require_whole(run.manifest, "packets")
    found = {}
    for cell, trials in run.trials.items():
        for trial in trials if all(trial.status == "ok" for trial in trials) else ():
            name = cell if run.manifest.rounds == 1 else f"{cell}-round-{trial.round}"
            found[f"{name}.json"] = _of_round(run, trial).model_dump_json()
    if not found:
        raise InputError("this run has no sound cell to export")
    return found


def _of_round(run: Run, trial: Trial) -> Results:
    if trial.replay and trial.replay.engine == "shotgun":
        file = layout.round_folder(run.folder, trial.cell, trial.round) / "client" / shotgun.FILE
        try:
            return _without_padding(shotgun.read(file), trial.replay)
        except Failure as error:
            raise Damaged(file, str(error)) from None
    own = run.of_round(trial.cell, trial.round)
    workload = Workload.model_validate(run.cell(trial.cell).resolved["workload"])
    patience = workload.timeout * (workload.retries + 1)
    queries = own.table("queries", trial.cell, ("startNs", "latencyMs", "rcode"))
    segments = own.table("packets", trial.cell, where=~UPSTREAM & (pl.col("protocol") == "tcp"))
    return of_queries(queries, segments, patience)


def _without_padding(results: Results, replay: Replay) -> Results:
    """The tools divide by the whole time, so the pellet's silent ends would lower their rate."""
    start = replay.start_ns // MILLISECOND
    end = start + math.ceil(replay.seconds * SECOND / MILLISECOND)
    busy = [index for index, period in enumerate(results.stats_periodic) if period.requests]
    periods = results.stats_periodic = results.stats_periodic[busy[0] : busy[-1] + 1]
    first, last, total = periods[0], periods[-1], results.stats_sum
    total.since_ms = first.since_ms = min(max(first.since_ms, start), first.until_ms - 1)
    total.until_ms = last.until_ms = max(min(last.until_ms, end), last.since_ms + 1)
    return results


def of_queries(queries: pl.DataFrame, packets: pl.DataFrame, patience_ns: int) -> Results:
    """`patience_ns` is how long a client waits in all. A TCP retry can take it past that."""
    replied = pl.col("rcode").is_not_null()
    rows = queries.select(
        "rcode",
        ms=pl.col("startNs") // MILLISECOND,
        bucket=pl.when(replied).then(pl.col("latencyMs").round().cast(pl.Int64)),
    ).sort("ms")
    slowest = rows.select(pl.max("bucket")).item() or 0
    timeout = max(math.ceil(patience_ns / MILLISECOND), slowest + 1)
    rows = rows.with_columns(pl.col("bucket").fill_null(timeout))
    starts = rows["ms"].to_numpy()
    ends = np.sort(starts + rows["bucket"].to_numpy())
    tried, opened, closed, failed = _connections(packets)

    def stats(since: int, until: int) -> Stats:
        def within(times: Times) -> int:
            return int(np.searchsorted(times, until) - np.searchsorted(times, since))

        before = int(np.searchsorted(starts, since))
        own = rows.slice(before, within(starts))
        rcodes: Counter[str] = Counter()
        for rcode, count in own["rcode"].drop_nulls().value_counts().iter_rows():
            key = f"rcode_{rcode.lower()}"
            rcodes[key if key in Stats.model_fields else "rcode_other"] += count
        return Stats(
            since_ms=since,
            until_ms=until,
            requests=len(own),
            ongoing=before - int(np.searchsorted(ends, since)),
            answers=rcodes.total(),
            conn_active=int(np.searchsorted(opened, until) - np.searchsorted(closed, until)),
            conn_handshakes=within(tried),
            conn_handshakes_failed=within(failed),
            latency=np.bincount(own["bucket"].to_numpy(), minlength=timeout + 1).tolist(),
            **rcodes,
        )

    first, last = int(starts[0]), int(max([starts[-1], *tried[-1:]])) + 1
    interval = 1000 * math.ceil((last - first) / 1000 / MAX_PERIODS)
    return Results(
        version=shotgun.VERSION,
        stats_interval_ms=interval,
        timeout_ms=timeout,
        discarded=0,
        stats_sum=stats(first, last),
        stats_periodic=[stats(at, min(at + interval, last)) for at in range(first, last, interval)],
    )


def _connections(packets: pl.DataFrame) -> tuple[Times, Times, Times, Times]:
    """When the clients' connections were tried, opened and closed, and the failed ones tried."""
    asks, flags, ms = ~OUTBOUND, pl.col("tcpFlags"), pl.col("sentNs") // MILLISECOND
    own = packets.filter(~UPSTREAM, protocol="tcp").with_columns(port=PEER_PORT)
    # A port can serve one connection after another.
    begins = asks & SYN & pl.struct("src", "port", "tcpSeq").is_first_distinct()
    own = own.with_columns(begins=begins).with_columns(n=pl.col("begins").cum_sum().over("port"))
    each = (
        own.filter(pl.col("n") > 0)
        .group_by("port", "n")
        .agg(
            tried=ms.min(),
            opened=ms.filter(SYN & ~asks).min(),
            closed=ms.filter(flags.str.contains("[FR]")).min(),
        )
    )
    good, failed = each.drop_nulls("opened"), each.filter(pl.col("opened").is_null())
    times = (each["tried"], good["opened"], good["closed"], failed["tried"])
    tried, opened, closed, refused = (column.drop_nulls().sort().to_numpy() for column in times)
    return tried, opened, closed, refused
