"""Calls a Rust program that takes one JSON job and gives one JSON result."""

import json
import os
import selectors
import subprocess
from collections.abc import Callable, Iterator
from typing import IO, Any

from pqdns import interrupts, native, processes, system
from pqdns.errors import Failure, InputError

Job = dict[str, Any]
#: Told how much is done, and the total.
OnProgress = Callable[[int, int], None]


def call(
    name: str,
    command: str,
    job: Job,
    on_progress: OnProgress | None = None,
    descriptors: tuple[int, ...] = (),
) -> Job:
    """The program inherits `descriptors`."""
    # With a death signal, the program ends even if pqdns is killed outright.
    argv = [system.program("setpriv"), "--pdeathsig=KILL", str(native.require(name)), command]
    messages = []
    with _in_memory() as request, _in_memory() as result:
        json.dump(job | ({"progress": True} if on_progress else {}), request)
        request.seek(0)
        with subprocess.Popen(
            argv, stdin=request, stdout=result, stderr=subprocess.PIPE, pass_fds=descriptors
        ) as program:
            try:
                for line in _stderr_lines(name, program):
                    match line.split():
                        case ["progress", done, total] if on_progress:
                            on_progress(int(done), int(total))
                        case _:
                            messages.append(line.removeprefix(f"{name}: "))
            except BaseException:
                program.kill()
                raise
        message = "\n".join(messages).strip()
        if program.returncode == 2:
            raise InputError(message)
        if program.returncode == 1 and message:
            raise Failure(f"{name} failed: {message}")
        if program.returncode != 0:
            ending = processes.ending(program.returncode)
            raise Failure(f"{name} ended {ending}: {message}".removesuffix(": "))
        result.seek(0)
        answer: Job = json.load(result)
        return answer


def _in_memory() -> IO[str]:
    """So that a job does not depend on room in the temporary folder."""
    return os.fdopen(os.memfd_create("pqdns-job"), "w+", encoding="utf-8")


def _stderr_lines(name: str, program: subprocess.Popen[bytes]) -> Iterator[str]:
    assert program.stderr
    rest, stopped = b"", 0
    with selectors.PollSelector() as selector:
        selector.register(program.stderr, selectors.EVENT_READ)
        while True:
            interrupts.check()
            while not selector.select(1):
                interrupts.check()
                # Twice, since after Ctrl-Z and `fg` it may be woken just after pqdns.
                stopped = stopped + 1 if processes.is_stopped(program.pid) else 0
                if stopped > 1:
                    raise Failure(f"{name} was suspended by a signal")
            if not (chunk := os.read(program.stderr.fileno(), 1 << 16)):
                yield rest.decode(errors="replace")
                return
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
