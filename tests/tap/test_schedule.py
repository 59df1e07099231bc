"""The schedule is a pure function, so each rule is a row in a table."""

import copy
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tap_gitlab_st.extract.schedule import Reason, Rules, plan
from tap_gitlab_st.extract.scope import Owner, Role, Scope
from tap_gitlab_st.gitlab.clock import Clocks
from tap_gitlab_st.instants import DAY, FOREVER, HOUR, MARGIN, MINUTE, without
from tap_gitlab_st.state.bookmarks import Bookmarks
from tap_gitlab_st.state.values import UNKNOWN_LIMITS, KnownOwner, ListState, Outcome
from tap_gitlab_st.streams import STREAMS

NOW = 20_000 * DAY
LAST = NOW - 10 * MINUTE
"""The time of the last run."""
READ = ListState(bookmark=((0, LAST),), checked=LAST, looked_back=LAST)
GROUP = Owner(100, "acme", 100, Role.REPORTER)
SHOP = Owner(1, "acme/shop", GROUP.id, Role.REPORTER, last_activity=NOW - 9 * DAY)
GUEST = replace(SHOP, role=Role.GUEST)
NO_REFRESH = Rules(refresh=10**9 * HOUR)
QUIET = {"pipelines": False, "child_pipelines": False, "ci": False, "releases": False}
WAITS = None


def off(*features):
    return replace(SHOP, features_off=frozenset(features), features_denied=frozenset(features))


def decide(stream, states, owners=(SHOP,), *, hints=QUIET, rules=NO_REFRESH, now=NOW):
    """Plan one list of a stream. `states` has the saved state of each project, or of `SHOP`."""
    each = STREAMS[stream].lists[0]
    saved = {each.key: states if isinstance(states, dict) else {SHOP.id: states}}
    scope = Scope({"project": {o.id: o for o in owners}, "group": {GROUP.id: GROUP}}, (18, 9))
    before = copy.deepcopy(saved)
    clocks = Clocks(now + MARGIN, now + MARGIN)
    result = plan([each], saved, scope, {o.id: hints for o in owners}, clocks, rules)
    assert saved == before
    result.after = result.states[each.key]
    return result


@pytest.mark.parametrize(
    ("stream", "state", "given", "reason"),
    [
        ("pipelines", {}, {}, Reason.NEW),
        ("pipelines", READ, {}, WAITS),
        ("pipelines", READ, {"hints": QUIET | {"pipelines": True}}, Reason.HINT),
        ("pipelines", READ, {"hints": QUIET | {"releases": True}}, WAITS),
        ("pipelines", READ, {"hints": {}}, Reason.NO_ANSWER),
        ("pipelines", READ._replace(due=LAST), {}, Reason.DUE),
        ("pipelines", READ._replace(due=LAST, refused=True), {}, Reason.DUE),
        ("pipelines", READ._replace(bookmark=((0, 5), (6, LAST))), {}, Reason.GAPS),
        ("pipelines", READ._replace(bookmark=((DAY, LAST),)), {}, Reason.GAPS),
        ("pipelines", READ._replace(bookmark=((0, NOW + DAY),)), {}, Reason.FUTURE),
        ("pipelines", READ._replace(first_seen=NOW - 23 * HOUR), {}, WAITS),
        ("pipelines", READ._replace(first_seen=NOW - 2 * DAY), {}, Reason.SECOND_DAY),
        ("pipelines", READ, {"rules": Rules(refresh=0)}, Reason.REFRESH),
        ("pipelines", READ, {"rules": Rules(), "now": NOW + 12 * HOUR}, Reason.REFRESH),
        ("pipelines", READ, {"rules": Rules(reset_projects={SHOP.id})}, Reason.RESET),
        ("pipelines", READ, {"owners": [off("jobs")]}, Reason.MAY_BE_REFUSED),
        ("deployments", READ._replace(ignores_hints=True), {}, Reason.EVERY_RUN),
        ("tags", READ, {}, WAITS),
        ("tags", READ, {"owners": [replace(SHOP, last_activity=LAST - HOUR)]}, Reason.HINT),
        ("tags", READ, {"owners": [replace(SHOP, is_mirror=True)]}, Reason.HINT),
        ("project_labels", READ, {"hints": {}}, WAITS),
        ("environments", READ, {"hints": {"environments": True}}, Reason.HINT),
        ("issues", READ, {}, Reason.EVERY_RUN),
        ("merge_requests", READ, {"owners": [replace(SHOP, top_group=None)]}, Reason.EVERY_RUN),
        ("events", READ._replace(limits=(("wiki", ()),)), {}, Reason.WIDER_ACCESS),
        ("events", READ, {"owners": [off("wiki")]}, WAITS),
    ],
)
def test_why_a_list_is_read(stream, state, given, reason):
    result = decide(stream, state, **given)
    assert [read.reason for read in result.reads] == ([reason] if reason else [])
    assert len(result.waits) == (reason is WAITS)


