"""Each stated limit, and one step past it, with a cap on memory and on time.

Some limits are not tried at full size. Those on imported queries and on files in an archive get the
same check with a lower number. The largest zone file and pellet are accepted by size but not read,
the largest hierarchy and round are only planned, and long waits use a clock that the test moves.
"""

import json

import pytest

from faulting import LINKS, SHORT
from harness import scenario_file, zone_file

pytestmark = pytest.mark.faults

CAPPED = ["prlimit", f"--data={4 * 2**30}"]
KEY = {"algorithm": "ed25519", "role": "csk"}
MODEL = {"publicKeyBytes": 16, "signatureBytes": 16, "verifyTime": "0ms"}


def modelled(**changes):
    return {"algorithm": "modelled", "modelled": MODEL | changes}


def axes(*sizes):
    keys = ["maxUdpSize", "network.mtu", "network.sld.mtu"]
    return {key: list(range(1300, 1300 + n)) for key, n in zip(keys, sizes, strict=False)}


def many_axes(count):
    links = [
        f"network.{peer}.{key}"
        for key in ("delay", "jitter", "mtu", "loss", "bandwidth")
        for peer in ("client", "root", "tld", "sld")
    ]
    values = {"delay": "2ms", "jitter": "1ms", "mtu": 1400, "loss": "1%", "bandwidth": "1MB/s"}
    return {"matrix": {key: [values[key.split(".")[-1]]] for key in links[:count]}}


def excluding(cells):
    return {"matrix": axes(*cells), "exclude": [{"maxUdpSize": n} for n in range(1301, 1310)]}


def both(key, at, past, **rest):
    return pytest.param(rest | {key: at}, rest | {key: past}, id=f"{key}={at}"[:40])


@pytest.mark.parametrize(
    ("at", "past"),
    [
        both("rounds", 100, 101),
        both("rounds", 1, 0),
        both("maxUdpSize", 65535, 65536),
        both("maxUdpSize", 512, 511),
        both("maxUdpSize", 256, 255, transport="arrf"),
        both("sidecar.window", 1024, 1025, transport="arrf"),
        both("zones.servers", 50_000, 50_001),
        both("zones.sld.keyset", [KEY] * 8, [KEY] * 9),
        both("network.delay", "5s", "5000001us"),
        both("network.loss", "50%", "50.01%"),
        both("network.bandwidth", "1kB/s", "999B/s"),
        both("network.bandwidth", "10GB/s", "10001MB/s"),
        both("network.mtu", 576, 575),
        both("network.mtu", 1280, 1279, **{"network.ip": "v6"}),
        both("network.mtu", 65535, 65536),
        both("workload.queries", 100_000, 100_001),
        both("workload.timeout", "1ms", "999us"),
        both("workload.timeout", "1m", "60001ms"),
        both("workload.interval", "1h", "3601s"),
        pytest.param(modelled(), modelled(publicKeyBytes=15), id="smallest key"),
        pytest.param(modelled(publicKeyBytes=65000), modelled(publicKeyBytes=65001), id="key"),
        pytest.param(modelled(verifyTime="1s"), modelled(verifyTime="1001ms"), id="verifyTime"),
        pytest.param(many_axes(16), many_axes(17), id="axes"),
        pytest.param({"matrix": axes(40, 50)}, {"matrix": axes(3, 23, 29)}, id="cells"),
        pytest.param(excluding([10, 40, 50]), excluding([59, 3, 113]), id="before exclude"),
    ],
)
def test_a_scenario_at_a_limit_is_taken_and_one_past_it_is_refused(site, at, past):
    taken, refused = (
        site.ending(
            site.start("check", scenario_file(site.folder, **keys), "--json", before=CAPPED)
        )
        for keys in (at, past)
    )
    assert taken.status == 0, taken
    assert (refused.status, list(refused.result)) == (2, ["error"])


@pytest.mark.parametrize("beyond", [0, 1])
def test_the_size_of_a_scenario_file(site, beyond):
    (file := site.folder / "large.yaml").write_text("name: x\n#".ljust(256 * 1024 + beyond, "x"))
    assert site.ending(site.start("check", file, "--json", before=CAPPED)).status == 2 * beyond


