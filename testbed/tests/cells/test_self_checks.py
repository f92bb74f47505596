"""Each way in which a cell could look fast, or sound, without being so."""

import json

import pytest

from harness import EACH_RESOLVER, attempted, plan_of, run
from pqdns import native
from pqdns.algorithms import ALGORITHMS, has_ladders
from pqdns.backends.local.links import RouterLinks
from pqdns.node.agent import Agent
from pqdns.plan.zones.cache import ZoneCache
from pqdns.scenario.network import Link
from pqdns.software import library
from pqdns.software.drivers import ResolverSetup

FEW = {"queries": 3}


def test_every_algorithm_validates_and_its_corrupted_signature_fails(tmp_path):
    # One key and a classical chain above, since the largest signatures fill a whole message.
    above = {"algorithm": "ed25519"}
    zones = {"root": above, "tld": above, "sld": {"keys": "combined"}}
    outcome = run(tmp_path, zones=zones, workload=FEW, matrix={"algorithm": list(ALGORITHMS)})
    for name in ALGORITHMS:
        cell = outcome.cell(algorithm=name)
        assert (cell["status"], cell["validated"]) == ("ok", 3), cell
        # With SigTag the signature is condensed.
        assert (cell["answerBytes"] > ALGORITHMS[name].signature_bytes) != has_ladders(name)
        trial = outcome.trial(cell)
        assert trial.validations[name].good >= 3
        [check] = [c for c in trial.checks if c.name == "sld refuses a bad signature"]
        assert "gave SERVFAIL" in check.detail


def test_a_resolver_without_the_library_is_judged_from_outside(tmp_path):
    """The other two are linked to it, and do not start without it."""
    (tmp_path / native.SHIM).touch()
    for name in (n for n in (*native.ALL, "algorithms.toml") if n != native.SHIM):
        (tmp_path / name).symlink_to(native.path(name))
    cases = {
        "classical": {"algorithm": "ecdsa-p256"},
        "classical root": {"zones.root.algorithm": "ecdsa-p256"},
        "post-quantum": {},
    }
    outcome = run(
        tmp_path,
        status=1,
        env={"PQDNS_NATIVE": str(tmp_path)},
        workload=FEW,
        matrix={"resolver.software": ["knot", "bind"], "case": cases},
    )
    for cell in outcome.cells:
        if cell["settings"]["case"] == "classical":
            assert (cell["status"], cell["validated"]) == ("ok", 3), cell
            assert cell["verified"] == ["ecdsa-p256"]
            assert outcome.trial(cell).validations is None
            continue
        assert cell["status"] == "invalid"
        assert set(cell["latencyMs"].values()) == {None}
        assert "preloaded library" in cell["reason"]


@pytest.mark.parametrize("software", EACH_RESOLVER)
def test_a_forgery_that_passes_with_any_one_algorithm_is_found_out(tmp_path, monkeypatch, software):
    mixed = [{"algorithm": "falcon-512", "role": "ksk"}, {"algorithm": "ed25519", "role": "zsk"}]
    keys = {"resolver": {"software": software}, "zones": {"sld": {"keyset": mixed}}}
    checks = attempted(plan_of(tmp_path, workload=FEW, **keys), tmp_path / "sound").checks
    refusals = [c for c in checks if c.name == "sld refuses a bad signature" and c.passed]
    assert [check.detail.split(":")[0] for check in refusals] == ["falcon-512", "ed25519"]

    # To a client, a signature left whole is as one that the resolver never checked.
    write = ZoneCache.write

    def spare_the_ksk(self, command, job, *rest):
        if job["origin"] == "pqdns.example." and "corrupt" in job:
            job = job | {"corrupt": job["corrupt"][1:]}
        return write(self, command, job, *rest)

    monkeypatch.setattr(ZoneCache, "write", spare_the_ksk)
    monkeypatch.setattr(library, "tallies", lambda _: None)
    trial = attempted(plan_of(tmp_path, workload=FEW, **keys), tmp_path / "forged")
    assert trial.status == "invalid"
    assert trial.reason.startswith("sld refuses a bad signature: falcon-512")
    assert "NOERROR with AD" in trial.reason


@pytest.mark.parametrize(
    "ignored",
    ["delay", "jitter", "bandwidth", "loss"],
)
def test_an_impairment_that_does_nothing_is_found_out(tmp_path, monkeypatch, ignored):
    impair = RouterLinks.impair

    async def forgetful(self, links, *rest):
        nothing = {ignored: None if ignored == "bandwidth" else 0}
        nothing |= {"jitter": 0} if ignored == "delay" else {}
        await impair(self, links | {"tld": Link(**vars(links["tld"]) | nothing)}, *rest)

    monkeypatch.setattr(RouterLinks, "impair", forgetful)
    network = {"delay": "5ms", "jitter": "3ms", "bandwidth": "1MB/s", "loss": "2%"}
    trial = attempted(plan_of(tmp_path, workload=FEW, network=network), tmp_path)
    assert trial.status == "invalid"
    assert trial.reason.startswith(f"tld link {ignored}")


