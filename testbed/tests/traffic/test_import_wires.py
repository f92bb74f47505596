"""What stands between a client's query and a capture: tunnels, balancers, bridges, resolvers."""

import gzip
import ipaddress
import itertools
import struct

import pytest

from captures import (
    CLIENT,
    SERVER,
    ask,
    datagram,
    exchange,
    ip,
    pcap,
    pcapng,
    query,
    questions,
    segment,
    sent,
)
from pqdns.errors import InputError

INNER = ask(query("a.com"))
FRAME = bytes(12) + b"\x08\0" + INNER
ENDS = ("198.51.100.1", "198.51.100.2")
LABELS = b"\0\x10\0\x40\0\x20\x01\x40"


def gre(flags, kind, payload):
    return ip(struct.pack("!HH", flags, kind) + payload, *ENDS, protocol=47)


def udp(port, payload):
    return ip(datagram(payload, (50_000, port)), *ENDS)


def ethernet(packet, kind=b"\x08\0"):
    return bytes(12) + kind + packet


VXLAN = udp(4789, b"\x08" + bytes(7) + FRAME)
TUNNELS = {
    "GRE with checksum, key and sequence": gre(0xB000, 0x0800, bytes(12) + INNER),
    "NVGRE": gre(0x2000, 0x6558, bytes(4) + FRAME),
    "ERSPAN I": gre(0, 0x88BE, FRAME),
    "ERSPAN II": gre(0x1000, 0x88BE, bytes(12) + FRAME),
    "ERSPAN III": gre(0x1000, 0x22EB, bytes(15) + b"\1" + bytes(8) + FRAME),
    "MPLS in GRE": gre(0, 0x8847, LABELS + INNER),
    "pseudowire": udp(6635, LABELS + bytes(4) + FRAME),
    "Linux's VXLAN": udp(8472, b"\x08" + bytes(7) + FRAME),
    "Geneve with options": udp(6081, b"\2\0\x65\x58" + bytes(12) + FRAME),
    "GTP-U": udp(2152, b"\x30\xff" + bytes(6) + INNER),
    "GTP-U with an extension": udp(2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + INNER),
    "6in4": ip(ask(query("a.com"), "2001:db8::7", "2001:db8::53"), *ENDS, protocol=41),
    "4in6": ip(INNER, "2001:db8::1", "2001:db8::2", protocol=4),
    "VXLAN in ERSPAN": gre(0, 0x88BE, ethernet(VXLAN)),
}


@pytest.mark.parametrize("kind", TUNNELS)
def test_tunnels_are_opened(imported, kind):
    traffic = imported(pcap([TUNNELS[kind]]))
    assert questions(traffic.pellet) == ["a.com. A"]
    assert (traffic.summary.skipped, traffic.summary.ignored) == (0, 0)


def test_every_packet_is_counted(imported):
    whole = gre(0, 0x0800, ask(query("b.com")))[20:]
    parts = [ip(whole[:16], *ENDS, 47, (0, True)), ip(whole[16:], *ENDS, 47, (16, False))]
    others = [udp(443, b"x"), ip(bytes(20), protocol=50), segment(9, syn=True)]
    frames = [
        *map(ethernet, [*exchange(query("a.com")), *parts, *others]),
        ethernet(bytes(28), b"\x08\x06"),
    ]
    summary = imported(pcap(frames, link=1)).summary
    assert summary.queries == 2
    assert summary.ignored_because == {"reply": 1, "part": 2, "otherPort": 1, "otherProtocol": 2}
    assert summary.queries + summary.ignored == len(frames)


def proxy(client, tlv=b""):
    address = ipaddress.ip_address(client).packed
    body = address * 2 + bytes(4) + tlv
    family = 0x11 if len(address) == 4 else 0x21
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", 0x21, family, len(body)) + body


@pytest.mark.parametrize(
    "header",
    [proxy("2001:db8::9", b"\xe0\0\1x"), b"PROXY TCP6 2001:db8::9 ::1 9 53\r\n"],
    ids=["v2", "v1"],
)
def test_a_proxy_header_names_the_client_of_a_whole_connection(imported, header):
    data = header + b"".join(
        query(name).to_wire(prepend_length=True) for name in ("b.com", "c.com")
    )
    packets = [
        ask(proxy("2001:db8::9") + query("a.com").to_wire()),
        *[segment(9, syn=True), segment(10, data[:7]), segment(17, data[7:])],
        ask(proxy("192.0.2.9") + query("d.com").to_wire()),
    ]
    traffic = imported(pcap(packets))
    assert [client for _, client, _ in sent(traffic.pellet)] == ["fd00::1"] * 3 + ["fd00::2"]
    assert traffic.summary.skipped == 0


