"""Reads a list of children for each row of a parent list, such as the notes of each issue."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from string import Formatter
from typing import Any, override
from urllib.parse import quote
from weakref import WeakKeyDictionary

from ...gitlab.refusals import UnavailableError
from ...tasks import gather_limited
from .. import strategies
from ..definition import RunningStream, Source
from ..partition import Partition, ResourceReader, RowHandler
from ..resource import Resource, StreamList
from .rows import RowWriter, StreamHandler

_MOST_FAILURES = 32
_SHARE_STILL_TRIED = 1 / 16


class FailureStreaks:
    """Limits the requests that a broken project costs, without giving up on the project.

    After many failures in a row, only a random sample of the project's requests is still made,
    until one succeeds. The sample is random, so that rows which always fail cannot keep the same
    other rows waiting in every run.
    """

    def __init__(self) -> None:
        self._failures: Counter[int] = Counter()

    def allows(self, owner: int) -> bool:
        """Return whether the next request for this project or group is to be made."""
        is_broken = self._failures[owner] >= _MOST_FAILURES
        return not is_broken or random.random() < _SHARE_STILL_TRIED  # noqa: S311

    def note(self, owner: int, *, succeeded: bool) -> None:
        """Count a request."""
        self._failures[owner] = 0 if succeeded else self._failures[owner] + 1


@dataclass(frozen=True)
class Children(Source):
    """Fetches the list `child` for each row."""

    child: Resource

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return ChildFetcher(stream, self, RowWriter(stream))

    @override
    def stream_list(self, stream: str) -> StreamList:
        return StreamList(stream, self.resource, self.child)


class ChildFetcher(StreamHandler):
    """Fetches each parent's children, and returns the parents whose children did not all come.

    A parent that seems to be deleted is returned too. The next run lists the parents with that
    `updated_at` again, and so learns whether the parent is really gone.
    """

    def __init__(self, stream: RunningStream, source: Children, writer: RowHandler) -> None:
        super().__init__(stream)
        parent = source.resource
        self._in_path = [name for _, name, _, _ in Formatter().parse(parent.row_path) if name]
        self.needs = [*self._in_path, *parent.child_context.values()]
        if parent.scope == "group":
            writer.needs = [*writer.needs, "project_id"]
        self._reader = ResourceReader(self.extraction, source.child, [writer])
        self._streaks: WeakKeyDictionary[Partition, FailureStreaks] = WeakKeyDictionary()

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> Sequence[Any]:
        streaks, unfinished = self._streaks.setdefault(partition, FailureStreaks()), []

        async def fetch(row: Any) -> None:
            owner, succeeded = partition.owner_of(row), False
            if streaks.allows(owner):
                succeeded = await self._fetch(partition, owner, row)
                streaks.note(owner, succeeded=succeeded)
            else:
                path = self.extraction.scope.owners[partition.resource.scope][owner].path
                reason = "only rows that wait for the next run, after many failures"
                self.extraction.report.skip(self.stream_name, path, reason)
            if succeeded and self.is_settled(row):
                partition.finish_row(self.stream_name, row)
            else:
                unfinished.append(row)

        await gather_limited(map(fetch, rows), min(len(rows), self.extraction.concurrency))
        return unfinished

    def is_settled(self, row: Any) -> bool:  # noqa: ARG002
        """Return False if this parent may still gain children without being changed itself."""
        return True

    def child_keeps(self, parents: Partition) -> Callable[[Any], bool] | None:
        """Return a test for the children to write, if not all of them are to be written."""
        excluded = self.extraction.scope.excluded
        if parents.resource.scope == "group" and excluded:
            # The issues of a group's epic can belong to any project, including an excluded one.
            return lambda child: child.project_id not in excluded
        return None

    async def _fetch(self, parents: Partition, owner: int, row: Any) -> bool:
        """Write the children of one parent row, and return whether they all came."""
        resource, extraction = parents.resource, self.extraction
        owner_path = extraction.scope.owners[resource.scope][owner].path
        values = {name: quote(str(getattr(row, name)), safe="") for name in self._in_path}
        owner_url = f"{resource.scope}s/{owner}"
        parent = f"{owner_url}/{resource.row_path.format(**values)}"
        path = f"{parent}/{self._reader.resource.path}".rstrip("/")
        context = {f"{resource.scope}_id": owner}
        context |= {name: getattr(row, field) for name, field in resource.child_context.items()}
        keeps = self.child_keeps(parents)
        children = Partition(self._reader, path, owner_path, (owner,), context, keeps=keeps)
        with extraction.reporting(self.stream_name, owner_path):
            try:
                await strategies.read(children)
            except UnavailableError as error:
                # A deleted parent is not worth a report. But a 404 also comes when the token has
                # lost the whole project, so the project must still answer.
                gone = error.status == HTTPStatus.NOT_FOUND and await extraction.is_missing(parent)
                if not gone or await extraction.is_missing(owner_url):
                    raise
            else:
                return not children.has_skipped
        return False
