"""A table of any shape fits a page, and loses nothing."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqdns.report import latex, table_layout
from pqdns.report.rows import Table

TEXT = st.text("Wmi0, -/%_", max_size=40)


@st.composite
def tables(draw):
    headers = [f"{draw(TEXT)}{n}" for n in range(draw(st.integers(1, 12)))] + ["note"]
    table = Table("t", headers, draw(st.integers(0, len(headers) - 1)))
    for _ in range(draw(st.integers(0, 2))):
        table.add(*(draw(TEXT) for _ in headers))
    return table


@settings(max_examples=60, derandomize=True, deadline=None)
@given(tables())
def test_every_column_is_in_a_part_that_fits_and_has_the_notes(table):
    parts = table_layout.parts(table, 43, 1)
    found = {column.header: column.values for part in parts for column in part}
    for n, header in enumerate(table.headers):
        assert found[header] == [row[n] for row in table.rows]
    for part in parts:
        assert sum(column.width + 1 for column in part) <= 43
        assert (part[0].header, part[-1].header) == (parts[0][0].header, "note")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs texlive-latex-recommended")
def test_tex_finds_nothing_too_wide_or_too_high(tmp_path):
    figures = [f"new upstream TCP connections/round {n}" for n in range(14)]
    wide = Table("Wide", ["algorithm", "transport", *figures, "note"], 2, notes=["[1] why " * 40])
    for _ in range(130):
        wide.add("slh-dsa-sha2-128s-mtl", "arrf (50% fell back)", *["48,220"] * 14, "INVALID [1]")
    wordy = Table("Wordy", ["W" * 60, "why", "queries"], 2)
    wordy.add("M@" * 50, "the path refuses TCP, and " * 12, "≥ 1 → 2")
    body = latex.of_table(wide) + latex.of_table(wordy)
    assert body.count("48,220") == 130 * 14
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(start + "\n" + body + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "a.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert re.findall(rb"Overfull.*|Float too large.*", log) == []
