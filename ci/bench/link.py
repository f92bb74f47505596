"""The link emulator's added delay, and the highest packet rate that it carries on time.

That rate is with 50,000 paths of different delays, beside the release's with one path. Everything
runs in throw-away network namespaces: a router between two nodes.
"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cost import in_namespace, namespace_arguments
from flood import PREFIX, SINK_PORT
from ratios import Ratio, by_turns
from starting import RELEASE_NAME

from pqdns import native

DELAYS_MS = (1, 10, 100)
DELAY_PROBES = 201
DELAY_TOLERANCE_MS = 0.2

LEAST_RATE, MOST_RATE, HALVINGS, TURNS = 50_000, 1_600_000, 6, 3
FLOOD = str(Path(__file__).with_name("flood.py"))
FLOOD_DELAY_MS = 10
# A rate counts only if the emulator kept up with it, and did not just buffer it.
MAX_MEDIAN_LATENESS_MS = 1.0

ADDRESSES = 50_000
NODES = 8
MAX_SET_SECONDS = 2
#: The paths' delays are this far apart, so packets overtake one another by up to 5 ms.
DELAY_STEP_NS = 100

NEAR, FAR = "198.18.1.2", "198.18.2.2"
ECHO_PORT = 5301

LOAD = str(native.path(native.LOAD))

Json = dict[str, Any]


def run(*command: str, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


class Testbed:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        self.near, self.far = self.add_node(1), self.add_node(2)
        self.start(*self.far, LOAD, "echo", f"--listen={FAR}:{ECHO_PORT}")
        run(*self.far, *f"iptables -A INPUT -p udp --dport {SINK_PORT} -j DROP".split())
        run("ip", "route", "add", str(PREFIX), "via", FAR)
        run(*self.far, "ip", "route", "add", "local", str(PREFIX), "dev", "lo")

    def start(self, *command: str) -> int:
        """Starts a program that prints `ready`, and returns its process id."""
        guarded = ["setpriv", "--pdeathsig", "KILL", *command]
        process = self.stack.enter_context(subprocess.Popen(guarded, stdout=subprocess.PIPE))
        self.stack.callback(process.terminate)
        if process.stdout is None or process.stdout.readline() != b"ready\n":
            sys.exit(f"{' '.join(command)} did not start")
        return process.pid

    def add_node(self, number: int) -> list[str]:
        """Returns the prefix that runs a command on the new node."""
        pid = self.start("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
        enter = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        router_side = f"""link add node{number} up type veth peer name eth0 netns {pid}
            address add 198.18.{number}.1/24 dev node{number}"""
        node_side = f"""link set eth0 up
            address add 198.18.{number}.2/24 dev eth0
            route add 198.18.0.0/15 via 198.18.{number}.1"""
        run("ip", "-batch", "-", stdin=router_side)
        run(*enter, "ip", "-batch", "-", stdin=node_side)
        return enter

    def start_emulator(self, program: Path, queue: int) -> None:
        self.start(str(program), f"--queue={queue}", f"--control={self.folder}/{queue}")

    def use(self, queue: int) -> None:
        """Sends every packet through that emulator."""
        self.control = self.folder / str(queue)
        run("iptables", "-t", "mangle", "-F")
        run(*f"iptables -t mangle -A PREROUTING -j NFQUEUE --queue-num {queue}".split())

    def ask(self, request: Json) -> Json:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.control))
            control.sendall(json.dumps(request).encode() + b"\n")
            reply: Json = json.loads(control.makefile().readline())
        if "error" in reply:
            sys.exit(f"pqdns-link: {reply['error']}")
        return reply

    def set_delay(self, delay_ms: int) -> None:
        pairs = [(NEAR, FAR), (FAR, NEAR)]
        links = [{"from": a, "to": b, "delayNs": delay_ms * 10**6} for a, b in pairs]
        self.ask({"command": "set", "links": links})

    def median_rtt_ms(self, expected_delay_ms: int) -> float:
        peer = {
            "address": f"{FAR}:{ECHO_PORT}",
            "expectDelayNs": expected_delay_ms * 10**6,
            "delayProbes": DELAY_PROBES,
        }
        output = run(*self.near, LOAD, "linkcheck", stdin=json.dumps({"peers": [peer]}))
        rtts: list[int] = json.loads(output)["peers"][0]["rttNs"]
        if len(rtts) < DELAY_PROBES:
            sys.exit(f"only {len(rtts)} of {DELAY_PROBES} delay probes were answered")
        return statistics.median(rtts) / 1e6

    def set_paths(self, count: int) -> None:
        links: list[Json] = [
            {"from": NEAR, "to": str(PREFIX[n + 1])}
            | {"delayNs": FLOOD_DELAY_MS * 10**6 + n * DELAY_STEP_NS}
            for n in range(count)
        ]
        for n, link in enumerate(links if count > 1 else ()):
            link |= {"bothWays": True, "countedAs": ["resolver", f"sld{n % NODES}"]}
        self.ask({"command": "set", "links": links})

    def carries(self, rate: int, paths: int) -> bool:
        """Floods the far node, and counts in its firewall what reached it."""
        began = time.monotonic()
        self.set_paths(paths)
        if (took := time.monotonic() - began) > MAX_SET_SECONDS:
            sys.exit(f"setting {paths:,} paths took {took:.1f} s")
        run(*self.far, "iptables", "-Z")
        seconds = float(run(*self.near, sys.executable, FLOOD, *map(str, (rate, paths))))
        time.sleep(0.1)
        while (counters := self.ask({"command": "counters"}))["inFlight"]:
            time.sleep(0.1)
        arrived = int(run(*self.far, "iptables", "-nvxL", "INPUT", "1").split()[0])
        held = sum(link["packets"] for link in counters["links"])
        late_ms = counters["latenessNs"]["p50"] / 1e6
        print(
            f"{paths:,} paths, {rate / seconds:,.0f} of {rate:,} packets a second sent: "
            f"{rate - arrived:,} missing, {late_ms:.2f} ms late at the median",
            file=sys.stderr,
        )
        return arrived == held == rate and seconds < 1.02 and late_ms < MAX_MEDIAN_LATENESS_MS

    def highest_rate(self, queue: int, paths: int) -> float:
        self.use(queue)
        low, high = LEAST_RATE, MOST_RATE
        for _ in range(HALVINGS):
            rate = int(round((low * high) ** 0.5, -3))
            low, high = (rate, high) if self.carries(rate, paths) else (low, rate)
        if low == LEAST_RATE:
            sys.exit("the emulator carried none of the rates")
        return low


def measure(released: Path) -> list[tuple[float, float]]:
    with ExitStack() as stack:
        testbed = Testbed(stack)
        bare_rtt = testbed.median_rtt_ms(0)
        for queue, program in enumerate([native.path(native.LINK), released]):
            testbed.start_emulator(program, queue)
        testbed.use(0)
        for setting in DELAYS_MS:
            testbed.set_delay(setting)
            excess = (testbed.median_rtt_ms(setting) - bare_rtt) / 2 - setting
            print(f"a delay of {setting} ms is {excess:.3f} ms too long", file=sys.stderr)
            if abs(excess) > DELAY_TOLERANCE_MS:
                sys.exit("the emulator does not keep time")
        highest = testbed.highest_rate
        return by_turns(lambda: highest(0, ADDRESSES), lambda: highest(1, 1), TURNS)


def ratios(release: Path) -> list[Ratio]:
    turns = in_namespace(__file__, release / "testbed/pqdns/_native" / native.LINK)
    work = f"Link emulator with {ADDRESSES:,} paths, packets a second"
    return [Ratio(work, f"{RELEASE_NAME} with one", "{:,.0f}", turns, target=3)]


if __name__ == "__main__" and (arguments := namespace_arguments()):
    print(json.dumps(measure(Path(arguments[0]))))
