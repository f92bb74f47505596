import pytest

from harness import run
from pqdns.scenario.network import MIDDLEBOX_RULES

TRANSPORTS = ["tcp-reuse", "tcp-fresh", "udp", "arrf", "qbf", "turbodns"]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("middlebox"),
        network={"delay": "20ms"},
        workload={"queries": 2},
        # The others are for streams.
        matrix={"middlebox.drop": list(MIDDLEBOX_RULES[:-2]), "transport": TRANSPORTS},
    )


@pytest.mark.parametrize(
    ("rule", "hit"),
    [
        ("unknown-types", ["arrf"]),
        ("unknown-options", ["turbodns"]),
        ("query-records", ["arrf", "turbodns"]),
        ("ip-fragments", ["udp"]),
        ("large-udp", ["udp", "arrf", "qbf"]),
        ("tcp", ["tcp-reuse", "tcp-fresh", "turbodns"]),
        ("unseen-tcp", ["turbodns"]),
    ],
)
def test_a_rule_drops_packets_of_these_transports_alone(outcome, rule, hit):
    cells = {t: outcome.cell(drop=rule, transport=t) for t in TRANSPORTS}
    assert [t for t, cell in cells.items() if cell["middleboxDrops"][rule]] == hit
    fates = {t: set(outcome.table("packets", cell)["fate"]) for t, cell in cells.items()}
    assert [t for t in TRANSPORTS if f"middlebox:{rule}" in fates[t]] == hit


def test_only_a_tcp_transport_without_tcp_fails_and_its_cell_is_still_sound(outcome):
    assert {cell["status"] for cell in outcome.cells} == {"ok"}
    failing = {
        tuple(c["settings"].values()): c["failed"] for c in outcome.cells if c["validated"] < 2
    }
    assert failing == {("tcp", t): 2 for t in ("tcp-reuse", "tcp-fresh", "turbodns")}
