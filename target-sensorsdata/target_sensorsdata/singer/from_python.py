"""Turns what a caller in Python gives to `write` into Singer messages.

Rows then take the same path as a tap's records, so they give the same results.
"""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec

from .._common.errors import ConfigError, shorten
from .._common.options import Values
from .lines import InputError

Lines = Generator[bytes]

ROWS_AT_ONCE = 500
_ROWS_FOR_SCHEMA = 10_000
_READY = frozenset({str, int, float, bool, NoneType})
_SCHEMAS: dict[type, Values] = {
    datetime: {"type": "string", "format": "date-time"},
    date: {"type": "string", "format": "date"},
    Decimal: {"type": "number", "format": "singer.decimal"},
}
_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


def as_singer_lines(source: Any, stream: str, keys: Sequence[str]) -> tuple[bool, Lines]:
    """Return whether the source holds plain rows, and its messages as chunks of whole lines."""
    if hasattr(source, "singer_messages"):
        return False, _lines(source.singer_messages(), 1)
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "iloc"):
        return True, _messages(stream, keys, *_table(source))
    if isinstance(source, (str, bytes, Mapping)) or not isinstance(source, Iterable):
        raise InputError(
            f"write() cannot take a {type(source).__name__}. Give it an iterable of dicts, a "
            "pandas, Polars or Arrow table, or Singer messages."
        )
    items = iter(source)
    first = list(islice(items, 1))
    items = chain(first, items)
    if first and _is_message(first[0]):
        return False, _lines(items, ROWS_AT_ONCE)
    return True, _dict_messages(stream, keys, items)


def _is_message(item: Any) -> bool:
    """Whether an item can start a tap's output: a line of text, or a SCHEMA or STATE dict."""
    if not isinstance(item, Mapping):
        return isinstance(item, (str, bytes))
    kind = item.get("type")
    if not isinstance(kind, str):
        return False
    is_state = kind == "STATE" and item.keys() == {"type", "value"}
    return is_state or (kind == "SCHEMA" and item.keys() >= {"stream", "schema"})


def _lines(messages: Iterable[Any], at_once: int) -> Lines:
    def as_lines(message: Any) -> bytes:
        if isinstance(message, Mapping):
            return _encoded([_plain(message)])
        data: bytes = (
            message.encode(errors="surrogatepass") if isinstance(message, str) else message
        )
        return data if data[-1:] in {b"", b"\n"} else data + b"\n"

    source = iter(messages)
    try:
        for chunk in _in_lists(map(as_lines, source), at_once):
            yield b"".join(chunk)
    finally:
        # A tap that is still running stops only when its generator is closed.
        getattr(source, "close", lambda: None)()


def _in_lists(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    """Yield the items some at a time. If the source fails, first yield what came before."""
    chunk = []
    try:
        for item in items:
            chunk.append(item)
            if len(chunk) == size:
                yield chunk
                chunk = []
    except Exception:
        yield chunk
        raise
    yield chunk


def _table(table: Any) -> tuple[Values, Iterator[list[Values]]]:
    try:
        from ..arrow import read_table  # noqa: PLC0415 - pyarrow is optional
    except ImportError:
        raise ConfigError("Writing a table needs pyarrow. Run: pip install pyarrow") from None
    schema, chunks = read_table(table, ROWS_AT_ONCE)
    return schema, (list(map(_plain, rows)) for rows in chunks)


def _dict_messages(stream: str, keys: Sequence[str], rows: Iterator[Any]) -> Lines:
    def checked(row: Any) -> Any:
        if not isinstance(row, (dict, Mapping)):
            raise InputError(f"A row is a {type(row).__name__}. Give each row as a dict.")
        return _plain(row)

    plain = map(checked, rows)
    sample = list(islice(plain, _ROWS_FOR_SCHEMA))
    chunks = _in_lists(chain(sample, plain), ROWS_AT_ONCE)
    yield from _messages(stream, keys, _schema_of(sample), chunks)


def _schema_of(rows: list[Values]) -> Values:
    """List the columns, and say which hold times or decimals. JSON keeps every other type."""
    columns: Values = {}
    for name in dict.fromkeys(chain.from_iterable(rows)):
        kinds = {type(row.get(name)) for row in rows} - {NoneType}
        columns[name] = _SCHEMAS.get(kinds.pop(), {}) if len(kinds) == 1 else {}
    return {"type": "object", "properties": columns, "additionalProperties": True}


def _messages(
    stream: str, keys: Sequence[str], schema: Values, chunks: Iterable[list[Values]]
) -> Lines:
    yield _encoded([{"type": "SCHEMA", "stream": stream, "schema": schema, "key_properties": keys}])
    for rows in chunks:
        yield _encoded([{"type": "RECORD", "stream": stream, "record": row} for row in rows])


def _encoded(messages: list[Values]) -> bytes:
    try:
        return _encode_lines(messages)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A row cannot be written as JSON: {shorten(str(error))}. Convert that value to text, "
            "a number, a time, a list or a dict."
        ) from None


def _plain(value: Any) -> Any:  # noqa: PLR0911 - one case for each kind of value
    """Copy a value as the types that JSON can hold. NaN, NaT and NA are missing values."""
    if isinstance(value, (list, tuple)):
        return [each if type(each) in _READY else _plain(each) for each in value]
    if isinstance(value, (dict, Mapping)):  # naming dict first makes the usual case faster
        return {k: v if type(v) in _READY else _plain(v) for k, v in value.items()}
    if isinstance(value, Decimal):
        return value if value.is_finite() else None
    if type(value) in {float, datetime, date, time, timedelta, UUID}:
        return value
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime):  # pandas and pendulum have classes of their own
        return datetime.combine(date(value.year, value.month, value.day), value.timetz())
    if numpy and isinstance(value, numpy.ndarray):
        return _plain(list(value))
    if numpy and isinstance(value, numpy.generic):
        if isinstance(value, numpy.floating):
            return float(str(value))  # by way of text, so that a 32-bit 0.1 stays 0.1
        return _plain((value.astype("M8[us]") if value.dtype == "M8[ns]" else value).item())
    return value
