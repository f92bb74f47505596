import bz2
import gzip
import lzma
import struct
import zlib

import dns.edns
import dns.flags
import dns.opcode
import dns.rdata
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

V6 = ("2001:db8::7", "2001:db8::53")
PACKETS = [ask(query("WWW.Example.com")), ask(query("example.org", "MX"), *V6)]
QUESTIONS = ["www.example.com. A", "example.org. MX"]
#: For each link type, what comes before and after the EtherType.
HEADERS = {
    "ethernet": (1, bytes(12), b""),
    "two vlans": (1, bytes(12) + b"\x88\xa8\0\1\x81\0\0\2", b""),
    "cooked": (113, bytes(14), b""),
    "cooked v2": (276, b"", bytes(18)),
}


def zstd(data):
    """One frame of one stored block (RFC 8878)."""
    return b"\x28\xb5\x2f\xfd\0\x50" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def assert_is_the_two_queries(traffic):
    assert questions(traffic.pellet) == QUESTIONS
    assert [row[:2] for row in sent(traffic.pellet)] == [(0, "fd00::1"), (1000, "fd00::2")]
    assert (traffic.summary.skipped, traffic.summary.warnings) == (0, [])


@pytest.mark.parametrize("form", [pcap, pcapng])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("ticks", [10**6, 10**9])
def test_every_file_format_gives_the_same(imported, form, order, ticks):
    assert_is_the_two_queries(imported(form(PACKETS, order=order, ticks=ticks)))


def test_each_pcapng_section_has_its_own_byte_order_and_clock(imported):
    later = pcapng(PACKETS[1:], order=">", ticks=10**9, micros=[1000], offset=86_400)
    assert_is_the_two_queries(imported(later + pcapng(PACKETS[:1], offset=-5)))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compressed_parts_are_joined(imported, compress):
    whole = pcap(PACKETS)
    assert_is_the_two_queries(imported(compress(whole[:9]) + compress(whole[9:])))


@pytest.mark.parametrize("kind", HEADERS)
def test_link_headers_and_padding_are_passed_over(imported, kind):
    link, before, after = HEADERS[kind]
    typed = zip((b"\x08\0", b"\x86\xdd", b"\x08\x06"), [*PACKETS, PACKETS[0]], strict=True)
    frames = [before + ether_type + after + packet + bytes(4) for ether_type, packet in typed]
    assert_is_the_two_queries(imported(pcap(frames, link)))


@pytest.mark.parametrize(
    ("link", "headers"),
    [
        (0, [b"\2\0\0\0", b"\x1e\0\0\0"]),
        (108, [b"\0\0\0\2", b"\0\0\0\x18"]),
        (1, [bytes(12) + b"\x88\x64" + bytes(7) + version for version in (b"\x21", b"\x57")]),
    ],
)
def test_loopback_and_pppoe(imported, link, headers):
    frames = [header + packet for header, packet in zip(headers, PACKETS, strict=True)]
    assert_is_the_two_queries(imported(pcap(frames, link)))


@pytest.mark.parametrize("ends", [(CLIENT, SERVER), V6])
def test_fragments_are_joined_in_any_order_but_not_across_minutes(imported, ends):
    whole = datagram(query("www.example.com"))
    a, b, c = (ip(whole[at : at + 16], *ends, fragment=(at, at < 32)) for at in (0, 16, 32))
    traffic = imported(pcap([c, a, a, b, a, b, c], micros=[0, 1, 2, 3, 4, 5, 60_000_000]))
    assert questions(traffic.pellet) == QUESTIONS[:1]
    assert traffic.summary.skipped_because == {"incomplete": 1}


def test_tcp_is_joined_and_a_retry_after_truncation_is_not_a_new_query(imported):
    big = query("big.example.com")
    data = b"".join(q.to_wire(prepend_length=True) for q in (big, query("a.com"), query("b.com")))
    stream = [segment(9, syn=True), segment(50, data[40:]), *[segment(10, data[:40])] * 2]
    traffic = imported(pcap([*exchange(big, flags=dns.flags.TC), *stream]))
    assert questions(traffic.pellet) == ["big.example.com. A", "a.com. A", "b.com. A"]
    assert traffic.summary.skipped_because == {"tcpRetry": 1}


