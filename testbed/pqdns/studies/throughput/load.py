"""Keeps one node of a running cell busy, and reads what that takes of it."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from pqdns.analysis import usage
from pqdns.experiment.testbed import Testbed
from pqdns.node import readings, replay, routing
from pqdns.node.addresses import endpoint
from pqdns.runs.records import Fallbacks, Record, enough_answered
from pqdns.runs.tables import RESOURCES
from pqdns.runs.verdicts import Invalid
from pqdns.scenario.units import MICROSECOND, SECOND
from pqdns.traffic import pellet

#: Enough to keep a program busy, and too few to fill its socket.
IN_FLIGHT = 64
#: Where each query opens a connection. Knot DNS lets only ten wait, and drops the next SYN.
FEW_IN_FLIGHT = 8
_CLIENTS = 8


class Pass(Record):
    queries: int
    failed: int
    per_second: float
    #: For each query.
    product_cpu_us: float
    sidecar_cpu_us: float | None
    in_flight: int
    #: Datagrams and connections that found a queue full, on any node.
    drops: int
    #: The share of the exchanges that left the transport for ordinary TCP.
    fallback_share: float | None


async def bypass_emulator(testbed: Testbed) -> None:
    """It would take more CPU than a server does."""
    await routing.firewall(testbed.agents["router"].host, False, ["-t", "mangle", "-F"])


def _dropped(testbed: Testbed) -> int:
    kernels = {n: {"kernel": readings.of_kernel(own.host)} for n, own in testbed.agents.items()}
    return readings.drops(kernels).total()


async def warm_up(
    testbed: Testbed, node: str, names: Sequence[str], good: pl.Expr, **options: Any
) -> Pass:
    """Its `in_flight` is what the node should be given from then on."""

    def opened() -> float:
        return readings.of_kernel(testbed.resolver.host)["TcpActiveOpens"]

    before = opened()
    done = await ask(testbed, node, names, good, FEW_IN_FLIGHT, **options)
    done.in_flight = FEW_IN_FLIGHT if opened() - before > len(names) / 2 else IN_FLIGHT
    return done


async def ask(
    testbed: Testbed, node: str, names: Sequence[str], good: pl.Expr, in_flight: int, **options: Any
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
        "inFlight": in_flight,
    }
    before, dropped = await testbed.resolver.sidecar_counters(), _dropped(testbed)
    async with testbed.sampling() as samples:
        rows = (await replay.send(host, job | options)).lazy()
    after = await testbed.resolver.sidecar_counters()
    counters = {name: count - before.get(name, 0) for name, count in after.items()}

    answered = rows.filter(good, rcode="NOERROR")
    # As in a ramp, the last in a hundred do not count: one timeout can outlast all the rest.
    lasted = (pl.col("startNs") + pl.col("latencyNs") - pl.min("startNs")).quantile(0.99)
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
        per_second=0.99 * count * SECOND / ns,
        product_cpu_us=product.cpu_ns / MICROSECOND / count,
        sidecar_cpu_us=sidecar and sidecar.cpu_ns / MICROSECOND / count,
        in_flight=in_flight,
        drops=_dropped(testbed) - dropped,
        fallback_share=fallbacks.fell_back / fallbacks.exchanges if fallbacks.exchanges else None,
    )
