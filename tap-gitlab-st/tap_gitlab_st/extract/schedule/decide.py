"""The schedule: one pure function that decides which lists a run reads, and why."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...gitlab.clock import Clocks
from ...instants import EPOCH, FOREVER, HOUR, without
from ...state.values import ListKey, ListState
from .. import access
from ..resource import Resource, StreamList
from ..scope import Owner, Scope
from .rewind import is_time_to_look_back, looking_back, rewound
from .terms import Hints, Plan, Read, Reason, Rules, Skip

# The refresh period is divided into this many moments, and each owner's refresh falls on one of
# them, so that no single run reads every list. More moments would make the state larger, because
# only owners that are read together share a bookmark.
_REFRESH_MOMENTS = 96
_NEVER_READ = ListState()


def plan(
    lists: Sequence[StreamList],
    saved: Mapping[ListKey, Mapping[int, ListState]],
    scope: Scope,
    hints: Hints,
    clocks: Clocks,
    rules: Rules,
) -> Plan:
    """Decide for each list of each owner whether it is read, put off or skipped."""
    by_resource: dict[Resource, list[StreamList]] = defaultdict(list)
    for each in lists:
        by_resource[each.resource].append(each)
    # A list that supplements a main list depends on the main list's state, so main lists go first.
    mains = {each.supplements for each in lists}
    planner = _Planner(saved, scope, hints, clocks, rules)
    for resource in sorted(by_resource, key=lambda resource: resource not in mains):
        planner.add(resource, by_resource[resource])
    planner.plan.reads.sort(key=priority)
    return planner.plan


def priority(read: Read) -> tuple[bool, int, bool, int, int]:
    """Return a read's sort key. Runs that are always stopped early still reach every list.

    The lists of top groups and of the site start first, because they are the longest. Then come the
    lists that were tried longest ago. Among lists that were tried at the same time, a list that
    failed comes last. Any remaining tie goes to the list whose last complete read is oldest.
    """
    if read.members or not read.owner:
        return False, 0, False, 0, 0
    state = next(iter(read.states.values()))[read.owner.id]
    return True, state.last_tried, bool(state.due), state.checked, read.owner.id


@dataclass
class _Planner:
    """Builds the result of `plan`."""

    saved: Mapping[ListKey, Mapping[int, ListState]]
    scope: Scope
    hints: Hints
    clocks: Clocks
    rules: Rules

    def __post_init__(self) -> None:
        self.plan = Plan()
        self._now = self.clocks.signpost

    def add(self, resource: Resource, lists: list[StreamList]) -> None:
        """Plan the reads of one resource for every owner. `lists` has the streams that read it."""
        if resource.scope == "site":
            self.plan.reads.append(Read(resource, Reason.EVERY_RUN, {each: {} for each in lists}))
        if resource.scope not in self.scope.owners:
            return
        self.plan.states |= {each.key: {} for each in lists}
        trees: dict[tuple[int, tuple[StreamList, ...]], dict[Owner, Reason | None]] = {}
        for owner in self.scope.owners[resource.scope].values():
            rewinds = [self._prepare(each, owner) for each in lists]
            reason = next(filter(None, rewinds), None)
            readable = tuple(each for each in lists if self._is_readable(each, owner))
            if not readable:
                continue
            if resource.tree_params and owner.top_group and owner.role >= resource.tree_role:
                trees.setdefault((owner.top_group, readable), {})[owner] = reason
            elif reason := reason or self._first_reason(readable, owner):
                self._read_own(readable, owner, reason)
            else:
                self._put_off(readable, owner)
        for (group, readable), members in trees.items():
            self._read_tree(readable, self.scope.owners["group"][group], members)

    def _prepare(self, each: StreamList, owner: Owner) -> Reason | None:
        """Put a list's starting state into the plan. If its bookmark moved back, return why."""
        resource, known = each.resource, self.saved.get(each.key, {})
        state = known.get(owner.id, _NEVER_READ)
        if resource.replication_key and not state.looked_back:
            state = state._replace(looked_back=self._now)
        if known and owner.id not in known and resource.replication_key and not each.supplements:
            # A direct transfer may still be filling a project that joins after the first run.
            state = state._replace(first_seen=self._now)
        limits = access.limits(each, owner, self.scope)
        is_reset = resource.scope == "project" and owner.id in self.rules.reset_projects
        state, reason = rewound(state, owner.id, limits, self.clocks, is_reset=is_reset)
        main = self._main_state(each, owner)
        if main and not (main.bookmark or main.cursor) and not self._was_just_put_off(main):
            # The main list is about to be read in full, which brings every change so far.
            state = state._replace(bookmark=((EPOCH, self._now),))
        self.plan.states[each.key][owner.id] = state
        return reason

    def _was_just_put_off(self, state: ListState) -> bool:
        return state.checked == self._now and not state.due

    def _main_state(self, each: StreamList, owner: Owner) -> ListState | None:
        if not each.supplements:
            return None
        return self.plan.states[ListKey(each.stream, str(each.supplements.state_key))][owner.id]

    def _is_readable(self, each: StreamList, owner: Owner) -> bool:
        """Return whether a list can be read, and note a skip if it cannot be read whole."""
        if obstacle := access.obstacle(each, owner, self.scope):
            self.plan.skips.append(Skip(each, owner, obstacle))
            states = self.plan.states[each.key]
            state = states[owner.id]
            states[owner.id] = state._replace(due=state.due or state.checked)
            return False
        resource = each.resource
        if access.hides_rows_from_role(resource, owner) and not access.refused_because(
            resource, owner
        ):
            role = resource.full_role.name.title()
            reason = f"only the rows that need the role {role}, which come with that role"
            self.plan.skips.append(Skip(each, owner, reason))
        return True

    def _first_reason(self, lists: Iterable[StreamList], owner: Owner) -> Reason | None:
        for each in lists:
            if reason := self._reason(each, owner):
                return reason
        return None

    def _reason(self, each: StreamList, owner: Owner) -> Reason | None:
        """Return why an owner's own list must be read, or None if it can wait."""
        resource, state = each.resource, self.plan.states[each.key][owner.id]
        if not state.checked and not state.due:
            return None if self._seems_empty(each, owner) else Reason.NEW
        # Issues and merge requests are read on every run. Their hint is used only for a project
        # that the top group's list leaves out because of the token's role.
        is_outside_groups = bool(resource.tree_params) and not owner.top_group
        if not resource.hint or is_outside_groups:
            return Reason.EVERY_RUN
        if self._is_refresh_due(owner, state):
            return Reason.REFRESH
        if access.refused_because(resource, owner):
            # Hints show no change in a list that is closed to the token, so they prove nothing.
            return None if state.refused else Reason.MAY_BE_REFUSED
        return self._unfinished(resource, state) or self._hinted(resource, owner, state)

    def _seems_empty(self, each: StreamList, owner: Owner) -> bool:
        """Return whether a list that has never been read may wait for its first refresh."""
        hint = each.resource.emptiness_hint
        if not hint or not self.rules.refresh or each.stream in self.rules.unhinted_streams:
            return False
        if access.refused_because(each.resource, owner):
            return False  # a list that is closed to the token looks empty too
        has_rows = self.hints.get(owner.id, {}).get(hint)
        if has_rows is None:
            self.plan.questions.hints[owner.id].add(hint)
            self.plan.questions.never_read.add(owner.id)
        return has_rows is False

    def _is_refresh_due(self, owner: Owner, state: ListState) -> bool:
        """Return whether the owner's moment of refresh has come since the list was last checked.

        The moment comes every three quarters of `refresh_hours`. The last quarter allows for the
        wait until the next run. If runs are further apart than that, the refresh is made early.
        """
        period, spare = self.rules.refresh * 3 // 4, self.rules.refresh // 4
        since = state.due if state.refused else state.checked
        if not period or not 0 <= self._now - since < period:
            return bool(since) or not period
        horizon = self._now + max(self._now - since - spare, 0)
        moment = zlib.crc32(b"%d" % owner.id) % _REFRESH_MOMENTS * period // _REFRESH_MOMENTS
        return (horizon - moment) // period != (since - moment) // period

    def _unfinished(self, resource: Resource, state: ListState) -> Reason | None:
        """Return the reason to read a list that earlier runs have not read completely."""
        if state.due:
            return Reason.DUE
        has_seemed_empty = resource.emptiness_hint and state.first_seen and not state.bookmark
        if resource.replication_key and not has_seemed_empty:
            gaps = without(((self.rules.start, FOREVER),), state.bookmark)
            if len(gaps) > 1 or gaps[0][0] == self.rules.start:
                return Reason.GAPS
        return None

    def _hinted(self, resource: Resource, owner: Owner, state: ListState) -> Reason | None:
        """Return the reason to read a list whose hint shows a change, or cannot be trusted."""
        if state.ignores_hints:
            return Reason.EVERY_RUN
        if resource.hint == "activity":
            # GitLab moves `last_activity_at` at most once an hour, and a mirror's pulls may not.
            is_active = (owner.last_activity or FOREVER) >= state.checked - HOUR
            return Reason.HINT if is_active or owner.is_mirror else None
        # GraphQL is not asked for these two hints. They show no change unless a row reveals one.
        answers = {"refresh": False, "environments": False, **self.hints.get(owner.id, {})}
        if resource.hint not in answers:
            return Reason.NO_ANSWER
        return Reason.HINT if answers[resource.hint] else None

    def _put_off(self, lists: Sequence[StreamList], owner: Owner) -> None:
        """Leave these lists unread in this run, as a skip if GitLab is sure to refuse them."""
        refusal = access.refused_because(lists[0].resource, owner)
        for each in lists:
            if refusal:
                self.plan.skips.append(Skip(each, owner, refusal))
            else:
                states = self.plan.states[each.key]
                state = states[owner.id]
                if each.resource.replication_key and not state.bookmark:
                    # Like any list that is empty at first, it is read in full on its second day.
                    state = state._replace(first_seen=state.first_seen or self._now)
                states[owner.id] = state._replace(checked=self._now)
        if not refusal:
            self.plan.waits.append((lists[0].resource, owner))

    def _read_own(self, lists: Sequence[StreamList], owner: Owner, reason: Reason) -> None:
        """Plan a read of one owner's own list."""
        read = self._read(lists, [owner], reason)
        if reason is Reason.NO_ANSWER and read.resource.hint:
            questions = self.plan.questions
            times = [states[owner.id].checked or FOREVER for states in read.states.values()]
            questions.hints[owner.id].add(read.resource.hint)
            questions.last_checked[owner.id] = min(
                questions.last_checked.get(owner.id, FOREVER), *times
            )
        mains = {each.stream: main for each in lists if (main := self._main_state(each, owner))}
        spans = read.gaps(owner, self.rules.start)
        self.plan.reads.append(replace(read, owner=owner, spans=spans, main_states=mains))

    def _read_tree(
        self, lists: Sequence[StreamList], group: Owner, members: Mapping[Owner, Reason | None]
    ) -> None:
        """Plan one read of the top group's list, for the time ranges that most members lack.

        A member that lacks other time ranges too gets a read of its own list for those.
        """
        read = self._read(lists, list(members), Reason.EVERY_RUN)
        gaps = {member: read.gaps(member, self.rules.start) for member in members}
        common = Counter(gaps.values()).most_common(1)[0][0]
        reason = next((members[m] for m in members if members[m] and gaps[m] == common), None)
        self.plan.reads.append(
            replace(
                read, reason=reason or read.reason, owner=group, members=(*members,), spans=common
            )
        )
        for member, own_reason in members.items():
            if gaps[member] != common and (rest := without(gaps[member], common)):
                own = read.for_member(member, rest)
                self.plan.reads.append(replace(own, reason=own_reason or Reason.GAPS))

    def _read(self, lists: Sequence[StreamList], owners: Sequence[Owner], reason: Reason) -> Read:
        """Return a read of these lists. If one bookmark is due to look back, all look back.

        That keeps their bookmarks equal, so that one request can go on serving them all.
        """
        resource, is_refresh = lists[0].resource, reason is Reason.REFRESH
        tables = [self.plan.states[each.key] for each in lists]
        looks_back = any(
            is_time_to_look_back(
                table[owner.id], owners[0].id, self.rules, self._now, is_refresh=is_refresh
            )
            for table in tables
            for owner in owners
        )
        for table in tables if looks_back else ():
            table |= {o.id: looking_back(table[o.id], self.rules, self._now) for o in owners}
        states = {
            each: {owner.id: table[owner.id] for owner in owners}
            for each, table in zip(lists, tables, strict=True)
        }
        return Read(resource, reason, states, looks_back=looks_back)
