"""Keeps every sidecar transport under load on lossy links, all side by side.

A client in the resolver's place asks through both sidecars, and asks knotd itself the same. Exits 1
unless every answer is the same byte for byte, memory is flat and every descriptor is given back.
"""

import argparse
import asyncio
import json
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, Self

import rig
from dns.flags import QR, TC
from dns.rcode import SERVFAIL
from dns.rdatatype import AAAA, DNSKEY, SOA, A

from pqdns.concurrency import run_interruptibly, together
from pqdns.errors import Failure
from pqdns.experiment.testbed import Testbed
from pqdns.host import Host
from pqdns.node import resources
from pqdns.node.addresses import DNS_PORT
from pqdns.node.sidecar import Sidecar
from pqdns.software.knot.server import KnotServer
from pqdns.transports import TRANSPORTS

NAMES = 500
#: Between one transport's queries. A stall is not made up for: a burst would look like growth.
PAUSE_SECONDS = 0.01
NETWORK = {"delay": "10ms", "loss": "5%"}
#: The sidecar gives up, with SERVFAIL, well within this.
TIMEOUT_SECONDS = 12
MAX_GIVEN_UP = 0.01
#: From the second quarter of the soak to the last. The first is for state to fill up.
MAX_GROWTH_BYTES = 512 << 10
#: Outlasts the sidecar's patience with a connection whose close was lost.
SETTLE_SECONDS = 35
#: What a sidecar keeps open once it has worked: spare sockets, and its neighbour's connection.
KEPT_DESCRIPTORS = 4

Json = dict[str, Any]


