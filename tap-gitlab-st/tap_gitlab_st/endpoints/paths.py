"""Evaluates JSONPaths. A path is kept as a list of steps, so that paths can share a prefix.

A path of plain names and wildcards is evaluated here, which is several times faster. Every other
path is evaluated by jsonpath-ng.
"""

from collections.abc import Callable, Sequence
from typing import Any

from jsonpath_ng import Child, DatumInContext, Descendants, Fields, Index, Root, This
from jsonpath_ng.exceptions import JSONPathError
from jsonpath_ng.ext.parser import parse
from jsonpath_ng.jsonpath import Wildcard

from .._common.errors import ConfigError, RunError

Steps = tuple[Any, ...]
"""Each step is a field's name, or else a node of jsonpath-ng."""

MISSING: Any = sentinel("MISSING")


def steps_of(setting: str, path: Any) -> Steps:
    """Parse the path that a setting holds."""
    try:
        steps = _flatten(parse(path))
    except (JSONPathError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(
            f"'{setting}' is not a JSONPath: {error}. Write it like $.items[*] or $['a name']."
        ) from None
    return steps[1:] if steps and isinstance(steps[0], Root) else steps


def _flatten(node: Any) -> Steps:
    if type(node) is This:
        return ()
    if isinstance(node, Child):
        return _flatten(node.left) + _flatten(node.right)
    if isinstance(node, Descendants):
        return (*_flatten(node.left), Descendants(This(), node.right))
    # A field that is named "*" stays a node, as `Fields("*")` would make a wildcard of it.
    if isinstance(node, Fields) and len(node.fields) == 1 and node.fields != ("*",):
        return (node.fields[0],)
    return (node,)


def is_plain(steps: Steps) -> bool:
    """Whether a path has only names and wildcards."""
    return all(isinstance(step, str | Wildcard) for step in steps)


def fans_out(step: Any) -> bool:
    """Whether a step can match more than once."""
    if isinstance(step, Index):
        return len(step.indices) > 1
    return len(step.fields) > 1 if isinstance(step, Fields) else not isinstance(step, str)


def split_at_fan(steps: Steps, *, last: bool) -> tuple[Steps, Steps]:
    """Split a path after its first, or its `last`, step that can match more than once.

    If the path has no such step, the first part is empty.
    """
    ends = [index + 1 for index, step in enumerate(steps) if fans_out(step)] or [0]
    end = ends[-1 if last else 0]
    return steps[:end], steps[end:]


def find(steps: Steps, document: Any) -> list[Any]:
    """Return the values that a path matches, in order."""
    if not is_plain(steps):
        return _located_values(steps, document)
    found = [document]
    for step in steps:
        if isinstance(step, str):
            found = [item[step] for item in found if isinstance(item, dict) and step in item]
        else:
            found = [child for item in found for child in _children(item)]
    return found


def _children(item: Any) -> Sequence[Any]:
    if isinstance(item, dict):
        return list(item.values())
    return item if isinstance(item, list) else ()


def locate(steps: Steps, start: Any) -> list[Any]:
    """Evaluate a path with jsonpath-ng, from a document or from an earlier match.

    Each match remembers its document, which a filter such as `[?(@.x == $.k)]` refers to.
    """
    found = [DatumInContext.wrap(start)]
    for step in steps:
        node = Fields(step) if isinstance(step, str) else step
        try:
            found = [match for item in found for match in node.find(item)]
        except (TypeError, ValueError, LookupError, NotImplementedError) as error:
            raise RunError(f"The JSONPath step {step} does not suit the reply: {error}") from None
    return found


def _located_values(steps: Steps, start: Any) -> list[Any]:
    return [match.value for match in locate(steps, start)]


def getter(steps: Steps, *, located: bool = False) -> Callable[[Any], Any]:
    """Return a function that reads a path's value from a row, or gives MISSING.

    If the path can match more than once, the function returns a list.

    With `located`, the function takes a match from `locate` instead of a plain value.
    """
    search = _located_values if located else find
    if any(map(fans_out, steps)):
        return lambda row: search(steps, row)
    if located or not is_plain(steps):
        return lambda row: next(iter(search(steps, row)), MISSING)

    def get(item: Any) -> Any:
        try:
            for name in steps:
                item = item[name]
        except KeyError, TypeError:
            return MISSING
        return item

    return get
