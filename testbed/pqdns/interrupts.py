"""How work is stopped: by a signal to one of pqdns's own programs, or by a caller's request."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_SECONDS = 0.02

#: Set by whoever waits for work in another thread, which no signal reaches.
request: ContextVar[threading.Event | None] = ContextVar("request", default=None)


def check() -> None:
    """Every long wait calls this now and then."""
    if (requested := request.get()) and requested.is_set():
        raise KeyboardInterrupt


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A half-imported library turns the exception into one of its own, or swallows it.
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            signal.signal(signal.SIGALRM, lambda _, later: _interrupt(number, later))
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
            return
        frame = frame.f_back
    raise KeyboardInterrupt(f"interrupted by {signal.Signals(number).name}")


@contextmanager
def on_signals() -> Iterator[None]:
    """For a program's `main`: Ctrl-C, SIGTERM and SIGHUP raise KeyboardInterrupt in the block."""
    for number in _SIGNALS:
        # As under `nohup`.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number in (*_SIGNALS, signal.SIGALRM):
            signal.signal(number, signal.SIG_IGN)
