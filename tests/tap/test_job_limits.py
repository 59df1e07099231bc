"""A scheduler that stops long runs delays rows, and never keeps the tap from finishing."""

import signal

import pytest

from tests.support.samples import ids
from tests.support.sandbox.access import GUEST, OWNER
from tests.support.sandbox.world import HOUR, SECOND


@pytest.fixture
def full_pass(run, world, acme):
    """Return the requests that it takes to read 40 projects, and forget that run."""
    for number in range(40):
        world.fill(world.project(f"p{number}", acme), 1)
    whole = run(after=3 * HOUR).ok()
    run.state, run.results = None, []
    return whole


def assert_everything_arrived(run, whole):
    for stream in list(whole.rows):
        for key in whole.schemas[stream]["key_properties"]:
            assert run.arrived(stream, key) == sorted(set(whole.ids(stream, key))), stream


@pytest.mark.parametrize("gap", [600 * SECOND, pytest.param(2 * HOUR, marks=pytest.mark.slow)])
def test_the_second_run_finishes_what_the_first_was_stopped_in(run, full_pass, gap):
    limit = len(full_pass.requests) * 5 // 7
    assert run(limit=limit).code == 128 + signal.SIGTERM
    run(after=gap, limit=limit).ok()
    assert_everything_arrived(run, full_pass)


@pytest.mark.slow
def test_runs_that_are_killed_without_warning_also_finish(run, full_pass):
    limit = len(full_pass.requests) * 5 // 7
    assert any(run(limit=limit, stop=signal.SIGKILL).code == 0 for _ in range(4))
    assert_everything_arrived(run, full_pass)


@pytest.mark.slow
def test_each_stopped_run_keeps_its_part_of_a_long_list_of_events(run, gitlab, world, shop):
    events = world.many("events", shop, 30_000)
    gitlab.time_scale = 0.05
    counts = []
    while run(streams="events", limit=150).code:
        counts.append(len(run.arrived("events")))
        assert counts == sorted(set(counts)), "a run made no progress"
        assert len(counts) < 8
    assert len(counts) >= 2
    assert run.arrived("events") == ids(events)


def test_a_stopped_run_does_not_trust_what_it_read_while_access_was_narrow(
    run, gitlab, world, acme, shop
):
    secret = world.many("issues", shop, 3, confidential=True)
    world.many("issues", world.project("other", acme), 3000)
    gitlab.troubles["/issues$"] = lambda _: world.grant(shop, GUEST)
    assert run(streams="issues", limit=20).code
    gitlab.troubles.clear()
    world.grant(shop, OWNER)
    run(streams="issues").ok()
    assert set(ids(secret)) <= set(run.arrived("issues"))


@pytest.mark.slow
@pytest.mark.parametrize(("count", "latency"), [(30, 0), (30, 0.03), (100, 0)])
def test_stopped_runs_over_named_projects_also_finish(run, gitlab, world, acme, count, latency):
    """Issues and merge requests of a named project are asked for on every run, so no run ends."""
    gitlab.latency = latency
    projects = [world.project(f"p{number}", acme) for number in range(count)]
    for project in projects:
        for kind in ("issues", "merge_requests", "events"):
            world.many(kind, project, 1)
    run.config |= {"groups": None, "projects": [project.path for project in projects]}
    run.config["streams"] = "issues,merge_requests,events"
    whole = run().ok()
    run.state, run.results = None, []
    limit = len(whole.requests) * 5 // 7
    while run(limit=limit).rows:
        assert len(run.results) < 9
    assert_everything_arrived(run, whole)
