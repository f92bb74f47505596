"""Each kind of process is killed, or suspended, in the middle of a run."""

import os
import signal
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from faulting import FATES, PROBE, REPLAY, SHORT, SLOW_TO_SIGN, VICTIMS, matrix, until
from harness import scenario_file, zone_file

SCENARIOS = {"probe": PROBE, "replay": REPLAY}


def reason_of(site, run):
    """The one cell is in error, with no time, and the stored run says the same."""
    ending = site.ending(run)
    [cell] = ending.result["cells"]
    assert (ending.status, ending.result["state"], cell["status"]) == (1, "done", "error"), cell
    assert set(cell["latencyMs"].values()) == {None}
    assert cell["reason"] in ending.said
    site.assert_unharmed()
    return cell["reason"]


@pytest.mark.parametrize(
    ("workload", "victim", "fate"),
    matrix(
        *(
            (workload, victim, fate)
            for workload in SCENARIOS
            for victim in VICTIMS
            for fate in FATES
            if victim == workload or victim not in SCENARIOS
        ),
        quick=[("probe", "knotd", "STOP"), ("replay", "replay", "KILL")],
    ),
)
def test_a_program_that_is_killed_or_suspended_fails_its_cell(site, workload, victim, fate):
    program, node, name = VICTIMS[victim]
    run = site.run(SCENARIOS[workload])
    site.measuring()
    site.find(program, node).send(signal.Signals[f"SIG{fate}"])
    assert reason_of(site, run).startswith(f"{name} {FATES[fate]}")


@pytest.mark.faults
def test_a_server_that_only_pauses_still_fails_its_cell(site):
    run = site.run(PROBE)
    site.measuring()
    knotd = site.find("knotd", "sld")
    group = os.getpgid(knotd.pid)
    os.killpg(group, SIGSTOP)
    until(lambda: Path(f"/proc/{group}/stat").read_text().split()[2] == "T")
    os.killpg(group, signal.SIGCONT)
    assert reason_of(site, run) == "the sld node's knotd was suspended by a signal"


@pytest.mark.parametrize("fate", matrix(*FATES))
@pytest.mark.parametrize("victim", ["pqdns-load linkcheck", "pqdns-load echo"])
def test_a_link_check_that_is_killed_or_suspended_fails_its_cell(site, victim, fate):
    run = site.run(SHORT | {"network": {"delay": "500ms"}})
    site.find("pqdns-load linkcheck")
    site.find(victim).send(signal.Signals[f"SIG{fate}"])
    assert f"{'echo' if 'echo' in victim else 'pqdns-load'} {FATES[fate]}" in reason_of(site, run)


@pytest.mark.parametrize("node", matrix("router", "resolver", "sld", "client", quick=["client"]))
def test_a_namespace_that_loses_its_first_process_fails_its_cell(site, node):
    run = site.run(PROBE)
    site.measuring()
    site.find("cat", node).send(SIGKILL)
    assert reason_of(site, run).startswith(f"the {node} node's namespace ended")


@pytest.mark.faults
def test_a_suspended_first_process_harms_no_query_and_still_ends(site):
    run = site.run(PROBE | {"workload": {"queries": 200}})
    site.measuring()
    site.find("cat", "sld").send(SIGSTOP)
    ending = site.ending(run)
    assert (ending.status, ending.result["cells"][0]["validated"]) == (0, 200)
    site.assert_unharmed()


@pytest.mark.parametrize("fate", matrix(*FATES, quick=["KILL"]))
def test_a_signer_that_is_killed_or_suspended_leaves_no_run_and_no_draft(site, fate):
    run = site.run(SLOW_TO_SIGN)
    site.signer().send(signal.Signals[f"SIG{fate}"])
    ending = site.ending(run)
    assert (ending.status, ending.result) == (1, {"error": f"pqdns-signer {FATES[fate]}"})
    assert site.new_runs() == []
    site.assert_unharmed()


@pytest.mark.parametrize("number", [SIGINT, SIGTERM, SIGHUP], ids=lambda n: n.name)
@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_an_interrupt_while_pqdns_is_still_loading_ends_it_cleanly(site, module, number):
    (site.folder / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, arguments):\n"
        f"    if event == 'import' and arguments[0].startswith('{module}.'):\n"
        f"        os.kill(os.getpid(), {number:d})\n"
        "sys.addaudithook(hook)\n"
    )
    file = scenario_file(site.folder, **PROBE)
    ending = site.ending(site.start("run", file, "--json", env={"PYTHONPATH": str(site.folder)}))
    assert ending.status == 1
    assert ending.result["error"].startswith("interrupted")
    assert ending.said == f"pqdns: {ending.result['error']}\n"


@pytest.mark.faults
def test_an_interrupted_sign_keeps_the_earlier_output_and_leaves_no_draft(site):
    zone = zone_file(site.folder, "a.", "@ NS ns", *(f"h{n} A 192.0.2.1" for n in range(200)))
    (output := site.path("cache") / "signed").write_text("earlier")
    sign = site.start("sign", zone, "-o", output, "--algorithm=sphincs-sha2-128s", "--json")
    site.signer()
    sign.terminate()
    ending = site.ending(sign)
    assert (ending.status, ending.result) == (1, {"error": "interrupted"})
    assert output.read_text() == "earlier"
    site.assert_unharmed()


@pytest.mark.faults
@pytest.mark.parametrize("number", [SIGINT, SIGTERM, SIGHUP, SIGKILL], ids=lambda n: n.name)
@pytest.mark.parametrize("stage", ["signing", "starting", "probing", "replaying"])
def test_pqdns_itself_is_interrupted_or_killed(site, stage, number):
    run = site.run({"signing": SLOW_TO_SIGN, "replaying": REPLAY}.get(stage, PROBE))
    {"signing": site.signer, "starting": lambda: site.find("knotd", "sld")}.get(
        stage, site.measuring
    )()
    run.send_signal(number)
    ending, killed = site.ending(run), number == SIGKILL
    assert ending.status == (-SIGKILL if killed else 1)
    if stage == "signing":
        assert site.new_runs() == []
        assert killed or "interrupted" in ending.result["error"]
    else:
        result = site.shown()
        assert (result["state"], result["reason"], result["cells"]) == (
            ("failed", "pqdns was stopped before it finished", [])
            if killed
            else ("cancelled", "it was interrupted", [])
        )
    site.assert_unharmed(killed)
