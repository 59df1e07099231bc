"""Defines the property types, and converts a column of values to each of them.

The first value that the server receives fixes a property's type for good, so every value is checked
before it is sent.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from types import NoneType
from typing import Any

import msgspec

from .._common.errors import ConfigError, suggest
from ..config.declared import FormatOptions
from . import dialect, java_text, paths
from .lists import ColumnConverter, cut_texts, job_list_converter, list_converter
from .scalars import (
    FRACTIONS,
    LARGEST_NUMBER,
    has_leading_zero,
    to_boolean,
    to_number,
    to_text,
    to_whole_number,
)
from .table import BadValueError, Column, Table
from .times import TimeConverter

LONGEST_STRING = 8191


_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_CLASSES: dict[str, set[type]] = {"BOOLEAN": {bool}, "NUMBER": {int, *FRACTIONS}, "LIST": {list}}


def _exact_boolean(value: Any) -> bool | None:
    """Read a boolean strictly. In a column that nobody declared a BOOLEAN, 7 is not true."""
    with suppress(BadValueError):
        if to_number(value) not in {None, 0, 1}:
            value = "a number"
    return to_boolean(value)


def _job_boolean(value: Any) -> bool | None:
    """Read a boolean in a SeaTunnel job, and warn where SeaTunnel would send the opposite."""
    result = False if isinstance(value, str) and not value else to_boolean(value)
    is_word = isinstance(value, str) and value.lower() != "true"
    if (is_word and result) or (type(value) is int and not value):
        dialect.tell(dialect.BOOLEAN_MEANING)
    return result


def _job_number(kind: PropertyType) -> PropertyType:
    """Wrap a numeric type so that it warns of empty text, which SeaTunnel would send."""

    def apply(table: Table, values: Column, field: str) -> Column:
        if str in map(type, values) and "" in values:
            dialect.tell(dialect.EMPTY_NUMBER)
        return kind.apply(table, values, field)

    return PropertyType(kind.on_server, apply)


def _strings(table: Table, values: Column, field: str) -> Column:
    return cut_texts(table, table.convert(values, to_text, field, (str,)), LONGEST_STRING)


def _job_strings(column_type: str | None) -> PropertyType:
    """Return the STRING type of a SeaTunnel job, which writes numbers and times as Java does."""

    def convert(value: Any) -> str:
        text = to_text(value)
        if column_type == "DATE":
            return java_text.of_timestamp(text)
        if isinstance(value, FRACTIONS) or (type(value) is int and column_type == "NUMBER"):
            write = java_text.of_decimal if column_type == "DECIMAL" else java_text.of_double
            return write(to_number(value))
        return text

    def apply(table: Table, values: Column, field: str) -> Column:
        texts = table.convert(values, convert, field, () if column_type == "DATE" else (str,))
        if max(map(len, filter(None, texts)), default=0) <= java_text.NEVER_CUT:
            return texts
        kept = [text and java_text.cut(text) for text in texts]
        table.counts.strings_cut += sum(map(operator.ne, texts, kept))
        return kept

    return PropertyType("STRING", apply)


@dataclass(frozen=True)
class PropertyType:
    """A type that a field can have in the config, such as BIGINT or LIST_COMMA."""

    on_server: str
    """The type that the server gives such values, which is one of five. The ledger stores it."""
    apply: ColumnConverter
    """Converts a column. It takes the table, the values and the field's name for messages."""
    is_time: bool = False


def _by_value(on_server: str, convert: Callable[[Any], Any], *ready: type) -> PropertyType:
    """Return a type that calls `convert` for each value whose class is not in `ready`."""
    return PropertyType(
        on_server, lambda table, values, field: table.convert(values, convert, field, ready)
    )


def _plain_numerals(texts: Column) -> Column:
    """Read a column of text as one JSON array. Raises ValueError unless each text is one value."""
    numbers: Column = _decode(f"[{','.join([text or 'null' for text in texts])}]")
    if len(numbers) != len(texts) or numbers.count(None) != texts.count(None):
        raise ValueError
    return numbers


