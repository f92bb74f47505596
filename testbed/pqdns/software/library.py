"""pqdns's preloaded library, which teaches a resolver the algorithms and counts what it checks."""

import struct
from typing import NamedTuple

from pqdns import native
from pqdns.host import SCRATCH, Host
from pqdns.software.drivers import ResolverSetup

_COUNTS = "validations"


class Tally(NamedTuple):
    """The counts for one algorithm number."""

    good: int = 0
    failed: int = 0
    nanoseconds: int = 0


def environment(host: Host, setup: ResolverSetup) -> dict[str, str]:
    return {
        "LD_PRELOAD": host.link("shim.so", native.path(native.SHIM)),
        "PQDNS_ALGORITHMS": ",".join(f"{n}={name}" for n, name in setup.algorithms.items()),
        "PQDNS_DEFINITIONS": setup.definitions,
        # A resolver may change its directory before it validates anything.
        "PQDNS_VALIDATIONS": str(host.folder / SCRATCH / _COUNTS),
    }


def tallies(host: Host) -> dict[int, Tally] | None:
    """By algorithm number. None if the resolver runs without the library."""
    if not (file := host.scratch / _COUNTS).exists():
        return None
    slots = enumerate(Tally(*slot) for slot in struct.iter_unpack("<3Q", file.read_bytes()))
    return {number: tally for number, tally in slots if any(tally)}
