"""Works out a JSON Schema from rows, and widens it as more come.

A column in which every value so far was null has the type null. It appears in the catalog, so that
it can be deselected. It is left out of the SCHEMA message, because a warehouse could not change its
type later.
"""

from decimal import Decimal
from itertools import repeat
from types import NoneType
from typing import Any

from .._common.options import Values
from ..instants import instant

_TYPES = {
    str: "string",
    dict: "object",
    Decimal: "number",
    int: "integer",
    bool: "boolean",
    list: "array",
    NoneType: "null",
}
_DEEPEST = 10


def infer(values: list[Any], name: str = "", depth: int = 0) -> Values:
    """Return the narrowest schema that all these values of one field fit."""
    classes = set(map(type, values))
    schema: Values = {"type": _ordered({_TYPES[each] for each in classes})}
    if str in classes and name.endswith("_at"):
        texts = (value for value in values if type(value) is str)
        schema |= {"format": "date-time"} if all("T" in t and instant(t) for t in texts) else {}
    if dict in classes:
        rows = [value for value in values if type(value) is dict]
        names = dict.fromkeys(*row for row in rows) if depth < _DEEPEST else {}
        columns = {k: infer(list(map(dict.get, rows, repeat(k))), k, depth + 1) for k in names}
        schema |= {"additionalProperties": True, "properties": columns}
    if list in classes:
        items = [item for value in values if type(value) is list for item in value]
        schema["items"] = infer(items, name, depth + 1) if depth < _DEEPEST else {}
    return schema


def widened(old: Values, new: Values) -> Values:
    """Return a schema that accepts every value that `old` or `new` accepts."""
    if old == new or not _kinds(old):
        return old  # a schema without a type already accepts anything
    merged = new | old | {"type": _ordered(_kinds(old) | _kinds(new))}
    if "string" in _kinds(old) & _kinds(new) and old.get("format") != new.get("format"):
        merged.pop("format", None)
    if "items" in old and "items" in new:
        merged["items"] = widened(old["items"], new["items"])
    if "properties" in old and "properties" in new:
        known = old["properties"]
        more = {k: widened(known[k], v) if k in known else v for k, v in new["properties"].items()}
        merged["properties"] = known | more
    return merged


def without_untyped(schema: Values) -> Values:
    """Return the schema without the columns that have shown only nulls or empty lists."""
    kept = dict(schema)
    if "properties" in schema:
        columns = schema["properties"].items()
        kept["properties"] = {k: without_untyped(v) for k, v in columns if not _is_untyped(v)}
    if isinstance(schema.get("items"), dict):
        kept["items"] = {} if _is_untyped(schema["items"]) else without_untyped(schema["items"])
    return kept


def _is_untyped(schema: Values) -> bool:
    if _kinds(schema) == {"array", "null"}:
        return _is_untyped(schema.get("items", {}))
    return _kinds(schema) == {"null"}


def _kinds(schema: Values) -> set[str]:
    kinds = schema.get("type", [])
    return {kinds} if isinstance(kinds, str) else set(kinds)


def _ordered(kinds: set[str]) -> list[str]:
    kinds = (kinds - {"integer"} if "number" in kinds else kinds) | {"null"}
    return [kind for kind in _TYPES.values() if kind in kinds]
