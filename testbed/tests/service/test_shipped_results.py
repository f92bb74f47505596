"""The results that come with pqdns are real, small, read-only, and apart from the user's."""

import gzip
import json
import re
import subprocess

import pytest

from harness import CHECKOUT, pqdns
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import exports, shotgun
from pqdns.runs import shipped, transfer
from pqdns.runs.reader import open_run
from pqdns.scenario.inputs import shipped_scenarios
from serving import idle, ok

DEMO = "/api/runs/builtin:demo"


def test_they_are_small():
    assert 0 < sum(file.stat().st_size for file in shipped.archives().values()) < 3_000_000


@pytest.mark.parametrize("name", shipped.archives())
def test_each_is_a_sound_run_of_a_shipped_scenario(name, tmp_path):
    file = shipped.archive(name)
    run = open_run(transfer.unpacked(file, tmp_path))
    assert run.manifest.id == name and result_of(run).sound
    assert run.manifest.name in shipped_scenarios()
    assert not re.search(rb"/(tmp|home|root|work)/", gzip.decompress(file.read_bytes()))


def test_their_commits_are_in_the_history():
    def git(*arguments):
        return subprocess.run(["git", "-C", CHECKOUT, *arguments], capture_output=True, text=True)

    if git("merge-base", "--is-ancestor", "3a3c409", "HEAD").returncode:
        pytest.skip("this checkout lacks the history since release 0.1.0; clone it in full")
    for manifest in map(shipped.manifest, shipped.archives().values()):
        assert git("merge-base", "--is-ancestor", manifest.shipped.commit, "HEAD").returncode == 0


def test_the_command_shows_one_with_its_origin(tmp_path):
    assert "builtin:demo" in pqdns("show", "--runs", tmp_path, status=2).stderr
    result = json.loads(pqdns("show", "builtin:demo", "--json", "--runs", tmp_path).stdout)
    assert result["shipped"]["commit"][:7] in result["shipped"]["origin"]
    assert list(tmp_path.iterdir()) == []


def test_every_export_has_the_mark_and_none_takes_a_few_packets_for_all(tmp_path):
    run = open_run(transfer.unpacked(shipped.archive("builtin:demo"), tmp_path))
    for form in ("markdown", "latex", "svg", "html"):
        assert run.manifest.shipped.commit[:7] in "".join(exports.export(run, form))
    for export in (lambda: exports.export(run, "csv", "packets"), lambda: shotgun.files(run)):
        with pytest.raises(InputError, match="keeps the packets of only"):
            export()


def test_the_service_opens_them_but_neither_lists_nor_deletes_them(tmp_path, monkeypatch):
    client = idle(tmp_path, monkeypatch)
    assert [each["id"] for each in ok(client.get("/api/shipped"))] == list(shipped.archives())
    cell = f"{DEMO}/cells/{ok(client.get(DEMO))['cells'][0]['id']}"
    assert ok(client.get(f"{cell}/ladder?pick=slowest"))["packets"]
    asked = [client.get(f"{cell}/rounds/1/queries/{n}/ladder") for n in range(5)]
    assert any(r.status_code == 404 and "run it again" in r.json()["error"] for r in asked)
    assert client.delete(DEMO).status_code == 409
    assert client.get("/api/runs/builtin:absent").status_code == 404
    assert ok(client.get("/api/runs")) == []
    assert client.post(f"{DEMO}/rerun").status_code == 202
    [again] = ok(client.get("/api/runs"))
    assert ok(client.get(f"/api/runs/{again['id']}"))["shipped"] is None
