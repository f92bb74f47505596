"""Each limit that is cheap to reach: at it the input is taken, and one step past it is refused."""

import json

import pytest

from made_up_runs import Figures, made_up
from pqdns.errors import InputError
from pqdns.plan.cell import Planner
from pqdns.scenario.load import load
from serving import ZONE, ok

MODELLED = {"publicKeyBytes": 100, "signatureBytes": 100, "verifyTime": "1us"}
SMALL = {"traffic": "builtin:zipf", "generated": {"domains": 5, "rate": 100, "duration": "1s"}}


def nest(depth):
    return [nest(depth - 1)] if depth > 1 else []


def axes(count):
    peers = ("client", "root", "tld", "sld")
    values = {"delay": "0", "jitter": "0", "loss": "0", "mtu": 1500}
    pairs = [(f"network.{peer}.{key}", [value]) for peer in peers for key, value in values.items()]
    return dict([*pairs, ("seed", [1])][:count])


def seeds(count, **others):
    return {"seed": list(range(count))} | others


#: A key, its value at the limit and one step past it, what the refusal says, and other keys.
KEYS = [
    ("name", "x" * 200, "x" * 201, "200"),
    ("description", "x" * 4000, "x" * 4001, "4000"),
    ("rounds", 100, 101, "100"),
    ("seed", 2**53 - 1, 2**53, str(2**53)),
    ("global", {"deep": nest(14)}, {"deep": nest(15)}, "16 deep"),
    ("matrix", axes(16), axes(17), "16 axes"),
    ("matrix", {"x" * 60: {"a": {}}}, {"x" * 61: {"a": {}}}, "60"),
    ("maxUdpSize", 65535, 65536, "65535"),
    ("maxUdpSize", 512, 511, "512"),
    ("maxUdpSize", 256, 255, "256", {"transport": "arrf"}),
    ("algorithmNumbers.falcon-512", 251, 252, "17 to 251"),
    ("algorithmNumbers.falcon-512", 17, 11, "17 to 251"),
    ("sidecar.window", 1024, 1025, "1024"),
    ("modelled", MODELLED | {"publicKeyBytes": 16}, MODELLED | {"publicKeyBytes": 15}, "16"),
    (
        "modelled",
        MODELLED | {"signatureBytes": 65000},
        MODELLED | {"signatureBytes": 65001},
        "65000",
    ),
    ("modelled", MODELLED | {"verifyTime": "1s"}, MODELLED | {"verifyTime": "1001ms"}, "1s"),
    ("zones.servers", 50_000, 50_001, "50,000"),
    ("zones.sld.nameServers", 13, 14, "13"),
    ("zones.tldServers", 1000, 1001, "1000"),
    ("zones.sld.ttl", 2**31 - 1, 2**31, r"2\^31"),
    ("zones.sld.keyset", [{"algorithm": "ed25519"}] * 8, [{"algorithm": "ed25519"}] * 9, "8"),
    ("network.delay", "5s", "5000001us", "5s"),
    ("network.jitter", "1ms", "1001us", "larger than its delay", {"network.delay": "1ms"}),
    ("network.bandwidth", "1kB/s", "999B/s", "1kB/s"),
    ("network.bandwidth", "10GB/s", "10.001GB/s", "10GB/s"),
    ("network.loss", "50%", "50.01%", "50%"),
    ("network.mtu", 576, 575, "576"),
    ("network.mtu", 1280, 1279, "1280", {"network.ip": "v6"}),
    ("network.mtu", 65535, 65536, "65535"),
    ("network.tcp.initialWindow", 100, 101, "100"),
    ("middlebox.rate", "100%", "100.1%", "100%"),
    ("kubernetes.parallelism", 32, 33, "32"),
    ("workload.queries", 100_000, 100_001, "100000"),
    ("workload.timeout", "1ms", "999us", "1ms to 1m"),
    ("workload.timeout", "1m", "60001ms", "1ms to 1m"),
    ("workload.retries", 10, 11, "10"),
    ("workload.interval", "1h", "3601s", "1h"),
    ("workload.speed", 0.001, 0.0009, "0.001"),
    ("workload.speed", 100_000, 100_001, "100000"),
    ("workload.copies", 1000, 1001, "1000"),
    ("workload.rate", 1, 0.9, "1"),
    ("workload.rate", 1_000_000, 1_000_001, "1000000"),
    ("workload.duration", "100ms", "99ms", "100ms to 1d"),
    ("workload.duration", "1d", "86401s", "100ms to 1d"),
    ("workload.generated.domains", 2_000_000, 2_000_001, "2000000"),
    ("workload.generated.clients", 100_000, 100_001, "100000"),
    ("workload.generated.exponent", 4, 4.1, "4"),
    ("workload.ramp.limit", 1_000_000, 1_000_001, "1000000", {"workload.kind": "probe"}),
]
#: The same for a study.
OPTIONS = [
    ("sizes", "question", ["example. A"] * 20, ["example. A"] * 21, "20"),
    ("sizes", "algorithm", ["ed25519"] * 100, ["ed25519"] * 101, "100"),
    ("report", "lookups", 1000, 1001, "1000"),
    ("report", "budget", "1d", "25h", "1d"),
    ("report", "delay", "5s", "5001ms", "5s"),
    ("capacity", "cores", 1_000_000, 1_000_001, "1000000"),
    ("capacity", "queries", 1e12, 1.1e12, "1000000000000"),
    ("capacity", "verifyRate", [1] * 20, [1] * 21, "20"),
    ("capacity", "exponent", 4, 4.1, "4"),
    ("bench", "rounds", 100, 101, "100"),
    ("bench", "time", "1m", "61s", "1m"),
    ("bench", "threads", 256, 257, "256"),
    ("bench", "limit", "1d", "25h", "1d"),
    ("bench", "queries", 100_000, 100_001, "100000"),
]


