"""The tables and the plot of `pqdns sizes`."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

from pqdns.algorithms import has_ladders, mixes_kinds
from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import number, percent
from pqdns.studies.document import Document, Plot
from pqdns.studies.sizes.questions import SHAPES
from pqdns.studies.sizes.results import (
    COOKIE_BYTES,
    ETHERNET_UDP,
    INITIAL_WINDOW,
    LIMITS,
    LONG_NAME_BYTES,
    MAX_MESSAGE,
    SAFE_UDP,
    Answer,
    Row,
    Sizes,
)
from pqdns.studies.sizes.worst_case import PADDING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKS = {None: "", SAFE_UDP: "* ", ETHERNET_UDP: "** ", INITIAL_WINDOW: "*** "}
LEGEND = (
    f"Marks: * is over {SAFE_UDP} bytes, ** over {ETHERNET_UDP}, and *** over TCP's initial window "
    f"({INITIAL_WINDOW:,}). An answer over {MAX_MESSAGE:,} cannot be sent at all. With ~, the "
    "server stays on UDP all the same, by leaving out addresses that it need not give."
)
AMPLIFICATION = (
    "Amplification is the largest ratio of answer to query in the row: of the whole answer, "
    f"and of what the server sends over UDP when held to {SAFE_UDP} bytes."
)
WORST = "worst case"
MODELLED = "A modelled algorithm is a stand-in with the real one's sizes of key and signature."


def marked(answer: Answer | None) -> str:
    if answer is None:
        return MISSING
    if answer.bytes is None:
        return f"over {MAX_MESSAGE:,}"
    trimmed = "~" if answer.exceeds and not answer.truncated else ""
    return f"{trimmed}{_MARKS[answer.exceeds]}{answer.bytes:,}"


def setup(sizes: Sizes, row: Row) -> str:
    keys = {"double": f"double-signed with {sizes.double_with}", "own": "the zone's own keys"}
    return f"{row.denial.upper()}, {keys.get(row.keys, f'{row.keys} keys')}"


def every_answer(row: Row) -> dict[str, Answer]:
    return row.answers | {WORST: row.worst_case}


def worst_case(sizes: Sizes) -> str:
    sample = " It is that of the zone's largest names and a sample of the rest."
    return (
        "The worst case is the largest answer, other than the keys, to an ordinary question: any "
        f"type at any name of the zone, or a name of {LONG_NAME_BYTES} bytes that is absent, "
        f"delegated or under a wildcard. It has a cookie, which takes {COOKIE_BYTES} bytes."
        + sample
        * sizes.worst_case_sampled
    )


def _taken(sizes: Sizes) -> list[str]:
    if not sizes.signed_with:
        return []
    used = "; ".join(
        words if name.startswith("nsec") else f"{name} keys are {words}"
        for name, words in sizes.setups.items()
        if name != "double"
    )
    return [f"{sizes.signed_with.description} The tables have: {used}."]


def scope(sizes: Sizes) -> list[str]:
    """What was asked, for whoever reads the shares."""
    zone, traffic = sizes.zone, sizes.traffic
    sample = f", by a sample of {zone.asked:,}" if zone.sampled else ""
    said = [
        f'"Zone off UDP" is the share of its {zone.queries:,} RRsets and referrals that the server '
        f"would truncate at {SAFE_UDP} bytes, with a cookie{sample}."
    ]
    if traffic:
        sample = f", by a sample of {traffic.asked:,} questions" if traffic.sampled else ""
        rest = f" Its other {traffic.left_out:,} are transfers or for other zones."
        server = "this zone's server"
        if traffic.own_domains:
            server = "its own domain's server, in the zones that a replay builds,"
        said.append(
            f'"Traffic off UDP" is that share of the {traffic.queries:,} queries in '
            f"{traffic.source}{sample}, if each reached {server} and asked for "
            f"signatures.{rest if traffic.left_out else ''}"
        )
    return said


def caveats(names: Iterable[str]) -> list[str]:
    """`names` are the rows' algorithms."""
    rows, said = [name.split("+") for name in names], []
    if any(map(mixes_kinds, rows)):
        said.append(
            "Where a row has a classical key beside a post-quantum one, a quantum computer could "
            "still forge the zone's data."
        )
    if any(has_ladders(name) for row in rows for name in row):
        said.append(
            'Merkle tree ladders have two rows of sizes: in full, and "with SigTag", less the '
            "ladders, for a resolver that holds them. A first visit needs each once. Shares take "
            "the zone's longest signature, which at least half of its RRsets have. A rate of "
            "verification is for a ladder that is not yet held."
        )
    return said


