"""A plot with the most panels that are stated, and one more."""

import pytest

from at_limits import both_sides, capped, refused_if  # noqa: F401
from made_up_runs import Figures, made_up
from pqdns.analysis.result import result_of
from pqdns.report.plots import plot

pytestmark = pytest.mark.faults


@both_sides
def test_a_plot_has_64_panels(tmp_path, past):
    settings = [{"algorithm": "a", "link": f"l{n}", "transport": "udp"} for n in range(64 + past)]
    run = made_up(tmp_path, {own["link"]: Figures(settings=own) for own in settings}, rounds=1)
    with refused_if(past, "over 64 panels"):
        assert plot(run, result_of(run), "bars").count('<g id="axes_') == 64
