"""Every failed query and every fallback to TCP has a cause, or its cell is not `ok`."""

from dataclasses import replace

import polars as pl
import pytest

from harness import attempted, cells_of, plan_of, pqdns, run, zone_file
from pqdns.experiment.checks import failures
from pqdns.experiment.stages import Attempt
from pqdns.plan import topology
from pqdns.plan.questions import Question
from pqdns.plan.topology import Topology
from pqdns.runs.records import Trial
from pqdns.runs.tables import TABLES

ONE_SERVER = {"servers": 1, "tldServers": 1}


def measured(plan, folder, before_measuring=None):
    async def meddle(attempt):
        if before_measuring:
            await before_measuring(attempt.testbed)

    return attempted(plan, folder, Attempt.start, Attempt.prime, meddle, Attempt.measure)


def causes(trial):
    return trial.failed_by.model_dump(exclude_defaults=True)


def test_a_replay_far_above_the_resolvers_capacity_accounts_for_every_query(tmp_path):
    plan = plan_of(
        tmp_path,
        algorithm="ed25519",
        modelled={"publicKeyBytes": 32, "signatureBytes": 64, "verifyTime": "5ms"},
        zones=ONE_SERVER | {"sld": {"algorithm": "modelled"}},
        workload={
            "traffic": "builtin:zipf",
            "generated": {"domains": 300, "exponent": 0, "rate": 3000, "duration": "1s"},
            "timeout": "2s",
        },
    )
    trial = measured(plan, tmp_path)
    failed = trial.replay.queries - trial.replay.answered
    assert failed >= trial.drops["resolver"] > 0
    # Whether the resolver had a core to itself depends on what else this machine is doing.
    assert causes(trial) in ({"overload": failed}, {"testbed": failed})
    assert trial.status == "invalid" or trial.failed_by.overload == failed


def test_loss_on_the_clients_link_is_the_scenarios(tmp_path):
    outcome = run(
        tmp_path,
        algorithm="ed25519",
        network={"client": {"loss": "30%"}},
        zones=ONE_SERVER,
        matrix={
            "workload": {
                "probe": {"workload.queries": 12, "workload.timeout": "200ms"},
                "replay": {
                    "workload.kind": "replay",
                    "workload.generated": {"domains": 5, "duration": "300ms"},
                    "workload.timeout": "500ms",
                },
            }
        },
    )
    for cell in outcome.cells:
        assert cell["status"] == "ok"
        assert causes(outcome.trial(cell)) == {"scenario": cell["failed"]}


def test_a_question_that_the_zones_cannot_answer_is_the_scenarios(tmp_path):
    records = ["@ NS ns", "ns A 192.0.2.1", "www A 192.0.2.2", "a CNAME b", "b CNAME a"]
    zone = zone_file(tmp_path, "example.com.", *records)
    (tmp_path / "names").write_text("www.example.com\na.example.com\n")
    pqdns("import", tmp_path / "names", "-o", tmp_path / "traffic")
    zones = ONE_SERVER | {"sld": {"file": zone}}
    outcome = run(tmp_path, algorithm="ed25519", zones=zones, workload={"traffic": "traffic"})
    [cell] = outcome.cells
    assert (cell["status"], cell["answered"]) == ("ok", 1)
    assert causes(outcome.trial(cell)) == {"scenario": 1}


def test_a_name_that_the_users_zone_delegates_elsewhere_is_the_scenarios(tmp_path):
    records = ["@ NS ns", "ns A 192.0.2.1", "www A 192.0.2.2", "alias CNAME b.sub"]
    for n in range(1, 5):
        records += [f"sub NS ns{n}.sub", f"ns{n}.sub A 192.0.2.1{n}"]
    zone = zone_file(tmp_path, "example.com.", *records)
    (tmp_path / "names").write_text("www.example.com\na.sub.example.com\nalias.example.com\n")
    pqdns("import", tmp_path / "names", "-o", tmp_path / "traffic")
    zones = ONE_SERVER | {"sld": {"file": zone}}
    outcome = run(tmp_path, algorithm="ed25519", zones=zones, workload={"traffic": "traffic"})
    [cell] = outcome.cells
    assert (cell["status"], cell["answered"]) == ("ok", 1)
    assert causes(outcome.trial(cell)) == {"scenario": 2}


