"""TCP from the start, Fast Open, TLS and QUIC between real resolvers and servers."""

import os
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from harness import EACH_RESOLVER, in_testbed, run
from pqdns import system
from pqdns.analysis.sequence import sequence
from pqdns.software.drivers import version_in

ROUND_TRIP_MS = 20
NETWORK = {"delay": "10ms", "client": {"delay": 0}}
STREAMS = ["tcp-first", "tcp-fast-open", "dot", "doq"]
NEW = {"streams.idle": 0}
FULL = NEW | {"streams.resumption": "none"}
COLD = {"workload.cache": "cold"}
#: A case's settings, its round trips, and the share of its exchanges that fall back.
#: A cold look-up asks each of three servers twice.
CASES = {
    "tcp-first, kept": ({}, 1, 0),
    "tcp-first, new": (NEW, 2, 0),
    "tcp-first, cold": (COLD, 9, 0),
    "tcp-fast-open, new": ({}, 1, 0),
    "tcp-fast-open, cold": (COLD, 9, 0.5),
    "dot, kept": ({}, 1, 0),
    "dot, 0-rtt": (NEW, 2, 0),
    "dot, 1-rtt": (NEW | {"streams.resumption": "1-rtt"}, 3, 0),
    "dot, cold": (COLD, 12, 0),
    "dot, 9 kB certificate": (FULL | {"streams.certificateSize": 9000}, 3, 0),
    "dot, expired": (NEW | {"streams.ticketLifetime": "1ms"}, 3, 1),
    "dot, refused": ({"sidecar.side": "resolver"}, 2, 1),
    "doq, kept": ({}, 1, 0),
    "doq, 0-rtt": (NEW, 1, 0),
    "doq, cold": (COLD, 9, 0),
    "doq, 5 kB certificate": (FULL | {"streams.certificateSize": 5000}, 2, 0),
    "doq, 9 kB certificate": (FULL | {"streams.certificateSize": 9000}, 3, 0),
    "doq, expired": (NEW | {"streams.ticketLifetime": "1ms"}, 2, 1),
    "doq, refused": ({"sidecar.side": "resolver"}, 2, 1),
}


def run_cases(folder, cases, **keys):
    """Each case's name begins with its transport."""
    named = {name: {"transport": name.partition(",")[0]} | own for name, own in cases.items()}
    return run(folder, network=NETWORK, workload={"queries": 3}, matrix={"case": named}, **keys)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("streams"), {n: c[0] for n, c in CASES.items()})


