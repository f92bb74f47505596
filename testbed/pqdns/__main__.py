"""Starts the command, so that Ctrl-C, SIGTERM or SIGHUP ends it cleanly from the first moment."""

import signal
import sys
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_SECONDS = 0.02


def _interrupt(_number: int, frame: FrameType | None) -> None:
    # A half-imported library turns the exception into one of its own, or swallows it.
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            signal.signal(signal.SIGALRM, _interrupt)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def main() -> None:
    try:
        for number in _SIGNALS:
            # As under `nohup`, or in a script's background job.
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _interrupt)
        try:
            from pqdns import cli

            cli.main()
        finally:
            for number in (*_SIGNALS, signal.SIGALRM):
                signal.signal(number, signal.SIG_IGN)
    except KeyboardInterrupt:
        from pqdns.cli.output import fail

        fail("interrupted")
        # From `regress`, 1 means "worse".
        sys.exit(2 if sys.argv[1:2] == ["regress"] else 1)


if __name__ == "__main__":
    main()
