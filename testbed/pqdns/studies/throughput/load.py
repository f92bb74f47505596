"""Keeps one node of a running cell busy, and reads what that takes of it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from pqdns.analysis import usage
from pqdns.experiment.testbed import Testbed
from pqdns.node import replay, routing
from pqdns.node.addresses import endpoint
from pqdns.runs.records import Fallbacks, Record, enough_answered
from pqdns.runs.tables import RESOURCES
from pqdns.runs.verdicts import Invalid
from pqdns.scenario.units import MICROSECOND, SECOND
from pqdns.traffic import pellet

#: Enough to keep a program busy, and too few to fill its socket.
IN_FLIGHT = 64
_CLIENTS = 8


class Pass(Record):
    queries: int
    failed: int
    per_second: float
    #: For each query.
    product_cpu_us: float
    sidecar_cpu_us: float | None
    #: The whole machine's, and so of both ends, counted in ticks. A kernel without
    #: IRQ_TIME_ACCOUNTING also charges it to whichever program it interrupts.
    softirq_us: float
    #: The share of the exchanges that left the transport for ordinary TCP.
    fallback_share: float | None


async def bypass_emulator(testbed: Testbed) -> None:
    """It would take more CPU than a server does."""
    await routing.firewall(testbed.agents["router"].host, False, ["-t", "mangle", "-F"])


def _softirq_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[7]) / os.sysconf("SC_CLK_TCK")


async def ask(
    testbed: Testbed, node: str, names: Sequence[str], good: pl.Expr, **options: Any
) -> Pass:
    """The resolver is asked by its client, and a server from the resolver's node, through any
    sidecar there. `options` are the engine's. Without a `timing` the node sets the pace."""
    settings, of_server = testbed.plan.settings, node != "resolver"
    host = testbed.resolver.host if of_server else testbed.client
    # As the resolver would ask its sidecar.
    size = 65_535 if of_server and settings.has_resolver_sidecar() else settings.max_udp_size
    queries = (pellet.Planned(0, n % _CLIENTS, name) for n, name in enumerate(names))
    job = {
        "pellet": str(pellet.write(host.folder / "load.pcap", queries, size, dnssec_ok=of_server)),
        "server": endpoint(testbed.placement.addresses[node]),
        "timeoutNs": 2 * SECOND,
        "inFlight": IN_FLIGHT,
    }
    before, softirq = await testbed.resolver.sidecar_counters(), _softirq_seconds()
    async with testbed.sampling() as samples:
        rows = (await replay.send(host, job | options)).lazy()
    softirq = _softirq_seconds() - softirq
    after = await testbed.resolver.sidecar_counters()
    counters = {name: count - before.get(name, 0) for name, count in after.items()}

    answered = rows.filter(good, rcode="NOERROR")
    lasted = (pl.col("startNs") + pl.col("latencyNs")).max() - pl.min("startNs")
    count, ns = answered.select(pl.len(), lasted).collect().row(0)
    if not enough_answered(count, len(names)):
        raise Invalid(f"only {count:,} of {len(names):,} queries got their whole answer")
    own = pl.DataFrame(samples, schema=RESOURCES, orient="row").filter(node=node)
    product, sidecar = (
        usage.of_samples(own.filter((pl.col("program") == "sidecar") == is_sidecar)).get(node)
        for is_sidecar in (False, True)
    )
    assert product
    fallbacks = Fallbacks.of_sidecar(settings.transport, counters)
    return Pass(
        queries=len(names),
        failed=len(names) - count,
        per_second=count * SECOND / ns,
        product_cpu_us=product.cpu_ns / MICROSECOND / count,
        sidecar_cpu_us=sidecar and sidecar.cpu_ns / MICROSECOND / count,
        softirq_us=softirq * 1e6 / count,
        fallback_share=fallbacks.fell_back / fallbacks.exchanges if fallbacks.exchanges else None,
    )
