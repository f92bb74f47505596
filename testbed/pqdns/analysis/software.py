"""Which resolver and servers a stored cell ran, and what carried and repeated its queries."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

from pqdns.runs.records import CellEntry, Environment, Record, Trial
from pqdns.scenario.network import role
from pqdns.scenario.programs import OwnProgram
from pqdns.scenario.zones import LEVELS
from pqdns.software import RESOLVERS, SERVERS
from pqdns.software.drivers import CUSTOM, Driver, version_in
from pqdns.transports import TRANSPORTS, RetriedBy


class Release(Record):
    #: As a scenario writes it.
    name: str
    version: str | None
    #: Of the user's own program, whose `name` is `custom`.
    title: str | None = None
    sha256: str | None = None


class CarriedBy(Record):
    resolver: Literal["product", "sidecar"]
    #: `mixed` where only some levels' servers have a sidecar.
    servers: Literal["product", "sidecar", "mixed"]


class Software(Record):
    resolver: Release
    #: Where the levels differ, their names are joined by `+`, and so are their versions.
    servers: Release
    servers_by_zone: dict[str, Release]

    def titles(self) -> tuple[list[str], list[str]]:
        """The resolver and the servers, as people call them."""
        servers = [_title(SERVERS, own) for own in self.servers_by_zone.values()]
        return [_title(RESOLVERS, self.resolver)], servers


Drivers = Mapping[str, type[Driver]]


def _title(drivers: Drivers, release: Release) -> str:
    title = drivers[release.name].product.title if release.name in drivers else release.name
    return f"{release.title or title} {release.version or ''}".strip()


def servers_by_zone(cell: CellEntry) -> dict[str, str]:
    zones = cell.resolved["zones"]
    return {level: zones[level].get("software") or zones["software"] for level in cell.zones}


def of_cell(cell: CellEntry, environment: Environment) -> Software:
    def release(drivers: Drivers, name: str, section: Any) -> Release:
        if name == CUSTOM:
            return _own(section, environment)
        # A later pqdns may have stored a product that this one lacks.
        program = drivers[name].product.program if name in drivers else name
        return Release(name=name, version=version_in(environment.software.get(program)))

    zones, resolver = cell.resolved["zones"], cell.resolved["resolver"]
    by_zone = {
        level: release(SERVERS, name, zones[level].get(CUSTOM) or zones.get(CUSTOM))
        for level, name in servers_by_zone(cell).items()
    }
    versions = {own.name: own.version for own in by_zone.values()}
    joined = "+".join(map(str, versions.values())) if all(versions.values()) else None
    return Software(
        resolver=release(RESOLVERS, resolver["software"], resolver.get(CUSTOM)),
        servers=Release(name="+".join(versions), version=joined),
        servers_by_zone=by_zone,
    )


def _own(section: Any, environment: Environment) -> Release:
    try:
        own = OwnProgram.model_validate(section, extra="ignore")
    except ValidationError:
        return Release(name=CUSTOM, version=None)
    described = environment.software.get(f"{CUSTOM} {own.file}") or ""
    line, _, digest = described.partition("(SHA-256 ")
    return Release(
        name=CUSTOM, version=version_in(line), title=own.title, sha256=digest[:-1] or None
    )


def retried_by(cell: CellEntry) -> RetriedBy:
    if cell.retried_by:
        return cell.retried_by
    # In release 0.1.0 a resolver's sidecar did all the retrying.
    transport = TRANSPORTS.get(cell.resolved["transport"])
    beside = transport and transport.is_beside_resolver(cell.resolved["sidecar"]["side"])
    return "sidecar" if beside else "resolver"


def carried_by(trials: list[Trial]) -> CarriedBy | None:
    """From the sidecars that gave counters. None if nothing was measured."""
    if not (measured := [trial for trial in trials if trial.network]):
        return None
    beside = {role(node) for node in measured[0].sidecars}
    levels = beside.intersection(LEVELS)
    return CarriedBy(
        resolver="sidecar" if "resolver" in beside else "product",
        servers="sidecar" if len(levels) == len(LEVELS) else "mixed" if levels else "product",
    )
