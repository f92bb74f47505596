"""What the plots share: colours that survive colour-blindness, labels, and the files."""

import io
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from pqdns.algorithms import LADDERS_NOTE, NO_SIGTAG
from pqdns.analysis.notes import BUSY
from pqdns.analysis.result import CellResult
from pqdns.report.plot_options import Picture
from pqdns.report.rows import label
from pqdns.report.tables import drops, failures, fell_back, forgeable, forged
from pqdns.transports import TRANSPORTS

# Okabe and Ito's palette, then Paul Tol's. dashboard/src/figures/palette.ts has the same.
_COLOURS = [
    *("#0072B2", "#56B4E9", "#999999", "#D55E00", "#E69F00", "#CC79A7", "#009E73", "#000000"),
    *("#7B4FC9", "#882255", "#999933", "#44AA99", "#8C510A", "#332288"),
]
#: The series that come first get the colours that differ most.
_CONTRASTING = (0, 3, 6, 5, 4, 1, 2, 7, 8, 9, 10, 11, 12, 13)
_MARKERS = "osD^vP*Xh<>pd"
#: They tell lines apart in grey print, and where one lies on another.
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)), (0, (2.5, 2.5)))
#: Values that say nothing without their axis.
_VAGUE = frozenset(
    {"true", "false", "none", "any", "strict", "auto", "default", "ample", "unlimited", "both"}
)
_PNG_DPI, _PNG_WIDTH, _PNG_PIXELS = 200, 1920, 50_000_000
ALARM = "#B00020"


@contextmanager
def styled() -> Iterator[None]:
    settings: dict[Any, Any] = {
        "text.parse_math": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "pqdns",
        # TrueType, since publishers refuse Matplotlib's usual Type 3 fonts.
        "pdf.fonttype": 42,
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 10,
        "grid.color": "#e4e4e4",
        "legend.frameon": False,
        "figure.constrained_layout.use": True,
    }
    # The viewer's fonts draw an SVG's text. In a PDF or a PNG, a missing glyph shows as a box.
    with matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        yield


def _save(figure: Figure, to: io.StringIO | io.BytesIO, form: str, **how: Any) -> None:
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    # The page grows to hold a long caveat, which would otherwise be cut off.
    page = Bbox.union([figure.bbox_inches, figure.get_tightbbox()])
    try:
        figure.savefig(to, format=form, bbox_inches=page, **how)
    finally:
        figure.set_layout_engine("constrained")


@styled()
def svg(figure: Figure) -> str:
    _save(figure, text := io.StringIO(), "svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


@styled()
def picture(figure: Figure, form: Picture) -> bytes:
    """The same figure always gives the same bytes."""
    width, height = figure.get_size_inches()
    dpi = min(max(_PNG_DPI, _PNG_WIDTH / width), (_PNG_PIXELS / width / height) ** 0.5)
    how = {"metadata": {"CreationDate": None}} if form == "pdf" else {"dpi": dpi}
    _save(figure, data := io.BytesIO(), form, **how)
    return data.getvalue()


class Look(NamedTuple):
    colour: str
    marker: str
    dash: Any

    def line(self, marked: bool = False) -> dict[str, Any]:
        marker = {"marker": self.marker, "markersize": 4} if marked else {}
        return {"color": self.colour, "linestyle": self.dash, **marker}


def line_looks(series: list[str]) -> dict[str, Look]:
    """A transport has the same colour and marker in every plot, and other series those left."""
    names = list(dict.fromkeys(series))
    places = {name: n for n, name in enumerate(TRANSPORTS) if name in names}
    count = len(_COLOURS)
    order = (_CONTRASTING[n % count] + n // count * count for n in itertools.count())
    free = (n for n in order if n not in places.values())
    return {
        name: Look(_COLOURS[n % count], _MARKERS[n % len(_MARKERS)], _DASHES[k % len(_DASHES)])
        for k, name in enumerate(names)
        for n in [places[name] if name in places else next(free)]
    }


def looks(series: list[str]) -> dict[str, tuple[str, str]]:
    """A colour and a marker for each."""
    return {name: (look.colour, look.marker) for name, look in line_looks(series).items()}


def caption(cell: CellResult, names: list[str]) -> str:
    """The cell's values on these axes. A bare number or product means little without its key."""
    values = (
        (name, label(cell.settings[name])) for name in names if cell.settings.get(name) is not None
    )
    return ", ".join(_keyed(name, text) for name, text in values)


def _keyed(axis: str, text: str) -> str:
    if axis.endswith(".software"):
        return f"{text} {'resolver' if axis.startswith('resolver') else 'servers'}"
    return f"{axis} {text}" if text[:1].isdigit() or text in _VAGUE else text


def grouped(cells: list[CellResult], names: list[str]) -> dict[str, list[CellResult]]:
    groups: dict[str, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(caption(cell, names), []).append(cell)
    return groups


def caveats(cell: CellResult) -> list[str]:
    """What must be said beside a cell's time, its failures and fallbacks apart."""
    modelled = ["modelled"] * bool(cell.modelled)
    if cell.status != "ok":
        return [cell.status.upper(), *modelled]
    marks = modelled + [NO_SIGTAG] * (LADDERS_NOTE in cell.notes)
    marks += filter(None, [forgeable(cell) if cell.secure else "insecure"])
    return marks + ["busy machine"] * (BUSY in cell.notes)


def trouble(cell: CellResult) -> str:
    counts = [fell_back(cell), forged(cell), failures(cell), drops(cell)]
    return "; ".join(filter(None, [*counts, *caveats(cell)]))
