"""Pods' traces and pcaps become one table and one capture, on one clock."""

import asyncio
import struct
import time
from ipaddress import ip_address

import polars as pl
import pytest

from pod_packets import row, table
from pqdns.analysis.packets import OUTBOUND, round_trips
from pqdns.backends.kubernetes import (
    capture,
    traces,
)
from pqdns.backends.kubernetes.clocks import Clock, Offset
from pqdns.backends.kubernetes.links import PodLinks
from pqdns.runs.capture import excerpt
from pqdns.runs.capture import record as pcap_record
from pqdns.runs.tables import PACKETS
from pqdns.runs.verdicts import Invalid
from pqdns.scenario.network import Link, Middlebox
from pqdns.scenario.units import MICROSECOND as US
from pqdns.scenario.units import MILLISECOND as MS
from pqdns.scenario.units import SECOND

LINKS = {"sld": Link(10 * MS, 0, None, 0.1, 1500)}


def merged(resolver, sld, recorded=range(-SECOND, SECOND)):
    both = {"resolver": table(resolver), "sld": table(sld)}
    rows = traces.of_chaos_mesh(both, LINKS, False, 0, recorded)
    return traces.in_order(rows, 0).select("sentNs", "deliveredNs", "bytes", "fate").rows()


def test_of_a_packet_and_its_retry_the_one_that_can_have_arrived_did():
    sent = [row("resolver", at * MS) for at in (1, 50, 55)]
    assert merged(sent, [row("resolver", 60 * MS)]) == [
        (1 * MS, None, 100, "lost"),
        (50 * MS, 60 * MS, 100, "delivered"),
        (55 * MS, None, 100, "lost"),
    ]


def test_a_marked_datagram_leaves_as_fragments_of_which_some_get_through():
    sent = row("sld", MS, 3100, fate="middlebox:large-udp")
    arrived = [row("sld", 11 * MS, 1500, fragment=1), row("sld", 12 * MS, 140, fragment=2)]
    assert merged(arrived, [sent]) == [
        (MS, 11 * MS, 1500, "delivered"),
        (MS, None, 1500, "middlebox:large-udp"),
        (MS, 12 * MS, 140, "delivered"),
    ]


@pytest.mark.parametrize("times", [[1], [1, 40]])
def test_a_delay_that_was_not_applied_is_found_out(times):
    sent, arrived = ([row("resolver", at * MS + late) for at in times] for late in (0, 50 * US))
    with pytest.raises(Invalid, match="sooner than its link allows"):
        merged(sent, arrived)


def test_a_packet_that_crossed_while_one_pod_was_not_recording_is_neither_lost_nor_early():
    sent = [row("resolver", 1 * MS, 101), row("resolver", 30 * MS)]
    arrived = [row("resolver", at * MS, size) for at, size in ((12, 102), (40, 100), (90, 103))]
    assert merged(sent, arrived, range(5 * MS, 80 * MS)) == [(30 * MS, 40 * MS, 100, "delivered")]


def test_what_pods_record_while_they_are_being_stopped_is_left_out(monkeypatch):
    class Stub:
        def __init__(self, *rows):
            self.rows = list(rows)

        async def impair(self, *_):
            pass

        async def trace(self):
            return table(self.rows).write_csv()

    # The resolver stopped first, so only the server saw the packets of 103 and 104 bytes.
    resolver = Stub(row("resolver", 30 * MS), row("resolver", 110 * MS, 102))
    arrived = [row("resolver", at * MS, size) for at, size in ((40, 100), (120, 102), (130, 103))]
    sld = Stub(*arrived, row("sld", 131 * MS, 104))
    links = PodLinks({"resolver": resolver, "sld": sld}, {"resolver": "10.0.0.1"}, {}, Stub())
    for at, record in ((1, True), (100, False), (200, False)):
        monkeypatch.setattr(time, "time_ns", lambda at=at: at * MS)
        asyncio.run(links.impair(LINKS, Middlebox(), 1, record))
    packets = pl.concat(asyncio.run(links.packets()))
    assert packets.select("bytes", "fate").rows() == [(100, "delivered")]


