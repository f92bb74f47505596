"""What a cluster decides for a cell: whether its pods start, its MTU, and real delay."""

import asyncio
from dataclasses import replace
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from harness import cells_of, plan_of
from pqdns.backends.kubernetes import (
    conditions,
    discovery,
    routes,
)
from pqdns.backends.kubernetes.release import Release
from pqdns.backends.local.namespace import namespace
from pqdns.errors import Failure
from pqdns.experiment.checks.link_checks import judge_delay
from pqdns.plan.topology import Topology
from pqdns.runs.records import LinkFigures
from pqdns.scenario.units import MILLISECOND as MS


@pytest.mark.parametrize(
    ("supervised", "cause"), [(False, "Unschedulable: full"), (True, "agent does not answer")]
)
def test_under_an_operator_the_job_leaves_it_to_give_up_on_a_pod(monkeypatch, supervised, cause):
    monkeypatch.setattr(discovery, "APPEAR_SECONDS", 0.02)
    monkeypatch.setattr(discovery, "_LOOK_SECONDS", 0.001)
    full = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"}
    unready = {"type": "Ready", "status": "False", "reason": "ContainersNotReady"}
    conditions = chain([full] * 50, repeat(unready))
    [cell] = cells_of()

    class Waiting:
        async def find(self, _kind, _labels):
            meta = {"name": "p", "labels": {discovery.COMPONENT: "root"}}
            return [{"metadata": meta, "status": {"conditions": [next(conditions)]}}]

    topology = replace(Topology.of(cell.settings), nodes={"root": None})
    own = Release("a", "1", "a", "builtin")
    with pytest.raises(Failure, match=f"the root pod did not start: .*{cause}"):
        asyncio.run(discovery.find(Waiting(), own, topology, supervised))


@pytest.mark.parametrize(
    ("network", "carried", "lowered"),
    [({}, 1450, 1450), ({}, 9001, None), ({"mtu": 1500}, 1450, None), ({"mtu": 1280}, 1450, None)],
)
def test_only_the_default_mtu_gives_way_to_the_pods_network(network, carried, lowered):
    [cell] = cells_of(network=network)
    described = {"resolver": SimpleNamespace(mtu=9001), "sld": SimpleNamespace(mtu=carried)}
    assert conditions.lowered_mtu(cell.settings.network, described) == lowered


@pytest.mark.parametrize(
    ("boots", "late_ms", "passed"), [("aa", 1.1, False), ("ab", 1.9, True), ("ab", 2.1, False)]
)
def test_a_real_network_may_add_a_fiftieth_of_the_answering_links_delay(
    tmp_path, boots, late_ms, passed
):
    plan = plan_of(tmp_path, algorithm="ed25519", network={"sld": {"delay": "100ms"}})
    described = {boot * n: SimpleNamespace(boot=boot) for n, boot in enumerate(boots)}
    report = {"rttNs": [2 * late_ms * MS] * 9}
    report["realNetworkNs"] = conditions.real_network_ns(plan, described)
    [check] = judge_delay("client", plan.settings.network.link("client"), report, LinkFigures())
    assert check.passed == passed


@pytest.mark.parametrize(("route", "mtu"), [("", 1480), ("mtu 1450", 1450)])
def test_a_pods_mtu_is_the_least_of_its_interface_and_the_routes_that_it_was_given(
    tmp_path, route, mtu
):
    async def story():
        async with namespace("pod", tmp_path) as pod:
            await pod.ip(
                [
                    "link add eth0 mtu 1480 up type veth peer far",
                    "link set far up",
                    f"route add default dev eth0 {route}",
                    "route add 198.18.0.1 dev eth0 mtu 1280 congctl cubic",
                ]
            )
            return await routes.mtu(pod.host)

    assert asyncio.run(story()) == mtu
