"""Stock BIND as a resolver, with the preloaded library."""

import base64
import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pqdns.algorithms import CLASSICAL_NUMBERS
from pqdns.control import Loopback
from pqdns.host import SCRATCH, Host
from pqdns.software import library
from pqdns.software.bind import named, rndc
from pqdns.software.drivers import Cache, ResolverSetup, Retries, SampledResolver

#: Holds the one type that the library lets `flushname` remove.
_EVICT = "evict"


@dataclass
class BindResolver(SampledResolver):
    product = named.PRODUCT
    limit_seconds = 10
    # It waits 800 ms, or the round trip and 200 ms more if that is longer.
    # Its source means to turn to TCP after two timeouts, but 9.18 sends those queries over UDP too.
    retries = Retries(
        first_timeout_ms=800,
        margin_ms=200,
        min_timeout_ms=800,
        max_timeout_ms=9000,
        steady_timeouts=2,
    )
    max_udp_size = named.MAX_UDP_SIZE
    keeps_connections = None
    own_streams = frozenset({"tcp"})
    longest_chain = 12
    preloaded = True
    # Its table of algorithms has TSIG's here.
    reserved_numbers = frozenset({157, *range(160, 166)})
    # It refuses a record of another class than the question's, and an RRFRAG's class is its ID.
    unreadable = frozenset({"arrf", "arrf-sequential"})

    control: rndc.Rndc
    channel: Loopback

    @classmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        local, secret = "::1" if setup.ipv6 else "127.0.0.1", secrets.token_bytes(32)
        # In scratch, so that it is not kept with the run.
        named.TEMPLATES.write(host.scratch, "key.conf", secret=base64.b64encode(secret).decode())
        setup.write_zones(host.scratch)
        file = cls.configure(
            named.TEMPLATES,
            host,
            "resolver.conf",
            **vars(setup) | {"max_udp_size": min(setup.max_udp_size, cls.max_udp_size)},
            local=local,
            control_port=rndc.PORT,
            statistics_port=named.STATISTICS_PORT,
            disabled=sorted(CLASSICAL_NUMBERS - setup.algorithms.keys()),
        )
        env = library.environment(host, setup, cls.preloaded) | {
            "PQDNS_EVICT": str(host.folder / SCRATCH / _EVICT)
        }
        program = await named.start(cls.product, host, file, ["-6" if setup.ipv6 else "-4"], env)
        control = rndc.Rndc(Loopback(host, program.name, local, rndc.PORT), secret)
        return cls(
            host, program, control, Loopback(host, program.name, local, named.STATISTICS_PORT)
        )

    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        for name, rtype in rrsets:
            (self.host.scratch / _EVICT).write_text(f"{rtype:d}")
            await self.control.call(f"flushname {name}")

    async def reset(self) -> None:
        # That takes the round-trip estimates and the servers' cookies too.
        await self.control.call("flush")

    async def close_connections(self) -> None:
        """It keeps none."""

    async def is_resolving(self) -> bool:
        counts = await named.statistics(self.channel)
        return bool(counts["RecursClients"] or counts["resolver.NumFetch"])

    async def cache(self) -> Cache:
        counts = await named.statistics(self.channel)
        size = counts["cache.TreeMemInUse"] + counts["cache.HeapMemInUse"]
        return Cache(size, counts["cache.DeleteLRU"])

    async def counts(self) -> dict[str, int]:
        # It does not count the signatures that it receives.
        counts = await named.statistics(self.channel)
        return library.validations(self.host) | {
            "requests": _v4_and_v6(counts, "Request"),
            "cacheHits": _hits(counts),
            "finished": _answers(counts),
            "upstreamQueries": _v4_and_v6(counts, "resolver.Query"),
            "responses": _v4_and_v6(counts, "resolver.Response"),
            "cacheOverflows": counts["cache.DeleteLRU"],
        }

    async def statistics(self) -> dict[str, float]:
        counts = await named.statistics(self.channel)
        sockets = await named.statistics(self.channel, "net")
        # Each query over TCP has a connection of its own.
        over_tcp = sockets["TCP4Conn"] + sockets["TCP6Conn"]
        return {
            "answers": _answers(counts),
            "cached": _hits(counts),
            "udp": _v4_and_v6(counts, "resolver.Query") - over_tcp,
            "tcp": over_tcp,
            "timeouts": counts["resolver.QueryTimeout"],
            "controlConnections": self.channel.opened + self.control.channel.opened,
        }


def _v4_and_v6(counts: Counter[str], name: str) -> int:
    return counts[f"{name}v4"] + counts[f"{name}v6"]


def _answers(counts: Counter[str]) -> int:
    """A client asks again over TCP after a truncated answer. That is no new query, and no hit."""
    return counts["Response"] - counts["TruncatedResp"]


def _hits(counts: Counter[str]) -> int:
    asked = _v4_and_v6(counts, "Request") - counts["TruncatedResp"]
    return max(asked - counts["QryRecursion"], 0)