def _numbers(convert: Callable[[Any], Any], *ready: type) -> PropertyType:
    """Return a numeric type. Ints and values of the `ready` classes need no conversion."""

    def apply(table: Table, values: Column, field: str) -> Column:
        # Most columns are all ordinary numbers, or such numbers as text, and then need no look at
        # each value.
        with suppress(TypeError, *paths.FLAWS):
            classes, numbers = set(map(type, values)), values
            if classes - {NoneType} == {str}:
                numbers = _plain_numerals(values)
                classes = set(map(type, numbers))
            is_ready = classes <= {int, NoneType, *ready}
            if is_ready and sum(map(abs, filter(None, numbers))) < LARGEST_NUMBER:
                return numbers
        return table.convert(values, convert, field)

    return PropertyType("NUMBER", apply)


_NUMBERS = {
    **dict.fromkeys(("INT", "BIGINT", "LONG"), _numbers(to_whole_number)),
    **dict.fromkeys(("FLOAT", "DOUBLE", "NUMBER", "DECIMAL"), _numbers(to_number, *FRACTIONS)),
}
# SeaTunnel splits only at the first character of each entry. The other characters are what Windows
# and Chinese keyboards write for it.
_SEPARATORS = {"LIST": "\n\r", "LIST_COMMA": ",\uff0c\u3001", "LIST_SEMICOLON": ";\uff1b"}
_TYPES = {
    "BOOLEAN": _by_value("BOOL", to_boolean, bool),
    **_NUMBERS,
    "STRING": PropertyType("STRING", _strings),
    **{name: PropertyType("LIST", list_converter(each)) for name, each in _SEPARATORS.items()},
}
_JOB_TYPES = {
    **_TYPES,
    "BOOLEAN": _by_value("BOOL", _job_boolean, bool),
    **{name: _job_number(kind) for name, kind in _NUMBERS.items()},
    **{
        name: PropertyType("LIST", job_list_converter(each[0]))
        for name, each in _SEPARATORS.items()
    },
}
_NAMES = (*_TYPES, "DATE", "TIMESTAMP")


def parse_type(
    written: str, formats: FormatOptions, column_type: str | None = None
) -> PropertyType:
    """Read a type's name and, for a time, its pattern. `column_type` is what the SCHEMA says."""
    given, _, pattern = written.partition(" ")
    name = given.upper()
    if name in {"DATE", "TIMESTAMP"}:
        clock = TimeConverter.of(formats, pattern.strip(), is_property=True)
        if name == "DATE":
            return PropertyType("DATETIME", clock.wall_clock, is_time=True)
        keeps_numbers = formats.is_job and not pattern
        return PropertyType(
            "NUMBER", clock.job_millis if keeps_numbers else clock.millis, is_time=True
        )
    types = _JOB_TYPES | {"STRING": _job_strings(column_type)} if formats.is_job else _TYPES
    if name in types and not pattern:
        return types[name]
    if formats.is_job:
        dialect.tell(f"The unknown type '{written}' is sent as text, as SeaTunnel sends it")
        return types["STRING"]
    raise ConfigError(
        f"Unknown type '{written}'.{suggest(given, _NAMES)} Types: {', '.join(_NAMES)}."
    )


def conversion_to(
    kind: PropertyType | None, on_server: str, formats: FormatOptions
) -> PropertyType:
    """Return the type that converts a column to `on_server`, the type that its property has.

    `kind` is the column's own type, if the SCHEMA gives one. The conversion is strict, because the
    user has not asked for it.
    """
    if on_server == "BOOL":
        return _by_value("BOOL", _exact_boolean, bool)
    if on_server == "NUMBER":
        is_time = kind and kind.is_time
        return (
            parse_type("TIMESTAMP", formats) if is_time else _numbers(_lossless_number, *FRACTIONS)
        )
    return parse_type("DATE" if on_server == "DATETIME" else on_server, formats)


def _lossless_number(value: Any) -> Any:
    """Read a number strictly. If nobody declared a number, `0012345` is more likely a code."""
    if type(value) is str and has_leading_zero(value):
        raise BadValueError(
            "would lose its leading zero as a number. Send it as a STRING under another 'target', "
            "or give it the 'type' NUMBER if the zero means nothing"
        )
    return to_number(value)


def plain_values(values: Column) -> Column:
    """Keep only the scalars and the lists of scalars, which is what `*` sends."""

    def is_plain(value: Any) -> bool:
        if type(value) is list:
            return not any(isinstance(item, (dict, list)) for item in value)
        return type(value) is not dict

    return [value if is_plain(value) else None for value in values]


def type_of_classes(classes: set[type]) -> str:
    """Return the type for values of these Python classes. Only text can hold a mixture."""
    for name, fitting in _CLASSES.items():
        if classes <= fitting:
            return name
    return "STRING"
