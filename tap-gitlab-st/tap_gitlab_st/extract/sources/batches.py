"""Splits GraphQL batches that fail, to find the size that works and the rows that do not."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._common.options import Values
from ...gitlab.graphql import QueryError, UnsupportedError

Nodes = dict[int, Values]
"""The GraphQL object (node) of each REST row, by the row's id."""
Failures = list[tuple[Any, QueryError]]

# After so many single rows have failed with no success in between, GraphQL itself is broken.
# Batches are then still tried, but no longer halved.
_MOST_FAILURES = 100


@dataclass
class _Job:
    """One call of `Batcher.fetch`: how to ask for rows, and the results so far."""

    kind: str
    ask: Callable[[list[Any]], Awaitable[Nodes]]
    salvage: Callable[[Any], Awaitable[Nodes]] | None
    nodes: Nodes = field(default_factory=dict)
    failures: Failures = field(default_factory=list)


class Batcher:
    """Halves a batch that fails, down to single rows, and remembers the sizes that work."""

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._failures_in_a_row = 0

    async def fetch(
        self,
        kind: str,
        rows: Sequence[Any],
        ask: Callable[[list[Any]], Awaitable[Nodes]],
        salvage: Callable[[Any], Awaitable[Nodes]] | None = None,
        *,
        most: int | None = None,
    ) -> tuple[Nodes, Failures]:
        """Return the nodes that came, and each row that failed with its error.

        `ask` fetches one batch. Each `kind` of query has its own batch size, which starts at
        `most`. If a single row fails, `salvage` is called to fetch as much of that row as possible.
        """
        if most:
            self._sizes.setdefault(kind, most)
        job = _Job(kind, ask, salvage)
        await self._in_batches(job, list(rows))
        return job.nodes, job.failures

    async def _in_batches(self, job: _Job, rows: list[Any]) -> bool:
        """Fetch the rows in batches, and return whether every batch succeeded at its first try."""
        succeeded = True
        while rows:
            size = self._sizes.get(job.kind, len(rows))
            batch, rows = rows[:size], rows[size:]
            succeeded &= await self._one_batch(job, batch)
        return succeeded

    async def _one_batch(self, job: _Job, rows: list[Any]) -> bool:
        try:
            job.nodes |= await job.ask(rows)
        except QueryError as error:
            await self._after_failure(job, rows, error)
            return False
        self._failures_in_a_row = 0
        return True

    async def _after_failure(self, job: _Job, rows: list[Any], error: QueryError) -> None:
        if self._failures_in_a_row >= _MOST_FAILURES:
            job.failures += [(row, error) for row in rows]
        elif len(rows) > 1:
            half = (len(rows) + 1) // 2
            results = [await self._in_batches(job, part) for part in (rows[:half], rows[half:])]
            # The smaller size is kept only if both halves succeed. If a half fails too, the cause
            # may be one bad row and not the size.
            if all(results):
                self._sizes[job.kind] = min(half, self._sizes.get(job.kind, half))
        elif error.too_complex:
            raise UnsupportedError(str(error))
        elif job.salvage and (nodes := await job.salvage(rows[0])):
            job.nodes |= nodes
            self._failures_in_a_row = 0
        else:
            job.failures.append((rows[0], error))
            self._failures_in_a_row += 1