@pytest.mark.parametrize("case", CASES)
def test_a_query_takes_the_round_trips_that_its_packets_show(outcome, case):
    cell, (_, trips, fell_back) = outcome.cell(case=case), CASES[case]
    assert (cell["status"], cell["validated"]) == ("ok", 3), cell["reason"]
    assert (cell["upstream"]["roundTrips"], cell["upstream"]["fallbackShare"]) == (trips, fell_back)
    # Its time on the links, so that what a busy machine adds at the nodes does not count.
    packets, queries = outcome.table("packets", cell), outcome.table("queries", cell)
    on_links = []
    for query, start, latency in queries.select("query", "startNs", "latencyMs").rows():
        own = packets.filter(pl.col("deliveredNs") <= start + latency * 1e6, query=query)
        times = own.filter(pl.col("src") != "client", pl.col("dst") != "client")
        legs, until = 0, start
        for sent, delivered in times.sort("deliveredNs").select("sentNs", "deliveredNs").rows():
            if sent >= until:
                legs, until = legs + 1, delivered
        assert latency >= legs / 2 * ROUND_TRIP_MS
        on_links.append(legs // 2)
    assert min(on_links) == trips


def test_only_quic_holds_a_certificate_back_at_three_times_what_it_has_received(outcome):
    def first_flights(case):
        packets = outcome.table("packets", outcome.cell(case=case)).filter(query=1)
        there, back = (
            packets.filter(pl.col("payload") > 0, **{end: "sld"}) for end in ("dst", "src")
        )
        second = there.filter(pl.col("sentNs") > back["deliveredNs"].min())
        asked = there.filter(pl.col("sentNs") < back["deliveredNs"].min())
        sent = back.filter(pl.col("sentNs") < second["deliveredNs"].min())
        return asked["payload"].sum(), sent["payload"].sum()

    asked, sent = first_flights("doq, 9 kB certificate")
    # The datagram that crosses the limit goes whole.
    assert 3 * asked <= sent < min(3 * asked + 1232, 9000)
    assert first_flights("doq, 5 kB certificate")[1] in range(5000, 3 * asked)
    assert first_flights("dot, 9 kB certificate")[1] > 9000


@pytest.mark.parametrize("transport", ["dot", "doq"])
def test_encrypted_packets_show_no_name_and_still_belong_to_their_questions(outcome, transport):
    cell, clear = (outcome.cell(case=f"{name}, cold") for name in (transport, "tcp-first"))
    wire = outcome.table("packets", cell).filter(
        pl.col("src") != "client", pl.col("dst") != "client"
    )
    assert wire["qname"].null_count() == len(wire)
    # The rest close the connections of the priming.
    own = wire.filter(pl.col("query").is_not_null() | (pl.col("bytes") > 100))
    assert outcome.table("queries", cell)["upstreamBytes"].sum() == own["bytes"].sum()
    columns = "query", "server", "name", "qtype", "keptConnection"
    ours, theirs = (outcome.table("exchanges", own).select(columns) for own in (cell, clear))
    assert ours.equals(theirs)
    assert cell["cost"]["connections"]["openedPerQuery"] == 3
    labels = [arrow.label for arrow in sequence(outcome.run, cell["id"], 1, 1).packets]
    assert labels[1] == {"dot": "SYN", "doq": "QUIC Initial"}[transport] + ", for DNSKEY ."
    assert sum(label.endswith("end of answer") for label in labels) == 6


def test_the_result_says_which_end_needed_a_sidecar(outcome):
    for case, ends in {
        "tcp-first, kept": ("product", "product", "resolver"),
        "tcp-first, new": ("sidecar", "product", "sidecar"),
        "doq, kept": ("sidecar", "sidecar", "sidecar"),
    }.items():
        cell = outcome.cell(case=case)
        assert (*cell["carriedBy"].values(), cell["retriedBy"]) == ends


def test_what_a_middlebox_blocks_falls_back_and_is_counted(tmp_path):
    blocked = COLD | {"middlebox.drop": "port-853", "streams.firstContact": "100ms"}
    cases = {"dot": blocked, "doq": blocked, "tcp-fast-open": {"middlebox.drop": "syn-data"}}
    for cell in run_cases(tmp_path, cases).cells:
        assert (cell["status"], cell["validated"]) == ("ok", 3), cell["reason"]
        assert cell["upstream"]["fallbackShare"] == 1
        assert sum(cell["middleboxDrops"].values()) >= 3


@pytest.mark.parametrize("resolver", EACH_RESOLVER[1:])
def test_a_resolver_speaks_what_it_can_itself_and_keeps_connections_by_its_own_rule(
    tmp_path, resolver
):
    cases = {name: {} for name in STREAMS} | {"tcp-fast-open, kept": {"streams.idle": "1m"}}
    cells = run_cases(tmp_path, cases, resolver={"software": resolver}).cells
    assert [(cell["status"], cell["validated"]) for cell in cells] == [("ok", 3)] * 5
    trips, itself = {
        "bind": ([2, 1, 2, 1, 1], [0]),
        "unbound": ([1] * 5, [0, 4]),
        "powerdns": ([1] * 5, []),
    }[resolver]
    assert [cell["upstream"]["roundTrips"] for cell in cells] == trips
    assert [n for n, c in enumerate(cells) if c["carriedBy"]["resolver"] == "product"] == itself


def test_bind_and_nsd_speak_classical_tls_themselves(tmp_path):
    classical = {"keyExchange": "x25519", "resumption": "1-rtt", "idle": 0}
    cases = {f"dot, {name}": {"zones.software": name} for name in ("bind", "nsd")}
    outcome = run_cases(tmp_path, cases, streams=classical)
    for cell in outcome.cells:
        assert (cell["validated"], cell["carriedBy"]["servers"]) == (3, "product"), cell["reason"]
        counters = outcome.trial(cell).sidecars["resolver"]
        assert (counters["resumedHandshakes"], counters["streamFallbacks"]) == (3, 0)


def test_overlapping_queries_miss_the_cache_alike_with_and_without_encryption(tmp_path):
    outcome = run(
        tmp_path,
        network=NETWORK,
        workload={"kind": "replay", "generated": {"domains": 40, "rate": 150, "duration": "1s"}},
        zones={"servers": 2},
        matrix={"transport": ["tcp-first", "dot", "doq"]},
    )
    clear, *encrypted = outcome.cells
    for cell in encrypted:
        assert (cell["status"], cell["failed"]) == ("ok", 0), cell["reason"]
        exchanges = outcome.table("exchanges", cell)
        missed = outcome.table("queries", cell).filter("missed")
        assert missed["roundTrips"].drop_nulls().min() == 1
        assert exchanges["query"].null_count() == 0
        asked = (set(outcome.table("exchanges", c)["name"]) for c in (cell, clear))
        assert next(asked) == next(asked)


@pytest.mark.parametrize(("transport", "flag"), [("dot", "+tls"), ("doq", "+quic")])
def test_kdig_gets_a_padded_answer_from_the_servers_sidecar(tmp_path, transport, flag):
    async def ask(testbed):
        server, name = testbed.placement.addresses["sld"], testbed.plan.questions[0].name
        argv = [system.program("kdig", "knot-dnsutils"), flag, "+dnssec", "+padding", f"@{server}"]
        return await testbed.resolver.host.call([*argv, name, "A", name, "AAAA"])

    said = in_testbed(tmp_path, ask, transport=transport)
    assert said.count("status: NOERROR") == said.count("TLS1.3") == said.count(";; PADDING") == 2
    assert "\tRRSIG\tA 18 " in said
    assert ";; Received 2808 B" in said


def test_the_resolvers_sidecar_resumes_sessions_with_knot_dnss_own_tls_and_quic(tmp_path):
    knotd = os.environ.get("PQDNS_KNOTD") or system.program("knotd")
    version = version_in(subprocess.check_output([knotd, "--version"], text=True))
    if tuple(map(int, version.split(".")[:2])) < (3, 4):
        pytest.skip("Knot DNS has its own TLS and QUIC from 3.4: set PQDNS_KNOTD to such a knotd")
    config = shutil.copy(Path(__file__).with_name("own") / "knot-encrypted.conf.j2", tmp_path)
    outcome = run_cases(
        tmp_path,
        {"dot": {}, "doq": {}, "dot, new": NEW, "doq, new": NEW},
        sidecar={"side": "resolver"},
        zones={"custom": {"like": "knot", "program": knotd, "config": str(config)}},
    )
    for cell, handshakes in zip(outcome.cells, [0, 0, 3, 3], strict=True):
        assert (cell["validated"], cell["upstream"]["fallbackShare"]) == (3, 0), cell
        assert outcome.trial(cell).sidecars["resolver"]["resumedHandshakes"] == handshakes
