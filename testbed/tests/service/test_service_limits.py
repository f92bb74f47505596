"""The service's token, store, archives and cancelling: at each limit, and one step past it."""

import signal
import threading
from types import SimpleNamespace

import pytest

from at_limits import GIB, both_sides, capped, files_of, refused_if, sparse, with_members  # noqa: F401
from faulting import until
from made_up_runs import Figures, made_up
from pqdns.traffic import importing
from pqdns_api import job_queue
from pqdns_api.config import LIMITS, Config
from serving import ZONE, idle, launch, ok


@both_sides
@pytest.mark.parametrize("kind", ["token", "metrics_token"])
def test_a_token_has_16_characters(monkeypatch, kind, past):
    monkeypatch.setenv(f"PQDNS_{kind.upper()}", token := "x" * (16 - past))
    with refused_if(past, "at least 16"):
        assert getattr(Config.of('{"runs": "runs"}'), kind).get_secret_value() == token


@both_sides
@pytest.mark.parametrize(("kind", "content"), [("zone", ZONE), ("traffic", "a.com A\n")], ids=len)
def test_a_store_of_20_gib_takes_no_more(api, tmp_path, kind, content, past):
    (store := Config(runs=tmp_path).store).mkdir()
    sparse(store / ("0" * 64), 20 * GIB - 1 + past)
    answer = ok(api.post(f"/api/uploads/{kind}", content=content), 413 if past else 201)
    assert not past or "20 GiB" in answer["error"]
    assert len(ok(api.get("/api/uploads"))) == 2 - past


@both_sides
def test_the_queries_of_an_upload(api, monkeypatch, past):
    assert importing.MAX_PACKED_QUERIES == 20_000_000
    monkeypatch.setattr(importing, "MAX_PACKED_QUERIES", 1000)
    content = "a.com A\n" * (1000 + past)
    answer = ok(api.post("/api/uploads/traffic", content=content), 422 if past else 201)
    assert "million queries" in answer["error"] if past else answer["traffic"]["queries"] == 1000


@both_sides
def test_the_files_of_an_archive(api, tmp_path_factory, monkeypatch, past):
    assert LIMITS.archive_files == 500_000
    monkeypatch.setattr(LIMITS, "archive_files", 500)
    run = made_up(tmp_path_factory.mktemp("elsewhere"), {"a": Figures()}, rounds=1)
    content = with_members(500 + past, files_of(run.folder))
    answer = ok(api.post("/api/archives", content=content), 422 if past else 201)
    assert not past or "over 500 files" in answer["error"]


@both_sides
@pytest.mark.parametrize(("backend", "seconds"), [("local", 30), ("kubernetes", 300)])
def test_a_cancelled_worker_has_its_time_to_end(tmp_path, monkeypatch, backend, seconds, past):
    timers = []

    def timer(due, action, arguments):
        return SimpleNamespace(start=lambda: timers.append((due, action, arguments)))

    (deaf := tmp_path / "worker").write_text("#!/bin/sh\nexec cat\n")
    deaf.chmod(0o755)
    monkeypatch.setattr(job_queue, "sys", SimpleNamespace(executable=deaf))
    monkeypatch.setattr(threading, "Timer", timer)
    api = idle(tmp_path, monkeypatch, backend=backend)
    queue = api.app.state.service.queue
    job = queue.get(launch(api))
    with queue.working():
        worker = until(lambda: queue._worker)
        queue.cancel(job)
        for due, action, arguments in timers:
            if due < seconds + past / 1000:
                action(*arguments)
        worker.stdin.close()
        until(lambda: job.state != "running")
    assert worker.returncode == (-signal.SIGKILL if past else 0)
    assert job.state == ("cancelled" if past else "done")
