"""Puts zones and traffic in the platform's store, and their `store:ID`s in the scenario."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from pqdns.backends.kubernetes.platform import Platform
from pqdns.cache_folder import default_folder
from pqdns.errors import InputError
from pqdns.files import digest
from pqdns.plan.hierarchy import about
from pqdns.plan.topology import has_node_for_each
from pqdns.plan.zones import names, outline
from pqdns.plan.zones.cache import ZoneCache
from pqdns.scenario.inputs import BUILTIN, STORE, zone_file
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.network import Network
from pqdns.scenario.problems import Problem, Problems
from pqdns.scenario.zones import LEVELS, MAX_NODES
from pqdns.store import MAX_UPLOAD_BYTES, TOO_LARGE
from pqdns.traffic.folder import Traffic
from pqdns.traffic.inputs import traffic_of
from pqdns.traffic.packing import pack

NO_BOTTLENECK = (
    "each pod impairs its own link, so the servers can share no bottleneck and no `crossTraffic`; "
    "run it with the local backend"
)


def upload(platform: Platform, flat: Path) -> str:
    """`flat` is an outline's file, which includes no other, or packed traffic."""
    if flat.stat().st_size > MAX_UPLOAD_BYTES:
        raise InputError(TOO_LARGE)
    store_id = digest(flat)
    platform.upload(flat, store_id)
    return STORE + store_id


def local_only(scenario: Scenario) -> list[Problem]:
    """What no upload can bring to a cluster."""
    why = "pods cannot load a plug-in; run it with the local backend, or describe it as `modelled`"
    problems = [Problem(("plugin",), why)] * any(c.settings.plugin for c in scenario.cells)
    problems += dict.fromkeys(
        p for cell in scenario.cells for p in _of_network(cell.settings.network)
    )
    if not all(has_node_for_each(cell.settings, "sld") for cell in scenario.cells):
        why = (
            "a pod has one address, so a cluster cannot hold the hosting model's population, or "
            f"over {MAX_NODES} servers; set it to a number such as 8, or use the local backend"
        )
        problems.append(Problem(("zones", "servers"), why))
    if any((cell.settings.zones.tld_servers or 0) > MAX_NODES for cell in scenario.cells):
        why = f"a pod has one address, so a cluster holds {MAX_NODES}; use the local backend"
        problems.append(Problem(("zones", "tldServers"), why))
    own = dict.fromkeys(key for cell in scenario.cells for key in cell.settings.own_programs())
    if any(cell.settings.workload.shotgun.program for cell in scenario.cells):
        own["workload", "shotgun", "program"] = None
    why = "this names a program, which pods will not run; use the local backend"
    return problems + [Problem(key, why) for key in own]


def _of_network(network: Network) -> list[Problem]:
    refused = {"queue": NO_BOTTLENECK} if network.queue else {}
    if network.paths_file:
        refused["profile"] = "a cluster takes no file of paths; run it with the local backend"
    return [Problem(("network", key), why) for key, why in refused.items()]


def upload_traffic(platform: Platform, traffic: Traffic) -> str:
    with tempfile.TemporaryDirectory() as drafts:
        pack(traffic, packed := Path(drafts, "traffic"))
        return upload(platform, packed)


def local_traffic(scenario: Scenario) -> dict[str, Traffic]:
    """Each traffic folder that the scenario names."""
    found = {}
    for cell in scenario.cells:
        workload = cell.settings.workload
        path = workload.traffic
        if workload.replays and path and not path.startswith((BUILTIN, STORE)):
            with about("workload.traffic"):
                found[path] = traffic_of(workload, cell.settings.seed, scenario.folder)
    return found


def local_zones(scenario: Scenario, warn: Callable[[str], None]) -> dict[str, Path]:
    """Each path that the scenario names, with its zone as one file."""
    if problems := local_only(scenario):
        raise Problems(problems)
    cache = ZoneCache(default_folder())
    read = functools.cache(lambda file, origin: outline.of_file(file, origin, cache))
    flat: dict[str, Path] = {}
    for cell in scenario.cells:
        for level in LEVELS:
            zone = cell.settings.zones.at(level)
            path = zone.file
            if path is None or path.startswith((BUILTIN, STORE)):
                continue
            with about(f"zones.{level}.file"):
                origin = zone.origin or (names.ROOT if level == "root" else None)
                found = read(zone_file(path, scenario.folder), origin)
            for warning in found.warnings if path not in flat else ():
                warn(f"warning: {warning}")
            if flat.setdefault(path, found.file) != found.file:
                raise InputError(
                    f"zones.{level}.file: {path} is used with two origins, but an upload has one; "
                    "give each the ID from `pqdns upload FILE --origin NAME`"
                )
    return flat