def test_a_clock_on_another_machine_is_measured_and_its_drift_taken_out():
    class Ahead:
        async def read_clock(self, times):
            now = time.time_ns
            return [(now(), now() + 3 * SECOND, now()) for _ in range(times)]

    offset = asyncio.run(Offset.measure(Ahead()))
    assert abs(offset.ahead - 3 * SECOND) <= offset.error
    drifting = Clock(Offset(100 * SECOND, 4 * MS), Offset(200 * SECOND, 6 * MS))
    assert drifting.ours(150 * SECOND) == 150 * SECOND - 5 * MS
    text = table([row("sld", 150 * SECOND, deliveredNs=None)]).write_csv()
    [packet] = traces.read(text, {}, drifting).select("sentNs", "deliveredNs").rows()
    assert packet == (pytest.approx(150 * SECOND - 5 * MS, abs=1), None)


@pytest.mark.parametrize("wrong_by", [-100 * US, 100 * US])
def test_what_is_left_of_a_clocks_error_hides_no_round_trip(wrong_by):
    rows = []
    for hop in range(6):
        at = SECOND + hop * (10 * MS + 20 * US) + (0 if hop % 2 else wrong_by)
        rows.append(row("sld" if hop % 2 else "resolver", at, deliveredNs=at + 10 * MS))

    def counted(error):
        hops = traces.in_order(table(rows), error).select(
            "sentNs", "deliveredNs", OUTBOUND, "dstPort", "fragment"
        )
        return round_trips([hops.rows()], 0, 2 * SECOND)

    assert counted(0) < counted(100 * US) == 3


def test_the_pods_captures_become_one_with_each_packet_once(tmp_path):
    addresses = {"resolver": "198.18.0.1", "sld": "198.18.0.2"}

    def record(second, source, target):
        packet = b"\x45".ljust(12, b"\0") + bytes([198, 18, 0, source, 198, 18, 0, target])
        return struct.pack("<4I", second, 0, 20, 20) + packet

    for name, ahead in (("resolver", 0), ("sld", 5)):
        (tmp_path / name).mkdir()
        records = record(1 + ahead, 1, 2) + record(2 + ahead, 2, 1)
        (tmp_path / name / "capture.pcap").write_bytes(b"h" * 24 + records)
    clocks = {"resolver": Clock(), "sld": Clock(*[Offset(ahead=5 * SECOND)] * 2)}
    capture.merge(tmp_path, addresses, lambda node, at: clocks[node].ours(at), as_sent=False)
    assert list(tmp_path.glob("*/*")) == []
    assert (tmp_path / "capture.pcap").read_bytes() == b"h" * 24 + record(1, 1, 2) + record(2, 2, 1)


def test_a_packet_from_another_machine_is_found_in_the_pcap_by_its_row(tmp_path, monkeypatch):
    addresses = {"resolver": "198.18.0.1", "sld": "198.18.0.2"}
    offsets = iter([Offset(SECOND, 3 * MS, 70 * US), Offset(9 * SECOND, 4 * MS, 90 * US)])

    async def measure(_agent):
        return next(offsets)

    class Receiver:
        def __init__(self, node, sender):
            self.node, self.sender, self.at = node, sender, 2 * SECOND + 12_345 * len(node)

        async def impair(self, *_):
            pass

        async def trace(self):
            return table([row(self.sender, self.at, 20, deliveredNs=self.at + 10 * MS)]).write_csv()

    async def recorded():
        await links.impair(LINKS, Middlebox(), 1, record=True)
        return pl.concat(await links.packets())

    monkeypatch.setattr(Offset, "measure", measure)
    agents = {"resolver": Receiver("resolver", "sld"), "sld": Receiver("sld", "resolver")}
    for name, own in agents.items():
        packet = bytes(16) + ip_address(addresses[name]).packed
        (tmp_path / name).mkdir()
        (tmp_path / name / capture.NAME).write_bytes(bytes(24) + pcap_record(own.at, 20, packet))
    links = PodLinks(agents, addresses, {"sld": None}, None)
    packets = asyncio.run(recorded())
    capture.merge(tmp_path, addresses, links.time_of, as_sent=False)
    assert packets.columns == list(PACKETS)
    assert len(excerpt(tmp_path / capture.NAME, packets)) == 24 + 2 * (16 + 20)
