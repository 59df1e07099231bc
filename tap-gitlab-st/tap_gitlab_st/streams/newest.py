"""Reads a list newest first by keyset, down to the bookmark: jobs and audit events."""

from __future__ import annotations

from typing import Any

import msgspec

from ..bookmarks import Book, damaged
from ..instants import DAWN, FOREVER, MINUTE, iso
from ..paginators import NextPagePaginator
from .feed import Feed

# A manual job may wait for ever. When it starts, its pipeline changes, which brings it again.
_AT_REST = {"success", "failed", "canceled", "skipped", "manual"}


class Paused(msgspec.Struct, array_like=True):
    """An unfinished read: all from `top` down to the cursor in `query` is written."""

    floor: int
    top: int
    query: str


def paused_at(book: Book, owner: int) -> Paused | None:
    """Where an earlier run stopped, if it did."""
    try:
        paused: Paused | None = msgspec.convert(book.notes.get(owner), Paused | None)
    except msgspec.ValidationError as error:
        raise damaged(error) from None
    return paused


async def newest_first(feed: Feed) -> None:
    """Read down to the oldest gap. The bookmark stays below any job that is still going."""
    owner, book = feed.owners[0], feed.source.takers[0].book
    assert book  # noqa: S101
    floor, top = feed.spans[0][0], feed.run.settled
    paused = paused_at(book, owner)
    if paused and paused.floor != floor:
        paused = None
    since = {feed.listing.since: iso(floor)} if feed.listing.since and floor else {}
    paginator = NextPagePaginator(feed.query({"pagination": "keyset", **since}))
    while not paginator.finished:
        reply, rows = await feed.get(paginator.current_value)
        paginator.turn(reply, len(rows))
        await feed.give(rows, paused.top if paused else DAWN)
        for time in map(feed.time_of, filter(_is_going, rows)):
            if time is not None and time >= floor:
                top = min(top, time - MINUTE)
        oldest = next(filter(None, map(feed.time_of, reversed(rows))), FOREVER)
        if paused:
            if oldest < paused.top or paginator.finished:
                paginator, paused = NextPagePaginator(paused.query), None
        elif oldest < floor:
            break
        elif not paginator.finished and "cursor=" in paginator.current_value:
            book.note(owner, Paused(floor, top, paginator.current_value))
    book.note(owner, None)
    feed.cover(floor, top)


def _is_going(row: Any) -> bool:
    status = getattr(row, "status", None)
    if status == "created" and isinstance(row.pipeline, dict):
        status = row.pipeline.get("status")  # it may be waiting behind a manual job
    return isinstance(status, str) and status not in _AT_REST
