"""The built-in streams, in one module for each subject. Their schemas are in `schemas/`."""

from functools import cache
from importlib import resources
from typing import Any

import msgspec

from .._common.options import Values
from . import activity, ci, issues, merge_requests, people, planning, projects, repository
from .projects import SCOPE_RESOURCES

__all__ = ["SCOPE_RESOURCES", "STREAMS", "STREAM_SETS", "schema_of"]

_DOMAINS = (projects, people, issues, merge_requests, planning, repository, ci, activity)
STREAMS = {stream.name: stream for domain in _DOMAINS for stream in domain.STREAMS}
STREAM_SETS = {
    **{name: [name] for name in STREAMS},
    "none": [],
    "all": list(STREAMS),
    "default": [name for name, stream in STREAMS.items() if stream.default],
    "analytics": [name for name, stream in STREAMS.items() if stream.analytics],
}


def schema_of(name: str) -> Values:
    """Return a stream's JSON Schema, without references."""
    schema: Values = _resolved({"$ref": f"{name}.json", "type": "object"})
    schema.pop("additionalProperties", None)
    return schema


@cache
def _file(name: str) -> bytes:
    return (resources.files(__name__) / "schemas" / name).read_bytes()


def _resolved(node: Any) -> Any:
    """Replace each `$ref` with the content of the file that it names, as few targets follow it."""
    if not isinstance(node, dict):
        return node
    own = {key: _resolved(value) for key, value in node.items() if key != "$ref"}
    if "$ref" not in node:
        return own
    base = _resolved(msgspec.json.decode(_file(node["$ref"])))
    return base | own | {"properties": base["properties"] | own.get("properties", {})}
