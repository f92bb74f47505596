"""Times pqdns-traffic on a capture and on one ten times as long, beside `gzip -1` on the same.

Exits 1 unless it reads 500,000 packets a second, and the long capture takes at most 12 times as
long, in at most a quarter more memory.
"""

import argparse
import json
import random
import struct
import sys
import tempfile
from pathlib import Path

from cost import Cost, measure

MIN_RATE, MAX_TIME_RATIO, MAX_MEMORY_RATIO = 500_000, 12, 1.25
NAMES, CLIENTS, REPEATS = 50_000, 10_000, 3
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


def time_import(program: Path, file: Path, packets: int) -> Cost:
    with tempfile.TemporaryDirectory(dir=file.parent) as output:
        job = {"files": [{"descriptor": 3, "name": file.name}], "maxQueries": packets}
        job |= {"output": output, "anonymize": False, "seed": 1, "servers": []}
        command = ["sh", "-c", 'exec "$0" import 3<"$1"', str(program), str(file)]
        sample = measure(command, json.dumps(job))
        summary = json.loads(Path(output, "traffic.json").read_text())
    if summary["queries"] != packets // 2 or summary["records"] != 3 * summary["names"]:
        sys.exit(f"the import lost something: {summary}")
    return sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traffic", type=Path, required=True, help="the pqdns-traffic program")
    parser.add_argument("--packets", type=int, default=500_000, help="in the short capture")
    options = parser.parse_args()
    sizes = (options.packets, 10 * options.packets)
    with tempfile.TemporaryDirectory() as folder:
        files = {packets: Path(folder, f"{packets}.pcap") for packets in sizes}
        for packets, file in files.items():
            write_capture(file, packets)
        turns = [[time_import(options.traffic, files[n], n) for n in sizes] for _ in range(REPEATS)]
        gzip = measure(["gzip", "-1", str(files[sizes[1]])])
    short, long = (
        sorted(samples, key=lambda sample: sample.seconds)[REPEATS // 2]
        for samples in zip(*turns, strict=True)
    )
    for packets, sample in zip(sizes, (short, long), strict=True):
        print(
            f"{packets:,} packets: {sample.seconds:.2f} s ({sample.cpu_seconds:.2f} s of CPU), "
            f"{packets / sample.seconds:,.0f} a second, {sample.megabytes:.0f} MB"
        )
    time, memory = long.seconds / short.seconds, long.megabytes / short.megabytes
    print(f"ten times the packets: {time:.1f} times as long, {memory:.2f} times the memory")
    print(f"the import takes {long.seconds / gzip.seconds:.2f} times as long as gzip -1")
    is_met = sizes[1] / long.seconds >= MIN_RATE and time <= MAX_TIME_RATIO
    if not is_met or memory > MAX_MEMORY_RATIO:
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
