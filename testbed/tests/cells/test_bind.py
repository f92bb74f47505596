"""BIND as the resolver and as the servers, beside Knot."""

import copy
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from harness import in_testbed, pqdns, run, zone_file
from pqdns import native, system
from pqdns.algorithms import ALGORITHMS
from pqdns.errors import InputError
from pqdns.experiment.repeating import require_resumable
from pqdns.plan.questions import Question
from pqdns.telemetry.node_values import of_nodes
from pqdns.telemetry.series import key

BIND = {"software": "bind"}
FEW = {"queries": 3}
#: The large keys and signatures are the SLD's alone, which keeps the signing short.
ABOVE = {"root": {"algorithm": "ed25519"}, "tld": {"algorithm": "ed25519"}}
DELAY_MS = 5


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    pairs = {
        f"{resolver} {servers}": {"resolver.software": resolver, "zones.software": servers}
        for resolver, servers in [("bind", "bind"), ("bind", "knot"), ("knot", "bind")]
    }
    return run(
        tmp_path_factory.mktemp("matrix"),
        network={"delay": f"{DELAY_MS}ms"},
        workload=FEW,
        matrix={"pair": pairs, "transport": ["native", "arrf", "turbodns"]},
        include=[{"pair": "bind bind", "algorithm": "ecdsa-p256"}],
    )


def test_each_pair_validates_in_the_round_trips_of_its_transport(matrix):
    for cell in matrix.cells:
        settings = cell["settings"]
        assert (cell["status"], cell["validated"]) == ("ok", 3), cell
        trips = {"native": 2, "arrf": 2, "turbodns": 1}[settings["transport"]]
        trips += settings["transport"] == "native" and settings["pair"].startswith("bind")
        trips = 1 if settings.get("algorithm") else trips
        assert cell["upstream"]["roundTrips"] == trips, settings
        assert cell["latencyMs"]["p50"] >= (trips + 1) * 2 * DELAY_MS
        assert set(matrix.table("queries", cell)["exchanges"]) == {1}


def test_bind_opens_a_connection_for_each_truncated_answer(matrix):
    for pair, connections in [("bind knot", 3), ("knot bind", 0)]:
        packets = matrix.table("packets", matrix.cell(pair=pair, transport="native"))
        assert set(packets.filter(src="sld", protocol="udp", dnsTruncated=True)["query"]) == {
            0,
            1,
            2,
        }
        assert len(packets.filter(dst="sld", tcpFlags="S")) == connections


def test_results_name_the_software_and_whose_retries_they_show(matrix):
    shipped, carried = (matrix.cell(pair="bind knot", transport=t) for t in ("native", "arrf"))
    resolver, servers = (shipped["software"][role] for role in ("resolver", "servers"))
    assert (resolver["name"], resolver["version"][:5]) == ("bind", "9.18.")
    assert (servers["name"], servers["version"][:4]) == ("knot", "3.2.")
    assert (shipped["retriedBy"], carried["retriedBy"]) == ("resolver", "sidecar")
    assert f"Resolver: BIND {resolver['version']}" in pqdns("show", matrix.result["path"]).stdout


