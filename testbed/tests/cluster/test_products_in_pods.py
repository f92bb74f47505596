"""One cell of each resolver, server and encrypted transport that is not the default, in pods."""

import os

import pytest

#: The images have those that need building only if `images/build` was asked for them.
IN_IMAGE = ["bind", *os.environ.get("RESOLVERS", "").split()]
SERVERS = {"root": "bind", "tld": "nsd", "sld": "powerdns"}


@pytest.mark.parametrize(("resolver", "trips"), [("bind", 3), ("unbound", 2), ("powerdns", 2)])
def test_a_resolver_validates_from_each_server(kube, resolver, trips):
    if resolver not in IN_IMAGE:
        pytest.skip(f"add {resolver} to $RESOLVERS")
    with kube.release(
        resolver,
        resolver={"software": resolver},
        zones={level: {"software": name} for level, name in SERVERS.items()},
        network={"delay": "10ms"},
        workload={"queries": 5},
        kubernetes={"impairment": "builtin"},
    ):
        cell = kube.cell_of(f"job/{resolver}-workload")
    assert (cell["status"], cell["validated"]) == ("ok", 5), cell
    assert cell["upstream"]["roundTrips"] == trips
    ran = {"resolver": cell["software"]["resolver"], **cell["software"]["serversByZone"]}
    assert {role: own["name"] for role, own in ran.items()} == {"resolver": resolver} | SERVERS
    assert all(own["version"] for own in ran.values())


@pytest.mark.parametrize(("transport", "trips"), [("dot", 2), ("doq", 1)])
def test_a_resumed_session_has_its_local_round_trips(kube, transport, trips):
    with kube.release(
        transport,
        transport=transport,
        streams={"idle": 0},
        network={"delay": "10ms"},
        workload={"queries": 5},
        kubernetes={"impairment": "builtin"},
    ):
        cell = kube.cell_of(f"job/{transport}-workload")
    assert (cell["status"], cell["validated"]) == ("ok", 5), cell
    assert (cell["upstream"]["roundTrips"], cell["upstream"]["fallbackShare"]) == (trips, 0)
