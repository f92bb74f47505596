"""Sends named a command as `rndc` does, which would itself cost a process for each query."""

import base64
import hmac
import struct
import time
from collections.abc import Mapping
from itertools import count
from typing import Any

from pqdns.control import Loopback, Streams
from pqdns.errors import Failure

PORT = 953

# A message is its length, a version and a table. An entry is a name, a type, a length and a value.
_VERSION, _TEXT, _TABLE = 1, 1, 2
_HMAC_SHA256, _SIGNATURE_BYTES = b"\xa3", 88


def encoded(table: Mapping[str, Any]) -> bytes:
    entries = []
    for name, value in table.items():
        kind, data = (_TABLE, encoded(value)) if isinstance(value, dict) else (_TEXT, value)
        entries += [bytes([len(name)]), name.encode(), struct.pack("!BI", kind, len(data)), data]
    return b"".join(entries)


def decoded(data: bytes) -> dict[str, Any]:
    table, at = {}, 0
    while at < len(data):
        name_ends = at + 1 + data[at]
        kind, length = struct.unpack_from("!BI", data, name_ends)
        name, at = data[at + 1 : name_ends].decode(), name_ends + 5 + length
        value = data[at - length : at]
        table[name] = decoded(value) if kind == _TABLE else value
    return table


class Rndc:
    def __init__(self, channel: Loopback, secret: bytes) -> None:
        self.channel, self._secret, self._serials = channel, secret, count(1)
        #: named gives one to each connection, and runs no command before it has.
        self._nonce: dict[str, bytes] = {}
        self._greeted: Streams | None = None

    async def call(self, command: str) -> None:
        async with self.channel.connection() as streams:
            if streams is not self._greeted:
                self._nonce = {}
                nonce = (await self._exchange(streams, "null"))["_ctrl"]["_nonce"]
                self._nonce, self._greeted = {"_nonce": nonce}, streams
            reply = (await self._exchange(streams, command))["_data"]
        if "err" in reply:
            raise Failure(f"{self.channel.name} refused `{command}`: {reply['err'].decode()}")

    async def _exchange(self, streams: Streams, command: str) -> dict[str, Any]:
        reader, writer = streams
        now = int(time.time())
        stamps = {"_ser": next(self._serials), "_tim": now, "_exp": now + 60}
        control = {name: b"%d" % number for name, number in stamps.items()} | self._nonce
        body = encoded({"_ctrl": control, "_data": {"type": command.encode()}})
        signature = base64.b64encode(hmac.digest(self._secret, body, "sha256"))
        proof = {"hsha": _HMAC_SHA256 + signature.ljust(_SIGNATURE_BYTES, b"\0")}
        message = encoded({"_auth": proof}) + body
        writer.write(struct.pack("!II", len(message) + 4, _VERSION) + message)
        reply = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
        return decoded(reply[4:])
