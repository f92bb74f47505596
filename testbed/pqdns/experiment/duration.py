"""About how long a scenario takes. It is a forecast for the user, and no figure comes from it."""

import math
from collections.abc import Mapping
from functools import cache

from pqdns.algorithms import ALGORITHMS, Algorithm
from pqdns.experiment import schedule
from pqdns.plan.hierarchy import Hierarchy
from pqdns.plan.zones import signer
from pqdns.scenario.matrix import Cell, Scenario
from pqdns.scenario.network import PEERS
from pqdns.scenario.settings import Settings
from pqdns.scenario.units import SECOND
from pqdns.traffic.folder import Summary
from pqdns.transports import TRANSPORTS

#: Starting a cell's nodes, checking its chain and stopping it, which all keep a core busy.
_CELL_CORE_SECONDS = 0.7
_BATCH_SECONDS = 0.3
#: Installing and removing a batch's releases.
_CLUSTER_BATCH_SECONDS = 30.0
#: The link checks and the priming, in round trips of the longest link.
_CHECK_ROUND_TRIPS = 20
#: Most resolvers stop keeping up within this many steps of a ramp.
_RAMP_STEPS = 10
_DOMAIN_SIGNATURES = 10
_COSTLY_SECONDS = 3
#: So few take seconds under any algorithm, and are not worth timing it for.
_FEW_SIGNATURES = 100


def expected_seconds(
    scenario: Scenario, cores: int, imported: Mapping[str, Summary], cluster: int | None = None
) -> float:
    """With its zones already signed, and no query timing out.

    `imported` has traffic by its reference, and `cluster` is how many cells a cluster runs at once.
    """

    def seconds(batch: list[Cell]) -> tuple[float, float]:
        """To make it ready, and then to measure it."""
        ready = _CLUSTER_BATCH_SECONDS if cluster else _BATCH_SECONDS
        ready += _CELL_CORE_SECONDS * math.ceil(len(batch) / cores)
        return ready, max(_waiting(cell.settings, imported) for cell in batch)

    slow = [] if cluster else schedule.slow_cells(scenario.cells, cores, schedule.MAX_SIDE_BY_SIDE)
    rest = [cell for cell in scenario.cells if cell not in slow]
    others = sum(sum(seconds(batch)) for batch in schedule.batches(rest, cores, cluster, seed=1))
    ready, waiting = seconds(slow) if slow else (0, 0)
    return (ready + max(waiting, others)) * scenario.study.rounds


def _waiting(settings: Settings, imported: Mapping[str, Summary]) -> float:
    workload = settings.workload
    delay = max(settings.network.link(peer).delay for peer in PEERS)
    checks = _CHECK_ROUND_TRIPS * 2 * delay / SECOND
    checks += _COSTLY_SECONDS + settings.costly.duration / SECOND if settings.costly else 0
    if not workload.replays:
        estimate = schedule.estimate(settings)
        trips = estimate.large_answers * (TRANSPORTS[settings.transport].round_trips - 1)
        round_trip = 2 * settings.network.link(schedule.asked_level(workload)).delay / SECOND
        return checks + estimate.seconds + workload.queries * trips * round_trip
    if workload.ramp:
        return checks + _RAMP_STEPS * workload.ramp.step / SECOND
    own, generated = imported.get(workload.traffic or ""), workload.generated
    length = (own.duration_ns if own else generated.duration) / SECOND
    if workload.rate and workload.duration:
        return checks + workload.duration / SECOND
    if workload.rate:
        return checks + (own.queries if own else generated.rate * length) / workload.rate
    return checks + min(length / workload.speed, (workload.duration or math.inf) / SECOND)


def signing_seconds(
    scenario: Scenario, cores: int, imported: Mapping[str, Summary], zones: Mapping[str, Hierarchy]
) -> float:
    """With nothing cached, at this machine's rates. `zones` is by cell, for those that have any."""
    seconds: dict[tuple[object, ...], float] = {}
    for cell in scenario.cells:
        settings, workload = cell.settings, cell.settings.workload
        # What is signed, at which level, and how many zones and signatures that is.
        own = zones[cell.id].zones.items() if cell.id in zones else ()
        parts = [(str(zone.file), level, 1, zone.signatures) for level, zone in own]
        if workload.replays:
            traffic = imported.get(workload.traffic or "") or workload.generated
            share = settings.zones.signed_share
            domains = round(traffic.domains * (1 if share is None else share))
            parts.append(
                (f"{workload.traffic} {domains}", "sld", domains, domains * _DOMAIN_SIGNATURES)
            )
        known = settings.algorithms()
        for source, level, count, signatures in parts:
            keys, denial = settings.keyset(level), settings.zones.at(level).denial
            if signatures > _FEW_SIGNATURES:
                seconds[source, denial, settings.seed, *keys] = sum(
                    count * _cpu_seconds(known[key.algorithm], "keygen")
                    + signatures * key.signs_data * _cpu_seconds(known[key.algorithm], "sign")
                    + count * ladder_seconds(known[key.algorithm])
                    for key in keys
                )
    return sum(seconds.values()) / cores


def ladder_seconds(algorithm: Algorithm) -> float:
    """Each key signs one ladder, however few RRsets its zone has."""
    return _cpu_seconds(ALGORITHMS[algorithm.ladders_by], "sign") if algorithm.ladders_by else 0.0


@cache
def _cpu_seconds(algorithm: Algorithm, operation: str) -> float:
    if algorithm.modelled:
        return 0.0
    sample = signer.bench(algorithm, [operation], seconds=0.02, seed=1)[operation]
    return float(sample["cpuSeconds"] / sample["count"])
