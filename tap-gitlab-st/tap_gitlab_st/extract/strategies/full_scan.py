"""Reads a single object, or a list from one end to the other."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._common.http import Reply
from ...gitlab.paginators import NextPagePaginator, PageNumberPaginator, header_number
from ...instants import ALL_TIME, EPOCH, FOREVER, Span, iso
from ...tasks import gather_limited
from ..partition import PAGE_SIZE, Params, Partition

Page = tuple[Reply, list[Any]]

_MOST_PASSES = 6


async def read_single(partition: Partition) -> None:
    """Read a reply that has no pages."""
    query = "&".join(f"{name}={value}" for name, value in partition.resource.params.items())
    await partition.emit((await partition.get(query))[1])


async def read_by_keyset(partition: Partition) -> None:
    """Follow GitLab's cursor, which no edit or deletion can disturb."""
    paginator = NextPagePaginator(partition.query({"pagination": "keyset"}))
    while not paginator.finished:
        reply, rows = await partition.get(paginator.current_value)
        paginator.turn(reply, len(rows))
        await partition.emit(rows)


async def read_at_once(partition: Partition) -> None:
    """Fetch all pages side by side. No stream uses this, as a deletion meanwhile can hide a row."""

    async def read_page(number: int) -> None:
        partition.stop_if_full()
        await partition.emit((await partition.get(partition.query({"page": number})))[1])

    first = reply, rows = await partition.get(partition.query({"page": 1}))
    if pages := header_number(reply, "X-Total-Pages"):
        await partition.emit(rows)
        await gather_limited(map(read_page, range(2, pages + 1)), partition.extraction.concurrency)
    else:
        await NumberedPages(partition, {}, ALL_TIME).read_in_id_order(first)


async def read(partition: Partition) -> None:
    """Read the whole list, or everything since the bookmark if the list has a filter for that."""
    low, param = partition.spans[0][0] if partition.spans else EPOCH, partition.resource.since_param
    pages = NumberedPages(partition, {param: iso(low)} if param and low else {}, (low, FOREVER))
    await (pages.read_in_id_order() if partition.resource.by_id else pages.read_in_any_order())


class Position(NamedTuple):
    """The next page of a list in id order, and the direction in which the list is being read."""

    page: int = 1
    is_backward: bool = False


class NumberedPages:
    """Reads a list by page number without losing a row, and then counts `span` as read.

    A deletion moves the later rows toward the front. So only a pass from the last page to the
    first is sure to meet every row.
    """

    def __init__(self, partition: Partition, params: Params, span: Span) -> None:
        self._partition, self._params, self._span = partition, params, span
        self._seen: set[Any] = set()
        self._in_this_pass: set[Any] = set()
        self._pages_overlap = False
        self._total: int | None = None

    async def read_in_id_order(
        self,
        first: Page | None = None,
        start: Position | None = None,
        on_page: Callable[[Position], None] = lambda _: None,
    ) -> None:
        """Find the last page, and read back from there. New rows are only added at the end.

        `first` is page 1, if it has been fetched already. `on_page` is told each position from
        which a later run could `start`.
        """
        page, is_backward = start or Position()
        if not is_backward:
            page = await self._forward(page, first, on_page, stops_at_count=True)
        await self._backward(page, on_page)
        await self._finish(may_judge=not start)

    async def read_in_any_order(self) -> None:
        """Read the pages forward and backward until a pass brings no new row.

        This suits a list that is not in id order, where a new row can appear on any page.
        """
        for round_number in range(_MOST_PASSES // 2):
            before = len(self._seen)
            page = await self._forward(1, None, lambda _: None, stops_at_count=False)
            if not page or (round_number and len(self._seen) == before):
                break
            before = len(self._seen)
            await self._backward(page, lambda _: None)
            if len(self._seen) == before:
                break
        await self._finish(may_judge=True)

    async def _forward(
        self,
        start: int,
        first: Page | None,
        on_page: Callable[[Position], None],
        *,
        stops_at_count: bool,
    ) -> int:
        """Read toward the end, and return the page with which the backward pass must begin."""
        self._in_this_pass = set()
        paginator = PageNumberPaginator(start, PAGE_SIZE, self._partition.resource.quirks)
        while True:
            reply, size = await self._read(paginator.current_value, first)
            paginator.turn(reply, size)
            first = None
            if paginator.finished:
                return paginator.current_value - 1
            if stops_at_count and (last := header_number(reply, "X-Total-Pages")):
                return last
            on_page(Position(paginator.current_value))

    async def _backward(self, start: int, on_page: Callable[[Position], None]) -> None:
        self._in_this_pass = set()
        for page in range(start, 0, -1):
            on_page(Position(page, is_backward=True))
            await self._read(page)

    async def _read(self, number: int, page: Page | None = None) -> tuple[Reply, int]:
        """Fetch a page, unless it is given, and emit its new rows. Return its reply and size."""
        partition = self._partition
        reply, rows = page or await partition.get(partition.query({**self._params, "page": number}))
        by_key = {partition.identity(row): row for row in rows}
        self._pages_overlap |= not self._in_this_pass.isdisjoint(by_key)
        self._in_this_pass.update(by_key)
        self._total = header_number(reply, "X-Total")
        new = [row for key, row in by_key.items() if key not in self._seen]
        self._seen.update(by_key)
        await partition.emit(new, within=self._span)
        return reply, len(rows)

    async def _finish(self, *, may_judge: bool) -> None:
        """Count the span as read. With `may_judge`, report a skip if rows are clearly missing."""
        # If GitLab's order has ties, its pages can overlap in the same way on every pass.
        found, total = len(self._seen), self._total or 0
        if may_judge and self._pages_overlap and found < total:
            reason = f"only some rows, as GitLab's pages overlap and gave {found} of {total}"
            self._partition.skip(reason, self._span)
        if self._partition.spans:
            await self._partition.emit(covers=self._span)
