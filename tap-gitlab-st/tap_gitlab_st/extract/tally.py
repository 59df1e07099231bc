"""Records what one read has achieved, and turns that into outcomes for the state."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ..instants import Span, Spans, union, without
from ..state.values import Ending, ListState, Outcome
from .resource import Hint, StreamList
from .schedule import Read


@dataclass(eq=False)
class PageInHand:
    """A page of parent rows for which a stream is still fetching children or details."""

    span: Span
    unfinished: dict[int, int]
    """The time of each row that is not finished, by the row's `id()`."""


@dataclass
class StreamTally:
    """What one read has achieved for one stream."""

    covered: Spans = ()
    holes: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    """For each owner, the times of the rows that the next run must fetch again."""
    pages_in_hand: list[PageInHand] = field(default_factory=list)
    cursor: Any = msgspec.UNSET
    is_incomplete: bool = False
    """Whether the list must stay due although it has no hole."""

    def spans(self) -> Spans:
        """Return the time ranges that are done. A page counts up to its first unfinished row."""
        started = (
            (page.span[0], min([page.span[1], *page.unfinished.values()]))
            for page in self.pages_in_hand
        )
        return union([*self.covered, *started])


class Tally:
    """The progress of one read, for each of its streams.

    A list below a parent row has a tally too. That tally is unused, as such a list has no bookmark.
    """

    def __init__(self, read: Read | None) -> None:
        self._states = read.states if read else {}
        self.streams: dict[str, StreamTally] = defaultdict(StreamTally)
        self.ending: Ending | None = None
        self.ignores_hints = False
        self.revealed: set[Hint] = set()
        """The hints of the owner's other lists that, as a row has shown, have changed."""
        self.without_rows = {
            owner
            for each, states in self._states.items()
            for owner, state in states.items()
            if _is_first_read(each, state)
        }
        """The owners that are read for the first time, and have had no row yet."""
        self.rows_fetched = 0
        self.with_new_rows: set[int] = set()
        """The members of a top group's list that have had a row outside their bookmarks."""

    def outcomes(self) -> Iterator[tuple[StreamList, Outcome]]:
        """Yield the outcomes so far. Owners with the same progress share one outcome."""
        for each, states in self._states.items():
            tally = self.streams[each.stream]
            alike: dict[tuple[Spans | None, bool | None], list[int]] = defaultdict(list)
            for owner, state in states.items():
                holes = union(tally.holes[owner]) if owner in tally.holes else None
                is_empty = owner in self.without_rows if _is_first_read(each, state) else None
                alike[holes, is_empty].append(owner)
            spans = tally.spans()
            for (holes, is_empty), owners in alike.items():
                ending = self.ending
                if ending == "complete" and (holes is not None or tally.is_incomplete):
                    ending = "incomplete"
                own = without(spans, holes) if holes else spans
                rest = tally.cursor, ending, is_empty, self.ignores_hints
                yield each, Outcome(each.key, tuple(owners), own, *rest)


def _is_first_read(each: StreamList, state: ListState) -> bool:
    """Return whether this list has never been read for this owner.

    If such a list turns out to be empty, it is read from the start once more on its second day.
    """
    has_history = state.bookmark or state.checked or state.first_seen
    return bool(each.resource.replication_key) and not has_history and not each.supplements
