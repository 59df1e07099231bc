"""Lists and creates a project's events and properties, with the schema calls of the OpenAPI."""

from __future__ import annotations

from itertools import count

import msgspec

from ..._common.options import Values
from ..openapi import OpenApi

_PATH = "/horizon/v1/schema"
_PAGE_SIZE = 1000
_CREATE_PATIENCE_MS = 120_000
# The OpenAPI has finer names than the five types that a record's values can have.
_SAME_TYPES = {
    **dict.fromkeys(("INT", "BIGINT", "DECIMAL"), "NUMBER"),
    **dict.fromkeys(("DATE", "TIMESTAMP"), "DATETIME"),
}


class Defined(msgspec.Struct):
    """An event or a property as the server defines it. An event has no type."""

    name: str
    display_name: str
    type: str = ""


class _Event(msgspec.Struct):
    original_name: str
    display_name: str = ""


class _EventPage(msgspec.Struct):
    schemas: list[_Event] = []
    has_next: bool = False


class _DataType(msgspec.Struct):
    type: str


class _Field(msgspec.Struct):
    name: str
    data_type: _DataType
    display_name: str = ""


class _FieldList(msgspec.Struct):
    fields: list[_Field] = []


class ServerSchema:
    """The definitions of one project. The OpenAPI has no call that deletes a definition."""

    def __init__(self, api: OpenApi, project: str) -> None:
        self._api, self._project = api, project

    def events(self) -> dict[str, Defined]:
        """Return the project's events, by their names in lower case."""
        found: dict[str, Defined] = {}
        for number in count():
            body = {"physical_schema_name": "events", "page": number, "page_size": _PAGE_SIZE}
            page, before = self._list("/event/list", body, _EventPage), len(found)
            for each in page.schemas:
                found[each.original_name.lower()] = Defined(each.original_name, each.display_name)
            if not page.has_next:
                break
            if len(found) == before:
                raise self._api.unreadable(f"{_PATH}/event/list", "a page with no new event")
        return found

    def properties(self, schema: str) -> dict[str, Defined]:
        """Return the properties of a table or an event, by their names in lower case.

        `schema` is a table's name, or has the form `events.Paid` for an event.
        """
        path = "/event/field/list" if schema.startswith("events.") else "/field/list"
        found = {}
        for each in self._list(path, {"schema_name": schema}, _FieldList).fields:
            kind = _SAME_TYPES.get(each.data_type.type, each.data_type.type)
            found[each.name.lower()] = Defined(each.name, each.display_name, kind)
        return found

    def create_events(self, events: list[Defined]) -> None:
        """Define new events."""
        schemas = [{"original_name": e.name, "display_name": e.display_name} for e in events]
        self._create("/event/create", {"physical_schema_name": "events", "schemas": schemas})

    def create_properties(self, schema: str, properties: list[Defined]) -> None:
        """Define new properties of a table, or attach existing properties to an event."""
        fields = [
            {
                "name": each.name,
                "display_name": each.display_name,
                "data_type": {"type": each.type},
                "data_mapping": {"source_type": "MAIN_TABLE_COLUMN"},
            }
            for each in properties
        ]
        body = {"fields": [{"schema_name": schema, "field": each} for each in fields]}
        self._create("/field/batch-create", body)

    def _list[T](self, path: str, body: Values, kind: type[T]) -> T:
        if answers := self._api.call(self._project, _PATH + path, body, kind):
            return answers[0]
        raise self._api.unreadable(_PATH + path, "a reply without data")

    def _create(self, path: str, body: Values) -> None:
        self._api.call(self._project, _PATH + path, body, object, once_for_ms=_CREATE_PATIENCE_MS)
