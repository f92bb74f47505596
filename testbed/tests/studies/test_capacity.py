import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import pqdns, run
from pqdns.cli import application
from pqdns.errors import InputError
from pqdns.studies import capacity
from pqdns.studies.capacity import replays
from pqdns.studies.capacity.adoption import Popularity
from pqdns.studies.capacity.fit import fit
from pqdns.studies.capacity.model import PROFILES
from pqdns.studies.document import export


def measure(**options):
    return capacity.measure(capacity.Options.model_validate({"verifyRate": [527]} | options))


def test_the_published_parameters_give_the_thesiss_figures():
    flags = ["--queries", "1122.22", "--signed-share", "1", "--algorithm", "hawk-512", "--json"]
    ams = json.loads(pqdns("capacity", "--profile", "AMS", *flags).stdout)
    assert ams["validationsPerSecond"] == pytest.approx(414.46, rel=0.005)
    hawk, _, p384 = ams["algorithms"]
    assert p384["tippingPoint"] == pytest.approx(1422.6, rel=0.005)
    assert hawk["modelled"] and hawk["source"] == "library"
    assert hawk["cores"] == ams["validationsPerSecond"] / hawk["verificationsPerSecond"]
    utr = measure(profile="utr", signedShare="100%")
    assert utr.validations_per_second == pytest.approx(387.21, rel=0.005)
    assert utr.algorithms[0].tipping_point == pytest.approx(1525.6, rel=0.005)


def test_keys_cores_and_the_national_load_scale_the_prediction():
    split = measure(signedShare=1)
    other = measure(signedShare=1, keys="combined", cores=4, nationalQueries=10_000)
    assert other.validations_per_second == pytest.approx(split.validations_per_second * 0.9319)
    tipped = measure(signedShare=1, keys="combined", queries=other.algorithms[0].tipping_point)
    assert tipped.algorithms[0].cores == pytest.approx(4)
    assert other.national.queries_per_second == pytest.approx(1951)
    assert measure(nationalCacheHits="99%").national.queries_per_second == pytest.approx(10_000)
    assert measure(signedShare=0).algorithms[0].tipping_point is None


def test_the_budget_has_a_warm_cache_and_a_first_visit_for_each_miss():
    [need, *_] = measure(verifyRate=[30_000]).algorithms
    assert need.budget_cores == pytest.approx(195_100 * 3 / 30_000 / 0.5)
    [less, *_] = measure(verifyRate=[30_000], signedShare=0.5, nationalCacheHits=0.9).algorithms
    assert less.budget_cores == pytest.approx(100_000 * 0.5 * 3 / 30_000 / 0.5)


@given(st.lists(st.integers(1, 10**6), min_size=1), st.floats(0, 1), st.floats(0, 1))
def test_popular_first_is_the_worst_case(counts, floor, share):
    popularity = Popularity.of_counts(np.array(counts, float), floor)
    uniform, worst = (popularity.signed_responses(share, a) for a in ("uniform", "popular-first"))
    assert floor <= uniform <= worst + 1e-9 <= 1 + 2e-9


def test_the_most_popular_domains_are_signed_first():
    popularity = Popularity.of_counts(np.array([1.0, 6, 2, 1]), floor=0.5)
    assert popularity.signed_responses(0.25, "popular-first") == pytest.approx(0.8)
    assert popularity.signed_responses(0.25, "uniform") == pytest.approx(0.625)


def test_the_fit_recovers_known_lines_despite_outliers():
    chance, truth = np.random.default_rng(1), PROFILES["til"].model
    columns = [np.sort(chance.uniform(300, 1100, 500))]
    for line in truth.lines:
        columns.append(line(columns[-1]) + chance.normal(0, 1, 500))
    columns[-1][::100] *= 5
    model, quality = fit(np.split(np.column_stack(columns), 10))
    assert model.predict(2000) == pytest.approx(truth.predict(2000), rel=0.03)
    held = [point.queries_per_second for point in quality.points if point.held_out]
    rest = [point.queries_per_second for point in quality.points if not point.held_out]
    assert quality.accepted and quality.held_out_by == "load" and min(held) > max(rest)


def steady(queries, validations):
    """Each stage lags the last, so that their noise is unrelated."""
    means = np.array([1, 1, 0.8, 0.9, validations]) * queries
    return np.random.default_rng(queries).poisson(means, (30, 5)).astype(float)


def test_at_one_load_lines_through_the_origin_carry_to_another():
    model, quality = fit([steady(300, 0.75)])
    assert model.predict(900) == pytest.approx(675, rel=0.05)
    assert quality.accepted and quality.through_origin and quality.held_out_by == "time"


def test_the_check_rejects_a_resolver_that_does_other_work_at_a_higher_load():
    assert fit([steady(300, 0.75), steady(900, 0.75)])[1].accepted
    quality = fit([steady(300, 0.75), steady(900, 0.5)])[1]
    assert not quality.accepted and quality.held_out_error == pytest.approx(0.5, abs=0.05)


