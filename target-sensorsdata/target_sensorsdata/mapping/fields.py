"""Binds `property_fields` and `identity_fields` to a stream's schema."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._common.errors import ConfigError
from ..config.declared import FieldOptions, FormatOptions
from ..config.spec import ENVELOPE, MappingSpec
from ..config.working_time import read_calendar
from . import sources
from .conditions import Matcher, matcher
from .placeholders import is_blank
from .plan import ServerTable, TypeSample
from .schema import RuledOutError, Schema
from .sources import Source, TextReader
from .table import Column, Table, has_value
from .times import TimeConverter
from .types import PropertyType, conversion_to, parse_type, plain_values

_HOUR = 3_600_000
_NEEDED_TYPES = {"increment": "NUMBER", "append": "LIST"}
_ENVELOPE_TYPES = {"$track_id": "INT", "$time_free": "BOOLEAN"}


@dataclass(frozen=True)
class Entry:
    """One entry of `property_fields`, bound to a schema. Several may fill the same property."""

    label: str
    source: Source
    type: PropertyType | None
    """The type from the config or the SCHEMA. If it is None, the values decide the type."""
    is_declared: bool
    """Whether the config gives the type, which must then agree with the server's."""
    is_from_wildcard: bool

    def values(self, table: Table) -> Column:
        """Read the entry's values. Without a type, blanks become null so they do not imply text."""
        values = self.source.read(table)
        if self.type:
            return values
        values = [None if is_blank(value) else value for value in values]
        return plain_values(values) if self.is_from_wildcard else values


@dataclass(frozen=True)
class Property:
    """One property of a mapping. The last of its entries that has a value wins."""

    target: str
    entries: list[Entry]
    formats: FormatOptions
    sample: TypeSample

    def read(self, table: Table, known: ServerTable) -> Column:
        """Return the property's values, in the type that the server has for it."""
        return last_value([self._read(entry, table, known) for entry in self.entries])

    def _read(self, entry: Entry, table: Table, known: ServerTable) -> Column:
        values, kind = entry.values(table), entry.type
        if kind and entry.is_declared:
            known.declare(self.target, kind.on_server)
        first = known.types.get(self.target)
        if first and (kind is None or first != kind.on_server):
            with table.explaining(f"The property '{self.target}' is a {first} on the server"):
                return conversion_to(kind, first, self.formats).apply(table, values, entry.label)
        if kind is None:
            # The writer has normally settled the sample already, and then this changes nothing.
            self.sample.add(values)
            self.sample.settle()
            on_server = parse_type(self.sample.type_name or "STRING", self.formats).on_server
            kind = conversion_to(None, on_server, self.formats)
        values = kind.apply(table, values, entry.label)
        if not first and has_value(values):
            known.types[self.target] = kind.on_server
        return values

    def nulls(self, table: Table, values: Column) -> Column:
        """Mark the rows that have an explicit null for the property, and not just a missing key."""
        nulls: Column = [None] * len(values)
        empty = [index for index, value in enumerate(values) if value is None]
        for entry in self.entries if empty else ():
            given = entry.source.read(table)
            for index in empty:
                if given[index] is None:
                    is_null = entry.source.is_null_in(table.rows[index])
                else:  # any other value that became null was a placeholder, such as NULL
                    is_null = (
                        not isinstance(given[index], (dict, list))
                        and str(given[index]).strip() != ""
                    )
                nulls[index] = is_null or nulls[index]
        return nulls


def last_value(columns: list[Column]) -> Column:
    """Merge columns. Each row gets the value of the last column in which it is not null."""
    values = columns[0]
    for later in columns[1:]:
        values = [old if new is None else new for old, new in zip(values, later, strict=True)]
    return values


def bind_entry(field: FieldOptions, spec: MappingSpec, schema: Schema) -> Entry | None:
    """Bind one entry of `property_fields`. Returns None for an entry that sends nothing."""
    if field.define_only:
        return None
    try:
        source = bind_source(field, schema, spec.formats)
    except RuledOutError:
        if spec.options.optional_properties if field.optional is None else field.optional:
            return None
        raise
    label, needed = str(field.source or field.target), _NEEDED_TYPES.get(spec.operation)
    written = field.type or source.type_name
    if field.target in ENVELOPE:
        written, needed = _ENVELOPE_TYPES.get(str(field.target), "STRING"), None
    written = written or needed
    kind = parse_type(written, spec.formats, source.type_name) if written else None
    if needed and kind and (kind.on_server != needed or kind.is_time):
        raise ConfigError(f"The operation {spec.operation} needs a {needed.lower()} type.")
    return Entry(
        label,
        source,
        kind,
        is_declared=bool(field.type or needed),
        is_from_wildcard=field not in spec.properties,
    )


def bind_source(
    field: FieldOptions, schema: Schema, formats: FormatOptions, read_text: TextReader | None = None
) -> Source:
    """Return the source of a field's values. `read_text` reads the columns of a template."""
    if field.source:
        source = sources.column(field.source, schema)
    elif field.hours_between:
        source = _hours(field, schema, formats)
    else:
        source = sources.constant_or_template(field.value, schema, read_text)
    if field.extract:
        source = sources.extracted(source, field.extract, str(field.source or field.target))
    if not field.when:
        return source
    # A schema notes which of its columns are read. `when` gets a copy, so that the preview still
    # lists a column as unsent if only `when` reads it.
    return Source(_only(matcher(field.when, schema.copy(), formats), source), source.type_name)


def _only(match: Matcher, source: Source) -> Callable[[Table], Column]:
    """Return a reader that gives null for the rows that do not match a field's `when`."""

    def read(table: Table) -> Column:
        keep = match(table)
        values = iter(source.read(table.where(keep)))
        return [next(values) if kept else None for kept in keep]

    return read


def _hours(field: FieldOptions, schema: Schema, formats: FormatOptions) -> Source:
    """Return the source for `hours_between`."""
    clock = TimeConverter.of(formats)
    ends = [(name, sources.column(name, schema)) for name in field.hours_between]
    calendar = None if field.calendar is None else read_calendar(field.calendar)

    def hours(start: int | None, end: int | None) -> float | None:
        if start is None or end is None:
            return None
        millis = calendar.working_millis(start, end, formats.timezone) if calendar else end - start
        return round(millis / _HOUR, 3) or 0.0  # never -0.0

    def read(table: Table) -> Column:
        starts, stops = (clock.millis(table, source.read(table), name) for name, source in ends)
        return list(map(hours, starts, stops))

    return Source(read, "NUMBER")
