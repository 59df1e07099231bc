"""Passes the outcomes of reads to the state, once it is safe to do so.

Most lists prove by answering 200 that all their rows came, and their outcomes are applied at once.
Other lists hide rows without saying so. Their outcomes wait until a later survey shows that the
token's access has not narrowed in the meantime.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import filterfalse

import msgspec

from .._common.errors import RunError
from ..gitlab.client import IS_URGENT
from ..gitlab.refusals import OutageError
from ..state.bookmarks import Bookmarks
from ..state.values import Outcome
from . import access
from .discovery.survey import Survey
from .extraction import Extraction
from .partition import PAGE_SIZE, Partition
from .resource import StreamList
from .scope import Scope

_LAST_TRY_SECONDS = 10
# The gap between two access checks is counted in requests, and doubles up to a limit. The projects'
# own lists are cheap to check. A group's list needs a check of all its projects, so its gaps are
# multiplied by the number of pages of projects.
_FIRST_GAP, _WIDEST_GAP = 8, 24
_FIRST_GROUP_GAP, _WIDEST_GROUP_GAP = 2, 64


class Recorder:
    """Applies the outcomes of a run's reads to the state, and checks the token's access."""

    def __init__(
        self,
        extraction: Extraction,
        bookmarks: Bookmarks,
        survey: Survey,
        checkpoint: Callable[[], None],
    ) -> None:
        """`checkpoint` is called whenever the state may have changed."""
        self._extraction, self._bookmarks = extraction, bookmarks
        self._survey, self._checkpoint = survey, checkpoint
        self._before, self._now = extraction.scope, extraction.clocks.signpost
        self._unchecked: dict[Partition, None] = {}
        """The reads that have advanced since the last access check, in order."""
        self._trees: list[Partition] = []
        self._has_advanced = asyncio.Event()
        self._narrowed: set[tuple[StreamList, int]] = set()

    def start(self, partition: Partition) -> None:
        """Make a read's lists due before it begins, so that an interrupted read is repeated."""
        if partition.is_tree:
            self._trees.append(partition)
        # This time is just before the run's own. So if the read is interrupted, the next run starts
        # it before the lists that this run finished.
        self._make_due(partition, self._now - 1)

    def _make_due(self, partition: Partition, tried_at: int = 0) -> None:
        """Make a read's lists due, and store `tried_at` as the time when they were last tried.

        That time decides the order of the next run's reads. Without `tried_at`, each list gets back
        the time that it had before this run.
        """
        for each, states in partition.read.states.items() if partition.read else ():
            for owner, state in states.items():
                self._bookmarks.make_due(each.key, owner, tried_at or state.last_tried)

    def advance(self, partition: Partition) -> None:
        """Apply what a read has achieved so far, or keep it for the next access check."""
        lists = partition.read.states if partition.read else ()
        if any(each.hides_rows for each in lists):
            self._unchecked[partition] = None
        self._has_advanced.set()
        # A group's list has thousands of owners, so its outcomes are built only for a check.
        if not partition.is_tree:
            if partition.tally.ending == "complete":
                # If the run is stopped before the access check, this read counts for nothing. The
                # next run should then repeat it early, as if it had not been tried.
                self._make_due(partition)
            for each, outcome in partition.tally.outcomes():
                if not _needs_check(each, outcome):
                    self._bookmarks.apply(outcome, self._now)
        self._checkpoint()

    async def follow(self, work: Coroutine[None, None, None]) -> None:
        """Run the reads. Check access during them, so that a stopped run keeps its progress."""
        reading = asyncio.create_task(work)
        reading.add_done_callback(lambda _: self._has_advanced.set())
        # Access checks skip the queue of requests, because a stopped run loses every outcome that
        # still waits for a check.
        urgency = IS_URGENT.set(True)
        try:
            await self._check_now_and_then(reading)
            await reading
        except OutageError:
            await _cancel(reading)
            with suppress(RunError, TimeoutError):
                await asyncio.wait_for(self._check_access([*self._unchecked]), _LAST_TRY_SECONDS)
            raise
        finally:
            IS_URGENT.reset(urgency)
            await _cancel(reading)
        await self._extraction.check_not_locked_out()
        await self._check_access([*self._unchecked])

    async def _check_now_and_then(self, reading: asyncio.Task[None]) -> None:
        """Check the token's access at growing intervals, until `reading` is done."""
        transport = self._extraction.client.transport
        pages = 1 + len(self._before.owners["project"]) // PAGE_SIZE
        first_group_gap = max(_FIRST_GROUP_GAP * pages, _FIRST_GAP)
        gap, group_gap = _FIRST_GAP, first_group_gap
        last_check = last_group_check = transport.requests
        while await self._has_advanced.wait() and not reading.done():
            self._has_advanced.clear()
            own = [each for each in self._unchecked if _is_of_one_project(each)]
            has_groups = len(own) < len(self._unchecked)
            # Once the top groups' lists have ended, a later check would only delay the run's end.
            have_ended = bool(self._trees) and all(tree.tally.ending for tree in self._trees)
            needed = first_group_gap if have_ended and not own else group_gap
            if has_groups and transport.requests - last_group_check >= needed:
                await self._check_access([*self._unchecked])
                group_gap = min(2 * group_gap, _WIDEST_GROUP_GAP * pages)
                last_check = last_group_check = transport.requests
            elif own and transport.requests - last_check >= gap:
                gap, last_check = min(2 * gap, _WIDEST_GAP), transport.requests
                await self._check_access(own)

    async def _check_access(self, partitions: list[Partition]) -> None:
        """Survey the owners of these reads again, and apply the outcomes where access has held."""
        # The outcomes are taken first, because a check says nothing about rows read after it.
        outcomes = [
            (each, _worth_checking(partition, each, outcome))
            for partition in partitions
            for each, outcome in partition.tally.outcomes()
            if _needs_check(each, outcome)
        ]
        for partition in partitions:
            del self._unchecked[partition]
        wanted: dict[str, set[int]] = defaultdict(set)
        for each, outcome in outcomes:
            if outcome.owners:
                wanted[each.resource.scope].update(outcome.owners)
        if not wanted or self._extraction.is_dry_run:
            return
        after = await self._survey.again(self._before, wanted)
        for each, outcome in outcomes:
            owners = tuple(owner for owner in outcome.owners if self._has_held(each, owner, after))
            self._bookmarks.apply(outcome._replace(owners=owners), self._now)
        self._checkpoint()

    def _has_held(self, each: StreamList, number: int, after: Scope) -> bool:
        """Return whether every check so far has found the access as wide as at the start."""
        kind = each.resource.scope
        was, now = self._before.owners[kind][number], after.owners[kind].get(number)
        if was != now and (
            not now
            or now.top_group != was.top_group
            or not access.limits(each, now, after) <= access.limits(each, was, self._before)
        ):
            # Remember the loss. If access returns, rows may still have been hidden in between.
            self._narrowed.add((each, number))
            reason = "it moved, or showed the token less, during the run"
            self._extraction.report.skip(each.stream, was.path, reason)
        return (each, number) not in self._narrowed


