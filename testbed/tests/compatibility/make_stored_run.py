"""Measures a small run in today's format, and keeps it with what `show --json` says of it.

    python testbed/tests/compatibility/make_stored_run.py

Run it when the format gets a new version. The older runs stay: they are what the test is for.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pqdns.runs import transfer
from pqdns.runs.records import FORMAT_VERSION

SCENARIO = """\
name: compatibility
description: A probe with a capture, and replayed traffic.
algorithm: falcon-512
transport: arrf
rounds: 2
zones: {servers: 1, tldServers: 1}
network: {delay: 5ms}
matrix:
  case:
    probe: {capture: true, workload.queries: 3, zones.answers: full}
    replay: {workload.kind: replay, workload.generated: {domains: 8, rate: 60, duration: 1s}}
"""

if __name__ == "__main__":
    packed = Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.gz")
    with tempfile.TemporaryDirectory() as runs:
        argv = [sys.executable, "-m", "pqdns", "run", "/dev/stdin", "--runs", runs, "--json"]
        result = json.loads(subprocess.check_output(argv, input=SCENARIO, text=True))
        with packed.open("xb") as file:
            transfer.pack(Path(result.pop("path")), file)
    packed.with_name(f"format-{FORMAT_VERSION}.json").write_text(
        json.dumps(result, indent=1) + "\n"
    )
