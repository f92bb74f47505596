"""Times the import of a capture, beside tshark and dnsjit taking the queries out of the same.

The import also reads every reply, for the zones to serve. Its peers pass over the replies, and
tshark, which is far slower, is given only the start of the capture.

Run by itself, this imports ten times the packets, and exits 1 if the time or the memory grows too
much.
"""

import json
import random
import struct
import sys
import tempfile
from functools import partial
from operator import attrgetter
from pathlib import Path

from cost import Cost, measure
from ratios import Ratio, by_turns

from pqdns import native

PACKETS, FOR_TSHARK, TURNS = 3_000_000, 200_000, 3
NAMES, CLIENTS = 50_000, 10_000
SHORT, MAX_TIME_RATIO, MAX_MEMORY_RATIO = 500_000, 12, 1.25
SERVER = bytes([192, 0, 2, 53])


def frame(ends: bytes, ports: tuple[int, int], message: bytes) -> bytes:
    """With the record's two lengths, but not its time."""
    ip = struct.pack("!BxH4xBBxx", 0x45, 28 + len(message), 64, 17) + ends
    packet = bytes(12) + b"\x08\0" + ip + struct.pack("!3Hxx", *ports, 8 + len(message)) + message
    return struct.pack("<II", len(packet), len(packet)) + packet


def exchange(index: int, message_id: int) -> tuple[bytes, bytes]:
    """A query with EDNS, and a reply with a CNAME and two addresses."""
    client = struct.pack("!HH", 0x0A00, index % CLIENTS)
    question = b"\x03www\x0asite%06d\x03com\0\0\1\0\1" % index
    opt = struct.pack("!xHH6x", 41, 1232)
    records = struct.pack("!3HIHH", 0xC00C, 5, 1, 300, 2, 0xC010)
    records += b"".join(struct.pack("!3HIHI", 0xC010, 1, 1, 60, 4, n) for n in (1, 2))
    query = struct.pack("!6H", message_id, 0x0100, 1, 0, 0, 1) + question + opt
    reply = struct.pack("!6H", message_id, 0x8180, 1, 3, 0, 1) + question + records + opt
    return frame(client + SERVER, (4000, 53), query), frame(SERVER + client, (53, 4000), reply)


def write_capture(file: Path, packets: int) -> None:
    """Made as it is written: a child's peak memory counts this process's too."""
    choose = random.Random(1)
    with file.open("wb") as capture:
        capture.write(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for number in range(packets // 2):
            time = struct.pack("<II", *divmod(number * 20, 10**6))
            query, reply = exchange(choose.randrange(NAMES), number % 2**16)
            capture.write(time + query + time + reply)


def imported(file: Path, packets: int) -> Cost:
    with tempfile.TemporaryDirectory(dir=file.parent) as output:
        job = {"files": [{"descriptor": 3, "name": file.name}], "maxQueries": packets}
        job |= {"output": output, "anonymize": False, "seed": 1, "servers": []}
        program = native.path(native.TRAFFIC)
        cost = measure(["sh", "-c", 'exec "$0" import 3<"$1"', program, file], json.dumps(job))
        summary = json.loads(Path(output, "traffic.json").read_text())
    if summary["queries"] != packets // 2 or summary["records"] != 3 * summary["names"]:
        sys.exit(f"the import lost something: {summary}")
    print(f"import: {cost.cpu_seconds / cost.seconds:.2f} cores, {cost.megabytes:.0f} MB")
    return cost


def import_rate(file: Path) -> float:
    return PACKETS / imported(file, PACKETS).seconds


def tshark_rate(file: Path) -> float:
    fields = ("frame.time_epoch", "ip.src", "dns.qry.name", "dns.qry.type")
    command = ["tshark", "-nr", str(file), f"-c{FOR_TSHARK}", "-Ydns.flags.response==0", "-Tfields"]
    cost = measure([*command, *(f"-e{field}" for field in fields)])
    if cost.output.count("\n") != FOR_TSHARK // 2:
        sys.exit("tshark did not find every query")
    return FOR_TSHARK / cost.seconds


def dnsjit_rate(file: Path) -> float:
    script, output = Path(__file__).with_name("extract_queries.lua"), file.with_name("queries")
    cost = measure(["dnsjit", script, file, output])
    output.unlink()
    if cost.output.split() != [str(PACKETS // 2), str(CLIENTS)]:
        sys.exit(f"dnsjit did not find every query and client: {cost.output}")
    return PACKETS / cost.seconds


def ratios() -> list[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        write_capture(file := Path(folder, "capture.pcap"), PACKETS)
        return [
            Ratio(
                "Import, packets a second",
                name,
                "{:,.0f}",
                by_turns(partial(import_rate, file), partial(peer, file), TURNS),
                target=1,
            )
            for name, peer in (("tshark", tshark_rate), ("dnsjit", dnsjit_rate))
        ]


def main() -> int:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for packets in (SHORT, 10 * SHORT):
            write_capture(file := Path(folder, "capture.pcap"), packets)
            costs.append(
                min((imported(file, packets) for _ in range(TURNS)), key=attrgetter("seconds"))
            )
    short, long = costs
    time, memory = long.seconds / short.seconds, long.megabytes / short.megabytes
    print(f"ten times the packets take {time:.1f} times as long, in {memory:.2f} times the memory")
    return int(time > MAX_TIME_RATIO or memory > MAX_MEMORY_RATIO)


if __name__ == "__main__":
    sys.exit(main())