def test_a_datagram_seen_twice_counts_once_and_a_retransmission_twice(imported):
    other = ask(query("a.com"), "192.0.2.8")
    summary = imported(
        pcap([INNER, other, INNER, other, INNER], micros=[0, 4, 9, 12, 10**6])
    ).summary
    assert (summary.queries, summary.skipped_because) == (3, {"duplicate": 2})
    with_next_ip_id = INNER[:5] + b"\x0a" + INNER[6:]
    assert imported(pcap([INNER, with_next_ip_id], micros=[0, 9])).summary.queries == 2


def test_a_datagram_that_crosses_the_host_counts_once(imported):
    def cooked(interface, is_outgoing, packet):
        return struct.pack("!HxxIHBx8x", 0x0800, interface, 1, 4 * is_outgoing) + packet

    asked = query("a.com")
    frames = [
        cooked(2, False, ask(asked)),
        cooked(3, False, ask(asked)),
        cooked(4, True, ask(asked, "203.0.113.1")),
    ]
    summary = imported(pcap(frames, link=276, micros=[0, 3000, 9000])).summary
    assert (summary.queries, summary.clients, summary.skipped_because) == (1, 1, {"duplicate": 2})


@pytest.mark.parametrize(
    ("listens", "sends", "flags"),
    [
        (SERVER, SERVER, 0),
        (SERVER, SERVER, 0x100),
        (SERVER, "192.0.2.99", 0),
        ("127.0.0.53", "192.0.2.99", 0x100),
    ],
    ids=["resolver", "forwarder", "resolver with an outgoing address", "forwarder on loopback"],
)
def test_a_resolvers_own_lookups_are_left_out(imported, listens, sends, flags):
    packets = [
        ask(query("a.com"), CLIENT, listens),
        ask(query("a.com", flags=flags), sends, "198.51.100.1"),
    ]
    summary = imported(pcap(packets)).summary
    assert (summary.queries, summary.skipped_because, summary.warnings) == (1, {"ownLookup": 1}, [])
    summary = imported(pcap(packets), servers=("198.51.100.1",)).summary
    assert (summary.queries, summary.skipped_because) == (1, {"otherServer": 1})


def test_the_answers_to_own_lookups_go_with_them(imported):
    def upstream(packet):
        client, server, other = (ipaddress.ip_address(a).packed for a in (CLIENT, SERVER, ENDS[0]))
        return packet[:20].replace(server, other).replace(client, server) + packet[20:]

    own = exchange(query("ns.b.net", flags=0), "ns.b.net. 9 A 198.51.100.9")
    first, last = exchange(query("a.com"), "a.com. 9 A 203.0.113.9")
    traffic = imported(pcap([first, *map(upstream, own), last]))
    assert traffic.names()["name"].to_list() == traffic.answers()["owner"].to_list() == ["a.com."]


def test_at_an_authoritative_server_queries_without_rd_are_the_traffic(imported):
    theirs = [ask(query(f"n{n}.a.com", flags=0), f"198.51.100.{n}") for n in range(5)]
    by_its_host = ask(query("b.org"), "10.0.0.2", "10.0.0.1")
    summary = imported(pcap([*theirs, by_its_host])).summary
    assert (summary.queries, summary.skipped) == (6, 0)


def test_a_client_that_was_scanned_is_no_resolver(imported):
    scan = ask(query("b.org"), "203.0.113.1", CLIENT)
    assert imported(pcap([scan, *exchange(query("a.com"))])).summary.skipped == 0


def test_rotated_files_give_the_same_in_any_order(imported):
    data = query("b.com").to_wire(prepend_length=True)
    first, reply = exchange(query("a.com"), "a.com. 9 A 192.0.2.1")
    packets = [first, segment(9, syn=True), segment(10, data[:9]), segment(19, data[9:]), reply]
    files = [pcap(packets[:3]), gzip.compress(pcapng(packets[3:], micros=[3000, 4000])), pcap([])]
    whole = imported(pcap(packets))
    assert (whole.summary.queries, whole.summary.records) == (2, 1)
    assert {imported(*order).digest for order in itertools.permutations(files)} == {whole.digest}
    with pytest.raises(InputError, match="input and input1 start with the same queries"):
        imported(files[0], gzip.compress(files[0]))
