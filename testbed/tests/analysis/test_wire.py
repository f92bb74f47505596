"""Amplification and open connections, from packets whose figures are known."""

import random
from array import array

import polars as pl
import pytest

from pqdns.analysis.amplification import Amplification
from pqdns.analysis.exchanges import Connections
from pqdns.analysis.wire import open_connections
from pqdns.runs.tables import PACKETS

MS = 10**6


def out(at, size, proof, port=4000, protocol="udp", lost=False):
    ends = {"src": "resolver", "dst": "sld", "srcPort": port, "dstPort": 53, "proof": proof}
    times = {"sentNs": at * MS, "deliveredNs": None if lost else (at + 10) * MS}
    return ends | times | {"bytes": size, "protocol": protocol}


def back(at, size, port=4000, protocol="udp"):
    ends = {"src": "sld", "dst": "resolver", "srcPort": 53, "dstPort": port}
    return ends | {"sentNs": at * MS, "bytes": size, "protocol": protocol}


def unproved(packets, guarded=(), batch=1000):
    tally = Amplification(guarded)
    rows = pl.DataFrame(packets, PACKETS).sort("sentNs", maintain_order=True)
    for part in [rows.clear(), *rows.iter_slices(batch)]:
        tally.add(part)
    total = tally.finish()
    return total.received, total.sent, total.worst


def test_a_datagram_counts_with_its_fragments_and_a_lost_request_does_not():
    packets = [out(0, 80, "none", lost=True), out(400, 80, "none"), back(411, 1500), back(411, 900)]
    assert unproved(packets) == (80, 2400, 30)


def test_a_handshake_counts_until_the_proof_has_arrived():
    tcp = {"protocol": "tcp"}
    opening = [out(0, 60, "none", **tcp), back(10, 60, **tcp), out(20, 52, "handshake", **tcp)]
    assert unproved([*opening, back(31, 9000, **tcp)]) == (60, 60, 1)
    assert unproved([*opening, back(29, 60, **tcp)]) == (60, 120, 2)


@pytest.mark.parametrize(("guarded", "figures"), [([], (100, 1200, 12)), (["sld"], (0, 0, 0))])
def test_a_dns_cookie_is_proof_only_where_it_is_required(guarded, figures):
    assert unproved([out(0, 100, "dns-cookie"), back(11, 1200)], guarded) == figures


@pytest.mark.parametrize(("first", "figures"), [("none", (1400, 4200, 3)), ("token", (0, 0, 0))])
def test_early_data_is_as_proved_as_the_packet_before_it(first, figures):
    assert unproved([out(0, 1200, first), out(0, 200, None), back(11, 4200)]) == figures


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_the_figures_do_not_depend_on_the_batches(batch):
    chance, packets, sizes = random.Random(1), [], []
    for n in range(30):
        # Each port is used again, long afterwards.
        at, port, size = 5000 * (n // 10) + chance.randrange(30), n % 10, chance.randrange(80, 999)
        packets += [out(at, 50, "none", port), back(at + 11, size, port)]
        if n % 3:
            packets += [out(at + 22, 70, "token", port), back(at + 33, 5000, port)]
        sizes.append(size)
    assert unproved(packets, batch=batch) == (1500, sum(sizes), max(sizes) / 50)


def test_connections_count_for_as_long_as_they_are_open():
    connections = Connections(1, array("q", [50, 10, 20]), array("q", [30, 40]))
    assert open_connections(connections, 0, 100) == (3, pytest.approx(1 + 0.2 + 0.2 + 0.5))
    assert open_connections(Connections(), 0, 0) == (0, 0)
