import json

import pytest

from harness import CHECKOUT, pqdns, zone_file


def report(folder, *arguments):
    files = [folder / f"report.{suffix}" for suffix in ("html", "csv")]
    flags = ["--budget", "0", "--delay", "3ms", "--lookups", "2"]
    flags += ["--json", "-o", files[0], "-o", files[1]]
    result = json.loads(pqdns("report", *arguments, *flags).stdout)
    return {v["algorithm"]: v for v in result["algorithms"]}, *(f.read_text() for f in files)


def test_a_domains_report_has_sizes_costs_and_real_look_ups(tmp_path):
    verdicts, page, rows = report(tmp_path, "--zone", "builtin:shop", "--algorithm", "ml-dsa-44")
    today, new = verdicts.values()
    assert (today["algorithm"], today["rollover"]) == ("ecdsa-p256", None)
    assert [v["sizes"]["zone"]["leavesUdp"] for v in (today, new)] == [0, 1]
    assert [v["laterVisit"]["roundTrips"] for v in (today, new)] == [1, 3]
    assert new["firstVisit"]["roundTrips"] > today["firstVisit"]["roundTrips"]

    signing = ["sign", "--algorithm", "ml-dsa-44", "-o", tmp_path / "signed", "--json"]
    signatures = json.loads(pqdns(*signing, "scenarios/zones/shop.zone", cwd=CHECKOUT).stdout)
    cost = new["cost"]
    assert cost["signatureBytes"] == signatures["signatures"] * 2420
    assert cost["signingCpuSeconds"] * cost["signaturesPerSecond"] == pytest.approx(
        signatures["signatures"]
    )
    assert cost["zoneBytes"] == pytest.approx((tmp_path / "signed").stat().st_size, rel=0.01)
    assert "Most answers need TCP with ml-dsa-44." in page
    assert len(rows.splitlines()) == 3


def test_a_tld_is_timed_on_a_first_visit_and_a_model_has_no_signing_cost(tmp_path):
    records = ["@ NS ns", "ns A 192.0.2.1", "a NS ns.provider.net."]
    zone = tmp_path / zone_file(tmp_path, "zz.", *records)
    flags = ["--algorithm", "mayo-1,hawk-256", "--transport", "arrf"]
    verdicts, page, _ = report(tmp_path, "--zone", zone, *flags)
    mayo, hawk = verdicts["mayo-1"], verdicts["hawk-256"]
    assert (mayo["firstVisit"]["status"], mayo["laterVisit"]) == ("ok", None)
    assert hawk["modelled"] and hawk["cost"]["signingCpuSeconds"] is None
    assert "hawk-256 (modelled)" in page
    assert mayo["firstVisit"]["fallbackShare"] == 0 and "left arrf for ordinary TCP" in page


def test_ladders_are_reported_in_full_and_with_sigtag(tmp_path):
    flags = ["--algorithm", "ml-dsa-44-mtl", "--lookups", "2"]
    verdicts, page, _ = report(tmp_path, "--zone", "builtin:shop", *flags)
    ladders = verdicts["ml-dsa-44-mtl"]
    full, tagged = ladders["sizes"], ladders["sizes"]["withSigtag"]
    assert tagged["answers"]["A"]["bytes"] < 1232 < full["answers"]["A"]["bytes"]
    assert ladders["laterVisit"]["roundTrips"] == 1
    assert "ml-dsa-44-mtl with SigTag" in page
