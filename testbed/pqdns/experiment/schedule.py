"""Which cells may be measured at the same time, and in what order.

A cell mostly waits for its links, so several can share the machine. The estimates here decide only
that; no figure comes from them, and each cell still checks that its links kept time.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean

from pqdns.algorithms import Algorithm
from pqdns.scenario.matrix import Cell
from pqdns.scenario.settings import Settings
from pqdns.scenario.units import MICROSECOND, MILLISECOND, SECOND
from pqdns.scenario.workload import Workload
from pqdns.scenario.zones import LEVELS, Level
from pqdns.transports import TRANSPORTS

#: Each takes about 40 MB, and its zones.
MAX_SIDE_BY_SIDE = 64
#: The share of each core that cells side by side may keep busy.
BUDGET = 0.2
#: Below this, a query's time is mostly processing, which any neighbour would disturb.
MIN_SHARED_WAIT = 8 * MILLISECOND
#: Neighbours stretch a query's processing by about `BUDGET`. That may add this share of its wait,
#: or this time if it is more.
MAX_DISTURBED_SHARE, MAX_DISTURBED = 0.02, 500 * MICROSECOND

#: A cell is slow if each of its queries waits this long, and each of its round trips is at
#: least this. Other cells' starting adds milliseconds to it.
SLOW_QUERY, SLOW_ROUND_TRIP = 2 * SECOND, 100 * MILLISECOND

_CPU_PER_EXCHANGE = 1200 * MICROSECOND
_CPU_PER_FRAGMENT = 60 * MICROSECOND
_WAIT_PER_LOSS = 30 * MILLISECOND
_COLD_EXCHANGES = 6
#: Of `BUDGET`. They also run beside cells that would otherwise be alone.
_SLOW_CELLS_SHARE = 0.05
#: SQIsign's, and a guess for a plug-in.
_CPU_PER_SLOW_VERIFICATION = 5 * MILLISECOND
#: Rounded up. The others' verifications are lost in an exchange's cost.
_CPU_PER_SPHINCS_VERIFICATION = MILLISECOND


@dataclass(frozen=True)
class Estimate:
    #: The share of one core that the cell keeps busy.
    load: float
    seconds: float
    alone: bool
    #: How many of a query's exchanges have an answer that one datagram cannot hold.
    large_answers: int = 0
    slow: bool = False
    #: Whether it may keep the cores busy for as long as it lasts.
    heavy: bool = False


def _verification(algorithm: Algorithm) -> int:
    if algorithm.provider in ("sqisign-rs", "plugin"):
        return _CPU_PER_SLOW_VERIFICATION
    if algorithm.name.startswith("sphincs"):
        return _CPU_PER_SPHINCS_VERIFICATION
    return algorithm.verify_ns or 0


def asked_level(workload: Workload) -> Level:
    """Whose server answers the probe. The SLD's own DS is in the TLD."""
    own_ds = (workload.qtype, workload.names) == ("DS", "existing")
    return workload.zone or ("tld" if own_ds else "sld")


def estimate(settings: Settings) -> Estimate:
    workload = settings.workload
    if workload.replays:
        # How long is the traffic's to say. It may load every core.
        seconds = (workload.duration or workload.generated.duration) / SECOND
        return Estimate(1.0, seconds, alone=True, heavy=True)
    level = asked_level(workload)
    client, link = settings.network.link("client"), settings.network.link(level)
    asked = list(map(settings.network.link, LEVELS)) if workload.cache == "cold" else [link]
    signatures = 3 if settings.zones.answers == "full" or workload.names != "existing" else 1
    known = settings.algorithms()
    signers = [known[key.algorithm] for key in settings.keyset(level) if key.signs_data]
    size = 100 + signatures * sum(algorithm.signature_bytes for algorithm in signers)
    fragments = -(-size // min(settings.max_udp_size, link.mtu))
    exchanges = _COLD_EXCHANGES if workload.cache == "cold" else 1
    trips = fragments if TRANSPORTS[settings.transport].sequential else 1

    cpu = exchanges * (_CPU_PER_EXCHANGE + fragments * _CPU_PER_FRAGMENT)
    cpu += exchanges * signatures * sum(map(_verification, signers))
    wait = 2 * client.delay + exchanges * trips * 2 * round(fmean(own.delay for own in asked))
    wait += round(exchanges * size * SECOND / link.bandwidth) if link.bandwidth else 0
    recovery = exchanges * (4 + 2 * fragments) * link.loss * _WAIT_PER_LOSS
    period = cpu + wait + recovery + workload.interval
    seconds, large = workload.queries * period / SECOND, exchanges * (fragments > 1)
    delicate = BUDGET * cpu > max(MAX_DISTURBED_SHARE * wait, MAX_DISTURBED)
    heavy = bool(settings.network.cross_traffic or settings.zones.changing() or settings.costly)
    alone = heavy or delicate or wait < MIN_SHARED_WAIT
    nearest = min(own.delay - own.jitter for own in asked)
    slow = not alone and wait >= SLOW_QUERY and 2 * nearest >= SLOW_ROUND_TRIP
    return Estimate(cpu / period, seconds, alone, large, slow, heavy)


def slow_cells(cells: Sequence[Cell], cores: int, most: int) -> list[Cell]:
    """Those of a round that are measured while its other cells come and go, the longest first."""
    estimates = {cell.id: estimate(cell.settings) for cell in cells}
    slow = [cell for cell in cells if estimates[cell.id].slow]
    if len(slow) == len(cells) or any(own.heavy for own in estimates.values()):
        return []
    slow.sort(key=lambda cell: -estimates[cell.id].seconds)
    loads = accumulate(estimates[cell.id].load for cell in slow[: most // 2])
    return slow[: sum(load <= _SLOW_CELLS_SHARE * BUDGET * cores for load in loads)]


def batches(
    cells: Sequence[Cell], cores: int, most: int | None, seed: int, light: bool = False
) -> list[list[Cell]]:
    """One round, as groups to measure one after another, in an order that `seed` shuffles.

    With `light`, the caller knows that `most` of the cells can share the machine, even in a replay.
    """
    order = random.Random(seed)
    shuffled = order.sample(list(cells), len(cells))
    if light and most:
        count = -(-len(cells) // most)
        return [shuffled[n::count] for n in range(count)]
    estimates = {cell.id: estimate(cell.settings) for cell in cells}
    groups: list[list[Cell]] = [[cell] for cell in shuffled if estimates[cell.id].alone]
    shared = [cell for cell in shuffled if not estimates[cell.id].alone]
    batch: list[Cell] = []
    # A batch lasts as long as its slowest cell, so cells of like length go together.
    for cell in sorted(shared, key=lambda cell: -estimates[cell.id].seconds):
        load = sum(estimates[member.id].load for member in [*batch, cell])
        if not batch or load > BUDGET * cores or len(batch) >= (most or MAX_SIDE_BY_SIDE):
            groups.append(batch := [])
        batch.append(cell)
    order.shuffle(groups)
    return groups
