"""Reads a list in the order of `updated_at`.

Each request asks for page 1, from the last `updated_at` seen so far. Page numbers would lose rows,
because an edit moves a row to the end and shifts the unread rows toward the front.
"""

from itertools import pairwise
from typing import Any

from ..._common.http import GaveUpError, Reply
from ...gitlab.paginators import NextPagePaginator, announces_next, header_number
from ...instants import DAY, EPOCH, FOREVER, HOUR, Span, iso, union, without
from ...tasks import gather_limited
from ..partition import PAGE_SIZE, Params, Partition
from .full_scan import NumberedPages

# The number of new rows in a page, as each page starts with the last row of the page before.
_STRIDE = PAGE_SIZE - 1
# The page size with which a long range is cut into parts. It makes each part fill its pages
# exactly, so that no part needs another request for its last few rows.
_CUTTING_SIZE = _STRIDE - 1
_FEWEST_PAGES_PER_WINDOW = 4
# GitLab sends no total for a longer list.
_MOST_COUNTED = 10_000
_RECENT = 2 * DAY
_PARTS, _NARROWEST = 8, HOUR


async def read(partition: Partition) -> None:
    """Read the partition's time ranges, the newest first, so that old gaps hold up no new row."""
    spans = list(partition.spans)
    # Recent gaps are merged, so that one request serves them all. `Partition.emit` leaves out the
    # rows between the gaps, which the bookmark already covers.
    recent = partition.extraction.clocks.signpost - _RECENT
    while len(spans) > 1 and spans[-2][0] > recent:
        spans[-2:] = [(spans[-2][0], spans[-1][1])]
    await _window(partition, *spans.pop())
    older = (_window(partition, *span) for span in reversed(spans))
    await gather_limited(older, partition.extraction.concurrency)


def _params(low: int, high: int, order: str = "updated_at") -> Params:
    params = {"order_by": order, "sort": "asc"}
    if low > EPOCH:
        params["updated_after"] = iso(low)
    if high < FOREVER:
        # The filter is inclusive, and the column holds microseconds that JSON does not show.
        params["updated_before"] = iso(high - 1).replace("Z", "999Z")
    return params


def _has_more(reply: Reply, rows: list[Any]) -> bool:
    announced = announces_next(reply)
    return len(rows) >= PAGE_SIZE if announced is None else announced


async def _window(partition: Partition, low: int, high: int, *, may_split: bool = True) -> None:
    """Read a time range. If GitLab times out, read the range in narrower parts."""
    end = min(high, partition.extraction.clocks.signpost)
    narrows = not partition.is_tree and end - low > _NARROWEST
    try:
        await _seek(partition, low, high, may_split=may_split, brief=narrows)
    except GaveUpError as error:
        if not (narrows and error.timed_out):
            raise
        edges = [low + (end - low) * part // _PARTS for part in range(_PARTS)]
        for part in pairwise([*edges, high]):
            for span in without((part,), partition.covered):
                await _window(partition, *span, may_split=False)


async def _seek(partition: Partition, low: int, high: int, *, may_split: bool, brief: bool) -> None:
    """Read a time range page by page. With `may_split`, read a long range in parallel parts."""
    while low < high:
        async with partition.extraction.pages:
            reply, rows = await partition.get(partition.query(_params(low, high)), brief=brief)
            more = _has_more(reply, rows)
            if low == EPOCH and (more or high < FOREVER):
                await _undated(partition)
            if more:
                reached = await _step(partition, rows, low, high)
            else:
                await partition.emit(rows, covers=(low, reached := high))
            del rows
        low = reached
        if may_split and low < high and (pages := _first_pages(partition, reply)):
            low = await _in_parts(partition, low, high, pages, reply, brief=brief)
        may_split = False


def _ordered(partition: Partition, rows: list[Any], low: int) -> list[int]:
    """Return a page's times, or nothing if the server has ignored the filter or the order."""
    times = [time for time in partition.times_of(rows) if time is not None]
    return times if times and times[0] >= low and times == sorted(times) else []


async def _step(partition: Partition, rows: list[Any], low: int, high: int) -> int:
    """Emit a page that is not the last one, and return the time from which to go on."""
    if not (times := _ordered(partition, rows, low)):
        await NumberedPages(partition, _params(low, high), (low, high)).read_in_any_order()
        return high
    last = times[-1]
    if times[0] < last or last >= high:
        await partition.emit(rows, covers=(low, min(last, high)))
        return min(last, high)
    # Every row of the page has the same `updated_at`, so a time filter cannot get past them. Page
    # numbers are safe here, because no later edit can give a row that time.
    tied = _params(last, last + 1, partition.resource.tie_order)
    await NumberedPages(partition, tied, (low, last + 1)).read_in_id_order()
    return last + 1


def _first_pages(partition: Partition, reply: Reply) -> list[int]:
    """Return the page numbers that cut the rest of a long time range into equal parts."""
    total = header_number(reply, "X-Total")
    if total is None and "X-Page" not in reply.headers:
        return []
    pages = -(-((total or _MOST_COUNTED) - _STRIDE) // _CUTTING_SIZE)
    # A top group's list gets more parts, so that its access check runs while other lists finish.
    most = partition.extraction.concurrency * (2 if partition.is_tree else 1)
    parts = min(most, pages // _FEWEST_PAGES_PER_WINDOW)
    return [pages * part // parts + 1 for part in range(1, parts)]


async def _in_parts(
    partition: Partition, low: int, high: int, pages: list[int], first: Reply, *, brief: bool
) -> int:
    """Read up to the signpost in parts, side by side, and return the time from which to go on.

    One numbered page is fetched for each cut. A page is the result of one query, so it has every
    row between its first and last times, even if edits have shifted it. The gaps between those
    pages are then read by time.
    """
    end = min(high, partition.extraction.clocks.signpost)
    covered: list[Span] = []

    async def cut(page: int) -> None:
        query = partition.query({**_params(low, high), "per_page": _CUTTING_SIZE, "page": page})
        async with partition.extraction.pages:
            _, rows = await partition.get(query, brief=brief)
            if (times := _ordered(partition, rows, low)) and times[0] + 1 < min(times[-1], end):
                covered.append(span := (times[0] + 1, min(times[-1], end)))
                await partition.emit(rows, covers=span)

    await gather_limited(map(cut, pages), len(pages))
    if not covered:
        return low
    # Only the last part's length is unknown, and only if GitLab gave no total.
    uncounted = header_number(first, "X-Total") is None
    gaps = without(((low, end),), union(covered))
    parts = (_seek(partition, a, b, may_split=uncounted and b == end, brief=brief) for a, b in gaps)
    await gather_limited(parts, len(gaps))
    return end


async def _undated(partition: Partition) -> None:
    """Read the rows whose `updated_at` is null. No filter matches them, but they sort last."""
    paginator = NextPagePaginator(partition.query({"order_by": "updated_at", "sort": "desc"}))
    while not paginator.finished:
        try:
            reply, rows = await partition.get(paginator.current_value, brief=True)
        except GaveUpError as error:
            if partition.is_tree or not error.timed_out:
                raise
            # Other requests that time out are retried with a shorter time range. This one has no
            # range to shorten, so it is skipped, and the rows with a time are still read.
            partition.skip("only rows without `updated_at`: a time-out", (EPOCH, EPOCH + 1))
            return
        paginator.turn(reply, len(rows))
        await partition.emit(rows, within=(FOREVER, FOREVER))
        if not rows or partition.time_of(rows[-1]) is not None:
            return
