"""Starts a cell for each product, transport and algorithm, and loads one of its nodes.

A server is asked for referrals to names that never repeat, as a TLD's is, so that no cache of
packets answers for it. A resolver is asked for each host of one zone, once.
"""

import random
from collections.abc import Iterator
from contextlib import aclosing
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import Field

from pqdns import files
from pqdns.backends.local.placing import place
from pqdns.concurrency import run_interruptibly
from pqdns.experiment import programs
from pqdns.experiment.stages import Attempt
from pqdns.plan.cell import Planner
from pqdns.plan.zones.signer import Progress, silent
from pqdns.runs import environment
from pqdns.runs.records import BY_SEVERITY, Environment, Record, Status
from pqdns.runs.verdicts import Unsupported
from pqdns.scenario.load import from_document
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.units import SECOND
from pqdns.studies.throughput import load
from pqdns.studies.throughput.load import Pass
from pqdns.studies.throughput.options import Options
from pqdns.transports import TRANSPORTS

#: How a server is asked directly, as the engine's options. The second is SIDN Labs' way.
UDP, UDP_THEN_TCP, KEPT_TCP = "udp", "udp, then a new connection", "kept connections"
_WAYS = {UDP: {}, UDP_THEN_TCP: {"againOverTcp": True}, KEPT_TCP: {"tcp": True}}
#: A rate at which a server sleeps between queries, as one in service does.
LIGHT_RATE = 2000
_WARM_UP, _MOST_QUERIES = 300, 3_000_000
_ORIGIN = "hosts.example."


class Case(Record):
    part: str
    software: str
    algorithm: str
    modelled: bool
    #: For the part `tcp`, that of no sidecar.
    transport: str
    status: Status = "ok"
    reason: str | None = None
    #: By the transport, or by the way of asking directly. Each has a pass for each round.
    flat_out: dict[str, list[Pass]] = Field(default_factory=dict)
    #: At `LIGHT_RATE`.
    light: dict[str, list[Pass]] = Field(default_factory=dict)


class Throughput(Record):
    environment: Environment
    rounds: int
    cases: list[Case]

    @property
    def sound(self) -> bool:
        return all(case.status in ("ok", "unsupported") for case in self.cases)


def _cases(options: Options) -> Iterator[Case]:
    # The others are a resolver's own, and no resolver asks here.
    carried = [name for name in options.transport if TRANSPORTS[name].resolver_sidecar]
    axes = {
        "tcp": (options.server, ["native"]),
        "servers": (options.server, carried),
        "resolvers": (options.resolver, options.transport),
    }
    for part in dict.fromkeys(options.part):
        names, transports = map(dict.fromkeys, axes[part])
        for algorithm, transport, software in product(options.chosen(), transports, names):
            own = {"algorithm": algorithm.name, "modelled": algorithm.modelled}
            yield Case.model_validate(
                own | {"part": part, "software": software, "transport": transport}
            )


def _scenario(case: Case, options: Options, folder: Path) -> Scenario:
    document: dict[str, Any] = options.model_dump(include={"modelled", "plugin"}, exclude_none=True)
    document |= {"name": "throughput", "algorithm": case.algorithm, "transport": case.transport}
    if case.part == "resolvers":
        document["resolver"] = {"software": case.software}
        document["zones"] = {"sld": {"file": "zone", "origin": _ORIGIN}}
        # Which also gives the cache room for them.
        document["workload"] = {"queries": _WARM_UP + options.queries}
    else:
        document["zones"] = {"tld": {"software": case.software}}
    return from_document(document, folder)


