"""Runs coroutines side by side."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable


async def together(jobs: Iterable[Awaitable[object]], limit: int) -> None:
    """Await `jobs`, at most `limit` at a time. The first failure cancels the rest.

    Pass a generator, so that a job is made only when its turn comes.
    """
    waiting = iter(jobs)

    async def work() -> None:
        for job in waiting:
            await job

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(limit):
                group.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
