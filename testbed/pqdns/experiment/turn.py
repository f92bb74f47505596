"""One user's runs take turns, from the command and the service alike.

Two at once would share the cores, and each would measure the other.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from pqdns import files
from pqdns.jobs import OnProgress
from pqdns.zones.cache_folder import default_folder

NO_WAIT = "PQDNS_NO_WAIT"
WAITING = "Waiting for another run to end"


class Listener(Protocol):
    def say(self, line: str) -> None: ...

    def signing(self, what: str) -> OnProgress: ...


@contextmanager
def own_turn(observer: Listener) -> Iterator[None]:
    """The kernel ends the turn of a process that is killed."""
    if os.environ.get(NO_WAIT):
        yield
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(default_folder(), fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            observer.say(f"{WAITING}. Set {NO_WAIT}=1 to run beside it.")
            observer.signing(WAITING)(0, 0)
            stack.enter_context(files.locked(default_folder()))
        # A run that this one starts must not wait for it.
        os.environ[NO_WAIT] = "1"
        stack.callback(os.environ.pop, NO_WAIT, None)
        yield