@pytest.mark.parametrize(
    ("verb", "flag", "at", "past"),
    [
        ("run scenario.yaml", "--jobs", 1, 0),
        ("sign zone -o signed", "--threads", 1, 0),
        ("sign zone -o signed", "--threads", 256, 257),
        ("sign zone -o signed", "--number", "ml-dsa-44=251", "ml-dsa-44=252"),
        ("sign zone -o signed", "--number", "ml-dsa-44=17", "ml-dsa-44=16"),
        ("bench --algorithm ed25519 --part rates --time 1ms", "--rounds", 100, 101),
        ("bench --algorithm ed25519 --part zone --rounds 1", "--threads", 256, 257),
        ("report --algorithm ed25519", "--lookups", 0, -1),
        ("capacity --algorithm ed25519", "--signed-share", "100%", "100.1%"),
        ("capacity --algorithm ed25519", "--cores", 1_000_000, 1_000_001),
    ],
)
def test_a_flag_at_its_limit_works_and_one_past_it_is_refused(site, verb, flag, at, past):
    scenario_file(site.folder, **SHORT)
    zone_file(site.folder, "shop.example.", "@ NS ns", "ns A 192.0.2.1")
    taken, refused = (
        site.ending(site.start(*verb.split(), f"{flag}={value}", "--json", before=CAPPED))
        for value in (at, past)
    )
    assert (taken.status, refused.status) == (0, 2), (taken, refused)
    assert flag in refused.result["error"]


@pytest.mark.parametrize("flag", ["--port", "--prometheus-port"])
@pytest.mark.parametrize("port", [-1, 65536])
def test_a_port_that_cannot_be_is_refused(site, flag, port):
    ending = site.ending(site.start("serve", f"{flag}={port}"))
    assert (ending.status, flag in ending.said) == (2, True)


#: Each with the statuses that it may have. The fastest link depends on the machine.
EXTREMES = {
    "largest udp": ({"maxUdpSize": 65535}, "ok"),
    "smallest udp": ({"maxUdpSize": 512}, "ok"),
    "smallest fragments": ({"maxUdpSize": 256, "transport": "arrf"}, "ok"),
    "widest window": ({"sidecar.window": 1024, "transport": "arrf"}, "ok"),
    "most keys": ({"zones.sld.keyset": [KEY | {"algorithm": "ml-dsa-44"}] * 8}, "ok"),
    "smallest mtu": ({"network.mtu": 576, "transport": "udp"}, "ok"),
    "smallest v6 mtu": ({"network.mtu": 1280, "network.ip": "v6", "transport": "udp"}, "ok"),
    "largest mtu": ({"network.mtu": 65535, "transport": "udp"}, "ok"),
    "most loss": ({"network.loss": "50%", "transport": "arrf"}, "ok"),
    "slowest link": ({"network.bandwidth": "1kB/s", "algorithm": "ed25519"}, "ok"),
    "fastest link": ({"network.bandwidth": "10GB/s"}, "ok invalid"),
    "longest delay": ({"network.delay": "5s"}, "unsupported"),
    "shortest timeout": ({"workload.timeout": "1ms", "network.delay": "2ms"}, "ok"),
    "smallest model": (modelled(), "ok"),
    "largest key": (modelled(publicKeyBytes=65000), "unsupported"),
    "largest signature": (modelled(signatureBytes=65000), "ok"),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_a_cell_at_a_limit_ends_with_a_true_status(site, name):
    keys, statuses = EXTREMES[name]
    ending = site.ending(site.run({"workload.queries": 2} | keys, before=CAPPED), seconds=600)
    [cell] = ending.result["cells"]
    assert cell["status"] in statuses.split(), cell
    if cell["status"] == "ok" and name != "most loss":
        assert cell["validated"] == (0 if name == "shortest timeout" else 2)
    site.assert_unharmed()


@pytest.mark.parametrize(
    ("keys", "queries"),
    [
        pytest.param({"rounds": 100, "workload.queries": 1}, 100, id="rounds"),
        pytest.param({"workload.queries": 100_000}, 100_000, id="queries"),
        pytest.param(
            {
                "zones": {"servers": 64, "tldServers": 64},
                "workload": {"kind": "replay", "rate": 50, "duration": "2s"},
            },
            100,
            id="servers",
        ),
    ],
)
def test_the_largest_runs_finish(site, keys, queries):
    scenario = {"algorithm": LINKS["algorithm"]} | keys
    ending = site.ending(site.run(scenario, before=CAPPED), seconds=1200)
    [cell] = ending.result["cells"]
    assert (cell["status"], cell["validated"]) == ("ok", queries), json.dumps(cell)
    site.assert_unharmed()
