"""How many cache misses a second the validating resolver answers, over each transport.

The cells are the testbed's own, with no delay on their links. They take turns. In each, the cache
is emptied and a client asks once for every name of a zone, with few and then many in flight.
Each transport is judged at the number that suits it. `ratios` has TurboDNS alone, and run by itself
this has them all.
"""

import asyncio
import socket
import struct
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import rig
from dns.flags import AD, QR, RA, RD
from dns.rdatatype import A
from ratios import Ratio

from pqdns.concurrency import run_interruptibly
from pqdns.errors import Failure
from pqdns.experiment.testbed import Testbed
from pqdns.node import readings, resources
from pqdns.node.addresses import DNS_PORT

NAMES = 4000
#: kresd sends up to 64 replies at once, so with the first it and the rest can take turns to idle.
#: The second is about all that its socket holds.
IN_FLIGHT = (64, 160)
TURNS = 5
#: For each comparison. On a slow machine it ends before the turns do.
MAX_SECONDS = 120
#: A transport must carry this share of the large answers itself. When the machine is saturated,
#: a few time out and go by TCP, which only slows it.
CARRIED = 0.9


class Comparison(NamedTuple):
    algorithm: str
    large: bool
    peer: str
    transports: tuple[str, ...]


COMPARISONS = (
    Comparison("ecdsa-p256", False, "tcp-reuse", ("tcp-fresh", "arrf", "qbf", "turbodns")),
    Comparison("ml-dsa-44", True, "tcp-fresh", ("arrf", "qbf", "turbodns")),
)

QUERIES = [rig.query(n, f"host{n}.{rig.ORIGIN}", A, RD | AD, False) for n in range(NAMES)]


class Turn(NamedTuple):
    rate: float
    #: Microseconds a query, by node and program.
    cpu: dict[str, float]
    #: Packets that the servers' queues had no room for.
    drops: int


#: By transport, and by the number in flight.
Turns = dict[str, dict[int, list[Turn]]]


def ask_all(client: socket.socket, in_flight: int) -> tuple[list[bytes], float]:
    """The replies, and their rate until the last query left, so that no straggler sets it."""
    replies = []
    began = time.perf_counter()
    for sent, query in enumerate(QUERIES):
        if sent >= in_flight:
            replies.append(client.recv(1232))
        client.send(query)
    rate = len(replies) / (time.perf_counter() - began)
    return replies + [client.recv(1232) for _ in range(in_flight)], rate


async def counts(testbed: Testbed) -> Counter[str]:
    served = await testbed.agents["sld"].server.statistics()
    counted = Counter(await testbed.resolver.sidecar_counters())
    tallies = await testbed.resolver.validations() or {}
    counted["verifications"] = sum(tally.good for tally in tallies.values())
    counted["served"] = int(served["udp"] + served["tcp"])
    counted["drops"] = readings.drops(await testbed.readings())["sld"]
    return counted


def cpu_ns(testbed: Testbed) -> Counter[str]:
    times = Counter({"client": time.process_time_ns()})
    for host in (agent.host for agent in testbed.agents.values()):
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


async def take_turn(testbed: Testbed, client: socket.socket, large: bool, in_flight: int) -> Turn:
    transport = testbed.plan.settings.transport
    await testbed.resolver.resolver.reset()
    await testbed.ask(testbed.plan.primers())
    counted, used = await counts(testbed), cpu_ns(testbed)
    try:
        replies, rate = await asyncio.to_thread(ask_all, client, in_flight)
    except OSError as error:
        raise Failure(f"{transport}: a query got no answer ({error})") from None
    used, counted = cpu_ns(testbed) - used, await counts(testbed) - counted
    if found := faults(testbed, large, replies, counted):
        raise Failure(f"{transport}: {'; '.join(found)}: {dict(counted)}")
    return Turn(rate, {name: ns / NAMES / 1000 for name, ns in used.items()}, counted["drops"])


