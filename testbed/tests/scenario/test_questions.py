"""The probe, when it asks a zone other than the SLD."""

import pytest

from harness import cells_of, zone_file
from pqdns.errors import BadInput
from pqdns.plan.cell import Planner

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
    with pytest.raises(BadInput, match="no delegation with a DS record"):
        asked(tmp_path, level, CHILDREN[2:], qtype="DS")


def test_names_that_the_testbeds_own_child_takes_over_are_not_asked(tmp_path):
    assert asked(tmp_path, "tld", ["nic A 192.0.2.2", "www.pqdns A 192.0.2.3"]) == ["nic"]
