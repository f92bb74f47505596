"""Finds or makes the traffic that a scenario names."""

import hashlib
import json
import os
import shlex
from pathlib import Path

from pqdns import files, jobs, native
from pqdns.errors import InputError, unknown
from pqdns.files import digest
from pqdns.scenario.base import fold
from pqdns.scenario.inputs import BUILTIN, STORE, stored_file
from pqdns.scenario.workload import DEFAULT_TRAFFIC, Generated, Workload
from pqdns.traffic import packing
from pqdns.traffic.cache import cached
from pqdns.traffic.folder import FILES, SUMMARY, Traffic, record_digests

GENERATED = ("zipf", "random-subdomains", "hosts")


def traffic_of(workload: Workload, seed: int, folder: Path) -> Traffic:
    """`folder` is the scenario file's."""
    reference = workload.traffic or DEFAULT_TRAFFIC
    if reference.startswith(BUILTIN):
        return _generated(builtin_kind(reference), workload.generated, seed)
    if reference.startswith(STORE):
        return packing.unpacked(stored_file(reference))
    return at_path(folder / os.path.expanduser(reference))  # noqa: PTH111 (never raises)


def builtin_kind(reference: str) -> str:
    name = reference.removeprefix(BUILTIN)
    if fold(name) not in GENERATED:
        raise InputError(unknown("built-in traffic", name, GENERATED))
    return fold(name)


def at_path(path: Path) -> Traffic:
    if os.path.isdir(path):  # noqa: PTH112 (never raises)
        files.sweep(path)
        return Traffic.open(path)
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        hint = f"did you mean {BUILTIN}{path.name}?" if path.name in GENERATED else None
        raise InputError(
            f"{path}: no such folder ({hint or 'paths are relative to the scenario file'})"
        )
    if path.name in FILES and path.with_name(SUMMARY).exists():
        raise InputError(f"{path} is one file of a traffic folder; give the folder, {path.parent}")
    raise InputError(
        f"{path} is a file, not imported traffic; "
        f"run `pqdns import {shlex.quote(str(path))} -o DIR`, and give DIR"
    )


def _generated(kind: str, settings: Generated, seed: int) -> Traffic:
    job = {
        "kind": kind,
        "seed": seed % 2**64,
        "domains": settings.domains,
        "clients": settings.clients,
        "rate": settings.rate,
        "durationNs": settings.duration,
        "exponent": settings.exponent,
    }

    def generate(folder: Path) -> None:
        jobs.call(native.TRAFFIC, "generate", job | {"output": str(folder)})
        record_digests(folder)

    recipe = json.dumps([digest(native.require(native.TRAFFIC)), job])
    return cached(hashlib.sha256(recipe.encode()).hexdigest(), generate)
