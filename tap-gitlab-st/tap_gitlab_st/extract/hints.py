"""Asks GitLab which projects have new pipelines or releases, and which have none at all.

A hint can only postpone a read, and never extends a bookmark. So a wrong hint delays rows until the
list's next refresh, but loses none.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import msgspec

from .._common.errors import RunError
from .._common.options import Values
from ..gitlab.graphql import Leeway, QueryError, number_of
from ..gitlab.refusals import FatalError
from ..instants import DAY, FOREVER, instant, iso
from ..tasks import gather_limited
from .extraction import Extraction
from .partition import PAGE_SIZE
from .resource import Hint
from .schedule import Hints, Questions

ASKED_FOR: frozenset[Hint] = frozenset({"pipelines", "child_pipelines", "ci", "releases"})
"""The hints about changes that need a request. Only lists with one of them have an `any_` hint."""
_PROJECTS_AT_ONCE, _FEWEST_AT_ONCE = 100, 25
# With fewer projects than this, a further request in advance saves GitLab little or nothing.
MANY_PROJECTS = 20
_RELEASES_ASKED_FOR = 5
_MOST_RELEASE_PAGES = 5
# A release can be dated back, for example to the time of its commit.
_BACKDATING = DAY
_UNEXPECTED_SHAPE = (LookupError, TypeError, ValueError, AttributeError)

_Answers = dict[Hint, bool]


class _Release(msgspec.Struct):
    created_at: str | None = None
    released_at: str | None = None
    tag_path: str | None = None
    """The only field that names the project. It is missing if the token may not see the code."""


async def ask_for_hints(extraction: Extraction, questions: Questions) -> Hints:
    """Answer the schedule's questions. A hint that gets no sound answer is left out."""
    asker = _Asker(extraction, questions)
    await gather_limited(asker.queries_of_groups(), extraction.concurrency)
    await gather_limited(asker.queries_of_projects(), extraction.concurrency)
    return asker.hints


