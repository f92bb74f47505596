"""Reads knotd's statistics from its control socket. `knotc` would cost a process each time."""

import asyncio
import struct
from pathlib import Path

from pqdns.errors import Failure
from pqdns.nodes import control

# libknot's control protocol: a byte for the type of each unit, then its items. An item is a
# code, a 16-bit length and a string.
_END, _DATA, _BLOCK = 0, 1, 3
_COMMAND, _ERROR, _SECTION, _ITEM, _ID, _VALUE = 16, 18, 19, 20, 21, 26


def _item(code: int, text: str) -> bytes:
    return struct.pack("!BH", code, len(text)) + text.encode()


_REQUEST = bytes([_DATA]) + _item(_COMMAND, "stats") + _item(_SECTION, "mod-stats")
_REQUEST += bytes([_BLOCK, _END])


async def read(socket: Path) -> dict[str, float]:
    """As knotc names them, such as `flag-presence[TC]`."""
    async with control.connection("knotd", socket) as (reader, writer):
        writer.write(_REQUEST)
        return await _counters(reader)


async def _counters(reader: asyncio.StreamReader) -> dict[str, float]:
    counters: dict[str, float] = {}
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
