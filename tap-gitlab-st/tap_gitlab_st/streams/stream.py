"""The singer-sdk stream for a built-in declaration."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from importlib import resources
from typing import TYPE_CHECKING, Any

import msgspec

from ..blanking import blank
from ..codec import decode, encode
from ..stream import PageStream
from .model import Spec

if TYPE_CHECKING:
    from ..tap import TapGitLab

_SECRETS = ("runners_token", "value")


@cache
def _file(name: str) -> bytes:
    return (resources.files(__package__) / "schemas" / name).read_bytes()


def _resolved(node: Any) -> Any:
    """Put in the file that each `$ref` names, as few targets follow references."""
    if not isinstance(node, dict):
        return node
    own = {key: _resolved(value) for key, value in node.items() if key != "$ref"}
    if "$ref" not in node:
        return own
    base = _resolved(msgspec.json.decode(_file(node["$ref"])))
    return base | own | {"properties": base["properties"] | own.get("properties", {})}


class BuiltInStream(PageStream):
    """A stream with a static schema, which is also the list of fields that it may write."""

    def __init__(self, tap: TapGitLab, spec: Spec) -> None:
        schema = _resolved({"$ref": f"{spec.name}.json", "type": "object"})
        schema.pop("additionalProperties", None)
        super().__init__(tap, spec.name, schema)
        self.spec = spec
        self.primary_keys = spec.keys
        self.replication_key = spec.bookmark
        if spec.bookmark or any(listing.time for listing in spec.sources):
            self.forced_replication_method = "INCREMENTAL"
        self._written: set[Any] = set()

    @cached_property
    def fields(self) -> Sequence[str]:
        """The top-level fields that the catalog has and selects."""
        known = {
            *(self.effective_schema.get("properties") or self.schema["properties"]),
            *self.spec.keys,
        }
        return [n for n in self.schema["properties"] if n in known and self.mask["properties", n]]

    @cached_property
    def nested_deselected(self) -> list[tuple[str, ...]]:
        """What is left to drop from rows that were decoded with only `fields`."""
        return [path for path in self.deselected if len(path) > 1]

    def unwritten(self, rows: list[Any]) -> list[Any]:
        """Leave out the keys that a stream with overlapping lists has already written."""
        if not self.spec.once:
            return rows
        keyed = {tuple(getattr(row, name) for name in self.spec.keys): row for row in rows}
        new = [row for key, row in keyed.items() if key not in self._written]
        self._written.update(keyed)
        return new

    def encoded(self, rows: Sequence[Any]) -> bytes:
        """No schema has a secret field, but an embedded project or variable might."""
        data = super().encoded(rows)
        if b'runners_token"' in data or b'"value"' in data:
            records = decode(encode(rows))
            blank(records, _SECRETS, drop=True)
            return super().encoded(records)
        return data