def written(tmp_path, text):
    (file := tmp_path / "scenario.yaml").write_text(text)
    return load(str(file))


def loaded(tmp_path, **keys):
    return written(tmp_path, json.dumps({"name": "a"} | keys))


@pytest.mark.parametrize("row", KEYS, ids=[row[0] for row in KEYS])
def test_a_scenarios_key(api, tmp_path, row):
    key, at, past, said, others = (*row, {})[:5]
    assert loaded(tmp_path, **others, **{key: at}).cells
    ok(api.post("/api/runs", json={"name": "a"} | others | {key: at}), 202)
    with pytest.raises(InputError, match=said):
        loaded(tmp_path, **others, **{key: past})
    refusal = ok(api.post("/api/runs", json={"name": "a"} | others | {key: past}), 422)
    assert said.replace("\\", "") in refusal["error"]


@pytest.mark.parametrize(("kind", "key", "at", "past", "said"), OPTIONS)
def test_a_studys_option(api, kind, key, at, past, said):
    ok(api.post(f"/api/study-kinds/{kind}", json={key: at}), 202)
    assert said in ok(api.post(f"/api/study-kinds/{kind}", json={key: past}), 422)["error"]


def test_a_scenarios_size(api, tmp_path):
    text = "name: a\n#".ljust(256 * 1024, "x")
    as_yaml = {"Content-Type": "application/yaml"}
    assert written(tmp_path, text).cells
    ok(api.post("/api/runs", content=text, headers=as_yaml), 202)
    with pytest.raises(InputError, match="256 KiB"):
        written(tmp_path, text + "x")
    assert "256 KiB" in ok(api.post("/api/runs", content=text + "x", headers=as_yaml), 413)["error"]


def test_a_scenarios_values(tmp_path):
    def of(count):
        # The document, its name, `global`, two lists, and 999 for each of the 99 rows.
        rest = ["0"] * (count - 5 - 99 * 999)
        row, rows = ",".join(["0"] * 998), ",".join(["*row"] * 98)
        return f"name: a\nglobal: {{a: &row [{row}], b: [{rows}], c: [{','.join(rest)}]}}"

    assert written(tmp_path, of(100_000)).cells
    with pytest.raises(InputError, match="100,000 values"):
        written(tmp_path, of(100_001))


def test_a_matrixs_cells(api, tmp_path):
    def less(count, kept):
        mtus = {"network.mtu": list(range(1000, 1000 + count))}
        others = {"network.mtu": mtus["network.mtu"][kept:]}
        return {"matrix": seeds(100, **mtus), "exclude": [others]}

    assert len(loaded(tmp_path, **less(200, 20)).cells) == 2000
    with pytest.raises(InputError, match="2,001 cells; a run has 1 to 2,000"):
        loaded(tmp_path, **less(200, 20), include=[{"seed": 100}])
    with pytest.raises(InputError, match="20,100 cells before `exclude`; the most is 20,000"):
        loaded(tmp_path, **less(201, 1))
    replay = {"name": "a", "workload": SMALL}
    ok(api.post("/api/runs", json=replay | {"matrix": seeds(500)}), 202)
    assert "500" in ok(api.post("/api/runs", json=replay | {"matrix": seeds(501)}), 422)["error"]


def test_a_replay_of_over_a_day_is_refused_before_anything_is_signed(tmp_path):
    def check(duration):
        generated = SMALL["generated"] | {"duration": duration}
        [cell] = loaded(tmp_path, workload=SMALL | {"generated": generated, "speed": 0.001}).cells
        Planner(tmp_path).check(cell)

    check("86s")
    with pytest.raises(InputError, match="workload: that would take over a day"):
        check("87s")


def test_the_services_own(api, tmp_path):
    run = made_up(tmp_path, {"a": Figures()}, rounds=1).manifest.id
    queries = f"/api/runs/{run}/cells/a/queries"
    for method, url, key, at, past in [
        ("GET", "/api/compare", "run", [run] * 16, [run] * 17),
        ("GET", queries, "limit", 1000, 1001),
        ("GET", queries, "name", "x" * 255, "x" * 256),
        ("POST", "/api/uploads/zone", "name", "x" * 200, "x" * 201),
    ]:
        assert api.request(method, url, params={key: at}, content=ZONE).is_success
        refusal = ok(api.request(method, url, params={key: past}, content=ZONE), 422)
        assert str(at if isinstance(at, int) else len(at)) in refusal["error"]
    for _ in range(50):
        ok(api.post("/api/study-kinds/algorithms", json={}), 202)
    assert "50" in ok(api.post("/api/study-kinds/algorithms", json={}), 429)["error"]
