import pytest

from harness import cells_of, plan_of, pqdns, scenario_file, zone_file
from pqdns.errors import InputError
from pqdns.experiment.schedule import batches, estimate, slow_cells
from pqdns.plan.trust import chain_of_trust, outside_rfc_4035

DOUBLE = [{"algorithm": "ecdsa-p256"}, {"algorithm": "ml-dsa-44"}]
MIXED = [{"algorithm": "ecdsa-p256", "role": "ksk"}, {"algorithm": "ml-dsa-44", "role": "zsk"}]
CLASSICAL = {"algorithm": "ecdsa-p256", "resolver.algorithms": ["ecdsa-p256"]}


def trust(**keys):
    return chain_of_trust(cells_of(**keys)[0].settings)


@pytest.mark.parametrize(
    ("keys", "secure"),
    [
        ({}, [True, True, True]),
        ({"zones.tld.algorithm": "none"}, [True, False, False]),
        ({"zones.root.algorithm": "none"}, [False, False, False]),
        (CLASSICAL | {"zones.sld.algorithm": "falcon-512"}, [True, True, False]),
        (CLASSICAL | {"zones.sld.keyset": DOUBLE}, [True, True, True]),
        ({"zones.sld.keyset": [{"algorithm": "ed448", "ds": False}]}, [True, True, False]),
        ({"algorithm": "rsa-1024", "resolver.algorithms": ["rsa-2048"]}, [True, True, True]),
    ],
)
def test_the_plan_says_which_zones_are_secure(keys, secure):
    assert [zone.secure for zone in trust(**keys).values()] == secure


def test_a_zsk_that_the_resolver_lacks_is_bogus_and_outside_the_rfc():
    assert trust(**CLASSICAL, **{"zones.sld.keyset": MIXED})["sld"].bogus
    keysets = [
        cells_of(**{"zones.sld.keyset": k})[0].settings.keyset("sld") for k in (MIXED, DOUBLE)
    ]
    assert list(map(outside_rfc_4035, keysets)) == [True, False]


def asked(folder, **workload):
    name = zone_file(
        folder,
        "shop.example.",
        *("@ NS ns", "ns A 192.0.2.1", "web A 192.0.2.2", "www CNAME web", "note TXT hi"),
        *("out CNAME example.net.", "dead CNAME nothing", "loop CNAME loop", "other1 TXT taken"),
        *("sub NS ns.sub", "ns.sub A 192.0.2.3", "*.any A 192.0.2.4"),
    )
    plan = plan_of(folder, algorithm="ed25519", zones={"sld": {"file": name}}, workload=workload)
    return {q.name.removesuffix("shop.example."): q.evict for q in plan.questions}


def test_the_probe_asks_only_for_names_that_resolve_inside_the_zone(tmp_path):
    web = ("web.shop.example.", "A")
    assert asked(tmp_path) == {"web.": (web,), "www.": (("www.shop.example.", "CNAME"), web)}
    assert list(asked(tmp_path, names="nodata")) == ["", "note.", "other1."]
    assert list(asked(tmp_path, names="nxdomain")) == [f"other{n}." for n in (2, 3, 4, 5)]
    assert ("*.any.shop.example.", "A") in asked(tmp_path, names="wildcard")["other1.any."]
    with pytest.raises(InputError, match=r"no names .* type MX; its types are A, CNAME"):
        asked(tmp_path, qtype="MX")


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ({"sld": {"origin": "org"}}, "not below a top-level domain"),
        ({"tld": {"origin": "org"}, "sld": {"origin": "a.net"}}, "not below the TLD"),
        ({"root": {"origin": "org"}}, "root's origin"),
        ({"sld": {"file": "absent"}}, "zones.sld.file: .*absent: no such file"),
        ({"sld": {"file": "builtin:absent"}}, "valid choices: .*shapes, shop"),
        ({"sld": {"file": "store:1"}}, "no store here"),
    ],
)
def test_zones_that_do_not_fit_together_are_refused(tmp_path, zones, message):
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, zones=zones)


@pytest.mark.parametrize(
    ("record", "message"),
    [("ns CNAME www", "ns.a.example. is a CNAME"), ("@ DNAME example.net.", "has a DNAME")],
)
def test_an_alias_where_the_testbed_needs_a_name_is_refused(tmp_path, record, message):
    file = zone_file(tmp_path, "a.example.", "@ NS ns", "@ A 192.0.2.1", record)
    assert (
        message
        in pqdns("check", scenario_file(tmp_path, zones={"sld": {"file": file}}), status=2).stderr
    )


