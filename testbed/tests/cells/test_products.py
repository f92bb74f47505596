"""Every resolver with every server. What needs the Recursor's long build is marked `products`."""

import polars as pl
import pytest

from harness import in_testbed, pqdns, run, zone_file
from pqdns.algorithms import ALGORITHMS
from pqdns.plan.questions import Question
from pqdns.software import RESOLVERS, SERVERS
from pqdns.transports import TRANSPORTS

products = pytest.mark.products
BUILT = ["unbound", pytest.param("powerdns", marks=products)]
#: Both algorithms in one chain, since starting a cell takes longer than checking it.
MIXED = {"algorithm": "ml-dsa-44", "zones": {"tld": {"algorithm": "falcon-512"}}}


def refused_algorithms(outcome, cell):
    checks = [c for c in outcome.trial(cell).checks if "bad signature" in c.name]
    assert all(c.passed and "gave SERVFAIL" in c.detail for c in checks)
    return {name for c in checks for name in c.detail.split(":")[0].split("+")}


def check_pairs(folder, resolvers, servers):
    axes = {"resolver.software": resolvers, "zones.software": servers}
    outcome = run(folder, **MIXED, network={"delay": "5ms"}, workload={"queries": 2}, matrix=axes)
    for cell in outcome.cells:
        resolver, server = (cell["settings"][axis] for axis in axes)
        assert (cell["status"], cell["validated"]) == ("ok", 2), cell
        assert set(cell["verified"]) == {"ml-dsa-44", "falcon-512"}
        assert refused_algorithms(outcome, cell) == {"ml-dsa-44", "falcon-512"}
        assert cell["upstream"]["roundTrips"] == (2 if RESOLVERS[resolver].keeps_connections else 3)
        for role, name, drivers in [
            ("resolver", resolver, RESOLVERS),
            ("servers", server, SERVERS),
        ]:
            assert cell["software"][role]["name"] == name
            assert cell["software"][role]["version"].startswith(drivers[name].product.tested)
        # NSD serves from a process that it has forked.
        assert outcome.trial(cell).usage["sld"].cpu_ns > 0


def test_unbound_validates_from_nsd_and_powerdns(tmp_path):
    check_pairs(tmp_path, ["unbound"], ["nsd", "powerdns"])


@products
def test_every_pair_validates_and_refuses_a_broken_signature(tmp_path):
    check_pairs(tmp_path, list(RESOLVERS), list(SERVERS))


