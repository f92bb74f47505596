"""The same faults, met by a run that `pqdns serve` started."""

import signal
from contextlib import contextmanager

import pytest

import serving
from faulting import (
    BOUND_SECONDS,
    FATES,
    FULL,
    PROBE,
    REPLAY,
    SHORT,
    SLOW_TO_SIGN,
    VICTIMS,
    until,
)
from serving import launch, ok

pytestmark = pytest.mark.faults


@pytest.fixture
def served(site, monkeypatch):
    monkeypatch.chdir(site.folder)

    @contextmanager
    def start(before=()):
        monkeypatch.setattr(serving, "COMMAND", [*before, *site.command])
        with serving.served("runs", env=site.env | {"PQDNS_NO_WAIT": ""}) as client:
            yield client

    return start


def result_of(client, run):
    def finished():
        result = ok(client.get(f"/api/runs/{run}"))
        return result["state"] not in ("queued", "running") and result

    return until(finished, BOUND_SECONDS)


def assert_it_goes_on(client):
    result = result_of(client, launch(client, **SHORT))
    assert (result["state"], result["cells"][0]["validated"]) == ("done", 3)
    until(lambda: not ok(client.get(f"/api/runs/{result['id']}/progress"))["cancellable"])


def worker(site):
    return until(lambda: next((p for p in site.processes() if "pqdns_api.worker" in p.words), None))


@pytest.mark.parametrize(
    ("victim", "fate"), [*((victim, "KILL") for victim in VICTIMS), ("kresd", "STOP")]
)
def test_a_program_of_the_cell(site, served, victim, fate):
    program, node, name = VICTIMS[victim]
    with served() as client:
        run = launch(client, **(REPLAY if victim == "replay" else PROBE))
        site.measuring()
        site.find(program, node).send(signal.Signals[f"SIG{fate}"])
        [cell] = result_of(client, run)["cells"]
        assert cell["status"] == "error"
        assert cell["reason"].startswith(f"{name} {FATES[fate]}")
    site.assert_unharmed()


def test_the_signer(site, served):
    with served() as client:
        run = launch(client, **SLOW_TO_SIGN)
        site.signer().send(signal.SIGKILL)
        result = result_of(client, run)
        assert (result["state"], result["reason"]) == ("failed", "pqdns-signer ended by SIGKILL")
    site.assert_unharmed()


@pytest.mark.parametrize(
    ("stage", "fate", "state", "reason"),
    [
        ("signing", "KILL", "failed", "by SIGKILL"),
        ("signing", "TERM", "failed", "by SIGTERM"),
        ("measuring", "KILL", "failed", "stopped before it finished"),
        ("measuring", "TERM", "cancelled", "interrupted"),
    ],
)
def test_the_worker(site, served, stage, fate, state, reason):
    with served() as client:
        run = launch(client, **(SLOW_TO_SIGN if stage == "signing" else PROBE))
        site.signer() if stage == "signing" else site.measuring()
        worker(site).send(signal.Signals[f"SIG{fate}"])
        result = result_of(client, run)
        assert result["state"] == state
        assert reason in result["reason"]
        assert_it_goes_on(client)
    site.assert_unharmed(killed=True)


def test_a_suspended_worker_can_be_cancelled(site, served):
    with served() as client:
        run = launch(client, **PROBE)
        site.measuring()
        worker(site).send(signal.SIGSTOP)
        assert client.post(f"/api/runs/{run}/cancel").is_success
        assert result_of(client, run)["state"] in ("cancelled", "failed")
        assert_it_goes_on(client)
    site.assert_unharmed(killed=True)


@pytest.mark.parametrize("fate", ["INT", "TERM", "KILL"])
def test_the_service_itself(site, served, fate):
    with served() as client:
        running, queued = launch(client, **PROBE), launch(client, **SHORT)
        site.measuring()
        client.process.send_signal(signal.Signals[f"SIG{fate}"])
        client.process.wait(BOUND_SECONDS)
        until(lambda: not site.processes(), BOUND_SECONDS)
    with served() as client:
        result = result_of(client, running)
        assert (result["state"], result["cells"]) == ("failed", [])
        assert "stopped before it finished" in result["reason"]
        assert result_of(client, queued)["cells"][0]["validated"] == 3
    site.assert_unharmed(killed=True)


@pytest.mark.parametrize("stage", ["idle", "measuring"])
@pytest.mark.parametrize("disk", ["runs", "cache"])
def test_a_full_disk(site, served, disk, stage):
    with site.small_disk(disk):
        with served() as client:
            meet_a_full_disk(site, client, disk, stage)
        site.assert_unharmed()


def meet_a_full_disk(site, client, disk, stage):
    ballast = site.fill(disk) if stage == "idle" else None
    scenario = PROBE | {"name": "test", "workload": {"queries": 300}}
    response = client.post("/api/runs", json=scenario)
    if stage == "idle":
        assert "disk is full" in ok(response, 507)["error"]
        assert site.new_runs() == []
    else:
        site.measuring()
        ballast = site.fill(disk)
        result = result_of(client, ok(response, 202)["id"])
        assert result["state"] == ("failed" if disk == "runs" else "done")
        assert disk == "cache" or FULL in result["reason"]
    ok(client.get("/api/runs"))
    ballast.unlink()
    assert_it_goes_on(client)


def test_few_descriptors(site, served):
    with served(before=["prlimit", "--nofile=64"]) as client:
        result = result_of(client, launch(client, **SHORT))
        assert result["state"] == "failed"
        assert "the limit on open files is 64," in result["reason"]
    site.assert_unharmed()


def test_its_run_waits_for_the_commands(site, served):
    with served() as client:
        first = site.run(PROBE)
        site.measuring()
        run = launch(client, **SHORT)
        serving.progress_when(client, run, lambda now: "Waiting" in (now["stage"] or ""))
        first.terminate()
        assert result_of(client, run)["cells"][0]["validated"] == 3
    site.assert_unharmed()
