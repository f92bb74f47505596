from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer

from pqdns.cli.options import DEFAULT_RUNS, RunArgument, RunsOption
from pqdns.cli.output import SUFFIXES, deliver, deliver_folder
from pqdns.errors import InputError


class Format(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"
    svg = "svg"
    pdf = "pdf"
    png = "png"
    html = "html"
    shotgun = "shotgun"


class Rows(StrEnum):
    cells = "cells"
    queries = "queries"
    exchanges = "exchanges"
    packets = "packets"
    resources = "resources"
    timeline = "timeline"


class Plot(StrEnum):
    auto = "auto"
    bars = "bars"
    cdf = "cdf"
    sweep = "sweep"
    percentiles = "percentiles"
    timeline = "timeline"
    ramp = "ramp"
    who_pays = "who-pays"
    bytes = "bytes"
    attacks = "attacks"


class Size(StrEnum):
    auto = "auto"
    slide = "slide"
    paper = "paper"
    column = "column"


def export(
    reference: RunArgument,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="By default that of FILE's suffix, or CSV."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="In place of stdout. For shotgun, a folder."
        ),
    ] = None,
    rows: Annotated[Rows, typer.Option(help="What each CSV row is.")] = Rows.cells,
    kind: Annotated[Plot, typer.Option("--plot", help="For SVG, PDF, PNG and HTML.")] = Plot.auto,
    size: Annotated[
        Size, typer.Option(help="Lay the plot out for a slide, a paper's width or one column.")
    ] = Size.auto,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS=VALUE", help="Plot only these cells. It can be repeated."),
    ] = None,
    colour: Annotated[
        str | None, typer.Option(metavar="AXIS", help="The axis that the plot's colours show.")
    ] = None,
    runs: RunsOption = DEFAULT_RUNS,
) -> None:
    """Write a stored run as a table, a plot, a report or DNS Shotgun's JSON."""
    from pqdns.report import exports, shotgun
    from pqdns.report.plot_options import View
    from pqdns.runs.reader import open_run
    from pqdns.runs.transfer import find

    stored, view = open_run(find(reference, runs)), View.of(size.value, only or (), colour)
    named = SUFFIXES.get(output.suffix.lower(), "") if output else ""
    form = form or Format.__members__.get(named, Format.csv)
    if form is not Format.shotgun:
        name = cast(exports.Format, form.value)
        deliver(exports.file(stored, name, rows.value, kind.value, view), output)
    elif output is None or rows is not Rows.cells:
        raise InputError(
            "--format shotgun writes a file for each cell: give -o FOLDER, and no --rows"
        )
    else:
        deliver_folder(shotgun.files(stored), output)
