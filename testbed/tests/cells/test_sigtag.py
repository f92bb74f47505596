"""SigTag and `tcp-hint`, between real resolvers and servers."""

import pytest

from harness import in_testbed, run
from pqdns.algorithms import LADDERS_NOTE, SIGTAG_NOTE
from pqdns.plan.questions import Question
from pqdns.report import exports
from pqdns.software import library

MTL = "ml-dsa-44-mtl"
RESOLVERS = ["knot", "bind", "unbound"]


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("probed"),
        algorithm=MTL,
        network={"delay": "3ms"},
        workload={"queries": 3},
        matrix={
            "software": {name: {"resolver.software": name} for name in RESOLVERS},
            "form": {
                "default": {},
                "full": {"mtl.sigtag": False},
                "denial": {"workload.names": "nxdomain", "transport": "arrf"},
                "one-sided": {"transport": "arrf", "sidecar.side": "servers"},
            },
        },
        exclude=[{"software": RESOLVERS[1:], "form": ["denial", "one-sided"]}],
    )


@pytest.mark.parametrize(
    ("resolver", "form"), [*((name, "default") for name in RESOLVERS), ("knot", "denial")]
)
def test_with_sigtag_a_warm_look_up_takes_one_small_datagram(probed, resolver, form):
    cell = probed.cell(software=resolver, form=form)
    assert (cell["status"], cell["validated"]) == ("ok", 3), cell["reason"]
    upstream = cell["upstream"]
    packets = probed.table("queries", cell)["upstreamPackets"].median()
    assert (upstream["roundTrips"], upstream["tcpShare"], packets) == (1, 0, 2)
    assert cell["answerBytes"] < upstream["bytesPerQuery"] < 1232
    assert SIGTAG_NOTE in cell["notes"] and LADDERS_NOTE not in cell["notes"]


@pytest.mark.parametrize("resolver", RESOLVERS)
def test_without_it_the_full_signature_travels_and_the_cell_says_so(probed, resolver):
    cell = probed.cell(software=resolver, form="full")
    assert (cell["status"], cell["validated"]) == ("ok", 3), cell["reason"]
    assert 2569 < cell["answerBytes"] < cell["upstream"]["bytesPerQuery"]
    assert cell["upstream"]["tcpShare"] == 1 and LADDERS_NOTE in cell["notes"]


def test_with_a_sidecar_on_one_side_it_is_unsupported(probed):
    cell = probed.cell(software="knot", form="one-sided")
    assert cell["status"] == "unsupported" and "mtl.sigtag" in cell["reason"]


def test_the_plot_of_bytes_has_each_cell_s_figures_and_marks(probed):
    svg = "".join(exports.export(probed.run, "svg", kind="bytes"))
    size = probed.cell(software="bind", form="default")["upstream"]["bytesPerQuery"]
    for text in (f"{size:,.0f}; 0% over TCP", "100% over TCP", "no SigTag", "UNSUPPORTED"):
        assert text in svg


def test_a_ladder_is_named_from_its_verification_until_a_reset(tmp_path):
    async def check(testbed):
        host, server = testbed.plan.questions[0], testbed.agents["sld"]

        async def travels_in_full(question, **options):
            await testbed.resolver.evict(question.evict)
            before = (await server.sidecar_counters())["fullSignatures"]
            [reply] = [own async for own in testbed.replies([question], **options)]
            assert reply.rcode == "NOERROR" and (reply.ad or options)
            return (await server.sidecar_counters())["fullSignatures"] > before

        for _ in range(2):
            await testbed.forget()
            await testbed.ask([Question(testbed.plan.zones["sld"].origin, "DNSKEY")])
            # With checking disabled the ladder passes by, and is not verified.
            assert await travels_in_full(testbed.plan.questions[1], checkingDisabled=True)
            assert await travels_in_full(host)
            assert not await travels_in_full(host)
            await testbed.resolver.close_connections()
            assert not await travels_in_full(host)
            # A resolver that has dropped the ladder is given it again by its sidecar.
            library.forget_ladders(testbed.resolver.host)
            assert not await travels_in_full(host)

    zones = {"sld": {"algorithm": MTL}}
    in_testbed(tmp_path, check, algorithm="ed25519", zones=zones)


def test_a_series_that_grows_sends_its_newer_ladders_and_every_answer_validates(tmp_path):
    # Each denial has the SOA, which is the newest leaf.
    [cell] = run(
        tmp_path,
        algorithm=MTL,
        zones={"sld": {"software": "bind", "changes": "5/s"}},
        workload={"queries": 20, "names": "nxdomain", "interval": "40ms"},
    ).cells
    assert (cell["status"], cell["validated"]) == ("ok", 20), cell["reason"]
    # One change may still have been on its way when the round began.
    assert 0 < round(20 * cell["upstream"]["tcpShare"]) <= cell["zoneChanges"]["sld"]["count"] + 1


def test_tcp_hint_saves_a_round_trip_for_each_zone_with_a_large_ksk(tmp_path):
    split = {"ksk": "ml-dsa-44"}
    done = run(
        tmp_path,
        algorithm="ecdsa-p256",
        zones={"root": split, "sld": split},
        network={"delay": "3ms"},
        workload={"queries": 2, "cache": "cold"},
        matrix={"resolver.software": ["knot", "bind"], "transport": ["tcp-fresh", "tcp-hint"]},
    )
    for resolver in ("knot", "bind"):
        plain, hinted = (
            done.cell(software=resolver, transport=transport)
            for transport in ("tcp-fresh", "tcp-hint")
        )
        assert (hinted["status"], hinted["validated"]) == ("ok", 2), hinted["reason"]
        counters = done.trial(hinted).sidecars["resolver"]
        assert (counters["hintedQueries"], counters["truncations"]) == (2 * 2, 0)
        assert hinted["upstream"]["roundTrips"] <= plain["upstream"]["roundTrips"] - 2
