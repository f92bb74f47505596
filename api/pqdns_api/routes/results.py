"""A run's figures, reduced for plotting, and runs beside one another."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field, ValidationError

from pqdns.analysis import comparison, sweeps
from pqdns.analysis.by_server import ByServer, by_server
from pqdns.analysis.distribution import Distribution, distribution
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import exports, latex
from pqdns.report.plot_options import Picture, Plot, Size, View
from pqdns.report.rows import Table
from pqdns.runs import shipped
from pqdns.runs.reader import Run
from pqdns.runs.records import Record, Shipped
from pqdns.scenario.problems import Problems, from_validation
from pqdns_api import bodies, downloads
from pqdns_api.config import LIMITS
from pqdns_api.service import Served, Service

router = APIRouter(prefix="/api", tags=["results"])

RunIds = Annotated[list[str], Query(min_length=1, max_length=LIMITS.compared_runs)]
Baseline = Annotated[str | None, Query(description="A cell of the first run.")]


class ShippedRun(Record):
    id: str
    name: str
    description: str
    rounds: int
    cells: int
    shipped: Shipped


class TextTable(Record):
    title: str
    #: A last one that is `note` is repeated in each part of a wide table.
    headers: Annotated[list[str], Field(min_length=1, max_length=200)]
    #: How many columns, from the left, name the row.
    text_columns: Annotated[int, Field(ge=0, le=200)]
    rows: list[list[str]]
    notes: list[str]


@router.get("/runs/{id}/distributions")
def get_distributions(service: Served, id: str) -> dict[str, Distribution]:
    """By cell: a few hundred points, for a CDF or a log-percentile plot."""
    with service.library.reading(id) as run:
        return {cell: distribution(run, cell) for cell, trials in run.trials.items() if trials}


@router.get("/runs/{id}/by-server")
def get_by_server(service: Served, id: str) -> dict[str, ByServer]:
    """For each replay's cell, its cache misses by their server's popularity and distance."""
    with service.library.reading(id) as run:
        return {cell: found for cell in run.trials if (found := by_server(run, cell))}


@router.get("/runs/{id}/sweeps")
def get_sweeps(service: Served, id: str) -> list[sweeps.Sweep]:
    """One for each matrix axis of numbers, the longest first."""
    with service.library.reading(id) as run:
        return sweeps.sweeps(result_of(run))


@router.get("/runs/{id}/export", response_class=Response, responses=downloads.FILE)
def export_run(
    service: Served,
    id: str,
    form: Annotated[Literal[exports.Format, Picture], Query(alias="format")] = "csv",
    rows: exports.Rows = "cells",
    plot: Plot = "auto",
    size: Size = "auto",
    only: Annotated[tuple[str, ...], Query(description="AXIS=VALUE: plot only these cells.")] = (),
    colour: Annotated[str | None, Query(description="The axis that colour shows.")] = None,
) -> Response:
    """What `pqdns export` writes."""
    view = View.of(size, only, colour)
    with service.library.reading(id) as run, downloads.PLOTTING:
        chosen = (part for part in (rows, plot, size) if part not in ("cells", "auto"))
        stem = downloads.stem(run.manifest.id, *chosen, *only, colour and f"by {colour}")
        return downloads.exported(exports.file(run, form, rows, plot, view), stem, form)


@router.get("/shipped")
def list_shipped() -> list[ShippedRun]:
    """The results that come with pqdns. Each opens as a run, but is not listed among them."""
    return [
        ShippedRun(**dict(manifest) | {"cells": len(manifest.cells)})
        for manifest in map(shipped.manifest, shipped.archives().values())
    ]


@router.post(
    "/latex",
    response_class=Response,
    responses=downloads.FILE,
    openapi_extra=bodies.json_body(TextTable.model_json_schema()),
)
def table_as_latex(document: bodies.DocumentBody) -> Response:
    """Any table, laid out as `pqdns export --format latex` does it."""
    try:
        given = TextTable.model_validate(document)
    except ValidationError as error:
        raise Problems(from_validation(error)) from None
    if any(len(row) != len(given.headers) for row in given.rows):
        raise InputError("rows: each must have a value for each of the headers")
    table = Table(given.title, given.headers, given.text_columns, given.rows, notes=given.notes)
    return downloads.exported(latex.of_table(table), "table", "latex")


@contextmanager
def _opened(service: Service, ids: list[str]) -> Iterator[list[Run]]:
    with ExitStack() as stack:
        yield [stack.enter_context(service.library.reading(run_id)) for run_id in ids]


@router.get("/compare")
def compare_runs(service: Served, run: RunIds, baseline: Baseline = None) -> comparison.Comparison:
    """What `pqdns compare --json` prints."""
    with _opened(service, run) as runs:
        if baseline is not None and not runs[0].trials.get(baseline):
            raise InputError("baseline: the first run has no finished cell with that id")
        return comparison.compare(runs, baseline)


@router.get("/compare/export", response_class=Response, responses=downloads.FILE)
def export_comparison(
    service: Served,
    run: RunIds,
    baseline: Baseline = None,
    form: Annotated[exports.TableFormat, Query(alias="format")] = "csv",
) -> Response:
    compared = compare_runs(service, run, baseline)
    stem = downloads.stem("comparison", *run, baseline)
    return downloads.exported(exports.of_comparison(compared, form), stem, form)
