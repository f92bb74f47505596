import csv
import io
import json
from typing import get_args
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from harness import pqdns
from pqdns.cli.study_output import Outputs
from pqdns.errors import InputError
from pqdns.report.rows import Table
from pqdns.runs.records import Check
from pqdns.studies.document import Document, Format, Plot, export

HOSTILE = "=<b>a|b_%"
RESULT = Check(name=HOSTILE, passed=True, detail="")


def document():
    table = Table("Sizes", ["name", "bytes"], 1)
    table.add(HOSTILE, "1,232")
    rows = [{"name": HOSTILE}, {"name": "b", "bytes": 1232.5}]
    return Document(HOSTILE, [HOSTILE], [table, Plot(HOSTILE, Figure)], rows)


def test_a_users_text_stays_text_in_every_format():
    text = {form: export(RESULT, document(), form) for form in get_args(Format)}
    assert json.loads(text["json"])["name"] == HOSTILE
    rows = list(csv.reader(io.StringIO(text["csv"])))
    assert rows == [["name", "bytes"], ["'" + HOSTILE, ""], ["b", "1232.5"]]
    assert text["markdown"].count(r"=\<b\>a\|b\_%") == 3
    assert r"a\textbar{}b\_\% & 1,232" in text["latex"]
    assert ElementTree.fromstring(text["svg"]).tag.endswith("svg")
    assert "<b>" not in text["html"] and 'src="data:image/svg+xml' in text["html"]


def test_each_file_gets_the_format_of_its_suffix_and_stdout_one_document(tmp_path, capsys):
    files = [tmp_path / "a.MD", tmp_path / "a.html", tmp_path / "a.pdf", tmp_path / "a.png"]
    Outputs.of(None, files, True).emit(RESULT, document())
    assert files[0].read_text().startswith("## ")
    assert files[1].read_text().startswith("<!doctype html>")
    assert [file.read_bytes()[1:4] for file in files[2:]] == [b"PDF", b"PNG"]
    assert json.loads(capsys.readouterr().out)["passed"]


@pytest.mark.parametrize("name", ["a.doc", "absent/a.html", "folder.html"])
def test_a_file_that_cannot_be_written_is_refused_before_the_study(tmp_path, name):
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(InputError, match=name):
        Outputs.of(None, [tmp_path / name], False)


@pytest.mark.parametrize("command", [["sizes", "--double-with"], ["report", "--current"]])
def test_the_other_algorithm_must_be_defined_too(command):
    assert "needs a `modelled` section" in pqdns(*command, "modelled", status=2).stderr
