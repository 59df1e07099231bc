"""Runs coroutines side by side."""

import asyncio
from collections.abc import Awaitable, Iterable


async def gather_limited(jobs: Iterable[Awaitable[object]], limit: int) -> None:
    """Await `jobs`, at most `limit` at a time. The first failure cancels the rest.

    Pass a generator as `jobs`, so that each coroutine is created only when its turn comes.
    """
    waiting = iter(jobs)
    failures: list[Exception] = []

    async def work() -> None:
        try:
            for job in waiting:
                await job
        except Exception as error:  # noqa: BLE001 - raised below
            failures.append(error)
            stop()

    def stop() -> None:
        for worker in workers:
            worker.cancel()

    # A TaskGroup would do, but it drops a cancellation that arrives along with a failure.
    workers = [asyncio.create_task(work()) for _ in range(max(limit, 1))]
    try:
        await asyncio.wait(workers)
    finally:
        stop()
    if failures:
        raise failures[0]
