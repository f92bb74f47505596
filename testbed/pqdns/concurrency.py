"""The little that pqdns adds to asyncio."""

import asyncio
import contextvars
import functools
import sys
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from pqdns import interrupts, processes

T = TypeVar("T")

WATCH_SECONDS = 0.25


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
    """Runs an event loop in a thread of its own, since the caller's may have one already.

    KeyboardInterrupt, or a request to stop, unwinds the work and is then raised here.
    """
    try:
        processes.require_descriptors()
    except BaseException:
        work.close()
        raise
    _watch_children()
    stop = Future[None]()

    async def main() -> T:
        task = asyncio.ensure_future(work)
        asyncio.wrap_future(stop).add_done_callback(lambda _: task.cancel())
        return await task

    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(contextvars.copy_context().run, asyncio.run, main())
        try:
            while not wait([done], WATCH_SECONDS).done:
                interrupts.check()
        except BaseException:
            stop.set_result(None)
            # Another Ctrl-C must not leave programs running.
            while not done.done():
                with suppress(KeyboardInterrupt):
                    wait([done], WATCH_SECONDS)
            raise
    return done.result()


@functools.cache
def _watch_children() -> None:
    """Python 3.11 would start a thread for each child, and its other watcher serves one loop."""
    if sys.version_info < (3, 12):

        class AnyLoop(asyncio.PidfdChildWatcher):
            def is_active(self) -> bool:
                return True

            def add_child_handler(self, pid: int, callback: Any, *args: Any) -> None:  # type: ignore[override]
                own = asyncio.PidfdChildWatcher()
                own.attach_loop(asyncio.get_running_loop())
                own.add_child_handler(pid, callback, *args)

        asyncio.set_child_watcher(AnyLoop())
