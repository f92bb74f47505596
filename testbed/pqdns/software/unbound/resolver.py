"""Unbound, driven through its control socket."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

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

_TEMPLATES = Templates("pqdns.software.unbound")
_RECIPE = Recipe(
    title="Unbound",
    package="unbound",
    release="1.17.1",
    program="unbound",
    patch=Path(__file__).parent,
    needs=("bison", "flex", "libevent-dev", "libexpat1-dev"),
    # Debian's options, less its optional modules. The patch's calls cannot be redirected under LTO.
    configure=(
        *("--disable-shared", "--disable-flto", "--disable-rpath", "--with-libevent"),
        *("--enable-tfo-client", "--enable-tfo-server", "CFLAGS=-O2"),
    ),
    first=(),
    objects=110,
)
#: Each cache is four tables, and a full one drops entries while the others still have room.
_FULL = 0.9
#: Its caches' names in its options and in its statistics. The last has its denials too.
_CACHES = {"rrset": "mem.cache.rrset", "msg": "mem.cache.message", "key": "mem.mod.validator"}


@dataclass
class UnboundResolver(SampledResolver):
    product = Product("Unbound", "unbound", "unbound", ("1.17.",), "-V", _RECIPE)
    # It has no limit by time. This is how long its ten tries of a new and silent server take.
    limit_seconds = 24
    # Its variance is a whole number of milliseconds that never falls below 3, hence the margin.
    retries = Retries(
        first_timeout_ms=376,
        margin_ms=12,
        min_timeout_ms=50,
        max_timeout_ms=120_000,
        steady_timeouts=1,
    )
    max_udp_size = 65535
    keeps_connections = KeptConnections(idle_ms=60_000, most=1000)
    own_streams = frozenset({"tcp", "fast-open"})
    longest_chain = 12

    #: Reading its counters clears them, and so does a reload.
    _totals: Counter[str] = field(default_factory=Counter, init=False)

    @classmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        setup.write_zones(host.scratch)
        file = cls.configure(_TEMPLATES, host, "unbound.conf", **vars(setup))
        env = library.environment(host, setup, cls.preloaded)
        unbound = await host.start(cls.product.program, [cls.product.path(), "-dc", file], env)
        await unbound.logged("start of service")
        started = cls(host, unbound)
        await started._load_hints()
        return started

    async def _load_hints(self) -> None:
        """Or it would first ask for the root's NS records, which no client's query needs."""
        rrsets = defaultdict(list)
        for record in dict.fromkeys((self.host.scratch / "hints").read_text().splitlines()):
            rrsets[record.split()[0]].append(record)
        lines = ["load_cache", "START_RRSET_CACHE"]
        for records in rrsets.values():
            # A day's TTL, so many records and no signatures, trusted as glue is, and unchecked.
            lines += [f";rrset 86400 {len(records)} 0 1 0", *records]
        lines += ["END_RRSET_CACHE", "START_MSG_CACHE", "END_MSG_CACHE", "EOF"]
        await self._command("\n".join(lines))

    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        for name, rtype in rrsets:
            await self._command(f"flush_type {name} TYPE{rtype:d}")

    async def reset(self) -> None:
        await self._command("flush_zone .")
        await self._command("flush_infra all")
        await self.close_connections()
        await self._load_hints()

    async def close_connections(self) -> None:
        if library.is_loaded(self.host):
            await self._command("set_option pqdns-close-connections: yes")
        else:
            await self._statistics()
            await self._command("reload_keep_cache")
        # It answers this only once it has done that.
        await self._command("status")

    async def is_resolving(self) -> bool:
        return (await self._statistics())["total.requestlist.current.all"] > 0

    async def finish(self) -> None:
        # With several silent addresses it goes on for minutes after its client has given up.
        if not await self.becomes_idle(self.limit_seconds):
            await self._command("flush_requestlist")

    async def cache(self) -> Cache:
        now, roomy = await self._statistics(), True
        for option, used in _CACHES.items():
            # It counts no evictions, but there is none until one of the four tables can be full.
            roomy &= now[used] < _FULL * await self._cache_size(option) / 4
        return Cache(sum(now[used] for used in _CACHES.values()), 0 if roomy else None)

    async def _cache_size(self, option: str) -> int:
        return int(await self._command(f"get_option {option}-cache-size"))

    async def counts(self) -> dict[str, int]:
        now = await self._statistics()
        for option in ("rrset", "msg"):
            self._totals["full"] += now[_CACHES[option]] > _FULL * await self._cache_size(option)
        answers, cached = self._answers()
        counts = library.validations(self.host) | library.responses(self.host)
        if (over_tcp := counts.get("tcpExchanges")) is not None:
            counts["upstreamQueries"] = self._totals["num.query.udpout"] + over_tcp
            # It turns to TCP only after a truncated response, which the patch does not see.
            counts["responses"] += over_tcp
        return counts | {
            "requests": self._totals["total.num.queries"],
            "cacheHits": cached,
            "finished": answers,
            "cacheOverflows": self._totals["full"],
        }

    async def statistics(self) -> dict[str, float]:
        await self._statistics()
        answers, cached = self._answers()
        over_tcp = library.responses(self.host).get("tcpExchanges")
        known = {"answers": answers, "cached": cached, "udp": self._totals["num.query.udpout"]}
        return {**known} if over_tcp is None else {**known, "tcp": over_tcp}

    def _answers(self) -> tuple[int, int]:
        """All of them, and those from the cache."""
        totals = self._totals
        again = retried_over_tcp(totals["total.num.queries"], totals["num.query.tcp"])
        cached = totals["total.num.cachehits"] - again
        return cached + totals["total.num.recursivereplies"], max(cached, 0)

    async def _statistics(self) -> dict[str, int]:
        lines = (line.partition("=") for line in (await self._command("stats")).splitlines())
        now = {name: int(value) for name, _, value in lines if value.isdecimal()}
        self._totals.update({name: n for name, n in now.items() if "num." in name})
        return now

    async def _command(self, command: str) -> str:
        socket = self.host.scratch / "control.sock"
        async with control.connection(self.program.name, socket) as (reader, writer):
            writer.write(f"UBCT1 {command}\n".encode())
            reply = (await reader.read()).decode(errors="replace").strip()
        if not reply or reply.startswith("error"):
            raise Failure(f"{self.program.name} refused `{command}`: {reply}")
        return reply
