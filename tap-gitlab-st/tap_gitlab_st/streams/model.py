"""The words that streams are declared in."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .feed import Feed, Run, Taker
    from .stream import BuiltInStream

TakerFactory = Callable[["Run", "BuiltInStream", "Listing"], "Taker"]


@dataclass(frozen=True, eq=False)
class Listing:
    """One of GitLab's lists. It is fetched once, however many streams feed on it."""

    name: str
    """Its key in the state, so it must never change."""
    path: str
    """Below `projects/:id` or `groups/:id`."""
    read: Callable[[Feed], Awaitable[None]]
    over: Literal["project", "group", "site", "other"] = "project"
    """What it is read once for. `other` lists are driven by the scope or by a parent row."""
    params: Mapping[str, str] = field(default_factory=dict)
    tree_params: Mapping[str, str] | None = None
    """Set if one request on a top group, with these added, covers all that is below it."""
    time: str | None = None
    """The field that bookmarks compare. Without it, the list is read in full."""
    since: str | None = None
    """The parameter that leaves out older rows, for readers that have no fixed one."""
    identity: tuple[str, ...] = ("id",)
    needs: tuple[str, ...] = ()
    """More fields that its reader looks at."""
    by_id: bool = False
    """True if new rows only ever join at the end."""
    tie_order: str = "updated_at"
    """The `order_by` that is stable among rows with one `updated_at`."""
    feature: str | None = None
    """The project feature that hides this list in silence when it is off."""
    reshape: Callable[[bytes], bytes] | None = None


@dataclass(frozen=True)
class Spec:
    """A stream: its lists, and what it does with the rows of each."""

    name: str
    sources: Mapping[Listing, TakerFactory]
    keys: tuple[str, ...] = ("id",)
    bookmark: str | None = None
    """The records' own field that the bookmark follows, if they have one."""
    default: bool = False
    once: bool = False
    """True if its lists can overlap, so that a key must be written only the first time."""
