"""Asks the testbed's resolver for its costly zones: one query at a time, and then amid others."""

import random
from collections import Counter

import polars as pl

from pqdns.analysis import usage
from pqdns.analysis.notes import BUSY_RESOLVER
from pqdns.analysis.packets import UPSTREAM
from pqdns.analysis.statistics import percentile, rounded
from pqdns.experiment.checks import dnssec_checks, measured_checks
from pqdns.experiment.testbed import Testbed
from pqdns.experiment.workloads.probe import must_resolve
from pqdns.host import SCRATCH
from pqdns.node import replay
from pqdns.node.addresses import endpoint
from pqdns.node.probe import Reply
from pqdns.node.replay import ANSWERED
from pqdns.plan.cell import Plan
from pqdns.plan.costly import ALONE, NODE, CostlyZones
from pqdns.plan.questions import Question
from pqdns.runs.records import Bystanders, Check, CostlyQueries, Trial
from pqdns.runs.tables import RESOURCES
from pqdns.runs.verdicts import Unsupported, require
from pqdns.scenario.units import MILLISECOND, SECOND
from pqdns.traffic import pellet

#: The other clients' queries a second, and for how long they ask before the costly ones begin.
BYSTANDER_RATE, QUIET_SECONDS = 500, 1
_BYSTANDERS = 16


def require_possible(plan: Plan) -> None:
    if plan.costly and (why := plan.costly.why_too_large()):
        raise Unsupported(why)
    if plan.costly and not plan.trust["sld"].secure:
        raise Unsupported("the resolver would not validate the costly zones")


async def measure(testbed: Testbed, trial: Trial) -> None:
    if (zones := testbed.plan.costly) is None:
        return
    first, *questions = zones.questions
    for reply in await testbed.agents[NODE].ask([first, Question(zones.origins[0], "DNSKEY")]):
        if reply.truncated or not reply.answered:
            asked = f"{reply.question.name} {reply.question.type}"
            raise Unsupported(f"the answer to {asked} is over 65,535 bytes; lower costly.count")
    cached = Question(testbed.plan.zones["sld"].origin, "SOA")
    await testbed.impair_partly(trial.seed, loss=0.0)
    await testbed.resolver.finish()
    await testbed.forget()
    for question in [*testbed.plan.primers(), cached]:
        await must_resolve(testbed, trial, question, None)
    await testbed.ask([first])
    await testbed.resolver.finish()
    await testbed.drain()

    earlier = await testbed.resolver.validations()
    await testbed.impair_fully(trial.seed, record=True)
    async with testbed.sampling() as samples:
        replies = await testbed.ask(questions[:ALONE])
        await testbed.drain()
    tallies = dnssec_checks.since(earlier, await testbed.resolver.validations())
    packets = pl.concat(await testbed.placement.links.packets()).filter(UPSTREAM)
    require(trial, _as_planned(zones, replies, packets))
    used = usage.of_samples(pl.DataFrame(samples, schema=RESOURCES, orient="row"))
    verified = sum(tally.good + tally.failed for tally in (tallies or {}).values())

    await testbed.resolver.finish()
    await testbed.impair_fully(trial.seed, record=False)
    before, meanwhile = await _amid_others(testbed, trial, zones, cached)
    trial.costly = CostlyQueries(
        outcomes=Counter(str(reply.rcode or reply.error) for reply in replies),
        cpu_ms=used["resolver"].cpu_ns / MILLISECOND / ALONE,
        upstream_bytes=float(packets["bytes"].sum()) / ALONE,
        verifications=None if tallies is None else verified / ALONE,
        before=before,
        meanwhile=meanwhile,
    )


def _as_planned(zones: CostlyZones, replies: list[Reply], packets: pl.DataFrame) -> Check:
    """A resolver may refuse what is costly. It may not accept a forgery, or fail to ask."""
    if zones.costly.bad_signatures:
        wrong = [str(reply) for reply in replies if reply.answered]
    else:
        secure = zones.costly.kind != "random-subdomains"
        answered = (reply for reply in replies if reply.answered)
        wrong = [str(r) for r in answered if (r.rcode, r.ad) != (r.question.rcode, secure)]
    asked = packets.filter(dst=NODE)["sentNs"]
    for reply in replies:
        # One that failed may have been lost on its way to the resolver.
        end = reply.start_ns + (reply.latency_ns or 0)
        if reply.latency_ns and not asked.is_between(reply.start_ns, end).any():
            wrong.append(f"{reply}, and the server was not asked")
    detail = wrong[0] if wrong else f"{len(replies)} queries"
    return Check(name="the costly zones answer as planned", passed=not wrong, detail=detail)


async def _amid_others(
    testbed: Testbed, trial: Trial, zones: CostlyZones, cached: Question
) -> tuple[Bystanders, Bystanders] | tuple[None, None]:
    """The others ask at random times, whether or not they have been answered."""
    chance, seconds = random.Random(trial.seed), QUIET_SECONDS + zones.costly.duration / SECOND
    times = [0.0, *(chance.uniform(0, seconds) for _ in range(round(BYSTANDER_RATE * seconds)))]
    queries = [
        pellet.Planned(at, 1 + n % _BYSTANDERS, cached.name, cached.type)
        for n, at in enumerate(times)
    ]
    queries += (
        pellet.Planned(QUIET_SECONDS + n / zones.costly.rate, 0, question.name)
        for n, question in enumerate(zones.questions[1 + ALONE :])
    )
    file = pellet.write(testbed.client.scratch / "costly.pcap", sorted(queries))
    job = {
        "pellet": f"{SCRATCH}/{file.name}",
        "server": endpoint(testbed.placement.addresses["resolver"]),
        "timeoutNs": testbed.plan.settings.workload.timeout,
    }
    async with testbed.sampling() as samples:
        rows = (await replay.send(testbed.client, job)).lazy()
    # The others' queries pass only through these.
    own = pl.DataFrame(samples, schema=RESOURCES, orient="row").filter(
        usage.OF_RESOLVER | (pl.col("program") == "link")
    )
    if usage.longest_wait_share(own) > BUSY_RESOLVER:
        return None, None
    # The engine's own check has what its sockets dropped.
    counters = await testbed.placement.links.counters() | {"clientDrops": 0}
    checks = [replay.schedule_check(rows), *measured_checks.network(testbed.links(), counters)]
    require(
        trial, *(c.model_copy(update={"name": f"{c.name}, amid costly queries"}) for c in checks)
    )
    early = pl.col("plannedNs") - pl.min("plannedNs") < QUIET_SECONDS * SECOND
    others = rows.with_columns(early=early).filter(name=cached.name).collect()
    return _bystanders(others.filter(early=True)), _bystanders(others.filter(early=False))


def _bystanders(rows: pl.DataFrame) -> Bystanders:
    times = rows.filter(ANSWERED)["latencyNs"] / MILLISECOND
    return Bystanders(
        queries=len(rows),
        failed=len(rows) - len(times),
        p50_ms=rounded(percentile(times, 0.5)),
        p99_ms=rounded(percentile(times, 0.99)),
    )
