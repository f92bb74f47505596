"""The memory and the analysis time of a long replay at 2,000 queries a second.

Nothing is sent at that rate. A short, slow replay is run, and its trace is copied side by side and
end to end, under other names. That is then read, stored and summed up as a run's is.
"""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from cost import measure

import pqdns
from pqdns.analysis.packets import CLIENT, RESOLVER
from pqdns.analysis.result import result_of
from pqdns.analysis.trace import Overlap, Reader
from pqdns.backends.emulator import texts_of
from pqdns.backends.local.links import read_trace
from pqdns.experiment.recording import tabulate
from pqdns.experiment.workloads.traffic import totals
from pqdns.node import replay
from pqdns.runs.reader import Run, open_run
from pqdns.runs.spool import count
from pqdns.runs.tables import PACKETS
from pqdns.runs.writer import RunWriter
from pqdns.scenario.units import MILLISECOND, SECOND
from pqdns.studies.capacity.replays import traffic_zones

RATE, MAX_MEGABYTES, MAX_TIME = 2000, 2000, 11
#: Of the replay that is copied.
SAMPLE_RATE, SAMPLE_SECONDS = 100, 20


def run(folder: Path, rate: int, seconds: int, domains: int) -> Run:
    generated = {"domains": domains, "rate": rate, "duration": f"{seconds}s"}
    workload = {"traffic": "builtin:zipf", "generated": generated}
    scenario = {"name": "long", "algorithm": "ml-dsa-44", "workload": workload}
    stored = open_run(Path(pqdns.run(scenario, runs=folder).path))
    [[trial]] = stored.trials.values()
    if trial.status != "ok":
        raise SystemExit(f"the replay is {trial.status}: {trial.reason}")
    return stored


def copy(rows: pl.DataFrame, number: int) -> pl.DataFrame:
    """Each copy has its own names, and among those at the same time its own servers and ports."""
    later, beside = divmod(number, RATE // SAMPLE_RATE)
    shift = later * SAMPLE_SECONDS * SECOND + beside * MILLISECOND
    ends = pl.col("^(src|dst)$")
    return rows.with_columns(
        pl.col("^(sentNs|deliveredNs|startNs)$") + shift,
        pl.col("^(name|qname)$").str.strip_prefix(".") + f"copy{number}.",
        pl.col("^(port|srcPort|dstPort)$") + 65536 * beside,
        pl.col("^tcpSeq$") + later,
        pl.when(ends.is_in([CLIENT, RESOLVER])).then(ends).otherwise(ends + f"-{beside}"),
    )


def hosts_of(sample: Run) -> dict[str, list[str]]:
    """The name servers of each zone."""
    zones = traffic_zones(sample, sample.manifest.cells[0])
    return {origin: zones.name_servers(origin) for origin in zones.by_origin}


def enlarge(sample: Run, seconds: int, folder: Path) -> None:
    """Writes what the link emulator and the replay engine would have."""
    [cell] = sample.trials
    packets = sample.table("packets", cell)
    asked = packets.filter(src=CLIENT, protocol="udp").unique("query", keep="first")
    queries = sample.table("queries", cell).join(asked, "query", "left")
    queries = queries.with_columns(
        latencyNs=pl.col("latencyMs") * MILLISECOND, ad="validated", port="srcPort", id="dnsId"
    )
    rows = pl.DataFrame(queries.to_dicts(), replay.ROWS, strict=False)
    (folder / "hosts").write_text(json.dumps(hosts_of(sample)))
    width = RATE // SAMPLE_RATE
    with (folder / "trace").open("wb") as trace, (folder / "rows").open("wb") as table:
        for part in range(seconds // SAMPLE_SECONDS):
            numbers = range(part * width, (part + 1) * width)
            sent = pl.concat(copy(packets.select(list(PACKETS)), n) for n in numbers)
            sent = sent.sort(pl.coalesce("deliveredNs", "sentNs"))
            sent.write_csv(trace, include_header=not part)
            own = pl.concat(copy(rows, n) for n in numbers).sort("startNs")
            own = own.with_columns(query=pl.int_range(pl.len()) + part * len(own))
            own.write_csv(table, include_header=not part, separator="\t", quote_style="never")


async def analyse(sample: Run, folder: Path) -> dict[str, float]:
    """In place of the sample's own tables."""
    began, [(cell, [trial])] = time.process_time(), sample.trials.items()
    engine = await asyncio.create_subprocess_exec("cat", folder / "rows", stdout=-1)
    assert engine.stdout and trial.replay
    rows = await replay.read_rows(engine.stdout, folder)
    await engine.wait()
    delay = int((sample.cell(cell).configured_links[CLIENT].delay_ms or 0) * MILLISECOND)
    hosts = json.loads((folder / "hosts").read_text())

    def name_servers(origin: str) -> list[str]:
        own, mark, number = origin.rpartition("copy")
        return [host + mark + number for host in hosts.get(own, ())]

    reader = Reader(
        rows.batches(), Overlap(lambda name, _: [name], name_servers, delay, 10 * SECOND)
    )
    with (folder / "trace").open("rb") as trace:
        texts = texts_of(trace, 0, (folder / "trace").stat().st_size)
        tables = await tabulate(reader, read_trace(texts, {}, folder), folder)
    small = {name: sample.table(name, cell).lazy() for name in ("timeline", "resources")}
    trial.replay.resolver, trial.replay.queries = totals(tables | small), count(tables["queries"])
    RunWriter(sample.folder, sample.manifest).save_trial(trial, tables)
    [result] = result_of(open_run(sample.folder)).cells
    figures = {"queries": result.queries, "packets": count(tables["packets"])}
    return {**figures, "seconds": time.process_time() - began}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=int, default=600, help="a multiple of 200; 3600 is an hour"
    )
    parser.add_argument("--folder", help="on a disk with 4 MB for each second")
    parser.add_argument("--analyse", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.analyse:
        sample, folder = options.analyse
        print(json.dumps(asyncio.run(analyse(open_run(sample), folder))))
        return 0
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        sample, times, peaks = run(folder, SAMPLE_RATE, SAMPLE_SECONDS, 1000), [], []
        for seconds in (options.seconds // 10, options.seconds):
            enlarge(sample, seconds, folder)
            replaced = shutil.copytree(sample.folder, folder / f"{seconds}s")
            cost = measure([sys.executable, __file__, "--analyse", replaced, folder])
            found = json.loads(cost.output)
            print(
                f"{seconds:,} s, {found['queries']:,} queries, {found['packets']:,} packets: "
                f"{found['seconds']:.1f} s of CPU, "
                f"{cost.megabytes:.0f} MB (target: {MAX_MEGABYTES})"
            )
            times.append(found["seconds"])
            peaks.append(cost.megabytes)
    print(f"ten times the traffic: {times[1] / times[0]:.1f} times the time (target: {MAX_TIME})")
    return int(max(peaks) > MAX_MEGABYTES or times[1] > MAX_TIME * times[0])


if __name__ == "__main__":
    sys.exit(main())