def test_a_broken_zone_file_exits_2_with_its_line(tmp_path):
    name = zone_file(tmp_path, "shop.example.", "@ NS ns", "www A 192.0.2.300")
    file = scenario_file(tmp_path, zones={"sld": {"file": name}})
    for verb in (["check"], ["run", "--runs", tmp_path / "runs"]):
        assert f"zones.sld.file: {tmp_path}/zone:5:" in pqdns(*verb, file, status=2).stderr
    assert not (tmp_path / "runs").exists()


def test_signed_zones_are_reused_until_anything_in_them_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("PQDNS_CACHE", str(tmp_path / "cache"))
    zones = {"sld": {"file": zone_file(tmp_path, "shop.example.", "@ NS ns", "$INCLUDE more")}}

    def body(address, **keys):
        (tmp_path / "more").write_text(f"www A {address}\n")
        file = plan_of(tmp_path, zones=zones, **keys).zones["sld"].body
        return file, file.read_text()

    # ML-DSA's signatures are random, so equal text was not signed again.
    file, first = body("192.0.2.1")
    assert body("192.0.2.1")[1] == first
    assert "192.0.2.2" in body("192.0.2.2")[1]
    assert body("192.0.2.1", seed=2)[1] != first
    file.write_text(first[:100])
    assert len(body("192.0.2.1")[1]) == len(first)


def test_only_cells_that_mostly_wait_share_the_machine():
    cells = cells_of(matrix={"network.delay": [0, "10ms"], "seed": list(range(40))})
    groups = batches(cells, cores=2, most=None, seed=1)
    assert sorted(cell.id for batch in groups for cell in batch) == sorted(
        cell.id for cell in cells
    )
    sizes = {cell.labels["network.delay"]: set() for cell in cells}
    for batch in groups:
        for cell in batch:
            sizes[cell.labels["network.delay"]].add(len(batch))
    assert sizes[0] == {1}
    assert 1 < max(sizes["10ms"]) < 40
    assert max(map(len, batches(cells, cores=2, most=3, seed=1))) == 3
    assert groups == batches(cells, 2, None, seed=1) != batches(cells, 2, None, seed=2)


@pytest.mark.parametrize(("delay", "sizes"), [("10ms", [1, 1]), ("100ms", [2])])
def test_heavy_queries_share_the_machine_only_on_long_links(delay, sizes):
    heavy = {"algorithm": "sphincs-sha2-128s", "zones": {"answers": "full"}}
    cells = cells_of(**heavy, network={"delay": delay}, matrix={"transport": ["udp", "arrf"]})
    assert [len(batch) for batch in batches(cells, cores=2, most=None, seed=1)] == sizes


@pytest.mark.parametrize(
    ("workload", "far", "alone", "slow"),
    [
        ({}, "sld", False, True),
        ({}, "tld", True, False),
        ({"zone": "tld"}, "sld", True, False),
        ({"zone": "tld"}, "tld", False, True),
        ({"qtype": "DS"}, "sld", True, False),
        ({"qtype": "DS", "names": "nxdomain"}, "tld", True, False),
        ({"cache": "cold"}, "root", False, False),
    ],
)
def test_a_cell_is_judged_by_the_links_that_its_queries_cross(workload, far, alone, slow):
    [cell] = cells_of(workload=workload, network={"delay": 0, far: {"delay": "1s"}})
    assert (estimate(cell.settings).alone, estimate(cell.settings).slow) == (alone, slow)


def test_only_cells_that_wait_seconds_on_long_links_run_beside_other_batches():
    def slow(most=64, **other):
        cases = {"near": {"network.delay": "10ms"}, "far": {"network.delay": "200ms"}}
        cases |= {name: {"network.delay": name} for name in ("600ms", "700ms")}
        cases |= {"narrow": {"network.bandwidth": "1kB/s", "network.delay": "10ms"}, "other": other}
        cells = cells_of(algorithm="ml-dsa-44", matrix={"case": cases})
        return [cell.labels["case"] for cell in slow_cells(cells, cores=2, most=most)]

    assert slow() == ["700ms", "600ms"]
    assert slow(most=2) == ["700ms"]
    assert slow(most=1) == slow(**{"workload.kind": "replay"}) == []
