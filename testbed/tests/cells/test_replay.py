"""Traffic replayed through real cells."""

import json

import polars as pl
import pytest

from harness import in_testbed, pqdns, run, shared
from pellets import pellet_file
from pqdns.analysis.timeline import timeline
from pqdns.experiment.workloads import traffic
from pqdns.node import replay
from pqdns.runs.records import Trial
from pqdns.runs.spool import Spool
from pqdns.runs.verdicts import Invalid
from pqdns.software.drivers import COUNTED
from pqdns.traffic.folder import Traffic, record_digests

SMALL = {"domains": 30, "rate": 60, "duration": "2s", "clients": 5}
ZONES = {"servers": 3, "tldServers": 2}


@pytest.fixture(scope="module")
def zipf(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("zipf"),
        network={"delay": "3ms"},
        zones=ZONES | {"signedShare": "50%"},
        workload={"traffic": "builtin:zipf", "generated": SMALL},
        matrix={"transport": ["tcp-reuse", "tcp-fresh", "arrf"]},
    )


def test_every_query_is_answered_and_only_signed_domains_validate(zipf):
    for cell in zipf.cells:
        assert (cell["status"], cell["failed"]) == ("ok", 0)
        assert 0 < cell["validated"] < cell["queries"]
    assert len({(cell["queries"], cell["validated"]) for cell in zipf.cells}) == 1


def test_connections_are_kept_for_each_server_or_made_for_each_answer(zipf):
    reuse, fresh, arrf = (zipf.cell(transport=t) for t in ("tcp-reuse", "tcp-fresh", "arrf"))
    exchanges = zipf.table("exchanges", fresh)
    assert {"sld", "sld2", "sld3", "tld", "tld2"} <= set(exchanges["server"])
    assert fresh["load"]["tcpConnections"] >= exchanges["protocol"].str.contains("tcp").sum() > 20
    assert reuse["upstream"]["tcpShare"] > 0.3
    assert reuse["load"]["tcpConnections"] <= 6
    assert fresh["load"]["serversContacted"] == exchanges["server"].n_unique()
    assert fresh["upstream"]["keptConnectionShare"] == 0 < reuse["upstream"]["keptConnectionShare"]
    assert (arrf["load"]["tcpConnections"], arrf["upstream"]["tcpShare"]) == (0, 0)


def test_the_resolvers_own_counts_agree_with_the_client_and_the_wire(zipf):
    for cell in zipf.cells:
        queries, last = (
            zipf.table("queries", cell),
            zipf.table("timeline", cell).row(-1, named=True),
        )
        assert last["requests"] == last["finished"] == len(queries)
        assert last["validations"] == zipf.trial(cell).validations["ml-dsa-44"].good
        assert 0 < last["signedResponses"] < last["responses"] <= last["upstreamQueries"]
        hits = len(queries.filter(missed=False))
        assert len(queries) / 3 < last["cacheHits"] == pytest.approx(hits, rel=0.05)
        attributed = queries["upstreamBytes"].sum() / len(queries)
        assert attributed == pytest.approx(cell["upstream"]["bytesPerQuery"], rel=0.02)


def test_a_timeline_and_its_plots_are_made(zipf):
    found = timeline(zipf.run, zipf.cells[0]["id"], 1)
    assert found.cache_hit_ratio[0] < found.cache_hit_ratio[-1]
    assert {"resolver", "tld", "sld"} <= found.cpu_cores.keys()
    assert "slowest % of all queries" in (zipf.run.folder / "plot.svg").read_text()
    svg = pqdns("export", zipf.run.folder, "--format=svg", "--plot=timeline").stdout
    assert "open TCP connections" in svg


