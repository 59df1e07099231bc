"""Builds an endpoint's requests, and puts the page number or cursor into each."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, urlencode, urlsplit

from .._common.errors import ConfigError, meltano_hint
from ..codec import decode, encode
from ..config.declared import Paging
from ..config.settings import EndpointSettings
from ..gitlab.client import Request

Pairs = list[tuple[str, str]]
PageToken = int | str | None
"""A page number or a cursor. It is None for the first page of a list that uses cursors."""

_FORM = "application/x-www-form-urlencoded"
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'


class Template:
    """An endpoint's request, from which the request for any page can be made."""

    def __init__(self, settings: EndpointSettings) -> None:
        endpoint = self._endpoint = settings.endpoint
        self._connection = settings.connection
        self._url, _, query = endpoint.url.partition("#")[0].partition("?")
        self._headers = settings.connection.all_headers()
        self._body = endpoint.body
        params = [(name, v) for name, values in (endpoint.params or {}).items() for v in values]
        in_url = parse_qsl(query, keep_blank_values=True)
        self._query = [pair for pair in in_url if pair[0] not in (endpoint.params or {})]
        self._form: Pairs | None = None
        if endpoint.keep_params_as_form:
            self._form, self._body = _form_of(self._body) + params, None
        else:
            self._query += params
            if self._body and _FORM in self._headers.get("content-type", ""):
                self._form, self._body = _form_of(self._body), None

        self.paging = settings.paging
        self._options = settings.paging or Paging()
        by_cursor = self._options.page_type == "Cursor"
        self.field = str(self._options.cursor_field if by_cursor else self._options.page_field)
        name = re.escape(self.field)
        self._placeholder = re.compile(rf"\$\{{\s*{name}\s*\}}|\{{\{{\s*{name}\s*\}}\}}")
        if self.paging is None and self._has_placeholder():
            self.paging = self._options = Paging(use_placeholder_replacement=True)
        if self.paging and not by_cursor and self.value_of("per_page") is None:
            self._query.append(("per_page", str(self.paging.batch_size)))
        self._check()

    def value_of(self, name: str) -> str | None:
        """Return the value that the request gives a parameter in its query, form or JSON body."""
        body = _json_body(self._body)
        in_body = (
            [(key, str(value)) for key, value in body.items()] if isinstance(body, dict) else []
        )
        return dict([*self._query, *(self._form or ()), *in_body]).get(name)

    def request(self, page_token: PageToken = None, extra: Pairs | None = None) -> Request:
        """Return the request for one page. `extra` parameters replace any with the same name."""
        filling = _Filling(self.field, page_token, self._placeholder, self._options)
        url, query, form, headers, body = (
            self._url,
            self._query,
            self._form,
            self._headers,
            self._body,
        )
        in_query = self._options.keep_page_param_as_http_param
        if self.paging:
            url = filling.text(url, lambda text: quote(text, safe=""))
            headers = dict(filling.pairs(list(headers.items()), as_headers=True))
            if form is not None:
                form = filling.pairs([p for p in form if not (in_query and p[0] == self.field)])
            if body is not None:
                body = filling.body(body, is_json="json" in headers.get("content-type", "json"))
            query = filling.pairs(query)
            if page_token is not None and (in_query or not filling.is_filled_in):
                extra = [*(extra or ()), (self.field, str(page_token))]
        query = [pair for pair in query if pair[0] not in dict(extra or ())] + (extra or [])
        if form is not None:
            form = [pair for pair in form if pair[0] not in dict(extra or ())]
            body, headers = urlencode(form), headers | {"content-type": _FORM}
        elif body is not None:
            headers = {"content-type": "application/json"} | headers
        data = None if body is None else body.encode()
        return Request(
            url, urlencode(query), headers, self._connection, self._endpoint.method, data
        )

    def _has_placeholder(self) -> bool:
        values = [value for _, value in [*self._query, *(self._form or ()), *self._headers.items()]]
        return any(map(self._placeholder.search, [self._url, self._body or "", *values]))

    def _check(self) -> None:
        """Refuse a request that could not be sent as the user means it."""
        if self._placeholder.search(urlsplit(self._url).netloc):
            raise ConfigError("'url' cannot have a placeholder in its host.")
        sample = self.request(1)
        content_type = self._headers.get("content-type", "")
        if content_type.lower().startswith("multipart/") and not _is_multipart(sample):
            raise ConfigError(
                f"'headers' asks for {content_type.partition(';')[0]}, which this tap does not "
                "build. Remove that header to send JSON, or also set 'keep_params_as_form' to "
                "send a URL-encoded form."
            )
        if self.paging and not self.paging.use_placeholder_replacement:
            texts = [sample.url, *dict(parse_qsl(sample.query)).values(), *sample.headers.values()]
            if any(map(self._placeholder.search, [*texts, (sample.body or b"").decode()])):
                raise ConfigError(
                    f"The request has a placeholder for '{self.field}'. "
                    "Set 'use_placeholder_replacement' to true."
                )
        is_json = "json" in sample.headers.get("content-type", "")
        body = (sample.body or b"").decode()
        if is_json and body.startswith(("{", "[")) and _json_body(body) is None:
            raise ConfigError(f"'body' is not valid JSON.{meltano_hint()}")


