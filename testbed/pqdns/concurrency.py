"""The little that pqdns adds to asyncio."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from pqdns import processes

T = TypeVar("T")

WATCH_SECONDS = 0.25
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Runs all at once. The first error ends the rest, and is raised as itself."""
    parent = asyncio.current_task()
    assert parent is not None
    cancelling = parent.cancelling()
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in work]
    except ExceptionGroup as errors:
        # Python 3.11 leaves the parent marked as cancelled, so a later timeout would look like
        # Ctrl-C, and Ctrl-C would be ignored.
        if parent.cancelling() > cancelling:
            parent.uncancel()
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


async def watching(work: Coroutine[Any, Any, T], check: Callable[[], None]) -> T:
    """Calls `check` now and then. If it raises, the work is given up."""
    task = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([task], timeout=WATCH_SECONDS))[0]:
            check()
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def run_interruptibly(work: Coroutine[Any, Any, T]) -> T:
    """Runs an event loop. Ctrl-C, SIGTERM or SIGHUP unwinds it, then raises KeyboardInterrupt."""
    try:
        processes.require_descriptors()
    except BaseException:
        work.close()
        raise
    handlers = {number: signal.getsignal(number) for number in _INTERRUPTS}

    async def main() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        if sys.version_info < (3, 12):
            # The default there is a thread for each child process.
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(loop)
            asyncio.set_child_watcher(watcher)
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN or number != signal.SIGHUP:
                loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        # asyncio leaves the defaults, by which SIGTERM would end pqdns with no word.
        for number, handler in handlers.items():
            signal.signal(number, handler)