def test_a_capture_gets_the_answers_that_it_held(tmp_path):
    pqdns("import", shared("traffic/browsing-216.pcap"), "-o", tmp_path / "seen")
    outcome = run(
        tmp_path,
        transport="turbodns",
        zones=ZONES | {"answers": "full"},
        workload={"traffic": "seen", "rate": 100},
    )
    [cell], facts = outcome.cells, outcome.run.manifest.cells[0].traffic
    kept = Traffic.open(outcome.run.folder / facts.input)
    assert kept.digest == facts.digest
    assert cell["validated"] == cell["queries"] == kept.summary.queries
    counters = outcome.trial(cell).sidecars["resolver"]
    # The server also streams to a query that the resolver has since repeated.
    assert 0 <= cell["load"]["tcpConnections"] - counters["streams"] <= counters["queryRetries"]
    captured = kept.names().filter(pl.col("rcode").is_in(["NOERROR", "NXDOMAIN"]))
    both = outcome.table("queries", cell).join(captured, on=["name", "qtype"])
    assert len(both) > 100
    assert both["rcode"].to_list() == both["rcode_right"].to_list()


def test_a_clients_retry_over_tcp_is_no_cache_hit(tmp_path):
    (tmp_path / "names").write_text("a.com A\nb.com A\nc.com A\na.com A\n")
    pqdns("import", tmp_path / "names", "-o", tmp_path / "seen")
    pellet_file(tmp_path / "seen", ["a.com.", "b.com.", "c.com.", "a.com."], 4, dnssec_ok=True)
    record_digests(tmp_path / "seen")
    outcome = run(tmp_path, zones={"servers": 1, "tldServers": 1}, workload={"traffic": "seen"})
    [cell] = outcome.cells
    assert outcome.table("timeline", cell)["requests", "finished"].row(-1) == (8, 4)
    assert (cell["validated"], cell["load"]["cacheHitRatio"]) == (4, 0.25)


def test_a_ramp_that_ends_at_its_limit_says_so(tmp_path):
    ramp = {"start": 20, "limit": 60, "step": "500ms"}
    [cell] = run(
        tmp_path,
        algorithm="ecdsa-p256",
        zones={"servers": 1, "tldServers": 1},
        workload={"traffic": "builtin:random-subdomains", "generated": SMALL, "ramp": ramp},
    ).cells
    found = cell["load"]["ramp"]
    assert [(s["rate"], s["answered"]) for s in found["steps"]] == [(20, 10), (40, 20), (60, 30)]
    assert (found["highestRate"], found["saturated"], cell["queries"]) == (60, False, 30)
    assert cell["load"]["nxdomainShare"] == 1
    assert "the resolver may do more" in json.dumps(cell["notes"])


def test_a_late_generator_or_an_unplanned_answer_makes_the_round_invalid(tmp_path, monkeypatch):
    faults = {
        "the generator kept its schedule": pl.col("plannedNs") - 100_000_000,
        "answers are as planned": ~pl.col("ad"),
    }
    real = replay.replay

    async def work(testbed):
        for reason, fault in faults.items():

            async def faulty(*arguments, fault=fault, **options):
                rows = Spool(replay.ROWS, tmp_path)
                rows.append(
                    (await real(*arguments, **options)).lazy().collect().with_columns(fault)
                )
                return rows

            monkeypatch.setattr(replay, "replay", faulty)
            trial = Trial(cell="test", round=1, seed=1, side_by_side=1)
            with pytest.raises(Invalid, match=reason):
                await traffic.measure(testbed, trial, {}, lambda _: None)

    workload = {"traffic": "builtin:zipf", "generated": SMALL, "duration": "300ms"}
    in_testbed(tmp_path, work, algorithm="ecdsa-p256", zones=ZONES, workload=workload)


def test_knot_resolver_hands_over_the_samples_of_a_long_replay(tmp_path):
    samples = 5 * 4 * 3600

    async def work(testbed):
        driver = testbed.resolver.resolver
        await driver.start_counting()
        await driver._evaluate(f"for _ = 1, {samples} do pqdns_sample() end")
        return await driver.stop_counting()

    workload = {"kind": "replay", "generated": {"domains": 3, "duration": "100ms"}}
    counted = in_testbed(tmp_path, work, algorithm="ed25519", workload=workload)
    assert len(counted.samples) >= samples + 2
    assert {len(row) for row in counted.samples} == {len(COUNTED)}
