"""The replay engine's highest rate beside dnsperf's, against the same NSD over loopback.

The engine's rate counts only if it kept its schedule and 99% of its queries were answered. dnsperf
keeps no schedule, and waits for answers. NSD's socket can be made large enough to hold what comes
while the server waits for a core, and knotd's cannot.
"""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
from ratios import Ratio

from pqdns.backends.local.namespace import namespace
from pqdns.concurrency import run_interruptibly
from pqdns.host import Host
from pqdns.node import replay
from pqdns.scenario.units import SECOND
from pqdns.scenario.workload import Workload
from pqdns.traffic.folder import Traffic
from pqdns.traffic.importing import Options, import_file

TURNS = 3
NAMES = 10_000
SECONDS = 2
#: dnsperf gets the best of these numbers of queries in flight. The first is its default.
OUTSTANDING = (100, 500)
#: The search for the engine's rate ends when its bounds are this close.
PRECISION = 1.05


class Rates(NamedTuple):
    dnsperf: float
    answered: float
    sustained: float


async def start_server(host: Host) -> None:
    records = "".join(f"host{number} A 192.0.2.1\n" for number in range(NAMES))
    (host.folder / "zone").write_text(f"$TTL 60\n@ SOA ns admin 1 60 60 60 60\n@ NS ns\n{records}")
    unused = "".join(f'  {key}: ""\n' for key in ("username", "database", "pidfile", "xfrdfile"))
    (host.folder / "nsd.conf").write_text(
        f"server:\n{unused}  ip-address: 127.0.0.1\n  receive-buffer-size: {4 << 20}\n"
        f"  rrl-ratelimit: 0\n  zonesdir: {host.folder}\n  xfrdir: .\n  zonelistfile: list\n"
        "  logfile: /proc/self/fd/2\nremote-control:\n  control-enable: no\n"
        "zone:\n  name: example.\n  zonefile: zone\n"
    )
    await (await host.start("nsd", ["nsd", "-dc", "nsd.conf"])).logged("nsd started")


async def dnsperf_rate(host: Host, queries: Path, outstanding: int) -> float:
    argv = f"dnsperf -s 127.0.0.1 -l {SECONDS} -t 1 -b 4096 -q {outstanding} -d {queries.name}"
    report = await host.call(argv.split())
    if not re.search(r"NOERROR \d+ \(100", report):
        sys.exit(f"dnsperf did not get its answers:\n{report}")
    return float(re.findall(r"Queries per second: +([\d.]+)", report)[0])


async def try_rate(host: Host, pellet: Path, rate: float) -> tuple[bool, float]:
    """Whether it met a cell's standard, on schedule with 99% answered, and its answers a second."""
    workload = Workload.model_validate({"kind": "replay", "timeout": "1s"})
    sent = await replay.replay(
        host, "127.0.0.1:53", pellet, workload, 1, rate=rate, duration=SECONDS * SECOND
    )
    rows = sent.lazy().collect()
    answered = len(rows.filter(rcode="NOERROR"))
    schedule = replay.schedule_check(rows.lazy())
    print(f"{rate:,.0f}/s: {answered / len(rows):.1%} answered; {schedule.detail}", file=sys.stderr)
    took = rows.select((pl.col("startNs") + pl.col("latencyNs")).max() - pl.min("startNs")).item()
    seconds = max((took or 0) / SECOND, SECONDS)
    return schedule.passed and answered >= 0.99 * len(rows), answered / seconds


async def engine_rates(host: Host, pellet: Path, around: float) -> tuple[float, float]:
    """The most answers a second, and the most at a rate that met the standard."""
    _, most = await try_rate(host, pellet, 2 * around)
    sustained, low, high = 0.0, around / 2, around * 2
    while high > low * PRECISION:
        rate = (low * high) ** 0.5
        passed, answers = await try_rate(host, pellet, rate)
        most = max(most, answers)
        if passed:
            sustained, low = answers, rate
        else:
            high = rate
    return most, sustained


async def measure(folder: Path) -> list[Rates]:
    queries = folder / "queries.txt"
    queries.write_text("".join(f"host{number}.example A\n" for number in range(NAMES)))
    import_file(queries, folder / "traffic", Options())
    pellet, rates = Traffic.open(folder / "traffic").pellet, []
    async with namespace("bench", folder) as closed:
        await closed.ip(["link set lo up"])
        await start_server(closed.host)
        # Without the real-time priority that the engine takes when it may, and dnsperf does not.
        unprivileged = ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]
        host = replace(closed.host, enter=[*closed.host.enter, *unprivileged])
        for _ in range(TURNS):
            peer = max([await dnsperf_rate(host, queries, count) for count in OUTSTANDING])
            rates.append(Rates(peer, *await engine_rates(host, pellet, peer)))
    return rates


def ratios() -> list[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        rates = run_interruptibly(measure(Path(folder)))
    print(*rates, sep="\n")
    turns = [(one.sustained, one.dnsperf) for one in rates]
    return [Ratio("Replay engine, answers a second", "dnsperf", "{:,.0f}", turns, target=1.1)]