def _is_of_one_project(partition: Partition) -> bool:
    return partition.resource.scope == "project" and not partition.is_tree


def _worth_checking(partition: Partition, each: StreamList, outcome: Outcome) -> Outcome:
    """Leave the projects without new rows out of the outcome of a large group's short list.

    Checking their access would take GitLab seconds for every 100 projects. Without the check their
    bookmarks stay where they are, so the next run asks the group's list for a longer time. That is
    still one request. Once the list fills a page or looks back, all the projects are checked.
    """
    read, tally = partition.read, partition.tally
    if not read or len(read.members) <= PAGE_SIZE or read.looks_back or len(read.spans) > 1:
        return outcome
    # Most members must keep one bookmark in common, as the others are read one by one.
    if tally.rows_fetched >= min(PAGE_SIZE, len(read.members) // 4):
        return outcome
    states = read.states[each]

    def can_stay(owner: int) -> bool:
        return bool(states[owner].bookmark) and owner not in tally.with_new_rows

    return outcome._replace(owners=tuple(filterfalse(can_stay, outcome.owners)))


def _needs_check(each: StreamList, outcome: Outcome) -> bool:
    """Return whether the outcome claims rows that the token's access may have hidden."""
    claims_rows = outcome.spans or outcome.cursor is not msgspec.UNSET
    return each.hides_rows and bool(claims_rows or outcome.ending == "complete")


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