def judged(packets, rcode=None, lasting=(), what="cause", resources=(), **keys):
    """The cause of one failed query, given only these packets."""
    [cell] = cells_of(**keys)
    network = {"kernelDrops": 0, "clientDrops": 0, "links": []}
    trial = Trial(cell="test", round=1, seed=1, side_by_side=1, network=network)
    tables = {name: pl.LazyFrame(schema=columns) for name, columns in TABLES.items()}
    usual = {"sentNs": 0, "deliveredNs": 1, "fate": "delivered", "protocol": "udp", "dnsId": 1}
    tables["packets"] = pl.LazyFrame([usual | p for p in packets], schema=TABLES["packets"])
    tables["resources"] = pl.LazyFrame(list(resources), schema=TABLES["resources"])
    row = {"query": 0, "name": "a.", "qtype": "A", "rcode": rcode, "error": "timeout", "zone": "a."}
    failed = pl.DataFrame([row | {"startNs": 0, "endNs": 10}], schema_overrides={"rcode": str})
    links = Topology.of(cell.settings).paths()
    failures.account(cell.settings, links, trial, tables, failed, dict(lasting))
    [found] = trial.failures
    assert trial.failed_by.model_dump(exclude_defaults=True) == {found.cause: 1}
    return getattr(found, what)


@pytest.mark.parametrize(
    ("fate", "query", "reason"),
    [
        ("no-tcp", 0, "a server's path refuses TCP"),
        ("no-fragments", 0, "a server's path drops IP fragments"),
        ("congestion", 0, "a full queue dropped its packets"),
        ("middlebox:tcp", 0, "the middlebox dropped its packets"),
        ("no-tcp", 1, "other queries' packets were dropped before it"),
        ("oversize", 0, "nothing in the scenario explains that"),
    ],
)
def test_a_failure_names_what_dropped_its_own_packets(fate, query, reason):
    packet = {"src": "resolver", "dst": "sld", "fate": fate, "deliveredNs": None, "query": query}
    assert judged([packet], "SERVFAIL", what="reason") == reason


@pytest.mark.parametrize(("fate", "cause"), [("no-tcp", "scenario"), ("no-fragments", "overload")])
def test_a_busy_moment_does_not_take_the_blame_for_a_server_that_refuses_tcp(fate, cause):
    packet = {"src": "resolver", "dst": "sld", "fate": fate, "deliveredNs": None, "query": 0}
    kresd = {"node": "resolver", "program": "kresd", "cpuWaitNs": 0}
    busy = [kresd | {"timeNs": at, "cpuNs": at} for at in (2, 4)]
    assert judged([packet], "SERVFAIL", resources=busy, workload={"kind": "replay"}) == cause


@pytest.mark.parametrize(("lossy", "cause"), [("sld", "scenario"), ("tld", "unexplained")])
def test_a_packet_that_vanished_from_a_link_without_loss_explains_nothing(lossy, cause):
    packets = [{"src": "resolver", "dst": "sld", "fate": "lost", "deliveredNs": None}]
    assert judged(packets, network={lossy: {"loss": "1%"}}) == cause


@pytest.mark.parametrize("workload", [{"kind": "shotgun"}, {"kind": "replay", "protocol": "tcp"}])
@pytest.mark.parametrize(("seconds", "cause"), [(1, "unexplained"), (13, "scenario")])
def test_another_querys_prompt_answer_explains_no_timeout(workload, seconds, cause):
    query = {"src": "client", "dst": "resolver", "srcPort": 999, "dstPort": 53}
    reply = {"src": "resolver", "dst": "client", "srcPort": 53, "dstPort": 999}
    reply |= {"dnsResponse": True, "dnsRcode": 0, "deliveredNs": seconds * 10**9}
    assert judged([query, reply], workload=workload) == cause


@pytest.mark.parametrize(("rcode", "cause"), [(0, "scenario"), (5, "testbed")])
def test_a_server_that_refuses_its_zone_is_the_testbeds_fault(rcode, cause):
    reply = {"src": "sld", "dst": "resolver", "dnsResponse": True, "dnsRcode": rcode, "query": 0}
    lasting = {Question("a.", "A"): "unanswerable"}
    assert judged([reply], "SERVFAIL", lasting, workload={"kind": "replay"}) == cause


