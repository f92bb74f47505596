"""The chart's Prometheus watches a run that the chart's CronJob starts."""

import base64
import json

import httpx
import pytest

import watching
from harness import Outcome, pqdns

#: ci/cluster/base-images makes it. There is no Grafana to be had that way.
STAND_IN = "localhost/prometheus:1"


def address(kube, service):
    return kube.get("service", service)["spec"]["clusterIP"]


@pytest.fixture(scope="module")
def watched(kube, tmp_path_factory):
    scenario = {"name": "watched", "kubernetes": {"impairment": "builtin"}} | watching.SCENARIO
    kube.install(
        "pqdns",
        "platform",
        "--wait",
        monitoring={"prometheus": {"image": STAND_IN}, "grafana": {"enabled": False}},
        schedule={"cron": "0 0 29 2 *", "scenario": scenario | {"rounds": 2}},
    )
    prometheus = watching.Prometheus(f"http://{address(kube, 'pqdns-prometheus')}:9090")
    kube.kubectl("create", "job", "now", "--from=cronjob/pqdns-schedule")
    ended = {"Complete", "Failed"}
    kube.wait(
        lambda: ended & {c["type"] for c in kube.get("job", "now")["status"].get("conditions", [])},
        "the scheduled run",
        seconds=900,
    )
    assert kube.get("job", "now")["status"].get("succeeded"), kube.kubectl("logs", "job/now").stdout
    runs = tmp_path_factory.mktemp("runs")
    pqdns("fetch", "latest", "--runs", runs, env=kube.env)
    outcome = Outcome(json.loads(pqdns("show", "latest", "--runs", runs, "--json").stdout))
    prometheus.wait_for_summaries(outcome)
    return prometheus, outcome


def test_its_counts_are_the_run_folders(watched):
    watching.assert_counts_agree(*watched)


@pytest.mark.parametrize("name", ["live", "compare", "transport", "resolver"])
def test_every_panel_of_a_run_gets_data(watched, name):
    prometheus, outcome = watched
    assert watching.silent_queries(prometheus, name, outcome.result["id"]) == []


def test_promtool_passes_what_the_service_gives_for_its_token(watched, kube):
    url = f"http://{address(kube, 'pqdns-platform-dashboard')}:8000"
    token = base64.b64decode(kube.get("secret", "pqdns-platform")["data"]["metrics-token"]).decode()
    with httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("/metrics").status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.get("/api/runs").status_code == 401
        text = client.get("/metrics").content
    assert b"pqdns_cell_queries{" in text
    watching.lint(text)
