"""How the Job drives the agent in another pod, and the programs in other containers."""

import asyncio
import os
import subprocess

import pytest
from aiohttp.test_utils import TestServer

from harness import CHECKOUT
from pqdns.backends.kubernetes import (
    agent,
    rpc,
)
from pqdns.backends.kubernetes.host import PodHost
from pqdns.errors import Failure
from pqdns.software.drivers import Cache, Counted
from pqdns.software.library import Tally


@pytest.fixture
def over_http(tmp_path, monkeypatch):
    """Gives `work` a resolver's agent that has not started, as the Job reaches it."""
    monkeypatch.setattr(agent, "WORK", tmp_path)
    monkeypatch.setenv("PQDNS_STORE", str(tmp_path / "store"))

    async def call(work, token="right"):
        served = rpc.application(agent.PodAgent("resolver"), "right")
        async with TestServer(served) as server:
            remote = rpc.Remote("resolver", server.host, token, server.port)
            try:
                return await asyncio.wait_for(work(remote), 30)
            finally:
                await remote.close()

    return lambda *arguments: asyncio.run(call(*arguments))


def test_an_unforeseen_error_in_an_agent_does_not_hang_the_job(over_http, monkeypatch):
    async def finish(_):
        raise KeyError

    monkeypatch.setattr(agent.PodAgent, "finish", finish)
    with pytest.raises(Failure, match="500"):
        over_http(lambda remote: remote.finish())


@pytest.mark.parametrize(
    ("token", "work", "cause"),
    [
        ("wrong", lambda remote: remote.describe(), "wrong token"),
        ("right", lambda remote: remote.evict(()), "not started"),
        ("right", lambda remote: remote.start({"root": "not an address"}), "IPv4 or IPv6"),
        ("right", lambda remote: remote.receive("../zone", 0, b""), "pattern"),
    ],
)
def test_an_agent_refuses_what_it_cannot_do(over_http, token, work, cause):
    with pytest.raises(Failure, match=cause):
        over_http(work, token)


def test_only_an_agents_operations_can_be_called(over_http):
    async def private(remote):
        async with remote._session.post("/__init__", data="{}") as reply:
            return await reply.text()

    assert "no operation '__init__'" in over_http(private)


def test_a_call_to_another_pod_gives_what_it_would_in_this_process(
    over_http, tmp_path, monkeypatch
):
    results = {
        "validations": {18: Tally(1, 2, 3)},
        "stop_counting": Counted([[1, None]], 0),
        "cache": Cache(4096, None),
        "stop_sampling": [(2**62 + 1, "resolver", "link", 1, None, 3)],
        "files": {"capture.pcap": bytes(range(256))},
    }
    for name, result in results.items():

        async def operation(_, result=result):
            return result

        monkeypatch.setattr(agent.PodAgent, name, operation)

    async def work(remote):
        await remote.receive("0" * 64, 0, bytes(range(256)))
        readings = await remote.read_clock(3)
        return {name: await getattr(remote, name)() for name in results}, readings

    heard, readings = over_http(work)
    assert heard == results
    assert (type(heard["stop_counting"]), type(heard["cache"])) == (Counted, Cache)
    assert [before <= theirs <= after for before, theirs, after in readings] == [True] * 3
    assert (tmp_path / "store" / ("0" * 64)).read_bytes() == bytes(range(256))


def test_a_sidecar_in_another_container_is_started_watched_and_stopped_each_round(tmp_path):
    program = tmp_path / "pqdns-sidecar"
    program.write_text('#!/bin/sh\necho "ready $*"\nexec sleep 60\n')
    program.chmod(0o755)
    script = (CHECKOUT / "charts/scenario/files/sidecar.sh").read_text()
    argv = ["sh", "-c", script.replace("/work", str(tmp_path))]

    async def rounds():
        host = PodHost("sld", tmp_path)
        for number in range(3):
            sidecar = await host.start("sidecar", ["ignored", "--listen", f"[::{number}]:53"])
            await sidecar.logged(f"ready --listen [::{number}]:53")
            sidecar.require_running()
            await host.clear()
            assert sidecar.pid() is None

    with subprocess.Popen(argv, env={"PATH": f"{tmp_path}:{os.defpath}"}) as container:
        try:
            asyncio.run(rounds())
        finally:
            container.kill()


def test_shotgun_in_another_container_gives_back_its_status_and_its_log(tmp_path):
    program = tmp_path / "replay.py"
    program.write_text('#!/bin/sh\necho "asked for $*"\nexit "$2"\n')
    program.chmod(0o755)
    script = (CHECKOUT / "charts/scenario/files/shotgun.sh").read_text()
    argv = ["sh", "-c", script.replace("/work", str(tmp_path))]

    async def rounds():
        host = PodHost("client", tmp_path)
        while not (tmp_path / "shotgun.start").exists():
            await asyncio.sleep(0.01)
        await host.finish(await host.start("shotgun", ["ignored", "--status", "0"]))
        await host.clear()
        with pytest.raises(Failure, match=r"shotgun ended with status 3: asked for --status 3$"):
            await host.finish(await host.start("shotgun", ["ignored", "--status", "3"]))

    with subprocess.Popen(argv, env={"PATH": f"{tmp_path}:{os.defpath}"}) as container:
        try:
            asyncio.run(asyncio.wait_for(rounds(), 60))
        finally:
            container.kill()