class Connection:
    """Pipelined DNS over TCP, as Knot Resolver speaks it to its sidecar."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.waiting: dict[bytes, asyncio.Future[bytes]] = {}
        self.unasked = 0
        self.reading = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, host: Host, address: tuple[str, int]) -> Self:
        made = await rig.socket_on(host, socket.SOCK_STREAM)
        made.connect(address)
        return cls(*await asyncio.open_connection(sock=made))

    async def ask(self, query: bytes) -> bytes:
        self.waiting[query[:2]] = reply = asyncio.Future[bytes]()
        self.writer.write(len(query).to_bytes(2) + query)
        return await reply

    def close(self) -> None:
        self.reading.cancel()
        self.writer.close()

    async def _read(self) -> None:
        while True:
            reply = await self.reader.readexactly(int.from_bytes(await self.reader.readexactly(2)))
            asker = self.waiting.pop(reply[:2], None)
            if asker is None:
                self.unasked += 1
            elif not asker.cancelled():
                asker.set_result(reply)


def queries(chance: random.Random) -> Iterator[bytes]:
    """Addresses, both denials, keys and small answers, some of them asked again while in flight."""
    for number in count():
        host = f"host{chance.randrange(NAMES)}.{rig.ORIGIN}"
        kinds = [
            (host, A),
            (host, AAAA),
            (f"no-{host}", A),
            (rig.ORIGIN, DNSKEY),
            (rig.ORIGIN, SOA),
        ]
        [(name, qtype)] = chance.choices(kinds, [5, 1, 2, 1, 1])
        spelt = "".join(chance.choice((letter, letter.upper())) for letter in name)
        yield rig.query(number % 65_536, spelt, qtype, 0, dnssec_ok=chance.random() < 0.8)


async def outcome(query: bytes, sidecars: Connection, knotd: Connection) -> str:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            true, carried = await knotd.ask(query), await sidecars.ask(query)
    except TimeoutError:
        return "unanswered"
    if carried == true:
        return "right"
    return "givenUp" if int.from_bytes(carried[2:4]) == QR | TC | SERVFAIL else "wrong"


async def load(testbed: Testbed, seconds: float) -> Counter[str]:
    agents, addresses = testbed.agents, testbed.placement.addresses
    address, _, port = agents["sld"].endpoint.partition(":")
    sidecars = await Connection.open(agents["resolver"].host, (addresses["sld"], DNS_PORT))
    knotd = await Connection.open(agents["sld"].host, (address, int(port)))
    asked, outcomes = queries(random.Random(1)), Counter[str]()

    async def ask(query: bytes) -> None:
        outcomes.update([await outcome(query, sidecars, knotd)])

    end = time.monotonic() + seconds
    async with asyncio.TaskGroup() as group:
        while time.monotonic() < end:
            group.create_task(ask(next(asked)))
            await asyncio.sleep(PAUSE_SECONDS)
    outcomes["wrong"] += sidecars.unasked
    sidecars.close()
    knotd.close()
    return outcomes


def usage(sidecar: Sidecar) -> tuple[int, int]:
    """Its resident bytes and its open descriptors."""
    pid = sidecar.program.pid()
    if pid is None:
        raise Failure(f"{sidecar.program.name} ended: {sidecar.program.tail()}")
    return resources.sample("", "", pid)[5], len(list(Path(f"/proc/{pid}/fd").iterdir()))


async def watch(sidecar: Sidecar, seconds: int) -> Json:
    idle = usage(sidecar)[1]
    samples = []
    for _ in range(seconds):
        await asyncio.sleep(1)
        samples.append(usage(sidecar))
    await asyncio.sleep(SETTLE_SECONDS)
    resident, descriptors = zip(*samples, strict=True)
    quarter = seconds // 4
    return {
        "earlyBytes": median(resident[quarter : 2 * quarter]),
        "lateBytes": median(resident[-quarter:]),
        "descriptors": {"before": idle, "most": max(descriptors), "after": usage(sidecar)[1]},
    }


async def soak(testbed: Testbed, seconds: int) -> Json:
    await testbed.impair_fully(seed=1, record=False)
    sidecars = {n: own for n in ("resolver", "sld") if (own := testbed.agents[n].sidecar)}
    outcomes, *watched = await asyncio.gather(
        load(testbed, seconds), *(watch(sidecar, seconds) for sidecar in sidecars.values())
    )
    links = (await testbed.placement.links.counters())["links"]
    return {
        "transport": testbed.plan.settings.transport,
        "outcomes": {name: outcomes[name] for name in ("right", "wrong", "givenUp", "unanswered")},
        "loss": sum(link["lost"] for link in links) / sum(link["packets"] for link in links),
        "sidecars": dict(zip(sidecars, watched, strict=True)),
        "counters": await sidecars["resolver"].counters(),
    }


async def soak_all(folder: Path, seconds: int) -> list[Json]:
    # Full answers are about 7.4 kB, and no sidecar trims them.
    zones = {"answers": "full", "sld": rig.write_zone(folder, NAMES)}
    async with AsyncExitStack() as stack:
        cells = [
            await rig.start(
                stack,
                folder,
                transport=transport.name,
                zones=zones,
                network=NETWORK,
                streams={"by": "sidecar"},
                # Past knotd's limit a server has a sidecar whatever the transport.
                maxUdpSize=1232 if transport.server_sidecar else KnotServer.max_udp_size + 1,
            )
            for transport in TRANSPORTS.values()
            if transport.resolver_sidecar
        ]
        return await together(soak(testbed, seconds) for testbed in cells)


def faults(row: Json) -> Iterator[str]:
    outcomes = row["outcomes"]
    for name in ("wrong", "unanswered"):
        if outcomes[name]:
            yield f"{outcomes[name]:,} {name}"
    if outcomes["givenUp"] > MAX_GIVEN_UP * outcomes["right"]:
        yield f"{outcomes['givenUp']:,} given up"
    if not 0.04 < row["loss"] < 0.06:
        yield f"the links lost {row['loss']:.1%}"
    for node, used in row["sidecars"].items():
        if (growth := used["lateBytes"] - used["earlyBytes"]) > MAX_GROWTH_BYTES:
            yield f"the {node}'s sidecar grew by {growth / 2**20:.1f} MiB"
        if (
            kept := used["descriptors"]["after"] - used["descriptors"]["before"]
        ) > KEPT_DESCRIPTORS:
            yield f"the {node}'s sidecar kept {kept} descriptors"


def show(row: Json) -> None:
    line = "{right:,} right, {wrong} wrong, {givenUp} given up, {unanswered} unanswered"
    print(
        f"{row['transport']}: {line.format(**row['outcomes'])}; {row['loss']:.2%} of packets lost"
    )
    for node, used in row["sidecars"].items():
        early, late = used["earlyBytes"] / 2**20, used["lateBytes"] / 2**20
        descriptors = "{before} before, {most} at most, {after} after".format(**used["descriptors"])
        print(f"  {node:9}{early:5.1f} MiB, then {late:.1f}; descriptors: {descriptors}")
    print(f"  FAILED: {'; '.join(row['faults'])}" if row["faults"] else "  passed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, choices=range(1, 61), default=10, metavar="1..60")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            rows = run_interruptibly(soak_all(Path(folder), 60 * options.minutes))
        except Failure as error:
            sys.exit(str(error))
    for row in rows:
        row["faults"] = list(faults(row))
        if not options.json:
            show(row)
    if options.json:
        print(json.dumps({"transports": rows}))
    return int(any(row["faults"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
