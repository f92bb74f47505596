"""What validation adds to a look-up in Knot Resolver, with every answer in one datagram."""

from pathlib import Path
from statistics import mean

from pqdns.algorithms import UNSIGNED
from pqdns.analysis import notes
from pqdns.analysis.load import validations
from pqdns.analysis.result import CellResult, result_of
from pqdns.analysis.statistics import Interval, difference_interval
from pqdns.backends.kubernetes.resource import in_platform_pod
from pqdns.runs.reader import Run
from pqdns.runs.records import Record, Status
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.units import MICROSECOND, MILLISECOND
from pqdns.studies.bench.options import Options


class Added(Record):
    """Over the unsigned zone's figure."""

    ms: float
    ci95: Interval | None


class ResolverCost(Record):
    #: `none` is the unsigned zone.
    algorithm: str
    modelled: bool
    status: Status
    reason: str | None
    queries: int
    validated: int | None
    failed: int
    answer_bytes: int | None
    #: Whether other work kept the programs from a core for long enough to show in the times.
    busy: bool = False
    median_ms: float | None = None
    added_time: Added | None = None
    #: The resolver's, for each query.
    cpu_ms: float | None = None
    added_cpu: Added | None = None
    #: The CPU time of one verification inside the resolver. Classical ones are GnuTLS's.
    verify_us: float | None = None


def scenario(options: Options) -> Scenario:
    document = options.model_dump(include={"modelled", "plugin"}, exclude_none=True) | {
        "name": "bench",
        "rounds": options.rounds,
        "transport": "udp",
        # A pod's interface has no such MTU, so there a datagram travels as IP fragments.
        "network": {} if in_platform_pod() else {"mtu": 65535},
        "workload": {"queries": options.queries},
        "matrix": {"algorithm": [UNSIGNED, *(algorithm.name for algorithm in options.chosen())]},
    }
    return from_document(document, Path())


def costs(run: Run) -> list[ResolverCost]:
    cells = result_of(run).cells
    return [_cost(run, cell, cells[0]) for cell in cells]


def _cost(run: Run, cell: CellResult, unsigned: CellResult) -> ResolverCost:
    cost = ResolverCost(
        algorithm=cell.settings["algorithm"],
        modelled=bool(cell.modelled),
        status=cell.status,
        reason=cell.reason,
        queries=cell.queries,
        validated=cell.validated,
        failed=cell.failed,
        answer_bytes=cell.answer_bytes,
    )
    if cell.status != "ok" or cell.latency_ms.p50 is None:
        return cost
    if cell.upstream.tcp_share:
        cost.status, cost.reason = "invalid", "some answers came over TCP"
        return cost
    cost.busy = notes.BUSY in cell.notes
    cost.median_ms, cpu = cell.latency_ms.p50, _cpu_ms(run, cell)
    cost.cpu_ms = mean(cpu)
    counts = validations(run.trials[cell.id]) or []
    if total := sum(count.good + count.failed for count in counts):
        cost.verify_us = sum(count.nanoseconds for count in counts) / total / MICROSECOND
    if cell is not unsigned and unsigned.latency_ms.p50 is not None:
        time = cost.median_ms - unsigned.latency_ms.p50
        cost.added_time = _added(time, cell.round_medians_ms, unsigned.round_medians_ms)
        base = _cpu_ms(run, unsigned)
        cost.added_cpu = _added(cost.cpu_ms - mean(base), cpu, base)
    return cost


def _added(difference: float, own: list[float], base: list[float]) -> Added:
    return Added(ms=difference, ci95=difference_interval(difference, own, base))


def _cpu_ms(run: Run, cell: CellResult) -> list[float]:
    queries = cell.queries / cell.rounds
    return [trial.usage["resolver"].cpu_ns / MILLISECOND / queries for trial in run.trials[cell.id]]
