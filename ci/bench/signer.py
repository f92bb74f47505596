"""Times pqdns-signer on a zone of delegations.

`ratios` sets ML-DSA-44 beside liboqs called in a loop on every core. Run by itself, this does that
for Falcon-512, and sets ECDSA beside Knot's kzonesign and beside a zone ten times as large. It
exits 1 if a target is missed.
"""

import argparse
import hashlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from algorithms import build, direct
from cost import Cost, measure
from ratios import Ratio, by_turns

from pqdns import native
from pqdns.algorithms import ALGORITHMS
from pqdns.runs import environment

ORIGIN = "example."
ECDSA = "ecdsa-p256"
ML_DSA, DELEGATIONS, TURNS = "ml-dsa-44", 100_000, 3

KNOT_CONF = """\
server:
  rundir: {folder}
database:
  storage: {folder}
policy:
  - id: bench
    manual: on
    signing-threads: {threads}
    cds-cdnskey-publish: none
zone:
  - domain: {origin}
    file: {zone}
    dnssec-signing: on
    dnssec-policy: bench
"""


def write_zone(path: Path, delegations: int) -> None:
    """Each delegation has two NS and a DS, so it takes two signatures: DS and NSEC."""
    with path.open("w") as zone:
        zone.write(f"$ORIGIN {ORIGIN}\n$TTL 3600\n")
        zone.write("@ SOA ns hostmaster 1 7200 3600 1209600 3600\n@ NS ns\nns A 198.18.0.1\n")
        for index in range(delegations):
            digest = hashlib.sha256(str(index).encode()).hexdigest()
            name = f"{digest[:6]}-{index}"
            zone.write(f"{name} NS ns1.host.test.\n{name} NS ns2.host.test.\n")
            zone.write(f"{name} DS {index % 65536} 13 2 {digest}\n")


@dataclass(frozen=True)
class Bench:
    zone: Path
    delegations: int
    threads: int

    @property
    def signatures(self) -> int:
        return 2 * self.delegations + 6

    def signer(self, program: Path, algorithm: str) -> Cost:
        with tempfile.TemporaryDirectory(dir=self.zone.parent) as folder:
            job = {
                "file": str(self.zone),
                "origin": ORIGIN,
                "output": str(Path(folder, self.zone.name)),
                "keys": [{"algorithm": algorithm, "role": role} for role in ("ksk", "zsk")],
                "threads": self.threads,
            }
            return self._checked([str(program), "sign"], json.dumps(job), folder)

    def kzonesign(self, program: Path) -> Cost:
        with tempfile.TemporaryDirectory(dir=self.zone.parent) as folder:
            conf = Path(folder, "knot.conf")
            conf.write_text(
                KNOT_CONF.format(folder=folder, threads=self.threads, origin=ORIGIN, zone=self.zone)
            )
            for ksk in ("yes", "no"):
                key = ["generate", "algorithm=ecdsap256sha256", f"ksk={ksk}"]
                keymgr = [str(executable("keymgr")), "--config", str(conf), ORIGIN, *key]
                subprocess.run(keymgr, check=True, stdout=subprocess.DEVNULL)
            command = [str(program), "--config", str(conf), "--outdir", folder, ORIGIN]
            return self._checked(command, "", folder)

    def _checked(self, command: list[str], job: str, folder: str) -> Cost:
        """A time means something only if the same work was done."""
        sample = measure(command, job)
        grep = ["grep", "-cF", "\tRRSIG\t", str(Path(folder, self.zone.name))]
        found = int(subprocess.run(grep, check=False, stdout=subprocess.PIPE).stdout)
        if found != self.signatures:
            raise SystemExit(f"{command[0]} made {found} signatures instead of {self.signatures}")
        return sample


def ratios(algorithm: str = ML_DSA, delegations: int = DELEGATIONS) -> list[Ratio]:
    cores = environment.cores()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch, "usual.zone"), delegations, cores)
        write_zone(bench.zone, bench.delegations)
        build(liboqs := Path(scratch, "liboqs_rates"))

        def ours() -> float:
            return bench.signatures / bench.signer(native.path(native.SIGNER), algorithm).seconds

        def raw() -> float:
            with ThreadPoolExecutor(cores) as pool:
                each = pool.map(direct, [ALGORITHMS[algorithm]] * cores, [liboqs] * cores)
                return sum(rates["sign"] for rates in each)

        turns = by_turns(ours, raw, TURNS)
    work = f"Signing with {algorithm}, a second"
    return [Ratio(work, "liboqs on all cores", "{:,.0f}", turns, 0.9)]


def show(name: str, rounds: list[Cost]) -> Cost:
    """Prints a row of the table, and returns its medians and its peak."""
    row = Cost(
        statistics.median(sample.seconds for sample in rounds),
        statistics.median(sample.cpu_seconds for sample in rounds),
        max(sample.megabytes for sample in rounds),
    )
    times = " ".join(f"{sample.seconds:.2f}" for sample in rounds)
    figures = f"{row.seconds:10.2f}{row.cpu_seconds:10.2f}{row.megabytes:10.0f}"
    print(f"{name:32}{figures}   {times}", flush=True)
    return row


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def executable(text: str) -> Path:
    found = shutil.which(text) or shutil.which(text, path="/usr/sbin")
    if found is None:
        raise argparse.ArgumentTypeError(f"{text} is not an executable")
    return Path(found).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signer", type=executable, required=True, metavar="PATH")
    parser.add_argument("--kzonesign", type=executable, default="kzonesign", metavar="PATH")
    parser.add_argument("--delegations", type=positive, default=DELEGATIONS)
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--rounds", type=positive, default=3, help="beside kzonesign")
    options = parser.parse_args()

    print(f"{options.delegations:,} delegations, NSEC, {options.threads} threads")
    print(f"{'':32}{'median s':>10}{'CPU s':>10}{'peak MB':>10}   each round")
    verdicts: list[tuple[str, bool]] = []
    with tempfile.TemporaryDirectory() as scratch:
        usual = Bench(Path(scratch, "usual.zone"), options.delegations, options.threads)
        large = Bench(Path(scratch, "large.zone"), 10 * options.delegations, options.threads)
        for bench in (usual, large):
            write_zone(bench.zone, bench.delegations)
        turns = [
            (usual.signer(options.signer, ECDSA), usual.kzonesign(options.kzonesign))
            for _ in range(options.rounds)
        ]
        ours = show(ECDSA, [turn[0] for turn in turns])
        speed = show(f"{ECDSA}, kzonesign", [turn[1] for turn in turns]).seconds / ours.seconds
        verdicts.append((f"{speed:.2f} times as fast as kzonesign; the target is 2", speed >= 2))

        tenfold = show(f"{ECDSA}, ten times the zone", [large.signer(options.signer, ECDSA)])
        for what, ratio, most in [
            ("time", tenfold.seconds / ours.seconds, 12),
            ("memory", tenfold.megabytes / ours.megabytes, 10),
        ]:
            text = f"ten times the zone takes {ratio:.1f} times the {what}; the target is {most}"
            verdicts.append((text, ratio <= most))

    [falcon] = ratios("falcon-512", options.delegations // 10)
    share = statistics.median(falcon.each)
    verdicts.append((f"Falcon-512 at {share:.0%} of liboqs's rate; the target is 90%", falcon.met))
    for text, met in verdicts:
        print(f"{'met' if met else 'NOT MET':8}{text}")
    return 0 if all(met for _, met in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
