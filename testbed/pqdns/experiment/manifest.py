"""Describes a planned run for its folder."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from pqdns.experiment.checks.link_checks import configured
from pqdns.files import digest
from pqdns.node.addresses import Addresses
from pqdns.plan.cell import Plan
from pqdns.plan.trust import outside_rfc_4035
from pqdns.plan.zones.definitions import library_digest
from pqdns.runs import environment, layout
from pqdns.runs.records import CellEntry, Manifest, PublishedFigures, TrafficFacts, ZoneFacts
from pqdns.runs.tables import SERVERS
from pqdns.scenario.inputs import BUILTIN
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.network import role
from pqdns.scenario.workload import DEFAULT_TRAFFIC
from pqdns.scenario.zones import LEVELS, Level
from pqdns.traffic.folder import FILES


def describe(scenario: Scenario, plans: list[Plan], backend: str) -> Manifest:
    study = scenario.study
    return Manifest(
        id="",
        name=study.name,
        description=study.description,
        state="running",
        created=datetime.now(UTC),
        backend=backend,
        rounds=study.rounds,
        scenario=scenario.document,
        environment=environment.describe(p for plan in plans for p in plan.settings.products()),
        cells=[_cell(plan, study.published.source if study.published else "") for plan in plans],
    )


def inputs(plans: list[Plan]) -> dict[str, Path]:
    """The users' zones, paths and traffic, by the name that each file has in the run folder."""
    traffic = {
        f"{folder}/{name}": plan.traffic_zones.traffic.folder / name
        for plan in plans
        if plan.traffic_zones and (folder := _traffic_name(plan))
        for name in FILES
    }
    paths = {name: file for p in plans if (file := p.paths.file) and (name := _paths_name(p))}
    return (
        traffic
        | paths
        | {
            name: plan.hierarchy.zones[level].file
            for plan in plans
            for level in LEVELS
            if (name := _input_name(plan, level))
        }
    )


def servers(plan: Plan, addresses: Addresses) -> pl.DataFrame:
    """Of a cell that replays traffic. `addresses` are those that are known before it runs."""
    assert plan.traffic_zones
    domains, queries = plan.traffic_zones.served()
    rows = []
    for name, operator in plan.traffic_zones.hosting.operators.items():
        path = plan.topology.addresses[name].path
        served = (role(name), operator.name, domains[name], queries[name])
        impaired = (path.delay, path.loss, path.drops_fragments, path.refuses_tcp)
        rows.append((name, addresses.get(name), *served, *impaired))
    return pl.DataFrame(rows, schema=SERVERS, orient="row")


def _input_name(plan: Plan, level: Level) -> str | None:
    if plan.settings.zones.at(level).file is None:
        return None
    return f"{layout.INPUTS}/{plan.hierarchy.zones[level].file.name[:22]}.zone"


def _paths_name(plan: Plan) -> str | None:
    file = plan.paths.file
    return f"{layout.INPUTS}/pqdns-{digest(file)[:16]}.csv" if file else None


def _file_denial(plan: Plan, level: Level) -> str | None:
    denial, named = plan.hierarchy.denials[level], plan.settings.zones.at(level).denial
    return str(denial) if plan.zones[level].keys and not named and denial.kind != "nsec" else None


def _traffic_name(plan: Plan) -> str | None:
    source = plan.settings.workload.traffic or DEFAULT_TRAFFIC
    if plan.traffic_zones is None or source.startswith(BUILTIN):
        return None
    return f"{layout.INPUTS}/traffic-{plan.traffic_zones.traffic.digest[:16]}"


def _traffic(plan: Plan) -> TrafficFacts | None:
    if (zones := plan.traffic_zones) is None:
        return None
    domains = zones.asked("sld")
    return TrafficFacts(
        source=zones.traffic.summary.source,
        digest=zones.traffic.digest,
        input=_traffic_name(plan),
        queries=zones.traffic.summary.queries,
        tlds=len(zones.asked("tld")),
        domains=len(domains),
        signed_domains=sum(d.origin in zones.signed for d in domains)
        if plan.zones["sld"].keys
        else 0,
        undelegated_queries=zones.undelegated_queries(
            level for level in LEVELS if plan.settings.zones.at(level).file
        ),
    )


def _cell(plan: Plan, source: str) -> CellEntry:
    settings, published = plan.settings, plan.cell.published
    numbers, known = settings.numbers(), settings.algorithms()
    addresses = plan.topology.addresses
    used = [known[name] for name in settings.used_algorithms()]
    return CellEntry(
        id=plan.cell.id,
        settings=plan.cell.labels,
        resolved=settings.model_dump(mode="json"),
        algorithm_numbers={name: numbers[name] for name in settings.used_algorithms()},
        modelled=[algorithm.name for algorithm in used if algorithm.modelled],
        retried_by=settings.retried_by(),
        plugin_sha256=next((library_digest(a.library) for a in used if a.library), None),
        zones={
            level: ZoneFacts(
                origin=plan.zones[level].origin,
                secure=plan.trust[level].secure,
                outside_rfc_4035=outside_rfc_4035(settings.keyset(level)),
                keys=plan.zones[level].keys,
                input=_input_name(plan, level),
                file_denial=_file_denial(plan, level),
            )
            for level in LEVELS
        },
        secure=plan.trust[plan.answering_level].secure,
        configured_links={p: configured(a.path) for p, a in addresses.items() if a.node == p},
        paths_input=_paths_name(plan),
        published=published
        and PublishedFigures.model_validate(published.model_dump() | {"source": source}),
        traffic=_traffic(plan),
    )
