"""Finds the rows in a JSON reply, by `content_field` and `json_field`."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any, NamedTuple

from jsonpath_ng import Descendants, Index

from .._common.errors import ConfigError, RunError
from .._common.options import Values
from ..config.declared import Endpoint
from .paths import MISSING, Steps, find, getter, is_plain, locate, split_at_fan, steps_of


class _Array(NamedTuple):
    """An array that gives a row for each element, and the fields that are read from an element."""

    steps: Steps
    search: Callable[[Steps, Any], list[Any]]
    getters: dict[str, Callable[[Any], Any]]


class RowExtractor:
    """Finds the rows of a reply, and the fields of each.

    All fields of a row are read from the same element, so a missing field cannot shift the values
    of later rows.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        content = endpoint.content_field
        self._content = steps_of("content_field", content) if content else None
        self.paths = {
            name: steps_of(f"json_field.{name}", path)
            for name, path in (endpoint.json_field or {}).items()
        }
        # Without content_field, paths with wildcards name the arrays that give the rows.
        self._arrays = [] if content else _arrays(self.paths)
        taken = {name for array in self._arrays for name in array.getters}
        self._getters = {name: getter(s) for name, s in self.paths.items() if name not in taken}

    def rows(self, document: Any) -> list[Values]:
        """Return the rows of one JSON document."""
        if self._arrays:
            rows = self._rows_from_arrays(document)
        elif self.paths:
            getters = self._getters.items()
            rows = [{name: get(item) for name, get in getters} for item in self._items(document)]
        else:
            return [v if isinstance(v, dict) else {"value": v} for v in self._items(document)]
        for number, row in enumerate(rows, 1):
            for name, value in row.items():
                if value is MISSING:
                    self._missing(name, f"row {number}")
                    row[name] = None
        return rows

    def _items(self, document: Any) -> list[Any]:
        if self._content is None:
            if any(steps and isinstance(steps[0], Index) for steps in self.paths.values()):
                return [document]
            found = [document]
        else:
            found = find(self._content, document)
            if not found and not _leads_somewhere(self._content, document):
                raise RunError(
                    f"'content_field' {self._endpoint.content_field} finds nothing in the "
                    "reply. Correct the path."
                )
        lists = (match if isinstance(match, list) else [match] for match in found)
        return [item for items in lists for item in items if item is not None]

    def _rows_from_arrays(self, document: Any) -> list[Values]:
        shared = {name: get(document) for name, get in self._getters.items()}
        rows: list[Values] | None = None
        for steps, search, getters in self._arrays:
            items = search(steps, document)
            if not items and not _leads_somewhere(steps, document):
                self._missing(next(iter(getters)), "the reply")
                continue
            if rows is None:
                rows = [dict(shared) for _ in items]
            if len(items) != len(rows):
                raise RunError(
                    f"The 'json_field' paths match arrays of {len(rows)} and {len(items)} "
                    "elements, which cannot be paired. Read one array per endpoint."
                )
            for row, item in zip(rows, items, strict=True):
                for name, get in getters.items():
                    row[name] = get(item)
        return rows or []

    def _missing(self, name: str, where: str) -> None:
        if not self._endpoint.json_filed_missed_return_null:
            path = (self._endpoint.json_field or {})[name]
            raise RunError(
                f"'json_field.{name}' {path} finds nothing in {where}. Correct the path, or "
                "set 'json_filed_missed_return_null'."
            )


def _leads_somewhere(steps: Steps, document: Any) -> bool:
    """Return whether a path has no matches only because it ends at an empty list.

    Any other path without matches is probably mistyped.
    """
    head, _ = split_at_fan(steps, last=False)
    container = head[:-1] if head else steps
    return document in ([], {}, None) or bool(find(container, document))


def _arrays(paths: dict[str, Steps]) -> list[_Array]:
    """Group the paths that have wildcards by the array that they go through.

    If a group's paths share nested arrays, the innermost one gives the rows.
    """
    groups: dict[str, dict[str, Steps]] = {}
    for name, steps in paths.items():
        if head := split_at_fan(steps, last=False)[0]:
            groups.setdefault(repr(head), {})[name] = steps
    arrays = []
    for group in groups.values():
        columns = zip(*group.values(), strict=False)
        common = tuple(
            same[0] for same in takewhile(lambda c: len(set(map(repr, c))) == 1, columns)
        )
        head, _ = split_at_fan(common, last=True)
        if len(groups) > 1 and isinstance(head[-1], Descendants):
            raise ConfigError(
                f"'json_field.{next(iter(group))}' uses '..', so its values cannot be paired "
                "with the other fields. Name the array, as in $.data[*].name."
            )
        tails = {name: steps[len(head) :] for name, steps in group.items()}
        located = not all(map(is_plain, tails.values()))
        getters = {name: getter(tail, located=located) for name, tail in tails.items()}
        arrays.append(_Array(head, locate if located else find, getters))
    return arrays
