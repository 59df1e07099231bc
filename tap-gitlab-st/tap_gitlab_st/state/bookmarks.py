"""Holds the state during a run. No other module changes the state."""

import uuid
from collections.abc import Collection, Iterable, Mapping
from functools import cache

import msgspec

from .._common.logs import logger
from .._common.options import Values
from ..instants import DAY, Spans, union
from . import layout
from .damage import damaged
from .migrations import migrated
from .values import KnownOwner, ListKey, ListState, ListStates, Outcome

_FORGET_AFTER = 90 * DAY


class Bookmarks:
    """The state of all streams, including the streams that this run does not read."""

    def __init__(self, given: Values) -> None:
        self.given = given
        self.resumes = bool(given.get("bookmarks"))
        self.changed = False
        # A target's ledger uses this id to tell which states it has kept up with.
        self._run_id = uuid.uuid4().hex
        try:
            self._contents = layout.load(migrated(given))
        except (ValueError, KeyError) as error:
            raise damaged(error) from None

    def dump(self) -> Values:
        """Return the value of a STATE message."""
        return layout.dump(self._contents) | {"run_id": self._run_id}

    def entry(self, stream: str) -> Values:
        """Return what a stream has stored apart from its lists, such as an endpoint's bookmark."""
        return self._contents.entries.get(stream, {})

    def update_entry(self, stream: str, values: Values) -> None:
        """Store these values for an endpoint."""
        self._contents.entries[stream] = self.entry(stream) | values
        self.changed = True

    @property
    def lists(self) -> Mapping[ListKey, Mapping[int, ListState]]:
        """The state of each list of the built-in streams, by the id of the list's owner."""
        return self._contents.lists

    @property
    def excluded(self) -> Mapping[str, Collection[int]]:
        """For each plain path in `exclude_projects`, the projects that have been at that path."""
        return self._contents.excluded

    def known(self, kind: str) -> Mapping[int, KnownOwner]:
        """Return the projects or groups that have been in scope."""
        return self._contents.owners.get(kind, {})

    def open_host(self, host: str) -> None:
        """Set the GitLab host.

        If it has changed, forget the known owners, whose ids differ here.
        """
        contents = self._contents
        if contents.host != host:
            contents.host, contents.excluded = host, {}
            contents.owners = {kind: {} for kind in contents.owners}

    def open_stream(self, stream: str, settings: Values, *, afresh: bool) -> bool:
        """Prepare a built-in stream for this run, and return whether it starts from nothing.

        It starts over if its bookmarks were made for another host, or with other `settings`.
        """
        saved, host = self.entry(stream), self._contents.host
        entry = {"host": host, "settings": [list(pair) for pair in sorted(settings.items())]}
        if saved and saved.get("host") != host:
            logger.warning("The bookmark of '%s' is not for %s, so it starts over.", stream, host)
            afresh = True
        elif saved and saved.get("settings", []) != entry["settings"]:
            logger.warning(
                "A setting that '%s' depends on has changed, so it starts over. Events that are "
                "already stored keep their old values, so a right history needs a new SensorsData "
                "project.",
                stream,
            )
            afresh = True
        self._contents.entries[stream] = entry
        own = [states for key, states in self._contents.lists.items() if key.stream == stream]
        for states in own if afresh else ():
            states.clear()
        return not any(own)

    def remember_exclusions(self, excluded: Mapping[str, Collection[int]]) -> None:
        """Store which projects each excluded path stands for."""
        self._contents.excluded = {path: sorted(ids) for path, ids in excluded.items() if ids}
        self.changed = True

    def remember_owners(
        self, kind: str, found: Mapping[int, KnownOwner], missing: Iterable[int], now: int
    ) -> None:
        """Store the projects or groups in scope, and drop any that has been missing for 90 days."""
        known = self._contents.owners.setdefault(kind, {})
        known |= found
        lists = [each for key, each in self._contents.lists.items() if key.name.startswith(kind)]
        for owner in missing:
            since = known[owner].missing_since or now
            known[owner] = known[owner]._replace(missing_since=since)
            if now - since >= _FORGET_AFTER:
                del known[owner]
                for states in lists:
                    states.pop(owner, None)
        self.changed = True

    def adopt(self, planned: ListStates) -> None:
        """Store the starting state of each list, as the schedule has worked it out."""
        for key, states in planned.items():
            self._contents.lists.setdefault(key, {}).update(states)
        self.changed = True

    def make_due(self, key: ListKey, owner: int, last_tried: int) -> None:
        """Make a list due, so that it stays due if its read never ends.

        `last_tried` gives the list its place in the next run, which starts with the lists that were
        tried longest ago. It is 0 for a list that has never been tried.
        """
        states = self._contents.lists[key]
        states[owner] = states[owner]._replace(due=last_tried or 1, refused=False)
        self.changed = True

    def apply(self, outcome: Outcome, now: int) -> None:
        """Record what a read has achieved."""
        changes: Values = {}
        if outcome.cursor is not msgspec.UNSET:
            changes["cursor"] = outcome.cursor
        if outcome.ending == "complete":
            changes |= {"checked": now, "due": 0}
        elif outcome.ending:
            changes |= {"due": now, "refused": outcome.ending == "refused"}
        if outcome.is_empty is not None and outcome.spans:
            changes["first_seen"] = now if outcome.is_empty else 0
        if outcome.ignores_hints:
            changes["ignores_hints"] = True
        if not changes and not outcome.spans:
            return

        @cache  # the projects of a group mostly have equal bookmarks
        def extended(bookmark: Spans) -> Spans:
            return union([*bookmark, *outcome.spans])

        states = self._contents.lists[outcome.key]
        for owner in outcome.owners:
            old = states[owner]
            states[owner] = old._replace(bookmark=extended(old.bookmark), **changes)
        self.changed = True
