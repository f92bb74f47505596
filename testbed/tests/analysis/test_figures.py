"""Plots stay readable at each size, and with every transport."""

import re
import struct
from itertools import combinations

import pytest

from harness import CHECKOUT, pqdns
from made_up_runs import Figures, made_up
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import plot_style, plots
from pqdns.report.plot_options import View
from pqdns.transports import TRANSPORTS


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A replay of every transport with two policies. One cell has failures."""
    cells = {
        f"{transport}-{policy}": Figures(
            ms=60 + 10 * n,
            hits_in_ten=3,
            failed=2 * (policy == "strict" and not n),
            settings={"resolver.policy": policy, "transport": transport},
        )
        for policy in ("any", "strict")
        for n, transport in enumerate(TRANSPORTS)
    }
    stored = made_up(tmp_path_factory.mktemp("runs"), cells, rounds=1)
    return stored, result_of(stored)


def test_a_replay_runs_to_its_timeout_only_if_a_query_failed(run):
    [sound], [failing] = (
        plots.figure(*run, view=View(only={"resolver.policy": [policy]})).axes
        for policy in ("any", "strict")
    )
    slowest = 60 + 10 * len(TRANSPORTS)
    assert slowest - 11 < sound.get_ylim()[1] < 1.3 * slowest and not sound.texts
    assert failing.get_ylim()[1] > 12_000 and failing.texts[0].get_text() == "timeout or failure"


@pytest.mark.parametrize(
    ("kind", "size", "width"),
    [("percentiles", "slide", None), ("bars", "paper", 7), ("cdf", "column", 4.2)],
)
def test_nothing_leaves_the_page_and_no_legend_covers_a_panel(run, kind, size, width):
    figure = plots.figure(*run, kind, View(size))
    with plot_style.styled():
        figure.draw_without_rendering()
        page, used = figure.bbox_inches.padded(0.01), figure.get_tightbbox()
    assert page.contains(*used.min) and page.contains(*used.max)
    assert figure.get_figwidth() == pytest.approx(width or figure.get_figheight() * 16 / 9)
    legends = [*figure.subfigs[0].legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    assert bool(legends) == (kind != "bars")
    boxes = [part.get_window_extent() for part in [*legends, *figure.axes]]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    titles = [ax.get_title("left") for ax in figure.axes]
    assert kind == "bars" or titles == ["resolver.policy any", "resolver.policy strict"]


def test_each_transport_has_its_own_colour_and_the_same_everywhere():
    looks = plot_style.looks(list(TRANSPORTS))
    assert len({colour for colour, _ in looks.values()}) == len(TRANSPORTS)
    mixed = plot_style.looks(["ecdsa", "arrf", "tcp-reuse"])
    assert mixed["arrf"] == looks["arrf"] and len({c for c, _ in mixed.values()}) == 3
    assert len(set(plot_style.looks(list(map(str, range(60)))).values())) == 60
    palette = (CHECKOUT / "dashboard/src/figures/palette.ts").read_text()
    assert {colour for colour, _ in looks.values() if colour not in palette} <= {"#000000"}


def test_a_whisker_that_reaches_0_stays_on_a_logarithmic_scale(tmp_path):
    cells = {
        f"c{n}": Figures(ms=ms, noise=0.5, settings={"sidecar.window": window})
        for n, (window, ms) in enumerate([(1, 5000), ("unlimited", 10)])
    }
    stored = made_up(tmp_path, cells, rounds=2)
    result = result_of(stored)
    assert any(cell.latency_ms.ci95[0] == 0 for cell in result.cells)
    median = plots.figure(stored, result, "sweep").axes[0]
    feet = [whisker.get_segments()[0][0, 1] for whisker in median.collections]
    assert (median.get_yscale(), len(feet), min(feet)) == ("log", 2, median.get_ylim()[0])
    assert median.get_xticklabels()[-1].get_text() == "unlimited"


@pytest.mark.parametrize(
    ("only", "colour", "message"),
    [
        (["transport"], None, "is not AXIS=VALUE"),
        (["transprot=udp"], None, "did you mean transport"),
        (["transport=pigeon"], None, "unknown value of transport"),
        ([], "algorithm", "unknown axis"),
    ],
)
def test_a_choice_that_the_run_lacks_is_refused(run, only, colour, message):
    with pytest.raises(InputError, match=message):
        plots.figure(*run, view=View.of("auto", only, colour))


def test_what_a_slide_cannot_hold_is_refused_and_not_shrunk(run):
    stored, result = run
    crowded = result.model_copy(update={"cells": result.cells * 3})
    with pytest.raises(InputError, match="too large for the size slide"):
        plots.figure(stored, crowded, "bars", View("slide"))


def test_a_pdf_embeds_truetype_and_a_png_fills_a_screen(run, tmp_path):
    only = {"transport": ["udp"]}
    pdf = plot_style.picture(plots.figure(*run, view=View("paper", only)), "pdf")
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert re.search(rb"/MediaBox \[ 0 0 504 ", pdf)
    options = ["--size", "slide", "--only", "transport=udp", "-o", tmp_path / "a.png"]
    pqdns("export", run[0].folder, *options)
    assert struct.unpack(">4x4x8xII", (tmp_path / "a.png").read_bytes()[:24]) == (1920, 1080)
