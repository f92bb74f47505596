"""Stock Knot DNS as an authoritative server."""

import asyncio
import struct
from collections import Counter
from typing import Self

from pqdns import control, native
from pqdns.errors import Failure
from pqdns.host import Host
from pqdns.software.config import Templates
from pqdns.software.drivers import Product, ServerDriver, ServerSetup

_TEMPLATES = Templates("pqdns.software.knot")
# knotd takes no lower limit of its own, but keeps to a lower one in the query.
_LEAST_UDP_LIMIT = 1220

# libknot's control protocol: a byte for the type of each unit, then its items. An item is a
# code, a 16-bit length and a string.
_END, _DATA, _BLOCK = 0, 1, 3
_COMMAND, _ERROR, _SECTION, _ITEM, _ID, _VALUE = 16, 18, 19, 20, 21, 26


def _item(code: int, text: str) -> bytes:
    return struct.pack("!BH", code, len(text)) + text.encode()


_REQUEST = bytes([_DATA]) + _item(_COMMAND, "stats") + _item(_SECTION, "mod-stats")
_REQUEST += bytes([_BLOCK, _END])


class KnotServer(ServerDriver):
    product = Product("Knot DNS", "knotd", "knot", tested=("3.2.", "3.3.", "3.4."))
    max_udp_size = 4096
    any_address = True
    why_no_changes = None

    @classmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        zones = setup.zone_files(host)
        _TEMPLATES.write(host.scratch, "zones.conf", zones=zones, secondary=setup.secondary)
        file = cls.configure(
            _TEMPLATES,
            host,
            "knot.conf",
            address=setup.address,
            port=setup.port,
            idle_seconds=setup.idle_seconds,
            busy=bool(setup.many or setup.secondary.origins),
            max_udp_size=min(max(setup.max_udp_size, _LEAST_UDP_LIMIT), cls.max_udp_size),
            cookies=setup.cookies,
            module=setup.full and host.link("full.so", native.path(native.FULL_ANSWERS)),
        )
        knotd = await host.start(cls.product.program, [cls.product.path(), "--config", file])
        await knotd.logged("server started")
        log = knotd.log.read_text(errors="replace")
        if errors := [line for line in log.splitlines() if "error: " in line]:
            raise Failure(f"{knotd.name} could not serve a zone: {errors[0]}")
        return cls(host, knotd)

    async def statistics(self) -> dict[str, float]:
        # From its control socket, since `knotc` would cost a process each time.
        async with control.connection("knotd", self.host.scratch / "knot.sock") as (reader, writer):
            writer.write(_REQUEST)
            counts = await _counters(reader)
        return {
            "udp": counts["request-protocol[udp4]"] + counts["request-protocol[udp6]"],
            "tcp": counts["request-protocol[tcp4]"] + counts["request-protocol[tcp6]"],
            "truncated": counts["flag-presence[TC]"],
            "responseBytes": counts["response-bytes[reply]"],
        }


async def _counters(reader: asyncio.StreamReader) -> Counter[str]:
    """As knotc names them. It leaves out those that are zero."""
    counters: Counter[str] = Counter()
    # A further value of the same counter repeats only what differs.
    items: dict[int, str] = {}
    while (code := (await reader.readexactly(1))[0]) not in (_BLOCK, _END):
        if code == _DATA:
            items = {}
        elif code >= _COMMAND:
            length = int.from_bytes(await reader.readexactly(2))
            items[code] = (await reader.readexactly(length)).decode(errors="replace")
        if code == _ERROR:
            raise Failure(f"knotd gave no statistics: {items[code]}")
        if code == _VALUE:
            counters[f"{items[_ITEM]}[{items.get(_ID, '')}]"] = int(items[code])
    return counters
