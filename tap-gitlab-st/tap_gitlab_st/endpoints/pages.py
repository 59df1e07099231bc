"""Turns an endpoint's reply into records."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .._common.errors import ConfigError, RunError
from .._common.http import Reply
from .._common.options import Values
from ..codec import decode, decode_lines, encode
from ..config.declared import Endpoint
from ..gitlab.redaction import SECRET_FIELDS, may_hold_secret, redact
from .extractor import RowExtractor
from .paths import find, steps_of
from .types import MisfitError, Type, parse_type


@dataclass(frozen=True, slots=True)
class Page:
    """The records of one reply, and the cursor of the next page.

    `size` is the number of rows that the server sent. In text format, one record holds them all.
    """

    records: list[Values]
    size: int
    cursor: Any


class PageParser:
    """Turns replies into pages, as an endpoint's `format`, `schema` and paths say."""

    def __init__(
        self, endpoint: Endpoint, cursor_source: str | None, owner_field: str | None
    ) -> None:
        """Prepare the parser.

        `owner_field`, such as `project_id`, is added to each row if given.
        """
        self._owner_field = owner_field
        self._multi_lines = endpoint.enable_multi_lines
        shaped = endpoint.schema or endpoint.json_field or endpoint.content_field
        self._is_text = not shaped and endpoint.format != "json"
        self._extractor = RowExtractor(endpoint)
        fields = _fields(endpoint.schema) if endpoint.schema is not None else None
        self.type: Type | None = None
        if typed := {"content": "string"} if self._is_text else fields:
            owner = {owner_field: typed.get(owner_field, "bigint")} if owner_field else {}
            self.type = parse_type(typed | owner, "schema.fields")
        paths = self._extractor.paths
        if fields and paths and (odd := (fields.keys() ^ paths.keys()) - {owner_field}):
            raise ConfigError(
                f"'{min(odd)}' must be in both 'schema.fields' and 'json_field', or neither."
            )
        sources = [str(steps[-1]) for steps in self._extractor.paths.values() if steps]
        self._secrets = SECRET_FIELDS.difference([*_names(fields), *sources] if fields else ())
        self._variables = "variables" in urlsplit(endpoint.url).path.split("/")
        self._cursor_header = None if (cursor_source or "$").startswith("$") else cursor_source
        self._cursor_path = cursor_source and steps_of("cursor_response_field", cursor_source)

    def read(self, reply: Reply, owner_id: int | None = None) -> Page:
        """Parse one reply. `owner_id` is the project or group whose list it belongs to, if any."""
        if self._is_text:
            page = self._read_text(reply)
            self._add_owner(page.records, owner_id)
            return page
        body = reply.as_utf8().removeprefix(b"\xef\xbb\xbf")
        if self._multi_lines or reply.status_code == 204:  # noqa: PLR2004
            documents = decode_lines(body)
        else:
            documents = [decode(body)]
        cursor = self._cursor(reply, documents)
        self._redact(body, documents)
        try:
            rows = [row for document in documents for row in self._extractor.rows(document)]
            self._add_owner(rows, owner_id)
            records = list(self._typed(rows, self.type)) if self.type else rows
            return Page(records, len(rows), cursor)
        except RunError as error:
            raise RunError(f"{reply.url}: {error}") from None

    def _add_owner(self, rows: list[Values], owner_id: int | None) -> None:
        """Add the owner's id to each row that lacks it.

        A subgroup's epic keeps its own `group_id`.
        """
        if field := self._owner_field:
            for row in rows:
                if row.get(field) is None:
                    row[field] = owner_id

    def _typed(self, rows: list[Values], row_type: Type) -> Iterator[Values]:
        convert = row_type.convert
        for number, row in enumerate(rows, 1):
            try:
                yield convert(row)
            except MisfitError as error:
                key = f" (id {row['id']})" if isinstance(row.get("id"), int) else ""
                raise RunError(
                    f"in row {number}{key}, {error}. Change its type in 'schema.fields'."
                ) from None

    def _read_text(self, reply: Reply) -> Page:
        """Return the reply as a record with the single field `content`, or one for each line."""
        parts = [reply.as_utf8()]
        if self._multi_lines:
            parts = [line for line in parts[0].splitlines() if line.strip()]
        records, size, cursor = [], 0, self._cursor(reply, [])
        for part in parts:
            content, documents = part, []
            with suppress(ValueError, ArithmeticError):  # text need not be JSON
                documents = decode_lines(part)
            cursor = self._cursor(reply, documents) or cursor
            if self._redact(part, documents):
                content = b"\n".join(map(encode, documents))
            counts = [len(each) if isinstance(each, list) else 1 for each in documents]
            size += sum(counts) if documents else bool(part.strip())
            records.append({"content": content.decode("utf-8-sig", errors="replace")})
        return Page(records, size, cursor)

    def _redact(self, body: bytes, documents: list[Any]) -> bool:
        return may_hold_secret(body) and redact(documents, self._secrets, variables=self._variables)

    def _cursor(self, reply: Reply, documents: list[Any]) -> Any:
        if self._cursor_header and self._cursor_header in reply.headers:
            return reply.headers[self._cursor_header]
        found = find(self._cursor_path, documents[-1]) if self._cursor_path and documents else []
        return found[-1] if found else None


def _fields(schema: Values) -> Values:
    for name in schema.keys() - {"fields"}:
        raise ConfigError(
            f"'schema.{name}' is not supported. Write "
            '{"fields": {"id": "int"}} as the schema.'
        )
    fields = schema.get("fields")
    if not fields or not isinstance(fields, dict):
        raise ConfigError("'schema.fields' must be an object of field names and types.")
    return fields


def _names(written: Any) -> Iterator[str]:
    """Yield every field name in a schema, at any depth."""
    if isinstance(written, dict):
        yield from written
        written = list(written.values())
    if isinstance(written, list):
        for item in written:
            yield from _names(item)
