"""The ways to find a list's next page, as singer-sdk paginators."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, override
from urllib.parse import parse_qsl, urlencode, urlsplit

from requests import Response
from singer_sdk.pagination import BaseAPIPaginator

from .._common.errors import RunError
from .._common.http import Reply
from .._common.options import as_text
from .quirks import NO_QUIRKS, Quirks

_EMPTY_PAGES_PAST_COUNT = 5
_MOST_EMPTY_PAGES = 1000


def announces_next(reply: Response) -> bool | None:
    """Return whether GitLab's headers announce another page, or None without such headers."""
    if reply.headers.get("X-Next-Page", "").strip():
        return True
    if "Link" in reply.headers:
        return "next" in reply.links
    return False if "X-Next-Page" in reply.headers else None


def header_number(reply: Response, name: str) -> int | None:
    """Return the number in a header such as `X-Total`, or None if the reply lacks it."""
    value = reply.headers.get(name, "")
    return int(value) if value.isdecimal() else None


def with_params(query: str, params: Iterable[tuple[str, Any]]) -> str:
    """Return the query string with these parameters added or replaced."""
    new = dict(params)
    kept = [pair for pair in parse_qsl(query, keep_blank_values=True) if pair[0] not in new]
    return urlencode([*kept, *new.items()])


def _link_query(reply: Response) -> str | None:
    """Return the next link's query. Its host is ignored, so the access token never goes there."""
    url = reply.links.get("next", {}).get("url", "")
    return url.partition("?")[2] or None


class Paginator[Token](BaseAPIPaginator[Token]):
    """A paginator that knows where GitLab's lists end, and fails if the pages repeat."""

    def __init__(self, start: Token, quirks: Quirks = NO_QUIRKS) -> None:
        super().__init__(start)
        self._quirks = quirks
        self.cut_short = False
        """Whether the configured last page ended the list, which may have more."""
        self.may_be_past_end = False
        """Whether the page before this one had fewer rows than were asked for."""
        self._rows = 0
        self._empty_pages = 0
        self._tokens = {start}
        self._bodies: set[int] = set()

    def turn(self, reply: Reply, rows: int) -> None:
        """Move past a page that held this many rows."""
        self.admit(reply, rows)
        self.advance(reply)

    def admit(self, reply: Reply, rows: int) -> None:
        """Count a page's rows, and fail if the page shows that paging makes no progress."""
        self._rows = rows
        self._empty_pages = 0 if rows else self._empty_pages + 1
        if rows:
            if reply.digest in self._bodies:
                raise _stuck(reply, "returned the same page again")
            self._bodies.add(reply.digest)
        if self._empty_pages > _MOST_EMPTY_PAGES:
            raise _stuck(reply, f"returned {_MOST_EMPTY_PAGES} empty pages in a row")

    @override
    def continue_if_empty(self, response: Response) -> bool:
        return not self._quirks.ends_when_empty

    @override
    def has_more(self, response: Response) -> bool:
        """Return whether there may be another page.

        GitLab cuts a list into pages first, and then removes the rows that the token may not see.
        So in most lists, more rows can follow an empty page.
        """
        return bool(self._rows) or self.continue_if_empty(response)

    @override
    def get_next(self, response: Response) -> Token | None:
        """Return the next page's token, and fail if that page has been read before."""
        token = self._next(response)
        if token is not None:
            if token in self._tokens:
                raise _stuck(response, "leads back to a page that was already read")
            self._tokens.add(token)
        return token

    @abstractmethod
    def _next(self, reply: Response) -> Token | None: ...

    def _past_the_count(self, reply: Response) -> bool:
        """Return whether GitLab has stopped counting, so its headers end the list too early."""
        page, size = header_number(reply, "X-Page"), header_number(reply, "X-Per-Page")
        return (
            self._quirks.most_counted is not None
            and (page or 0) * (size or 0) >= self._quirks.most_counted
            and "X-Total" not in reply.headers
            and self._empty_pages < _EMPTY_PAGES_PAST_COUNT
        )


class NextPagePaginator(Paginator[str]):
    """Follows GitLab's next-page headers, for offset or keyset paging.

    `current_value` is the whole query string of the page to fetch.
    """

    @override
    def _next(self, reply: Response) -> str | None:
        if query := _link_query(reply):
            return query
        page = header_number(reply, "X-Next-Page")
        if not page and self._past_the_count(reply):
            page = int(reply.headers["X-Page"]) + 1
        return with_params(urlsplit(reply.url).query, [("page", page)]) if page else None


class PageNumberPaginator(Paginator[int]):
    """Counts pages up until GitLab's headers end the list or, without headers, a page is short.

    A server may give fewer rows than `size` asks for. So a page is short only if an earlier page
    had more rows. With a `last` page number, only an empty page is short.
    """

    def __init__(self, start: int, size: int, quirks: Quirks, last: int = 0) -> None:
        super().__init__(start, quirks)
        self._size, self._last = size, last
        self._most_rows = 0

    @override
    def _next(self, reply: Response) -> int | None:
        more = announces_next(reply)
        self._most_rows = max(self._most_rows, self._rows)
        self.may_be_past_end = False
        if more is None:
            more = self._rows >= (1 if self._last else self._size)
            # A short page that is the longest so far may only show the server's own page size, so
            # the next page is tried. A page of one row is the exception, because the reply may be a
            # single object and not a list.
            self.may_be_past_end = not more and self._rows == self._most_rows > 1
        if not (more or self.may_be_past_end or self._past_the_count(reply)):
            return None
        self.cut_short = self.current_value == self._last > 0
        return None if self.cut_short else self.current_value + 1


class CursorPaginator(Paginator[str | None]):
    """Follows cursors from the reply's headers, or from `found`, which the caller sets per page."""

    def __init__(self, start: str | None, field: str, quirks: Quirks, *, named: bool) -> None:
        super().__init__(start, quirks)
        self.found: Any = None
        self._field = field
        self._named_source = named

    @override
    def _next(self, reply: Response) -> str | None:
        cursor = self._from_body() if self._named_source else self._from_headers(reply)
        return cursor if cursor and cursor != self.current_value else None

    def _from_body(self) -> str | None:
        try:
            return None if self.found is None or self.found is False else as_text(self.found)
        except TypeError:
            raise RunError("'cursor_response_field' must point at text or a number.") from None

    def _from_headers(self, reply: Response) -> str | None:
        linked = dict(parse_qsl(_link_query(reply) or ""))
        cursor = (
            reply.headers.get("X-Next-Page")
            or reply.headers.get("X-Next-Cursor")
            or linked.get(self._field)
        )
        if linked and not cursor:
            raise RunError(
                f"The next link of {reply.url} has no '{self._field}'. "
                f"Set 'cursor_field' to one of: {', '.join(linked)}."
            )
        return cursor


def _stuck(reply: Response, how: str) -> RunError:
    return RunError(
        f"Paging makes no progress: {reply.url} {how}. "
        "Check that 'page_field' or 'cursor_field' is a name that this endpoint reads."
    )