@pytest.mark.parametrize("loss", ["0%", "1%"])
def test_a_zone_that_does_not_validate_is_the_testbeds_fault_even_under_loss(tmp_path, loss):
    records = ["@ NS ns", "ns A 192.0.2.1", "a A 192.0.2.71", "b A 192.0.2.72"]
    zones = {"sld": {"file": zone_file(tmp_path, "example.com.", *records)}}
    keys = {"network": {"loss": loss}, "workload": {"queries": 4}}
    plan = plan_of(tmp_path, algorithm="ed25519", zones=zones, **keys)
    (changed := tmp_path / "changed").write_text(
        plan.zones["sld"].body.read_text().replace("192.0.2.72", "192.0.2.73")
    )
    plan = replace(plan, zones=plan.zones | {"sld": replace(plan.zones["sld"], body=changed)})
    trial = measured(plan, tmp_path)
    assert (trial.status, causes(trial)) == ("invalid", {"testbed": 2})
    assert "b.example.com. A gave SERVFAIL, and its zones do not validate" in trial.reason


def test_queries_that_vanish_for_no_reason_make_the_cell_invalid(tmp_path):
    async def deafen(testbed):
        rule = "add table inet t; add chain inet t c { type filter hook input priority 0; };"
        await testbed.agents["resolver"].host.call(
            ["nft", rule + "add rule inet t c udp dport 53 drop"]
        )

    plan = plan_of(tmp_path, algorithm="ed25519", workload={"queries": 2, "timeout": "100ms"})
    trial = measured(plan, tmp_path, deafen)
    assert (trial.status, causes(trial)) == ("invalid", {"unexplained": 2})


def test_a_sidecar_without_sockets_makes_the_cell_invalid(tmp_path):
    async def one_port(testbed):
        narrow = "echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range"
        await testbed.agents["resolver"].host.call(["sh", "-c", narrow])

    keys = {"algorithm": "ml-dsa-44", "transport": "tcp-fresh", "workload": {"queries": 4}}
    trial = measured(plan_of(tmp_path, **keys), tmp_path, one_port)
    assert trial.reason.startswith("the sidecars had sockets")
    assert causes(trial).keys() == {"testbed"}


def test_queries_with_a_timeout_under_the_round_trip_do_not_overlap(tmp_path):
    outcome = run(
        tmp_path,
        algorithm="ed25519",
        network={"delay": "40ms"},
        workload={"queries": 4, "timeout": "10ms"},
    )
    [cell] = outcome.cells
    assert (cell["status"], causes(outcome.trial(cell))) == ("ok", {"scenario": 4})
    queries, exchanges = outcome.table("queries", cell), outcome.table("exchanges", cell)
    assert exchanges.select("query", "name").equals(queries.select("query", "name"))
    packets = outcome.table("packets", cell)
    datagrams = packets.filter(protocol="udp")
    assert datagrams["query"].to_list() == [query for query in range(4) for _ in range(4)]
    last = packets.group_by("query").agg(pl.max("deliveredNs")).sort("query")["deliveredNs"]
    assert (last[:-1] < queries["startNs"][1:]).all()


def test_each_fallback_is_counted_and_has_its_cause(tmp_path):
    cases = {
        "none": {},
        "own way": {"transport": "tcp-fresh"},
        "middlebox": {"middlebox.drop": "unknown-types"},
        "resolver": {"sidecar.side": "resolver"},
        "servers": {"sidecar.side": "servers"},
        # A cookie exchange would train the timer, and so spare some of them.
        "slow": {"network.sld.delay": "500ms", "transport": "udp", "sidecar.guard": False},
    }
    outcome = run(
        tmp_path,
        algorithm="ml-dsa-44",
        transport="arrf",
        network={"delay": "20ms"},
        workload={"queries": 2},
        matrix={"case": cases},
    )
    assert {cell["status"] for cell in outcome.cells} == {"ok"}
    trials = [outcome.trial(cell) for cell in outcome.cells]
    assert [t.fallbacks.fell_back / t.fallbacks.exchanges for t in trials] == [0, 0, 1, 1, 1, 1]
    assert "slower than the resolver's timer" in trials[-1].checks[-1].detail


def test_a_fallback_that_nothing_explains_makes_the_cell_invalid(tmp_path, monkeypatch):
    monkeypatch.setattr(topology, "_server_sidecar", lambda *_: None)
    keys = {"algorithm": "ml-dsa-44", "transport": "arrf", "workload": {"queries": 2}}
    trial = measured(plan_of(tmp_path, **keys), tmp_path)
    assert trial.reason == (
        "exchanges kept to the transport: 2 of 2 fell back, "
        "and nothing in the scenario explains that"
    )
