"""On answers that fit, a resolver recovers from loss alike with a sidecar and without."""

import asyncio

import polars as pl
import pytest

from harness import EACH_RESOLVER, plan_of
from pqdns.backends.local.placing import place
from pqdns.concurrency import run_interruptibly
from pqdns.experiment.testbed import running
from pqdns.software import RESOLVERS

#: The middlebox drops half of the answers and no TCP, so every cell meets the same losses.
CELL = {
    "algorithm": "ed25519",
    "zones": {"answers": "full", "sld": {"algorithm": "rsa-2048"}},
    "network": {"sld": {"delay": "100ms"}},
    "middlebox": {"drop": ["large-udp"], "rate": "50%"},
}
#: These drop no answer, the first, and twice the first two. The last shows a kept connection.
SEEDS = [0, 5, 3, 3]


async def look_ups(plan, folder):
    """For each seed, the queries and SYNs that the resolver's node sent to the server."""
    question, sent = plan.questions[0], []
    async with running(plan, place, folder) as testbed:
        await testbed.impair_partly()
        await testbed.ask([question])
        for seed in SEEDS:
            await testbed.make_miss(question)
            await testbed.drain()
            await testbed.impair_fully(seed, record=True)
            [reply] = await testbed.ask([question])
            await testbed.drain()
            packets = pl.concat(await testbed.placement.links.packets())
            asking = (pl.col("tcpFlags") == "S") | ~pl.col("dnsResponse")
            sent.append((reply.rcode, packets.filter(asking, dst="sld").sort("sentNs")))
    return sent


def steps(packets):
    return ["SYN" if flags == "S" else by for by, flags in packets["protocol", "tcpFlags"].rows()]


def waits(packets):
    return (packets["sentNs"].diff().drop_nulls() / 1e9).to_list()


def differences(software, alone, beside):
    # A timer that follows the round trip also follows a busy machine's pauses.
    most = 1.3 if software in ("bind", "powerdns") else 1.7
    for number, ((rcode, packets), (own_rcode, own)) in enumerate(zip(beside, alone, strict=True)):
        assert packets.filter(protocol="udp")["srcPort", "dnsId"].is_unique().all()
        if (rcode, steps(packets)) != (own_rcode, steps(own)):
            yield number, rcode, steps(packets), own_rcode, steps(own)
        # Knot Resolver counts its sidecar's handshake as a round trip, and then waits longer.
        elif software != "knot" or number < len(SEEDS) - 1:
            pairs = zip(waits(packets), waits(own), strict=True)
            yield from ((number, *pair) for pair in pairs if max(pair) >= most * min(pair))


@pytest.mark.parametrize("software", EACH_RESOLVER)
def test_the_same_retries_at_the_same_times_and_the_same_turn_to_tcp(tmp_path, software):
    plans = {
        transport: plan_of(tmp_path, resolver={"software": software}, transport=transport, **CELL)
        for transport in ("native", "arrf", "turbodns")
    }

    async def side_by_side(folder):
        return await asyncio.gather(*(look_ups(plan, folder / t) for t, plan in plans.items()))

    # One pause can double a timer. A sidecar that changed the retries would do so every time.
    for attempt in range(3):
        alone, *beside = run_interruptibly(side_by_side(tmp_path / str(attempt)))
        if not (found := [d for cell in beside for d in differences(software, alone, cell)]):
            break
    assert found == []
    taken = [steps(packets) for _, packets in alone]
    # The Recursor asks each address once.
    recovery = ("SERVFAIL", ["udp"]) if software == "powerdns" else ("NOERROR", ["udp", "udp"])
    assert (alone[1][0], taken[1]) == recovery
    assert any("tcp" in each for each in taken) == bool(RESOLVERS[software].retries.tcp_after)
