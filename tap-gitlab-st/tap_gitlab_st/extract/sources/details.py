"""Fetches from GraphQL, in batches, the details of rows that a REST list has found."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from typing import Any, override

from ..._common.logs import logger
from ..._common.options import Values
from ...gitlab.graphql import Leeway, QueryError, UnsupportedError, number_of
from ...instants import iso
from ...tasks import gather_limited
from ..definition import RunningStream
from ..partition import Partition
from .batches import Nodes
from .querying import QueryingWriter

# The tap asks REST whether a row that GraphQL left out was deleted, but only for this many rows of
# a batch. If more are missing, deletions are an unlikely cause.
_MOST_CHECKED_FOR_DELETION = 8


class DetailsFetcher(QueryingWriter, ABC):
    """Fetches the details of REST rows through GraphQL, and writes a record for each row.

    A row whose details are incomplete is left for the next run. The exception is a row that lacks
    only `optional` fields, which is written with those fields null.

    A row's details are one GraphQL object, called its node. This class adds three keys to a node:
    `partial` if a part is missing, `error` with the cause, and `failed` with the optional fields
    that GitLab could not give.
    """

    batch_size: int
    """The most rows in one request."""
    optional: tuple[str, ...] = ()
    """The fields of a node that are set to None if GitLab keeps failing on them."""
    number_prefix = "#"
    """The character that GitLab writes before such a row's number, as in `#17` or `!17`."""
    fallback_advice = ""
    """Advice on what to read where GraphQL is unavailable."""

    def __init__(self, stream: RunningStream) -> None:
        super().__init__(stream)
        self._has_page_query = True
        self._unsupported = ""
        """Why GraphQL cannot serve this stream at all, once that is known."""

    @abstractmethod
    async def of_page(self, partition: Partition, rows: list[Any]) -> Nodes:
        """Fetch the nodes of one page's rows with the cheapest query, which may miss some."""

    @abstractmethod
    async def of_project(self, path: str, rows: list[Any], **options: Any) -> Nodes:
        """Fetch the nodes of one project's rows by their numbers. `options` go to `ask`."""

    @abstractmethod
    async def complete(self, path: str, found: list[tuple[Any, Values]]) -> None:
        """Fetch the remaining pages inside each node, such as its notes, or mark it `partial`."""

    @abstractmethod
    def record(self, row: Any, node: Values) -> Values:
        """Build the stream's record from a REST row and its node."""

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> Sequence[Any]:
        # The newest rows go first, so that old rows which always fail cannot hold them up.
        rows, count = rows[::-1], -(-len(rows) // self.batch_size)
        batches = [
            rows[len(rows) * n // count : len(rows) * (n + 1) // count] for n in range(count)
        ]
        written: set[int] = set()
        await gather_limited((self._batch(partition, each, written) for each in batches), count)
        return [row for row in rows if row.id not in written]

    async def _batch(self, partition: Partition, rows: list[Any], written: set[int]) -> None:
        """Fetch and write one batch of rows, and add the ids of those written to `written`."""
        nodes: Nodes = {}
        if self._has_page_query and not self._unsupported:
            try:
                # A row that fails here is asked for again below, where its failure is reported.
                nodes, _ = await self._batcher.fetch("page", rows, partial(self.of_page, partition))
            except UnsupportedError:
                self._has_page_query = False  # an older GitLab may still have the project's query
        by_project: dict[int, list[Any]] = defaultdict(list)
        for row in rows:
            by_project[partition.owner_of(row)].append(row)

        async def write(project: int, own: list[Any]) -> None:
            path = self.extraction.scope.owners["project"][project].path
            with self.extraction.reporting(self.stream_name, path):
                try:
                    if not self._unsupported:
                        whole = await self._write(project, path, own, nodes)
                        written.update(whole)
                        await self._report_hidden(partition, project, path, own, nodes)
                except UnsupportedError as error:
                    self._unsupported = (
                        f"GraphQL is unavailable{self.fallback_advice}. {error}".rstrip(".")
                    )
            if self._unsupported:
                self.extraction.report.skip(self.stream_name, path, self._unsupported)

        limit = min(len(by_project), self.extraction.concurrency)
        await gather_limited(starmap(write, by_project.items()), limit)

    async def _write(self, project: int, path: str, rows: list[Any], nodes: Nodes) -> list[int]:
        """Fetch what `nodes` lacks for one project's rows, and return the ids that were written."""
        missing = [row for row in rows if row.id not in nodes]
        more, failures = await self._batcher.fetch(
            "project", missing, partial(self.of_project, path), partial(self._salvage, path)
        )
        nodes |= more
        for row, error in failures:
            nodes[row.id] = {"partial": True, "error": error}
        found = [(row, nodes[row.id]) for row in rows if row.id in nodes]
        await self.complete(path, [pair for pair in found if not pair[1].get("partial")])
        whole = [(row, node) for row, node in reversed(found) if not node.get("partial")]
        self.write_records([{**self.record(*pair), "project_id": project} for pair in whole])
        for row, node in found:
            if "error" in node:
                report = self.extraction.report
                report.fail(self.stream_name, path, str(node["error"]), row=self._name(row))
        return [row.id for row, _ in whole]

    def _name(self, row: Any) -> str:
        return f"{self.number_prefix}{row.iid}"

    async def _salvage(self, path: str, row: Any) -> Nodes:
        """Fetch a row that keeps failing, without the optional fields that cause the failure."""
        if not self.optional:
            return {}
        attempts = [
            Leeway(may_fail=self.optional),
            *(Leeway(left_out=(name,)) for name in self.optional),
            Leeway(left_out=self.optional),
        ]
        for leeway in dict.fromkeys(attempts):
            try:
                nodes = await self.of_project(path, [row], leeway=leeway)
            except QueryError:
                continue
            # The failure may have been temporary, and a record that is sent without a field can
            # never be corrected. So the whole row is tried once more.
            with suppress(QueryError):
                return await self.of_project(path, [row])
            if row.id in nodes:
                self._mark_failed_fields(path, row, nodes[row.id])
            return nodes
        return {}

    def _mark_failed_fields(self, path: str, row: Any, node: Values) -> None:
        node["failed"] = [name for name in self.optional if node.get(name) is None]
        node |= dict.fromkeys(node["failed"])
        logger.warning(
            "GitLab keeps failing on %s in %s, so its record in '%s' is written without: %s.",
            *(self._name(row), path, self.stream_name, ", ".join(node["failed"])),
        )

    async def _report_hidden(
        self, partition: Partition, project: int, path: str, rows: list[Any], nodes: Nodes
    ) -> None:
        """Report the rows for which GraphQL gave null without an error, unless they are deleted."""

        def is_hidden(node: Values | None) -> bool:
            return node is None or (bool(node.get("partial")) and "error" not in node)

        hidden = [row for row in rows if is_hidden(nodes.get(row.id))]
        for row in hidden:
            row_path = partition.resource.row_path.format(id=row.id, iid=row.iid)
            may_be_deleted = len(hidden) <= _MOST_CHECKED_FOR_DELETION
            if may_be_deleted and await self.extraction.is_missing(
                f"projects/{project}/{row_path}"
            ):
                continue
            reason = "only rows that GraphQL did not show, which are asked for again"
            reason += self.fallback_advice
            self.extraction.report.skip(self.stream_name, path, reason, row=self._name(row))


def time_filter(partition: Partition, rows: list[Any]) -> Values:
    """Return a GraphQL filter for the rows' `updated_at`.

    The range is a millisecond wider at both ends, as GitLab stores microseconds that REST hides.
    """
    times = [time for row in rows if (time := partition.time_of(row))] or [1]
    return {"from": iso(min(times) - 1), "to": iso(max(times) + 1)}


def person(user: Values | None) -> Values | None:
    """Convert a GraphQL user to the shape that REST gives."""
    return user and {"id": number_of(user["id"]), "username": user["username"], "bot": user["bot"]}


def own_fields(row: Any, names: Sequence[str]) -> Values:
    """Return these fields of a REST row."""
    return {name: getattr(row, name) for name in names}