def measure(options: Options, progress: Progress = silent) -> Throughput:
    cases, hosts = list(_cases(options)), [f"h{n}" for n in range(_WARM_UP + options.queries)]
    with files.drafts() as folder:
        apex = "$TTL 1h\n@ SOA ns hostmaster 1 2h 1h 2w 1h\n@ NS ns\nns A 192.0.2.53\n"
        (folder / "zone").write_text(apex + "".join(f"{host} A 192.0.2.1\n" for host in hosts))
        scenarios = [_scenario(case, options, folder) for case in cases]
        cells = [programs.prepared(own, progress, lambda _: None).cells[0] for own in scenarios]
        planner = Planner(folder)
        plans = [planner.plan(cell, progress) for cell in cells]
        order = random.Random(1)
        turns = [
            n for _ in range(options.rounds) for n in order.sample(range(len(cases)), len(cases))
        ]
        report = progress("Loading each")
        for done, number in enumerate(turns):
            report(done, len(turns))
            with files.drafts() as nodes:
                attempt = Attempt(plans[number], place, nodes / "cell")
                run_interruptibly(_round(attempt, cases[number], options, hosts))
    products = dict.fromkeys(own for cell in cells for own in cell.settings.products())
    return Throughput(
        environment=environment.describe([*products]), rounds=options.rounds, cases=cases
    )


async def _round(attempt: Attempt, case: Case, options: Options, hosts: list[str]) -> None:
    async def work(attempt: Attempt) -> None:
        await load.bypass_emulator(attempt.testbed)
        if case.part == "resolvers":
            await _load_resolver(attempt, case, [f"{host}.{_ORIGIN}" for host in hosts])
        else:
            await _load_server(attempt, case, options.time / SECOND)

    async with aclosing(attempt):
        await attempt.run(Attempt.start, work)
    if BY_SEVERITY.index(attempt.trial.status) > BY_SEVERITY.index(case.status):
        case.status, case.reason = attempt.trial.status, attempt.trial.reason
    if case.status != "ok":
        # They would look as good as any others.
        case.flat_out, case.light = {}, {}


async def _load_resolver(attempt: Attempt, case: Case, names: list[str]) -> None:
    testbed, validated = attempt.testbed, pl.col("ad")
    warm = await load.warm_up(testbed, "resolver", names[:_WARM_UP], validated)
    done = await load.ask(testbed, "resolver", names[_WARM_UP:], validated, warm.in_flight)
    case.flat_out.setdefault(case.transport, []).append(done)


async def _load_server(attempt: Attempt, case: Case, seconds: float) -> None:
    testbed, settings = attempt.testbed, attempt.plan.settings
    if not attempt.plan.trust["tld"].secure:
        raise Unsupported("its zones are not signed")
    sizes = {step.kind: step.bytes for step in attempt.trial.chain if step.level == "tld"}
    whole = pl.col("bytes") >= sizes["referral"]
    names = (f"q{n}.{attempt.plan.zones['sld'].origin}" for n in count())

    async def ask(queries: float, in_flight: int, **options: Any) -> Pass:
        asked = list(islice(names, min(max(round(queries), _WARM_UP), _MOST_QUERIES)))
        return await load.ask(testbed, "tld", asked, whole, in_flight, **options)

    # Where the transport is a stream, a resolver uses TCP, also towards its sidecar.
    ways = _WAYS if case.part == "tcp" else {case.transport: {"tcp": bool(settings.stream())}}
    fits = sizes["referral"] < settings.max_udp_size
    for way, options in ways.items():
        if case.part == "tcp" and way == UDP and not fits:
            continue
        warm = await load.warm_up(testbed, "tld", [*islice(names, _WARM_UP)], whole, **options)
        # A short pass shows how many will fill the time.
        rate = (await ask(warm.per_second * seconds / 10, warm.in_flight, **options)).per_second
        done = await ask(rate * seconds, warm.in_flight, **options)
        case.flat_out.setdefault(way, []).append(done)
        if case.part == "tcp" and way != KEPT_TCP and fits:
            paced = await ask(
                LIGHT_RATE * seconds, warm.in_flight, **options, timing={"rate": LIGHT_RATE}
            )
            case.light.setdefault(way, []).append(paced)
