"""Reads events, whose filters take only whole days in the server's unknown zone."""

from __future__ import annotations

from ..instants import DAWN, DAY, FOREVER, iso
from ..paginators import announces_next, header_number
from ..tasks import together
from .feed import Feed
from .whole import read_pages

# One day because the filters are exclusive, and one for the zone.
_SLACK = 2 * DAY
_MOST_PAGES = 20
_SHORTEST_WINDOW = 4 * _SLACK


async def by_date(feed: Feed) -> None:
    """Read the feed's spans, halving any that is long."""
    await together((_window(feed, *span) for span in feed.spans), feed.run.concurrency)


async def _window(feed: Feed, low: int, high: int) -> None:
    params = {"sort": "asc"}
    if low > DAWN:
        params["after"] = iso(low - _SLACK)[:10]
    if high < FOREVER:
        params["before"] = iso(high + _SLACK)[:10]
    async with feed.run.pages:
        first = reply, rows = await feed.get(feed.query(params))
        pages = header_number(reply, "X-Total-Pages")
        is_long = announces_next(reply) and (pages is None or pages > _MOST_PAGES)
        begins = max(low, (feed.time_of(rows[0]) if rows else None) or DAWN)
        ends = min(high, feed.run.settled)
        if not is_long or ends - begins < _SHORTEST_WINDOW:
            await read_pages(feed, params, by_id=True, span=(low, high), first=first)
            feed.cover(low, high)
            return
    del first, reply, rows
    middle = (begins + ends) // 2
    await together((_window(feed, *half) for half in [(low, middle), (middle, high)]), 2)
