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
    ("workload", "told"), [({}, True), ({"cache": "cold"}, False), ({"zone": "sld"}, False)]
)
def test_a_probe_that_would_never_ask_the_users_zone_says_so(tmp_path, workload, told):
    file = zone_file(tmp_path, "test.", "@ NS ns", "ns A 192.0.2.1")
    [cell] = cells_of(tmp_path, zones={"tld": {"file": file}}, workload=workload)
    (planner := Planner(tmp_path)).check(cell)
    assert ["set workload.zone to tld" in each for each in planner.warnings()] == [True] * told


def test_denials_by_opt_out_are_verified_and_come_without_ad(tmp_path):
    records = ["@ NS ns", "ns A 192.0.2.1", *delegations(10, 3)]
    file = signed_by_bind(tmp_path, "cz.", records, ["-a ED25519 -f KSK"], "-z", "-3", "-", "-A")
    done = run(
        tmp_path,
        algorithm="ed25519",
        zones={"tld": {"file": str(file)}},
        workload={"zone": "tld", "qtype": "DS", "queries": 5},
        matrix={"workload.names": ["existing", "nodata", "nxdomain"]},
    )
    outcomes = [(cell["reason"], cell["failed"], cell["validated"]) for cell in done.cells]
    assert outcomes == [(None, 0, 5), (None, 0, 0), (None, 0, 0)]