def test_a_hint_moves_the_last_check_and_never_the_bookmark():
    assert decide("pipelines", READ).after[SHOP.id] == READ._replace(checked=NOW)


REFUSED = READ._replace(due=LAST, refused=True)


@pytest.mark.parametrize(
    ("stream", "state", "owner", "words", "is_read"),
    [
        ("issues", READ, off("issues"), "issues feature is off", False),
        ("issues", READ, replace(SHOP, is_importing=True), "imported", False),
        ("issues", READ, GUEST, "need the role Planner", True),
        ("deployment_merge_requests", READ, off("merge_requests"), "feature is off", False),
        ("pipelines", REFUSED, off("jobs"), "CI feature is off", False),
        ("pipelines", REFUSED, replace(GUEST, has_public_jobs=False), "not public", False),
        ("tags", REFUSED, GUEST, "below Planner", False),
    ],
)
def test_why_a_list_is_skipped(stream, state, owner, words, is_read):
    result = decide(stream, state, [owner])
    assert [words in skip.reason for skip in result.skips] == [True]
    assert bool(result.reads) == is_read
    assert result.after[SHOP.id].checked == LAST


PUBLIC_GUEST = replace(GUEST, visibility="public")


@pytest.mark.parametrize(
    ("narrow", "then", "is_read_again"),
    [
        (GUEST, SHOP, True),
        (GUEST, replace(SHOP, role=Role.PLANNER), True),
        (GUEST, PUBLIC_GUEST, True),
        (replace(PUBLIC_GUEST, is_user_external=True), PUBLIC_GUEST, True),
        (off("wiki"), SHOP, True),
        (off("wiki"), off("jobs"), True),
        (GUEST, GUEST, False),
        (PUBLIC_GUEST, GUEST, False),
        (SHOP, replace(SHOP, role=Role.OWNER), False),
        (SHOP, replace(SHOP, visibility="public"), False),
        (off("releases"), SHOP, False),
    ],
)
def test_only_the_time_under_narrower_access_is_read_again(narrow, then, is_read_again):
    began = NOW - 5 * DAY
    state = decide("issues", READ._replace(bookmark=((0, began),)), [narrow]).after[SHOP.id]
    (read,) = decide("issues", state._replace(bookmark=READ.bookmark), [then]).reads
    assert read.spans == ((began if is_read_again else LAST, FOREVER),)


def test_unrecorded_access_is_taken_to_be_todays():
    first = decide("issues", READ._replace(limits=((UNKNOWN_LIMITS, ()),)), [GUEST])
    assert first.reads[0].spans == ((LAST, FOREVER),)
    assert decide("issues", first.after[SHOP.id]).reads[0].spans == ((0, FOREVER),)


@given(st.lists(st.sets(st.sampled_from(["wiki", "jobs", "repository"])), min_size=1, max_size=8))
def test_every_moment_has_been_read_with_all_of_todays_access(history):
    state, read_under = ListState(), {}
    for day, closed in enumerate(history, 1):
        rules = Rules(lookback=0)
        result = decide("issues", state, [off(*closed)], now=day * DAY, rules=rules)
        for earlier in range(day):
            if not without(((earlier * DAY, earlier * DAY + 1),), result.reads[0].spans):
                read_under.setdefault(earlier, []).append(closed)
            assert any(then <= closed for then in read_under[earlier])
        state = result.after[SHOP.id]._replace(bookmark=((0, day * DAY),))


@pytest.mark.parametrize(
    ("hours_ago", "rules", "changes", "looks_back"),
    [
        (23, Rules(), {}, True),
        (23, Rules(lookback=0), {}, False),
        (19, Rules(), {}, False),
        (19, Rules(refresh=0), {}, False),
        (23, Rules(), {"looked_back": 0}, False),
        (23, Rules(), {"due": LAST}, True),
        (23, Rules(), {"due": LAST, "bookmark": ((0, NOW - 3 * DAY),)}, False),
    ],
)
def test_when_a_read_looks_back(hours_ago, rules, changes, looks_back):
    state = READ._replace(**{"looked_back": NOW - hours_ago * HOUR} | changes)
    (read,) = decide("issues", state, rules=rules).reads
    assert read.spans == ((state.bookmark[0][1] - 36 * HOUR * looks_back, FOREVER),)


