"""The same six queries, as each program logs them."""

import gzip
import json
import struct
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import dns.flags
import dns.rdatatype
import pytest

from captures import query, questions, reply, sent
from pqdns.errors import InputError

KEPT = Path(__file__).with_name("operator-files")
RECORDED = Path(__file__).with_name("recorded")
#: Seconds, client, name and type.
SIX = [
    (0, 1, "www.example.com", "A"),
    (0, 1, "www.example.com", "AAAA"),
    (2, 2, "mail.example.org", "MX"),
    (3, 3, "_sip._tcp.example.net", "SRV"),
    (7, 2, "example.org", "TXT"),
    (10, 3, "www.example.com", "A"),
]
#: Five seconds before a new year.
START = 1_798_761_595
PIHOLE = {"A": 1, "AAAA": 2, "MX": 9, "SRV": 4, "TXT": 7}


def assert_is_the_six(traffic, is_timed=True):
    rows = sent(traffic.pellet)
    assert questions(traffic.pellet) == [f"{name}. {qtype}" for _, _, name, qtype in SIX]
    assert [row[1] for row in rows] == [f"fd00::{row[1]}" for row in SIX]
    assert [row[0] // 10**6 for row in rows] == [row[0] * is_timed for row in SIX]
    assert traffic.summary.timing == ("captured" if is_timed else "modelled")
    assert (traffic.summary.skipped, traffic.summary.warnings) == (0, [])


def lines(template):
    """One for each query. The template has its fields in angle brackets, as JSON has braces."""
    for index, (second, client, name, qtype) in enumerate(SIX):
        fields = {
            "t": datetime.fromtimestamp(START + second, UTC),
            "epoch": START + second,
            "n": index + 1,
            "ip": f"192.0.2.{client}",
            "ip6": f"2001:db8::{client}",
            "name": name,
            "counted": "".join(f"({len(label)}){label}" for label in [*name.split("."), ""]),
            "type": qtype,
            "code": int(dns.rdatatype.from_text(qtype)),
            "pihole": PIHOLE[qtype],
        }
        text = template.replace("{", "{{").replace("}", "}}").replace("<", "{").replace(">", "}")
        yield text.format(**fields) + "\n"


def log(template, header=""):
    return header + "".join(lines(template))


@pytest.mark.parametrize(
    ("files", "form"),
    [
        ("bind-query.log", "BIND query log"),
        ("unbound-query.log", "Unbound log"),
        ("dnsmasq.log", "dnsmasq or Pi-hole log"),
        ("blocky.log", "blocky CSV log"),
        ("zeek-dns.log", "Zeek dns.log"),
        ("pihole-queries.csv", "Pi-hole database export"),
        ("tshark-fields.tsv", "tshark fields"),
        ("clients.dnstap", "dnstap"),
        ("tunnels.pcap", "pcap"),
        ("proxy-protocol.pcap", "pcap"),
        ("rotated.pcap1 rotated.pcap0", "pcap"),
    ],
)
def test_files_as_operators_keep_them(imported, files, form):
    traffic = imported(*((KEPT / file).read_bytes() for file in files.split()))
    assert_is_the_six(traffic)
    assert traffic.summary.formats == [form]


def test_the_output_of_uniq_keeps_its_counts(imported):
    asked = Counter(questions(imported((KEPT / "uniq-counts.txt").read_bytes()).pellet))
    assert asked == {"www.example.com. A": 4, "mail.example.org. A": 1, "example.org. A": 1}


@pytest.mark.parametrize("file", sorted(file.name for file in RECORDED.glob("*[0-9]*")))
def test_what_the_programs_themselves_wrote(imported, file):
    traffic = imported((RECORDED / file).read_bytes())
    asked = [*(f"{name}. {qtype}" for _, _, name, qtype in SIX), ". NS"]
    asked += [
        "a?b.example.com. TYPE65280" if "unbound" in file else "a\\032b.example.com. TYPE65280"
    ]
    asked += ["example.com. HTTPS"]
    # These do not say that the class was CH. The eleventh question is for ANY.
    asked += ["version.bind. TXT"] * file.startswith(("dnsmasq", "powerdns", "tshark-4.0.csv"))
    assert questions(traffic.pellet) == asked
    assert (traffic.summary.clients, traffic.summary.warnings) == (3, [])


BIND = "client @0x7f3c <ip>#5300 (<name>): query: <name> IN <type> +E(0)K (192.0.2.53)"
UNBOUND = "[<epoch>] unbound[8:0] info: <ip> <name>. <type> IN"
DNSMASQ = "<t:%b %e %T> dnsmasq[6]: query[<type>] <name> from <ip>"
ZEEK = (
    "<epoch>.000<n>\tC<n>\t<ip>\t530<n>\t192.0.2.53\t53\tudp\t<n>\t-\t<name>\t1\tC_INTERNET\t"
    "<code>\t<type>\t0\tNOERROR\tF\tF\tT\tT"
)
ASKS = "<epoch>.000100000\t<ip>\t192.0.2.53\t<name>\t<code>"
ANSWERS = "<epoch>.000200000\t192.0.2.53\t<ip>\t<name>\t<code>"
EVE = (
    '{"timestamp":"<t:%%FT%%T>.000001+0000","event_type":"%s","src_ip":"<ip>",'
    '"dest_ip":"192.0.2.53","dest_port":53,"dns":%s}'
)
FORMS = {
    "BIND, ISO time": "<t:%FT%T>.100 queries: info: " + BIND,
    "BIND, syslog": "<t:%b %e %T> ns1 named[9]: " + BIND + " [ECS 192.0.2.0/24/0]",
    "BIND, journal": "<t:%FT%T>+0100 ns1 named[9]: " + BIND,
    "BIND, journal as JSON": json.dumps({"__REALTIME_TIMESTAMP": "<epoch>000001", "MESSAGE": BIND}),
    "BIND, Docker": json.dumps({"log": BIND + "\n", "time": "<t:%FT%T>.5Z"}),
    "BIND, milliseconds from 1970": "<epoch>100 " + BIND,
    "BIND 9.8": "<t:%d-%b-%Y %T>.100 client <ip6>#5300: view in: query: <name> IN <type> -",
    "BIND, TSIG and failures": "<t:%d-%b-%Y %T>.1 "
    + BIND.replace("#5300", "#5300/key k")
    + "\n<t:%d-%b-%Y %T>.2 client @0x7f3c <ip>#5300 (<name>): query failed (SERVFAIL) for "
    "<name>/IN/A",
    "Unbound, both lines": UNBOUND + "\n" + UNBOUND + " NOERROR 0.000000 1 45",
    "Unbound, replies": UNBOUND + " NOERROR 0.010000 0 45 on udp 192.0.2.53 53",
    "Unbound, syslog": "<t:%b %e %T> ns unbound: [8:0] query: <ip6> <name>. <type> IN",
    "dnsmasq, OpenWrt": "<t:%a %b %e %T %Y> daemon.info dnsmasq[1]: <n> <ip6>/53 query[<type>] "
    "<name> from <ip6>",
    "dnsmasq, log-queries=proto": "<t:%b %e %T>.123 dnsmasq[1]: UDP <n> <ip>/53 query[<type>] "
    "<name> from <ip>",
    "Pi-hole's log": DNSMASQ + "\n<t:%b %e %T> dnsmasq[6]: gravity blocked <name> is 0.0.0.0",
    "Pi-hole, no header": "<n>|<epoch>.25|<pihole>|2|<name>|<ip>|192.0.2.53#53||4|0.01|0|",
    "blocky, console": "[<t:%F %T>]  INFO queryLog: query resolved answer=A (192.0.2.9) "
    "client_ip=<ip> client_names=pc.lan question_name=<name>. question_type=<type> "
    "response_code=NOERROR",
    "blocky 0.20, console": "[<t:%F %T>]  INFO queryLog: query resolved client_ip=<ip> "
    "question=<type> (<name>.) response_code=NOERROR",
    "blocky 0.20, CSV": "<t:%F %T>\t<ip>\tpc.lan\t1\tCACHED\t<type> (<name>.)\tA (192.0.2.9)\t"
    "NOERROR",
    "blocky, JSON": '{"client_ip":"<ip>","msg":"query resolved","question_name":"<name>.",'
    '"question_type":"<type>","response_reason":"CACHED","time":"<t:%FT%T>Z"}',
    "Zeek, JSON": '{"ts":<epoch>.5,"id.orig_h":"<ip6>","id.resp_h":"::53","id.resp_p":53,'
    '"query":"<name>","qtype":<code>}\n'
    '{"ts":<epoch>.6,"id.orig_h":"<ip6>","id.resp_h":"ff02::fb","id.resp_p":5353,'
    '"query":"pc.local","qtype":1}',
    "zeek-cut": ZEEK,
    "zeek-cut of some fields": "<t:%FT%T>+0000\t<ip>\t<name>\t<type>",
    "tshark": "<epoch>.000000000\t<ip>\t<name>\t<code>",
    "tshark, another order": "<name>\t0x<code:04x>\t\t<ip6>\t<t:%b %e, %Y %T>.000000000 CET",
    "tshark, with responses": ASKS + "\n" + ANSWERS,
    "tshark, with flags": "<n>1\t" + ASKS + "\tFalse\n<n>2\t" + ANSWERS + "\tTrue",
    "CoreDNS": '<t:%FT%T>.1Z stdout F [INFO] [<ip6>]:5300 - 7 "<type> IN <name>. udp 41 false '
    '4096" NOERROR qr,rd 68 0.03s',
    "AdGuard Home": '{"T":"<t:%FT%T>.5+03:00","QH":"<name>","QT":"<type>","QC":"IN","IP":"<ip>"}',
    "dnscrypt-proxy": "[<t:%F %T>]\t<ip>\t<name>\t<type>\tPASS\t12ms\tquad9",
    "dnscrypt-proxy, LTSV": "time:<epoch>\thost:<ip>\tmessage:<name>\ttype:<type>\treturn:PASS",
    "Route 53 Resolver": '{"query_timestamp":"<t:%FT%T>Z","query_name":"<name>.",'
    '"query_type":"<type>","srcaddr":"<ip>"}',
    "Windows": "<t:%-m/%-d/%Y %-I:%M:%S %p> 0E64 PACKET  00000000040DBE50 UDP Rcv <ip>   b4c2   "
    "Q [0001   D   NOERROR] <type>      <counted>\n"
    "<t:%-m/%-d/%Y %-I:%M:%S %p> 0E64 PACKET  00000000040DBE50 UDP Snd <ip>   b4c2 R Q [8081   "
    "DR  NOERROR] <type>      <counted>\n",
    "Suricata 7": EVE % ("dns", '{"type":"query","rrname":"<name>","rrtype":"<type>"}')
    + "\n"
    + EVE % ("dns", '{"type":"answer","rrname":"<name>","rrtype":"<type>"}'),
    "Suricata 8": EVE
    % ("dns", '{"type":"request","queries":[{"rrname":"<name>","rrtype":"<type>"}]}')
    + "\n"
    + EVE % ("alert", '{"type":"request","queries":[{"rrname":"<name>","rrtype":"<type>"}]}'),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_six_and_counts_every_other_line(imported, form):
    text = log(FORMS[form])
    traffic = imported(text)
    assert_is_the_six(traffic)
    assert traffic.summary.ignored == text.count("\n") - 6


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("timestamp,type,domain,client", "<epoch>,<pihole>,<name>,<ip>"),
        ("Date;Time;Hostname;Query;Type;Client", "<t:%d.%m.%Y;%T>;pc.lan;<name>;<type>;<ip>"),
        ("datetime(timestamp),type,domain,client", "<t:%F %T>,<pihole>,<name>,<ip>"),
        (
            "frame.time_epoch,ip.src,dns.qry.name,dns.qry.type,dns.a",
            "<epoch>.1,<ip>,<name>,<code>,\n<epoch>.2,192.0.2.53,<name>,<code>,192.0.2.9",
        ),
        ("seen,ip,name,kind", "<epoch>000,<ip>,<name>,<type>"),
        ("\n".join(["Feb  1 00:00:00 ns cron[1]: a.com"] * 300), DNSMASQ),
        (
            "timestamp,operation,queryip,qname,qtype",
            "<epoch>.1,CLIENT_QUERY,<ip>,<name>,<type>\n<epoch>.2,CLIENT_RESPONSE,<ip>,<name>,<type>",
        ),
        ("time,client,qname,query_type_id", "<epoch>,<ip>,<name>,<code>"),
    ],
    ids=range(8),
)
def test_what_comes_before_the_queries(imported, header, template):
    assert_is_the_six(imported(log(template, header + "\n")))


