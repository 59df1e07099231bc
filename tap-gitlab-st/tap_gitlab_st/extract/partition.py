"""Fetches the pages of one list, and hands their rows to the streams that read it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any
from urllib.parse import urlencode

import msgspec

from .._common.http import Reply
from ..gitlab.paginators import header_number
from ..instants import ALL_TIME, EPOCH, Span, Spans, instant, union
from .decoding import RowDecoder
from .extraction import Extraction
from .resource import Resource
from .schedule import Read
from .tally import PageInHand, Tally

Params = Mapping[str, Any]
Timed = list[tuple[int | None, Any]]
"""Pairs of a row's replication key, as a time, and the row itself."""

PAGE_SIZE = 100


class RowHandler:
    """Does something with the rows of a list, such as writing them or fetching their children."""

    stream_name = ""
    needs: Sequence[str] = ()
    """The fields that the handler looks at."""
    passes: Mapping[str, Any] = frozendict()
    """The fields that the handler writes, with their types. Nested fields stay `Raw`."""

    @property
    def full(self) -> bool:
        """Whether the handler wants no more rows, as happens under `--test` and `--check`."""
        return False

    async def handle(self, partition: Partition, rows: list[Any]) -> Sequence[Any] | None:
        """Process these rows, and return any that the next run must fetch again."""
        raise NotImplementedError

    async def finish(self, partition: Partition) -> None:
        """Do any work that has to wait for the list's last row."""


class ResourceReader:
    """A resource with the handlers of its rows. All partitions of the resource share it."""

    def __init__(
        self, extraction: Extraction, resource: Resource, handlers: Sequence[RowHandler]
    ) -> None:
        self.extraction, self.resource = extraction, resource
        # Writers go first, so that the large fields can be dropped before children are fetched.
        self.handlers = sorted(handlers, key=lambda handler: not handler.passes)
        passes = {name: kind for handler in handlers for name, kind in handler.passes.items()}
        self.decoder = RowDecoder(resource, (n for each in handlers for n in each.needs), passes)


class FullError(Exception):
    """Ends a read early, because every handler has all the rows that it wants."""


