"""The singer-sdk stream classes, which supply catalog entries, selection and stream maps."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, override

from singer_sdk import Stream, Tap
from singer_sdk.helpers._catalog import get_selected_schema
from singer_sdk.helpers.types import Context, Record
from singer_sdk.mapper import StreamMap
from singer_sdk.singerlib import Catalog, SelectionMask

from .._common.options import Values
from ..codec import encode_lines
from ..config.settings import EndpointSettings, Settings
from ..endpoint_scope import discover_schema
from ..endpoints.inference import without_untyped
from ..endpoints.per_owner import check_scope
from ..endpoints.reader import EndpointReader
from ..extract.definition import StreamDefinition
from ..streams import schema_of
from ..streams.conform import Conformer


class Runs(Protocol):
    """The methods of the tap with which a stream can start a run."""

    def sync_once(self) -> None:
        """Write all selected streams to stdout, unless that has been done."""

    def read(self, streams: Sequence[SdkStream]) -> Iterable[tuple[str, Values]]:
        """Yield the records of these streams."""


class SdkStream(Stream):
    """A stream that singer-sdk describes, but whose rows the tap reads and writes itself."""

    fields: Sequence[str] = ()
    """The selected top-level fields. It is empty for an endpoint, whose rows are decoded whole."""
    people: Sequence[str] = ()
    scalar_types: Mapping[str, Any] = frozendict()

    def __init__(self, tap: Tap, name: str, runs: Runs) -> None:
        super().__init__(tap, name=name)
        self._runs = runs

    @override
    def get_records(self, context: Context | None = None) -> Iterable[Record]:
        """Read only this stream, from the tap's state, and yield its records."""
        for name, record in self._runs.read([self]):
            # Stream maps may rename this stream, and may add copies of it.
            if name == self._tap.mapper.stream_maps[self.name][0].stream_alias:
                yield record

    @override
    def _sync_records(
        self, context: Context | None = None, *, write_messages: bool = True
    ) -> Generator[Record, Any, Any]:
        """Sync all streams together when singer-sdk asks for the first. Later calls do nothing."""
        self._runs.sync_once()
        yield from ()

    @property
    @override
    def stream_maps(self) -> list[StreamMap]:
        return self.maps_for(self.effective_schema)

    def maps_for(self, schema: Values) -> list[StreamMap]:
        """Return this stream's stream maps, built for the selected fields of this schema."""
        selected = without_untyped(get_selected_schema(self.name, schema, self.mask))
        self._tap.mapper.register_raw_stream_schema(self.name, selected, list(self.keys_of(schema)))
        return self._tap.mapper.stream_maps[self.name]

    def keys_of(self, schema: Values) -> Sequence[str]:  # noqa: ARG002
        """Return the names of the fields that make up the primary key."""
        return list(self.primary_keys)

    @cached_property
    def deselected(self) -> list[tuple[str, ...]]:
        """The paths of the deselected fields that must still be removed from each record.

        A built-in stream never decodes its deselected top-level fields, so only nested ones count.
        """
        mask = self.mask
        paths = [crumb[1::2] for crumb in mask if crumb and not mask[crumb] and mask[crumb[:-2]]]
        return [path for path in paths if len(path) > 1 or not self.fields]

    def encoded(self, rows: Sequence[Any]) -> bytes:
        """Return the rows as JSON lines."""
        return encode_lines(rows)


class BuiltInStream(SdkStream):
    """A built-in stream. Its schema is fixed, and it writes no field that the schema lacks."""

    def __init__(self, tap: Tap, definition: StreamDefinition, runs: Runs) -> None:
        super().__init__(tap, definition.name, runs)
        self.definition = definition
        self._schema = schema_of(definition.name)
        self._conform = Conformer(self.name, self._schema)
        self.scalar_types = self._conform.scalar_types
        parts = {k: v.get("items", v) for k, v in self._schema["properties"].items()}
        self.people = [k for k, v in parts.items() if "is_bot" in v.get("properties", ())]
        self.primary_keys = definition.primary_keys
        self.replication_key = definition.replication_key
        if definition.is_incremental:
            self.forced_replication_method = "INCREMENTAL"

    @cached_property
    @override
    def fields(self) -> Sequence[str]:  # type: ignore[override]
        own = self.schema["properties"]
        known = {*(self.effective_schema.get("properties") or own), *self.definition.primary_keys}
        return [name for name in own if name in known and self.mask["properties", name]]

    @override
    def encoded(self, rows: Sequence[Any]) -> bytes:
        return self._conform(rows)

    @cached_property
    @override
    def deselected(self) -> list[tuple[str, ...]]:
        return [*super().deselected, *self.definition.omitted]


class EndpointStream(SdkStream):
    """An endpoint's stream, whose schema is declared in the config or inferred from rows."""

    def __init__(
        self, tap: Tap, settings: Settings, endpoint: EndpointSettings, runs: Runs
    ) -> None:
        super().__init__(tap, endpoint.name, runs)
        self.reader = reader = EndpointReader(endpoint)
        self._settings = settings
        check_scope(self.name, reader.owner_kind, settings.built_in)
        self.catalog_schema: Values | None = None
        self.replication_key = reader.endpoint.replication_key

    @override
    def apply_catalog(self, catalog: Catalog) -> None:
        """Reuse a schema that discovery inferred, and keep the config's replication key."""
        super().apply_catalog(catalog)
        self.replication_key = self.reader.endpoint.replication_key
        self.catalog_schema = {"properties": {}} | (self._input_schema or {})

    @cached_property
    @override
    def schema(self) -> Values:
        known = self.reader.declared_schema or self.catalog_schema
        return known or discover_schema(self.reader, self._settings)

    @property
    @override
    def mask(self) -> SelectionMask:
        """The selected fields. Without a catalog all are selected, so no schema is fetched."""
        return super().mask if self.catalog_schema else SelectionMask()

    @override
    def keys_of(self, schema: Values) -> Sequence[str]:
        return self.reader.keys(schema, self._primary_keys or ())

    @property  # type: ignore[explicit-override]  # mypy misses it on a property with a setter
    @override
    def primary_keys(self) -> list[str] | tuple[str, ...]:
        return list(self.keys_of(self.schema))

    @primary_keys.setter
    def primary_keys(self, keys: list[str] | tuple[str, ...]) -> None:
        self._primary_keys = keys
