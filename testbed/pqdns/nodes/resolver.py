"""The validating resolver: stock Knot Resolver with the preloaded library, and maybe a sidecar."""

import asyncio
import json
import struct
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import dns.rdatatype

from pqdns import native, system
from pqdns.errors import Failure
from pqdns.nodes import config, control
from pqdns.nodes.addresses import Addresses, endpoint
from pqdns.nodes.host import SCRATCH, Host, Program
from pqdns.nodes.routing import SIDECAR_MARK
from pqdns.nodes.sidecar import Sidecar
from pqdns.plan.cell import Plan
from pqdns.plan.questions import RRset
from pqdns.scenario.units import MILLISECOND, SECOND
from pqdns.scenario.zones import LEVELS
from pqdns.transports import MIN_EDNS_SIZE, TRANSPORTS
from pqdns.zones.definitions import definitions

#: Knot Resolver gives up on a request after this long. It is fixed at compile time.
LIMIT_SECONDS = 10
#: It and the sidecar both give up a little before that, so a failure this late is by the limit.
GIVING_UP = int(0.8 * LIMIT_SECONDS * SECOND)
#: Its timeout for a new server, and the least that it later allows above the usual round trip.
FIRST_TIMEOUT, TIMER_MARGIN = 400 * MILLISECOND, 20 * MILLISECOND

#: The columns of `runs.tables.TIMELINE` that kresd counts, in templates/counters.lua.
COUNTED = (
    *("timeNs", "requests", "cacheHits", "finished", "upstreamQueries", "responses"),
    *("signedResponses", "signatures", "validations", "validationNs"),
)

_CACHE_MEGABYTES = 100
MAX_CACHE_MEGABYTES = 4096
_VALIDATIONS = "validations"


class Tally(NamedTuple):
    """The preloaded library's counts for one algorithm number."""

    good: int = 0
    failed: int = 0
    nanoseconds: int = 0


class Counted(NamedTuple):
    #: Rows of `COUNTED`, since the resolver started.
    samples: list[list[int]]
    #: How often the cache was full, which makes kresd empty it.
    cache_overflows: int

    def grown(self, column: str) -> int:
        n = COUNTED.index(column)
        return self.samples[-1][n] - self.samples[0][n]


