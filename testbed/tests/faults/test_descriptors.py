"""The limit on open files is low."""

import pytest

from faulting import LINKS, REPLAY, SHORT, matrix


def limited(soft, hard=None):
    return ["prlimit", f"--nofile={soft}:{hard or soft}"]


@pytest.mark.parametrize("limit", matrix(8, 16, 64, 256, 1023, quick=[64]))
def test_too_few_are_refused_before_anything_is_stored(site, limit):
    ending = site.ending(site.run(SHORT, before=limited(limit)))
    assert ending.status == 1
    assert f"the limit on open files is {limit}," in ending.result["error"]
    assert site.new_runs() == []
    site.assert_unharmed()


@pytest.mark.faults
@pytest.mark.parametrize("limits", [(1024, 1024), (32, 4096)], ids=str)
def test_the_least_allowed_still_runs_many_cells(site, limits):
    many = LINKS | {
        "network": {"delay": "100ms"},
        "workload": {"queries": 2},
        "matrix": {"maxUdpSize": list(range(1200, 1232))},
    }
    ending = site.ending(site.run(many, before=limited(*limits)), seconds=300)
    assert [(c["status"], c["validated"]) for c in ending.result["cells"]] == [("ok", 2)] * 32
    site.assert_unharmed()


@pytest.mark.faults
def test_a_cell_with_more_servers_than_the_limit_allows_is_refused(site):
    largest = REPLAY | {"zones": {"servers": 64, "tldServers": 64}}
    ending = site.ending(site.run(largest, before=limited(1024)))
    assert (ending.status, site.new_runs()) == (1, [])
    assert "the limit on open files is 1024," in ending.result["error"]


@pytest.mark.faults
@pytest.mark.parametrize("transport", ["tcp-reuse", "tcp-fresh"])
def test_queries_that_fail_for_want_of_sockets_do_not_pass_for_a_result(site, transport):
    """Over a thousand look-ups are under way at once, each with a socket."""
    workload = {
        "traffic": "builtin:random-subdomains",
        "generated": {"domains": 3000, "exponent": 0, "rate": 1000, "duration": "3s"},
    }
    busy = REPLAY | {"transport": transport, "network": {"delay": "400ms"}, "workload": workload}
    ending = site.ending(site.run(busy, before=limited(1024)), seconds=300)
    [cell] = ending.result["cells"]
    assert (ending.status, cell["status"]) == (1, "invalid")
    assert "ulimit -n" in cell["reason"]
    site.assert_unharmed()
