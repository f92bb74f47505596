"""Asks the default server, alone in a namespace with no link, or on a pod's loopback."""

import mmap
import os
import struct
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import dns.edns
import dns.name
import dns.rdatatype

from pqdns import files
from pqdns.backends.kubernetes.resource import in_platform_pod
from pqdns.backends.local.namespace import namespace
from pqdns.host import SCRATCH, Host, Program
from pqdns.plan.questions import Question
from pqdns.software import DEFAULT, SERVERS
from pqdns.software.drivers import ServerSetup
from pqdns.studies.sizes import exchange
from pqdns.studies.sizes.results import SAFE_UDP

DRIVER = SERVERS[DEFAULT]
_HEADER = struct.pack("!6H", 0, 0, 1, 0, 0, 1)
_DO = 0x8000
_COOKIE = struct.pack("!HH", dns.edns.OptionType.COOKIE, exchange.COOKIE) + bytes(exchange.COOKIE)


class Ask(NamedTuple):
    question: Question
    #: The size that it advertises over UDP. None is TCP.
    udp_size: int | None = None
    cookie: bool = False

    def wire(self) -> bytes:
        """As a validating resolver sends it, with the DO bit."""
        name = dns.name.from_text(self.question.name).to_digestable()
        rdtype, options = dns.rdatatype.from_text(self.question.type), _COOKIE * self.cookie
        size = self.udp_size or SAFE_UDP
        opt = struct.pack("!BHHIH", 0, dns.rdatatype.OPT, size, _DO, len(options)) + options
        return _HEADER + name + struct.pack("!HH", rdtype, 1) + opt

    def line(self) -> str:
        return f"{'udp' if self.udp_size else 'tcp'} {self.wire().hex()}{' cookie' * self.cookie}\n"


@asynccontextmanager
async def _host(folder: Path) -> AsyncIterator[tuple[Host, str]]:
    """With an address that is the server's alone."""
    if not in_platform_pod():
        async with namespace("server", folder) as space:
            await space.ip(["link set lo up"])
            yield space.host, "127.0.0.1"
        return
    (folder / SCRATCH).mkdir()
    # No namespace ends its programs if we are killed.
    host = Host("server", folder, folder / SCRATCH, ["setpriv", "--pdeathsig=KILL"])
    try:
        yield host, str(IPv4Address(b"\x7f" + os.urandom(2) + b"\x01"))
    finally:
        for program in host.programs:
            with suppress(ProcessLookupError):
                program.process.kill()
            await program.process.wait()


async def _start(host: Host, address: str, zone: Path, origin: str | list[str]) -> Program:
    one, many = (origin, None) if isinstance(origin, str) else (None, (origin, zone))
    host.link("zone", zone)
    setup = ServerSetup(address, exchange.PORT, one, many, DRIVER.max_udp_size, cookies=True)
    return (await DRIVER.start(host, setup)).program


async def resident_bytes(zone: Path, origin: str) -> int | None:
    """The memory of a server that has loaded the zone."""
    with files.drafts() as folder:
        async with _host(folder) as (host, address):
            pid = (await _start(host, address, zone, origin)).pid()
            return pid and int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE


async def replies(zone: Path, origin: str | list[str], asks: Sequence[Ask]) -> list[bytes]:
    """With a list of origins, `zone` is the folder that the traffic's signer wrote."""
    with files.drafts() as folder:
        (folder / "queries").write_text("".join(ask.line() for ask in asks))
        async with _host(folder) as (host, address):
            await _start(host, address, zone, origin)
            await host.call(
                [sys.executable, "-IS", exchange.__file__, address, "queries", "replies"]
            )
        with (folder / "replies").open() as file:
            return list(map(bytes.fromhex, file))
