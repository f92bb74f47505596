"""One small report with real replays, checked against the runs that it leaves."""

import json
import math
import re

import numpy as np
import polars as pl
import pytest

import pqdns as api
from harness import CHECKOUT, pqdns
from pqdns.studies.document import export
from pqdns.studies.report import Options, measure, ranked, replays, view, visits
from pqdns.studies.report.limits import ReportLimits
from pqdns.traffic import importing

SECRET = "private-" + "x" * 50
TCP, QBF = "ml-dsa-44 native", "ml-dsa-44 qbf"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    lines = (CHECKOUT / "scenarios/zones/tld.zone").read_text().splitlines()
    domains = [line.split()[0] for line in lines if " NS ns1." in line]
    asked = [f"www.{domain}.test A" for domain in domains[:74]] + ["test DNSKEY"] * 4
    asked += [f"{SECRET}.{SECRET}.{SECRET}.absent{n}.test A" for n in range(26)]
    (folder / "list").write_text("\n".join(asked))
    importing.import_file(folder / "list", folder / "traffic", importing.Options())
    options = Options(
        zone="builtin:tld",
        traffic=str(folder / "traffic"),
        denial="nsec3-opt-out",
        algorithm=["ml-dsa-44", "hawk-512"],
        transport=["native", "qbf"],
        resolver=["knot"],
        budget="1h",
        draws=1,
    )
    with pytest.MonkeyPatch.context() as patch:
        # No test here rests on how long a look-up takes.
        patch.setattr(replays, "MAX_CPU_WAIT_MS", math.inf)
        patch.setattr(visits, "LOOKUPS_A_SECOND", 48)
        return measure(options, runs=folder / "runs"), folder


def from_the_cells(report, runs):
    """By option: the added p95, and the share that fails with and without a firewall."""

    def queries(option, visitor):
        [name] = (cell for cell in option.cells if visitor in cell)
        run, cell = name.split("/")
        return api.open_run(runs / run).queries.filter(pl.col("cell") == cell).sort("query")

    options = {own.id: own for own in report.recommendation.options if own.cells}
    found, today = {}, queries(options["ecdsa-p256 native"], "knot-1")
    # 4 queries for the keys to 100 others, and each of 48 copies has one first visit in four.
    weights = np.where(today["query"] < 48, 0.04 / 48, 0.96 / 144)
    for name in (TCP, QBF):
        own = queries(options[name], "knot-1")
        both = (own["answered"] & today["answered"]).to_numpy()
        added = (own["latencyMs"] - today["latencyMs"]).to_numpy()[both]
        p95 = np.quantile(added, 0.95, weights=weights[both], method="inverted_cdf")
        lost = weights @ (today["answered"] & ~own["answered"]).to_numpy()
        found[name] = p95, lost, 1 - queries(options[name], "firewalled")["answered"].mean()
    return found


def test_the_ranking_follows_from_the_cells_under_any_limits(made):
    report, folder = made
    cells = from_the_cells(report, folder / "runs")
    assert [cells[name][2] for name in (TCP, QBF)] == [1, 0]
    slow, fast = sorted((p95 for p95, _, _ in cells.values()), reverse=True)
    firsts = set()
    for most_ms in (2 * slow, (slow + fast) / 2, fast / 2):
        for most_failed, firewalled in ((10, 4), (2, 4), (2, 0)):
            limits = ReportLimits(
                addedMs=most_ms, failedPercent=most_failed, firewalledPercent=firewalled
            )
            found = ranked(report, limits).recommendation
            within = [
                name
                for name, (p95, lost, behind) in cells.items()
                if p95 <= most_ms and (100 - firewalled) * lost + firewalled * behind <= most_failed
            ]
            assert {own.id for own in found.options if own.meets_limits} == set(within)
            # The draft, which is listed first, goes before research.
            assert found.options[0].id == within[0] if within else found.outcome == "none-meets"
            firsts.add(within[0] if within else None)
    assert firsts == {TCP, QBF, None}
    options = {own.id: own for own in report.recommendation.options}
    for name, (p95, _, _) in cells.items():
        assert options[name].added_p95_ms.value == pytest.approx(p95)
    assert options["hawk-512 native"].reasons == ["Never recommended: hawk-512 is withdrawn."]


def test_a_tlds_users_meet_referrals_and_nxdomains_in_the_traffics_proportions(made):
    report, folder = made
    run, cell = report.search.cells[0].id.split("/")
    queries = api.open_run(folder / "runs" / run).queries.filter(pl.col("cell") == cell)
    assert (queries["rcode"] == "NXDOMAIN").mean() == pytest.approx(0.26, abs=1 / 48)
    assert not [warning for warning in report.search.warnings if "truncated" in warning]
    today, tcp, qbf = (own.load for own in report.search.candidates[:3])
    # Each first visit opens one, and those are 4 in 104 of 1,000 queries a second.
    assert tcp.connections_per_second > 30
    # At least one signature of 2,420 bytes in each answer, at 1,000 queries a second.
    assert min(tcp.mbit_per_second, qbf.mbit_per_second) > 19 > 2 * today.mbit_per_second


def test_the_page_stands_alone_and_keeps_the_traffics_names_out(made):
    report, folder = made
    page, data = (export(report, view(report), form) for form in ("html", "json"))
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    assert {*re.findall(r'href="#([^"]+)"', page)} == {*re.findall(r'tbody id="([^"]+)"', page)}
    assert all(cell.id in page for cell in report.search.cells)
    assert "--transport native,qbf" in page and "--seed 1" in page
    kept = (file.read_bytes() for file in (folder / "runs").rglob("*") if file.is_file())
    assert not any(SECRET.encode() in text for text in (page.encode(), data.encode(), *kept))


def test_a_stored_report_is_ranked_again_by_the_command(made):
    report, folder = made
    (stored := folder / "report.json").write_text(report.model_dump_json())
    again = json.loads(pqdns("report", "--from", stored, "--zone-mb", "0.001", "--json").stdout)
    assert again["recommendation"]["outcome"] == "none-meets"
    assert all("zoneMb" in own["breaks"] for own in again["recommendation"]["options"])