def test_each_skipped_query_has_its_reason(imported):
    notify = query("example.com", "SOA")
    notify.set_opcode(dns.opcode.NOTIFY)
    loop = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + b"\xc0\x0c\0\1\0\1"
    odd = [notify, query("id.server", "TXT", rdclass="CH"), bytes(12), b"", loop]
    odd += [query("a.com", "AXFR"), query("a.com", "ANY"), query("x" * 63 + ".com")]
    summary = imported(pcap([PACKETS[0], *map(ask, odd)], snap=100)).summary
    assert (summary.queries, summary.skipped) == (1, len(odd))
    assert summary.skipped_because == {
        **dict.fromkeys(["otherOpcode", "otherClass", "noQuestion", "incomplete"], 1),
        **dict.fromkeys(["malformed", "metaType"], 2),
    }
    assert "snap length" in summary.warnings[0]


def test_a_query_keeps_its_size_and_do_and_nothing_of_its_sender(imported):
    options = [dns.edns.ECSOption(CLIENT, 32)]
    asked = query("a.com", want_dnssec=True, payload=4096, options=options, flags=dns.flags.CD)
    traffic = imported(pcap([ask(asked), PACKETS[0]]))
    first, second = (message for _, _, message in sent(traffic.pellet))
    assert first.flags == second.flags == dns.flags.RD | dns.flags.AD
    assert (first.payload, first.ednsflags, first.options) == (4096, dns.flags.DO, ())
    assert second.edns == -1
    assert bytes([192, 0, 2, 7]) not in traffic.pellet.read_bytes()


def test_answers_are_kept_so_that_they_can_stand_in_zones(imported):
    www, soa = query("www.shop.co.uk"), ". 9 SOA a. b. 1 2 3 4 5"
    alias, edge = "www.shop.co.uk. {} CNAME Edge.cdn.net.", "edge.cdn.net. 20 A 192.0.2."
    packets = [
        *exchange(www, rcode="SERVFAIL"),
        *exchange(www, edge + "1", alias.format(7), edge + "2", "bank.com. 9 A 192.0.2.9"),
        *exchange(www, alias.format(300), edge + "3"),
        *exchange(www, "www.shop.co.uk. 9 A 192.0.2.4"),
        *exchange(query("a.com", "TXT"), 'a.com. 9 TXT "x;(y"'),
        *exchange(query("a.com", "MX"), authority=[soa]),
        *exchange(query("b.com"), authority=["com. 9 NS a.gtld.net."]),
        *exchange(query("c.com"), flags=dns.flags.TC),
        *exchange(query("my\\032pc.lan"), rcode="NXDOMAIN", authority=[soa]),
    ]
    traffic = imported(pcap(packets))
    assert traffic.names().rows() == [
        ("www.shop.co.uk.", "A", 4, "shop.co.uk.", "NOERROR", True),
        ("a.com.", "TXT", 1, "a.com.", "NOERROR", True),
        ("a.com.", "MX", 1, "a.com.", "NOERROR", True),
        ("b.com.", "A", 1, "b.com.", "", True),
        ("c.com.", "A", 1, "c.com.", "", True),
        ("my\\032pc.lan.", "A", 1, "my\\032pc.lan.", "NXDOMAIN", False),
    ]
    assert traffic.answers().rows() == [
        ("www.shop.co.uk.", 300, "CNAME", "edge.cdn.net.", "shop.co.uk."),
        ("edge.cdn.net.", 20, "A", "192.0.2.1", "cdn.net."),
        ("edge.cdn.net.", 20, "A", "192.0.2.2", "cdn.net."),
        ("a.com.", 9, "TXT", "\\# 5 04783b2879", "a.com."),
    ]


def test_a_reply_like_an_earlier_one_can_still_raise_a_ttl_or_finish_a_chain(imported):
    www, alias, edge = query("a.com"), "a.com. {} CNAME b.net.", "b.net. {} A 192.0.2.1"
    ttls = [(9, 20), (8, 19), (7, 30), (60, 1), (59, 29)]
    replies = [[alias.format(9)], *([alias.format(a), edge.format(b)] for a, b in ttls)]
    traffic = imported(pcap([packet for own in replies for packet in exchange(www, *own)]))
    assert traffic.answers().select("owner", "ttl").rows() == [("a.com.", 60), ("b.net.", 30)]


def test_a_long_capture_keeps_its_order_and_each_reply_meets_its_query(imported):
    names = [f"site{n}.com." for n in range(4500)]
    packets = [p for name in names for p in exchange(query(name), f"{name} 9 A 192.0.2.1")]
    traffic = imported(pcap(packets, micros=[0] * len(packets)))
    assert questions(traffic.pellet) == [f"{name} A" for name in names]
    assert traffic.answers()["owner"].to_list() == names


