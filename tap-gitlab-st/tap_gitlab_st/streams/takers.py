"""What streams do with a list's rows: write them, or fetch the children of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from string import Formatter
from typing import Any
from urllib.parse import quote

import msgspec

from ..client import UnavailableError
from ..instants import DAWN, instant
from ..tasks import together
from .feed import Feed, Run, Source, Taker, unavailable_reason
from .model import Listing
from .newest import paused_at
from .stream import BuiltInStream


class StreamTaker(Taker):
    """A taker that works for one stream, with that stream's bookmarks."""

    def __init__(self, run: Run, stream: BuiltInStream, listing: Listing) -> None:
        self.run, self.stream, self.stream_name = run, stream, stream.name
        if listing.time:
            self.book = run.output.bookmarks.book(stream.name, listing.name)

    @property
    def full(self) -> bool:
        """Whether `--test` has enough."""
        return self.stream.full


class Write(StreamTaker):
    """The rows are the stream's records."""

    def __init__(self, run: Run, stream: BuiltInStream, listing: Listing) -> None:
        super().__init__(run, stream, listing)
        self.passes = stream.fields
        self.needs = stream.spec.keys if stream.spec.once else ()

    async def take(self, feed: Feed, rows: list[Any]) -> None:
        """Add the parent ids, and hide what only other takers wanted."""
        changes = {name: value for name, value in feed.stamp.items() if name in self.passes}
        if len(feed.source.fields) > len(self.passes):
            changes |= dict.fromkeys(set(feed.source.fields).difference(self.passes), msgspec.UNSET)
        rows = self.stream.unwritten(rows)
        if changes:
            rows = [msgspec.structs.replace(row, **changes) for row in rows]
        self.stream.write(rows, self.stream.nested_deselected)


class Children(StreamTaker):
    """Each row is a parent whose children are the stream's records.

    The child list's path names the parent's fields, and `owner`. `stamp` maps a record's
    field to the parent's field that fills it.
    """

    def __init__(
        self,
        run: Run,
        stream: BuiltInStream,
        listing: Listing,
        *,
        child: Listing,
        stamp: Mapping[str, str],
    ) -> None:
        super().__init__(run, stream, listing)
        self._stamp = stamp
        self._in_path = [name for _, name, _, _ in Formatter().parse(child.path) if name]
        self._in_path.remove("owner")
        self.needs = [*self._in_path, *stamp.values()]
        self._source = Source(run, child, [self._writer(child)])

    def _writer(self, child: Listing) -> Taker:
        return Write(self.run, self.stream, child)

    async def take(self, feed: Feed, rows: list[Any]) -> None:
        """Return only when all children are written, so that no bookmark gets ahead of them."""
        await together(
            (self._fetch(feed, row) for row in rows), min(len(rows), self.run.concurrency)
        )

    async def _fetch(self, feed: Feed, row: Any) -> None:
        owner = feed.owner_of(row)
        assert self.book  # noqa: S101
        if owner in self.book.halted:
            return
        values = {name: quote(str(getattr(row, name)), safe="") for name in self._in_path}
        path = self._source.listing.path.format(owner=quote(str(owner), safe=""), **values)
        stamp = {f"{feed.listing.over}_id": owner}
        stamp |= {name: getattr(row, field) for name, field in self._stamp.items()}
        try:
            await Feed(self._source, path, feed.place, [owner], stamp).read()
        except UnavailableError as error:
            if error.status != HTTPStatus.NOT_FOUND or await self._parent_exists(path):
                self.book.halted.add(owner)
                place = feed.place if feed.stamp else f"{feed.listing.over} {owner}"
                self.run.report.skip(self.stream_name, place, unavailable_reason(error))

    async def _parent_exists(self, path: str) -> bool:
        """Tells a parent deleted a moment ago, which is no loss, from a missing feature."""
        parent = "/".join(path.split("/")[:4])
        try:
            await self.run.client.fetch(self.run.request(parent), lambda _: None)
        except UnavailableError as error:
            return error.status != HTTPStatus.NOT_FOUND
        return True


class RestartedJobs(Children):
    """Fetches again the jobs below the jobs' bookmark whose pipeline has changed."""

    def __init__(self, *args: Any, jobs: Listing, **kwargs: Any) -> None:
        self._read_up_to: dict[int, int] = {}
        super().__init__(*args, **kwargs)
        self.needs = [*self.needs, "created_at"]
        book = self.run.output.bookmarks.book(self.stream_name, jobs.name)
        self._read_up_to |= {owner: spans[-1][1] for owner, spans in book.before.items() if spans}
        for owner in book.notes:
            if paused := paused_at(book, owner):
                self._read_up_to[owner] = max(paused.top, self._read_up_to.get(owner, DAWN))

    def _writer(self, child: Listing) -> Taker:
        return _WriteOlder(self.run, self.stream, child, self._read_up_to)

    def prepare(self, owners: Sequence[int]) -> None:
        """A project whose jobs are about to be read in full needs none of its past pipelines."""
        assert self.book  # noqa: S101
        new = [owner for owner in owners if owner not in self._read_up_to]
        self.book.cover(new, DAWN, self.run.settled)
        self.book.before |= {owner: self.book.spans[owner] for owner in new}

    async def take(self, feed: Feed, rows: list[Any]) -> None:
        """Newer pipelines have all their jobs in the project's list."""
        limit = self._read_up_to.get(feed.owners[0], DAWN)
        await super().take(feed, [row for row in rows if (instant(row.created_at) or 0) < limit])


class _WriteOlder(Write):
    """Writes the jobs that the project's list will not bring in this run."""

    def __init__(
        self, run: Run, stream: BuiltInStream, child: Listing, limits: dict[int, int]
    ) -> None:
        super().__init__(run, stream, child)
        self.needs, self._limits = ["created_at"], limits

    async def take(self, feed: Feed, rows: list[Any]) -> None:
        span = range(self.run.start, self._limits[feed.owners[0]])
        await super().take(feed, [row for row in rows if (instant(row.created_at) or 0) in span])
