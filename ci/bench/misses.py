"""How many cache misses a second the validating resolver answers, over each transport.

The cells are the testbed's own, with no delay on their links. They take turns. In each, the cache
is emptied and a client asks once for every name of a zone, with a fixed number in flight. Exits 1
if a target is missed.
"""

import argparse
import asyncio
import json
import socket
import struct
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import rig
from dns.flags import AD, QR, RA, RD
from dns.rdatatype import A

from pqdns.concurrency import run_interruptibly
from pqdns.errors import Failure
from pqdns.experiment import resources
from pqdns.experiment.testbed import Testbed
from pqdns.nodes import knotd_statistics
from pqdns.nodes.addresses import DNS_PORT

NAMES = 4000
IN_FLIGHT = 64
TURNS = 11
#: For each comparison. On a slow machine it ends before the turns do.
MAX_SECONDS = 75
#: A transport must carry this share of the large answers itself, and not leave them to TCP.
CARRIED = 0.99


class Comparison(NamedTuple):
    algorithm: str
    large: bool
    peer: str
    transports: tuple[str, ...]
    target: float


COMPARISONS = (
    Comparison("ecdsa-p256", False, "tcp-reuse", ("tcp-fresh", "arrf", "qbf", "turbodns"), 0.85),
    Comparison("ml-dsa-44", True, "tcp-fresh", ("arrf", "qbf", "turbodns"), 1.0),
)

QUERIES = [rig.query(n, f"host{n}.{rig.ORIGIN}", A, RD | AD, False) for n in range(NAMES)]


class Turn(NamedTuple):
    rate: float
    #: Microseconds a query, by node and program.
    cpu: dict[str, float]


def ask_all(client: socket.socket) -> tuple[list[bytes], float]:
    """The replies, and the seconds that they took."""
    replies = []
    began = time.perf_counter()
    for sent in range(NAMES + IN_FLIGHT):
        if sent >= IN_FLIGHT:
            replies.append(client.recv(1232))
        if sent < NAMES:
            client.send(QUERIES[sent])
    return replies, time.perf_counter() - began


async def counts(testbed: Testbed) -> Counter[str]:
    resolver, server = testbed.resolver, testbed.servers["sld"]
    served = await knotd_statistics.read(server.host.scratch / "knot.sock")
    counted = Counter(await resolver.sidecar.counters() if resolver.sidecar else {})
    counted["verifications"] = sum(tally.good for tally in resolver.validations().values())
    counted["served"] = int(served.get("server-operation[query]", 0))
    return counted


def cpu_ns(testbed: Testbed) -> Counter[str]:
    times = Counter({"client": time.process_time_ns()})
    for host in testbed.hosts():
        for program in host.programs:
            if host.name not in ("root", "tld") and (pid := program.pid()):
                name = f"{host.name} {program.log.stem}"
                times[name] = resources.sample(host.name, name, pid)[3]
    return times


def faults(testbed: Testbed, large: bool, replies: list[bytes], done: Counter[str]) -> list[str]:
    """What shows that a turn was not all validated misses, carried as its transport says."""
    validated = {struct.pack("!4H", n, QR | RD | RA | AD, 1, 1) for n in range(NAMES)}
    checks = {
        "an answer was missing or lacked AD": {reply[:8] for reply in replies} == validated,
        "an answer cost no verification": done["verifications"] >= NAMES,
        "an answer did not come from the server": done["served"] >= NAMES,
    }
    if testbed.resolver.sidecar:
        by_tcp = large and testbed.plan.settings.transport == "tcp-fresh"
        checks |= {
            "a query bypassed the sidecar": done["exchanges"] >= NAMES,
            "the answers were not of the size meant": (done["truncations"] > NAMES / 2) == large,
            "answers fell back to TCP": by_tcp or done["tcpFallbacks"] <= (1 - CARRIED) * NAMES,
        }
    return [fault for fault, passed in checks.items() if not passed]


