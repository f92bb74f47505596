"""Cells beside a baseline: their counterparts in the first run, or one cell of a single run."""

from itertools import chain
from typing import Any

from pqdns.analysis.latency import TIMES, Time
from pqdns.analysis.result import CellResult, Result, result_of
from pqdns.analysis.statistics import Interval, difference_interval
from pqdns.analysis.sweeps import axes
from pqdns.errors import InputError, unknown
from pqdns.runs.reader import Run
from pqdns.runs.records import CellEntry, Record
from pqdns.scenario.keys import flatten


class Difference(Record):
    #: This cell's figure less the baseline's.
    difference_ms: float | None = None
    ci95: Interval | None = None
    ratio: float | None = None


class Change(Record):
    run: str
    cell: str
    baseline_run: str
    baseline_cell: str
    #: For each figure of time. `missP50` is the median of the queries that missed the cache.
    times: dict[Time, Difference]
    #: These three are `times.p50`. In a replay that median is often a cache hit's.
    difference_ms: float | None
    ci95: Interval | None
    ratio: float | None
    #: Each setting that is not the baseline's: the baseline's value, then this cell's.
    settings: dict[str, tuple[Any, Any]]


class Comparison(Record):
    runs: list[Result]
    changes: list[Change]
    #: What differs between the machines or their software: a value for each run.
    environment: dict[str, list[Any]]
    #: Likewise for what is set for a whole run: `rounds` and `backend`.
    setup: dict[str, list[Any]]


def compare(runs: list[Run], baseline: str | None = None) -> Comparison:
    """With `baseline`, the id of a cell in the first run, every cell is set against that one."""
    results = [result_of(run) for run in runs]
    resolved = [{c.id: _made_of(c) for c in run.manifest.cells} for run in runs]
    first = {cell.id: cell for cell in results[0].cells}
    if baseline is not None and baseline not in first:
        raise InputError("--baseline: " + unknown("cell", baseline, first))
    if baseline is None and (len(runs) == 1 or len(first) == 1):
        baseline = _usual_baseline(results[0].cells)

    # Two scenarios may reach one cell by different axes, and so under different ids.
    alike = {_key(resolved[0][cell]): cell for cell in reversed(first)}
    changes = []
    for index, result in enumerate(results):
        along = _counterparts(results[0].cells, result.cells, resolved[index])
        for cell in result.cells:
            ours = resolved[index][cell.id]
            twin = cell.id if cell.id in first else alike.get(_key(ours), along.get(cell.id, ""))
            base = first.get(baseline or twin)
            if base is None or base is cell:
                continue
            theirs = resolved[0][base.id]
            differing = [key for key in theirs | ours if _meant(theirs, key) != _meant(ours, key)]
            settings = {key: (theirs.get(key), ours.get(key)) for key in differing}
            changes.append(_change(result, cell, results[0], base, settings))

    machines = [flatten(run.manifest.environment.model_dump()) for run in runs]
    setups = [{"rounds": run.manifest.rounds, "backend": run.manifest.backend} for run in runs]
    return Comparison(
        runs=results, changes=changes, environment=_differing(machines), setup=_differing(setups)
    )


def _differing(by_run: list[dict[str, Any]]) -> dict[str, list[Any]]:
    values = {key: [own.get(key) for own in by_run] for key in chain(*by_run)}
    return {key: each for key, each in values.items() if len(set(each)) > 1}


def _usual_baseline(cells: list[CellResult]) -> str | None:
    """The first that has a time. A sound cell has none if all its queries failed."""
    sound = [cell for cell in cells if cell.status == "ok"]
    timed = [cell for cell in sound if cell.latency_ms.mean is not None]
    return next((cell.id for cell in timed + sound), None)


def _counterparts(
    first: list[CellResult], cells: list[CellResult], resolved: dict[str, dict[str, Any]]
) -> dict[str, str]:
    """Pairs cells by the axes that tell the first run's apart, less those with no value in common.

    So `--set transport=arrf` is set against the run that it was changed from, cell by cell.
    """

    def ours(cell: CellResult, axis: str) -> str:
        return repr(cell.settings.get(axis, resolved[cell.id].get(axis)))

    def theirs(cell: CellResult, axis: str) -> str:
        return repr(cell.settings.get(axis))

    shared = [
        axis
        for axis in axes(first)
        if len(values := {theirs(cell, axis) for cell in first}) > 1
        and any(ours(cell, axis) in values for cell in cells)
    ]
    if not shared and set(axes(first)) != set(axes(cells)):
        return {}
    groups: dict[tuple[str, ...], list[CellResult]] = {}
    for cell in first:
        groups.setdefault(tuple(theirs(cell, axis) for axis in shared), []).append(cell)
    return {
        cell.id: _usual_baseline(group) or group[0].id
        for cell in cells
        if (group := groups.get(tuple(ours(cell, axis) for axis in shared)))
    }


def _made_of(cell: CellEntry) -> dict[str, Any]:
    """With each input's content, so that a file edited under one name shows as a difference."""
    content = {f"zones.{level}.content": zone.input for level, zone in cell.zones.items()}
    content["workload.traffic.content"] = cell.traffic.digest[:16] if cell.traffic else None
    content["network.profile.content"] = cell.paths_input
    content["plugin.content"] = cell.plugin_sha256 and cell.plugin_sha256[:16]
    # Only traffic is spread over them, and their defaults have changed.
    unused = {} if cell.traffic else dict.fromkeys(("zones.servers", "zones.tldServers"))
    return flatten(cell.resolved) | content | unused


def _meant(settings: dict[str, Any], key: str) -> Any:
    """A resolver that can run `tcp-reuse` does so as shipped, and that was once the default."""
    value = settings.get(key)
    return "native" if (key, value) == ("transport", "tcp-reuse") else value


def _key(settings: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    """Equal for settings that do not differ. `200` is `200.0`, and an absent key a null one."""
    given = ((key, _meant(settings, key)) for key, value in settings.items() if value is not None)
    return frozenset((key, repr(v) if isinstance(v, list) else v) for key, v in given)


def _change(
    run: Result,
    cell: CellResult,
    base_run: Result,
    base: CellResult,
    settings: dict[str, tuple[Any, Any]],
) -> Change:
    times = {time: _difference(cell, base, time) for time in TIMES}
    return Change(
        run=run.id,
        cell=cell.id,
        baseline_run=base_run.id,
        baseline_cell=base.id,
        times=times,
        **dict(times["p50"]),
        settings=settings,
    )


def _difference(cell: CellResult, base: CellResult, time: Time) -> Difference:
    ours, theirs = cell.ms(time), base.ms(time)
    if ours is None or not theirs:
        return Difference()
    difference = round(ours - theirs, 4)
    interval = difference_interval(difference, cell.round_times_ms[time], base.round_times_ms[time])
    return Difference(
        difference_ms=difference,
        ci95=interval and (round(interval[0], 4), round(interval[1], 4)),
        ratio=round(ours / theirs, 4),
    )
