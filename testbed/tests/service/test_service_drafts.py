"""What runs is what was asked for: an upload's scenario, a rerun, and the check of a draft."""

import gzip
import re

import pytest

from pqdns.runs.reader import open_run
from pqdns_api.config import Config
from serving import QUICK, ZONE, ended, launch, ok

DS = "DS 1 13 2 " + "ab" * 32


def first_run(client, origin, *records):
    head = [
        f"$ORIGIN {origin}",
        "$TTL 1h",
        "@ SOA ns me 1 2h 1h 2w 1h",
        "@ NS ns",
        "ns A 192.0.2.1",
    ]
    upload = ok(client.post("/api/uploads/zone", content="\n".join([*head, *records, ""])), 201)
    return ok(client.get(f"/api/uploads/{upload['id']}/scenario"))["scenario"]


@pytest.mark.parametrize(
    ("origin", "records", "level", "qtype", "kinds"),
    [
        ("shop.test.", ["www A 192.0.2.2", "sub NS ns.other."], "sld", "A", None),
        ("2.0.192.in-addr.arpa.", ["1 PTR a.test."], "sld", "PTR", None),
        ("bare.test.", [], "sld", "SOA", None),
        ("corp.", ["www AAAA 2001:db8::1"], "tld", "AAAA", None),
        ("test.", ["a NS ns.other.", "* A 192.0.2.9"], "tld", "DS", ["nodata"]),
        ("co.test.", ["a NS ns.other.", f"a {DS}"], "sld", "DS", ["existing", "nxdomain"]),
    ],
)
def test_the_scenario_for_a_zone_asks_what_it_holds(api, origin, records, level, qtype, kinds):
    scenario = first_run(api, origin, *records)
    assert scenario["workload"] == {"zone": level, "qtype": qtype}
    assert scenario["matrix"].get("workload.names") == kinds
    verdict = ok(api.post("/api/scenarios/check", json={"scenario": scenario}))
    assert (verdict["problems"], verdict["unused"]) == ([], [])


@pytest.mark.parametrize(("origin", "level"), [("test.", "tld"), (".", "root")])
def test_the_scenario_for_a_registry_asks_its_server_about_its_names(client, runs, origin, level):
    scenario = first_run(
        client, origin, "signed NS ns.other.", f"signed {DS}", "plain NS ns.other."
    )
    scenario["matrix"]["algorithm"] = ["ed25519"]
    scenario["workload"]["queries"] = 3
    del scenario["network"]
    result = ended(client, launch(client, **scenario))
    run, asked = open_run(runs / result["id"]), {}
    for cell in result["cells"]:
        assert (cell["status"], cell["validated"]) == ("ok", 3), cell["reason"]
        exchanges = run.table("exchanges", cell["id"])
        assert exchanges["server"].to_list() == [level] * 3
        labels = {name.lower().partition(".")[0] for name in exchanges["name"]}
        asked[cell["settings"]["workload.names"]] = labels
    assert asked == {
        "existing": {"signed"},
        "nodata": {"plain"},
        "nxdomain": {"other1", "other2", "other3"},
    }


def test_a_refusal_holds_no_text_of_python_s_and_no_route(api):
    gone = {"name": "a", "zones.sld.file": "store:" + "0" * 64, "workload.traffic": "a.pcap"}
    answers = [api.post("/api/runs", json=gone)]
    for content in (b"a,b", gzip.compress(b"a,b" * 999), gzip.compress(b"a,b")[:-9]):
        answers += [api.post(f"/api/{to}", content=content) for to in ("archives", "uploads/zone")]
    answers.append(api.post("/api/uploads/traffic?port=5353", content=b"a.example A"))
    for answer in answers:
        assert not re.search(r"[( ]b'|Error|/api/|--\w|gzipped|header", ok(answer, 422)["error"])


def test_running_again_brings_back_no_deleted_upload(client, runs):
    zone = ok(client.post("/api/uploads/zone", content=ZONE), 201)
    traffic = ok(client.post("/api/uploads/traffic", content="www.shop.example A\n" * 3), 201)
    inputs = {"zones.sld.file": zone["reference"], "workload": {"traffic": traffic["reference"]}}
    first = ended(client, launch(client, **QUICK | inputs, zones={"servers": 1, "tldServers": 1}))
    for upload in ok(client.get("/api/uploads")):
        ok(client.delete(f"/api/uploads/{upload['id']}"), 204)

    again = ok(client.post(f"/api/runs/{first['id']}/rerun"), 202)["id"]
    assert ok(client.get("/api/uploads")) == []
    assert [cell["queries"] for cell in ended(client, again)["cells"]] == [3]
    old, new = (open_run(runs / run).manifest.cells[0] for run in (first["id"], again))
    assert (new.traffic, new.zones["sld"].input) == (old.traffic, old.zones["sld"].input)
    assert list(Config(runs=runs).store.iterdir()) == []


def test_the_check_says_which_keys_do_nothing_and_which_defaults_have_changed(api):
    def read(**keys):
        verdict = ok(api.post("/api/scenarios/check", json={"scenario": {"name": "a"} | keys}))
        return verdict["unused"], verdict["implied"]

    modelled = {"publicKeyBytes": 32, "signatureBytes": 64, "verifyTime": "1us"}
    assert read(workload={"rate": 500, "queries": 5}) == (["workload.rate"], {})
    assert read(workload={"ramp": {}, "queries": 5})[0] == ["workload.queries"]
    implied = {"workload.kind": "replay", "network.profile": "internet"}
    assert read(workload={"traffic": "builtin:zipf"}) == ([], implied)
    assert read(modelled=modelled) == (["modelled"], {})
    assert read(modelled=modelled, matrix={"algorithm": ["ed25519", "modelled"]}) == ([], {})
    for shipped in ok(api.get("/api/scenarios")):
        assert read(**shipped["scenario"])[0] == [], shipped["id"]
