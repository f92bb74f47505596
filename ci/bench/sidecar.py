"""Measures the sidecars: what both add to an answer that fits, and many large exchanges at once.

A client in this process's throw-away network namespace asks knotd in another, directly over UDP
and through both sidecars by turns. Exits 1 if a target is missed.
"""

import argparse
import base64
import json
import os
import random
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pqdns.transports import TRANSPORTS

CARRIED = [name for name, row in TRANSPORTS.items() if row.resolver_sidecar and not row.stream]
SMALL_QUERIES = 2000
MAX_ADDED_MS = 0.25
CONCURRENT = 1000
# ECDSA P-256 for the answer that fits; three ML-DSA-44 signatures make the large ones 7.4 kB.
SMALL_SIGNATURE, LARGE_SIGNATURE = 64, 2420

CLIENT, SERVER = "198.18.0.1", "198.18.0.2"
KNOT_PORT, RESOLVER_PORT = 5353, 5300
TIMEOUT_S = 12
ISOLATED = "PQDNS_BENCH_ISOLATED"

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
    """Pipelined DNS over TCP, as Knot Resolver speaks it to its sidecar."""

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


def time_small_answers(sidecars: Connection) -> Json:
    direct_ns, relayed_ns = [], []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as direct:
        direct.connect((SERVER, KNOT_PORT))
        direct.settimeout(TIMEOUT_S)
        for identifier in range(SMALL_QUERIES):
            message = query(identifier, "small")
            before = time.perf_counter_ns()
            direct.send(message)
            expected = direct.recv(1232)
            between = time.perf_counter_ns()
            answers = sidecars.ask(message)
            relayed_ns.append(time.perf_counter_ns() - between)
            direct_ns.append(between - before)
            if answers != [expected]:
                sys.exit("the sidecars changed an answer that fits")
            # An idle moment, as between a probe's queries, so that each process must be woken.
            time.sleep(0.0002)
    direct_ms, relayed_ms = (statistics.median(times) / 1e6 for times in (direct_ns, relayed_ns))
    return {"directMs": direct_ms, "sidecarsMs": relayed_ms, "addedMs": relayed_ms - direct_ms}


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


def measure(program: Path, transport: str, at_server: list[str], folder: Path) -> Json:
    control = folder / "resolver.sock"
    with ExitStack() as stack:
        server = ["server", f"--listen={SERVER}:53", f"--upstream=127.0.0.1:{KNOT_PORT}"]
        resolver = ["resolver", f"--listen=127.0.0.1:{RESOLVER_PORT}", f"--upstream={SERVER}:53"]
        start(stack, *at_server, str(program), *server, f"--transport={transport}")
        start(stack, str(program), *resolver, f"--transport={transport}", f"--control={control}")
        sidecars = Connection(("127.0.0.1", RESOLVER_PORT), stack)
        small = time_small_answers(sidecars)
        # Lets QBF learn its prediction, as a resolver at work would have.
        sidecars.ask(query(0, "large0"))
        before = counters(control)
        large = time_large_answers(sidecars, stack)
        after = counters(control)
    effort = {
        name: after[name] - before[name]
        for name in ("queryRetries", "retransmissions", "tcpFallbacks")
    }
    return {"transport": transport, **small, **large, **effort}


def report(results: list[Json]) -> None:
    print(f"An answer that fits, median ms of {SMALL_QUERIES} (target: {MAX_ADDED_MS} added)")
    print(f"{'':16}{'direct':>10}{'sidecars':>10}{'added':>10}")
    for row in results:
        print("{transport:16}{directMs:10.3f}{sidecarsMs:10.3f}{addedMs:10.3f}".format(**row))
    print(f"\n{CONCURRENT} large exchanges at once (target: all correct)")
    print(f"{'':16}{'correct':>10}{'ms':>10}{'retries':>10}{'resent':>10}{'to TCP':>10}")
    line = "{transport:16}{correct:10}{concurrentMs:10.0f}"
    for row in results:
        print((line + "{queryRetries:10}{retransmissions:10}{tcpFallbacks:10}").format(**row))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--native", type=Path, required=True, help="folder with pqdns-sidecar")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    options = parser.parse_args()
    program = options.native.resolve() / "pqdns-sidecar"
    if not program.is_file():
        parser.error(f"there is no {program}")
    if ISOLATED not in os.environ:
        path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
        environment = {**os.environ, ISOLATED: "1", "PATH": path}
        os.execvpe("unshare", ["unshare", "-Urn", sys.executable, *sys.argv], environment)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        at_server = start_name_server(stack, folder)
        results = [measure(program, transport, at_server, folder) for transport in CARRIED]
    if options.json:
        print(json.dumps({"transports": results}))
    else:
        report(results)
    met = all(row["addedMs"] <= MAX_ADDED_MS and row["correct"] == CONCURRENT for row in results)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
