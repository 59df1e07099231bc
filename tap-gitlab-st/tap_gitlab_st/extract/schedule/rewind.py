"""The rules that move a bookmark back, so that the tap reads some time again."""

import zlib

from ...gitlab.clock import Clocks
from ...instants import DAY, FOREVER, HOUR, Spans, without
from ...state.values import UNKNOWN_LIMITS, ListState
from .terms import Reason, Rules

# Less than a day, so that a daily job which starts a little early still looks back.
_LOOK_BACK_AFTER = 20 * HOUR
# Each owner waits up to this much longer, so that no single run looks back for every busy project.
# The lists of one owner look back together. Otherwise, the look-back of its pipelines would fetch
# each pipeline's jobs one by one, although the look-back of its jobs brings them all.
_LOOK_BACK_SPREAD = 3 * HOUR
# By default, refreshes are about 18 hours apart. With the interval above, only every second refresh
# would look back, so a refresh has this shorter interval.
_LOOK_BACK_AT_REFRESH_AFTER = 12 * HOUR


def rewound(
    state: ListState, owner: int, limits: frozenset[str], clocks: Clocks, *, is_reset: bool
) -> tuple[ListState, Reason | None]:
    """Remove from the bookmark any time that must be read again. Return the state and the reason.

    `limits` names everything that narrows the token's access today.
    """
    reason = None
    if is_reset:
        reason = Reason.RESET
    elif _lies_in_future(state, clocks):
        reason = Reason.FUTURE
    elif state.first_seen and clocks.signpost >= _second_read_at(state.first_seen, owner):
        state, reason = state._replace(first_seen=0), Reason.SECOND_DAY
    if reason:
        state = _cut_to(state, ())._replace(refused=False)
    if limits or state.limits:
        state, has_widened = _under_limits(state, limits)
        reason = reason or (Reason.WIDER_ACCESS if has_widened else None)
    return state, reason


def _lies_in_future(state: ListState, clocks: Clocks) -> bool:
    """Return whether the bookmark ends in the future, which shows that a clock was wrong."""
    if not state.bookmark or state.bookmark[-1][1] <= clocks.earlier:
        return False
    # If the bookmark is ahead of only one of today's two clocks, that clock may just be slow. A
    # migrated bookmark gets no such benefit, as it may have been made from a single clock.
    return state.bookmark[-1][1] > clocks.later or UNKNOWN_LIMITS in dict(state.limits)


def _second_read_at(first_seen: int, owner: int) -> int:
    """Return when to read a new list again. The time varies by owner, to spread the load."""
    return first_seen + DAY + zlib.crc32(b"%d" % owner) % DAY


def _under_limits(state: ListState, limits: frozenset[str]) -> tuple[ListState, bool]:
    """Record each new access limit, and unmark the time that was read under a lifted limit.

    Return the new state, and whether any limit was lifted.
    """
    saved = dict(state.limits)
    if saved.keys() == limits:
        return state, False
    was_unknown = saved.pop(UNKNOWN_LIMITS, None) is not None
    lifted = saved.keys() - limits
    for name in lifted:
        state = _cut_to(state, saved[name])
    # If the limits were not recorded, today's limits are taken to have applied all along.
    before_new_limit = () if was_unknown else state.bookmark
    kept = dict(state.limits)
    recorded = tuple((name, kept.get(name, before_new_limit)) for name in sorted(limits))
    return state._replace(limits=recorded), bool(lifted)


def _cut_to(state: ListState, kept: Spans) -> ListState:
    """Keep only these time ranges as read, and make the list due."""

    def cut(spans: Spans) -> Spans:
        return without(spans, without(spans, kept))

    # Each remaining limit stores the time that was read before the limit began. Time that is read
    # again now falls under that limit, so it leaves those records too.
    limits = tuple((name, cut(before)) for name, before in state.limits)
    due = state.due or state.checked
    return state._replace(bookmark=cut(state.bookmark), cursor=None, limits=limits, due=due)


def is_time_to_look_back(
    state: ListState, owner: int, rules: Rules, now: int, *, is_refresh: bool
) -> bool:
    """Return whether a read of this owner's list should start before its bookmark."""
    if not rules.lookback or not state.bookmark:
        return False
    # A list that keeps failing must not fall further back each day.
    if state.due and state.bookmark[-1][1] < state.looked_back:
        return False
    is_rare_refresh = is_refresh and rules.refresh >= DAY
    usual = _LOOK_BACK_AFTER + zlib.crc32(b"%d" % owner) % _LOOK_BACK_SPREAD
    interval = _LOOK_BACK_AT_REFRESH_AFTER if is_rare_refresh else usual
    return not 0 <= now - state.looked_back < interval


def looking_back(state: ListState, rules: Rules, now: int) -> ListState:
    """Return the state with the last `lookback_hours` taken off its bookmark."""
    if not state.bookmark:
        return state._replace(looked_back=now)
    bookmark = without(state.bookmark, ((state.bookmark[-1][1] - rules.lookback, FOREVER),))
    return state._replace(bookmark=bookmark, looked_back=now, due=state.due or state.checked)
