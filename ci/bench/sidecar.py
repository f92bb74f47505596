"""What both sidecars add to an answer that fits, beside what two of socat's UDP relays add.

A client in a throw-away network namespace asks knotd in another: directly, through the relays and
through the sidecars, by turns. It then asks for 1,000 large answers at once, and checks each.
"""

import base64
import json
import random
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cost import in_namespace, namespace_arguments
from ratios import Ratio, table

from pqdns import native
from pqdns.report import terminal
from pqdns.scenario.workload import MAX_RATE
from pqdns.transports import TRANSPORTS

CARRIED = [name for name, row in TRANSPORTS.items() if row.resolver_sidecar and not row.stream]
IN_THE_TABLE = ("arrf", "turbodns")
TURNS, SMALL_QUERIES = 5, 400
CONCURRENT = 1000
# ECDSA P-256 for the answer that fits; three ML-DSA-44 signatures make the large ones 7.4 kB.
SMALL_SIGNATURE, LARGE_SIGNATURE = 64, 2420

CLIENT, SERVER = "198.18.0.1", "198.18.0.2"
KNOT_PORT, RESOLVER_PORT, RELAY_PORT = 5353, 5300, 5400
TIMEOUT_S = 12

Json = dict[str, Any]


def zone_text() -> str:
    """A zone whose signatures are noise of the right sizes; nothing here validates them."""
    noise = random.Random(1)

    def rrsig(owner: str, covered: str, size: int) -> str:
        signature = base64.b64encode(noise.randbytes(size)).decode()
        return f"{owner} RRSIG {covered} 18 2 60 20400101000000 20200101000000 1 @ {signature}"

    lines = ["$TTL 60", "@ SOA ns admin 1 60 60 60 60", "@ NS ns", f"ns A {SERVER}"]
    lines += [rrsig("@", "SOA", SMALL_SIGNATURE)]
    lines += [f"small A {SERVER}", rrsig("small", "A", SMALL_SIGNATURE)]
    for number in range(CONCURRENT):
        lines.append(f"large{number} A {SERVER}")
        lines += [rrsig(f"large{number}", "A", LARGE_SIGNATURE) for _ in range(3)]
    return "\n".join(lines) + "\n"


def query(identifier: int, label: str) -> bytes:
    """Asks for the A record of `label`.example, with DO set."""
    header = struct.pack("!6H", identifier, 0, 1, 0, 0, 1)
    question = bytes([len(label)]) + label.encode() + b"\x07example\0" + struct.pack("!2H", 1, 1)
    return header + question + struct.pack("!BHHIH", 0, 41, 1232, 0x8000, 0)


class Connection:
    """Pipelined DNS over TCP."""

    def __init__(self, address: tuple[str, int], stack: ExitStack) -> None:
        self.socket = stack.enter_context(socket.create_connection(address, TIMEOUT_S))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = stack.enter_context(self.socket.makefile("rb"))

    def ask(self, *queries: bytes) -> list[bytes]:
        self.socket.sendall(b"".join(len(one).to_bytes(2, "big") + one for one in queries))
        return [self.reader.read(int.from_bytes(self.reader.read(2), "big")) for _ in queries]


def start(stack: ExitStack, *command: str, says_ready: bool = True) -> int:
    """Starts a program that ends with `stack`, and returns its process id."""
    guarded = ["setpriv", "--pdeathsig", "KILL", *command]
    process = stack.enter_context(subprocess.Popen(guarded, stdout=subprocess.PIPE))
    stack.callback(process.terminate)
    if says_ready and (process.stdout is None or process.stdout.readline() != b"ready\n"):
        sys.exit(f"{' '.join(command)} did not start")
    return process.pid


def start_name_server(stack: ExitStack, folder: Path) -> list[str]:
    """Returns the prefix that runs a command in the name server's namespace."""
    pid = start(stack, "unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
    enter = ["nsenter", f"--net=/proc/{pid}/ns/net"]
    subprocess.run(f"ip link add eth0 type veth peer name eth0 netns {pid}".split(), check=True)
    for prefix, address in (([], CLIENT), (enter, SERVER)):
        script = f"link set lo up\nlink set eth0 up\naddress add {address}/24 dev eth0"
        subprocess.run([*prefix, "ip", "-batch", "-"], input=script, text=True, check=True)

    (folder / "example.zone").write_text(zone_text())
    (folder / "knot.conf").write_text(
        f"server:\n  listen: [{SERVER}@{KNOT_PORT}, 127.0.0.1@{KNOT_PORT}]\n  rundir: {folder}\n"
        f"log:\n  - target: stderr\n    any: error\n"
        f"database:\n  storage: {folder}\n"
        f"zone:\n  - domain: example.\n    file: {folder}/example.zone\n"
    )
    start(stack, *enter, "knotd", "--config", str(folder / "knot.conf"), says_ready=False)
    deadline = time.monotonic() + TIMEOUT_S
    while not is_serving():
        if time.monotonic() > deadline:
            sys.exit("knotd did not start serving its zone")
        time.sleep(0.05)
    return enter


def is_serving() -> bool:
    try:
        with ExitStack() as stack:
            [answer] = Connection((SERVER, KNOT_PORT), stack).ask(query(0, "small"))
    except OSError:
        return False
    return len(answer) > SMALL_SIGNATURE


def counters(control: Path) -> Json:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(control))
        connection.sendall(b'{"command":"counters"}\n')
        reply: Json = json.loads(connection.makefile().readline())
    return reply


