"""The results that come with pqdns: real runs of shipped scenarios, packed by ci/results.py."""

import tarfile
from functools import cache
from pathlib import Path

from pqdns.errors import InputError, unknown
from pqdns.runs.records import Manifest
from pqdns.scenario.inputs import BUILTIN, SHIPPED

FOLDER = SHIPPED / "results"
SUFFIX = ".tar.gz"
FEW_PACKETS = (
    "a shipped result keeps the packets of only its median, slowest, fastest and first failed "
    "queries; run it again to get them all"
)


def archives() -> dict[str, Path]:
    """By id, which is `builtin:NAME`."""
    found = sorted(FOLDER.glob(f"*{SUFFIX}"))
    return {BUILTIN + file.name.removesuffix(SUFFIX): file for file in found}


def is_named(reference: str) -> bool:
    return reference.startswith(BUILTIN)


def archive(reference: str) -> Path:
    if reference not in (known := archives()):
        raise InputError(unknown("shipped result", reference, known))
    return known[reference]


def require_whole(run: Manifest, table: str) -> None:
    """For what takes a table to be all that was measured."""
    if table == "packets" and run.shipped:
        raise InputError(FEW_PACKETS)


@cache
def manifest(file: Path) -> Manifest:
    """It is packed first, so the rest need not be read."""
    with tarfile.open(file, "r|gz") as members:
        first = members.extractfile(next(iter(members)))
        return Manifest.model_validate_json(first.read() if first else b"")