def test_a_table_of_questions_keeps_its_times_or_clients_under_any_heading(imported):
    timed = imported(log("<t:%F %T>,<name>,<type>", "UtcTime,QueryName,Type\n"))
    assert [row[0] // 10**6 for row in sent(timed.pellet)] == [row[0] for row in SIX]
    assert_is_the_six(imported(log("<ip>,<name>,<type>", "source,name,type\n")), is_timed=False)


def test_a_log_without_times_keeps_its_clients(imported):
    assert_is_the_six(imported(log(BIND)), is_timed=False)


def test_lines_cut_at_either_end_of_a_log_are_no_queries(imported):
    summary = imported(log(FORMS["BIND, ISO time"])[24:-36]).summary
    assert (summary.queries, summary.timing) == (4, "captured")
    assert summary.skipped_because == {"malformed": 2}


def test_whole_seconds_are_spread_and_syslogs_repeats_unfolded(imported):
    line = "query[A] a.com from 192.0.2.1"
    traffic = imported(
        f"Mar  2 09:14:00 ns dnsmasq[6]: {line}\n"
        f"Mar  2 09:14:00 ns dnsmasq[6]: message repeated 3 times: [ {line}]\n"
        "Mar  2 09:14:10 ns last message repeated 2 times\n"
    )
    assert [row[0] / 1e6 for row in sent(traffic.pellet)] == [0, 0.25, 0.5, 0.75, 5, 10]
    assert traffic.summary.whole_seconds


def test_binds_flags_give_edns_and_show_a_retry_over_tcp(imported):
    line = "02-Mar-2026 09:14:00.{} client 192.0.2.1#1: query: {}.com IN A +{}\n".format
    traffic = imported(line(1, "a", "E(0)D") + line(2, "a", "E(0)TD") + line(3, "b", "T"))
    first, second = (message for _, _, message in sent(traffic.pellet))
    assert (first.ednsflags, second.edns) == (dns.flags.DO, -1)
    assert traffic.summary.skipped_because == {"tcpRetry": 1}


def test_piholes_other_types_and_own_lookups(imported):
    rows = [(16, "192.0.2.1"), (357, "192.0.2.1"), (14, "192.0.2.1"), (3, "192.0.2.1"), (10, "::")]
    text = "".join(f"1,{START},{kind},2,a.com,{client}\n" for kind, client in rows)
    traffic = imported("id,timestamp,type,status,domain,client\n" + text)
    assert questions(traffic.pellet) == ["a.com. HTTPS", "a.com. CAA"]
    assert traffic.summary.skipped_because == {"unknownType": 1, "metaType": 1, "ownLookup": 1}


def test_zeek_at_a_resolver_gives_its_clients_queries_and_their_response_codes(imported):
    own = ZEEK.replace("192.0.2.53", "198.51.100.1").replace("<ip>", "192.0.2.53")
    traffic = imported(log(f"{ZEEK}\n{own}".replace("0\tNOERROR", "3\tNXDOMAIN")))
    assert (traffic.summary.queries, traffic.summary.skipped_because) == (6, {"ownLookup": 6})
    assert set(traffic.names()["rcode"]) == {"NXDOMAIN"}


def test_rotated_logs_are_merged_across_the_new_year(imported):
    rows = list(lines(DNSMASQ))
    quiet = "Dec 30 00:00:00 dnsmasq[6]: started, version 2.90 cachesize 150\n"
    files = [
        rows[4] + rows[5],
        gzip.compress("".join(rows[:2]).encode()),
        "",
        quiet,
        rows[2] + rows[3],
    ]
    assert_is_the_six(imported(*files))


def dnstap(*events):
    """Each is a message type, the field that holds the DNS message, and that message."""
    start = b"\0\0\0\2\0\0\0\1\0\0\0\x16protobuf:dnstap.Dnstap"
    frames = [bytes(4) + struct.pack("!I", len(start)) + start]
    for kind, field, message in events:
        wire = message.to_wire()
        body = bytes([8, kind, 0x22, 4, 192, 0, 2, 1, 0x40, 9, field << 3 | 2, len(wire)]) + wire
        frames.append(struct.pack("!IBB", len(body) + 4, 0x72, len(body)) + body + b"\x78\1")
    return b"".join(frames)


@pytest.mark.parametrize("kinds", [(5, 6), (1, 2), (6,), (5, 3, 4, 7, 8, 6)])
def test_dnstap_gives_each_clients_query_once_with_its_answer(imported, kinds):
    asked = query("a.com")
    answer = reply(asked, "a.com. 9 A 192.0.2.9")
    summary = imported(
        dnstap(*((k, 10, asked) if k % 2 else (k, 14, answer) for k in kinds))
    ).summary
    assert (summary.queries, summary.records) == (1, 1)
    assert summary.skipped_because.get("ownLookup", 0) == 2 * (3 in kinds)
    assert summary.queries + summary.skipped + summary.ignored == len(kinds)


@pytest.mark.parametrize(
    ("contents", "why"),
    [
        (
            [log("<t:%T>.1 IP <ip>.5300 to 192.0.2.53.53: 7+ <type>? <name>. (33)")],
            "(?s)Line 1: .*BIND",
        ),
        (
            [log("1.0 <t:%FT%T>Z Z1234 <name> <type> NOERROR UDP DFW3 <ip> -")],
            "fits no known format",
        ),
        (
            [log("<t:%b %e %T> pdns[1]: Remote <ip> wants '<name>|<type>', do = 0")],
            "fits no known format",
        ),
        ([log("<name>. 300 IN A <ip>")], "fits no known format"),
        ([log('{"domain":"<name>"}')], "fits no known format"),
        ([log("<t:%T> " + BIND)], "fits no known format"),
        ([log("<epoch>|<pihole>|<name>|<ip>")], "fits no known format"),
        ([log("<t:%-m/%-d/%y %R>,<ip>,<name>", "time,client,name\n")], "no times in a known form"),
        ([log("<epoch>.1\t<ip>\t<name>", "#fields\tts\tid.orig_h\thost\n")], "not dns.log"),
        (
            [
                log(
                    "<epoch>.100000000\t<ip>\t<name>\t<code>\n<epoch>.200000000\t::53\t<name>\t"
                    "<code>"
                )
            ],
            "-e ip.dst",
        ),
        ([log("Mär 02 <t:%T> ns named[1]: " + BIND)], "BIND query log.*short-iso"),
        ([log("@4000000069a5550<n>1e2f3a4b " + BIND)], "BIND query log.*tai64nlocal"),
        (
            [log("<epoch>.1,Q,<name>,<type>\n<epoch>.2,R,<name>,<type>", "time,way,name,type\n")],
            "two rows, which column 2 tells apart",
        ),
        ([log(DNSMASQ + "\n" + UNBOUND)], "line 2: it is of another format"),
        ([log(DNSMASQ), log(UNBOUND)], "cannot be merged"),
        ([dnstap((3, 10, query("a.com")))], "all were skipped .ownLookup: 1"),
        ([b"SQLite format 3\0" + bytes(99)], "sqlite3 -header -csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_right_is_refused(imported, contents, why):
    with pytest.raises(InputError, match=why):
        imported(*contents)


def test_a_busy_second_is_spread_as_one(imported):
    rows = [f"{START + n // 5000},site{n}.com" for n in range(10_000)]
    traffic = imported("\n".join(["time,name", *rows]))
    assert [row[0] for row in sent(traffic.pellet)] == list(range(0, 2_000_000, 200))
