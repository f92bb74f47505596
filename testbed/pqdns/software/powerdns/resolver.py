"""PowerDNS Recursor, driven through its control socket."""

import asyncio
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import dns.rdatatype

from pqdns import control
from pqdns.errors import Failure
from pqdns.host import Host
from pqdns.software import library
from pqdns.software.build import Recipe
from pqdns.software.config import Templates
from pqdns.software.drivers import (
    Cache,
    KeptConnections,
    Product,
    ResolverSetup,
    Retries,
    SampledResolver,
    retried_over_tcp,
)

_TEMPLATES = Templates("pqdns.software.powerdns")
_RECIPE = Recipe(
    title="PowerDNS Recursor",
    package="pdns-recursor",
    release="4.8.8",
    program="pdns_recursor",
    patch=Path(__file__).parent,
    needs=("libboost-context-dev", "libboost-dev", "libluajit-5.1-dev", "libsodium-dev"),
    # As optimised as Debian's and with the same cryptography, but without what no cell uses.
    configure=(
        *("--disable-dependency-tracking", "--enable-reproducible", "--disable-nod"),
        *("--disable-dnstap", "--disable-systemd", "--without-net-snmp", "--without-libcap"),
        *("--without-libcurl", "--with-libsodium", "--with-lua=luajit", "CXXFLAGS=-g0 -w"),
    ),
    first=(("htmlfiles.h",), ("--directory=ext",)),
    objects=110,
)
#: Once it has pruned its cache, that is a little under the limit.
_FULL = 0.9
#: A command and its reply both begin with a status and a length.
_HEAD = struct.Struct("=iQ")
_COUNTERS = (
    *("questions", "tcp-questions", "packetcache-hits", "cache-hits", "cache-misses"),
    *("all-outqueries", "tcp-outqueries", "outgoing-timeouts", "concurrent-queries"),
    *("cache-entries", "max-cache-entries"),
)


@dataclass
class PowerDnsResolver(SampledResolver):
    product = Product(_RECIPE.title, _RECIPE.program, _RECIPE.package, ("4.8.",), recipe=_RECIPE)
    limit_seconds = 7
    # It always waits that long.
    retries = Retries(
        first_timeout_ms=1500, margin_ms=1500, min_timeout_ms=1500, max_timeout_ms=1500
    )
    max_udp_size = 65535
    keeps_connections = KeptConnections(idle_ms=10_000, most=1000)
    longest_chain = 12
    # It counts entries, whatever their size.
    cache_in_bytes = False
    trusts_listed_keys = True
    # It looks for a zone cut that it may have missed, until its limit on depth.
    fails_unchecked = True

    _full: int = field(default=0, init=False)
    #: Its socket has no queue for a second connection.
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    @classmethod
    def why_never_cold(cls) -> str | None:
        if (own := cls.product.own) and b"pqdns-reset" not in Path(own).read_bytes():
            return "it cannot be told to close its connections; make it with `pqdns build --source`"
        return None

    @classmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        setup.write_zones(host.scratch)
        # An answer that needed a zone of its own would not be validated, so these are hints too.
        with (host.scratch / "hints").open("a") as hints:
            for name, address in setup.foreign_servers.items():
                hints.write(f"{name} 86400 {'AAAA' if setup.ipv6 else 'A'} {address}\n")
        _TEMPLATES.write(host.folder, "anchors.lua", anchors=setup.anchors)
        cls.configure(_TEMPLATES, host, "recursor.conf", **vars(setup))
        env = library.environment(host, setup, cls.preloaded)
        program = await host.start(cls.product.program, [cls.product.path(), "--config-dir=."], env)
        # It listens by the time that it starts its worker, and has its hints when it replies.
        await program.logged("worker")
        started = cls(host, program)
        await started._command("ping")
        return started

    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        for name, rtype in rrsets:
            # Its cache of packets holds an alias's answer under the type that was asked for.
            alias = rtype == dns.rdatatype.CNAME
            await self._command(
                f"wipe-cache {name}" if alias else f"wipe-cache-typed TYPE{rtype:d} {name}"
            )
        # After a timeout it fails that question at once for a while. Another name would be sent.
        if library.is_loaded(self.host):
            await self._command("pqdns-forget-failures")

    async def reset(self) -> None:
        await self._command("pqdns-reset" if library.is_loaded(self.host) else "wipe-cache .$")
        await self.close_connections()

    async def close_connections(self) -> None:
        # Without pqdns's patch there is no telling it to.
        if library.is_loaded(self.host):
            await self._command("pqdns-close-connections")

    async def is_resolving(self) -> bool:
        return (await self._counters())["concurrent-queries"] > 0

    async def cache(self) -> Cache:
        own = await self._counters()
        # Its `cache-bytes` leaves out the records' data and their signatures.
        roomy = not self._full and own["cache-entries"] < _FULL * own["max-cache-entries"]
        return Cache(None, 0 if roomy else None)

    async def counts(self) -> dict[str, int]:
        own = await self._counters()
        self._full += own["cache-entries"] >= own["max-cache-entries"]
        answers, cached = _answers(own)
        return {
            **library.validations(self.host),
            **library.responses(self.host),
            "requests": own["questions"],
            "cacheHits": cached,
            "finished": answers,
            "upstreamQueries": own["all-outqueries"],
            "cacheOverflows": self._full,
        }

    async def statistics(self) -> dict[str, float]:
        own = await self._counters()
        answers, cached = _answers(own)
        return {
            "answers": answers,
            "cached": cached,
            "udp": own["all-outqueries"] - own["tcp-outqueries"],
            "tcp": own["tcp-outqueries"],
            "timeouts": own["outgoing-timeouts"],
        }

    async def _counters(self) -> dict[str, int]:
        values = (await self._command(f"get {' '.join(_COUNTERS)}")).split()
        if len(values) != len(_COUNTERS) or not all(map(str.isdecimal, values)):
            raise Failure(f"{self.program.name} gave no statistics: {' '.join(values)[:200]}")
        return dict(zip(_COUNTERS, map(int, values), strict=True))

    async def _command(self, command: str) -> str:
        socket = self.host.scratch / "pdns_recursor.controlsocket"
        async with self._lock, control.connection(self.program.name, socket) as (reader, writer):
            writer.write(_HEAD.pack(0, len(command)) + command.encode())
            status, length = _HEAD.unpack(await reader.readexactly(_HEAD.size))
            reply = (await reader.readexactly(length)).decode(errors="replace").strip()
        if status or reply.startswith("Error"):
            raise Failure(f"{self.program.name} refused `{command}`: {reply}")
        return reply


def _answers(own: dict[str, int]) -> tuple[int, int]:
    """All of them, and those from the cache."""
    again = retried_over_tcp(own["questions"], own["tcp-questions"])
    cached = own["packetcache-hits"] + own["cache-hits"] - again
    return cached + own["cache-misses"], max(cached, 0)
