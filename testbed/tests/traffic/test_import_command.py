import json
import subprocess
import time
from pathlib import Path

import pytest

from captures import questions, sent
from harness import COMMAND, pqdns, shared
from pqdns.traffic.folder import Traffic
from pqdns.traffic.importing import Options, import_file


def test_the_command_reads_a_pipe_and_prints_its_summary(tmp_path):
    argv = [*COMMAND, "import", "-", "-o", tmp_path / "new/traffic", "--json"]
    done = subprocess.run(argv, input=b"a.com\na.com MX\n!\n", capture_output=True, check=True)
    result = json.loads(done.stdout)
    assert [result[key] for key in ("queries", "names", "clients", "skipped")] == [2, 1, 1, 1]
    assert b"warning: skipped" in done.stderr


def test_the_command_merges_files_and_says_what_it_made_of_them(tmp_path):
    files = [Path(__file__).with_name("operator-files") / f"rotated.pcap{n}" for n in (1, 0)]
    shown = pqdns("import", *files, "-o", tmp_path, "--anonymize").stdout.splitlines()
    assert shown[0] == "Read as: pcap"
    assert shown[1].endswith("6 queries from 3 clients over 10.0 s (captured timing)")
    assert shown[2].endswith("; anonymized")
    assert b"rotated" not in (tmp_path / "traffic.json").read_bytes()


@pytest.mark.parametrize("then", ["killed", "other"])
def test_what_a_killed_import_leaves_goes_with_the_next(tmp_path, then):
    argv = [*COMMAND, "import", "-", "-o", tmp_path / "killed"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE) as killed:
        while killed.poll() is None and not list(tmp_path.glob("*/traffic")):
            time.sleep(0.02)
        killed.kill()
    assert [left.name[0] for left in tmp_path.iterdir()] == ["."]
    (names := tmp_path / "names").write_text("a.com\n")
    import_file(names, tmp_path / then, Options())
    assert {left.name for left in tmp_path.iterdir()} == {"names", then}


def test_a_failed_import_loses_nothing_and_leaves_nothing(tmp_path):
    (good := tmp_path / "good").write_text("a.com\n")
    (bad := tmp_path / "bad").write_text("# none\n")
    folder = tmp_path / "traffic"
    assert "no queries" in pqdns("import", bad, "-o", folder, status=2).stderr
    assert not folder.exists()
    assert "1 query from 1 client" in pqdns("import", good, "-o", folder).stdout
    pqdns("import", bad, "-o", folder, status=2)
    assert "overwritten" in pqdns("import", folder / "pellet.pcap", "-o", folder, status=2).stderr
    assert questions(Traffic.open(folder).pellet) == ["a.com. A"]
    assert len(list(folder.iterdir())) == 4


@pytest.mark.parametrize(
    ("name", "queries"),
    [
        ("stub-999.pcap", 999),
        ("stub-999.dnsperf.txt", 999),
        ("browsing-216.pcap", 216),
        ("dnscap-dns.pcap.gz", 41),
        ("dnscap-vlan11.pcap", 41),
        ("dnscap-dns6.pcap", 1),
        ("dnscap-dnso1tcp.pcap", 41),
        ("opendns-top-10k-2014.txt", 10_000),
    ],
)
def test_public_traffic_imports_whole(tmp_path, name, queries):
    traffic = import_file(shared(f"traffic/{name}"), tmp_path, Options())
    assert traffic.summary.queries == traffic.names()["queries"].sum() == queries
    assert (traffic.summary.skipped, traffic.summary.warnings) == (0, [])
    if capture := traffic.summary.model_dump()["capture"]:
        assert capture["packets"] == queries + traffic.summary.ignored
    assert len(traffic.answers()) == traffic.summary.records


def test_a_laptops_forwarder_passes_each_query_on_from_another_address(tmp_path):
    summary = import_file(shared("traffic/pcpp-sll.pcap"), tmp_path, Options()).summary
    assert (summary.queries, summary.skipped_because) == (5, {"ownLookup": 5})


def test_a_root_servers_junk_is_accounted_for(tmp_path):
    """dnspython finds 10,321 whole questions over UDP, 3 names too long and 2 bare headers."""
    traffic = import_file(shared("traffic/rootserver-nsd.pcapng.xz"), tmp_path, Options())
    summary = traffic.summary.model_dump()
    assert sum(summary["capture"]["udp"].values()) == 10_321 + 3 + 2
    reasons = {"otherClass": 4, "otherOpcode": 1, "malformed": 3, "noQuestion": 2}
    assert "ownLookup" not in summary["skippedBecause"]
    assert reasons.items() <= summary["skippedBecause"].items()
    assert traffic.names()["queries"].sum() == summary["queries"]


def test_the_pellet_has_the_times_and_questions_of_shotguns_own(tmp_path):
    theirs = shared("shotgun/pellet-999q-1client.pcap")
    ours = import_file(shared("traffic/stub-999.pcap"), tmp_path, Options()).pellet
    assert questions(ours) == [
        q.lower().rpartition(" ")[0] + q[q.rindex(" ") :] for q in questions(theirs)
    ]
    assert [row[0] for row in sent(ours)] == pytest.approx([r[0] for r in sent(theirs)], abs=1)
