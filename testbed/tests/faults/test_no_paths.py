"""A run gets archived beside a paper, so it must say nothing of where it was made."""

import socket
import sys

from faulting import LINKS
from harness import CHECKOUT, zone_file


def test_a_run_holds_no_path_and_no_host_name(site):
    (site.folder / "names").write_text("www.shop.example\nwww.other.example\n")
    assert (
        site.ending(site.start("import", site.folder / "names", "-o", "own", "--json")).status == 0
    )
    zone = zone_file(site.folder, "shop.example.", "@ NS ns", "ns A 192.0.2.1", "www A 192.0.2.2")
    scenario = LINKS | {
        "capture": True,
        "zones": {"servers": 1, "tldServers": 1, "sld": {"file": f"../{zone}"}},
        "workload": {"traffic": "../own"},
    }
    assert site.ending(site.run(scenario)).result["cells"][0]["validated"] == 2
    [run] = site.new_runs()
    private = [site.folder, CHECKOUT, sys.prefix]
    # A short name would turn up in a signature by chance.
    private += [name] if len(name := socket.gethostname()) > 5 else []
    stored = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    assert [(f, p) for f, data in stored.items() for p in private if str(p).encode() in data] == []
