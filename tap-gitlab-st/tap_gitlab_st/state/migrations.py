"""Converts the states of earlier releases. No other module knows their formats."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from .._common.options import Values
from ..instants import Spans, union
from . import layout
from .damage import StateError
from .layout import FORMAT_VERSION, Contents, Ids, IdSets, load_spans, load_time
from .values import UNKNOWN_LIMITS, KnownOwner, ListKey, ListState

# Format 2 recorded only that the token lacked the role which a list needs. That role is Reporter,
# except for these lists.
_ROLE_OF_LIST = {"project/audit_events": "maintainer", "group/audit_events": "owner"}
# Format 2 kept the heads of the branches under a key of their own.
_OLD_HEADS, _HEADS = "project/repository/commits", "project/repository/branches"


class _OldRanges(msgspec.Struct):
    spans: list[tuple[str, str]]
    ids: Ids
    without: list[str] = []
    """What the token lacked when these ranges were read."""


class _OldList(msgspec.Struct):
    read: list[_OldRanges] = []
    notes: list[tuple[int, Any]] = []
    arrivals: list[tuple[str, Ids]] = []
    scanned: str | None = None
    watched: list[tuple[Literal["due", "refused", "always"], Ids]] = []


class _OldState(msgspec.Struct):
    bookmarks: dict[str, Values] = {}
    id_sets: dict[str, list[int]] = {}


def migrated(state: Values) -> Values:
    """Return the state in the current format. A damaged one raises ValueError or KeyError."""
    version = state.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise StateError(
            f"The state has format version {version}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade tap-gitlab-st."
        )
    for step in _STEPS[int(version) - 1 :]:
        state = step(state)
    return state


def _from_format_1(state: Values) -> Values:
    """Convert format 1 to format 2, which only added fields whose defaults are right."""
    return state | {"format_version": 2}


def _from_format_2(state: Values) -> Values:
    """Convert format 2, which grouped a list's time ranges by the access that the token lacked."""
    old = msgspec.convert(state, _OldState)
    contents, id_sets = Contents(), IdSets(old.id_sets)
    for stream, entry in old.bookmarks.items():
        contents.entries[stream] = {name: item for name, item in entry.items() if name != "lists"}
        lists = msgspec.convert(entry.get("lists", {}), dict[str, _OldList])
        if heads := lists.pop(_OLD_HEADS, None):
            lists.setdefault(_HEADS, _OldList()).notes = heads.notes
        for name, each in lists.items():
            states = contents.lists[ListKey(stream, name)] = _list_states(name, each, id_sets)
            contents.host = str(entry.get("host", ""))
            known = contents.owners.setdefault(name.partition("/")[0], {})
            known |= dict.fromkeys(states, KnownOwner())
    return layout.dump(contents)


def _list_states(name: str, old: _OldList, id_sets: IdSets) -> dict[int, ListState]:
    cursors, watched = dict(old.notes), id_sets.by_id(old.watched)
    arrivals = id_sets.by_id((load_time(time), ids) for time, ids in old.arrivals)
    scanned = load_time(old.scanned) if old.scanned else 0
    reads: dict[int, list[tuple[set[str], Spans]]] = defaultdict(list)
    for each in old.read:
        read = _limits(name, each.without), load_spans(each.spans)
        for owner in id_sets.expand(each.ids):
            reads[owner].append(read)

    def state_of(owner: int) -> ListState:
        own, why = reads[owner], watched.get(owner)
        limits = [
            (limit, union(span for had, spans in own if limit not in had for span in spans))
            for limit in sorted({limit for had, _ in own for limit in had})
        ]
        return ListState(
            bookmark=union(span for _, spans in own for span in spans),
            cursor=cursors.get(owner),
            checked=scanned,
            due=scanned if why in {"due", "refused"} else 0,
            limits=(*limits, (UNKNOWN_LIMITS, ())),
            refused=why == "refused",
            ignores_hints=why == "always",
            first_seen=arrivals.get(owner, 0),
        )

    return {owner: state_of(owner) for owner in {*reads, *cursors}}


def _limits(name: str, lacking: list[str]) -> set[str]:
    """Translate format 2's names for what the token lacked into the names of today's limits."""
    limits = set(lacking) - {"role", "admin", "public"}
    # Without "admin", the user was taken for an administrator, whose role makes no difference.
    if "admin" in lacking:
        limits.add(_ROLE_OF_LIST.get(name, "reporter"))
        if "public" in lacking and name not in _ROLE_OF_LIST:
            limits.add("internal")
    return limits


_STEPS: tuple[Callable[[Values], Values], ...] = (_from_format_1, _from_format_2)