@pytest.mark.products
def test_bind_validates_every_algorithm_and_refuses_each_when_it_is_corrupted(tmp_path):
    # Three to a cell, since starting one takes longer than checking it.
    names = sorted(ALGORITHMS, key=lambda name: ALGORITHMS[name].signature_bytes)
    names += names[: -len(names) % 3]
    chains = {
        f"chain {n}": {
            f"zones.{level}.keyset": [{"algorithm": name}]
            for level, name in zip(("root", "tld", "sld"), names[n :: len(names) // 3], strict=True)
        }
        for n in range(len(names) // 3)
    }
    outcome = run(tmp_path, resolver=BIND, workload={"queries": 1}, matrix={"chain": chains})
    refused = set()
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", 1), cell
        checks = [c for c in outcome.trial(cell).checks if "bad signature" in c.name]
        refused |= {name for c in checks for name in c.detail.split(":")[0].split("+")}
    assert {name for cell in outcome.cells for name in cell["verified"]} == set(ALGORITHMS)
    assert refused == set(ALGORITHMS)


def test_each_kind_of_answer_misses_and_leaves_the_keys_cached(tmp_path):
    records = ["@ NS ns.elsewhere.net.", "@ A 192.0.2.1", "www CNAME @", 'a\\;b\\"c A 192.0.2.2']
    sld = {"file": zone_file(tmp_path, "shop.example.", *records), "software": "bind"}
    cases = {
        "existing": {},
        "nxdomain": {"workload.names": "nxdomain", "network.ip": "v6"},
        "nodata": {"workload.names": "nodata", "workload.qtype": "MX"},
    }
    outcome = run(
        tmp_path, resolver=BIND, zones={"sld": sld}, workload={"queries": 6}, matrix={"case": cases}
    )
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", 6), cell
        assert outcome.trial(cell).unprimed == 0
        assert cell["software"]["servers"]["name"] == "knot+bind"


def test_a_cold_bind_asks_the_cells_servers_for_nothing_but_the_chain(tmp_path):
    async def ask(testbed):
        await testbed.impair_partly(record=True)
        question = Question("host1.pqdns.example.", "A")
        replies = await testbed.ask([question] * 2, lambda _: testbed.forget())
        return replies, pl.concat(await testbed.placement.links.packets())

    replies, packets = in_testbed(tmp_path, ask, algorithm="ecdsa-p256", resolver=BIND)
    assert [(reply.rcode, reply.ad) for reply in replies] == [("NOERROR", True)] * 2
    asked = packets.filter(src="resolver", dnsResponse=False)
    assert set(asked["dst"]) == {"root", "tld", "sld"}
    assert asked.filter(qname=".")["qtype"].to_list() == [48, 48]
    assert "unreachable" not in (tmp_path / "cell/resolver/named.log").read_text()


def test_bind_knows_only_the_listed_algorithms_and_declares_what_it_cannot_do(tmp_path):
    cases = {
        "classical unknown": {"resolver.algorithms": ["ed25519"], "algorithm": "ecdsa-p256"},
        "post-quantum unknown": {"resolver.algorithms": ["ed25519"]},
        "root unknown": {"resolver.algorithms": ["ml-dsa-44"]},
        "ARRF's maps": {"transport": "arrf", "sidecar.side": "servers"},
        "kept connection": {"transport": "tcp-reuse"},
        "large datagram": {"maxUdpSize": 5000},
        "TSIG's number": {"algorithmNumbers": {"ml-dsa-44": 163}},
    }
    outcome = run(tmp_path, resolver=BIND, zones=ABOVE, workload=FEW, matrix={"case": cases})
    for cell, verified in zip(outcome.cells, (["ed25519"], ["ed25519"], []), strict=False):
        assert (cell["status"], cell["answered"], cell["validated"]) == ("ok", 3, 0), cell
        assert cell["verified"] == verified
    causes = ["malformed", "no connection", "4,096", "163"]
    for cell, cause in zip(outcome.cells[3:], causes, strict=True):
        assert cell["status"] == "unsupported"
        assert cause in cell["reason"]


def test_a_replay_counts_what_bind_can_and_leaves_the_rest_null(tmp_path):
    generated = {"domains": 20, "rate": 50, "duration": "2s"}
    outcome = run(
        tmp_path,
        resolver=BIND,
        zones=BIND | {"servers": 2, "tldServers": 1},
        workload={"kind": "replay", "generated": generated},
        matrix={"transport": ["native", "arrf"]},
    )
    for cell in outcome.cells:
        assert (cell["status"], cell["validated"]) == ("ok", cell["queries"]), cell
        timeline, queries = (outcome.table(name, cell) for name in ("timeline", "queries"))
        last = timeline.row(-1, named=True)
        assert last["finished"] == cell["queries"]
        # A query that waits for another's exchange is no hit either.
        assert 0 < last["cacheHits"] <= len(queries.filter(pl.col("exchanges") == 0))
        assert last["validations"] == outcome.trial(cell).validations["ml-dsa-44"].good > 0
        assert timeline["signatures"].is_null().all()
    refusal = pqdns("capacity", "--run", outcome.result["path"], status=2).stderr
    assert "bind gave none" in refusal


def test_live_counters_are_binds_own(tmp_path):
    async def read(testbed):
        question = Question("host1.pqdns.example.", "A")
        await testbed.ask([question])
        before = of_nodes(await testbed.readings(), {18: "ml-dsa-44"})
        await testbed.resolver.evict([(question.name, "A")])
        await testbed.ask([question] * 3)
        after = of_nodes(await testbed.readings(), {18: "ml-dsa-44"})
        return {name: value - before[name] for name, value in after.items()}

    grown = in_testbed(tmp_path, read, resolver=BIND, zones=BIND)
    expected = {
        key("resolver_answers_total", source="cache"): 2,
        key("resolver_answers_total", source="upstream"): 1,
        key("tcp_connections_total"): 1,
        key("truncations_total", node="sld"): 1,
        key("validations_total", scheme="ml-dsa-44", result="good"): 1,
    }
    for protocol in ("udp", "tcp"):
        expected[key("resolver_upstream_queries_total", protocol=protocol)] = 1
        expected[key("server_requests_total", node="sld", protocol=protocol)] = 1
    assert {name: grown[name] for name in expected} == expected
    assert key("server_response_bytes_total", node="sld") not in grown


def test_the_library_stops_a_bind_of_another_release(tmp_path):
    named = system.program("named")
    linked = subprocess.run(["ldd", named], capture_output=True, text=True, check=True).stdout
    [libdns] = [Path(word) for word in linked.split() if "/libdns-" in word]
    for release, status in [("9.18.99", 0), ("9.20.0", 1)]:
        other = shutil.copy(libdns, tmp_path / f"libdns-{release}.so")
        env = {"LD_PRELOAD": f"{native.path(native.SHIM)}:{other}"}
        done = subprocess.run([named, "-v"], env=env, capture_output=True, text=True)
        assert done.returncode == status
    assert "BIND 9.18 alone, and this BIND differs: it has libdns-9.20.0.so" in done.stderr


def test_a_run_on_bind_is_resumed_only_on_the_same_bind(matrix):
    stopped = copy.deepcopy(matrix.run)
    stopped.manifest.state = "cancelled"
    require_resumable(stopped)
    stopped.manifest.environment.software["named"] = "BIND 9.18.0"
    with pytest.raises(InputError, match=r"named was BIND 9\.18\.0"):
        require_resumable(stopped)
