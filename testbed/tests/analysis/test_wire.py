from itertools import product

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from pqdns.analysis.flows import AWAITED
from pqdns.analysis.wire import Packet, exchanges_of, round_trips
from pqdns.runs.tables import PACKETS

DELAY = 10


def out(at, port=1000, protocol="udp", server="sld", lost=False, **fields):
    arrival = None if lost else at + DELAY
    return Packet(at, arrival, "resolver", server, 60, protocol, port, 53, **fields)


def back(at, port=1000, protocol="udp", server="sld", lost=False, **fields):
    arrival = None if lost else at + DELAY
    return Packet(at, arrival, server, "resolver", 60, protocol, 53, port, **fields)


def about(name, dns_id=1):
    return {"qname": name, "qtype": 1, "dns_id": dns_id, "payload": 30}


def tcp_retry(at, name, port):
    tcp = {"port": port + 1, "protocol": "tcp"}
    return [
        out(at, port, **about(name)),
        back(at + 11, port, **about(name)),
        out(at + 22, **tcp, tcp_flags="S"),
        back(at + 33, **tcp, tcp_flags="SA"),
        out(at + 44, **tcp, tcp_flags="AP", **about(name)),
        back(at + 55, **tcp, tcp_flags="AP", **about(name)),
        out(at + 66, **tcp, tcp_flags="AF"),
        back(at + 77, **tcp, tcp_flags="AF"),
    ]


def grouped(packets, starts):
    trace = sorted(packets, key=lambda packet: packet.sent)
    return [(e.query, e.name, len(e.packets)) for e in exchanges_of(trace, starts)]


def test_a_tcp_retry_is_three_round_trips_and_its_close_is_none():
    assert round_trips(tcp_retry(0, "a.", 1000), until=1000) == 3


def test_a_connections_close_stays_with_its_query():
    packets = tcp_retry(0, "a.", 1000) + tcp_retry(70, "b.", 2000)
    assert grouped(packets, [0, 68]) == [(0, "a.", 8), (1, "b.", 8)]


def test_a_kept_connection_serves_one_query_after_another():
    def asking(at, name):
        tcp = {"protocol": "tcp", "tcp_flags": "A"}
        return [
            out(at, **tcp, **about(name)),
            back(at + 11, **tcp, **about(name)),
            back(at + 12, **tcp, payload=900),
            out(at + 23, **tcp),
        ]

    assert grouped(asking(0, "a.") + asking(50, "a."), [0, 50]) == [(0, "a.", 4), (1, "a.", 4)]


def test_qbfs_requests_are_one_exchange_and_one_round_trip():
    names = ["a.", "?2?a.", "?3?a."]
    packets = [
        f(at + n, **about(x)) for n, x in enumerate(names) for f, at in [(out, 0), (back, 11)]
    ]
    assert grouped(packets, [0]) == [(0, "a.", 6)]
    assert round_trips(packets, until=100) == 1
    assert grouped([out(0, **about(".")), out(1, **about("?2?."))], [0]) == [(0, ".", 2)]


def test_a_stream_that_was_never_asked_for_over_tcp_joins_its_udp_question():
    tcp = {"port": 2000, "protocol": "tcp", "tcp_flags": "A"}
    packets = [
        out(0, **about("a.")),
        back(11, **tcp, payload=900),
        back(12, **tcp, **about("a.")),
        back(13, **about("a.")),
        out(24, **tcp),
    ]
    assert grouped(packets, [0]) == [(0, "a.", 5)]
    assert round_trips(packets, until=100) == 1


def test_a_handshake_that_is_dropped_counts_for_the_question_before_it():
    syns = [out(at, 2000, "tcp", lost=True, tcp_flags="S") for at in (22, 1022)]
    assert grouped([out(0, **about("a.")), back(11, **about("a.")), *syns], [0]) == [(0, "a.", 4)]


def test_what_came_before_the_first_query_is_in_no_exchange():
    assert grouped(tcp_retry(0, "warm.", 1000) + tcp_retry(100, "a.", 2000), [70]) == [(0, "a.", 8)]


def test_icmp_counts_for_the_latest_exchange_with_that_server():
    packets = [out(0, **about("a.")), back(11, **about("a.")), out(22, None, "other")]
    assert grouped(packets, [0]) == [(0, "a.", 3)]


def test_waiting_for_a_timer_is_no_round_trip():
    packets = [out(0, lost=True, **about("a.")), out(400, **about("a.")), back(411, **about("a."))]
    assert round_trips(packets, until=1000) == 1


def test_fragments_of_a_datagram_that_never_arrives_whole_are_no_round_trip():
    def attempt(at, lost):
        first = back(at + 11, fragment=1, **about("a."))
        return [out(at, **about("a.")), first, back(at + 12, fragment=2, lost=lost)]

    assert round_trips(attempt(0, lost=True) + attempt(400, lost=False), until=1000) == 1


@given(st.lists(st.tuples(st.sampled_from(["root", "tld", "sld"]), st.integers(1, 9)), max_size=8))
def test_round_trips_are_the_flights_however_many_packets_each_has(flights):
    packets = [
        send(100 * flight + offset + n, 1000 + flight, server=server, **about(f"{flight}.", n))
        for flight, (server, width) in enumerate(flights)
        for n in range(width)
        for send, offset in [(out, 0), (back, 11)]
    ]
    assert round_trips(packets, until=10_000) == len(flights)
    assert [count for _, _, count in grouped(packets, [0])] == [2 * w for _, w in flights]


def test_one_packet_and_a_table_of_them_agree_on_what_is_awaited():
    ends = [("sld", "resolver"), ("resolver", "sld")]
    kinds = product(ends, ["udp", "tcp", "other"], [None, 0, 9], [None, 0, 2], [None, "A", "SA"])
    trace = [
        Packet(0, 1, *end, 60, protocol, payload=payload, fragment=fragment, tcp_flags=flags)
        for end, protocol, payload, fragment, flags in kinds
    ]
    table = pl.DataFrame(list(map(tuple, trace)), PACKETS, orient="row")
    assert table.select(AWAITED).to_series().to_list() == [packet.awaited for packet in trace]
