"""Times real look-ups in the operator's zone, through an ordinary run."""

from pathlib import Path
from typing import Any

from pqdns.algorithms import Algorithm
from pqdns.analysis.result import CellResult, result_of
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.zones import Level
from pqdns.studies.passing_run import passing_run
from pqdns.studies.report.options import Options
from pqdns.zones import names
from pqdns.zones.outline import Outline
from pqdns.zones.signer import Progress

#: The zones above and below, so that only the operator's own choice shows.
OTHER_ZONES = "ecdsa-p256"


def level_of(origin: str) -> Level:
    return (
        "root" if origin == names.ROOT else "tld" if names.parent(origin) == names.ROOT else "sld"
    )


def scenario(options: Options, zone: Outline, algorithms: list[Algorithm]) -> Scenario:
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
        "transport": options.transport,
        "network": options.model_dump(include={"delay"}),
        "zones": {level: own | {"denial": options.denial, "keys": options.keys}},
        "workload": {"queries": options.lookups, "qtype": "A" if addressed else "SOA"},
        "matrix": {
            f"zones.{level}.algorithm": [algorithm.name for algorithm in algorithms],
            # Once its delegations are cached, a resolver has nothing to ask a root or a TLD.
            "workload.cache": ["cold", "primed"] if level == "sld" else ["cold"],
        },
    }
    defined = options.model_dump(include={a.name for a in algorithms} & {"modelled", "plugin"})
    return from_document(document | defined, Path())


def timed(study: Scenario, progress: Progress) -> dict[tuple[str, str], CellResult]:
    """By algorithm and state of the cache."""
    with passing_run(study, progress, "Timing look-ups") as run:
        cells = result_of(run).cells
    found = {}
    for cell in cells:
        [algorithm] = (value for axis, value in cell.settings.items() if axis != "workload.cache")
        found[algorithm, cell.settings["workload.cache"]] = cell
    return found