class _Filling:
    """Puts a page number or cursor into the parts of a request.

    `is_filled_in` says whether any part has taken it. If none has, the caller adds it to the query.
    """

    def __init__(
        self, field: str, page_token: PageToken, placeholder: re.Pattern[str], how: Paging
    ) -> None:
        self.is_filled_in = False
        self._field, self._page_token = field, page_token
        self._placeholder, self._how = placeholder, how
        self._text = "" if page_token is None else str(page_token)

    def text(self, text: str, escape: Callable[[str], str]) -> str:
        if not self._how.use_placeholder_replacement:
            return text
        filled, count = self._placeholder.subn(lambda _: escape(self._text), text)
        self.is_filled_in |= count > 0
        return filled

    def pairs(self, pairs: Pairs, *, as_headers: bool = False) -> Pairs:
        escape: Callable[[str], str] = _for_header if as_headers else str
        field = self._field.lower() if as_headers else self._field
        filled = []
        for name, value in pairs:
            if self._page_token is None and self._placeholder.fullmatch(value):
                continue  # there is no cursor yet
            if name == field and self._takes_whole(value):
                self.is_filled_in = True
                filled.append((name, escape(self._text)))
            else:
                filled.append((name, self.text(value, escape)))
        return filled

    def _takes_whole(self, value: str) -> bool:
        """Return whether the page number or cursor must replace a parameter's whole value.

        That is so for a fixed value such as `page=1`, which would fetch the same page for ever.
        """
        by_placeholder = self._how.use_placeholder_replacement and self._placeholder.search(value)
        return self._page_token is not None and not by_placeholder

    def body(self, body: str, *, is_json: bool) -> str:
        if self._how.use_placeholder_replacement and self._placeholder.search(body):
            if not is_json:
                return self.text(body, quote_plus)
            self.is_filled_in = True
            return re.sub(f"{_JSON_STRING}|{self._placeholder.pattern}", self._in_json, body)
        parsed = _json_body(body)
        if parsed is None or self._how.keep_page_param_as_http_param:
            return body
        return encode(self._by_key(parsed)).decode()

    def _in_json(self, found: re.Match[str]) -> str:
        if found[0].startswith('"'):
            return self.text(found[0], lambda text: encode(text).decode()[1:-1])
        return encode(self._page_token).decode()

    def _by_key(self, item: Any) -> Any:
        """Set every JSON field that has the paging field's name to the page number or cursor."""
        if isinstance(item, list):
            return [self._by_key(element) for element in item]
        if not isinstance(item, dict):
            return item
        filled = {key: self._by_key(value) for key, value in item.items()}
        if self._field in filled:
            old = filled[self._field]
            if self._page_token is not None:
                self.is_filled_in = True
                filled[self._field] = self._text if isinstance(old, str) else self._page_token
            elif isinstance(old, str) and self._placeholder.fullmatch(old):
                filled[self._field] = None
        return filled


def _is_multipart(request: Request) -> bool:
    """Whether the user has written out a multipart body, with the boundary that its header has."""
    boundary = request.headers.get("content-type", "").partition("boundary=")[2].strip('"')
    return bool(boundary) and f"--{boundary}".encode() in (request.body or b"")


def _for_header(text: str) -> str:
    """Percent-encode all but printable ASCII, so that a cursor cannot break a header's line."""
    return re.sub(r"[^ -~]+|^ ", lambda found: quote(found[0]), text)


def _json_body(body: str | None) -> Any:
    with suppress(ValueError, ArithmeticError, RecursionError):
        return decode(body or "")
    return None


def _form_of(body: str | None) -> Pairs:
    parsed = _json_body(body)
    if isinstance(parsed, dict):
        return [(k, v if isinstance(v, str) else encode(v).decode()) for k, v in parsed.items()]
    try:
        return parse_qsl(body or "", keep_blank_values=True, strict_parsing=True)
    except ValueError:
        raise ConfigError("'body' must be a JSON object or a=1&b=2 to be sent as a form.") from None
