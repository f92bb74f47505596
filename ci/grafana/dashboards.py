"""The five dashboards. A test runs every query here against a real Prometheus."""

from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.parts import CELL, Panel, bars, buckets, choice, frame, listing, over_nights, over_time

FOLDER = Path(__file__).parents[2] / "charts/platform/dashboards"

_CHOSEN = 'run=~"$run", cell=~"$cell"'
_BY_CELL = "cell, algorithm, resolver, network"
_RUN_AND_CELL = "{{run}} " + CELL


def _chosen(metric: str, where: str = "") -> str:
    return f"pqdns_{metric}{{{', '.join(filter(None, [_CHOSEN, where]))}}}"


def _sum(inner: str, by: str) -> str:
    return f"sum by ({', '.join(filter(None, [_BY_CELL, by]))}) ({inner})"


def rate(metric: str, where: str = "", by: str = "") -> str:
    return _sum(f"rate({_chosen(metric, where)}[$__rate_interval])", by)


def total(metric: str, where: str = "", by: str = "") -> str:
    """The last counts are exact, however short a cell was. `increase` would only estimate them."""
    return _sum(f"last_over_time({_chosen(metric, where)}[$__range])", by)


def each_query(metric: str, where: str = "", by: str = "") -> str:
    """By the resolver's count, since the client's of replayed traffic comes after the round."""
    queries = f"({total('resolver_answers_total')} > 0)"
    return f"{total(metric, where, by)} / on ({_BY_CELL}) group_left () {queries}"


def _with(label: str) -> str:
    return f"{CELL}, {{{{{label}}}}}"


def _cells(metric: str = "queries_total", several_runs: bool = False) -> list[QueryVariable]:
    return [
        choice("run", f"pqdns_{metric}", several_runs),
        choice("cell", f'pqdns_{metric}{{run=~"$run"}}', True),
    ]


def live() -> Dashboard:
    answered = f"({rate('resolution_seconds_count')} > 0)"
    panels = [
        over_time(
            "Queries a second",
            "By outcome. Replayed traffic is counted when its round ends.",
            "reqps",
            rate("queries_total", by="outcome"),
            _with("outcome"),
        ),
        over_time(
            "Mean resolution time",
            "Of answered queries, before the round's last self-checks.",
            "s",
            f"{rate('resolution_seconds_sum')} / {answered}",
        ),
        _resolution_times(),
        bars(
            "Queries so far",
            "By outcome.",
            "none",
            f"{total('queries_total', by='outcome')} > 0",
            _with("outcome"),
        ),
        over_time(
            "Answers a second, at the resolver",
            "The resolver's own count, which is live for replayed traffic too.",
            "reqps",
            rate("resolver_answers_total"),
        ),
        over_time(
            "Upstream traffic",
            "IP bytes between resolver and servers, both ways.",
            "Bps",
            rate("link_bytes_total", 'link!="client"'),
        ),
        _statuses(),
    ]
    return frame("live", "live run", "15m", _cells(), panels).refresh("5s")


def _resolution_times() -> Panel:
    return buckets(
        "Resolution times",
        "Answers a second in each bucket, in all the chosen cells, by the client's clock.",
        f"sum by (le) (rate({_chosen('resolution_seconds_bucket')}[$__rate_interval]))",
    )


def _statuses() -> Panel:
    rounds = f"{_chosen('cell_rounds')} * on (run, cell) group_left (status) pqdns_cell_status"
    return listing(
        "Finished cells",
        "A cell that is not ok failed a self-check or cannot work. Its live figures mean nothing.",
        f"max by (run, {_BY_CELL}, transport, servers, status) ({rounds})",
        "rounds",
    )


def compare() -> Dashboard:
    def figure(title: str, about: str, unit: str, metric: str, where: str = "") -> Panel:
        return bars(title, about, unit, _chosen(f"cell_{metric}", where), _RUN_AND_CELL)

    failed = _sum(_chosen("cell_queries", 'outcome="failed"'), "run")
    exact = "Of answered queries; exact, from the run folder."
    upstream = "Between resolver and servers."
    panels = [
        figure(
            "Median time of a cache miss", exact, "s", "miss_resolution_seconds", 'statistic="p50"'
        ),
        figure("Cache hits", "The probe always misses.", "percentunit", "cache_hit_ratio"),
        figure("Mean of all queries", exact, "s", "resolution_seconds", 'statistic="mean"'),
        bars(
            "95th and 99th percentiles of all queries",
            "They need 20 and 100 answers.",
            "s",
            _chosen("cell_resolution_seconds", 'statistic=~"p95|p99"'),
            _RUN_AND_CELL + ", {{statistic}}",
        ),
        figure(
            "Exchanges that fell back",
            "To that extent, the cell's other figures are ordinary TCP's.",
            "percentunit",
            "fallback_ratio",
        ),
        bars(
            "Failed queries",
            "They are in no resolution time.",
            "percentunit",
            f"{failed} / ({_sum(_chosen('cell_queries'), 'run')} > 0)",
            _RUN_AND_CELL,
        ),
        bars(
            "Failed queries by cause",
            "The testbed's own and unexplained ones make a cell invalid.",
            "none",
            _chosen("cell_failed_queries"),
            _RUN_AND_CELL + ", {{cause}}",
        ),
        bars(
            "Packets dropped by overloaded programs",
            "At their own sockets and queues.",
            "none",
            _chosen("cell_overload_dropped_packets"),
            _RUN_AND_CELL + ", {{node}}",
        ),
        figure("Round trips", upstream, "none", "round_trips"),
        figure("Bytes a query", upstream, "decbytes", "upstream_bytes"),
        figure("Upstream exchanges over TCP", upstream, "percentunit", "tcp_ratio"),
        figure(
            "Resolver's CPU a query", "With its sidecar.", "s", "cpu_seconds", 'node="resolver"'
        ),
        bars(
            "Resolver's CPU a query: 95% interval",
            "Across rounds, so it needs two. Equal cells can differ by half.",
            "s",
            _chosen("cell_cpu_interval_seconds", 'node="resolver"'),
            _RUN_AND_CELL + ", {{end}}",
        ),
        figure("Verification time a query", "In the resolver.", "s", "validation_seconds"),
        _statuses(),
    ]
    return frame("compare", "runs compared", "1h", _cells("cell_status", True), panels)


