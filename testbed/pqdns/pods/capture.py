"""Joins the pods' pcaps, which pqdns-link wrote, into the round's one."""

import struct
from collections.abc import Iterator, Mapping
from ipaddress import ip_address
from pathlib import Path

from pqdns.nodes.addresses import Addresses, NodeName
from pqdns.pods.clocks import Clock
from pqdns.scenario.units import SECOND

NAME = "capture.pcap"
_FILE_HEADER_BYTES = 24
#: Seconds, nanoseconds, bytes kept, bytes on the wire.
_RECORD = struct.Struct("<4I")


def _records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    at = _FILE_HEADER_BYTES
    while at + _RECORD.size <= len(data):
        seconds, nanoseconds, kept, size = _RECORD.unpack_from(data, at)
        at += _RECORD.size + kept
        if at <= len(data):
            yield seconds * SECOND + nanoseconds, size, data[at - kept : at]


def merge(
    folder: Path, addresses: Addresses, clocks: Mapping[NodeName, Clock], as_sent: bool
) -> None:
    """Both ends may have seen a packet. The copy stays of the end that sees dropped ones too."""
    header, records = b"", []
    for node, address in addresses.items():
        file = folder / node / NAME
        if not file.exists():
            continue
        data, own, clock = file.read_bytes(), ip_address(address).packed, clocks.get(node, Clock())
        file.unlink()
        header = data[:_FILE_HEADER_BYTES]
        at = (12 if len(own) == 4 else 8) + (0 if as_sent else len(own))
        records += [(clock.ours(t), n, p) for t, n, p in _records(data) if p.startswith(own, at)]
    if header:
        records.sort(key=lambda record: record[0])
        body = (_RECORD.pack(*divmod(time, SECOND), len(p), n) + p for time, n, p in records)
        (folder / NAME).write_bytes(header + b"".join(body))
