"""GitLab filters events only by whole days, yet a run fetches little more than the new events."""

import pytest

from tests.support.samples import ids
from tests.support.sandbox.world import DAY, HOUR, SECOND
from tests.support.schedule import NO_REFRESH, paths


@pytest.fixture
def busy(run, world, shop):
    """A project with 1,500 events in the last day, which a first run has read."""
    run.config |= {"streams": "events", "refresh_hours": NO_REFRESH}
    start = world.now() - DAY
    for number in range(1500):
        world.add("events", shop, start + number * 55 * SECOND)
    run().ok()
    world.wait(HOUR)
    return shop


def new_events(world, project, count):
    return [world.add("events", project) for _ in range(count)]


@pytest.mark.parametrize(("count", "requests"), [(3, 1), (250, 3)])
def test_only_the_newest_pages_are_fetched(run, world, busy, count, requests):
    new = new_events(world, busy, count)
    result = run().ok()
    assert result.ids("events") == ids(new)
    assert len(paths(result, "/events")) == requests


@pytest.mark.slow
def test_a_flood_of_events_arrives_once(run, world, busy):
    new = new_events(world, busy, 1300)
    assert run().ok().ids("events") == ids(new)


def test_pages_that_are_wholly_hidden_do_not_end_the_read(run, world, busy):
    new = new_events(world, busy, 250)
    for row in new[20:]:
        row.hidden = True
    assert run().ok().ids("events") == ids(new[:20])


def test_a_deletion_between_two_pages_hides_no_event(run, gitlab, world, busy):
    new = new_events(world, busy, 250)
    deleted = new[-30:]

    def delete_after_the_first_page(request):
        while request.path.endswith("/events") and deleted:
            world.delete(deleted.pop())

    gitlab.after_request = delete_after_the_first_page
    assert run().ok().ids("events") == ids(new[:-30])


def test_imported_events_with_old_times_hide_no_new_event(run, world, busy):
    new = new_events(world, busy, 150)
    world.add("events", busy, world.now() - 20 * HOUR)
    new += new_events(world, busy, 5)
    assert run().ok().ids("events") == ids(new)


@pytest.mark.parametrize("lookback_hours", [36, 2])
def test_an_event_behind_a_page_of_imported_events_arrives(run, world, busy, lookback_hours):
    run.config["lookback_hours"] = lookback_hours
    (new,) = new_events(world, busy, 1)
    for _ in range(120):
        world.add("events", busy, world.now() - 20 * HOUR)
    run(after=4 * HOUR).ok()
    world.wait(DAY)
    new_events(world, busy, 1)
    run().ok()
    assert new.id in run.arrived("events")
