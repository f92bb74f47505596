"""The disk under the runs, the cache or the temporary folder fills up."""

import pytest

from faulting import FULL, PROBE, REPLAY, SHORT, matrix

BRIEF_REPLAY = REPLAY | {"workload": REPLAY["workload"] | {"duration": "1s"}}
SCENARIOS = {"probe": SHORT | {"capture": True}, "replay": BRIEF_REPLAY}
KB = 1024


def assert_true_to_the_disk(site, ending, disk):
    """Either all went well, or the message names the disk, and so does the run if there is one."""
    if ending.status == 0:
        assert [(c["status"], c["failed"]) for c in ending.result["cells"]] == [("ok", 0)]
        assert site.shown() == ending.result
        return
    assert ending.status == 1, ending
    message = ending.result.get("error") or ending.result["cells"][0]["reason"]
    assert FULL in message, ending
    assert str(site.folder / disk) in ending.said, ending
    if site.new_runs():
        stored = site.shown()
        assert FULL in (stored["reason"] or stored["cells"][0]["reason"]), stored
        assert stored["state"] == ("failed" if "error" in ending.result else "done")
        assert str(site.folder) not in (stored["reason"] or "")


@pytest.mark.parametrize(
    ("disk", "workload", "room"),
    # Each size runs out at another stage, from the first file to the plot.
    matrix(
        *(("runs", "probe", room) for room in (0, 8, 24, 32, 44, 56, 72, 96, 128, 160, 192, 224)),
        *(("runs", "replay", room) for room in (48, 128, 224)),
        *(("cache", "probe", room) for room in (0, 4, 12, 24, 48, 96)),
        *(("cache", "replay", room) for room in (0, 16, 48, 128, 256, 512)),
        *(("tmp", workload, 0) for workload in SCENARIOS),
        quick=[("runs", "probe", 56), ("cache", "probe", 24)],
    ),
)
def test_a_run_with_little_room(site, disk, workload, room):
    with site.small_disk(disk):
        ballast = site.fill(disk, leaving=room * KB)
        ending = site.ending(site.run(SCENARIOS[workload]))
        assert ending.status == 1 or room > 56 or disk == "tmp"
        assert_true_to_the_disk(site, ending, disk)
        site.assert_unharmed()
        if disk == "cache":
            ballast.unlink()
            site.assert_usable(SCENARIOS[workload])


@pytest.mark.faults
@pytest.mark.parametrize("capture", [False, True])
@pytest.mark.parametrize("disk", ["runs", "cache", "tmp"])
def test_a_disk_that_fills_while_queries_are_measured(site, disk, capture):
    with site.small_disk(disk):
        run = site.run(PROBE | {"workload": {"queries": 300}, "capture": capture})
        site.measuring()
        site.fill(disk)
        ending = site.ending(run)
        assert ending.status == (disk == "runs")
        assert_true_to_the_disk(site, ending, disk)
        site.assert_unharmed()


@pytest.mark.faults
def test_an_export_to_a_full_disk_keeps_the_earlier_one(site):
    with site.small_disk("tmp"):
        (kept := site.path("tmp") / "report.html").write_text("earlier")
        site.fill("tmp")
        ending = site.ending(
            site.start("export", "latest", "--format=html", "-o", "tmp/report.html")
        )
        assert (ending.status, ending.said) == (1, f"pqdns: tmp/report.html: {FULL}\n")
        assert kept.read_text() == "earlier"
        kept.unlink()
        site.assert_unharmed()


@pytest.mark.faults
@pytest.mark.parametrize("verb", ["show", "show --json", "export latest"])
def test_a_result_that_cannot_be_printed_is_a_failure(site, verb):
    to_full_disk = ["sh", "-c", 'exec "$@" >/dev/full', "sh"]
    ending = site.ending(site.start(*verb.split(), before=to_full_disk))
    assert (ending.status, ending.said) == (1, f"pqdns: {FULL}\n")
