"""The immutable values that the state consists of, and the outcomes that change it."""

from typing import Any, Literal, NamedTuple

import msgspec

from ..instants import Spans
from .damage import damaged

UNKNOWN_LIMITS = "unknown"
"""Marks a migrated state that did not record its limits. The next run records today's limits."""


class ListKey(NamedTuple):
    """Names one stream's progress on one kind of list, such as `project/issues`."""

    stream: str
    name: str


class ListState(NamedTuple):
    """What one stream has read of one list of one project or group. A time of 0 means never."""

    bookmark: Spans = ()
    """The time ranges whose rows are all written. A row to be asked for again is a gap."""
    cursor: Any = None
    """A position that time ranges cannot express, such as the heads of the branches."""
    checked: int = 0
    """When the list was last read to its end, or shown by a hint to be unchanged."""
    due: int = 0
    """Since when the list must be read, whatever the hints say."""
    limits: tuple[tuple[str, Spans], ...] = ()
    """Each limit on the token's access, with the bookmark as it stood when that limit began."""
    refused: bool = False
    """Whether GitLab answered the last read with 403 or 404."""
    ignores_hints: bool = False
    """Whether the list has had a row of a kind that no hint can show."""
    first_seen: int = 0
    """When a new list was first seen. It is reset to 0 at the list's second full read."""
    looked_back: int = 0
    """When a read last started `lookback_hours` before the bookmark."""

    @property
    def last_tried(self) -> int:
        """When the list was last checked, or a read of it last began."""
        return max(self.checked, self.due)

    def cursor_as[T](self, kind: type[T]) -> T | None:
        """Decode the cursor, if there is one."""
        try:
            return None if self.cursor is None else msgspec.convert(self.cursor, kind)
        except msgspec.ValidationError as error:
            raise damaged(error) from None


ListStates = dict[ListKey, dict[int, ListState]]
"""The state of each list, by the id of the project or group that owns the list."""


class KnownOwner(NamedTuple):
    """A project or group that has been in scope."""

    path: str = ""
    role: int = 0
    """The token's access level at the last run. Reporter and above count as Reporter."""
    missing_since: int = 0


Ending = Literal["complete", "incomplete", "refused"]


class Outcome(NamedTuple):
    """All that one read has achieved so far for one stream. Applying it twice does no harm."""

    key: ListKey
    owners: tuple[int, ...]
    spans: Spans = ()
    """The time ranges whose rows are all written."""
    cursor: Any = msgspec.UNSET
    """The new cursor. None removes the saved cursor, and UNSET keeps it."""
    ending: Ending | None = None
    """None while the read goes on."""
    is_empty: bool | None = None
    """Whether the list has had no row so far. None unless this is the list's first read."""
    ignores_hints: bool = False
