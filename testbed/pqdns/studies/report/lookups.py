"""Times real look-ups in the operator's zone, through an ordinary run."""

from pathlib import Path
from typing import Any

from pqdns.algorithms import MODELLED
from pqdns.analysis.result import CellResult, result_of
from pqdns.plan.zones import names
from pqdns.plan.zones.outline import Outline
from pqdns.plan.zones.signer import Progress
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.zones import Level
from pqdns.studies.report.options import Options
from pqdns.studies.signing import Signing, timed_as
from pqdns.studies.temporary_run import temporary_run

#: The zones above and below, so that only the operator's own choice shows.
OTHER_ZONES = "ecdsa-p256"
USUAL_COUNT = 5


def level_of(origin: str) -> Level:
    return (
        "root" if origin == names.ROOT else "tld" if names.parent(origin) == names.ROOT else "sld"
    )


def settings_of(options: Options, signing: Signing, level: Level) -> dict[str, Any]:
    """A scenario has one model, so the largest sizes stand for each algorithm that pqdns lacks."""
    known = {algorithm: timed_as(algorithm) for algorithm in signing.algorithms}
    keyset = [
        key.model_dump() | {"algorithm": own.name if (own := known[algorithm]) else MODELLED}
        for algorithm, key in signing.keys
    ]
    used = {key["algorithm"] for key in keyset}
    defined = options.model_dump(include=used & {"modelled", "plugin"})
    if lacking := [algorithm for algorithm, own in known.items() if not own]:
        defined[MODELLED] = {
            "publicKeyBytes": max(algorithm.public_key_bytes for algorithm in lacking),
            "signatureBytes": max(algorithm.signature_bytes for algorithm in lacking),
            "verifyTime": "0s",
        }
    return {f"zones.{level}.keyset": keyset} | defined


def _scenario(options: Options, zone: Outline, denial: str, keys: list[dict[str, Any]]) -> Scenario:
    level = level_of(zone.origin)
    hosts = (
        owner
        for name, owner in zone.owners.items()
        if owner.authoritative and name not in zone.name_servers and not name.startswith("*.")
    )
    addressed = level != "sld" or any("A" in owner.types for owner in hosts)
    own = {"file": str(zone.file), "origin": zone.origin}
    document: dict[str, Any] = {
        "name": "report",
        "algorithm": OTHER_ZONES,
        "transport": options.lookup_transport,
        "network": options.model_dump(include={"delay"}),
        "zones": {level: own | {"denial": denial}},
        "workload": {
            "queries": options.lookups or USUAL_COUNT,
            "qtype": "A" if addressed else "SOA",
        },
        "matrix": {
            "signing": {f"keys-{n}": settings for n, settings in enumerate(keys)},
            # Once its delegations are cached, a resolver has nothing to ask a root or a TLD.
            "workload.cache": ["cold", "primed"] if level == "sld" else ["cold"],
        },
    }
    return from_document(document, Path())


def timed(
    options: Options, zone: Outline, denial: str, signings: list[Signing], progress: Progress
) -> dict[tuple[Signing, str], CellResult]:
    """By keys and state of the cache."""
    settings = {
        signing: settings_of(options, signing, level_of(zone.origin)) for signing in signings
    }
    # RSA with two hashes makes one cell, and a scenario refuses to run the same cell twice.
    distinct = list({repr(own): own for own in settings.values()}.values())
    with temporary_run(
        _scenario(options, zone, denial, distinct), progress, "Timing look-ups"
    ) as run:
        cells = result_of(run).cells
    return {
        (signing, cell.settings["workload.cache"]): cell
        for signing, own in settings.items()
        for cell in cells
        if cell.settings["signing"] == f"keys-{distinct.index(own)}"
    }