def _cache_megabytes(plan: Plan) -> int:
    """Room for all that is asked, twice over. kresd takes it all as it starts."""
    if plan.forest is None:
        # No answer is over 64 kB.
        asked = min(len(plan.questions), plan.settings.workload.queries)
        return min(10 + asked // 8, _CACHE_MEGABYTES)
    known = plan.settings.algorithms()
    keys = [[known[key.algorithm] for key in plan.settings.keyset(lv)] for lv in LEVELS]
    signed = 300 + max(sum(key.signature_bytes for key in keyset) for keyset in keys)
    published = max(sum(key.public_key_bytes for key in keyset) for keyset in keys)
    zones, names = len(plan.forest.trees), plan.forest.captured.asked
    records = sum(map(len, plan.forest.captured.records.values()))
    needed = (records + 4 * zones) * signed + zones * published + 300 * len(names)
    return min(_CACHE_MEGABYTES + 2 * needed // 2**20, MAX_CACHE_MEGABYTES)


@dataclass
class Resolver:
    host: Host
    kresd: Program
    sidecar: Sidecar | None

    @classmethod
    async def start(
        cls, host: Host, plan: Plan, addresses: Addresses, loopback: bool = False
    ) -> Self:
        settings, supported = plan.settings, plan.settings.resolver_numbers()
        file = config.write(
            host.folder,
            "kresd.conf",
            address=addresses["resolver"],
            loopback=loopback,
            ipv6=settings.network.ip == "v6",
            max_udp_size=max(settings.max_udp_size, MIN_EDNS_SIZE),
            anchors=[ds for ds in plan.zones["root"].ds if int(ds.split()[1]) in supported],
            root_servers=plan.hierarchy.servers["root"],
            root_address=addresses["root"],
            foreign_servers={n: addresses[v] for n, v in plan.hierarchy.foreign_servers().items()},
            sidecar=plan.resolver_sidecar is not None,
            cache_megabytes=_cache_megabytes(plan),
            counters=plan.forest is not None,
        )
        env = {
            "LD_PRELOAD": host.link("shim.so", native.path(native.SHIM)),
            "PQDNS_ALGORITHMS": ",".join(f"{number}={name}" for number, name in supported.items()),
            "PQDNS_DEFINITIONS": json.dumps(definitions(settings.algorithms().values())),
            # kresd moves into its run directory before it validates anything.
            "PQDNS_VALIDATIONS": str(host.folder / SCRATCH / _VALIDATIONS),
        }
        # Quiet, so that the control socket prints no prompt.
        argv = [system.program("kresd"), "--noninteractive", "--quiet"]
        argv += ["--config", f"../{file}", SCRATCH]
        kresd = await host.start("kresd", argv, env)

        sidecar = None
        if plan.resolver_sidecar:
            options = ["--transparent", "--mark", str(SIDECAR_MARK)]
            options += ["--max-udp-size", str(settings.max_udp_size)]
            for server in settings.servers():
                options += ["--listen", endpoint(addresses[server])]
            if TRANSPORTS[settings.transport].windowed and settings.sidecar.window != "unlimited":
                options += ["--window", str(settings.sidecar.window)]
            sidecar = await Sidecar.start(
                host, "resolver", plan.resolver_sidecar, options, settings.sidecar.guard
            )
        await kresd.logged("ready")
        return cls(host, kresd, sidecar)

    async def evict(self, rrsets: Iterable[RRset]) -> None:
        listed = (f"{{{config.lua_string(n)}, {dns.rdatatype.from_text(t):d}}}" for n, t in rrsets)
        await self._lua(f"pqdns_evict({{{', '.join(listed)}}})")

    async def reset(self) -> None:
        """Makes kresd forget its cache, its connections and its round-trip estimates."""
        await self._lua("pqdns_reset()")

    async def finish(self) -> None:
        """Waits until no look-up is under way."""
        deadline = time.monotonic() + 3 * LIMIT_SECONDS
        while await self._evaluate("worker.stats().concurrent") != "0":
            if time.monotonic() > deadline:
                raise Failure(f"{self.kresd.name} is still resolving, long past its own limit")
            await asyncio.sleep(0.02)

    async def start_counting(self) -> None:
        await self._lua("pqdns_start_counting()")

    async def stop_counting(self) -> Counted:
        overflows, *rows = (await self._evaluate("pqdns_stop_counting()")).strip("'").split()
        if not overflows.isdecimal():
            raise Failure(f"{self.kresd.name} lost its counts: {overflows} {' '.join(rows)[:200]}")
        return Counted([list(map(int, row.split(","))) for row in rows], int(overflows))

    async def statistics(self) -> dict[str, float]:
        """Knot Resolver's own, of its answers and of its worker."""
        reply = await self._evaluate("tojson({stats.list('answer'), worker.stats()})")
        try:
            answers, worker = json.loads(reply.strip("'"))
        except ValueError:
            raise Failure(f"{self.kresd.name} gave no statistics: {reply[:200]}") from None
        return dict(answers | worker)

    def has_library(self) -> bool:
        return (self.host.scratch / _VALIDATIONS).exists()

    def validations(self) -> dict[int, Tally]:
        """By algorithm number. Without the preloaded library there are none."""
        slots = (self.host.scratch / _VALIDATIONS).read_bytes() if self.has_library() else b""
        tallies = enumerate(Tally(*slot) for slot in struct.iter_unpack("<3Q", slots))
        return {number: tally for number, tally in tallies if any(tally)}

    async def _lua(self, call: str) -> None:
        if (reply := await self._evaluate(call)) != "true":
            raise Failure(f"{self.kresd.name} refused {call}: {reply}")

    async def _evaluate(self, expression: str) -> str:
        socket = self.host.scratch / "control.sock"
        async with control.connection(self.kresd.name, socket) as (reader, writer):
            # In binary mode each reply comes behind its length.
            writer.write(f"__binary\n{expression}\n".encode())
            reply = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
        return reply.decode(errors="replace").strip()
