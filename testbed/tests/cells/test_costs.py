"""What a cell says of its costs, and of costly zones, in real runs."""

import asyncio
import json

import polars as pl
import pytest

from harness import cells_of, in_testbed, pqdns, run
from pqdns.analysis import usage
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import frames, run_tables
from pqdns.runs.tables import RESOURCES

NEAR = {"delay": "2ms"}
RESOLVERS = [
    "knot",
    *(pytest.param(name, marks=pytest.mark.products) for name in ("bind", "unbound", "powerdns")),
]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    include = [
        {"transport": "arrf"},
        {"transport": "udp", "sidecar.guard": False},
        {"transport": "arrf", "workload.cache": "cold"},
        {"transport": "turbodns", "workload.cache": "cold", "sidecar.guard": False},
    ]
    matrix = {"transport": ["native", "tcp-fresh", "turbodns"]}
    keys = {"rounds": 1, "network": NEAR, "workload": {"queries": 4}}
    return run(tmp_path_factory.mktemp("costs"), matrix=matrix, include=include, **keys)


def cost(outcome, transport, cache):
    cells = (c for c in outcome.cells if c["settings"]["transport"] == transport)
    return next(c["cost"] for c in cells if c["settings"].get("workload.cache", None) in cache)


def primed(outcome, transport):
    return cost(outcome, transport, (None, "primed"))


def test_a_sidecars_share_stands_apart_from_its_products(outcome):
    for transport, sidecars in [("native", ()), ("tcp-fresh", ("resolver",))]:
        own = primed(outcome, transport)
        assert tuple(end for end in ("resolver", "servers") if own[end]["sidecar"]) == sidecars
    cell = next(cell for cell in outcome.cells if cell["cost"] is primed(outcome, "turbodns"))
    # Of the three servers, only the SLD's was asked.
    for end, node in [("resolver", "resolver"), ("servers", "sld")]:
        own = cell["cost"][end]
        parts = [own[part]["cpuMsPerQuery"] for part in ("product", "sidecar")]
        assert min(parts) > 0
        assert sum(parts) == pytest.approx(cell["cpuMsPerQuery"][node], abs=1e-4)
        assert own["peakResidentBytes"] == cell["peakResidentBytes"][node]


def test_connections_are_those_of_the_packets(outcome):
    expected = {"native": (0, 1), "tcp-fresh": (1, 1), "turbodns": (1, 1), "arrf": (0, 0)}
    for transport, (opened, least) in expected.items():
        own = primed(outcome, transport)["connections"]
        assert own["openedPerQuery"] == opened and least <= own["peak"] <= least + opened
    # Half of these begin with no cookie, and so with a handshake of which only the end shows.
    cold = cost(outcome, "turbodns", ["cold"])["connections"]
    assert cold["openedPerQuery"] == 6 and cold["peak"] <= 3


def test_only_an_unguarded_server_amplifies(outcome):
    udp = outcome.cell(transport="udp")
    asked, *answer = outcome.table("packets", udp).filter(query=0, exchange=0)["bytes"]
    assert udp["cost"]["amplification"]["worst"] == pytest.approx(sum(answer) / asked, abs=1e-3)
    assert sum(answer) / asked > 30
    assert primed(outcome, "arrf")["amplification"] is None
    assert 1 <= cost(outcome, "arrf", ["cold"])["amplification"]["worst"] <= 3
    assert primed(outcome, "tcp-fresh")["amplification"]["worst"] < 2


def test_the_table_and_the_frame_have_the_costs(outcome):
    result = result_of(outcome.run)
    sidecars = [cell["cost"]["servers"]["sidecar"] for cell in outcome.cells]
    sizes = [own and own["peakResidentBytes"] for own in sidecars]
    assert frames.of_cells(result)["serverSidecarPeakBytes"].to_list() == sizes
    table = run_tables.costs(result)
    shown = [row[table.headers.index("server's sidecar MB")] for row in table.rows]
    assert shown == [f"{size / 1e6:#.2g}".rstrip(".") if size else "-" for size in sizes]


def test_the_commands_between_queries_are_in_no_cpu_time(tmp_path):
    async def work(testbed):
        async def cpu(command):
            async with testbed.sampling() as samples:
                for _ in range(20):
                    await command()
                await asyncio.sleep(0.01)
            rows = pl.DataFrame(samples, schema=RESOURCES, orient="row")
            return usage.of_samples(rows)["resolver"].cpu_ns

        # The driver's own is the same command, without the agent's care.
        return await cpu(testbed.resolver.reset), await cpu(testbed.resolver.resolver.reset)

    left_out, whole = in_testbed(tmp_path, work, algorithm="ed25519")
    assert 0 <= left_out < whole / 4