async def compare(comparison: Comparison, folder: Path) -> list[dict[str, Any]]:
    """A row for the peer, and one for each other transport."""
    zones = {"sld": rig.write_zone(folder, NAMES)}
    transports = (comparison.peer, *comparison.transports)
    turns: Turns = {transport: {n: [] for n in IN_FLIGHT} for transport in transports}
    async with AsyncExitStack() as stack:
        cells = []
        for transport in turns:
            testbed = await rig.start(
                stack, folder, algorithm=comparison.algorithm, transport=transport, zones=zones
            )
            client = await rig.socket_on(testbed.client, socket.SOCK_DGRAM)
            stack.enter_context(client).connect((testbed.placement.addresses["resolver"], DNS_PORT))
            # Python's own timeout would add a system call to each send and receive.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("2l", 12, 0))
            cells.append((transport, testbed, client))
            # Not counted: it teaches the sidecars their timers, cookies and predictions.
            await take_turn(testbed, client, comparison.large, IN_FLIGHT[0])
        deadline = time.monotonic() + MAX_SECONDS
        for _ in range(TURNS):
            for n, (transport, testbed, client) in product(IN_FLIGHT, cells):
                turns[transport][n].append(await take_turn(testbed, client, comparison.large, n))
            cells.reverse()
            if time.monotonic() > deadline:
                break
    return [summary(transport, turns, comparison) for transport in turns]


def rate_of(turns: list[Turn]) -> float:
    return median(turn.rate for turn in turns)


def summary(transport: str, turns: Turns, comparison: Comparison) -> dict[str, Any]:
    own, peers = (max(turns[t].values(), key=rate_of) for t in (transport, comparison.peer))
    rates = [(turn.rate, peer.rate) for turn, peer in zip(own, peers, strict=True)]
    shares = [ours / theirs for ours, theirs in rates]
    return {
        "transport": transport,
        "turns": len(own),
        "perSecond": {n: rate_of(each) for n, each in turns[transport].items()},
        "ratio": median(shares),
        "range": [min(shares), max(shares)],
        "turnRates": rates,
        "serverDrops": median(turn.drops for turn in own),
        "cpuUsPerQuery": {name: median(turn.cpu[name] for turn in own) for name in own[0].cpu},
    }


def show(comparison: Comparison, rows: list[dict[str, Any]]) -> None:
    print(
        f"{comparison.algorithm}: validated cache misses a second beside {comparison.peer}, "
        f"medians of {rows[0]['turns']} turns of {NAMES:,}"
    )
    windows = "".join(f"{n:7}" for n in IN_FLIGHT)
    print(f"{'in flight':10}{windows}{'ratio':>8}{'range':>14}{'server drops':>14}")
    for row in rows:
        rates = "".join(f"{rate:7,.0f}" for rate in row["perSecond"].values())
        spread = "{:.0%} to {:.0%}".format(*row["range"])
        figures = f"{rates}{row['ratio']:8.0%}{spread:>14}{row['serverDrops']:14,.0f}"
        print(f"{row['transport']:10}{figures}")
    programs = sorted(rows[-1]["cpuUsPerQuery"])
    print(f"{'CPU µs':10}", *programs, "total", sep="  ")
    for row in rows:
        cpu = row["cpuUsPerQuery"]
        each = (f"{cpu.get(name, 0):{len(name)}.0f}" for name in programs)
        print(f"{row['transport']:10}", *each, f"{sum(cpu.values()):5.0f}", sep="  ")
    print(flush=True)


def measure(comparison: Comparison) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            rows = run_interruptibly(compare(comparison, Path(folder)))
        except Failure as error:
            sys.exit(str(error))
    show(comparison, rows)
    return rows


def ratios() -> list[Ratio]:
    found = []
    for comparison in COMPARISONS:
        _, row = measure(comparison._replace(transports=("turbodns",)))
        work = f"TurboDNS, misses a second with {comparison.algorithm}"
        found.append(Ratio(work, comparison.peer, "{:,.0f}", row["turnRates"], target=1))
    return found


if __name__ == "__main__":
    for each in COMPARISONS:
        measure(each)
