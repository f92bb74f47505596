"""Sets the rates of `pqdns bench` beside those of liboqs and OpenSSL called directly.

Exits 1 unless every one is within 10%. The two run at once on one core, and each counts its own CPU
time: a core's speed drifts by more than 10% from one second to the next on a shared machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pqdns import native
from pqdns.algorithms import ALGORITHMS, Algorithm
from pqdns.studies.bench_rates import OPERATIONS, rates

TOLERANCE = 0.1
CHECKOUT = Path(__file__).parents[2]
#: What `openssl speed` calls each. It does not time key generation.
SPEED_NAMES = {
    "rsa-1024": "rsa1024",
    "rsa-2048": "rsa2048",
    "ecdsa-p256": "ecdsap256",
    "ecdsa-p384": "ecdsap384",
    "ed25519": "ed25519",
    "ed448": "ed448",
}
USUAL = [
    *("rsa-2048", "ecdsa-p256", "ed25519", "ml-dsa-44", "falcon-512", "mayo-1", "mayo-2"),
    "sphincs-sha2-128s",
]
#: Of CPU time, for each operation.
SECONDS = 1


def build(program: Path) -> None:
    """Against the very library that the signer was linked with."""
    target = CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
    built = target.glob("release/build/oqs-sys-*/out/lib/liboqs.a")
    library = max(built, key=lambda file: file.stat().st_mtime)
    source, headers = Path(__file__).with_name("liboqs_rates.c"), library.parents[1] / "include"
    subprocess.run(["cc", "-O2", "-I", headers, source, library, "-o", program], check=True)


def output(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def direct(algorithm: Algorithm, liboqs: Path) -> dict[str, float]:
    if algorithm.provider == "liboqs":
        scheme = tomllib.loads(native.path("algorithms.toml").read_text())[algorithm.name]["scheme"]
        figures = output(liboqs, scheme, str(SECONDS)).split()
        return dict(zip(OPERATIONS, map(float, figures), strict=True))
    name = SPEED_NAMES[algorithm.name]
    # It stops by the time of day, and has half of the core.
    lines = output("openssl", "speed", "-mr", "-seconds", str(2 * SECONDS), name).splitlines()
    # +F2:INDEX:BITS:SIGN:VERIFY, and for EdDSA the curve's name before SIGN.
    fields = next(line for line in lines if line.startswith("+F")).split(":")
    sign, verify = fields[4:6] if fields[0] == "+F6" else fields[3:5]
    return {"sign": float(sign), "verify": float(verify)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    peers = [name for name, a in ALGORITHMS.items() if a.provider in ("liboqs", "openssl")]
    parser.add_argument("--algorithm", action="append", choices=peers)
    parser.add_argument("--rounds", type=int, choices=range(1, 101), default=3, metavar="N")
    options = parser.parse_args()

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    worst = 0.0
    print(f"{'a second':20}{'':8}{'pqdns':>10}{'direct':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as beside:
        build(liboqs := Path(folder, "liboqs_rates"))
        for name in options.algorithm or USUAL:
            algorithm = ALGORITHMS[name]
            pairs: dict[str, list[tuple[float, float]]] = {}
            for _ in range(options.rounds):
                theirs = beside.submit(direct, algorithm, liboqs)
                timed = OPERATIONS if algorithm.post_quantum else OPERATIONS[1:]
                [ours] = rates([algorithm], 1, SECONDS, timed)
                for operation, rate in theirs.result().items():
                    own = getattr(ours, operation).per_second
                    pairs.setdefault(operation, []).append((own, rate))
            for operation, each in pairs.items():
                own, their = map(statistics.median, zip(*each, strict=True))
                ratio = statistics.median(a / b for a, b in each)
                worst = max(worst, abs(ratio - 1))
                print(f"{name:20}{operation:8}{own:10,.1f}{their:10,.1f}{ratio:7.2f}", flush=True)
    print(f"The largest difference is {worst:.1%}; the target is {TOLERANCE:.0%}")
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