def test_anonymized_traffic_has_the_same_shape_and_none_of_the_words(imported):
    records = {
        "A": "203.0.113.9",
        "AAAA": "2a00::9",
        "MX": "5 secret.private.co.uk.",
        "TXT": f'"{"secret" * 42}" "secret"',
        "HTTPS": "1 secret.private.co.uk. alpn=h2",
        "CAA": '0 issue "secret"',
        "NAPTR": '1 1 "s" "secret" "" private.co.uk.',
    }
    alias = "secret.private.co.uk. 9 CNAME hidden.private.co.uk."
    packets = [ask(query("secret.corpnet"))]
    for rdtype, data in records.items():
        record = f"hidden.private.co.uk. 9 {rdtype} {data}"
        packets += exchange(query("secret.private.co.uk", rdtype), alias, record)
    plain, hidden = imported(pcap(packets)), imported(pcap(packets), anonymize=True)

    everything = b"".join(file.read_bytes() for file in hidden.folder.iterdir())
    for word in (b"secret", b"private", b"hidden", b"corpnet", b"203.0.113", b"2a00::"):
        assert word not in everything
        assert word.hex().encode() not in everything

    def sizes(traffic):
        rows = traffic.answers().select("type", "rdata").rows()
        return [len(dns.rdata.from_text("IN", *row).to_wire()) for row in rows]

    assert sizes(hidden) == sizes(plain)
    assert hidden.pellet.stat().st_size == plain.pellet.stat().st_size
    (owner, _, _, target, domain), second, *_ = hidden.answers().rows()
    assert (questions(hidden.pellet)[1], second[0]) == (f"{owner} A", target)
    assert (second[4], domain[7:]) == (domain, ".co.uk.")


@pytest.mark.parametrize("form", [pcap, pcapng])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_a_truncated_capture_yields_what_it_holds(imported, form, compress):
    whole = compress(form([ask(query(f"n{n}.com")) for n in range(400)]))
    traffic = imported(whole[: len(whole) // 2 + 1])
    assert 150 < traffic.summary.queries < 250
    assert questions(traffic.pellet) == [f"n{n}.com. A" for n in range(traffic.summary.queries)]
    assert "truncated" in traffic.summary.warnings[0]


def test_an_xz_window_may_have_256_mib(imported):
    def with_window(code):
        """Only the block's header changes: compressing so would take gigabytes."""
        whole = lzma.compress(pcap(PACKETS), preset=0)
        header = whole[12:16] + bytes([code, 0, 0, 0])
        return whole[:12] + header + struct.pack("<I", zlib.crc32(header)) + whole[24:]

    assert_is_the_two_queries(imported(with_window(32)))
    with pytest.raises(InputError, match="memory limit"):
        imported(with_window(33))


def test_a_pcapng_block_may_have_4_mib(imported):
    def around_block(size):
        block = struct.pack(f"<II{size - 12}xI", 0x999, size, size)
        return pcapng(PACKETS[:1]) + block + pcapng(PACKETS[1:], micros=[1000])

    assert_is_the_two_queries(imported(around_block(4 << 20)))
    summary = imported(around_block((4 << 20) + 4)).summary
    assert summary.queries == 1
    assert "a block of over 4 MiB" in summary.warnings[0]


@pytest.mark.parametrize("kind", [0x999, 1, 6])
@pytest.mark.parametrize("size", [0, 6, 11, 2**32 - 1])
def test_a_pcapng_block_of_impossible_length_ends_the_capture(imported, kind, size):
    summary = imported(pcapng(PACKETS[:1]) + struct.pack("<II40x", kind, size)).summary
    assert summary.queries == 1
    assert "truncated" in summary.warnings[0] or "damaged" in summary.warnings[0]


def test_a_truncated_zstd_capture_yields_its_whole_blocks(imported):
    whole = zstd(pcap(PACKETS)) + zstd(pcap(PACKETS)[24:])
    traffic = imported(whole[:-170])
    assert questions(traffic.pellet) == QUESTIONS
    assert "truncated" in traffic.summary.warnings[0]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "empty"),
        (pcap([])[:20], "header"),
        (pcap([]), "no packets"),
        (pcap(PACKETS)[:50], "truncated"),
        (pcap(PACKETS, link=105), "link type 105"),
        (pcap(exchange(query("a.com"))[1:]), "only replies"),
        (pcap([ip(datagram(query("a.com"), (9, 5353)))]), "--port"),
        (pcap([ask(b"junk")]), r"all were skipped \(malformed: 1\)"),
        (b"PK\3\4", "zip"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_queries_says_why(imported, content, why):
    with pytest.raises(InputError, match=why):
        imported(content)


def test_another_port_can_be_named(imported):
    capture = pcap([PACKETS[0], ip(datagram(query("a.com"), (9, 5353)))])
    assert questions(imported(capture, port=5353).pellet) == ["a.com. A"]
