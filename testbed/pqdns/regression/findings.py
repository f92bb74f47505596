"""What the gate reports: a finding for each cell and measure."""

from typing import Literal

from pqdns.analysis.statistics import Interval
from pqdns.runs.records import Record

Measure = Literal[
    "status",
    "answered",
    "validated",
    "verified",
    "fallbacks",
    "roundTrips",
    "bytes",
    "time",
    "meanTime",
    "p95Time",
    "p99Time",
    "missTime",
    "missP95Time",
    "resolverCpu",
    "serverCpu",
    "verification",
    "highestRate",
]
#: `unsure` is past the tolerance, but by no more than chance would explain. Only `worse` fails.
Verdict = Literal["same", "better", "worse", "unsure", "skipped"]


class Finding(Record):
    cell: str
    measure: Measure
    verdict: Verdict
    baseline: float | None = None
    value: float | None = None
    ratio: float | None = None
    #: Of the ratio, allowing for the number of tests.
    ci: Interval | None = None
    detail: str = ""


class Judgement(Record):
    baseline_run: str
    run: str
    passed: bool
    findings: list[Finding]
    #: What a reader must know: settings and machines that differ, and cells that are new.
    notes: list[str]
