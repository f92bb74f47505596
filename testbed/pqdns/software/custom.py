"""Drivers for the user's own programs: a build of a known product, or any other by its command."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

import dns.rdatatype

from pqdns import system
from pqdns.errors import Failure, InputError
from pqdns.host import SCRATCH, Host, Program
from pqdns.software import library
from pqdns.software.config import render_own
from pqdns.software.drivers import (
    CUSTOM,
    Cache,
    Driver,
    Product,
    ResolverSetup,
    Retries,
    SampledResolver,
    ServerDriver,
    ServerSetup,
)

_ANY = Product("", CUSTOM, "", tested=(), version_flag=None)
_LISTEN_SECONDS = 120
_ROOT_KEY = re.compile(r"\.\s+\d+\s+IN\s+DNSKEY\s+(257 .*)")

AnyDriver = TypeVar("AnyDriver", bound=Driver)


class Described(NamedTuple):
    title: str
    file: str
    config: Path | None
    ready: str | None
    command: tuple[str, ...]
    evict: tuple[str, ...]
    flush: tuple[str, ...]


def require_program(file: str) -> None:
    if not system.find(file):
        where = "paths are relative to the scenario file" if "/" in file else "it is not on PATH"
        raise InputError(f"{file}: no such program, or it may not be run ({where})")


def driver(base: type[AnyDriver], own: Described, **abilities: bool) -> type[AnyDriver]:
    product = replace(base.product, title=own.title, own=own.file, recipe=None)
    facts = {"product": product, "own_config": own.config, "own": own, **abilities}
    return cast(type[AnyDriver], type(base.__name__, (base,), facts))


def _filled(argv: Iterable[str], values: Mapping[str, Any]) -> list[str]:
    """A value stays within its argument, and other braces stay as they are."""
    return [re.sub(r"\{(\w+)\}", lambda at: str(values.get(at[1], at[0])), word) for word in argv]


def _configure(own: Described, host: Host, values: dict[str, Any]) -> list[str]:
    """Writes its configuration, and returns its command."""
    name = own.config.name.removesuffix(".j2") if own.config else ""
    if own.config:
        (host.folder / name).write_text(render_own(own.config, values))
    return _filled(own.command, values | {"config": name})


async def _start(
    own: Described, host: Host, argv: list[str], env: Mapping[str, str], port: int
) -> Program:
    program = await host.start(CUSTOM, argv, env)
    for _ in range(_LISTEN_SECONDS * 50):
        program.require_running()
        if all(_listens(host, protocol, port) for protocol in ("udp", "tcp")):
            break
        await asyncio.sleep(0.02)
    else:
        raise Failure(f"{program.name} does not listen on UDP and TCP {port}: {program.tail()}")
    if own.ready:
        await program.logged(own.ready)
    return program


def _listens(host: Host, protocol: str, port: int) -> bool:
    """Whether any socket has that port and no peer. A sidecar starts only afterwards."""
    tables = (host.net / name for name in (protocol, f"{protocol}6"))
    unconnected = re.compile(rf":{port:04X} 0+:0000 ")
    return any(table.exists() and unconnected.search(table.read_text()) for table in tables)


@dataclass
class AnyResolver(SampledResolver):
    product = _ANY
    own: ClassVar[Described]
    # Nothing is known of its timers. Its sidecar asks for fragments by these.
    limit_seconds = 10
    retries = Retries(first_timeout_ms=400, margin_ms=20)
    max_udp_size = 65535
    keeps_connections = None
    longest_chain = 8

    argv: list[str]
    env: dict[str, str]
    address: str

    @classmethod
    def why_never_cold(cls) -> str | None:
        return None if cls.own.flush else "give resolver.custom.flush, a command that empties it"

    @classmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        setup.write_zones(host.scratch)
        keys = _root_keys(setup)
        (host.scratch / "anchors").write_text("".join(f". 3600 IN DS {d}\n" for d in setup.anchors))
        (host.scratch / "keys").write_text("".join(f". 3600 IN DNSKEY {key}\n" for key in keys))
        values = vars(setup) | {"port": 53, "keys": keys}
        values |= {f"{name}_file": f"{SCRATCH}/{name}" for name in ("hints", "anchors", "keys")}
        argv, env = _configure(cls.own, host, values), library.environment(host, setup, False)
        return cls(host, await _start(cls.own, host, argv, env, 53), argv, env, setup.address)

    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        """With no command for it, the packets show whether the probe's queries missed anyway."""
        for name, rtype in rrsets if self.own.evict else ():
            kind = dns.rdatatype.to_text(dns.rdatatype.RdataType.make(rtype))
            values = {"name": name, "type": kind, "address": self.address}
            await self.host.call(_filled(self.own.evict, values))

    async def reset(self) -> None:
        if self.own.flush:
            await self.host.call(_filled(self.own.flush, {"address": self.address}))
        else:
            await self.host.stop(self.program)
            self.program = await _start(self.own, self.host, self.argv, self.env, 53)

    async def close_connections(self) -> None:
        """There is no telling it to."""

    async def is_resolving(self) -> bool:
        # There is no asking it either.
        await asyncio.sleep(self.limit_seconds)
        return False

    async def cache(self) -> Cache:
        return Cache()

    async def counts(self) -> dict[str, int]:
        return library.validations(self.host)

    async def statistics(self) -> dict[str, float]:
        return {}


def _root_keys(setup: ResolverSetup) -> list[str]:
    """The data of the root's key-signing keys, of the algorithms that have an anchor."""
    with setup.root_zone.open() as lines:
        keys = [found[1] for line in lines if (found := _ROOT_KEY.match(line))]
    return [key for key in keys if key.split()[2] in {ds.split()[1] for ds in setup.anchors}]


class AnyServer(ServerDriver):
    product = _ANY
    own: ClassVar[Described]
    max_udp_size = 4096

    @classmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        zones = setup.zone_files(host)
        if setup.origin:
            # Not every server knows $INCLUDE, and those that do start its path in different places.
            head, _, rest = (zone := host.scratch / "zone").read_text().partition("\n")
            zone.write_text((host.scratch / head.split()[1]).read_text() + rest)
        values = {
            "address": setup.address,
            "port": setup.port,
            "max_udp_size": min(setup.max_udp_size, cls.max_udp_size),
            "full": setup.full,
            "zones": {origin: f"{SCRATCH}/{file}" for origin, file in zones.items()},
        }
        argv = _configure(cls.own, host, values)
        return cls(host, await _start(cls.own, host, argv, {}, setup.port))

    async def statistics(self) -> dict[str, float]:
        return {}
