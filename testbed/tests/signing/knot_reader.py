"""A program: loads each NAME.zone of a folder in knotd, and prints the records as JSON.

The server listens on no address.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

zones = sorted(Path(sys.argv[1]).glob("*.zone"))
with tempfile.TemporaryDirectory() as folder:
    config = Path(folder, "knot.conf")
    config.write_text(
        f"server:\n  rundir: {folder}\ndatabase:\n  storage: {folder}\n"
        "template:\n- id: default\n  journal-content: none\n  zonefile-sync: -1\nzone:\n"
        + "".join(f"- domain: {zone.stem}\n  file: {zone}\n" for zone in zones)
    )
    with subprocess.Popen(["knotd", "-c", config], stdout=sys.stderr) as server:
        try:
            # The control socket opens once the zones are loaded.
            while server.poll() is None and not Path(folder, "knot.sock").exists():
                time.sleep(0.05)
            control = ["knotc", "-s", Path(folder, "knot.sock")]
            subprocess.run([*control, "-b", "zone-reload"], capture_output=True)
            read = subprocess.run([*control, "zone-read", "--"], capture_output=True, text=True)
        finally:
            server.terminate()

records: dict[str, list[str]] = {}
for line in read.stdout.splitlines():
    zone, _, record = line.partition("] ")
    if zone.startswith("["):
        records.setdefault(zone.strip("[."), []).append(record)
json.dump(records, sys.stdout)
