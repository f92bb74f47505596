"""Counts the exchanges that left the cell's transport for ordinary DNS, and asks why they did."""

import polars as pl

from pqdns.analysis.packets import OUTBOUND, SYN, UPSTREAM
from pqdns.experiment.checks import paths
from pqdns.experiment.recording import Tables
from pqdns.plan.cell import Plan
from pqdns.runs.records import Check, Fallbacks, Trial
from pqdns.runs.spool import count
from pqdns.scenario.streams import MAX_TICKET_LIFETIME
from pqdns.scenario.units import MILLISECOND
from pqdns.transports import TRANSPORTS

#: So many exchanges may meet a server that is slower than the timer for a moment.
MAX_LATE_SHARE = 0.01
NAME = "exchanges kept to the transport"
_HANDSHAKE = 10 * MILLISECOND
_UDP = pl.col("protocol").str.contains("udp")


def check(plan: Plan, trial: Trial, tables: Tables) -> Check:
    """Fills in `trial.fallbacks` from the packets, if the resolver has no sidecar to count."""
    if TRANSPORTS[plan.settings.transport].stream:
        trial.fallbacks = _of_stream(plan, trial, tables)
    elif trial.fallbacks is None:
        over_tcp = count(tables["exchanges"], pl.col("protocol").str.contains("tcp"))
        trial.fallbacks = Fallbacks.of(
            plan.settings.transport, count(tables["exchanges"]), over_tcp
        )
    exchanges, fell_back = trial.fallbacks.exchanges, trial.fallbacks.fell_back
    detail = f"{fell_back:,} of {exchanges:,} fell back"
    if not fell_back:
        return Check(name=NAME, passed=True, detail=detail)
    why = _cause(plan, trial, tables)
    detail += f", since {why}" if why else ", and nothing in the scenario explains that"
    return Check(name=NAME, passed=why is not None, detail=detail)


def began_with_datagrams(plan: Plan, trial: Trial, tables: Tables) -> Check:
    """For the probe. After one long stall, even in priming, Knot Resolver skips UDP for a while,
    and a large answer then seems a round trip faster."""
    settings, links = plan.settings, plan.topology.paths()
    skipped = count(tables["exchanges"], exchange=0, protocol="tcp")
    by_design = settings.stream() or TRANSPORTS[settings.transport].follows_ds
    explained = (
        skipped <= trial.sidecars.get("resolver", {}).get("uncarried", 0)
        or bool(by_design or settings.resolver.own)
        or count(tables["packets"], UPSTREAM, paths.dropped_as_set(links)) > 0
        or paths.slower_than_timer(settings, links, tables["packets"])
    )
    detail = f"{skipped:,} began over TCP" + ", as after a stall; stop other work" * (not explained)
    return Check(name="queries began with a datagram", passed=explained, detail=detail)


def _of_stream(plan: Plan, trial: Trial, tables: Tables) -> Fallbacks:
    """Those that went to UDP, or needed the handshake that a cookie or a ticket was to save."""
    transport, exchanges = TRANSPORTS[plan.settings.transport], tables["exchanges"]
    if not transport.is_encrypted:
        left = (
            _without_fast_open(tables)
            if transport.stream == "fast-open"
            else exchanges.filter(_UDP)
        )
        return Fallbacks(exchanges=count(exchanges), fell_back=count(left))
    if plan.settings.stream() is None:
        # The user's own resolver may encrypt by itself, which hides its questions.
        clear = count(exchanges, pl.col("name").is_not_null())
        return Fallbacks(exchanges=count(exchanges), fell_back=clear)
    own = trial.sidecars["resolver"]
    return Fallbacks(exchanges=own["exchanges"], fell_back=own["streamFallbacks"])


def _without_fast_open(tables: Tables) -> pl.LazyFrame:
    """A query that a server has taken from the SYN is not sent again."""
    keys = ["query", "exchange"]
    later = tables["packets"].filter(OUTBOUND, UPSTREAM, ~SYN, pl.col("qname").is_not_null())
    marked = later.select(keys).unique().with_columns(later=True)
    exchanges = tables["exchanges"].join(marked, on=keys, how="left", nulls_equal=True)
    return exchanges.filter(_UDP | (pl.col("later") & ~pl.col("keptConnection")))


def _first_contacts(plan: Plan, tables: Tables) -> int:
    """The exchanges without Fast Open that began before their server had given its cookie."""
    workload = plan.settings.workload
    keys = ["server", "query"] if workload.cache == "cold" and not workload.replays else ["server"]
    replies = tables["packets"].filter(~OUTBOUND, UPSTREAM, SYN).rename({"src": "server"})
    given = replies.group_by(keys).agg(given=pl.min("deliveredNs"))
    left = _without_fast_open(tables).join(given, on=keys)
    return count(left, pl.col("startNs") < pl.col("given"))


def _cause_on_stream(plan: Plan, trial: Trial, tables: Tables) -> str | None:
    assert trial.fallbacks
    settings, rest = plan.settings, trial.fallbacks.fell_back
    wait, causes = settings.streams.first_contact, []
    servers = (path for peer, path in plan.topology.paths().items() if peer != "client")
    # The sidecars need a moment too.
    if wait is not None and wait <= max(2 * (p.delay + p.jitter) for p in servers) + _HANDSHAKE:
        return "streams.firstContact is no longer than a round trip"
    if settings.stream() == "fast-open":
        causes.append(("Fast Open has no cookie at first contact", _first_contacts(plan, tables)))
    if settings.streams.ticket_lifetime < MAX_TICKET_LIFETIME:
        refused = trial.sidecars.get("resolver", {}).get("refusedTickets", 0)
        causes.append(("tickets had expired", refused))
    late = int(MAX_LATE_SHARE * trial.fallbacks.exchanges)
    causes.append(("a server was slow, or closed its connection as a query left", late))
    return next((why for why, explained in causes if (rest := rest - explained) <= 0), None)


def _cause(plan: Plan, trial: Trial, tables: Tables) -> str | None:
    assert trial.fallbacks
    settings, links, packets = plan.settings, plan.topology.paths(), tables["packets"]
    if TRANSPORTS[settings.transport].deployable and settings.sidecar.side != "both":
        return "only one side has the sidecar"
    if count(packets, UPSTREAM, paths.dropped_as_set(links)):
        return "packets were lost, or dropped by a filter or the middlebox"
    if paths.slower_than_timer(settings, links, packets):
        return "a path is slower than the resolver's timer"
    if trial.drops:
        return f"packets were lost to overload at the {', '.join(trial.drops)}"
    if settings.stream():
        return _cause_on_stream(plan, trial, tables)
    rest = trial.fallbacks.fell_back - sum(c.get("uncarried", 0) for c in trial.sidecars.values())
    if rest <= 0:
        return f"{settings.transport} cannot carry those answers"
    own = trial.sidecars.get("resolver", {})
    timeouts = own.get("queryRetries", 0) + own.get("retransmissions", 0)
    if rest <= min(timeouts, MAX_LATE_SHARE * trial.fallbacks.exchanges):
        return "their answers came later than the resolver's timer"
    return None
