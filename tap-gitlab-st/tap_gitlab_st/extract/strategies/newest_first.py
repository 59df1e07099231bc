"""Reads jobs and audit events by GitLab's cursor, from the newest row down to the bookmark.

A cursor means "the rows below this id". So a long list is split into ranges of ids, which are read
side by side. GitLab does not document the cursor's format. A range is therefore split only after a
page whose own cursor is exactly the one that the tap would have made.
"""

import base64
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from ..._common.http import Reply
from ...gitlab.paginators import NextPagePaginator, header_number, with_params
from ...instants import DAY, EPOCH, FOREVER, MINUTE, iso
from ...tasks import gather_limited
from ..partition import Partition

# A manual job may wait for ever. When it starts, `RestartedJobs` finds it through its pipeline.
_AT_REST = {"success", "failed", "canceled", "skipped", "manual"}
# An unfinished job holds the bookmark back for this long at most, as GitLab never ends some jobs.
_LONGEST_HOLD = 2 * DAY
# Each split costs about one more request, so no range is made shorter than this many pages.
_FEWEST_PAGES = 8


class Paused(msgspec.Struct, array_like=True):
    """An unfinished read of the time from `floor` to `top`, with the ranges that are left."""

    floor: int
    top: int
    query: str | None
    """The next page of the range that reaches down to `floor`, unless that range is finished."""
    upper_ranges: list[tuple[str, int]] = []
    """The next page and the lowest id of each other range."""


@dataclass(eq=False)
class _IdRange:
    """The rows from the page that `query` asks for down to `lowest_id`."""

    query: str
    lowest_id: int = 0


async def read(partition: Partition) -> None:
    """Read from the newest row down to the oldest gap in the bookmark.

    The bookmark stays below any job that is still running, so that the job is fetched again.
    """
    await _Descent(partition).read()