async def take_turn(testbed: Testbed, client: socket.socket, large: bool) -> Turn:
    transport = testbed.plan.settings.transport
    await testbed.resolver.reset()
    await testbed.ask(testbed.plan.primers())
    counted, used = await counts(testbed), cpu_ns(testbed)
    try:
        replies, seconds = await asyncio.to_thread(ask_all, client)
    except OSError as error:
        raise Failure(f"{transport}: a query got no answer ({error})") from None
    used, counted = cpu_ns(testbed) - used, await counts(testbed) - counted
    if found := faults(testbed, large, replies, counted):
        raise Failure(f"{transport}: {'; '.join(found)}: {dict(counted)}")
    return Turn(NAMES / seconds, {name: ns / NAMES / 1000 for name, ns in used.items()})


async def compare(comparison: Comparison, folder: Path) -> list[dict[str, Any]]:
    """A row for the peer, and one for each other transport."""
    zones = {"sld": rig.write_zone(folder, NAMES)}
    turns: dict[str, list[Turn]] = {t: [] for t in (comparison.peer, *comparison.transports)}
    async with AsyncExitStack() as stack:
        cells = []
        for transport in turns:
            testbed = await rig.start(
                stack, folder, algorithm=comparison.algorithm, transport=transport, zones=zones
            )
            client = await rig.socket_on(testbed.placement.hosts["client"], socket.SOCK_DGRAM)
            stack.enter_context(client).connect((testbed.placement.addresses["resolver"], DNS_PORT))
            # Python's own timeout would add a system call to each send and receive.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("2l", 12, 0))
            cells.append((transport, testbed, client))
            # Not counted: it teaches the sidecars their timers, cookies and predictions.
            await take_turn(testbed, client, comparison.large)
        deadline = time.monotonic() + MAX_SECONDS
        while len(turns[comparison.peer]) < TURNS and time.monotonic() < deadline:
            for transport, testbed, client in cells:
                turns[transport].append(await take_turn(testbed, client, comparison.large))
            cells.reverse()
    return [summary(transport, turns, comparison) for transport in turns]


def summary(transport: str, turns: dict[str, list[Turn]], comparison: Comparison) -> dict[str, Any]:
    own, peers = turns[transport], turns[comparison.peer]
    ratios = [turn.rate / peer.rate for turn, peer in zip(own, peers, strict=True)]
    return {
        "transport": transport,
        "turns": len(own),
        "perSecond": median(turn.rate for turn in own),
        "ratio": median(ratios),
        "range": [min(ratios), max(ratios)],
        "met": None if transport == comparison.peer else median(ratios) >= comparison.target,
        "cpuUsPerQuery": {name: median(turn.cpu[name] for turn in own) for name in own[0].cpu},
    }


def show(comparison: Comparison, rows: list[dict[str, Any]]) -> None:
    print(
        f"{comparison.algorithm}: validated cache misses beside {comparison.peer}, medians of "
        f"{rows[0]['turns']} turns of {NAMES:,} (target: {comparison.target:.0%})"
    )
    print(f"{'':10}{'a second':>9}{'ratio':>7}{'range':>14}")
    for row in rows:
        verdict = {None: "", True: "met", False: "MISSED"}[row["met"]]
        spread = "{:.0%} to {:.0%}".format(*row["range"])
        print("{transport:10}{perSecond:9,.0f}{ratio:7.1%}".format(**row), f"{spread:>13}", verdict)
    programs = sorted(rows[-1]["cpuUsPerQuery"])
    print(f"{'CPU µs':10}", *programs, "total", sep="  ")
    for row in rows:
        cpu = row["cpuUsPerQuery"]
        each = (f"{cpu.get(name, 0):{len(name)}.0f}" for name in programs)
        print(f"{row['transport']:10}", *each, f"{sum(cpu.values()):5.0f}", sep="  ")
    print(flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    results = {}
    for comparison in COMPARISONS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                rows = run_interruptibly(compare(comparison, Path(folder)))
            except Failure as error:
                sys.exit(str(error))
        results[comparison.algorithm] = rows
        if not options.json:
            show(comparison, rows)
    if options.json:
        print(json.dumps(results))
    return int(any(row["met"] is False for rows in results.values() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
