"""The values that go into the schedule and come out of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from ...instants import EPOCH, FOREVER, HOUR, Spans, union, without
from ...state.values import ListState, ListStates
from ..resource import Hint, Resource, StreamList
from ..scope import Owner

Hints = Mapping[int, Mapping[Hint, bool]]
"""For each project, whether each hint shows a change. A hint that gave no answer is left out."""


@dataclass(frozen=True)
class Rules:
    """The settings that the schedule follows. All times are in milliseconds."""

    start: int = EPOCH
    refresh: int = 24 * HOUR
    lookback: int = 36 * HOUR
    reset_projects: Collection[int] = ()
    unhinted_streams: Collection[str] = ()
    """The streams that this run must read whole, so that no hint may put off any of their lists."""


class Reason(StrEnum):
    """Why a list is read. The debug log shows these words."""

    NEW = "it has never been read"
    RESET = "'reset_projects' names the project"
    FUTURE = "its bookmark lies in the future"
    WIDER_ACCESS = "the token's access has widened"
    SECOND_DAY = "it is read once more on its second day"
    EVERY_RUN = "every run reads it"
    DUE = "its last read failed, was refused or did not finish"
    GAPS = "its bookmark has gaps"
    MAY_BE_REFUSED = "the token seems to have lost access to it"
    REFRESH = "its refresh is due"
    HINT = "a hint shows a change"
    NO_ANSWER = "its hint gave no answer"


@dataclass(frozen=True)
class Read:
    """One list to fetch, for one or more streams."""

    resource: Resource
    reason: Reason
    states: Mapping[StreamList, Mapping[int, ListState]]
    """For each stream and owner, the state from which the read starts."""
    owner: Owner | None = None
    """The project or group whose list is fetched. None stands for the whole site."""
    members: tuple[Owner, ...] = ()
    """The owners that a top group's list is read for. It is empty for an owner's own list."""
    spans: Spans = ()
    """The time ranges to fetch, if the list has a replication key."""
    looks_back: bool = False
    main_states: Mapping[str, ListState] = field(default_factory=dict)
    """For each stream whose main list this read supplements, the state of that main list."""

    @property
    def owners(self) -> tuple[Owner, ...]:
        """The owners whose rows the read brings."""
        return self.members or ((self.owner,) if self.owner else ())

    def gaps(self, owner: Owner, start: int) -> Spans:
        """Return the time ranges from `start` on that any of the streams lacks for this owner."""
        if not self.resource.replication_key:
            return ()
        bookmarks = {states[owner.id].bookmark for states in self.states.values()}
        return union(gap for each in bookmarks for gap in without(((start, FOREVER),), each))

    def for_member(self, member: Owner, spans: Spans) -> Read:
        """Return a read of one member's own list, which replaces the top group's list for it."""
        states = {each: {member.id: own[member.id]} for each, own in self.states.items()}
        return replace(self, states=states, owner=member, members=(), spans=spans)


class Skip(NamedTuple):
    """A list that the run knows it cannot read, or cannot read whole."""

    stream_list: StreamList
    owner: Owner
    reason: str


@dataclass
class Questions:
    """The unanswered hints that could put off some of a plan's reads."""

    hints: dict[int, set[Hint]] = field(default_factory=lambda: defaultdict(set))
    """The hints to ask for, by project."""
    last_checked: dict[int, int] = field(default_factory=dict)
    """For each project to ask about changes, the time since which a change counts."""
    never_read: set[int] = field(default_factory=set)
    """The projects to ask about emptiness."""


@dataclass
class Plan:
    """What the schedule has decided."""

    reads: list[Read] = field(default_factory=list)
    """The reads in the order in which they are to start."""
    waits: list[tuple[Resource, Owner]] = field(default_factory=list)
    """The lists that are put off, as nothing suggests that they have new rows."""
    skips: list[Skip] = field(default_factory=list)
    states: ListStates = field(default_factory=dict)
    """The state of every list as it stands before the reads."""
    questions: Questions = field(default_factory=Questions)