def test_answers_from_the_cache_make_the_cell_invalid(tmp_path, monkeypatch):
    evict = Agent.evict

    async def keep_addresses(self, rrsets):
        await evict(self, [rrset for rrset in rrsets if rrset[1] != "A"])

    monkeypatch.setattr(Agent, "evict", keep_addresses)
    trial = attempted(plan_of(tmp_path, workload=FEW), tmp_path)
    assert (trial.status, trial.reason.split(":")[0]) == ("invalid", "queries miss the cache")


def test_what_cannot_work_is_unsupported_and_the_run_succeeds(tmp_path):
    mixed = [{"algorithm": "ed25519", "role": "ksk"}, {"algorithm": "mayo-1", "role": "zsk"}]
    cases = {
        "too large": {"zones.sld.algorithm": "sphincs-sha2-256f", "workload.names": "nxdomain"},
        "too slow": {
            "zones.sld.algorithm": "ml-dsa-87",
            "transport": "arrf-sequential",
            "maxUdpSize": 256,
            "network.sld.delay": "150ms",
        },
        "one slow link": {"network.sld.delay": "2s"},
        "bogus": {"zones.sld.keyset": mixed, "resolver.algorithms": "ed25519"},
    }
    outcome = run(tmp_path, algorithm="ed25519", workload=FEW, matrix={"case": cases})
    causes = ["65,535 bytes", "10 s", "a delay of 2s on the sld link", "bogus"]
    for cell, cause in zip(outcome.cells, causes, strict=True):
        assert (cell["status"], cell["latencyMs"]["p50"]) == ("unsupported", None), cell
        assert cause in cell["reason"]


def test_the_result_says_what_was_secure_and_by_which_algorithm(tmp_path):
    double = [{"algorithm": "ecdsa-p256"}, {"algorithm": "falcon-512"}]
    published = [{"algorithm": "ecdsa-p256"}, {"algorithm": "mayo-1", "signs": False, "ds": False}]
    old = {"resolver.algorithms": ["ecdsa-p256"]}
    cases = {
        "unsigned": {"algorithm": "none"},
        "unsigned tld": {"zones.tld.algorithm": "none"},
        "unknown to the resolver": old | {"zones.sld.algorithm": "falcon-512"},
        "unknown at the root": old | {"zones.root.algorithm": "falcon-512"},
        "double-signed": old | {"zones.sld.keyset": double},
        "pre-published": {"zones.sld.keyset": published},
        "one for each level": {"zones.tld.algorithm": "mayo-1", "zones.sld.algorithm": "ml-dsa-44"},
        "renumbered": {"algorithm": "dilithium2", "algorithmNumbers": {"dilithium2": 18}},
    }
    outcome = run(tmp_path, algorithm="ecdsa-p256", workload=FEW, matrix={"case": cases})
    assert [(c["status"], c["answered"]) for c in outcome.cells] == [("ok", 3)] * len(cases)
    assert [(c["validated"], c["verified"]) for c in outcome.cells] == [
        (0, []),
        (0, ["ecdsa-p256"]),
        (0, ["ecdsa-p256"]),
        (0, []),
        (3, ["ecdsa-p256"]),
        (3, ["ecdsa-p256"]),
        (3, ["ecdsa-p256", "mayo-1", "ml-dsa-44"]),
        (3, ["dilithium2"]),
    ]
    assert "never on falcon-512" in json.dumps(outcome.cell(case="double-signed")["notes"])
    assert "RFC 4035" in json.dumps(outcome.cell(case="pre-published")["notes"])


def test_the_chain_above_cannot_vouch_for_an_algorithm_that_the_sld_never_used(tmp_path):
    keyset = [{"algorithm": "ecdsa-p256"}, {"algorithm": "ml-dsa-44", "signs": False, "ds": False}]
    zones, matrix = {"sld": {"keyset": keyset}}, {"algorithm": ["ml-dsa-44"]}
    [cell] = run(tmp_path, zones=zones, workload=FEW, matrix=matrix).cells
    above = ["ml-dsa-44"]
    assert cell["verifiedByZone"] == {"root": above, "tld": above, "sld": ["ecdsa-p256"]}
    assert "the sld passed on ecdsa-p256; never on ml-dsa-44" in cell["notes"]
    assert "the sld is signed with ecdsa-p256, ml-dsa-44" in cell["notes"]


def test_a_resolver_that_skips_its_datagram_unasked_spoils_the_cell(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pqdns.node.resolver.ResolverSetup", lambda **own: ResolverSetup(**own | {"tcp_only": True})
    )
    trial = attempted(plan_of(tmp_path, workload=FEW), tmp_path)
    assert trial.status == "invalid"
    assert "3 began over TCP" in trial.reason