@dataclass(eq=False)
class Partition:
    """One list at one path of the API, while it is being read."""

    reader: ResourceReader
    path: str
    owner_path: str
    """The path of the project or group that owns the list, as GraphQL and messages name it."""
    owners: tuple[int, ...] = ()
    """The ids of the projects or groups whose rows the list has."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """The parent ids that are added to each record."""
    _: KW_ONLY
    params: Params = field(default_factory=dict)
    keeps: Callable[[Any], bool] | None = None
    """Returns whether to keep a row. It is set if the list has rows that are out of scope."""
    read: Read | None = None
    """What the schedule asked for. It is None for a list that has no bookmark of its own."""
    on_progress: Callable[[Partition], None] = lambda _: None

    def __post_init__(self) -> None:
        self.extraction, self.resource = self.reader.extraction, self.reader.resource
        self.keeps = self.keeps or self.resource.keeps
        self.spans = self.read.spans if self.read else ()
        self.is_tree = bool(self.read and self.read.members)
        self._states = {k.stream: v for k, v in self.read.states.items()} if self.read else {}
        self.handlers = [
            each
            for each in self.reader.handlers
            if not self.read or each.stream_name in self._states
        ]
        self.streams = sorted({handler.stream_name for handler in self.handlers} - {""})
        self.tally = Tally(self.read)
        self.covered: Spans = ()
        """The time ranges whose rows have been handed to every handler."""
        self.has_begun = asyncio.Event()
        """Is set once the first request has finished waiting for the requests of other lists."""
        self.has_skipped = False
        self.total: int | None = None
        """The number of rows in the list, if the last reply gave it."""
        self._resumed = {
            stream
            for stream, states in self._states.items()
            if any(state.bookmark for state in states.values())
        }
        self._last_times: tuple[list[Any], list[int | None]] = [], []
        self._undated: set[Any] = set()

    def query(self, params: Params) -> str:
        """Return a query string with the list's parameters, the largest page size and `params`."""
        return urlencode({**self.resource.params, **self.params, "per_page": PAGE_SIZE, **params})

    async def get(self, query: str, *, brief: bool = False) -> tuple[Reply, list[Any]]:
        """Fetch one page. With `brief`, a time-out is retried only once."""
        brief = brief or self.is_tree  # each member's own list can replace a top group's list
        self.extraction.report.stream_requests.update(self.streams)
        subject = f"{self.path} for {self.resource.state_key}"
        page = await self.extraction.get(
            self.path,
            query,
            self.reader.decoder.parse,
            subject,
            brief=brief,
            on_turn=self.has_begun.set,
        )
        self.total = header_number(page[0], "X-Total")
        self.tally.rows_fetched += len(page[1])
        return page

    def time_of(self, row: Any) -> int | None:
        """Return the row's replication key as a time."""
        return instant(getattr(row, self.resource.replication_key or "", None))

    def times_of(self, rows: Sequence[Any]) -> list[int | None]:
        """Return the replication key of each row as a time."""
        texts = list(map(attrgetter(self.resource.replication_key or ""), rows))
        # Cached, because a strategy often asks for a page's times just before `emit` does.
        if texts != self._last_times[0]:
            self._last_times = texts, list(map(instant, texts))
        return self._last_times[1]

    def owner_of(self, row: Any) -> Any:
        """Return the id of the project or group that a row belongs to."""
        return getattr(row, f"{self.resource.scope}_id") if self.is_tree else self.owners[0]

    def identity(self, row: Any) -> Any:
        """Return the key that tells a row from the other rows of this list."""
        key = tuple(getattr(row, name) for name in self.resource.identity)
        return msgspec.json.encode(row) if key[0] is msgspec.UNSET else key

    def cursor[T](self, kind: type[T], stream: str | None = None) -> T | None:
        """Return one stream's saved cursor, or the cursor that all the streams have in common."""
        streams = [stream] if stream else self._states
        first, *rest = (self._states[each][self.owners[0]].cursor_as(kind) for each in streams)
        return first if all(other == first for other in rest) else None

    def save_cursor(self, cursor: Any, stream: str | None = None) -> None:
        """Save a position up to which all rows are written. None removes the saved position."""
        for each in [stream] if stream else self._states:
            self.tally.streams[each].cursor = msgspec.to_builtins(cursor)
        self.on_progress(self)

    def stay_due(self, stream: str | None = None) -> None:
        """Make the next run read this list, for one stream or for all."""
        for each in [stream] if stream else self._states:
            self.tally.streams[each].is_incomplete = True

    def skip(self, reason: str, span: Span) -> None:
        """Report that some rows did not come, and keep their time range out of the bookmark."""
        self.has_skipped = True
        for stream in self.streams:
            self.extraction.report.skip(stream, self.owner_path, reason)
            for owner in self.owners:
                self.tally.streams[stream].holes[owner].append(span)

    async def emit(
        self, rows: Sequence[Any] = (), *, within: Span | None = None, covers: Span | None = None
    ) -> None:
        """Give rows to the handlers, and then count the time range `covers` as read.

        Only this method extends a bookmark. Rows outside the time range `within` are left out.
        `within` defaults to `covers`, or to all time if that is not given either.
        """
        timed = self._timed(rows, *(within or covers or ALL_TIME))
        if self.keeps and len(kept := list(filter(self.keeps, rows))) < len(rows):
            rows, timed = kept, [pair for pair in timed if self.keeps(pair[1])]
        if self.resource.escapes_hint and any(map(self.resource.escapes_hint, rows)):
            self.tally.ignores_hints = True
        if self.tally.without_rows:
            self.tally.without_rows.difference_update(map(self.owner_of, rows))
        covers = covers and (covers[0], min(covers[1], self.extraction.clocks.signpost))
        for handler in self.handlers:
            if not handler.passes:  # the writers are done, and this handler may take long
                self.reader.decoder.drop_written_fields(rows)
            await self._hand_over(handler, self._unread(handler.stream_name, timed), covers)
        self.stop_if_full()
        if covers:
            self.covered = union([*self.covered, covers])
            self.on_progress(self)

    async def _hand_over(self, handler: RowHandler, timed: Timed, covers: Span | None) -> None:
        """Give rows to one handler, and record in its tally which of them it finished."""
        tally, page = self.tally.streams[handler.stream_name], None
        if self.is_tree and self.tally.rows_fetched < PAGE_SIZE:
            self.tally.with_new_rows.update(self.owner_of(row) for _, row in timed)
        if covers and not handler.passes:
            page = PageInHand(covers, {id(row): time or EPOCH for time, row in timed})
            tally.pages_in_hand.append(page)
        if unfinished := await handler.handle(self, [row for _, row in timed]):
            self._leave_holes(tally.holes, timed, {id(row) for row in unfinished})
        if covers:
            tally.covered = union([*tally.covered, covers])
        if page:
            tally.pages_in_hand.remove(page)

    def finish_row(self, stream: str, row: Any) -> None:
        """Count one row as done while its page is unfinished, so that a stop loses less work."""
        for page in self.tally.streams[stream].pages_in_hand:
            page.unfinished.pop(id(row), None)
        self.on_progress(self)

    def _leave_holes(self, holes: dict[int, list[Span]], timed: Timed, again: set[int]) -> None:
        """Keep the times of unfinished rows out of the bookmark, so that they are fetched again.

        Each such hole costs the next run a request, so neighbouring rows share one hole.
        """
        by_owner: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        for time, row in timed:
            # Rows without a time are fetched along with the very start of the list.
            by_owner[self.owner_of(row)].append((time or EPOCH, id(row) in again))
        for owner, rows in by_owner.items():
            for is_unfinished, series in groupby(sorted(rows), itemgetter(1)):
                if is_unfinished:
                    times = [time for time, _ in series]
                    holes[owner].append((times[0], times[-1] + 1))

    def _timed(self, rows: Sequence[Any], low: int, high: int) -> Timed:
        """Return the rows from `low` up to `high`, each with its time."""
        if not self.resource.replication_key:
            return [(None, row) for row in rows]
        low = max(low, self.extraction.start)
        return [
            (time, row)
            for time, row in zip(self.times_of(rows), rows, strict=True)
            if (self._is_new(row) if time is None else low <= time < high)
        ]

    def _is_new(self, row: Any) -> bool:
        """Return whether this read meets the row for the first time.

        This is the test for a row whose replication key is null, as such a row fits no time range.
        """
        known = len(self._undated)
        self._undated.add(self.identity(row))
        return len(self._undated) > known

    def _unread(self, stream: str, timed: Timed) -> Timed:
        """Leave out the rows that this stream's bookmark already covers."""
        if stream not in self._resumed:
            return timed
        states = self._states[stream]
        return [
            (time, row)
            for time, row in timed
            if time is None
            or not any(low <= time < high for low, high in states[self.owner_of(row)].bookmark)
        ]

    def stop_if_full(self) -> None:
        """End the read once `--test` has enough rows."""
        if all(handler.full for handler in self.handlers):
            raise FullError
