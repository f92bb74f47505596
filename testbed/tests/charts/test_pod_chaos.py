"""What a cell asks of Chaos Mesh, and how it checks the result, with no cluster."""

import asyncio
import copy
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest

from harness import cells_of
from kubernetes_tools import schema_errors
from pod_packets import row, table
from pqdns.backends.kubernetes import (
    chaos,
    devices,
)
from pqdns.backends.kubernetes.discovery import Pod
from pqdns.backends.kubernetes.release import Release
from pqdns.plan.topology import Topology
from pqdns.scenario.units import MICROSECOND as US
from pqdns.scenario.units import MILLISECOND as MS


class ObedientApi:
    """Holds NetworkChaos objects, whose status follows their pause annotation at once."""

    namespace = "lab"

    def __init__(self):
        self.objects = {}

    async def create(self, _kind, body):
        self.objects[body["metadata"]["name"]] = copy.deepcopy(body)

    async def patch(self, _kind, name, change):
        self.objects[name]["metadata"]["annotations"] |= change["metadata"]["annotations"]

    async def delete(self, _kind, name):
        del self.objects[name]

    async def find(self, _kind, _labels):
        for each in self.objects.values():
            phase = "Injected" if each in self.running() else "Not Injected"
            record = {"id": "lab/" + each["spec"]["selector"]["pods"]["lab"][0], "phase": phase}
            each["status"] = {"experiment": {"containerRecords": [record]}}
        return list(self.objects.values())

    def running(self):
        every = self.objects.values()
        return [c for c in every if c["metadata"]["annotations"].get(chaos.PAUSE) != "true"]


class FailingApi(ObedientApi):
    """Every injection fails, and its object stays until its finalizer is taken off."""

    async def find(self, _kind, _labels):
        record = {"id": "lab/sld-1", "phase": "Not Injected/Wait"}
        record["events"] = [{"type": "Failed", "message": "no\ndaemon"}]
        status = {"status": {"experiment": {"containerRecords": [record]}}}
        return [each | status for each in self.objects.values()]

    async def delete(self, _kind, name):
        self.objects[name]["metadata"]["deletionTimestamp"] = "now"

    async def patch(self, _kind, name, change):
        assert change == {"metadata": {"finalizers": None}}
        if "deletionTimestamp" in self.objects[name]["metadata"]:
            del self.objects[name]


@pytest.mark.parametrize(
    ("api", "netem", "queue", "cause"),
    [
        (ObedientApi, True, "netem", None),
        (ObedientApi, False, None, "and the kernel of there has none"),
        (ObedientApi, True, "noop", "reported an injection that the resolver pod does not have"),
        (FailingApi, True, None, "could not inject NetworkChaos a-"),
    ],
)
def test_an_injection_is_tried_on_each_machine_and_a_failed_one_leaves_nothing(
    monkeypatch, api, netem, queue, cause
):
    monkeypatch.setattr(chaos, "FAILING_SECONDS", 0)
    [cell] = cells_of(network={"delay": "10ms"})
    topology, api = Topology.of(cell.settings), api()
    pods = {
        n: Pod(n, f"{n}-1", n, [], "there" if n == "resolver" else "here") for n in topology.nodes
    }
    pod = AsyncMock(**{"has_netem.return_value": netem, "spare_queue.return_value": queue})
    mesh = chaos.ChaosMesh(api, Release("a", "1", "a", "auto"), topology, pods)
    found = asyncio.run(mesh.obstacle(dict.fromkeys(pods, pod)))
    assert found is cause or cause in found
    assert [c["spec"]["device"] for c in api.objects.values()] == ["spare"] * (0 if cause else 2)


def test_the_loss_check_is_paced_to_fit_in_netems_queue():
    asked = {"expectDelayNs": 150 * MS, "expectJitterNs": 50 * MS, "expectBytesPerSecond": None}
    rate = devices.within_netems_queue(asked | {"lossProbes": 2000})["expectBytesPerSecond"]
    assert rate * 0.2 / 40 < 1000  # A probe has 40 bytes.


def test_chaos_mesh_gets_units_that_it_cannot_misread():
    [cell] = cells_of(network={"delay": "0.5ms", "bandwidth": "1.5Mbit/s", "loss": "2%"})
    assert dict(chaos.scenario_effects(Topology.of(cell.settings)))["sld"] == {
        "action": "netem",
        "device": "link-sld",
        "delay": {"latency": "500us", "jitter": "0ms", "correlation": "0"},
        "loss": {"loss": "2", "correlation": "0"},
        "rate": {"rate": "1500000bit"},
    }


