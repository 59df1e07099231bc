"""Fetches the pages of one of an endpoint's lists, in order."""

from dataclasses import replace

from .._common.http import Reply
from .._common.logs import logger
from ..gitlab.client import Client
from ..gitlab.paginators import CursorPaginator, announces_next
from .pages import Page
from .reader import EndpointReader
from .template import Pairs

# Some servers refuse a page number past the end, where others give an empty page.
_PAST_THE_END = (400, 404)


class Pager:
    """Fetches a list page by page.

    At the end, `has_read_all` says whether the list was complete.
    """

    def __init__(
        self,
        reader: EndpointReader,
        client: Client,
        since: Pairs,
        fetched: dict[str, tuple[Reply, Page]],
    ) -> None:
        """Start at the first page.

        `since` has the query parameter for the bookmark. `fetched` has the pages that are already
        at hand, by their query.
        """
        self.has_read_all = False
        self._reader, self._client, self._since, self._fetched = reader, client, since, fetched
        self._paginator = reader.paginator()
        self._previous: Reply | None = None
        self._short_page: Page | None = None

    async def next_page(self) -> tuple[Reply, Page] | None:
        """Return the next page, or None at the end.

        A page's cursor is checked only in the following call, so that the page is written even
        if its cursor is wrong.
        """
        paginator = self._paginator
        if self._previous is not None and not self._advance(self._previous):
            return None
        request = self._reader.request(paginator, self._since)
        if paginator.may_be_past_end:
            request = replace(request, expected_statuses=_PAST_THE_END)
        sampled = self._fetched.pop(request.query, None)
        reply, page = sampled or await self._client.fetch(request, self._parse)
        if paginator.may_be_past_end and (not reply.ok or page == self._short_page):
            logger.warning(
                "'%s' is taken to end before page %s, because for that page the server gave %s.",
                self._reader.label,
                paginator.current_value,
                "the same rows again. If there are more, check 'page_field'"
                if reply.ok
                else reply.summary,
            )
            # An error status means that the list has ended. Repeated rows do not prove that,
            # because the server may be ignoring the page number and have more rows.
            self.has_read_all = not reply.ok
            return None
        paginator.admit(reply, page.size)
        if isinstance(paginator, CursorPaginator):
            paginator.found = page.cursor
        self._previous, self._short_page = reply, None if reply.is_large else page
        return reply, page

    def _parse(self, reply: Reply) -> Page:
        return self._reader.parse(reply) if reply.ok else Page([], 0, None)

    def _advance(self, reply: Reply) -> bool:
        """Move past a page, and return whether another follows."""
        reader, paginator = self._reader, self._paginator
        stays = ", so its bookmark stays where it was" if reader.endpoint.replication_key else ""
        if reader.is_single_page:
            self.has_read_all = not announces_next(reply)
            if not self.has_read_all:
                message = "'%s' has more pages than were read%s. Set 'pageing' to read them all."
                logger.warning(message, reader.label, stays)
            return False
        paginator.advance(reply)
        if paginator.cut_short:
            logger.info("'%s' was read up to 'total_page_size'%s.", reader.label, stays)
        self.has_read_all = paginator.finished and not paginator.cut_short
        return not paginator.finished
