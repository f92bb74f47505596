"""Stock Knot Resolver with the preloaded library, driven through its Lua control socket."""

import json
import math
from collections.abc import Iterable
from typing import Self

from pqdns import control
from pqdns.errors import Failure
from pqdns.host import SCRATCH, Host
from pqdns.software import library
from pqdns.software.config import Templates
from pqdns.software.drivers import (
    Cache,
    Counted,
    KeptConnections,
    Product,
    ResolverDriver,
    ResolverSetup,
    Retries,
)


def lua_string(text: str) -> str:
    safe = (
        chr(b) if chr(b).isascii() and (chr(b).isalnum() or chr(b) in " .:-_*") else f"\\{b:03d}"
        for b in text.encode()
    )
    return f"'{''.join(safe)}'"


_TEMPLATES = Templates("pqdns.software.knot", lua=lua_string)


class KnotResolver(ResolverDriver):
    product = Product("Knot Resolver", "kresd", "knot-resolver", tested=("5.6.", "5.7."), too_new=6)
    # These are fixed at compile time.
    limit_seconds = 10
    retries = Retries(
        first_timeout_ms=400,
        margin_ms=20,
        tcp_after=2,
        max_udp_timeout_ms=2000,
        connect_timeout_ms=2000,
    )
    max_udp_size = 65535
    keeps_connections = KeptConnections(idle_ms=12_000, most=65_535)
    own_streams = frozenset({"tcp"})
    longest_chain = 12
    preloaded = True

    @classmethod
    def validates_nsec3(cls, iterations: int, salt_bytes: int) -> bool:
        # Its limit is on the blocks of SHA-1 that a name's hash takes.
        return (iterations + 1) * math.ceil((20 + salt_bytes) / 64) <= 51

    @classmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        file = cls.configure(_TEMPLATES, host, "kresd.conf", **vars(setup))
        # Quiet, so that the control socket prints no prompt.
        argv = [cls.product.path(), "--noninteractive", "--quiet"]
        argv += ["--config", f"../{file}", SCRATCH]
        env = library.environment(host, setup, cls.preloaded)
        kresd = await host.start(cls.product.program, argv, env)
        await kresd.logged("ready")
        return cls(host, kresd)

    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        listed = (f"{{{lua_string(name)}, {rtype:d}}}" for name, rtype in rrsets)
        await self._lua(f"pqdns_evict({{{', '.join(listed)}}})")

    async def reset(self) -> None:
        await self._lua("pqdns_reset()")

    async def close_connections(self) -> None:
        await self._lua("pqdns_close_connections()")

    async def is_resolving(self) -> bool:
        return await self._evaluate("worker.stats().concurrent") != "0"

    async def cache(self) -> Cache:
        reply = (await self._evaluate("pqdns_cache()")).strip("'").split()
        if len(reply) != 2 or not all(map(str.isdecimal, reply)):
            raise Failure(f"{self.program.name} gave no statistics: {' '.join(reply)[:200]}")
        size, overflows = map(int, reply)
        # When it is full it drops everything, and does not count the entries.
        return Cache(size, None if overflows else 0)

    async def start_counting(self) -> None:
        await self._lua("pqdns_start_counting()")

    async def stop_counting(self) -> Counted:
        overflows = await self._evaluate("pqdns_stop_counting()")
        if not overflows.isdecimal():
            raise Failure(f"{self.program.name} lost its counts: {overflows[:200]}")
        rows = (self.host.scratch / "counts").read_text().split()
        return Counted([list(map(int, row.split(","))) for row in rows], int(overflows))

    async def statistics(self) -> dict[str, float]:
        reply = await self._evaluate("tojson({stats.list('answer'), worker.stats()})")
        try:
            answers, worker = json.loads(reply.strip("'"))
        except ValueError:
            raise Failure(f"{self.program.name} gave no statistics: {reply[:200]}") from None
        return {
            "answers": answers["answer.total"],
            "cached": answers["answer.cached"],
            "udp": worker["udp"],
            "tcp": worker["tcp"],
            "timeouts": worker["timeout"],
        }

    async def _lua(self, call: str) -> None:
        if (reply := await self._evaluate(call)) != "true":
            raise Failure(f"{self.program.name} refused {call}: {reply}")

    async def _evaluate(self, expression: str) -> str:
        socket = self.host.scratch / "control.sock"
        async with control.connection(self.program.name, socket) as (reader, writer):
            # In binary mode each reply comes behind its length.
            writer.write(f"__binary\n{expression}\n".encode())
            reply = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
        return reply.decode(errors="replace").strip()
