"""Runs that the platform chart's service launches, through the real operator."""

import base64

import httpx
import pytest

from harness import CHECKOUT
from serving import ZONE, ended, launch, ok, progress_when

SERVICE = "pqdns-platform-dashboard"
ROLLED_OUT = ("rollout", "status", "deployment/pqdns-platform", "--timeout=300s")


def token_of(kube):
    return base64.b64decode(kube.get("secret", "pqdns-platform")["data"]["token"]).decode()


def answers(client):
    try:
        return client.get("/healthz", timeout=2).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def client(kube):
    kube.install("pqdns", "platform")
    kube.kubectl(*ROLLED_OUT)
    address = kube.get("service", SERVICE)["spec"]["clusterIP"]
    with httpx.Client(
        base_url=f"http://{address}:8000",
        headers={"Authorization": f"Bearer {token_of(kube)}"},
        timeout=120,
        trust_env=False,
    ) as client:
        kube.wait(lambda: answers(client), "the service")
        yield client


def test_a_launched_run_goes_through_the_operator(kube, client):
    ok(client.get("/api/runs", headers={"Authorization": ""}), 401)
    zone = ok(client.post("/api/uploads/zone", content=ZONE), 201)
    run = launch(
        client,
        capture=True,
        zones={"sld": {"file": zone["reference"]}},
        network={"delay": "20ms"},
        kubernetes={"impairment": "builtin"},
        workload={"queries": 3},
        matrix={"transport": ["tcp-fresh", "arrf"]},
    )
    kube.wait(lambda: kube.get("experiments")["items"], "its Experiment")
    result = ended(client, run)
    assert (result["id"], result["state"]) == (run, "done"), result
    assert [(c["status"], c["reason"]) for c in result["cells"]] == [("ok", None)] * 2
    outcomes = [(c["validated"], c["upstream"]["roundTrips"]) for c in result["cells"]]
    assert outcomes == [(3, 3), (3, 2)], result
    [listed] = ok(client.get("/api/runs"))
    assert (listed["id"], listed["backend"]) == (run, "kubernetes")
    assert kube.get("experiments")["items"] == []
    cell = f"/api/runs/{run}/cells/{result['cells'][1]['id']}"
    ladder = ok(client.get(f"{cell}/ladder"))
    assert "map of fragments" in [packet["label"] for packet in ladder["packets"]]
    ok(client.get(f"{cell}/rounds/1/queries/{ladder['query']['query']}/pcap"))


def test_a_run_outlives_the_pod_and_can_then_be_cancelled(kube, client):
    run = launch(client, algorithm="ed25519", workload={"queries": 1000, "interval": "1s"})
    progress_when(client, run, lambda progress: "measuring" in (progress["stage"] or ""))
    kube.kubectl("delete", "pod", "--selector=app.kubernetes.io/name=pqdns-platform")
    kube.kubectl(*ROLLED_OUT)
    kube.wait(lambda: answers(client), "the service")
    assert ok(client.get(f"/api/runs/{run}"))["state"] == "running"
    assert len(kube.get("experiments")["items"]) == 1
    ok(client.post(f"/api/runs/{run}/cancel"), 202)
    assert ended(client, run)["state"] == "cancelled"
    assert kube.get("experiments")["items"] == kube.get("jobs")["items"] == []


def test_an_upgrade_keeps_the_token(kube, client):
    before = token_of(kube)
    kube.helm("upgrade", "pqdns", CHECKOUT / "charts/platform", "--reuse-values")
    assert token_of(kube) == before
