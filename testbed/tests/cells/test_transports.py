"""The transports between real Knot processes, judged by the packets."""

from itertools import product

import polars as pl
import pytest

from harness import in_testbed, run, zone_file
from pqdns.analysis.sequence import sequence
from pqdns.plan.questions import Question
from pqdns.transports import TRANSPORTS

DATAGRAMS = [name for name, transport in TRANSPORTS.items() if not transport.stream]
SIDECARS = ["arrf", "arrf-sequential", "qbf", "turbodns"]
SHAPES = [
    Question("www.shop.example.", "A"),
    Question("www.shop.example.", "AAAA"),
    Question("shop.example.", "DNSKEY"),
    Question("absent.shop.example.", "A", "NXDOMAIN"),
    Question("www.shop.example.", "TXT"),
    Question("x.any.shop.example.", "A"),
]


# A stream carries every size alike, so the largest will do.
@pytest.mark.parametrize(
    ("algorithm", "transport"),
    [
        *product(["falcon-512", "ml-dsa-44"], DATAGRAMS),
        *product(["sphincs-sha2-128s"], TRANSPORTS),
    ],
)
@pytest.mark.parametrize("ip", ["v4", "v6"])
def test_every_answer_shape_validates_from_a_cold_cache(tmp_path, algorithm, ip, transport):
    async def ask(testbed):
        await testbed.impair_partly(record=True)
        replies = await testbed.ask(SHAPES, lambda _: testbed.forget())
        fallbacks = [own["tcpFallbacks"] for own in (await testbed.sidecar_counters()).values()]
        return replies, pl.concat(await testbed.placement.links.packets()), sum(fallbacks)

    records = ["@ NS ns", "www A 192.0.2.1", "www AAAA 2001:db8::1", "*.any A 192.0.2.2"]
    zones = {"answers": "full", "sld": {"file": zone_file(tmp_path, "shop.example.", *records)}}
    replies, packets, fallbacks = in_testbed(
        tmp_path, ask, algorithm=algorithm, transport=transport, zones=zones, network={"ip": ip}
    )
    assert [(reply.rcode, reply.ad) for reply in replies] == [(q.rcode, True) for q in SHAPES]
    packets = packets.filter(pl.col("src") != "client", pl.col("dst") != "client")
    # Each began at the root, so each followed two referrals.
    asked = packets.filter(dst="root", qname=".", dnsResponse=False)
    if TRANSPORTS[transport].is_encrypted:
        asked = packets.filter(dst="root", dstPort=853)
    assert asked["srcPort"].n_unique() >= len(SHAPES)
    if transport in ("udp", "arrf", "arrf-sequential", "qbf"):
        # On a busy machine a repeated answer can meet a closed port, which ICMP reports.
        assert set(packets["protocol"]) - {"other"} == {"udp"} or fallbacks
    if transport in SIDECARS:
        # A stall can send one exchange to TCP. A fault would send one of every look-up.
        assert fallbacks <= 1
        assert packets.filter(protocol="udp")["payload"].max() <= 1232


def test_round_trips_are_the_published_ones(tmp_path):
    transports = ["turbodns", "qbf", "arrf", "tcp-fresh"]
    # With the client's leg, as the papers count them.
    published = {
        "ecdsa-p256": [2, 2, 2, 2],
        "rsa-2048": [2, 2, 2, 2],
        "falcon-512": [2, 2, 3, 4],
        "falcon-1024": [2, 2, 3, 4],
        "dilithium2": [2, 2, 3, 4],
        "sphincs-sha2-128s": [3, 2, 3, 5],
    }
    outcome = run(
        tmp_path,
        zones={"answers": "full"},
        sidecar={"guard": False},
        network={"delay": "10ms"},
        workload={"queries": 7},
        matrix={"algorithm": list(published), "transport": transports},
    )
    counted = {
        a: [
            outcome.cell(algorithm=a, transport=t)["upstream"]["roundTrips"] + 1 for t in transports
        ]
        for a in published
    }
    assert counted == published
    for algorithm, transport, size in [
        ("falcon-512", "tcp-fresh", 3112),
        ("dilithium2", "tcp-fresh", 8623),
        ("sphincs-sha2-128s", "tcp-fresh", 26073),
        ("falcon-512", "arrf", 2557),
        ("dilithium2", "arrf", 8367),
        ("sphincs-sha2-128s", "arrf", 26140),
    ]:
        queries = outcome.table("queries", outcome.cell(algorithm=algorithm, transport=transport))
        assert queries["upstreamBytes"].median() == pytest.approx(size, rel=0.15)