def time_small_answers(clients: list[socket.socket]) -> tuple[float, float]:
    """The milliseconds that the second and the third client wait longer than the first."""
    times: list[list[int]] = [[] for _ in clients]
    for identifier in range(SMALL_QUERIES):
        message, answers = query(identifier, "small"), set()
        for client, own in zip(clients, times, strict=True):
            # An idle moment, as between a probe's queries, so that each process must be woken.
            time.sleep(0.0005)
            before = time.perf_counter_ns()
            client.send(message)
            answers.add(client.recv(1232))
            own.append(time.perf_counter_ns() - before)
        if len(answers) > 1:
            sys.exit("an answer that fits was changed on its way")
    direct, sidecars, relays = (statistics.median(own) / 1e6 for own in times)
    return sidecars - direct, relays - direct


def start_relays(stack: ExitStack, at_server: list[str]) -> None:
    """One beside the server and one beside the client, like the sidecars. They serve one client."""
    for enter, onward in ((at_server, f"127.0.0.1:{KNOT_PORT}"), ([], f"{SERVER}:{RELAY_PORT}")):
        ends = f"UDP4-LISTEN:{RELAY_PORT}", f"UDP4:{onward}"
        pid = start(stack, *enter, "socat", *ends, says_ready=False)
        deadline = time.monotonic() + TIMEOUT_S
        while not is_relay_listening(pid):
            if time.monotonic() > deadline:
                sys.exit("socat did not start")
            time.sleep(0.01)


def is_relay_listening(pid: int) -> bool:
    own = Path(f"/proc/{pid}")
    is_socat = (own / "comm").read_text() == "socat\n"
    return is_socat and f":{RELAY_PORT:04X} 00000000:0000" in (own / "net/udp").read_text()


def udp_client(stack: ExitStack, address: tuple[str, int]) -> socket.socket:
    client = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    client.connect(address)
    client.settimeout(TIMEOUT_S)
    return client


def time_large_answers(sidecars: Connection, stack: ExitStack) -> Json:
    queries = [query(number, f"large{number}") for number in range(CONCURRENT)]
    name_server = Connection((SERVER, KNOT_PORT), stack)
    expected = {name_server.ask(one)[0] for one in queries}
    if min(map(len, expected)) < 3 * LARGE_SIGNATURE:
        sys.exit("knotd left the signatures out, so the answers are not large")
    before = time.perf_counter()
    answers = sidecars.ask(*queries)
    elapsed_ms = (time.perf_counter() - before) * 1000
    return {"correct": len(expected.intersection(answers)), "concurrentMs": elapsed_ms}


def measure(transport: str, at_server: list[str], folder: Path) -> Json:
    program, control = native.path(native.SIDECAR), folder / "resolver.sock"
    with ExitStack() as stack:
        server = ["server", f"--listen={SERVER}:53", f"--upstream=127.0.0.1:{KNOT_PORT}"]
        resolver = ["resolver", f"--listen=127.0.0.1:{RESOLVER_PORT}", f"--upstream={SERVER}:53"]
        # With their guard, as in a cell.
        common = [f"--transport={transport}", f"--rate-limit={MAX_RATE}"]
        start(stack, *at_server, str(program), *server, *common)
        start(stack, str(program), *resolver, *common, f"--control={control}")
        sidecars = Connection(("127.0.0.1", RESOLVER_PORT), stack)
        start_relays(stack, at_server)
        ends = (SERVER, KNOT_PORT), ("127.0.0.1", RESOLVER_PORT), ("127.0.0.1", RELAY_PORT)
        clients = [udp_client(stack, address) for address in ends]
        added = [time_small_answers(clients) for _ in range(TURNS)]
        # Lets QBF learn its prediction, as a resolver at work would have.
        sidecars.ask(query(0, "large0"))
        before = counters(control)
        large = time_large_answers(sidecars, stack)
        after = counters(control)
    effort = {
        name: after[name] - before[name]
        for name in ("queryRetries", "retransmissions", "tcpFallbacks")
    }
    return {"transport": transport, "addedMs": added, **large, **effort}


def measure_all(transports: list[str]) -> list[Json]:
    """Its caller has made the client's namespace."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        at_server = start_name_server(stack, folder)
        return [measure(transport, at_server, folder) for transport in transports]


def ratios(transports: Sequence[str] = IN_THE_TABLE) -> list[Ratio]:
    found = []
    for row in in_namespace(__file__, *transports):
        print(row)
        if row["correct"] != CONCURRENT:
            sys.exit(f"{row['transport']} spoilt {CONCURRENT - row['correct']} large answers")
        work = f"Time that {row['transport']}'s sidecars add"
        found.append(Ratio(work, "two UDP relays", "{:.3f} ms", row["addedMs"], 1, is_time=True))
    return found


if __name__ == "__main__":
    if (chosen := namespace_arguments()) is not None:
        print(json.dumps(measure_all(chosen)))
    else:
        terminal.show(table(ratios(CARRIED)))
