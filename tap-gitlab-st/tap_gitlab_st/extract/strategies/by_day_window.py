"""Reads events. GitLab filters them only by whole days, in a time zone that it does not tell."""

from typing import Any, NamedTuple

from ...gitlab.paginators import announces_next, header_number
from ...instants import DAY, EPOCH, FOREVER, HOUR, MARGIN, iso, union, without
from ...tasks import gather_limited
from ..partition import Params, Partition
from .full_scan import NumberedPages, Page, Position

# Each request asks for two more days at both ends: one because GitLab's date filters are exclusive,
# and one because the server's time zone is unknown.
_SLACK = 2 * DAY
_MOST_PAGES = 20
_SHORTEST_WINDOW = 4 * _SLACK
_MOST_NEWEST_PAGES = 10


class _Window(NamedTuple):
    """A time range that is read as one list."""

    low: int
    high: int
    signpost: int
    """The signpost of the run that began the window. The window is trusted only up to it."""


async def read(partition: Partition) -> None:
    """Finish the windows that an earlier run began, and then read the remaining gaps."""
    await _Windows(partition).read()


class _Windows:
    """Reads windows side by side. The cursor holds the position in each unfinished window."""

    def __init__(self, partition: Partition) -> None:
        self._partition, self._extraction = partition, partition.extraction
        self._signpost = self._extraction.clocks.signpost
        saved = partition.cursor(list[tuple[_Window, Position]]) or ()
        self._unfinished = {
            window: position
            for window, position in saved
            # With a later `start_date`, the rest of the window would be left out.
            if self._extraction.start <= window.low and window.signpost <= self._signpost
        }

    async def read(self) -> None:
        partition, limit = self._partition, self._extraction.concurrency
        begun = list(self._unfinished.items())
        await gather_limited((self._read_pages(each, start=at) for each, at in begun), limit)
        gaps = without(partition.spans, union((w.low, min(w.high, w.signpost)) for w, _ in begun))
        await gather_limited((self._read_or_halve(*gap) for gap in reversed(gaps)), limit)
        self._save()

    async def _read_or_halve(self, low: int, high: int) -> None:
        """Read a time range, in two halves if it is long.

        GitLab stops counting events at 10,000.
        """
        partition, window = self._partition, _Window(low, high, self._signpost)
        async with self._extraction.pages:
            if self._may_read_newest(window) and await self._read_newest(window):
                return
            first = reply, rows = await partition.get(partition.query(_params(window)))
            pages = header_number(reply, "X-Total-Pages")
            is_long = announces_next(reply) and (pages is None or pages > _MOST_PAGES)
            begins = max(low, (partition.time_of(rows[0]) if rows else None) or EPOCH)
            ends = min(high, self._signpost)
            if not is_long or ends - begins < _SHORTEST_WINDOW:
                await self._read_pages(window, first)
                return
        del first, reply, rows
        middle = (begins + ends) // 2
        halves = (self._read_or_halve(*half) for half in [(low, middle), (middle, high)])
        await gather_limited(halves, 2)

    def _may_read_newest(self, window: _Window) -> bool:
        """Return whether this window may be read with `_read_newest`, which takes fewer requests.

        The window must start at a recent bookmark. `_read_newest` can miss a new event if imported
        events with old times were added after it. The daily look-back finds such an event, so the
        look-back must cover a whole day, and must not use `_read_newest` itself.
        """
        extraction, read = self._extraction, self._partition.read
        recent = max(self._signpost - _SHORTEST_WINDOW, extraction.start)
        is_covered = extraction.settings.built_in.lookback_hours * HOUR >= DAY
        is_new = window.high == FOREVER and window.low > recent
        return is_new and is_covered and not (read and read.looks_back)

    async def _read_newest(self, window: _Window) -> bool:
        """Read from the newest event back to the window's start, and return whether that worked.

        The date filter also matches the two or three days before the window, which are many pages
        in a busy project. If this method returns False, it has written nothing.
        """
        partition, params = self._partition, {**_params(window), "sort": "desc"}
        found: dict[Any, Any] = {}
        last_total, oldest = 0, FOREVER
        for page in range(1, _MOST_NEWEST_PAGES + 1):
            reply, rows = await partition.get(partition.query({**params, "page": page}))
            # If the list has shrunk, an unread event may have moved to a page that was read.
            total = header_number(reply, "X-Total")
            if total is None or total < last_total:
                return False
            last_total, is_last_page = total, announces_next(reply) is False
            for row, time in zip(rows, partition.times_of(rows), strict=True):
                found[partition.identity(row)] = row
                # Events are listed by id. An imported event has a new id and an old time, and then
                # an old time does not show that all further events are old too.
                if not is_last_page and (time is None or time > oldest + MARGIN):
                    return False
                oldest = min(oldest, time or oldest)
            if is_last_page or oldest < window.low - MARGIN:
                await partition.emit([*reversed(found.values())], covers=(window.low, FOREVER))
                return True
        return False

    async def _read_pages(
        self, window: _Window, first: Page | None = None, start: Position | None = None
    ) -> None:
        def save(position: Position) -> None:
            self._unfinished[window] = position
            self._save()

        high = min(window.high, window.signpost) if start else window.high
        pages = NumberedPages(self._partition, _params(window), (window.low, high))
        await pages.read_in_id_order(first, start, save)
        if self._unfinished.pop(window, None):
            self._save()

    def _save(self) -> None:
        self._partition.save_cursor(list(self._unfinished.items()) or None)


def _params(window: _Window) -> Params:
    params = {"sort": "asc"}
    if window.low > EPOCH:
        params["after"] = iso(window.low - _SLACK)[:10]
    if window.high < FOREVER:
        params["before"] = iso(window.high + _SLACK)[:10]
    return params
