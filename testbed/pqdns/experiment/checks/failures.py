"""Gives each failed query its cause, from the packets, the nodes' counters and a second try.

A query gets its reason from its own packets, and overload during its life comes before loss. The
resolver's limit counts as the machine's if it waited for a core for over 15% of the time. DNS
Shotgun's timeouts, and those of clients on TCP, cannot each be matched to their packets, so one
lost or late reply explains them all.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import dns.rcode
import dns.rdatatype
import polars as pl

from pqdns.analysis.notes import BUSY_RESOLVER
from pqdns.analysis.packets import OUTBOUND, PEER_PORT, UPSTREAM
from pqdns.analysis.usage import OF_RESOLVER
from pqdns.experiment.checks import paths
from pqdns.experiment.recording import Tables
from pqdns.experiment.testbed import Testbed
from pqdns.plan.questions import Question, leads_nowhere
from pqdns.runs.records import Cause, Check, FailedBy, Failures, Trial
from pqdns.runs.spool import count
from pqdns.scenario.network import Link, Peer
from pqdns.scenario.settings import Settings
from pqdns.scenario.units import MILLISECOND
from pqdns.scenario.workload import Workload

#: Why a question fails over clear links too.
Lasting = Literal["delegated", "unanswerable", "bogus", "silent"]

#: A program with one thread is at its limit if it ran, or was ready to, this share of the time.
SATURATED = 0.9
#: How many of the questions that got an error are asked again.
MAX_ASKED_AGAIN = 200

_GOOD_REPLY = pl.col("dnsResponse") & pl.col("dnsRcode").is_in([0, 3])
_FAILED = {
    "query": pl.Int32,
    "name": pl.String,
    "qtype": pl.String,
    "rcode": pl.String,
    "error": pl.String,
    "startNs": pl.Int64,
    "endNs": pl.Int64,
}


@dataclass(frozen=True)
class Rule:
    cause: Cause
    why: str
    applies: pl.Expr


async def check(testbed: Testbed, trial: Trial, tables: Tables) -> Check:
    """Fills in the trial's failures. It may empty the resolver's cache, so it comes last."""
    plan = testbed.plan
    failed = failed_queries(plan.settings, trial, tables)
    lasting = {} if trial.refuses_adversary else await _ask_again(testbed, failed)
    if (zones := plan.traffic_zones) is not None:
        asked = failed.select("name", "qtype").drop_nulls().unique()
        found = pl.Series([zones.zone_of(*question) for question in asked.rows()], dtype=pl.String)
        failed = failed.join(asked.with_columns(zone=found), asked.columns, "left")
    else:
        failed = failed.with_columns(zone=pl.lit(plan.answering_level))
    return account(plan.settings, plan.topology.paths(), trial, tables, failed, lasting)


def failed_queries(settings: Settings, trial: Trial, tables: Tables) -> pl.DataFrame:
    if trial.replay and trial.replay.engine == "shotgun":
        return _of_shotgun(trial.replay.queries - trial.replay.answered, tables["packets"])
    waited = pl.col("attempts").cast(pl.Int64) * settings.workload.timeout
    lasted = (pl.col("latencyMs") * MILLISECOND).cast(pl.Int64).fill_null(waited)
    failed = tables["queries"].filter(~pl.col("answered"))
    return failed.with_columns(endNs=pl.col("startNs") + lasted).select(list(_FAILED)).collect()


def _of_shotgun(failed: int, packets: pl.LazyFrame) -> pl.DataFrame:
    """It gives only totals. The errors are on the wire, and the rest timed out at some time."""
    first, last = packets.select(a=pl.min("sentNs"), b=pl.max("sentNs")).collect().row(0)
    errors = (
        packets.filter(pl.col("dnsResponse"), ~_GOOD_REPLY, dst="client").head(failed).collect()
    )
    rows: list[tuple[object, ...]] = []
    for name, qtype, rcode, at in errors.select("qname", "qtype", "dnsRcode", "sentNs").rows():
        asked = qtype and dns.rdatatype.to_text(qtype)
        rows.append((None, name, asked, dns.rcode.to_text(rcode), None, first, at))
    rows += [(None, None, None, None, "timeout", first, last)] * (failed - len(rows))
    return pl.DataFrame(rows, schema=_FAILED, orient="row")


async def _ask_again(testbed: Testbed, failed: pl.DataFrame) -> dict[Question, Lasting]:
    """What fails over clear links too, one query at a time, is not down to loss or load."""

    def distinct(rows: pl.DataFrame) -> list[Question]:
        asked = rows.select("name", "qtype").drop_nulls().unique(maintain_order=True)
        return [Question(*row) for row in asked.rows()]

    # The resolver tries such a child's addresses for up to its whole limit.
    lasting: dict[Question, Lasting] = {
        question: "delegated"
        for question in distinct(failed)
        if leads_nowhere(testbed.plan.hierarchy, question.name, question.type)
    }
    questions = [q for q in distinct(failed.drop_nulls("rcode")) if q not in lasting]
    if not questions:
        return lasting
    await testbed.clear_links()
    await testbed.resolver.finish()
    await testbed.forget()
    for question in questions[:MAX_ASKED_AGAIN]:
        [reply] = await testbed.ask([question])
        if reply.answered:
            continue
        if reply.latency_ns is None or reply.latency_ns >= testbed.plan.settings.giving_up():
            # One is enough to spoil the round, and each takes ten seconds.
            return lasting | {question: "silent"}
        await testbed.forget()
        [unchecked] = [r async for r in testbed.replies([question], checkingDisabled=True)]
        lasting[question] = "bogus" if unchecked.answered else "unanswerable"
        await testbed.forget()
    return lasting


def account(
    settings: Settings,
    links: Mapping[Peer, Link],
    trial: Trial,
    tables: Tables,
    failed: pl.DataFrame,
    lasting: Mapping[Question, Lasting],
) -> Check:
    """A query counts under the first rule that applies to it."""
    rules = [*_rules(settings, links, trial, tables, failed, lasting)] if len(failed) else []
    rules.append(Rule("unexplained", "nothing in the scenario explains that", pl.lit(True)))
    first = pl.coalesce(pl.when(rule.applies).then(n) for n, rule in enumerate(rules))
    judged = failed.with_columns(rule=first)
    causes: Counter[str] = Counter()
    reasons: Counter[tuple[Cause, str]] = Counter()
    for number, times in judged["rule"].value_counts().sort("rule").rows():
        rule = rules[number]
        causes[rule.cause] += times
        reasons[rule.cause, rule.why] += times
    trial.failures = [Failures(cause=c, reason=why, count=n) for (c, why), n in reasons.items()]
    trial.failed_by = FailedBy(**causes)
    unsound = [n for n, rule in enumerate(rules) if rule.cause in ("testbed", "unexplained")]
    wrong = judged.filter(pl.col("rule").is_in(unsound)).sort("rule", "startNs")
    detail = f"{len(wrong):,} of {len(failed):,} failures are not down to the scenario or overload"
    if len(wrong):
        row = wrong.row(0, named=True)
        asked = f"{row['name']} {row['qtype']}" if row["name"] else "a query"
        detail += f"; {asked} gave {row['rcode'] or row['error']}, and {rules[row['rule']].why}"
    return Check(name="every query is accounted for", passed=wrong.is_empty(), detail=detail)


def _rules(
    settings: Settings,
    links: Mapping[Peer, Link],
    trial: Trial,
    tables: Tables,
    failed: pl.DataFrame,
    lasting: Mapping[Question, Lasting],
) -> Iterator[Rule]:
    workload, packets = settings.workload, tables["packets"]
    start, end, timed_out = pl.col("startNs"), pl.col("endNs"), pl.col("rcode").is_null()

    def again(how: Lasting) -> pl.Expr:
        found = [f"{q.name} {q.type}" for q, outcome in lasting.items() if outcome == how]
        return (pl.col("name") + " " + pl.col("qtype")).is_in(found)

    # Neither DNS Shotgun's packets nor all that is sent over TCP can be matched to a query.
    unmatched = workload.kind == "shotgun" or (workload.replays and workload.protocol == "tcp")

    dropped = paths.dropped_as_set(links)
    of_clients = {
        "dropped": dropped,
        "reply": pl.col("dnsResponse"),
        "goodReply": _GOOD_REPLY,
        "tcp": pl.col("protocol") == "tcp",
    }
    of_servers = {fate: dropped & pl.col("fate").str.starts_with(fate) for fate in paths.DROPS}
    # Only a datagram's RCODE is sure: the middle of a long answer can look like a header.
    of_servers["refused"] = (pl.col("dnsRcode") == int(dns.rcode.REFUSED)) & ~of_clients["tcp"]
    signs = {name: (~UPSTREAM & which).any() for name, which in of_clients.items()}
    signs |= {name: (UPSTREAM & which).any() for name, which in of_servers.items()}
    own = packets.filter(pl.col("query").is_in(failed["query"].drop_nulls().implode()))
    by_query = own.group_by("query").agg(**signs).collect()
    first_drop = pl.when(UPSTREAM & dropped).then("sentNs").min()
    in_round = packets.select(firstDrop=first_drop, **signs).collect().row(0, named=True)

    def had(sign: str) -> pl.Expr:
        return pl.col("query").is_in(by_query.filter(sign)["query"].implode()).fill_null(False)

    def of_client(sign: str) -> pl.Expr:
        return timed_out & (had(sign) | (unmatched and in_round[sign]))

    yield Rule("testbed", "the generator had no room for it", pl.col("error") == "overload")
    full = trial.sidecars.get("resolver", {}).get("evictions")
    if full or any(own.get("socketErrors") for own in trial.sidecars.values()):
        yield Rule("testbed", "a sidecar ran out of sockets", pl.lit(True))
    if trial.refuses_adversary:
        yield Rule("scenario", "the resolver refuses the adversary's answer", pl.lit(True))
    yield Rule("scenario", "its name is delegated to a server elsewhere", again("delegated"))
    yield Rule("testbed", "its zones do not validate", again("bogus"))
    yield Rule("unexplained", "it gets no answer over clear links either", again("silent"))
    yield Rule("testbed", "a server lacks its zone", again("unanswerable") & had("refused"))
    # The probe's questions are chosen to have answers. Traffic asks what it likes.
    inherent: Cause = "scenario" if workload.replays else "unexplained"
    yield Rule(inherent, "it fails over clear links too", again("unanswerable"))
    if refused := sum(counts.failed for counts in (trial.validations or {}).values()):
        why = f"the resolver refused {refused:,} signatures"
        yield Rule("testbed", why, pl.col("rcode") == "SERVFAIL")
    if trial.network["kernelDrops"] or any(link["overflow"] for link in trial.network["links"]):
        yield Rule("testbed", "the links had no room for some packets", pl.lit(True))
    if trial.network["clientDrops"]:
        yield Rule("testbed", "the client's socket dropped replies", timed_out)
    yield Rule("scenario", "it or its reply was lost", of_client("dropped"))

    # One query at a time overloads nothing, however long it takes.
    saturated, waited = saturation(tables["resources"].collect()) if workload.replays else ([], 0.0)

    def overload(why: str, applies: pl.Expr) -> Rule:
        if waited <= BUSY_RESOLVER:
            return Rule("overload", why, applies)
        busy = f"the resolver waited for a core {waited:.0%} of the time"
        return Rule("testbed", f"{busy}; stop other work, or ask less", applies)

    # An idle resolver would fail these too, and they last so long that they meet any busy moment.
    yield Rule("scenario", paths.DROPS["no-tcp"], had("no-tcp"))
    if saturated:
        during = pl.any_horizontal((start <= b) & (end >= a) for a, b in saturated)
        yield overload("the resolver was at its limit", during)
    if trial.drops.get("resolver"):
        yield overload("the resolver's socket was full", timed_out & ~of_client("reply"))
    # A resolver remembers a server that failed it, so a drop explains later failures too.
    for fate, why in paths.DROPS.items():
        since = start.filter(had(fate)).min().over("zone")
        yield Rule("scenario", why, (end >= since) if fate.startswith("no-") else had(fate))
    if in_round["firstDrop"] is not None:
        why = "other queries' packets were dropped before it"
        yield Rule("scenario", why, end >= in_round["firstDrop"])
    if paths.slower_than_timer(settings, links, packets):
        yield Rule("scenario", "a path is slower than the resolver's timer", pl.lit(True))
    if "resolver" in trial.drops:
        yield overload("the resolver's socket was full", pl.lit(True))
    elif trial.drops:
        yield Rule("overload", "a server's socket was full", pl.lit(True))
    if saturated:
        yield overload("the resolver was at its limit", end >= saturated[0][0])
    if not unmatched or _any_reply_unusable(workload, packets):
        yield Rule("scenario", "its answer came after the timeout", of_client("goodReply"))
    # A client that gives up closes its connection, so the late answer is never sent.
    patient = workload.timeout * (workload.retries + 1) >= settings.giving_up()
    if not patient:
        yield Rule("scenario", "its connection timed out", of_client("tcp"))
    delayed = any(link.delay for peer, link in links.items() if peer != "client")
    unanswered = pl.col("query").is_not_null() & pl.col("endMs").is_null()
    if delayed and not count(tables["exchanges"], unanswered):
        yield Rule("scenario", "its round trips took too long", end - start >= settings.giving_up())


def _any_reply_unusable(workload: Workload, packets: pl.LazyFrame) -> bool:
    """Whether a client got a reply too late, or one that DNS Shotgun takes for a timeout."""
    asked = pl.when(~OUTBOUND).then("sentNs").forward_fill().over(PEER_PORT, "dnsId")
    # The client's timer starts a little before its query is on the wire.
    late = pl.col("deliveredNs") - asked >= 0.9 * workload.timeout
    truncated = pl.col("dnsTruncated") & (pl.col("protocol") == "udp")
    own = packets.filter(~UPSTREAM).drop_nulls("dnsId")
    return count(own, OUTBOUND & (late | truncated)) > 0


def saturation(samples: pl.DataFrame) -> tuple[list[tuple[int, int]], float]:
    """The spans in which the resolver or its sidecar was at its limit, and the share of them in
    which it had no core. With no such span, that share is of the whole time."""
    grown = pl.col("timeNs", "cpuNs", "cpuWaitNs").diff().over("program")
    steps = (
        samples.filter(OF_RESOLVER | (pl.col("program") == "sidecar"), node="resolver")
        .sort("timeNs")
        .select(grown, until="timeNs")
        .drop_nulls("timeNs")
        .fill_null(0)
    )
    full = steps.filter(pl.col("cpuNs") + pl.col("cpuWaitNs") >= SATURATED * pl.col("timeNs"))
    spans: list[tuple[int, int]] = []
    for since, until in sorted((until - lasted, until) for lasted, _, _, until in full.rows()):
        if spans and since <= spans[-1][1]:
            since, until = spans[-1][0], max(until, spans.pop()[1])
        spans.append((since, until))
    waited, lasted = (full if spans else steps).select("cpuWaitNs", "timeNs").sum().row(0)
    # Several threads can wait at once.
    return spans, min(waited / lasted, 1.0) if lasted else 0.0
