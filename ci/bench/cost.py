"""Runs a benchmark's commands, and tells what each costs with every process that it waits for."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pqdns import system

_INSIDE = "--in-namespace"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    #: The peak of its largest process.
    megabytes: float
    output: str = ""


def measure(argv: Sequence[str | Path], given: str = "", env: Mapping[str, str] = {}) -> Cost:
    """Ends the benchmark if the command fails."""
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as stdout,
        tempfile.TemporaryFile("w+") as stderr,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        stdin.write(given)
        stdin.seek(0)
        began = time.perf_counter()
        # A child of this process would start with this process's peak.
        timed = ["time", "--format=%M", f"--output={peak.name}", *argv]
        process = subprocess.Popen(
            timed, stdin=stdin, stdout=stdout, stderr=stderr, env={**os.environ, **env}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            command = " ".join(map(str, argv))
            raise SystemExit(f"{stderr.read()[-2000:]}{command} exited {process.returncode}")
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu, int(peak.read()) * 1024 / 1e6, stdout.read())


def in_namespace(script: str, *arguments: str | Path) -> Any:
    """The JSON that a script prints in a network namespace of its own, which has no way out."""
    enter = ["unshare", "-n" if os.geteuid() == 0 else "-Urn"]
    argv = [*enter, sys.executable, script, _INSIDE, *map(str, arguments)]
    env = os.environ | {"PATH": system.search_path()}
    return json.loads(subprocess.run(argv, env=env, stdout=subprocess.PIPE, check=True).stdout)


def namespace_arguments() -> list[str] | None:
    """Those of `in_namespace`, if it started this script."""
    return sys.argv[2:] if sys.argv[1:2] == [_INSIDE] else None