def transport() -> Dashboard:
    def events(title: str, pattern: str) -> Panel:
        where = f'node="resolver", event=~"{pattern}"'
        counted = each_query("sidecar_events_total", where, "event")
        return bars(title, "At the resolver's sidecar.", "none", f"{counted} > 0", _with("event"))

    def counts(title: str, about: str, metric: str, where: str = "") -> Panel:
        return bars(f"{title} a query", about, "none", each_query(metric, where))

    upstream = 'link!="client"'
    panels = [
        counts("Truncations", "At the servers.", "truncations_total"),
        counts("New TCP connections", "From the resolver to the servers.", "tcp_connections_total"),
        events("ARRF and QBF fragments a query", "fragments|fragment_requests"),
        counts("IP fragments", "Sent by the resolver and the servers.", "ip_fragments_total"),
        events("Retransmissions a query", "retransmissions|query_retries|tcp_fallbacks"),
        counts("TCP retransmissions", "Not of SYNs.", "tcp_retransmitted_segments_total"),
        events("TurboDNS cookies and streams a query", "cookies_.*|streams"),
        bars(
            "Middlebox drops",
            "Packets, by rule.",
            "none",
            total("middlebox_dropped_packets_total", by="rule"),
            _with("rule"),
        ),
        over_time(
            "Upstream packets",
            "`out` is from the resolver.",
            "pps",
            rate("link_packets_total", upstream, "direction"),
            _with("direction"),
        ),
        over_time("Lost packets", "By the links' loss.", "pps", rate("link_lost_packets_total")),
        _statuses(),
    ]
    return frame("transport", "transport internals", "1h", _cells(), panels)


def resolver() -> Dashboard:
    own = 'node="resolver", program!="link"'
    checked = f"({total('validations_total', by='scheme')} > 0)"
    cached = rate("resolver_answers_total", 'source="cache"')
    panels = [
        over_time(
            "CPU",
            "As a share of one core.",
            "percentunit",
            rate("cpu_seconds_total", own, "program"),
            _with("program"),
        ),
        over_time(
            "Memory",
            "Resident, the cache included.",
            "bytes",
            _sum(_chosen("resident_bytes", own), "program"),
            _with("program"),
        ),
        bars(
            "CPU a query",
            "For the probe, it includes evicting the last answer.",
            "s",
            each_query("cpu_seconds_total", own),
        ),
        bars(
            "Time for one verification",
            "By the clock, so a busy machine adds to it.",
            "s",
            f"{total('validation_seconds_total', by='scheme')} / {checked}",
            _with("scheme"),
        ),
        over_time(
            "Verifications a second",
            "Good and failed.",
            "ops",
            rate("validations_total", by="result"),
            _with("result"),
        ),
        over_time(
            "Cache hits",
            "The share of answers that needed no server. The probe always misses.",
            "percentunit",
            f"{cached} / ({rate('resolver_answers_total')} > 0)",
        ),
        _resolution_times(),
        over_time(
            "Upstream queries",
            "As the resolver sends them: with a sidecar, always over TCP.",
            "reqps",
            rate("resolver_upstream_queries_total", by="protocol"),
            _with("protocol"),
        ),
        _statuses(),
    ]
    return frame("resolver", "resolver cost", "1h", _cells(), panels)


def nightly() -> Dashboard:
    def ratio(measure: str) -> str:
        return f'max by (night, cell) (pqdns_nightly_ratio{{measure="{measure}"}})'

    measures = {
        # Only a replay has the first. Every query of the probe's is a miss.
        "Median time of a cache miss": f"({ratio('missTime')} or {ratio('time')})",
        "95th percentile of all queries": ratio("p95Time"),
        "Resolver's CPU": ratio("resolverCpu"),
        "Servers' CPU": ratio("serverCpu"),
        "Verification time": ratio("verification"),
        "Bytes": ratio("bytes"),
    }
    about = "The change from the baseline revision, measured alternately on one machine."
    panels = [over_nights(title, about, f"{each} - 1") for title, each in measures.items()]
    nights = "max by (night, revision) (pqdns_nightly_passed)"
    panels.append(listing("Nights", "1 if the revision was no worse.", nights, "passed"))
    return frame("nightly", "nightly trend", "60d", [], panels)


def files() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    return {
        FOLDER / f"{make.__name__}.json": encoder.encode(make().build()) + "\n"
        for make in (live, compare, transport, resolver, nightly)
    }
