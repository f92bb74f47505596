"""Tells the load generator when to send a traffic's queries."""

from pathlib import Path

from pqdns import jobs, native
from pqdns.scenario.workload import Workload


def timed(
    pellet: Path,
    workload: Workload,
    seed: int,
    rate: float | None = None,
    duration: int | None = None,
    skip: int = 0,
) -> jobs.Job:
    timing = {
        "speed": workload.speed,
        "copies": workload.copies,
        "rate": rate or workload.rate,
        "durationNs": duration or workload.duration,
        "skip": skip,
        "seed": seed,
    }
    return {"pellet": str(pellet.absolute()), "timing": timing}


def check(pellet: Path, workload: Workload, seed: int) -> None:
    """Refuses more than a round can hold. Of a ramp, only the first step is sure to be sent."""
    first_step = (workload.ramp.start, workload.ramp.step) if workload.ramp else (None, None)
    jobs.call(native.LOAD, "schedule", timed(pellet, workload, seed, *first_step))