def test_each_stage_has_its_own_chaos_objects_running_and_no_others():
    [cell] = cells_of(network={"sld": {"delay": "10ms", "loss": "1%", "bandwidth": "1MB/s"}})
    api, pods = ObedientApi(), {n: Pod(n, f"{n}-1", n, []) for n in ("resolver", "sld")}
    mesh = chaos.ChaosMesh(
        api, Release("a", "1", "a", "chaos-mesh"), Topology.of(cell.settings), pods
    )

    def stage(**changes):
        link = replace(cell.settings.network.link("sld"), **changes)
        asyncio.run(mesh.impair({"sld": link}, cell.settings.middlebox))
        return [sorted(c["spec"].keys() & {"delay", "loss", "rate"}) for c in api.running()]

    assert stage(loss=0) == [["delay", "rate"]] * 2
    assert stage(delay=0, loss=0) == [["rate"]] * 2
    assert stage() == [["delay", "loss", "rate"]] * 2
    assert stage(loss=0) == [["delay", "rate"]] * 2
    assert stage(delay=0, loss=0, bandwidth=None) == []
    assert len(api.objects) == 6
    assert [
        error
        for c in api.objects.values()
        for error in schema_errors(c | {"status": {"experiment": {}}})
    ] == []


@pytest.mark.parametrize(
    ("qdisc", "dropped", "passed", "failing"),
    [
        ("netem", 100, 100, []),
        ("pfifo_fast", 100, 100, ["Chaos Mesh stayed in force"]),
        ("netem", 0, 200, ["the middlebox dropped its share"]),
        ("netem", 0, 0, ["the middlebox dropped its share"]),
    ],
)
def test_chaos_that_did_nothing_fails_its_check(qdisc, dropped, passed, failing):
    [cell] = cells_of(network={"sld": {"delay": "1ms"}}, middlebox={"drop": "tcp", "rate": "50%"})
    ends = [("sld", "resolver", "netem"), ("resolver", "sld", qdisc)]
    counters = {
        "links": [dict(zip(("from", "to", "qdisc"), end, strict=True)) for end in ends],
        "middlebox": {"tcp": 200},
        "marked": {"dropped": dropped, "passed": passed},
    }
    packets = table([row("sld", 0, fate="middlebox:tcp")] * dropped + [row("sld", 1)])
    checks = chaos.checks(Topology.of(cell.settings), counters, packets)
    assert [check.name for check in checks if not check.passed] == failing
    assert counters["middlebox"] == {"tcp": dropped}


@pytest.mark.parametrize(("apart", "held"), [(100 * US, 100), (10 * US, 1000)])
def test_a_full_netem_queue_is_not_taken_for_the_links_loss(apart, held):
    [cell] = cells_of(network={"sld": {"delay": "10ms", "loss": "1%"}})
    ends = [("sld", "resolver"), ("resolver", "sld")]
    rows = [
        row(source, n * apart, deliveredNs=n * apart + 10 * MS if n % 1500 < 1400 else None)
        for source, _ in ends
        for n in range(3000)
    ]
    counters = {"links": [{"from": a, "to": b, "qdisc": "netem"} for a, b in ends]}
    *_, room = chaos.checks(Topology.of(cell.settings), counters, table(rows))
    assert (room.passed, f"up to {held} packets" in room.detail) == (held < 1000, True)


@pytest.mark.parametrize(
    ("loss", "at", "passed"), [("0%", 1, False), ("0%", 3, True), ("1%", 1, True)]
)
def test_a_packet_that_vanishes_between_pods_is_noticed(loss, at, passed):
    [cell] = cells_of(network={"sld": {"delay": "10ms", "loss": loss}})
    ends = [("sld", "resolver"), ("resolver", "sld")]
    counters = {"links": [{"from": a, "to": b, "qdisc": "netem"} for a, b in ends]}
    rows = [row("sld", 2), row("resolver", 4), row("sld", at, fate="lost", deliveredNs=None)]
    assert (
        all(c.passed for c in chaos.checks(Topology.of(cell.settings), counters, table(rows)))
        == passed
    )


@pytest.mark.parametrize(
    ("link", "packet", "failing"),
    [
        ({}, {"deliveredNs": 100 * MS}, []),
        ({}, {"deliveredNs": 200 * MS}, ["the cluster's network held nothing up"]),
        ({"bandwidth": "1kB/s"}, {"deliveredNs": 200 * MS}, []),
        ({}, {"deliveredNs": None, "fate": "lost", "protocol": "other"}, []),
    ],
)
def test_a_packet_held_up_between_pods_is_noticed_and_a_dropped_icmp_error_is_not(
    link, packet, failing
):
    [cell] = cells_of(network={"sld": {"delay": "10ms", **link}})
    ends = [("sld", "resolver"), ("resolver", "sld")]
    counters = {"links": [{"from": a, "to": b, "qdisc": "netem"} for a, b in ends]}
    rows = table([row("sld", 1, **packet), row("sld", 2)])
    checks = chaos.checks(Topology.of(cell.settings), counters, rows)
    assert [check.name for check in checks if not check.passed] == failing
