"""Converts between the state's values and the JSON of its current format.

Thousands of projects mostly share a few values, so each value is stored once, with the ids that
have it. A collection that can lose entries is stored as a JSON array. Meltano merges objects key by
key, so a key that was removed would come back.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from .._common.options import Values
from ..instants import Spans, instant, iso, union
from .values import KnownOwner, ListKey, ListState, ListStates

Ids = list[int] | str
"""A list of ids, or the name under which the state's `id_sets` holds that list."""
_Ranges = list[tuple[str, str]]

FORMAT_VERSION = 3
# A longer list of ids goes into `id_sets`, so that it is stored once for all streams.
_MOST_INLINE_IDS = 8
_TIMES = ("checked", "due", "first_seen", "looked_back")
_FLAGS = ("refused", "ignores_hints")


@dataclass
class Contents:
    """Everything in a state."""

    entries: dict[str, Values] = field(default_factory=dict)
    """For each stream, what it stores apart from its lists."""
    lists: ListStates = field(default_factory=dict)
    host: str = ""
    """The GitLab that `owners` and `excluded` belong to."""
    owners: dict[str, dict[int, KnownOwner]] = field(default_factory=dict)
    """The known projects and groups, under the keys `project` and `group`."""
    excluded: dict[str, list[int]] = field(default_factory=dict)
    """For each plain path in `exclude_projects`, the projects that have been at that path."""


class _SavedRanges(msgspec.Struct):
    spans: _Ranges
    ids: Ids


class _SavedList(msgspec.Struct):
    read: list[_SavedRanges] = []
    cursors: list[tuple[int, Any]] = []
    limits: list[tuple[list[tuple[str, _Ranges]], Ids]] = []
    checked: list[tuple[str, Ids]] = []
    due: list[tuple[str, Ids]] = []
    first_seen: list[tuple[str, Ids]] = []
    looked_back: list[tuple[str, Ids]] = []
    refused: Ids = []
    ignores_hints: Ids = []


class _SavedOwners(msgspec.Struct):
    ids: Ids
    paths: list[str]
    roles: list[tuple[int, Ids]] = []
    missing_since: list[tuple[str, Ids]] = []


class _SavedScope(msgspec.Struct):
    host: str = ""
    owners: dict[str, _SavedOwners] = {}
    excluded: list[tuple[str, list[int]]] = []


class _SavedState(msgspec.Struct):
    bookmarks: dict[str, Values] = {}
    scope: _SavedScope = msgspec.field(default_factory=_SavedScope)
    id_sets: dict[str, list[int]] = {}


class IdSets:
    """The table of long id lists that several parts of a state share."""

    def __init__(self, table: dict[str, list[int]]) -> None:
        self.table = table

    def expand(self, ids: Ids) -> list[int]:
        """Return a list of ids, looking it up in the table if `ids` is a name."""
        return self.table[ids] if isinstance(ids, str) else ids

    def by_id[T](self, groups: Iterable[tuple[T, Ids]]) -> dict[int, T]:
        """Turn pairs of a value and its ids into a dict from each id to its value."""
        return {number: value for value, ids in groups for number in self.expand(ids)}

    def store(self, ids: list[int]) -> Ids:
        """Return a short list of ids unchanged.

        Put a long list into the table, and return its name.
        """
        if len(ids) <= _MOST_INLINE_IDS:
            return ids
        name = hashlib.blake2b(msgspec.json.encode(ids), digest_size=8).hexdigest()
        self.table[name] = ids
        return name

    def grouped[T](self, ids: Iterable[int], values: Iterable[T]) -> Iterator[tuple[T, Ids]]:
        """Yield each distinct value with the ids that have it."""
        groups: dict[T, list[int]] = defaultdict(list)
        for number, value in zip(ids, values, strict=True):
            groups[value].append(number)
        return ((value, self.store(group)) for value, group in groups.items())