class _Asker:
    """Collects the hints of one run."""

    def __init__(self, extraction: Extraction, questions: Questions) -> None:
        self._extraction, self._questions = extraction, questions
        self._projects, self._now = extraction.scope.owners["project"], extraction.clocks.later
        self.hints: dict[int, _Answers] = defaultdict(dict)

    def queries_of_groups(self) -> Iterator[Awaitable[None]]:
        """Ask each large group for its releases, which are slow to ask for by project."""
        by_group: dict[int | None, dict[int, int]] = defaultdict(dict)
        for project, since in self._questions.last_checked.items():
            if "releases" in self._questions.hints[project]:
                by_group[self._projects[project].top_group][project] = since
        for group, last_checked in by_group.items():
            if group and len(last_checked) >= MANY_PROJECTS:
                yield self._ask_for_releases(group, last_checked)

    def queries_of_projects(self) -> Iterator[Awaitable[None]]:
        """Ask GraphQL all that is still unanswered, for 100 projects at a time."""
        by_time: dict[int | None, list[int]] = defaultdict(list)
        for project, time in sorted(self._questions.last_checked.items()):
            if self._unanswered(project):
                by_time[time].append(project)
        if len(self._questions.never_read) >= MANY_PROJECTS:
            by_time[None] = sorted(self._questions.never_read)
        for since, projects in by_time.items():
            for start in range(0, len(projects), _PROJECTS_AT_ONCE):
                yield self._ask_graphql(projects[start : start + _PROJECTS_AT_ONCE], since)

    def _unanswered(self, project: int) -> set[Hint]:
        return self._questions.hints[project] - self.hints[project].keys()

    async def _ask_graphql(self, projects: list[int], since: int | None) -> None:
        """Ask what has changed since a time or, with None, which lists have any row."""
        wanted = {hint for project in projects for hint in self._unanswered(project)}
        ids = [f"gid://gitlab/Project/{number}" for number in projects]
        variables: Values = {"ids": ids, "first": len(ids)}
        read: Callable[[Values], _Answers]
        left_out: tuple[str, ...]
        if since is None:
            name, read = "emptiness", _emptiness
            left_out = ("released",) if "any_releases" in wanted else ("created", "released")
        else:
            name, read = "changes", partial(_changes, since=since, now=self._now)
            left_out = () if "releases" in wanted else ("created", "released")
            variables["since"] = iso(since)
        try:
            data = await self._extraction.graphql.ask(
                name, variables, subject="hints", retries=1, leeway=Leeway(left_out=left_out)
            )
        except QueryError:
            if len(projects) > _FEWEST_AT_ONCE:
                middle = len(projects) // 2
                await self._ask_graphql(projects[:middle], since)
                await self._ask_graphql(projects[middle:], since)
        except FatalError:
            raise
        except RunError:
            pass
        else:
            with suppress(*_UNEXPECTED_SHAPE):
                for node in data["projects"]["nodes"]:
                    with suppress(*_UNEXPECTED_SHAPE):
                        self.hints[number_of(node["id"])] |= read(node)

    async def _ask_for_releases(self, group: int, last_checked: Mapping[int, int]) -> None:
        """Answer the hint `releases` for these projects, if the group's list settles it."""
        since = min(last_checked.values())
        releases = await self._latest_releases(group, since - _BACKDATING)
        if releases is None:
            return
        last_change: dict[str, int] = defaultdict(int)
        for release in releases:
            time = _last_change([release.created_at], [release.released_at], self._now)
            # The path may have a prefix, if GitLab is served below one.
            path = (release.tag_path or "").partition("/-/")[0]
            if time >= since:
                last_change[path] = max(last_change[path], time)
        if "" in last_change:
            return
        for project, checked in last_checked.items():
            ending = f"/{self._projects[project].path}"
            self.hints[project]["releases"] = any(
                path.endswith(ending) and time >= checked for path, time in last_change.items()
            )

    async def _latest_releases(self, group: int, start: int) -> list[_Release] | None:
        """Return the group's releases back to `start` at least, or None if they do not all come."""
        releases: list[_Release] = []
        for number in range(1, _MOST_RELEASE_PAGES + 1):
            query = f"sort=desc&per_page={PAGE_SIZE}&page={number}"
            page = await self._extraction.ask(f"groups/{group}/releases", query, list[_Release])
            if page is None:
                return None
            releases += page
            if len(page) < PAGE_SIZE or (instant(page[-1].released_at) or FOREVER) < start:
                return releases
        return None


def _has_nodes(project: Values, name: str) -> bool:
    return bool(project[name]["nodes"] != [])


def _emptiness(project: Values) -> _Answers:
    top, children = _has_nodes(project, "pipelines"), _has_nodes(project, "children")
    answers: _Answers = {
        "any_pipelines": top,
        "any_child_pipelines": children,
        "any_jobs": top or children,
        # The first deployment can be deleted, so a project with pipelines may have others.
        "any_deployments": top or children or project["deployment"] is not None,
    }
    if "created" in project:
        answers["any_releases"] = _has_nodes(project, "created")
    return answers


def _changes(project: Values, since: int, now: int) -> _Answers:
    """Turn GraphQL's answer about one project into its hints."""
    top, children = _has_nodes(project, "pipelines"), _has_nodes(project, "children")
    answers: _Answers = {"pipelines": top, "child_pipelines": children, "ci": top or children}
    if "created" in project:
        created, released = (
            [each["at"] for each in project[name]["nodes"]] for name in ("created", "released")
        )
        # So many upcoming releases could hide a published one.
        upcoming = [text for text in released if (instant(text) or FOREVER) > now]
        answers["releases"] = (
            len(upcoming) == _RELEASES_ASKED_FOR or _last_change(created, released, now) >= since
        )
    return answers


def _last_change(created: list[str | None], released: list[str | None], now: int) -> int:
    """Return when a release was last created or published.

    An upcoming release becomes a published one without being created or changed.
    """
    published = (time for text in released if (time := instant(text) or FOREVER) <= now)
    return max([0, *(instant(text) or FOREVER for text in created), *published])
