"""The probe, when it asks a zone other than the SLD."""

import pytest

from harness import cells_of, run, zone_file
from pqdns.errors import InputError
from pqdns.plan.cell import Planner
from signed_zones import delegations, signed_by_bind

DS = "DS 1 13 2 " + "ab" * 32
CHILDREN = ("signed NS ns.other.", f"signed {DS}", "plain NS ns.other.", "x.plain NS ns.other.")


def asked(folder, level, records, **workload):
    origin = {"root": ".", "tld": "test.", "sld": "co.test."}[level]
    file = zone_file(folder, origin, "@ NS ns", "ns A 192.0.2.1", *records)
    [cell] = cells_of(folder, zones={level: {"file": file}}, workload={"zone": level} | workload)
    _, questions = Planner(folder).check(cell)
    assert {question.level for question in questions} == {level}
    return [question.name.partition(".")[0] for question in questions]


@pytest.mark.parametrize("level", ["root", "tld", "sld"])
def test_ds_is_asked_of_a_zones_own_delegations(tmp_path, level):
    assert asked(tmp_path, level, CHILDREN, qtype="DS") == ["signed"]
    assert asked(tmp_path, level, CHILDREN, qtype="DS", names="nodata") == ["plain"]
    with pytest.raises(InputError, match="no delegation with a DS record"):
        asked(tmp_path, level, CHILDREN[2:], qtype="DS")


def test_names_that_the_testbeds_own_child_takes_over_are_not_asked(tmp_path):
    assert asked(tmp_path, "tld", ["nic A 192.0.2.2", "www.pqdns A 192.0.2.3"]) == ["nic"]


@pytest.mark.parametrize(
    ("records", "workload", "expected"),
    [
        (CHILDREN, {}, ("tld", "DS")),
        (CHILDREN[2:], {"names": "nodata"}, ("tld", "DS")),
        (["nic A 192.0.2.2"], {}, ("tld", "A")),
        ([], {}, ("tld", "SOA")),
        (CHILDREN, {"qtype": "SOA"}, ("tld", "SOA")),
        (CHILDREN, {"cache": "cold"}, ("sld", "A")),
        (CHILDREN, {"zone": "sld"}, ("sld", "A")),
    ],
)
def test_a_primed_probe_asks_the_users_own_parent(tmp_path, records, workload, expected):
    file = zone_file(tmp_path, "test.", "@ NS ns", "ns A 192.0.2.1", *records)
    [cell] = cells_of(tmp_path, zones={"tld": {"file": file}}, workload=workload)
    _, questions = Planner(tmp_path).check(cell)
    assert {(question.level, question.type) for question in questions} == {expected}


@pytest.mark.parametrize("below", [{"zones.sld.keys": "split"}, {"network.tld.delay": "5ms"}])
def test_a_probe_that_could_mean_either_of_two_zones_is_refused(tmp_path, below):
    file = zone_file(tmp_path, ".", "@ NS ns", "ns A 192.0.2.1", *CHILDREN)
    [cell] = cells_of(tmp_path, **{"zones.root.file": file} | below)
    with pytest.raises(InputError, match=r"set workload\.zone to root"):
        Planner(tmp_path).check(cell)


def test_denials_by_opt_out_are_verified_and_come_without_ad(tmp_path):
    records = ["@ NS ns", "ns A 192.0.2.1", *delegations(10, 3)]
    file = signed_by_bind(tmp_path, "cz.", records, ["-a ED25519 -f KSK"], "-z", "-3", "-", "-A")
    done = run(
        tmp_path,
        algorithm="ed25519",
        zones={"tld": {"file": str(file)}},
        workload={"queries": 5},
        matrix={"workload.names": ["existing", "nodata", "nxdomain"]},
    )
    outcomes = [(cell["reason"], cell["failed"], cell["validated"]) for cell in done.cells]
    assert outcomes == [(None, 0, 5), (None, 0, 0), (None, 0, 0)]
    assert "the probe asks the tld's server" in done.cells[0]["notes"]
