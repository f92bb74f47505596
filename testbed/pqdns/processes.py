"""What the kernel says of the programs that pqdns starts, and what it lets them open."""

import os
import resource
import signal
from contextlib import suppress
from pathlib import Path

from pqdns.errors import Failure

#: No cell starts with fewer open files allowed than this.
MIN_DESCRIPTORS = 1024
#: Some programs allocate by their limit, which a container may set to a billion.
_MAX_DESCRIPTORS = 2**20


def ending(status: int) -> str:
    """A return code, as the end of a sentence that begins "it ended"."""
    if status >= 0:
        return f"with status {status}"
    return f"by {next((s.name for s in signal.Signals if s == -status), f'signal {-status}')}"


def is_stopped(child: int, or_was: bool = False) -> bool:
    """Whether a signal has suspended this child of ours."""
    changes = os.WSTOPPED | (os.WCONTINUED if or_was else 0)
    with suppress(ChildProcessError):
        return os.waitid(os.P_PID, child, changes | os.WNOHANG | os.WNOWAIT) is not None
    return False


def children(pid: int) -> list[int]:
    """The kernel lists each under the thread that started it."""
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return found


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    return [pid, *(descendant for child in children(pid) for descendant in family(child))]


def descriptor_limit() -> int:
    """Takes all the open files that are allowed, for this process and those that it starts."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit := min(hard, _MAX_DESCRIPTORS), hard))
    return limit


def require_descriptors(needed: int = 0) -> None:
    if (limit := descriptor_limit()) < (needed := max(needed, MIN_DESCRIPTORS)):
        raise Failure(
            f"the limit on open files is {limit}, and a cell needs {needed:,}; "
            "raise it with `ulimit -n`"
        )


def neared_descriptor_limit(pid: int) -> bool:
    """Whether it ever had over half of them open: its table of them doubles, and never shrinks."""
    size = Path(f"/proc/{pid}/status").read_text().partition("FDSize:")[2].split()[0]
    return int(size) >= descriptor_limit()