def test_the_guard_costs_a_round_trip_for_each_cold_server_and_none_once_primed(tmp_path):
    extra = {"udp": 3, "arrf": 3, "qbf": 3, "turbodns": 0}
    matrix = {
        "transport": list(extra),
        "sidecar.guard": [True, False],
        "workload.cache": ["primed", "cold"],
    }
    outcome = run(tmp_path, network={"delay": "5ms"}, workload={"queries": 3}, matrix=matrix)
    for transport, cold in extra.items():
        for cache, added in [("primed", 0), ("cold", cold)]:
            guarded, bare = (
                outcome.cell(transport=transport, guard=guard, cache=cache)
                for guard in (True, False)
            )
            assert guarded["validated"] == bare["validated"] == 3
            assert guarded["upstream"]["roundTrips"] == bare["upstream"]["roundTrips"] + added
            counters = outcome.trial(guarded).sidecars["resolver"]
            # A cold query meets three servers, and has forgotten the cookie of each.
            retries = 3 * 3 if cache == "cold" else 0
            assert (counters["cookieRetries"], counters["tcpFallbacks"]) == (retries, 0)
            assert len(outcome.table("exchanges", guarded)) == len(outcome.table("exchanges", bare))

    cell = outcome.cell(transport="arrf", guard=True, cache="cold")
    arrows = sequence(outcome.run, cell["id"], 1, 0).packets
    assert [arrow.label for arrow in arrows if arrow.exchange == 0][:5] == [
        "DNSKEY .",
        "BADCOOKIE, with a cookie",
        "DNSKEY .",
        "map of fragments",
        "request for fragment",
    ]


def test_a_resolver_without_cookies_gets_even_small_signed_answers_over_tcp(tmp_path):
    outcome = run(
        tmp_path,
        algorithm="ecdsa-p256",
        transport="arrf",
        sidecar={"side": "servers"},
        workload={"queries": 3},
        matrix={"sidecar.guard": [True, False]},
    )
    results = [(c["status"], c["validated"], c["upstream"]["tcpShare"]) for c in outcome.cells]
    assert results == [("ok", 3, 1), ("ok", 3, 0)]


def test_plain_dns_gets_large_datagrams_on_both_sides_of_knotds_limit(tmp_path):
    outcome = run(tmp_path, workload={"queries": 3}, matrix={"maxUdpSize": [4096, 4097]})
    assert [cell["upstream"]["tcpShare"] for cell in outcome.cells] == [0, 0]


def test_no_answer_is_fetched_twice_when_large_ones_follow_small_ones(tmp_path):
    # The run of small answers trains a timer that the large one, with more round trips, outlasts.
    records = [f"h{n:02} A 192.0.2.1" for n in range(14)] + [f"z A 192.0.2.{n}" for n in range(200)]
    outcome = run(
        tmp_path,
        algorithm="falcon-512",
        zones={"sld": {"file": zone_file(tmp_path, "shop.example.", "@ NS ns", *records)}},
        network={"delay": "100ms", "client": {"delay": 0}},
        workload={"queries": 30},
        matrix={"transport": DATAGRAMS},
    )
    for cell in outcome.cells:
        assert cell["validated"] == 30
        assert outcome.table("exchanges", cell)["bytesReceived"].max() > 3200
        packets = outcome.table("packets", cell).filter(src="sld", dnsResponse=True)
        replies = packets.drop_nulls("qname").group_by("query", "protocol", "qname").len()
        # A stall can repeat one query. The fault would repeat both large ones.
        assert replies.filter(pl.col("len") > 1)["query"].n_unique() <= 1, cell["id"]
        if counters := outcome.trial(cell).sidecars.get("resolver"):
            repeated = counters["queryRetries"] + counters["retransmissions"]
            assert counters["exchanges"] in (30, 31) and repeated <= 1, cell["id"]


def test_every_transport_gets_through_2_percent_loss(tmp_path):
    outcome = run(
        tmp_path,
        zones={"answers": "full"},
        network={"delay": "5ms", "loss": "2%", "client": {"delay": 0}},
        workload={"queries": 200},
        matrix={"transport": list(TRANSPORTS)},
    )
    for cell in outcome.cells:
        assert cell["status"] == "ok", cell
        assert cell["validated"] >= 198, cell
        assert outcome.table("exchanges", cell)["dropped"].sum() > 5
    for transport in ("arrf", "qbf"):
        exchanges = outcome.table("exchanges", outcome.cell(transport=transport))
        usual = exchanges.filter(dropped=0)["packets"].median()
        # A lost request is sent again, and a lost response is asked for and sent again.
        assert exchanges.filter(dropped=1)["packets"].median() <= usual + 2


def test_a_sidecar_on_one_end_falls_back_to_tcp(tmp_path):
    matrix = {"sidecar.side": ["resolver", "servers"], "transport": SIDECARS}
    outcome = run(tmp_path, network={"delay": "5ms"}, workload={"queries": 4}, matrix=matrix)
    for cell in outcome.cells:
        assert (cell["validated"], cell["upstream"]["tcpShare"]) == (4, 1), cell
        at_resolver = cell["settings"]["sidecar.side"] == "resolver"
        assert set(outcome.trial(cell).sidecars) == (
            {"resolver"} if at_resolver else {"root", "tld", "sld"}
        )


def test_a_segment_finds_its_socket_only_after_the_sidecars_queue(tmp_path):
    async def work(testbed):
        return await testbed.agents["resolver"].host.call(
            ["cat", "/proc/sys/net/ipv4/tcp_early_demux"]
        )

    assert in_testbed(tmp_path, work, transport="turbodns").strip() == "0"
