"""Makes a built-in stream's records keep to its schema, with times in UTC and no secrets."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

import msgspec

from .._common.logs import logger
from .._common.options import Values
from ..codec import column, decode, encode, encode_lines
from ..gitlab.redaction import redact
from ..instants import instant, iso

_SECRETS = ("runners_token", "value")
# Quotes inside text are escaped, so this matches only a field that is named as a time.
_OFFSET_TIME = re.compile(
    rb'(_(?:at|date|after)"\s*:\s*")(\d{4}-\d\d-\d\dT\d\d:\d\d)(:\d\d(?:\.\d+)?)([+-]\d\d:\d\d)"'
)
_SCALARS: Values = {"string": str, "integer": int, "number": int | float, "boolean": bool}
_TIME = Annotated[datetime, msgspec.Meta(tz=True)]
_TIMES = list[_TIME | None]


class Conformer:
    """Encodes a stream's rows as JSON lines that fit its schema.

    There is a fast path for rows that were decoded with `scalar_types`. Their scalar fields are
    known to fit, so only their times and nested fields are checked.
    """

    def __init__(self, stream: str, schema: Values) -> None:
        self._stream, self._schema = stream, schema
        self._warned: set[str] = set()
        fields = schema["properties"].items()
        self.scalar_types = {k: _SCALARS[kind] for k, v in fields if (kind := _kind(v)) in _SCALARS}
        self._times = [name for name, each in fields if each.get("format") == "date-time"]

    @cached_property
    def _nested(self) -> dict[str, msgspec.json.Decoder[Any]]:
        fields = self._schema["properties"].items()
        nested = ((name, each) for name, each in fields if name not in self.scalar_types)
        return {name: msgspec.json.Decoder(_type_of(each) | None) for name, each in nested}

    def __call__(self, rows: Sequence[Any]) -> bytes:
        """Return the rows as JSON lines that fit the schema and hold no secret."""
        if getattr(rows[0], "is_typed", False):
            with suppress(msgspec.ValidationError, OverflowError):
                nested = b"".join(self._checked(rows, name) for name in self._nested)
                # No schema has a secret field, but an embedded project or variable might.
                if b'runners_token"' not in nested and b'"value"' not in nested:
                    for name in self._times:
                        _to_utc(rows, name)
                    lines = encode_lines(rows)
                    return (
                        _OFFSET_TIME.sub(_in_utc, lines) if _OFFSET_TIME.search(nested) else lines
                    )
        records = decode(encode(rows))
        redact(records, _SECRETS, drop=True)
        lines = encode_lines([self._fitted(each, self._schema, "") for each in records])
        return _OFFSET_TIME.sub(_in_utc, lines)

    def _checked(self, rows: Sequence[Any], name: str) -> bytes:
        """Return a nested field's distinct values as JSON lines. Raise if one does not fit."""
        lines = b"\n".join(set(encode_lines(column(rows, name)[1]).split(b"\n")))
        self._nested[name].decode_lines(lines)
        return lines

    def _fitted(self, value: Any, schema: Values, name: str) -> Any:
        """Convert a value to its schema's type. If that is impossible, warn and return None."""
        kind = _kind(schema)
        if value is None or kind is None:
            return value
        if kind == "object" and isinstance(value, dict):
            known = schema.get("properties", {})
            return {k: self._fitted(v, known[k], k) if k in known else v for k, v in value.items()}
        if kind == "array":
            items = value if isinstance(value, list) else [value]
            fitted = (self._fitted(item, schema.get("items", {}), name) for item in items)
            return [item for item in fitted if item is not None]
        with suppress(ValueError, ArithmeticError, TypeError):
            return _scalar(value, kind, schema.get("format"))
        if name not in self._warned:
            self._warned.add(name)
            logger.warning(
                "A '%s' of '%s' is no %s, and is written as null.", name, self._stream, kind
            )
        return None


def _to_utc(rows: Sequence[Any], name: str) -> None:
    having, texts = column(rows, name)
    times = msgspec.convert(texts, _TIMES)
    for row, text, time in zip(having, texts, times, strict=True):
        if time and text[-1] != "Z":
            minute = encode(time.astimezone(UTC))[1:17].decode()
            setattr(
                row, name, f"{minute}{text[16:].rstrip('z').partition('+')[0].partition('-')[0]}Z"
            )


def _kind(schema: Values) -> str | None:
    kinds = schema.get("type")
    return kinds[0] if isinstance(kinds, list) else kinds


def _type_of(schema: Values) -> Any:
    kind = _kind(schema)
    if kind == "array":
        return list[_type_of(schema.get("items", {}))]  # type: ignore[misc]
    if kind == "object":
        known = schema.get("properties", {}).items()
        fields = [(name, _type_of(each) | None, None) for name, each in known if _kind(each)]
        return msgspec.defstruct("Object", fields, gc=False)
    return _TIME if schema.get("format") == "date-time" else _SCALARS.get(str(kind), Any)


def _scalar(value: Any, kind: str, form: str | None) -> Any:
    if form == "date-time":
        with suppress(msgspec.ValidationError):
            msgspec.convert(value, _TIME)
            return value
        return iso(instant(str(value).replace(" UTC", "Z")))  # type: ignore[arg-type]
    if kind == "string":
        return value if isinstance(value, str) else encode(value).decode()
    if kind == "boolean":
        return msgspec.convert(value, bool, strict=False)
    number = Decimal(int(value) if isinstance(value, bool) else value)
    if kind == "object" or not number.is_finite() or (kind == "integer" and number % 1):
        raise ValueError
    return int(number) if kind == "integer" else number


def _in_utc(found: re.Match[bytes]) -> bytes:
    name, minute, seconds, offset = found.groups()
    with suppress(ValueError, OverflowError):
        utc = datetime.fromisoformat((minute + offset).decode()).astimezone(UTC)
        return b'%b%b%bZ"' % (name, msgspec.json.encode(utc)[1:17], seconds)
    return found[0]
