"""A colleague's run is repeated, or finished, from nothing but its folder or archive."""

import json
import shutil
from pathlib import Path

import pytest

from faulting import checksums
from harness import pqdns, run, zone_file
from pqdns.experiment.repeating import scenario_of
from pqdns.runs import transfer
from pqdns.runs.reader import open_run


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """Its zones and traffic are gone from where its scenario names them."""
    folder = tmp_path_factory.mktemp("theirs")
    zone = zone_file(folder, "example.com.", "@ NS ns", "ns A 192.0.2.1", "only-here A 192.0.2.2")
    (folder / "names").write_text("a.example.org\nb.example.net\n")
    pqdns("import", folder / "names", "-o", folder / "traffic")
    outcome = run(
        folder,
        algorithm="ed25519",
        rounds=2,
        zones={"servers": 1, "tldServers": 1},
        matrix={
            "zones.sld.file": [zone],
            "load": {"probe": {"workload.queries": 2}, "replay": {"workload.traffic": "traffic"}},
        },
    )
    (folder / zone).unlink()
    shutil.rmtree(folder / "traffic")
    return outcome


@pytest.fixture
def copy(theirs, tmp_path):
    return Path(shutil.copytree(theirs.run.folder, tmp_path / "copy"))


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def packed(folder):
    with (archive := folder.parent / "run.tar.gz").open("wb") as file:
        transfer.pack(folder, file)
    return archive


def test_an_archive_is_repeated_on_its_own_inputs(theirs, copy, tmp_path):
    archive = packed(copy)
    ours = json.loads(pqdns("rerun", archive, "--runs", tmp_path / "runs", "--json").stdout)
    for key in ("id", "settings", "validated", "answerBytes"):
        assert [cell[key] for cell in ours["cells"]] == [cell[key] for cell in theirs.cells]
    compared = json.loads(pqdns("compare", archive, ours["path"], "--json").stdout)
    assert [change["settings"] for change in compared["changes"]] == [{}, {}]
    assert checksums(Path(ours["path"], "inputs")) == checksums(copy / "inputs")
    assert "pqdns-draft" not in Path(ours["path"], "manifest.json").read_text()


def test_every_verb_takes_an_archive_and_leaves_nothing_of_it(copy, tmp_path):
    archive, scratch = packed(copy), tmp_path / "tmp"
    scratch.mkdir()
    for verb in (["show"], ["export", "--format=csv"], ["regress", archive]):
        assert pqdns(*verb, archive, env={"TMPDIR": str(scratch)}).stdout
    assert not any(scratch.iterdir())
    archive.write_bytes(archive.read_bytes()[:-100])
    assert "run.tar.gz: the archive is not a whole" in pqdns("show", archive, status=2).stderr


def test_resuming_measures_only_the_missing_rounds(copy):
    assert "nothing to resume" in pqdns("rerun", copy, "--resume", status=2).stderr
    edit(copy, lambda manifest: manifest.update(state="cancelled"))
    [unfinished] = copy.glob("cells/*probe*/round-2")
    (unfinished / "trial.json").unlink()
    kept = {
        k: v
        for k, v in checksums(copy / "cells").items()
        if unfinished not in (copy / "cells" / k).parents
    }
    result = json.loads(pqdns("rerun", copy, "--resume", "--json").stdout)
    assert (result["path"], result["state"]) == (str(copy), "done")
    assert [cell["rounds"] for cell in result["cells"]] == [2, 2]
    assert kept.items() < checksums(copy / "cells").items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["environment"].update(cores=99), "its cores was 99"),
        (lambda m: m["cells"][0]["resolved"].update(maxUdpSize=1400), "maxUdpSize has changed"),
        (lambda m: m["scenario"]["zones"].update(tld={"file": "/a.zone"}), "no copy of /a.zone"),
        (lambda m: m["scenario"].update(workload={"shotgun": {"program": "x"}}), "add --trust"),
        (lambda m: m["cells"][0]["zones"]["sld"].update(input="../a"), "lost its input"),
    ],
)
def test_what_would_not_be_the_same_run_is_refused(copy, change, message):
    edit(copy, lambda manifest: (manifest.update(state="cancelled"), change(manifest)))
    before = checksums(copy)
    assert message in pqdns("rerun", copy, "--resume", status=2).stderr
    assert checksums(copy) == before


@pytest.mark.parametrize("below", [{}, {"sld": {"keys": "split"}}])
def test_a_probe_from_before_workload_zone_still_asks_the_sld(copy, below):
    def as_released(manifest):
        del manifest["cells"][1:], manifest["scenario"]["matrix"]
        [cell] = manifest["cells"]
        own = cell["resolved"]["zones"]
        own["tld"], own["sld"] = own["sld"], own["tld"]
        cell["zones"]["tld"] = cell["zones"].pop("sld")
        manifest["scenario"]["zones"] = {"tld": {"file": own["tld"]["file"]}} | below
        del cell["resolved"]["workload"]["zone"]

    edit(copy, as_released)
    [cell] = scenario_of(open_run(copy), False, False).cells
    assert (cell.settings.workload.zone, cell.settings.workload.qtype) == ("sld", "A")


def test_a_zone_that_changed_in_the_run_is_refused(copy):
    [zone] = copy.glob("inputs/*.zone")
    zone.write_text(zone.read_text().replace("192.0.2.2", "192.0.2.3"))
    assert "has changed since it was written" in pqdns("rerun", copy, status=2).stderr
