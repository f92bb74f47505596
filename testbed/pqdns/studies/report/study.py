"""Puts sizes, speeds, the capacity model and timed look-ups together for one zone."""

from pqdns.algorithms import Algorithm
from pqdns.analysis.result import CellResult
from pqdns.plan.hierarchy import about
from pqdns.runs import environment
from pqdns.scenario.units import MILLISECOND
from pqdns.studies import sizes
from pqdns.studies.bench_rates import Rates, rates
from pqdns.studies.capacity.model import PEAK_QUERIES, PROFILES
from pqdns.studies.report import lookups
from pqdns.studies.report.options import Options
from pqdns.studies.report.results import Cost, Report, Verdict, Wait
from pqdns.studies.sizes.options import Inputs
from pqdns.studies.sizes.results import Row
from pqdns.studies.sizes.study import measured
from pqdns.zones import outline
from pqdns.zones.cache import ZoneCache, default_folder
from pqdns.zones.signer import Progress, silent

PROFILE = "ams"


def measure(options: Options, progress: Progress = silent) -> Report:
    current = options.named(options.current)
    algorithms = list(dict.fromkeys([current, *options.chosen()]))
    asked = options.model_dump(include=set(Inputs.model_fields)) | {
        "algorithm": [algorithm.name for algorithm in algorithms],
        "denial": [options.denial],
        "keys": [options.keys, "double"],
        "doubleWith": current.name,
    }
    found = measured(sizes.Options.model_validate(asked), progress)
    rows = {(row.algorithm, row.keys == "double"): row for row in found.sizes.rows}

    cells: dict[tuple[str, str], CellResult] = {}
    if options.lookups:
        text = found.surveys[options.denial].excerpt.read_text()
        zone = outline.of_text(text, found.sizes.origin, ZoneCache(default_folder()))
        with about("cannot time look-ups (0 leaves them out)"):
            cells = lookups.timed(lookups.scenario(options, zone, algorithms), progress)
    timing = progress("Timing signing and verification")
    speeds = rates(algorithms, rounds=3, operations=("sign", "verify"), on_progress=timing)

    def wait(algorithm: Algorithm, cache: str) -> Wait | None:
        cell = cells.get((algorithm.name, cache))
        return _wait(cell, cells[current.name, cache]) if cell else None

    signatures = found.sizes.signed_rrsets[options.denial]
    return Report(
        survey=found.sizes.model_copy(update={"rows": []}),
        current=current.name,
        denial=options.denial,
        keys=options.keys,
        delay_ms=options.delay / MILLISECOND,
        transport=options.transport,
        cpu=environment.describe().cpu,
        algorithms=[
            Verdict(
                algorithm=algorithm.name,
                label=algorithm.label,
                modelled=algorithm.modelled,
                post_quantum=algorithm.post_quantum,
                security_level=algorithm.security_level,
                status=algorithm.status,
                sizes=rows[algorithm.name, False],
                rollover=rows.get((algorithm.name, True)),
                cost=_cost(algorithm, speed, rows[algorithm.name, False], signatures),
                first_visit=wait(algorithm, "cold"),
                later_visit=wait(algorithm, "primed"),
            )
            for algorithm, speed in zip(algorithms, speeds, strict=True)
        ],
    )


def _cost(algorithm: Algorithm, speed: Rates, row: Row, signatures: int) -> Cost:
    assert speed.verify
    signing, verifying = speed.sign and speed.sign.per_second, speed.verify.per_second
    resolver = PROFILES[PROFILE].model.with_signed_responses(1)
    return Cost(
        signatures_per_second=signing,
        signing_cpu_seconds=signing and signatures / signing,
        signature_bytes=signatures * algorithm.signature_bytes,
        verifications_per_second=verifying,
        answer_cpu_ms=1000 * (row.traffic or row.zone).mean_signed_rrsets / verifying,
        resolver_cores=resolver.predict(PEAK_QUERIES) / verifying,
        resolver_tipping_point=resolver.tipping_point(verifying),
    )


def _wait(cell: CellResult, baseline: CellResult) -> Wait:
    own, base = (c.latency_ms.p50 if c.status == "ok" else None for c in (cell, baseline))
    return Wait(
        status=cell.status,
        reason=cell.reason,
        notes=cell.notes,
        lookups=cell.queries,
        failed=cell.failed,
        median_ms=own,
        added_ms=None if own is None or base is None else own - base,
        round_trips=None if own is None else cell.upstream.round_trips,
    )
