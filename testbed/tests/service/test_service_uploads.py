"""Operators' files, by upload."""

from pathlib import Path

import pytest

from pqdns.traffic import packing
from pqdns_api.config import Config
from pqdns_api.routes import uploads
from serving import ok

TESTS = Path(__file__).parents[1]
SIX = {
    ("www.example.com.", "A"): 2,
    ("www.example.com.", "AAAA"): 1,
    ("mail.example.org.", "MX"): 1,
    ("_sip._tcp.example.net.", "SRV"): 1,
    ("example.org.", "TXT"): 1,
}


def operator_file(name):
    [file] = TESTS.glob(f"*/operator-files/{name}")
    return file


def form(*names):
    return [("file", (name, operator_file(name).read_bytes())) for name in names]


def stored(runs, upload):
    return Config(runs=runs).store / upload["id"]


def questions(runs, upload):
    table = packing.unpacked(stored(runs, upload)).names()
    return {(name, qtype): n for name, qtype, n in table["name", "qtype", "queries"].iter_rows()}


@pytest.mark.parametrize(
    ("names", "read_as"),
    [
        ("bind-query.log", "BIND"),
        ("unbound-query.log", "Unbound"),
        ("dnsmasq.log", "dnsmasq"),
        ("blocky.log", "blocky"),
        ("zeek-dns.log", "Zeek"),
        ("pihole-queries.csv", "Pi-hole"),
        ("tshark-fields.tsv", "tshark"),
        ("clients.dnstap", "dnstap"),
        ("tunnels.pcap", "pcap"),
        ("proxy-protocol.pcap", "pcap"),
        ("rotated.pcap0 rotated.pcap1", "pcap"),
        ("rotated.pcap1 rotated.pcap0", "pcap"),
    ],
)
def test_traffic_as_operators_keep_it_gives_its_six_queries(api, tmp_path, names, read_as):
    upload = ok(api.post("/api/uploads/traffic", files=form(*names.split())), 201)
    traffic = upload["traffic"]
    assert (traffic["queries"], traffic["clients"], traffic["skipped"]) == (6, 3, 0)
    assert traffic["durationNs"] == pytest.approx(10e9, abs=0.5e9)
    assert questions(tmp_path, upload) == SIX
    assert [read_as in name for name in traffic["formats"]] == [True]
    assert traffic["ignoredBecause"].keys() <= ok(api.get("/api/choices"))["reasons"].keys()


def test_counted_names_keep_their_counts_and_a_file_may_be_the_body_itself(api, tmp_path):
    content = operator_file("uniq-counts.txt").read_bytes()
    upload = ok(api.post("/api/uploads/traffic", content=content), 201)
    asked = questions(tmp_path, upload)
    assert (sum(asked.values()), asked["www.example.com.", "A"]) == (6, 4)
    assert {qtype for _, qtype in asked} == {"A"}
    assert upload["name"] == "capture"


def test_a_bad_form_is_refused_with_its_cause_and_stores_nothing(api, tmp_path, monkeypatch):
    url, pair = "/api/uploads/traffic", form("rotated.pcap0", "rotated.pcap1")
    whole = api.build_request("POST", url, files=pair)
    kind = {"Content-Type": whole.headers["content-type"]}
    for sent, cause in [
        ({"files": [*pair, ("file", ("notes.bin", b"\0\1\2"))]}, "notes.bin"),
        ({"files": pair, "data": {"anonymize": "true"}}, "options go in the URL"),
        ({"content": whole.read()[:-60], "headers": kind}, "cut short"),
        ({"content": b"text", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
    ]:
        error = ok(api.post(url, **sent), 422)["error"]
        assert cause in error
        assert str(tmp_path) not in error
    monkeypatch.setattr(uploads, "MAX_FILES", 1)
    ok(api.post(url, files=pair), 413)
    assert ok(api.get("/api/uploads")) == []
    assert list((tmp_path / ".service/scratch").iterdir()) == []


def test_anonymised_traffic_is_known_as_such_even_without_its_note(api, tmp_path):
    upload = ok(api.post("/api/uploads/traffic?anonymize=true", files=form("tunnels.pcap")), 201)
    assert "tunnels" not in ok(api.get(f"/api/uploads/{upload['id']}/scenario"))["yaml"]
    stored(tmp_path, upload).with_suffix(".json").unlink()
    assert [each["traffic"]["anonymized"] for each in ok(api.get("/api/uploads"))] == [True]
