"""What `pqdns report` finds."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from pqdns.errors import InputError, describe
from pqdns.plan.trust import Protection
from pqdns.runs.records import Environment, Record, Status
from pqdns.studies.report.evidence import Search
from pqdns.studies.report.limits import ReportLimits
from pqdns.studies.report.ranking import Recommendation, rank
from pqdns.studies.sizes.results import Row, Sizes

#: Which answers need TCP: none, only the keys, the worst ordinary case too, some typical ones, or
#: most. `unsendable` is worse: some answer fits no message.
NeedsTcp = Literal["none", "keys", "worst-case", "some", "most", "unsendable"]


class Cost(Record):
    #: On one core. A modelled algorithm has no signing to time.
    signatures_per_second: float | None = None
    #: The zone's signatures divided by that rate.
    signing_cpu_seconds: float | None = None
    #: Of all the zone's signatures together.
    signature_bytes: int
    #: Of the signed zone file, alone and during a rollover, and of a server that has loaded it.
    #: Each is measured with ECDSA P-256, and has the difference in keys and signatures added.
    zone_bytes: int | None = None
    rollover_zone_bytes: int | None = None
    memory_bytes: int | None = None
    #: Like all that follow, unknown for an algorithm of the zone's that pqdns does not have.
    verifications_per_second: float | None = None
    #: To validate an average answer: the traffic's, or else the zone's.
    answer_cpu_ms: float | None = None
    #: Hageman's model of a resolver at its peak, if every zone used this algorithm.
    resolver_cores: float | None = None
    resolver_tipping_point: float | None = None


class Wait(Record):
    status: Status
    reason: str | None
    notes: list[str]
    lookups: int
    failed: int
    #: Unknown unless the status is `ok`.
    median_ms: float | None
    #: Less that of today's algorithm.
    added_ms: float | None
    round_trips: float | None
    #: Of the exchanges, those that left the named transport for ordinary TCP.
    fallback_share: float | None


class Verdict(Record):
    algorithm: str
    label: str
    modelled: bool
    post_quantum: bool
    #: Once the zones above it are post-quantum too.
    protection: Protection
    security_level: int | None
    status: str
    needs_tcp: NeedsTcp
    sizes: Row
    #: Double-signed with today's algorithm, which itself has none.
    rollover: Row | None
    cost: Cost
    #: With nothing cached, and with the zone's keys and delegation cached.
    first_visit: Wait | None
    later_visit: Wait | None


class Report(Record):
    #: What was surveyed. Its rows are with each algorithm, below.
    survey: Sizes
    current: str
    #: Whether today's algorithm, keys and denial are all those of a signed zone file.
    as_signed: bool
    denial: str
    keys: str
    delay_ms: float
    transport: str
    cpu: str | None
    algorithms: list[Verdict]
    #: Release 0.1.0 had none of these.
    created: datetime | None = None
    environment: Environment | None = None
    #: What repeats it, but for the limits.
    command: list[str] | None = None
    search: Search | None = None
    recommendation: Recommendation | None = None

    @property
    def sound(self) -> bool:
        waits = (w for v in self.algorithms for w in (v.first_visit, v.later_visit) if w)
        cells = self.search.cells if self.search else []
        measured = not cells or any(cell.status == "ok" for cell in cells)
        return measured and all(wait.status in ("ok", "unsupported") for wait in waits)


def ranked(report: Report, limits: ReportLimits) -> Report:
    assert report.search
    return report.model_copy(update={"recommendation": rank(report.search, limits)})


def _is_whole(report: Report, search: Search) -> bool:
    algorithms = {verdict.algorithm for verdict in report.algorithms}
    by_id = {candidate.id: candidate for candidate in search.candidates}
    measured = [candidate for candidate in search.candidates if candidate.felt]
    return (
        all([report.created, report.environment, report.recommendation, search.today in by_id])
        and all(candidate.algorithm in algorithms for candidate in search.candidates)
        and all(own.load and own.load.mbit_per_second > 0 for own in measured)
        and (not measured or by_id[search.today] in measured)
    )


def stored(file: Path) -> tuple[Report, Search]:
    """From its JSON."""
    try:
        report = Report.model_validate_json(file.read_bytes())
    except OSError as error:
        raise InputError(describe(error)) from None
    except ValidationError:
        report = None
    if not (report and report.search and _is_whole(report, report.search)):
        raise InputError(
            f"{file.name} is not the JSON of a report with a recommendation; make a new report"
        )
    return report, report.search