def load(value: Values) -> Contents:
    """Decode a state of the current format. A damaged one raises ValueError or KeyError."""
    saved = msgspec.convert(value, _SavedState)
    id_sets = IdSets(saved.id_sets)
    contents = Contents(host=saved.scope.host, excluded=dict(saved.scope.excluded))
    for stream, entry in saved.bookmarks.items():
        contents.entries[stream] = {name: item for name, item in entry.items() if name != "lists"}
        for name, each in msgspec.convert(entry.get("lists", {}), dict[str, _SavedList]).items():
            contents.lists[ListKey(stream, name)] = _load_list(each, id_sets)
    for kind, owners in saved.scope.owners.items():
        roles = id_sets.by_id(owners.roles)
        missing = id_sets.by_id((load_time(time), ids) for time, ids in owners.missing_since)
        contents.owners[kind] = {
            number: KnownOwner(path, roles.get(number, 0), missing.get(number, 0))
            for number, path in zip(id_sets.expand(owners.ids), owners.paths, strict=True)
        }
    return contents


def _load_list(saved: _SavedList, id_sets: IdSets) -> dict[int, ListState]:
    columns: dict[str, dict[int, Any]] = {
        "bookmark": id_sets.by_id((load_spans(each.spans), each.ids) for each in saved.read),
        "cursor": dict(saved.cursors),
        "limits": id_sets.by_id(
            (tuple((name, load_spans(spans)) for name, spans in limits), ids)
            for limits, ids in saved.limits
        ),
    }
    for name in _TIMES:
        columns[name] = id_sets.by_id((load_time(time), ids) for time, ids in getattr(saved, name))
    for name in _FLAGS:
        columns[name] = id_sets.by_id([(True, getattr(saved, name))])
    owners = list(columns["bookmark"])
    in_field_order = (
        [columns[name].get(owner, default) for owner in owners]
        for name, default in ListState._field_defaults.items()
    )
    return dict(zip(owners, map(ListState, *in_field_order, strict=True), strict=True))


def dump(contents: Contents) -> Values:
    """Encode a state in the current format."""
    id_sets = IdSets({})
    bookmarks = {stream: dict(entry) for stream, entry in contents.entries.items()}
    for key, states in contents.lists.items():
        bookmarks[key.stream].setdefault("lists", {})[key.name] = _dump_list(states, id_sets)
    value: Values = {"format_version": FORMAT_VERSION, "bookmarks": bookmarks}
    if contents.host:
        value["scope"] = {
            "host": contents.host,
            "owners": {kind: _dump_owners(each, id_sets) for kind, each in contents.owners.items()},
            "excluded": sorted(contents.excluded.items()),
        }
    return value | ({"id_sets": id_sets.table} if id_sets.table else {})


def _dump_list(states: dict[int, ListState], id_sets: IdSets) -> Values:
    owners = sorted(states)
    rows = [states[owner] for owner in owners]

    def groups(name: str) -> Iterator[tuple[Any, Ids]]:
        """Group the owners by a field, and leave out those for which it is not set."""
        index = ListState._fields.index(name)
        having = {owner: row[index] for owner, row in zip(owners, rows, strict=True) if row[index]}
        return id_sets.grouped(having, having.values())

    bookmarks = id_sets.grouped(owners, (row.bookmark for row in rows))
    return {
        "read": [{"spans": _dump_spans(spans), "ids": ids} for spans, ids in bookmarks],
        "cursors": [[owner, states[owner].cursor] for owner in owners if states[owner].cursor],
        "limits": [
            [[[name, _dump_spans(spans)] for name, spans in limits], ids]
            for limits, ids in groups("limits")
        ],
        **{name: [[iso(time), ids] for time, ids in groups(name)] for name in _TIMES},
        **{name: dict(groups(name)).get(True, []) for name in _FLAGS},
    }


def _dump_owners(known: dict[int, KnownOwner], id_sets: IdSets) -> Values:
    ids = sorted(known)
    missing = {n: iso(known[n].missing_since) for n in ids if known[n].missing_since}
    return {
        "ids": id_sets.store(ids),
        "paths": [known[number].path for number in ids],
        "roles": list(id_sets.grouped(ids, (known[number].role for number in ids))),
        "missing_since": list(id_sets.grouped(missing, missing.values())),
    }


def _dump_spans(spans: Spans) -> list[list[str]]:
    return [[iso(low), iso(high)] for low, high in spans]


def load_spans(ranges: _Ranges) -> Spans:
    """Decode saved time ranges."""
    return union((load_time(low), load_time(high)) for low, high in ranges)


def load_time(text: str) -> int:
    """Decode a saved time."""
    time = instant(text)
    if time is None:
        raise ValueError(f"'{text}' is not a time")
    return time
