"""Studies as queued jobs."""

import json

from made_up_runs import Figures, made_up
from pqdns import system
from serving import ZONE, idle, ok, served, when
from signed_zones import signed_by_bind


def test_a_study_of_an_upload_gives_a_page_and_exports_that_outlive_the_service(
    tmp_path, monkeypatch
):
    with served(tmp_path) as client:
        zone = ok(client.post("/api/uploads/zone", content=ZONE), 201)["reference"]
        options = {"zone": zone, "algorithm": "ed25519", "denial": "nsec", "keys": "split"}
        url = client.post("/api/study-kinds/sizes", json=options).headers["location"]
        study = when(client, url, lambda study: study["state"] == "done")
    api = idle(tmp_path, monkeypatch)
    assert ok(api.get(url))["page"] == study["page"]
    assert "shop.example" in json.dumps(study["page"])
    for form in study["page"]["formats"]:
        assert "ed25519" in api.get(f"{url}/export?format={form}").text
    [plot, *_] = [part for part in study["page"]["parts"] if part["kind"] == "plot"]
    assert "<svg" in ok(api.get(f"{url}/plots/{plot['number']}")).text
    ok(api.delete(url), 204)
    assert ok(api.get("/api/studies")) == []


def test_an_upload_of_a_signed_zone_still_says_how_it_is_signed(tmp_path):
    keys = ["-a ECDSAP384SHA384 -f KSK"]
    file = signed_by_bind(tmp_path, "t.example.", ["@ NS ns.invalid."], keys, "-z", "-3", "ab")
    with served(tmp_path) as client:
        zone = ok(client.post("/api/uploads/zone", content=file.read_bytes()), 201)["reference"]
        options = {"zone": zone, "algorithm": "ed25519", "lookups": 0}
        url = client.post("/api/study-kinds/report", json=options).headers["location"]
        study = when(client, url, lambda study: study["state"] == "done")
        found = ok(client.get(f"{url}/recommendation"))
        assert (found["outcome"], found["options"][1]["breaks"]) == ("unmeasured", ["protection"])
        other = {"protection": "none", "zoneMb": 0}
        again = ok(client.post(f"{url}/recommendation", json=other))
        assert [option["breaks"] for option in again["options"]] == [["zoneMb"]] * 2
        assert "--zone-mb 0 " in client.post(f"{url}/export", json=other).text
        [problem] = ok(client.post(f"{url}/recommendation", json={"addedMs": -1}), 422)["problems"]
        assert problem["path"] == ["addedMs"]
    assert "1 CSK of ecdsa-p384, and NSEC3 (a salt of 1 byte)" in study["page"]["paragraphs"][0]


def test_every_study_is_queued_with_its_defaults_and_takes_no_path(api, tmp_path):
    folder = made_up(tmp_path, {"a": Figures()}, rounds=1).folder
    for kind in ok(api.get("/api/study-kinds")):
        url = f"/api/study-kinds/{kind['name']}"
        study = ok(api.post(url, json=kind["defaults"]), 202)["id"]
        assert ok(api.post(f"/api/studies/{study}/cancel"), 202)["state"] == "cancelled"
        for key in [*kind["inputs"], "plugin.library"]:
            [problem] = ok(api.post(url, json={key: str(folder)}), 422)["problems"]
            assert problem["path"] == key.split(".")
    ok(api.post("/api/study-kinds/capacity", json={"run": folder.name}), 202)


def test_a_cluster_offers_every_study_unless_it_lacks_its_server(tmp_path, monkeypatch):
    api = idle(tmp_path, monkeypatch, backend="kubernetes")

    def unavailable():
        kinds = ok(api.get("/api/study-kinds"))
        return {kind["name"]: kind["unavailable"] for kind in kinds if kind["unavailable"]}

    assert unavailable() == {}
    monkeypatch.setattr(system, "find", lambda _program: None)
    assert list(unavailable()) == ["sizes", "report"]
    assert ok(api.post("/api/study-kinds/sizes", json={}), 409)["error"] == unavailable()["sizes"]
