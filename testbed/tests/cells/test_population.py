"""Many addresses on few processes, in real cells."""

import json
from ipaddress import ip_address, ip_network

import polars as pl
import pytest

from harness import Outcome, in_testbed, plan_of, pqdns, run
from pqdns.backends.local import placing
from pqdns.errors import InputError
from pqdns.experiment.checks import dnssec_checks
from pqdns.plan.cell import Planner
from pqdns.plan.zones import names
from pqdns.plan.zones.signer import silent
from pqdns.runs import layout
from pqdns.runs.records import Trial
from pqdns.runs.verdicts import Invalid
from pqdns.scenario.load import from_document

FEW = {"traffic": "builtin:zipf", "generated": {"domains": 30, "rate": 20, "duration": "1s"}}


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    generated = {"domains": 3000, "rate": 80, "duration": "8s"}
    document = {"name": "test", "workload": {"traffic": "builtin:zipf", "generated": generated}}
    (file := folder / "scenario.yaml").write_text(json.dumps(document))
    outcome = Outcome(json.loads(pqdns("run", file, "--runs", folder / "runs", "--json").stdout))
    [cell] = from_document(document, folder).cells
    return outcome, outcome.cells[0], Planner(folder).plan(cell, nodes=())


def test_a_default_replay_contacts_hundreds_of_servers(default):
    outcome, cell, _ = default
    assert cell["status"] == "ok"
    assert cell["validated"] == cell["queries"] - cell["failed"] > 0.9 * cell["queries"]
    contacted = set(outcome.table("exchanges", cell)["server"])
    assert cell["load"]["serversContacted"] == len(contacted) > 200
    listed = pl.read_parquet(layout.servers_file(outcome.run.folder, cell["id"]))
    assert contacted < set(listed["name"])
    assert listed["address"].is_unique().all()
    assert all(ip_address(ip) in ip_network("198.18.0.0/15") for ip in listed["address"])


def test_the_traffic_opened_every_connection(default):
    outcome, cell, _ = default
    sent = outcome.table("packets", cell).filter(src="resolver", protocol="tcp", dstPort=53)
    first = sent.sort("sentNs").group_by("dst", "srcPort").first()
    assert len(first) > 200
    assert set(first["tcpFlags"]) == {"S"}


def test_an_address_is_asked_only_about_its_own_zones(default):
    outcome, cell, plan = default
    zones = plan.traffic_zones
    asked = outcome.table("exchanges", cell).filter(pl.col("server").str.starts_with("sld"))
    for server, name in asked.select("server", "name").drop_nulls().rows():
        origin = zones.zone_of(names.canonical(name), "A")
        assert server in {own.address for own in zones.hosting.name_servers[origin]}
    # No client asks for a provider's name.
    assert outcome.table("exchanges", cell)["name"].str.contains("(?i)pqdns-host").any()


@pytest.mark.parametrize(
    "keys",
    [
        {"network": {"delay": "1ms", "ip": "v6"}, "transport": "turbodns"},
        {"network": {"delay": "1ms"}, "transport": "arrf"},
        {"network": {"delay": "1ms"}, "zones": {"software": "bind", "servers": 100}},
    ],
    ids=["v6", "arrf", "bind"],
)
def test_a_prefix_answers_from_the_address_that_was_asked(tmp_path, keys):
    outcome = run(tmp_path, workload=FEW, **{"zones": {"servers": "auto"}} | keys)
    [cell] = outcome.cells
    assert (cell["status"], cell["validated"]) == ("ok", cell["queries"])
    assert any(
        int(name[3:] or 1) > 8
        for name in outcome.table("exchanges", cell)["server"]
        if name[:3] == "sld"
    )


def test_a_prefix_that_does_not_answer_makes_the_cell_invalid(tmp_path):
    async def work(testbed):
        node, address = testbed.placement.agents["sld2"], testbed.placement.addresses["sld74"]
        await node.host.call(["ip", "route", "add", "prohibit", address, "table", "local"])
        trial = Trial(cell="test", round=1, seed=1, side_by_side=1)
        with pytest.raises(Invalid, match=r"every server answers as planned.*sld74"):
            await dnssec_checks.check_chain(testbed, trial)

    in_testbed(tmp_path, work, algorithm="ed25519", zones={"servers": 80}, workload=FEW)


def test_the_probe_meets_each_of_a_zones_name_servers(tmp_path):
    outcome = run(
        tmp_path,
        algorithm="ecdsa-p256",
        zones={"root": {"nameServers": 2}, "sld": {"nameServers": 3}},
        workload={"cache": "cold", "queries": 24},
    )
    [cell] = outcome.cells
    assert (cell["status"], cell["validated"]) == ("ok", 24)
    asked = set(outcome.table("exchanges", cell)["server"])
    assert asked == {"root", "root2", "tld", "sld", "sld2", "sld3"}


def test_a_resolver_returns_to_the_server_whose_answer_its_sidecar_is_fetching(tmp_path):
    cases = {name: {"transport": name} for name in ("arrf", "qbf", "tcp-hint")}
    cases["v6"] = {"transport": "arrf", "network.ip": "v6"}
    cases |= {
        name: {"transport": "arrf", "resolver.software": name} for name in ("bind", "unbound")
    }
    outcome = run(
        tmp_path,
        algorithm="ml-dsa-44",
        zones={"sld": {"nameServers": 4}},
        network={"delay": "10ms"},
        workload={"cache": "cold", "queries": 4},
        matrix={"case": cases},
    )
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", 4)
        asked = outcome.table("exchanges", cell).filter(pl.col("server").str.starts_with("sld"))
        fetched = asked.filter(pl.col("bytesReceived") > 2420, qtype="DNSKEY")
        assert fetched["query"].sort().to_list() == [0, 1, 2, 3], cell["id"]


def test_zones_that_cannot_fit_in_memory_are_refused_before_they_are_signed(tmp_path, monkeypatch):
    plan = plan_of(tmp_path, workload=FEW)
    monkeypatch.setattr(placing.os, "sysconf", lambda _name: 100)
    with pytest.raises(InputError, match="this machine has"):
        placing.sign_traffic(plan, silent)
