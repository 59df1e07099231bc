"""Turns SeaTunnel's schema types into JSON Schema, and converts values to those types."""

import base64
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from .._common.errors import ConfigError, suggest
from .._common.options import Values, as_text
from ..codec import encode
from ..instants import iso_clock, parse_datetime

_DEEPEST = 50
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_DECIMAL = re.compile(r"decimal\((\d{1,3})(?:,(\d{1,3}))?\)")
_ARRAY = re.compile(r"array<(.+)>")
_MAP = re.compile(r"map<([a-z]+(?:\([\d,]+\))?),(.+)>")
_BAD_VALUE = (TypeError, ValueError, LookupError, ArithmeticError)


class MisfitError(Exception):
    """A value does not fit its field's type."""

    def __init__(self, field: str, type_name: str) -> None:
        super().__init__(f"field '{field}' does not fit the type {type_name}")
        self.field, self.type_name = field, type_name


@dataclass(frozen=True)
class Type:
    """A field's type, with its JSON Schema and the function that converts a value to it.

    `convert` is never given null. It is skipped for a value whose class is `native`.
    """

    name: str
    schema: Values
    convert: Callable[[Any], Any]
    native: type | None = None


def _string(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def _boolean(value: Any) -> bool:
    return {"true": True, "false": False, "1": True, "0": False}[as_text(value).strip().lower()]


def _number(value: Any) -> Decimal:
    number = Decimal(as_text(value))
    if not math.isfinite(number):
        raise ValueError
    return number


def _whole(bits: int | None) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        number = _number(value)
        whole = int(number)
        if whole != number or (bits and not -(1 << bits - 1) <= whole < 1 << bits - 1):
            raise ValueError
        return whole

    return convert


def _timestamp(value: Any) -> str:
    text = as_text(value).strip().upper().replace(" UTC", "+00:00")
    if _RFC_3339.fullmatch(text):
        datetime.fromisoformat(text)
        return text
    return parse_datetime(text).isoformat()


def _date(value: Any) -> str:
    return _timestamp(value)[:10]


def _time(value: Any) -> str:
    return time.fromisoformat(iso_clock(as_text(value).strip())).isoformat()


def _bytes(value: Any) -> str:
    return base64.b64encode(base64.b64decode("".join(str.split(value)), validate=True)).decode()


def _json(kind: str, **more: Any) -> Values:
    return {"type": [kind, "null"], **more}


_PLAIN = {
    each.name: each
    for each in (
        Type("string", _json("string"), _string, str),
        Type("boolean", _json("boolean"), _boolean, bool),
        Type("tinyint", _json("integer"), _whole(8)),
        Type("smallint", _json("integer"), _whole(16)),
        Type("int", _json("integer"), _whole(None), int),
        Type("bigint", _json("integer"), _whole(None), int),
        Type("float", _json("number"), _number),
        Type("double", _json("number"), _number),
        Type("date", _json("string", format="date"), _date),
        Type("time", _json("string", format="time"), _time),
        Type("timestamp", _json("string", format="date-time"), _timestamp),
        Type("timestamp_tz", _json("string", format="date-time"), _timestamp),
        Type("null", _json("string"), lambda _: None),
        Type("bytes", _json("string", contentEncoding="base64"), _bytes),
    )
}


def parse_type(written: Any, field: str, depth: int = 0) -> Type:
    """Parse a type from the config: a name, an object of fields, or a list that holds one type."""
    if depth > _DEEPEST:
        raise ConfigError(f"'{field}' is nested more than {_DEEPEST} levels deep.")
    if isinstance(written, dict):
        return _object({k: parse_type(v, f"{field}.{k}", depth + 1) for k, v in written.items()})
    if isinstance(written, list) and len(written) == 1:
        return _array(parse_type(written[0], field, depth + 1))
    name = "".join(str("null" if written is None else written).lower().split())
    if name in _PLAIN:
        return _PLAIN[name]
    if (found := _DECIMAL.fullmatch(name)) and int(found[1]) >= max(int(found[2] or 0), 1):
        return _decimal(name, int(found[1]), int(found[2] or 0))
    if found := _ARRAY.fullmatch(name):
        return _array(parse_type(found[1], field, depth + 1))
    if found := _MAP.fullmatch(name):
        return _map(parse_type(found[1], field), parse_type(found[2], field, depth + 1))
    raise ConfigError(
        f"'{field}' has an unknown type '{written}'.{suggest(name, _PLAIN)} Types: "
        f"{', '.join(_PLAIN)}, decimal(p, s), array<t>, map<k, v>, or an object of fields."
    )


def _decimal(name: str, precision: int, scale: int) -> Type:
    context, unit = Context(precision, ROUND_HALF_UP), Decimal(1).scaleb(-scale)
    schema = _json("number", format="singer.decimal")
    return Type(name, schema, lambda value: context.quantize(_number(value), unit))


def _array(item: Type) -> Type:
    def convert(value: Any) -> list[Any]:
        return [None if each is None else item.convert(each) for each in list.copy(value)]

    return Type(f"array<{item.name}>", _json("array", items=item.schema), convert)


def _map(key: Type, item: Type) -> Type:
    def convert(value: Any) -> Values:
        for name in dict.keys(value):
            key.convert(name)
        return {name: None if each is None else item.convert(each) for name, each in value.items()}

    schema = _json("object", additionalProperties=item.schema)
    return Type(f"map<{key.name}, {item.name}>", schema, convert)


def _object(fields: dict[str, Type]) -> Type:
    plan = [(name, each.native, each) for name, each in fields.items()]

    def convert(value: Any) -> Values:
        row = {}
        for name, native, each in plan:
            item = dict.get(value, name)
            if item is not None and type(item) is not native:
                try:
                    item = each.convert(item)
                except MisfitError as inner:
                    raise MisfitError(f"{name}.{inner.field}", inner.type_name) from None
                except _BAD_VALUE:
                    raise MisfitError(name, each.name) from None
            row[name] = item
        return row

    schema = _json("object", properties={name: each.schema for name, each in fields.items()})
    return Type("object", schema, convert)