@products
@pytest.mark.parametrize("resolver", ["unbound", "powerdns"])
def test_it_validates_every_algorithm_and_refuses_each_when_it_is_corrupted(tmp_path, resolver):
    names = sorted(ALGORITHMS, key=lambda name: ALGORITHMS[name].signature_bytes)
    names += names[: -len(names) % 3]
    chains = {
        f"chain {n}": {
            f"zones.{level}.keyset": [{"algorithm": name}]
            for level, name in zip(("root", "tld", "sld"), names[n :: len(names) // 3], strict=True)
        }
        for n in range(len(names) // 3)
    }
    chosen = {"software": resolver}
    outcome = run(tmp_path, resolver=chosen, workload={"queries": 1}, matrix={"chain": chains})
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", 1), cell
    assert {n for cell in outcome.cells for n in refused_algorithms(outcome, cell)} == set(names)


@products
@pytest.mark.parametrize("resolver", ["unbound", "powerdns"])
def test_it_runs_every_transport(tmp_path, resolver):
    outcome = run(
        tmp_path,
        resolver={"software": resolver},
        network={"delay": "5ms"},
        workload={"queries": 3},
        matrix={"transport": [name for name in TRANSPORTS if name != "native"]},
    )
    trips = {"tcp-reuse": 2, "tcp-fresh": 3, "udp": 1, "arrf": 2, "qbf": 1, "turbodns": 1}
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", 3), cell
        if expected := trips.get(cell["settings"]["transport"]):
            assert cell["upstream"]["roundTrips"] == expected, cell["settings"]


@products
@pytest.mark.parametrize(("resolver", "server"), [("unbound", "powerdns"), ("powerdns", "nsd")])
def test_each_kind_of_answer_misses_and_leaves_the_keys_cached(tmp_path, resolver, server):
    longest = RESOLVERS[resolver].longest_chain
    records = [
        "@ NS ns.elsewhere.net.",
        "@ A 192.0.2.1",
        'a\\;b\\"c A 192.0.2.2',
        "*.w A 192.0.2.3",
    ]
    records += [f"c{n} CNAME {f'c{n - 1}' if n > 1 else '@'}" for n in range(1, longest + 2)]
    sld = {"file": zone_file(tmp_path, "shop.example.", *records)}
    cases = {
        "existing": {"workload.queries": longest + 3},
        "nxdomain": {"workload.names": "nxdomain", "network.ip": "v6"},
        "nodata": {"workload.names": "nodata", "workload.qtype": "MX", "zones.sld.denial": "nsec3"},
        "wildcard": {"workload.names": "wildcard"},
    }
    outcome = run(
        tmp_path,
        algorithm="falcon-512",
        resolver={"software": resolver},
        zones={"software": server, "sld": sld},
        workload={"queries": 6},
        matrix={"case": cases},
    )
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", cell["queries"]), cell
        assert outcome.trial(cell).unprimed == 0


@pytest.mark.parametrize("resolver", BUILT)
def test_a_reset_forgets_connections_and_it_asks_for_nothing_but_the_chain(tmp_path, resolver):
    async def ask(testbed):
        await testbed.impair_partly(record=True)
        question = Question("host1.pqdns.example.", "A")
        replies = await testbed.ask([question] * 2, lambda _: testbed.forget())
        return replies, pl.concat(await testbed.placement.links.packets())

    replies, packets = in_testbed(tmp_path, ask, resolver={"software": resolver})
    assert [(reply.rcode, reply.ad) for reply in replies] == [("NOERROR", True)] * 2
    asked = packets.filter(src="resolver", dnsResponse=False, protocol="udp")
    assert asked.filter(qname=".")["qtype"].to_list() == [48, 48]
    assert len(packets.filter(dst="sld", tcpFlags="S")) == 2


@pytest.mark.parametrize("resolver", BUILT)
def test_a_replays_counters_agree_with_its_packets(tmp_path, resolver):
    outcome = run(
        tmp_path,
        resolver={"software": resolver, "cacheSize": "default"},
        zones={"software": "nsd", "servers": 1, "tldServers": 1},
        workload={"kind": "replay", "generated": {"domains": 20, "rate": 50, "duration": "2s"}},
    )
    [cell] = outcome.cells
    assert (cell["status"], cell["validated"]) == ("ok", cell["queries"]), cell
    last = outcome.table("timeline", cell).row(-1, named=True)
    queries, packets = (outcome.table(name, cell) for name in ("queries", "packets"))
    assert last["finished"] == cell["queries"]
    assert 0 < last["cacheHits"] <= len(queries.filter(pl.col("exchanges") == 0))
    asked = packets.filter(pl.col("dst") != "client", src="resolver", dnsResponse=False)
    datagrams = asked.filter(protocol="udp")
    # After a stall it asks again, and does not read the first response.
    repeats = len(datagrams) - datagrams.n_unique(["dst", "qname", "qtype"])
    assert last["upstreamQueries"] >= len(asked) > 0
    assert 0 <= last["upstreamQueries"] - last["responses"] <= repeats
    assert 0 <= len(datagrams) - last["signedResponses"] <= repeats
    assert last["validations"] == outcome.trial(cell).validations["ml-dsa-44"].good
    assert last["signatures"] >= last["validations"] > 0


@products
def test_a_cache_of_a_set_size_may_fill_and_each_product_declares_what_it_cannot_do(tmp_path):
    generated = {"domains": 2000, "rate": 100, "duration": "4s"}
    replay = {"workload.kind": "replay", "workload.generated": generated, "zones.servers": 1}
    cases = {
        "small": replay | {"resolver.software": "unbound", "resolver.cacheSize": "2MB"},
        "in bytes": {"resolver.software": "powerdns", "resolver.cacheSize": "2MB"},
        "full answers": {"zones.sld.software": "powerdns", "zones.answers": "full"},
    }
    outcome = run(tmp_path, matrix={"case": cases})
    small, *others = outcome.cells
    [room] = [check for check in outcome.trial(small).checks if "cache had room" in check.name]
    assert (small["status"], room.passed) == ("ok", True), small
    assert " 0 times" not in room.detail
    for cell, cause in zip(others, ["by entries", "NS records"], strict=True):
        assert cell["status"] == "unsupported"
        assert cause in cell["reason"]


def test_the_build_verb_says_what_is_wrong(tmp_path):
    for arguments, cause in [
        (["knot"], "unbound, powerdns"),
        (["unbound", "--source", tmp_path], "--output"),
        (["unbound", "--source", tmp_path, "-o", tmp_path / "mine"], "no `configure`"),
        (["unbound", "-o", tmp_path], "not a file's name"),
    ]:
        assert cause in pqdns("build", *arguments, status=2).stderr
    # Its folders come and go while pqdns counts what has been compiled.
    churn = "for n in $(seq 150); do mkdir -p d/1 d/2 d/3 d/4; rm -r d; done"
    script = f"#!/bin/sh\n{churn}\necho 'configure: error: no liboqs'; exit 1\n"
    (tmp_path / "configure").write_text(script)
    (tmp_path / "configure").chmod(0o755)
    mine = ["unbound", "--source", tmp_path, "-o", tmp_path / "mine"]
    failed = pqdns("build", *mine, status=1, env={"PQDNS_PROGRAMS": str(tmp_path.parent / "built")})
    assert "no liboqs" in failed.stderr
    assert not (tmp_path / "mine").exists()


@products
def test_a_probe_query_that_fails_under_loss_was_sent_to_the_server(tmp_path):
    outcome = run(
        tmp_path,
        algorithm="ecdsa-p256",
        zones={"sld": {"keys": "combined"}},
        network={"sld": {"loss": "30%"}},
        workload={"queries": 20},
        matrix={"resolver.software": list(RESOLVERS)},
    )
    for cell in outcome.cells:
        assert cell["status"] == "ok", cell
        failed = outcome.table("queries", cell).filter(~pl.col("answered"))
        assert failed.filter(exchanges=0).is_empty(), cell["settings"]
    # It tries an address once, so it meets each of its failed names again.
    assert outcome.cell(software="powerdns")["failed"] > 0
