"""The platform chart's CronJob: python -m pqdns_api.scheduled HOST PORT SCENARIO.

It has the service run SCENARIO, a shipped one's name or a JSON document, and fails unless the
run is sound.
"""

import json
import os
import sys
import time
from http.client import HTTPConnection, HTTPException
from typing import Any

from pqdns.analysis.result import Result
from pqdns.errors import Failure, InputError, describe
from pqdns.report import run_tables, terminal
from pqdns.scenario.load import load
from pqdns_api.config import TOKEN_VARIABLE

POLL_SECONDS = 5
#: The service's pod may be replaced meanwhile.
PATIENCE_SECONDS = 600


def _call(host: str, port: int, path: str, body: str | None = None) -> Any:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection = HTTPConnection(host, port, timeout=120)
    try:
        connection.request("POST" if body else "GET", path, body and body.encode(), headers)
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    finally:
        connection.close()
    if response.status >= 400:
        kind = InputError if response.status == 422 else Failure
        raise kind(f"the service answered {response.status}: {text[:2000]}")
    return json.loads(text)


def run(host: str, port: int, scenario: str) -> Result:
    document = scenario if scenario.startswith("{") else json.dumps(load(scenario).document)
    path = f"/api/runs/{_call(host, port, '/api/runs', document)['id']}"
    print(f"Started {path}", flush=True)
    heard = time.monotonic()
    while True:
        try:
            # Not the result, which is computed afresh from all that is stored so far.
            if _call(host, port, f"{path}/progress")["state"] not in ("queued", "running"):
                return Result.model_validate(_call(host, port, path))
            heard = time.monotonic()
        except (OSError, HTTPException) as error:
            if time.monotonic() - heard > PATIENCE_SECONDS:
                raise Failure(f"the service no longer answers: {describe(error)}") from None
        time.sleep(POLL_SECONDS)


def main(host: str, port: str, scenario: str) -> int:
    try:
        result = run(host, int(port), scenario)
    except (InputError, Failure, OSError, HTTPException) as error:
        print(f"pqdns: {describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    terminal.show(*run_tables.of_run(result))
    return 0 if result.sound else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
