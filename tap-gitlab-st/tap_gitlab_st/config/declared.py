"""Every setting of the tap, declared once."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._common import secrets
from .._common.errors import ConfigError, meltano_hint, under_meltano
from .._common.http import RetryPolicy
from .._common.options import (
    ARRAY,
    BOOLEAN,
    NAMES,
    OBJECT,
    SPACED_NAMES,
    TEXT,
    URL,
    Kind,
    Values,
    as_text,
    choice,
    integer,
    option,
    options_of,
)
from .._common.outcome import Reporting
from ..instants import parse_datetime

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _token(value: Any) -> str:
    token = as_text(value).strip()
    secrets.hide(token)
    if not re.fullmatch(r"[!-~]+", token):
        raise ValueError
    return token


def _without_empty_values(value: Any) -> Values:
    values: Values = OBJECT.parse(value)
    for name, item in values.items():
        # Meltano takes a placeholder such as `${page}` for an environment variable, and replaces it
        # with empty text. So empty text is refused under Meltano, and valid elsewhere.
        if item is None or (item == "" and under_meltano()):
            raise ConfigError(f"'{name}' is empty. Give it a value or remove it.{meltano_hint()}")
    return values


def _headers(value: Any) -> dict[str, str]:
    headers = {name: as_text(item).strip() for name, item in _without_empty_values(value).items()}
    secrets.hide_headers(headers)
    for name, text in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not (text.isascii() and text.isprintable()):
            raise ValueError
    return headers


def _params(value: Any) -> dict[str, list[str]]:
    params = {
        name: [as_text(each) for each in (item if isinstance(item, list) else [item])]
        for name, item in _without_empty_values(value).items()
    }
    secrets.hide_named(params)
    return params


def _body(value: Any) -> str:
    is_json = isinstance(value, dict | list)
    body = str(TEXT.parse(json.dumps(value, ensure_ascii=False) if is_json else value))
    secrets.hide_in_url(f"?{body}")
    with suppress(ValueError, RecursionError):
        json.loads(body, object_hook=secrets.hide_named)
    return body


def _start_date(value: Any) -> str:
    return parse_datetime(as_text(value)).isoformat()


_TOKEN = Kind(("string",), "a token with no spaces or line breaks inside", _token)


@dataclass(frozen=True, kw_only=True)
class Connection(RetryPolicy):
    """The credentials and connection settings for a server. An endpoint may have its own."""

    access_token: str | None = option(
        _TOKEN,
        "A GitLab token with the `read_api` scope. It is sent only to the configured host.",
        secret=True,
        aliases=("private_token",),
    )
    oauth_token: str | None = option(
        _TOKEN,
        "An OAuth token, which is sent as `Authorization: Bearer` instead of `access_token`.",
        secret=True,
    )
    headers: dict[str, str] | None = option(
        Kind(("object",), "an object of header names and one-line ASCII values", _headers),
        "Extra request headers. A `PRIVATE-TOKEN` header here replaces `access_token`.",
        secret=True,
    )

    def all_headers(self) -> dict[str, str]:
        """Return the token's header and the extra headers, under lower-case names."""
        token = {"private-token": self.access_token} if self.access_token else {}
        if self.oauth_token:
            token = {"authorization": f"Bearer {self.oauth_token}"}
        return token | {name.lower(): value for name, value in (self.headers or {}).items()}


@dataclass(frozen=True, kw_only=True)
class RunOptions(Reporting):
    """Settings for the run as a whole."""

    max_concurrency: int = option(integer(1, 256), "The most requests that are sent at once.", 8)
    emit_activate_version_messages: bool = option(
        BOOLEAN,
        "After a stream is read whole, tell the loader to delete the rows that did not come.",
        default=False,
    )
    endpoints: Sequence[Values] = option(
        ARRAY, "Several endpoints, each an object of endpoint settings.", (), secret=True
    )


@dataclass(frozen=True, kw_only=True)
class BuiltInOptions:
    """Settings for the built-in streams."""

    api_url: str = option(URL, "GitLab's address, with or without `/api/v4`.", "https://gitlab.com")
    groups: Sequence[str] = option(
        NAMES, "Group paths, ids or web URLs. Subgroups and archived projects are included.", ()
    )
    projects: Sequence[str] = option(NAMES, "Project paths, ids or web URLs.", ())
    exclude_projects: Sequence[str] = option(
        NAMES, "Projects to leave out: paths, ids or globs.", ()
    )
    reset_projects: Sequence[str] = option(
        NAMES, "Projects whose history this run reads again: paths, ids or globs.", ()
    )
    start_date: str | None = option(
        Kind(("string",), "a date, year first: 2024-03-26 or 2024-03-26T08:00:00Z", _start_date),
        "The date from which incremental streams are read, in UTC unless it has an offset. "
        "By default, all history is read.",
    )
    streams: Sequence[str] = option(
        NAMES,
        "The streams to read: their names, or the sets `default`, `analytics`, `all` and `none`. "
        "Without it, the set `default` is read.",
        (),
    )
    refresh_hours: int = option(
        integer(0),
        "The most hours for which a list that shows no sign of change may go unread. "
        "0 reads every list on every run.",
        24,
    )
    lookback_hours: int = option(
        integer(0),
        "About once a day, each list is read from this long before its bookmark. 0 turns that off.",
        36,
    )
    commit_stats: bool = option(
        BOOLEAN, "Fill `stats` in `commits`. GitLab is slow to count the lines.", default=False
    )
    bots: Sequence[str] = option(
        NAMES, "Usernames or globs to treat as bots, besides the well-known bots.", ()
    )
    production_environments: Sequence[str] = option(
        SPACED_NAMES,
        "Globs of environment names. If set, these and no others have the tier `production`.",
        (),
    )


