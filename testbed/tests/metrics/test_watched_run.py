"""`pqdns serve --prometheus` beside a real run, with Debian's Prometheus."""

import os
import re
import secrets
import select
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import watching
from harness import COMMAND, pqdns, run
from pqdns.regression import gate, history
from pqdns.telemetry import catalogue

TOKEN = secrets.token_hex(16)
CASES = ("tcp", "cookies")


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    # Longer than a socket's path may be.
    folder = tmp_path_factory.mktemp("watched") / ("long" * 30)
    argv = [*COMMAND, "serve", "--port=0", "--prometheus", "--prometheus-port=0"]
    argv += ["--runs", folder / "runs", "--grafana-url", "https://grafana.example/"]
    env = os.environ | {"PQDNS_TOKEN": TOKEN}
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, env=env) as service:
        try:
            said = service.stderr.readline() + service.stderr.readline()
            url, prometheus_url = re.findall(r"(http://\S+?)/?$", said, re.MULTILINE)
            headers = {"Authorization": f"Bearer {TOKEN}"}
            client = httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)
            prometheus, texts = watching.Prometheus(prometheus_url), []
            with ThreadPoolExecutor() as pool:
                running = pool.submit(run, folder, rounds=2, **watching.SCENARIO)
                while not running.done():
                    texts.append(client.get("/metrics").content)
                    time.sleep(1)
            outcome = running.result()
            judgement = dict(gate.judge(outcome.run, outcome.run))
            night = {"time": datetime.now(UTC), "baseline_revision": "a", "revision": "b"}
            history.append(folder / "runs", history.Night(**judgement, **night))
            prometheus.wait_for_summaries(outcome)
            prometheus.wait_for("pqdns_nightly_passed")
            texts.append(client.get("/metrics").content)
            yield SimpleNamespace(
                service=service, client=client, prometheus=prometheus, outcome=outcome, texts=texts
            )
        finally:
            service.terminate()


def test_its_counts_are_the_run_folders(watched):
    watching.assert_counts_agree(watched.prometheus, watched.outcome)
    assert not list(watched.outcome.run.folder.glob(".*"))


def test_knot_the_kernel_and_the_sidecars_agree_with_the_packets(watched):
    outcome = watched.outcome

    def totals(metric, where=""):
        found = watched.prometheus.totals(outcome, metric, where=where)
        return {case: found.get((outcome.cell(case=case)["id"],)) for case in CASES}

    def sent(*conditions, **columns):
        tables = {case: outcome.table("packets", outcome.cell(case=case)) for case in CASES}
        return {case: len(own.filter(*conditions, **columns)) for case, own in tables.items()}

    # A resolver asks again when a busy machine delays an answer, so 40 is only the least.
    truncated, asked = sent(src="sld", dnsTruncated=True), sent(dst="sld", protocol="udp")
    # TurboDNS's handshakes are inside its datagrams, so its connections are told by their ports.
    segments = outcome.table("packets", outcome.cell(case="cookies")).filter(protocol="tcp")
    streams = segments.filter(dnsResponse=True).n_unique(["round", "dstPort"])
    assert min(*truncated.values(), asked["tcp"], streams) >= 40
    assert totals("resolver_answers_total") == {"tcp": 40, "cookies": 40}
    assert totals("truncations_total") == truncated
    assert totals("server_requests_total", 'node="sld", protocol="udp"')["tcp"] == asked["tcp"]
    assert totals("sidecar_events_total", 'node="sld", event="streams"')["cookies"] == streams
    acks = segments.filter(dst="sld", tcpFlags="A")
    opened = sent(src="resolver", tcpFlags="S") | {"cookies": acks.n_unique(["round", "srcPort"])}
    assert totals("tcp_connections_total") == opened
    again = ~pl.struct("round", "srcPort", "dstPort", "tcpSeq", "payload").is_first_distinct()
    assert totals("tcp_retransmitted_segments_total") == sent(
        again, pl.col("payload") > 0, protocol="tcp"
    )
    nodes = watched.prometheus.totals(outcome, "cpu_seconds_total", "node")
    assert {node for _, node in nodes} == {"root", "tld", "sld", "resolver", "router"}


def test_it_sees_inside_a_round(watched):
    now, began = time.time(), watched.prometheus.began
    query = 'pqdns_queries_total{outcome="validated", transport="turbodns"}'
    [series] = watched.prometheus.get("query_range", query=query, start=began, end=now, step=1)[
        "result"
    ]
    counts = [int(count) for _, count in series["values"]]
    assert counts == sorted(counts) and set(counts) - {0, 20, 40}


def test_promtool_passes_every_metric_and_each_has_its_catalogued_labels(watched):
    seen = {}
    for text in watched.texts:
        for family in text_string_to_metric_families(text.decode()):
            seen[family.name] = set(family.samples[0].labels) - {"le"}
    for text in max(watched.texts, key=len), watched.texts[-1]:
        watching.lint(text)
    of_cell = {"run", "cell", "algorithm", "transport", "resolver", "servers", "network"}
    assert seen == {
        family.name.removesuffix("_total"): common | set(family.labels)
        for group, common in [
            (catalogue.LIVE + catalogue.FINISHED, of_cell),
            (catalogue.OTHERS, set()),
        ]
        for family in group
    }


@pytest.mark.parametrize("name", watching.DASHBOARDS)
def test_every_panel_gets_data(watched, name):
    assert watching.silent_queries(watched.prometheus, name, watched.outcome.result["id"]) == []


def test_the_dashboard_learns_of_grafana_and_of_the_nights(watched):
    assert watched.client.get("/api/info").json()["grafanaUrl"] == "https://grafana.example"
    [night] = watched.client.get("/api/nightly").json()["nights"]
    assert (night["run"], night["passed"]) == (watched.outcome.result["id"], True)


def test_prometheus_ends_even_if_the_service_is_killed(watched):
    pid = watched.service.pid
    [child] = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ended = os.pidfd_open(int(child))
    watched.service.kill()
    assert select.select([ended], [], [], 60)[0]


def test_a_taken_port_or_a_bad_address_is_refused(tmp_path):
    serve = "serve", "--port=0", "--runs", tmp_path
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = f"--prometheus-port={taken.getsockname()[1]}"
        assert "--prometheus-port" in pqdns(*serve, "--prometheus", port, status=2).stderr
    assert "http://" in pqdns(*serve, "--grafana-url=javascript:alert(1)", status=2).stderr