@pytest.mark.parametrize("resolver", RESOLVERS)
def test_each_resolver_refuses_colliding_keys_after_a_few_tries(tmp_path, resolver):
    costly = {"kind": "key-tags", "count": 6, "rate": 10, "duration": "200ms"}
    keys = {"rounds": 1, "network": NEAR, "workload": {"queries": 1}}
    [cell] = run(tmp_path, resolver={"software": resolver}, costly=costly, **keys).cells
    own = cell["costly"]
    assert own["outcomes"] == {"SERVFAIL": 10}
    assert own["upstreamBytes"] > 6 * (1312 + 2420)
    # The DS and the keys take two.
    assert own["verifications"] > 2
    if own["meanwhile"]:
        assert own["before"]["failed"] == own["meanwhile"]["failed"] == 0
        assert own["before"]["queries"] + own["meanwhile"]["queries"] == 601
    else:
        assert "too busy to time other clients" in str(cell["notes"])

    cache = cell["cost"]["cache"]
    assert cache["evictions"] == 0
    # Three key sets, each with two keys and a signature.
    assert cache["bytes"] is None if resolver == "powerdns" else cache["bytes"] > 3 * 5044


@pytest.mark.products
def test_a_full_cache_never_claims_that_it_evicted_nothing(tmp_path):
    workload = {"generated": {"domains": 600, "exponent": 0, "rate": 150, "duration": "4s"}}
    matrix = {"resolver.software": ["knot", "bind", "unbound"]}
    keys = {"workload": workload | {"kind": "replay"}, "resolver": {"cacheSize": "2MB"}}
    done = run(tmp_path, rounds=1, matrix=matrix, **keys)
    knot, bind, unbound = (cell["cost"]["cache"] for cell in done.cells)
    assert knot["evictions"] is unbound["evictions"] is None and bind["evictions"] > 0
    # Unbound has three caches of that size.
    assert knot["bytes"] < 2.2e6 and 1e6 < bind["bytes"] < 3e6 and 2e6 < unbound["bytes"] < 7e6


def test_costly_zones_that_validate_cost_their_bytes(tmp_path):
    matrix = {"costly.kind": ["ordinary", "keys", "random-subdomains"]}
    keys = {"rounds": 1, "network": NEAR, "workload": {"queries": 1}, "matrix": matrix}
    keys |= {"include": [{"costly.kind": "signatures", "costly.count": 28}]}
    done = run(tmp_path, costly={"count": 10, "rate": 10, "duration": "100ms"}, **keys)
    plain, large, absent = (done.cell(kind=kind)["costly"] for kind in matrix["costly.kind"])
    assert plain["outcomes"] == large["outcomes"] == {"NOERROR": 10}
    assert plain["verifications"] == large["verifications"] >= 3
    assert 13_120 < large["upstreamBytes"] - plain["upstreamBytes"] < 16_000
    assert absent["outcomes"] == {"NXDOMAIN": 10} and absent["upstreamBytes"] > 2 * 2420
    refused = done.cell(kind="signatures")
    assert refused["status"] == "unsupported" and "lower costly.count" in refused["reason"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"costly": {"rate": 1000, "duration": "2s"}}, "over 1,000 queries"),
        ({"costly": {}, "algorithm": "none"}, "needs an algorithm"),
        ({"costly": {}, "adversary": "forge-classical"}, "neither an adversary"),
    ],
)
def test_costly_zones_that_cannot_be_are_refused(keys, said):
    with pytest.raises(InputError, match=said):
        cells_of(**keys)


def test_throughput_loads_each_end_with_whole_answers():
    chosen = ["--server", "nsd", "--resolver", "knot", "--transport", "arrf", "--queries", "100"]
    flags = [*chosen, "--algorithm", "falcon-512", "--time", "10ms", "--json"]
    direct, server, resolver = json.loads(pqdns("throughput", *flags).stdout)["cases"]
    assert list(direct["light"]) == ["udp", "udp, then a new connection"]
    [[udp], _, _] = direct["flatOut"].values()
    assert udp["productCpuUs"] > 0 and udp["sidecarCpuUs"] is None
    for case in (server, resolver):
        [own] = case["flatOut"]["arrf"]
        assert (own["failed"], own["fallbackShare"]) == (0, 0) and own["sidecarCpuUs"] > 0
    assert own["queries"] == 100
