"""Writes a pellet of pqdns's own questions, for the replay engine."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import dns.rdatatype

_PCAP = struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)
_DNSSEC_OK = 0x8000


class Planned(NamedTuple):
    seconds: float
    client: int
    #: Absolute, and with no escapes: dnspython would take longer than the queries do.
    name: str
    qtype: str = "A"


def write(
    file: Path, queries: Iterable[Planned], udp_size: int = 1232, dnssec_ok: bool = False
) -> Path:
    """They must be in order of time."""
    header = struct.pack("!6H", 0, 0x0100, 1, 0, 0, 1)
    opt = struct.pack("!BHHIH", 0, 41, udp_size, _DNSSEC_OK * dnssec_ok, 0)
    with file.open("wb") as out:
        out.write(_PCAP)
        for seconds, client, name, qtype in queries:
            labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
            message = header + labels + struct.pack("!2H", dns.rdatatype.from_text(qtype), 1) + opt
            size, addresses = 8 + len(message), client.to_bytes(16) + (1).to_bytes(16)
            packet = struct.pack("!IHBB32s4H", 6 << 28, size, 17, 64, addresses, 53, 53, size, 0)
            time = divmod(round(seconds * 1e6), 10**6)
            out.write(struct.pack("<4I", *time, 40 + size, 40 + size) + packet + message)
    return file
