"""What is cached or stored is checked before it is used."""

import hashlib
import time
from collections import defaultdict

import pytest

from harness import cells_of, plan_of
from pqdns.errors import InputError
from pqdns.node.addresses import local_addresses
from pqdns.plan.cell import Planner
from pqdns.scenario.inputs import stored_file


def change_one_character(file):
    text = file.read_text()
    file.write_text(text.replace("RRSIG", "RRSIF", 1))
    assert file.read_text() != text
    return text


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PQDNS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_cached_zone_is_kept_until_it_changes(tmp_path, cache):
    def body():
        return plan_of(tmp_path, algorithm="ed25519").zones["sld"].body

    inode = body().stat().st_ino
    assert body().stat().st_ino == inode
    right = change_one_character(body())
    assert body().read_text() == right


def test_cached_keys_that_changed_are_made_again(tmp_path, cache):
    def ds():
        return plan_of(tmp_path, algorithm="ed25519").zones["root"].ds

    [right] = ds()
    entries = [file for file in cache.glob("*.json") if right in file.read_text()]
    assert entries
    for entry in entries:
        entry.write_text(entry.read_text().replace(right, right[:-4] + "0000"))
    assert ds() == [right]


def test_a_changed_zone_of_some_traffic_is_signed_again(tmp_path, cache):
    def planned():
        workload = {"kind": "replay", "generated": {"domains": 3, "duration": "100ms"}}
        return plan_of(tmp_path, algorithm="ed25519", zones={"servers": 1}, workload=workload)

    def zone(plan):
        addresses = local_addresses(plan.topology)
        return plan.traffic_signer.zones_of("sld", addresses)[1] / "0.zone"

    right = change_one_character(zone(planned()))
    running = planned()
    assert zone(running).read_text() == right
    # Older kernels keep a file's time only to the tick.
    time.sleep(0.02)
    change_one_character(zone(running))
    assert zone(running).read_text() == right


def test_a_zone_is_signed_once_however_cells_share_it_among_their_servers(tmp_path, cache):
    workload = {"kind": "replay", "generated": {"domains": 20, "duration": "1s"}}
    keys = {"algorithm": "ml-dsa-44", "workload": workload}
    planner, texts = Planner(tmp_path), defaultdict(list)
    for cell in cells_of(tmp_path, **keys, matrix={"zones.servers": [2, 3]}):
        plan = planner.plan(cell)
        for node in plan.topology.servers():
            origins, folder = plan.traffic_signer.zones_of(node, local_addresses(plan.topology))
            for n, origin in enumerate(origins):
                texts[origin].append((folder / f"{n}.zone").read_text())

    def unsigned(text):
        return tuple(line for line in text.splitlines() if "\tRRSIG\t" not in line)

    # ML-DSA's signatures are random. Some zones have another server's address in the second cell.
    assert {len(set(map(unsigned, own))) for own in texts.values()} == {1, 2}
    assert all(len(set(own)) == len(set(map(unsigned, own))) for own in texts.values())


def test_an_upload_that_changed_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PQDNS_STORE", str(tmp_path))
    name = hashlib.sha256(b"a. A 192.0.2.1").hexdigest()
    (tmp_path / name).write_bytes(b"a. A 192.0.2.1")
    assert stored_file(f"store:{name}") == tmp_path / name
    (tmp_path / "other").write_bytes(b"a. A 192.0.2.2")
    (tmp_path / "other").replace(tmp_path / name)
    with pytest.raises(InputError, match="has changed since it was stored"):
        stored_file(f"store:{name}")