@pytest.mark.parametrize("minutes", [10, 120, 420, 660, 780])
def test_no_list_waits_longer_than_refresh_hours(minutes):
    owners = [replace(SHOP, id=number) for number in range(1, 41)]
    states = {owner.id: READ._replace(checked=NOW) for owner in owners}
    last_read = dict.fromkeys(states, NOW)
    for now in range(NOW + minutes * MINUTE, NOW + 3 * DAY, minutes * MINUTE):
        assert now - min(last_read.values()) <= DAY
        result = decide("project_labels", states, owners, rules=Rules(), now=now)
        states = result.after
        for read in result.reads:
            states[read.owner.id] = states[read.owner.id]._replace(checked=now)
            last_read[read.owner.id] = now


def test_a_group_is_read_for_what_most_projects_lack():
    owners = [replace(SHOP, id=number) for number in (1, 2, 3)]
    result = decide("issues", {1: READ, 2: READ}, owners)
    found = [(read.owner.id, len(read.members), read.spans) for read in result.reads]
    assert found == [(GROUP.id, 3, ((LAST, FOREVER),)), (3, 0, ((0, LAST),))]
    assert [result.after[number].first_seen for number in (1, 3)] == [0, NOW]


def test_the_lists_that_were_tried_longest_ago_go_first():
    states = {1: READ._replace(due=LAST), 2: READ, 3: READ._replace(checked=LAST - HOUR)}
    owners = [replace(SHOP, id=number) for number in (1, 2, 3, 4)]
    reads = decide("tags", states, owners, rules=Rules(refresh=0)).reads
    assert [read.owner.id for read in reads] == [4, 3, 2, 1]


@pytest.mark.parametrize("streams", [("pipelines", "jobs"), ("jobs", "pipelines")])
def test_a_first_read_of_jobs_needs_no_old_pipelines(streams):
    lists = [each for name in streams for each in STREAMS[name].lists]
    scope = Scope({"project": {SHOP.id: SHOP}}, (18, 9))
    states = plan(lists, {}, scope, {}, Clocks(NOW + MARGIN, NOW + MARGIN), Rules()).states
    bookmarks = [states[name, "project/pipelines"][SHOP.id].bookmark for name in sorted(streams)]
    assert bookmarks == [((0, NOW),), ()]


KEY = STREAMS["pipelines"].lists[0].key


@pytest.fixture
def bookmarks():
    bookmarks = Bookmarks({})
    bookmarks.open_host("gitlab")
    bookmarks.open_stream(KEY.stream, {}, afresh=False)
    bookmarks.remember_owners("project", {1: KnownOwner("acme/shop", 20)}, (), LAST)
    bookmarks.adopt({KEY: {1: READ._replace(limits=(("wiki", ((0, 5),)),), cursor=["a", 1])}})
    return bookmarks


@pytest.mark.parametrize(
    ("ending", "checked", "due"),
    [
        (None, LAST, NOW - 1),
        ("incomplete", LAST, NOW),
        ("refused", LAST, NOW),
        ("complete", NOW, 0),
    ],
)
def test_only_a_complete_read_leaves_its_list_checked(bookmarks, ending, checked, due):
    bookmarks.make_due(KEY, 1, NOW - 1)
    bookmarks.apply(Outcome(KEY, (1,), ((LAST, NOW - 1),), ending=ending), NOW)
    state = bookmarks.lists[KEY][1]
    assert (state.bookmark, state.checked, state.due) == (((0, NOW - 1),), checked, due)
    assert Bookmarks(bookmarks.dump()).lists == bookmarks.lists


@pytest.mark.parametrize(("days", "is_kept"), [(89, True), (90, False)])
def test_a_project_leaves_the_state_after_90_days(bookmarks, days, is_kept):
    for now in (NOW, NOW + days * DAY):
        bookmarks.remember_owners("project", {}, [1], now)
    assert (1 in bookmarks.lists[KEY], 1 in bookmarks.known("project")) == (is_kept, is_kept)


@pytest.mark.parametrize(("settings", "starts_over"), [({}, False), ({"bots": ["a*"]}, True)])
def test_a_stream_starts_over_when_a_setting_that_shapes_it_changes(
    bookmarks, settings, starts_over
):
    assert bookmarks.open_stream(KEY.stream, settings, afresh=False) == starts_over