ONE_SERVER = {"servers": 1, "tldServers": 1}


def traffic_of(folder, names):
    (folder / "list.txt").write_text("".join(f"{name} A\n" for name in names))
    pqdns("import", folder / "list.txt", "-o", folder / "traffic")
    return str(folder / "traffic")


def test_a_fit_to_one_replay_predicts_another_whatever_its_transport(tmp_path):
    def replay(rate, transport):
        generated = {"domains": 300, "rate": rate, "duration": "4s"}
        workload = {"traffic": "builtin:zipf", "generated": generated}
        return run(
            tmp_path,
            algorithm="falcon-512",
            transport=transport,
            zones=ONE_SERVER,
            workload=workload,
        )

    slow, fast = replay(80, "tcp-reuse"), replay(240, "tcp-fresh")
    result = measure(run=slow.result["path"], against=fast.result["path"])
    [check], trial = result.checks, fast.trial(fast.cells[0])
    assert not check.same_setup and check.queries_per_second > 1.5 * result.queries_per_second
    counted = trial.validations["falcon-512"].good / trial.replay.seconds
    assert check.counted == pytest.approx(counted, rel=0.15)
    assert check.predicted == pytest.approx(check.counted, rel=0.05)
    assert result.fit.accepted
    assert [need.source for need in result.algorithms] == ["given", "resolver"]
    assert result.adoption_curve[-1].uniform == pytest.approx(result.validations_per_second)
    # The TLDs' answers are signed even if no domain is.
    assert 0 < result.adoption_curve[0].uniform < result.adoption_curve[-1].uniform
    combined = measure(run=slow.result["path"], keys="combined")
    assert combined.validations_per_second == result.validations_per_second
    assert "The fit is accepted" in export(result, capacity.view(result), "html")
    manifest = json.loads((file := slow.run.folder / "manifest.json").read_text())
    manifest["cells"][0]["zones"]["tld"]["input"] = str(tmp_path / "elsewhere.zone")
    file.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="has no copy of its input"):
        measure(run=slow.result["path"])


def test_a_replay_whose_work_changes_is_rejected_and_its_domains_are_the_real_ones(tmp_path):
    # Ten popular domains are signed, and the names turn from those to the others near the end.
    names = [f"h{n}.d{n % 10}.co.uk" for n in range(200)]
    names += [f"h{n}.e{n % 10}.co.uk" for n in range(100)]
    zones = ONE_SERVER | {"signedShare": "50%", "adoption": "popular-first"}
    workload = {"traffic": traffic_of(tmp_path, names), "rate": 80}
    folder = run(tmp_path, algorithm="ed25519", zones=zones, workload=workload).result["path"]
    done = pqdns("capacity", "--run", folder, "--verify-rate", 1000, status=1)
    assert "REJECTED" in done.stdout
    popularity, signed = replays.to_fit(folder, []).popularity()
    assert popularity.domains[1] == 1 / 20
    assert signed == pytest.approx(0.7, abs=0.05)


def test_only_cells_of_one_traffic_are_fitted_together(tmp_path):
    generated = {"domains": 5, "duration": "200ms", "rate": 50}
    kinds = {
        "first": {},
        "faster": {"workload.generated.rate": 100, "seed": 2},
        "wider": {"workload.generated.domains": 10},
    }
    workload = {"kind": "replay", "generated": generated}
    keys = {"algorithm": "ed25519", "zones": ONE_SERVER, "workload": workload}
    done = run(tmp_path, matrix={"kind": kinds}, **keys)
    first, faster, wider = (cell["id"] for cell in done.cells)
    assert [cell.id for cell in replays.to_fit(done.result["path"], []).cells] == [first, faster]
    with pytest.raises(InputError, match=r"differ in workload\.generated\.domains"):
        replays.to_fit(done.result["path"], [first, wider])


@pytest.mark.parametrize(
    ("rounds", "said"),
    [
        ([np.ones((3, 5))], "a fit needs 10"),
        ([np.ones((10, 5)), np.ones((10, 5)) * [3, 3, 3, 3, 1]], "never vary"),
        ([np.arange(20.0)[:, None] * [1, 1, 0, 0, 0]], "no signed responses"),
        ([np.repeat([[1.0] * 5, [0.0] * 5], 10, axis=0)], "no validations near its end"),
    ],
)
def test_a_replay_that_cannot_be_fitted_says_why(rounds, said):
    with pytest.raises(InputError, match=said):
        fit(rounds)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--signed-share", "50"], "--signed-share: 50.0 is not from 0 to 1"),
        (["--queries", "nan"], "--queries: "),
        (["--profile", "adam"], "valid choices: ams, til, utr"),
        (["--run", "absent"], "is not a run's id or folder"),
    ],
)
def test_bad_input_is_named(arguments, said):
    with pytest.raises(InputError, match=said):
        application()(["capacity", *arguments], standalone_mode=False)