def view(sizes: Sizes) -> Document:
    groups: dict[str, list[Row]] = {}
    for row in sizes.rows:
        groups.setdefault(setup(sizes, row), []).extend(row.forms())
    absent = [shape for shape in SHAPES if all(shape not in row.answers for row in sizes.rows)]
    whose = "pqdns's example zone" if sizes.example else "the zone"
    paragraphs = [
        f"Bytes of each whole answer that {sizes.server or 'the server'} gave for {whose} "
        f'"{sizes.origin}". Each shape is the median of its kind, with no cookie.'
        + (f" The zone gives no answer of these shapes: {', '.join(absent)}." if absent else ""),
        *_taken(sizes),
        worst_case(sizes),
        LEGEND,
        AMPLIFICATION,
        " ".join(scope(sizes)),
        *[MODELLED] * any(row.modelled for row in sizes.rows),
        *caveats(row.algorithm for row in sizes.rows),
        *(f"Warning: {warning}" for warning in sizes.warnings),
    ]
    parts: list[Table | Plot] = [
        Plot("Size of each answer, against the limits", partial(draw, groups)),
        *(size_table(title, rows) for title, rows in groups.items()),
        _questions(sizes),
    ]
    return Document(f"Answer sizes in {zone_name(sizes)}", paragraphs, parts, _flat(sizes))


def zone_name(sizes: Sizes) -> str:
    return "the root zone" if sizes.origin == "." else sizes.origin.removesuffix(".")


def size_table(title: str, rows: list[Row], in_full: bool = True) -> Table:
    """In full it has the shares too. Otherwise it explains its own marks."""
    shares = ["zone off UDP"] + ["traffic off UDP"] * bool(rows[0].traffic)
    headers = ["algorithm", *every_answer(rows[0]), "amplif. whole", "amplif. UDP"]
    headers += shares * in_full
    table = Table(title, headers, 1, notes=[] if in_full else [LEGEND, AMPLIFICATION])
    for row in rows:
        answers = every_answer(row).values()
        factors = [answer.amplification for answer in answers if answer.amplification]
        table.add(
            row.label,
            *map(marked, answers),
            number(max(factors, default=None), ",.1f"),
            number(max(answer.udp_amplification for answer in answers), ".1f"),
            *(percent(share.leaves_udp) for share in (row.zone, row.traffic) if share and in_full),
        )
    return table


def spelt(answer: Answer) -> str:
    """The question, less the labels that only make its name long."""
    short = re.sub(rf"^({PADDING}+\.)+", "(long).", answer.name)
    return f"{short} {answer.type}"


def _questions(sizes: Sizes) -> Table:
    table = Table("The questions", ["denial", "shape", "question", "signed RRsets"], 3)
    for row in {row.denial: row for row in reversed(sizes.rows)}.values():
        asked = list(row.answers.items())
        asked += ((WORST, other.worst_case) for other in sizes.rows if other.denial == row.denial)
        for shape, text, rrsets in dict.fromkeys((s, spelt(a), a.signed_rrsets) for s, a in asked):
            table.add(row.denial.upper(), shape, text, str(rrsets))
    table.rows.sort(key=lambda row: row[0])
    return table


def _flat(sizes: Sizes) -> list[dict[str, Any]]:
    return [
        row.model_dump(include={"algorithm", "modelled", "denial", "keys"})
        | {"sigtag": row is not full}
        | {"shape": shape, **answer.model_dump(), "zoneLeavesUdp": row.zone.leaves_udp}
        | ({"trafficLeavesUdp": row.traffic.leaves_udp} if row.traffic else {})
        for full in sizes.rows
        for row in full.forms()
        for shape, answer in every_answer(row).items()
    ]


def draw(groups: dict[str, list[Row]]) -> "Figure":
    """A panel for each set-up, with a line of marks for each algorithm."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator

    from pqdns.report.plot_style import ALARM, looks

    every = [row for rows in groups.values() for row in rows]
    labels = list(dict.fromkeys(row.label for row in every))
    shapes = list(dict.fromkeys(shape for row in every for shape in every_answer(row)))
    own_marks = zip([WORST, *(s for s in shapes if s not in (*SHAPES, WORST))], cycle("x+1234|_"))
    style = looks(list(SHAPES)) | {shape: ("black", marker) for shape, marker in own_marks}
    columns = len({row.denial for row in every})
    lines = len(groups) // columns
    figure = Figure(figsize=(max(2 + 4 * columns, 8), 0.7 + lines * (0.7 + 0.24 * len(labels))))
    panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    handles = {}
    for axes, (title, rows) in zip(panels.T.flat, groups.items(), strict=True):
        for n, shape in enumerate(shapes):
            # Shapes of one size would hide each other.
            offset = 0.5 * ((n + 0.5) / len(shapes) - 0.5)
            own = [(a, row.label) for row in rows if (a := every_answer(row).get(shape))]
            x = [answer.bytes or MAX_MESSAGE * 1.25 for answer, _ in own]
            y = [labels.index(label) + offset for _, label in own]
            colour, marker = style[shape]
            handles[shape] = axes.scatter(x, y, s=16, color=colour, marker=marker, zorder=3)
        for limit in LIMITS:
            axes.axvline(limit, color=ALARM, linewidth=0.7, linestyle="--")
        axes.set(title=title, xscale="log", xlim=(90, 100_000), ylim=(len(labels) - 0.5, -0.5))
        axes.set_xticks(
            [100, 512, SAFE_UDP, 4096, INITIAL_WINDOW, MAX_MESSAGE],
            ["100", "512", "1232,\n1452", "4096", "TCP's initial\nwindow", "65,535"],
        )
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_yticks(range(len(labels)), labels)
        axes.grid(axis="y")
    figure.supxlabel("Bytes in the whole answer", fontsize=9)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=min(len(shapes), 9))
    return figure
