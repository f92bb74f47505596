"""Primes a checked testbed and measures the probe's queries."""

from collections.abc import Callable, Container, Sequence
from itertools import cycle, islice
from statistics import median

import polars as pl

from pqdns.analysis.trace import Reader
from pqdns.experiment import adversary
from pqdns.experiment.checks import failures, fallbacks, measured_checks, paths
from pqdns.experiment.recording import Tables, read_packets, recording, too_near
from pqdns.experiment.testbed import Testbed
from pqdns.node.probe import Prepare, Reply
from pqdns.node.replay import ROWS
from pqdns.plan.questions import Question
from pqdns.runs.records import Check, Trial
from pqdns.runs.verdicts import Unsupported, require
from pqdns.scenario.units import MILLISECOND
from pqdns.scenario.zones import LEVELS

COUNTING_DELAY = 4 * MILLISECOND
COUNTING_QUERIES = 9


async def prime(testbed: Testbed, trial: Trial) -> None:
    """Over the real delays, so that timers are trained, but with no loss and no middlebox."""
    plan = testbed.plan
    await testbed.impair_partly(trial.seed, loss=0.0)
    await testbed.forget()
    if plan.settings.workload.cache == "primed":
        for question in plan.primers():
            await must_resolve(testbed, trial, question, None)
    if not trial.refuses_adversary:
        await must_resolve(testbed, trial, plan.questions[0], testbed.make_miss)


async def must_resolve(
    testbed: Testbed, trial: Trial, question: Question, prepare: Prepare | None
) -> None:
    [reply] = await testbed.ask([question], prepare)
    if reply.answered:
        return
    settings, resolver = testbed.plan.settings, testbed.plan.settings.resolver_driver()
    servers = [link for peer, link in testbed.links().items() if peer != "client"]
    too_long = reply.latency_ns is None or reply.latency_ns >= settings.giving_up()
    slow = (link.bandwidth or paths.outlasts_first_timeout(settings, link) for link in servers)
    if too_long or any(slow):
        # The links are to blame only if it works without them.
        await testbed.clear_links()
        await testbed.resolver.finish()
        await testbed.forget()
        if (await testbed.ask([question]))[0].answered:
            limit = f"limit of {resolver.limit_seconds} s" if too_long else "timeouts"
            raise Unsupported(
                f"with {paths.slowest(testbed.links())}, looking up {question.name} "
                f"{question.type} takes longer than {resolver.product.title}'s {limit}"
            )
    require(trial, Check(name="names resolve with no loss", passed=False, detail=str(reply)))


async def measure(
    testbed: Testbed, trial: Trial, tables: Tables, advance: Callable[[int], None]
) -> None:
    """Fills in `trial` and `tables`. They are kept even if a self-check then fails."""
    plan, links = testbed.plan, testbed.links()
    workload = plan.settings.workload
    replies: list[Reply] = []

    async def settle() -> None:
        # A look-up that the client gave up on would run into the next, or answer it.
        if replies and (replies[-1].latency_ns is None or replies[-1].attempts > 1):
            await testbed.settle()

    async def prepare(question: Question) -> None:
        await settle()
        await testbed.make_miss(question)

    async with recording(testbed, trial, tables):
        async for reply in testbed.replies(
            _cycled(plan.questions, workload.queries),
            prepare,
            timeoutNs=workload.timeout,
            retries=workload.retries,
            intervalNs=workload.interval,
            seed=trial.seed,
        ):
            replies.append(reply)
            testbed.meter.count(reply.answered, reply.ad, reply.latency_ns)
            advance(1)
        await settle()
    if testbed.after_queries:
        await testbed.after_queries()

    trial.forged_accepted = adversary.forged(replies) if trial.attacks else None
    levels = LEVELS if workload.cache == "cold" else [plan.answering_level]
    asked = [address for level in levels for address in plan.topology.zones[level]]
    near = too_near(links)
    tables |= await _tables(testbed, trial, replies, near)
    exchanges = tables["exchanges"].collect()
    if workload.cache == "primed":
        keys = (pl.col("qtype") == "DNSKEY") & (workload.qtype != "DNSKEY")
        strays = exchanges.filter(keys | ~pl.col("server").is_in(asked))
        trial.unprimed = strays["query"].n_unique()
    require(
        trial,
        *measured_checks.answers(plan, replies, exchanges, trial),
        *measured_checks.network(links, trial.network),
        *measured_checks.sidecars(trial),
        await failures.check(testbed, trial, tables),
        fallbacks.began_with_datagrams(plan, trial, tables),
        fallbacks.check(plan, trial, tables),
    )
    countable = near.isdisjoint(asked)
    if (
        not countable
        and not trial.refuses_adversary
        and not plan.settings.middlebox.drop
        and not any(links[v].drops for v in asked)
    ):
        trial.round_trips = await _count_round_trips(testbed, trial.model_copy())


async def _tables(
    testbed: Testbed, trial: Trial, replies: Sequence[Reply], near: Container[str] = ()
) -> Tables:
    rows = [
        {"query": number, "name": r.question.name, "qtype": r.question.type, "startNs": r.start_ns}
        | {"latencyNs": r.latency_ns, "rcode": r.rcode, "error": r.error, "ad": r.ad}
        | {"attempts": r.attempts}
        for number, r in enumerate(replies)
    ]
    reader = Reader([pl.DataFrame(rows, schema=ROWS)], None, near)
    return await read_packets(testbed, trial, reader)


def _cycled(questions: Sequence[Question], total: int) -> list[Question]:
    return list(islice(cycle(questions), total))


async def _count_round_trips(testbed: Testbed, spare: Trial) -> float | None:
    """Asks a few more queries over links just long enough to count by. They are in no figure."""
    questions = _cycled(testbed.plan.questions, COUNTING_QUERIES)
    await testbed.impair_partly(record=True, delay=COUNTING_DELAY, jitter=0, loss=0.0)
    replies = await testbed.ask(questions, testbed.make_miss)
    counts = (
        (await _tables(testbed, spare, replies))["queries"].collect()["roundTrips"].drop_nulls()
    )
    return float(median(counts)) if len(counts) else None