@dataclass(frozen=True, kw_only=True)
class Paging:
    """Settings for paging an endpoint. They may be given inside `pageing` or beside it."""

    page_type: str | None = option(
        choice("PageNumber", "Cursor"),
        "`PageNumber` or `Cursor`. The default is `PageNumber`, unless a cursor setting is given.",
    )
    page_field: str = option(
        TEXT, "The name of the parameter or body field for the page number.", "page"
    )
    start_page_number: int = option(integer(0), "The first page number.", 1)
    total_page_size: int = option(integer(0), "The last page number to read; 0 means all.", 0)
    batch_size: int = option(
        integer(1),
        "The page size. It is sent as `per_page`, unless the request already has that.",
        100,
    )
    cursor_field: str | None = option(
        TEXT, "The name of the parameter or body field for the cursor."
    )
    cursor_response_field: str | None = option(
        TEXT, "Where the next cursor is: a JSONPath into the body, or a header's name."
    )
    cursor: str | None = option(TEXT, "The cursor to start from.")
    use_placeholder_replacement: bool = option(
        BOOLEAN, "Put the page or cursor into each `${field}` or `{{field}}`.", default=False
    )
    keep_page_param_as_http_param: bool = option(
        BOOLEAN, "Put the page or cursor into the query rather than the body.", default=False
    )


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Settings for one endpoint: its URL, its request, and how its replies become rows."""

    url: str = option(
        URL, "The URL to read. `{project_id}` or `{group_id}` in it stands for each one in scope."
    )
    stream_name: str | None = option(
        TEXT,
        "The stream's name. By default, it is the URL's last path segment that is not a number.",
        aliases=("plugin_output", "result_table_name"),
    )
    anonymous: bool = option(
        BOOLEAN, "Read this endpoint without a token, even if the top level has one.", default=False
    )
    method: str = option(choice("GET", "POST", "PUT", "PATCH", "DELETE"), "HTTP method.", "GET")
    params: dict[str, list[str]] | None = option(
        Kind(("object",), "an object of text, numbers, booleans or lists of them", _params),
        "Query parameters. A list sends the parameter once for each value.",
    )
    body: str | None = option(
        Kind(("string", "object"), "text or an object", _body),
        "The request body, sent as JSON unless `headers` gives a `Content-Type`.",
    )
    keep_params_as_form: bool = option(BOOLEAN, "Send `params` as a form body.", default=False)
    format: str | None = option(
        choice("text", "json"),
        "`text` or `json`. The default is `text`, unless `schema`, `content_field` or "
        "`json_field` is set.",
    )
    schema: Values | None = option(OBJECT, '`{"fields": {name: type}}`: the fields to keep.')
    content_field: str | None = option(TEXT, "A JSONPath that selects the rows.")
    json_field: Values | None = option(OBJECT, "A JSONPath for each output field.")
    json_filed_missed_return_null: bool = option(
        BOOLEAN, "A `json_field` path that finds nothing gives null, not an error.", default=False
    )
    enable_multi_lines: bool = option(
        BOOLEAN, "Read each line of a reply as a separate document.", default=False
    )
    primary_keys: Sequence[str] | None = option(
        NAMES, "The fields that identify a row. The default is `id`, if the rows have it."
    )
    replication_key: str | None = option(TEXT, "The field to bookmark, such as `updated_at`.")
    bookmark_param: str | None = option(
        TEXT, "The parameter that takes the bookmark, such as `updated_after`."
    )
    pageing: Values | None = option(OBJECT, "An object of paging settings.")
    follow_next_page: bool = option(
        BOOLEAN, "With no paging setting, follow GitLab's next-page headers.", default=True
    )
    poll_interval_millis: int | None = option(
        integer(0), "Accepted from SeaTunnel jobs, and ignored. The tap does not poll."
    )
    parallelism: int | None = option(
        integer(1), "Accepted from SeaTunnel jobs, and ignored. Use `max_concurrency`."
    )


PAGING_OPTIONS = options_of(Paging)
ENDPOINT_OPTIONS = options_of(Connection, Endpoint, Paging)
OPTIONS = options_of(Connection, RunOptions, BuiltInOptions, Endpoint, Paging)