class _Descent:
    """One read of one list. The saved cursor holds the position in each unfinished range."""

    def __init__(self, partition: Partition) -> None:
        self._partition, self._concurrency = partition, partition.extraction.concurrency
        self._floor, since = partition.spans[0][0], partition.resource.since_param
        self._top = self._signpost = partition.extraction.clocks.signpost
        self._params: dict[str, Any] = {"pagination": "keyset"}
        if since and self._floor:
            self._params[since] = iso(self._floor)
        self._ranges: list[_IdRange] = []
        self._pages_read, self._last_page_number = 0, 1
        self._seen: set[int] = set()

    async def read(self) -> None:
        partition, paused = self._partition, self._partition.cursor(Paused)
        if paused and paused.floor == self._floor and paused.top <= self._signpost:
            await self._read_newer_than(paused.top)
            self._ranges = [_IdRange(*each) for each in paused.upper_ranges]
            self._ranges += [_IdRange(paused.query)] if paused.query else []
        else:
            self._ranges = [_IdRange(partition.query(self._params))]
        await gather_limited(map(self._read_range, [*self._ranges]), self._concurrency)
        # Before 15.9 there are only page numbers, and deletions move rows into pages already read.
        for page in range(self._last_page_number - 1, 0, -1):
            reply, rows = await self._fetch(partition.query({**self._params, "page": page}))
            await partition.emit(self._unseen(reply, rows))
        if self._top < self._signpost:  # a job can finish without a change to its pipeline
            partition.stay_due()
        await partition.emit(covers=(self._floor, self._top))
        partition.save_cursor(None)

    async def _read_newer_than(self, time: int) -> None:
        """Read the rows that lie above a paused read."""
        paginator = NextPagePaginator(self._partition.query(self._params))
        while not paginator.finished:
            reply, rows = await self._fetch(paginator.current_value)
            paginator.turn(reply, len(rows))
            await self._partition.emit(self._unseen(reply, rows), within=(time, FOREVER))
            if self._oldest(rows) < time:
                return

    async def _read_range(self, ids: _IdRange) -> None:
        paginator, lower = NextPagePaginator(ids.query), None
        while not lower:
            reply, rows = await self._fetch(ids.query)
            paginator.turn(reply, len(rows))
            own = [row for row in rows if row.id >= ids.lowest_id] if ids.lowest_id else rows
            await self._partition.emit(self._unseen(reply, own))
            if paginator.finished or len(own) < len(rows) or self._oldest(rows) < self._floor:
                self._ranges.remove(ids)
                self._save()
                return
            ids.query = paginator.current_value
            lower = self._split(ids, rows)
            self._save()
        del reply, rows, own
        await gather_limited(map(self._read_range, (ids, lower)), 2)

    def _split(self, ids: _IdRange, rows: list[Any]) -> _IdRange | None:
        """Cut off the lower part of a range, if its last page suggests that much is left."""
        is_worthwhile = self._pages_read >= _FEWEST_PAGES and len(self._ranges) < self._concurrency
        if not is_worthwhile or not rows or _cursor_of(ids.query) != _cursor_below(rows[-1].id):
            return None
        ids_per_page = max(rows[0].id - rows[-1].id, 1)
        oldest = self._oldest(rows)
        time_per_page = max((self._partition.time_of(rows[0]) or EPOCH) - oldest, 1)
        pages_left = min(
            (rows[-1].id - ids.lowest_id) // ids_per_page, (oldest - self._floor) // time_per_page
        )
        if pages_left < 2 * _FEWEST_PAGES:
            return None
        # All projects share one series of ids, so the list may end long before the ids do. The
        # cut is therefore no further ahead than the read has come so far.
        cut = rows[-1].id - min(pages_left // 2, self._pages_read) * ids_per_page
        lower = _IdRange(with_params(ids.query, [("cursor", _cursor_below(cut))]), ids.lowest_id)
        ids.lowest_id = cut
        self._ranges.append(lower)
        return lower

    def _save(self) -> None:
        """Save the position in each range. A page number is no position, as rows move."""
        if self._ranges and all(_cursor_of(each.query) for each in self._ranges):
            lowest = next((each.query for each in self._ranges if not each.lowest_id), None)
            upper = [(each.query, each.lowest_id) for each in self._ranges if each.lowest_id]
            self._partition.save_cursor(Paused(self._floor, self._top, lowest, upper))

    async def _fetch(self, query: str) -> tuple[Reply, list[Any]]:
        """Fetch a page, and keep the bookmark's end below the unfinished jobs on it."""
        partition, lowest_top = self._partition, self._signpost - _LONGEST_HOLD
        reply, rows = await partition.get(query)
        going = [time for row in rows if _is_going(row) and (time := partition.time_of(row))]
        held = (max(time - MINUTE, lowest_top) for time in going if time >= self._floor)
        self._top = min([self._top, *held])
        self._pages_read += 1
        self._last_page_number = header_number(reply, "X-Page") or 1
        return reply, rows

    def _oldest(self, rows: list[Any]) -> int:
        return next(filter(None, map(self._partition.time_of, reversed(rows))), FOREVER)

    def _unseen(self, reply: Reply, rows: list[Any]) -> list[Any]:
        """Leave out the rows that came before. Only numbered pages can repeat a row."""
        if "X-Page" in reply.headers:
            rows = [row for row in rows if row.id not in self._seen]
            self._seen.update(row.id for row in rows)
        return rows


def _cursor_of(query: str) -> str | None:
    return dict(parse_qsl(query)).get("cursor")


def _cursor_below(number: int) -> str:
    """Make the cursor that asks for the rows with a lower id than this."""
    return base64.urlsafe_b64encode(msgspec.json.encode({"id": str(number), "_kd": "n"})).decode()


def _is_going(row: Any) -> bool:
    """Return whether a job has yet to finish."""
    status = getattr(row, "status", None)
    if status == "created" and isinstance(row.pipeline, dict):
        status = row.pipeline.get("status")  # it may be waiting behind a manual job
    return isinstance(status, str) and status not in _AT_REST
