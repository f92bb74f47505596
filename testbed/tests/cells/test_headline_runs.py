"""`compare` and `regress` on real cells, with costs that a median does not show."""

import json

import pytest

from harness import pqdns, run
from pqdns.analysis.misses import with_misses
from pqdns.regression.gate import judge

TRAFFIC = {"traffic": "builtin:zipf", "generated": {"domains": 15, "rate": 100, "duration": "3s"}}


def replayed(folder, sld_delay):
    return run(
        folder,
        transport="tcp-fresh",
        network={"delay": "5ms", "sld": {"delay": sld_delay}},
        zones={"servers": 2, "tldServers": 1},
        workload=TRAFFIC,
    )


def worse(judgement):
    return {
        finding["measure"] for finding in judgement["findings"] if finding["verdict"] == "worse"
    }


def test_farther_servers_show_in_a_replay_that_mostly_hits_the_cache(tmp_path):
    near, far = (replayed(tmp_path, delay) for delay in ("5ms", "50ms"))
    for outcome in near, far:
        [cell], [[trial]] = outcome.cells, outcome.run.trials.values()
        counted = trial.replay.resolver
        assert cell["load"]["cacheHitRatio"] > 0.5
        # The resolver counts its own misses, and knows nothing of the packets.
        misses = with_misses(outcome.run, cell["id"])["missed"].sum()
        assert misses == pytest.approx(counted.finished - counted.cache_hits, rel=0.1)
    # A miss takes three round trips to its zone's server, if not six.
    assert far.cells[0]["load"]["missLatencyMs"]["p50"] > 300
    folders = near.run.folder, far.run.folder
    [change] = json.loads(pqdns("compare", *folders, "--json").stdout)["changes"]
    assert change["times"]["missP50"]["differenceMs"] > 2 * change["differenceMs"]
    assert "missTime" in worse(json.loads(pqdns("regress", *folders, "--json", status=1).stdout))


def test_loss_is_worse_than_none_and_no_worse_than_itself(tmp_path):
    def probed(loss, seed):
        network = {"delay": "5ms", "loss": loss}
        return run(tmp_path, transport="tcp-fresh", network=network, seed=seed).run

    clear, lossy, luckier = probed("0%", 1), probed("3%", 1), probed("3%", 3)
    assert {"p95Time", "meanTime"} <= worse(judge(clear, lossy).model_dump())
    assert judge(lossy, luckier).passed and judge(luckier, lossy).passed
