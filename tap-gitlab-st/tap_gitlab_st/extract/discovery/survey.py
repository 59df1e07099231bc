"""Asks GitLab for the projects and groups in scope: before the reads, and again after them."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Awaitable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..._common.errors import RunError
from ..._common.logs import logger
from ...gitlab.refusals import FatalError, UnavailableError
from ...tasks import gather_limited
from .. import strategies
from ..extraction import Extraction
from ..partition import PAGE_SIZE, Partition, ResourceReader, RowHandler
from ..resource import Resource
from ..scope import Owner, Role, Scope
from . import names
from .exclusions import Exclusions
from .owners import OwnerCollector
from .recheck import look_at_projects
from .roles import LEVEL, SITE_LIST, RoleList, Roles

Handlers = Mapping[Resource, Sequence[RowHandler]]

_DRY_RUN_OWNERS = 8
_USUAL_ROLES = frozenset({Role.GUEST, Role.PLANNER, Role.REPORTER})


@dataclass(frozen=True)
class ScopeResources:
    """The lists that show the scope. The streams `groups` and `projects` read them too."""

    group: Resource
    subgroups: Resource
    project: Resource
    group_projects: Resource


class Survey:
    """Finds the projects and groups in scope. One that cannot be listed is reported as failed."""

    def __init__(
        self,
        extraction: Extraction,
        lists: ScopeResources,
        resources: Collection[Resource],
        exclusions: Exclusions,
        *,
        with_groups: bool = False,
    ) -> None:
        """Prepare a survey. `resources`, the lists to be read, decide which roles it must find."""
        self._extraction, self._lists, self._exclusions = extraction, lists, exclusions
        self._settings = extraction.settings.built_in
        self._needs_version = any(each.since_version for each in resources)
        self.lists_subgroups = with_groups or any(
            each.scope == "group" or each is lists.subgroups for each in resources
        )
        self._roles_to_tell: dict[str, frozenset[Role]] = {"project": _USUAL_ROLES}
        for each in resources:
            if each.full_role:
                known = self._roles_to_tell.get(each.scope, _USUAL_ROLES)
                self._roles_to_tell[each.scope] = known | {each.full_role}
        self._top_groups: list[Owner] = []
        self._audited: Owner | None = None
        self._most_owners = math.inf

    async def first(self, handlers: Handlers) -> Scope:
        """Find the scope, and give its rows to the `handlers` of `groups` and `projects`."""
        if self._extraction.is_dry_run:
            self._most_owners, self._roles_to_tell = _DRY_RUN_OWNERS, {}
        scope = await self._discover(handlers)
        for owners in scope.owners.values() if self._extraction.is_dry_run else ():
            owners |= {owner.id: replace(owner, role=Role.OWNER) for owner in owners.values()}
        return scope

    async def sample(self, most: int) -> Scope:
        """Find no more than about `most` projects, as quickly as possible."""
        self._most_owners, self._needs_version = most, True
        return await self._discover({})

    async def again(self, before: Scope, wanted: Mapping[str, Collection[int]]) -> Scope:
        """Fetch the token's present access to these owners, in as few requests as possible."""
        scope, roles = Scope(version=before.version), Roles(self._extraction, self._audited)
        if "group" in wanted:
            await self._list_groups(scope, roles, {})
        projects = [before.owners["project"][number] for number in wanted.get("project", ())]
        sizes = Counter(project.top_group for project in before.owners["project"].values())
        singles, lists = [project for project in projects if not project.top_group], []
        for group in self._top_groups:
            members = [project for project in projects if project.top_group == group.id]
            if len(members) == sizes[group.id] > 0 or len(members) > PAGE_SIZE:
                lists.append((group, members))
            else:
                singles += members
        await self._find_again(scope, roles, before, singles)
        await _all(self._list_projects_again(scope, roles, *each) for each in lists)
        await roles.add_user(scope, {kind: max(self._roles_to_tell[kind]) for kind in wanted})
        return scope

    async def _discover(self, handlers: Handlers) -> Scope:
        scope, roles, settings = Scope(), Roles(self._extraction), self._settings
        await names.refuse_projects_inside_groups(self._extraction)
        lookups = [self._look_up(scope, "group", name, handlers) for name in settings.groups]
        await _all([*lookups, self._ask_version(scope)])
        named = list(scope.owners["group"].values())
        self._top_groups = [
            replace(group, top_group=group.id)
            for group in named
            if not names.lies_inside(group.path, [other.path for other in named])
        ]
        scope.owners["group"] = {group.id: group for group in self._top_groups}
        await self._resolve_excluded_paths()
        lists = [self._list_projects(scope, roles, group, handlers) for group in self._top_groups]
        if self.lists_subgroups:
            lists.append(self._list_groups(scope, roles, handlers))
        await _all(lists)
        listed = {n.lower() for p in scope.owners["project"].values() for n in (p.path, str(p.id))}
        others = [
            name
            for name in settings.projects
            if name.lower() not in listed and self._exclusions.keeps(name, name)
        ]
        lookups_left = (self._look_up(scope, "project", name, handlers) for name in others)
        await gather_limited(lookups_left, min(len(others), self._extraction.concurrency))
        await self._add_roles_by_id(scope, roles)
        await roles.add_user(scope, {kind: max(each) for kind, each in self._roles_to_tell.items()})
        self._audited, scope.excluded = roles.audited, self._exclusions.excluded
        for pattern in sorted(() if scope.is_sample else self._exclusions.unmatched):
            logger.warning("'exclude_projects' has '%s', which matches no project.", pattern)
        return scope

    async def _resolve_excluded_paths(self) -> None:
        """Find the project that each excluded path leads to, before any project is written."""
        failures: dict[str, RunError] = {}

        async def resolve(path: str, ids: set[int]) -> None:
            try:
                ids.add((await names.look_up(self._extraction, "project", path)).id)
            except UnavailableError:
                pass  # the survey warns about every pattern that matches no project
            except FatalError:
                raise
            except RunError as error:
                failures[path] = error

        by_path = self._exclusions.ids_by_path
        unknown = (resolve(path, ids) for path, ids in by_path.items() if not ids)
        await gather_limited(unknown, self._extraction.concurrency)
        if failures:
            # A project is often excluded because GitLab fails on it. The group's list may still
            # give its id.
            await _all(self._list(Scope(), "project", group, {}) for group in self._top_groups)
        for path, error in failures.items():
            if not by_path[path] and path not in map(str.lower, self._settings.projects):
                raise FatalError(
                    f"'exclude_projects' has '{path}', and GitLab does not say which project that "
                    f"is now: {error} Nothing was read. Run again, or give the project's id."
                )

    async def _look_up(self, scope: Scope, kind: str, name: str, handlers: Handlers) -> None:
        resource = self._lists.project if kind == "project" else self._lists.group
        collector = OwnerCollector(kind)
        reader = ResourceReader(
            self._extraction, resource, [collector, *handlers.get(resource, ())]
        )

        async def read(path: str) -> None:
            await strategies.read(self._partition(reader, kind, path, name))

        with self._reporting(scope, kind, name):
            try:
                await names.at_present_path(kind, name, read)
            except UnavailableError as error:
                raise await names.not_found(self._extraction, kind, name, error) from None
        # A named project may turn out to be one that a group's list has already brought.
        scope.owners[kind] = collector.owners | scope.owners[kind]

    async def _find_again(
        self, scope: Scope, roles: Roles, before: Scope, wanted: Sequence[Owner]
    ) -> None:
        """Look at a few projects again, without listing their whole groups."""
        found = await look_at_projects(self._extraction, self._lists.project, before, wanted)
        scope.owners["project"] |= found
        await self._add_roles_by_id(scope, roles)
        for was in wanted:
            now, group = scope.owners["project"].get(was.id), was.top_group
            if now and group and names.lies_inside(now.path, [before.owners["group"][group].path]):
                scope.owners["project"][was.id] = replace(now, top_group=group)

    async def _add_roles_by_id(self, scope: Scope, roles: Roles) -> None:
        """Find the roles in the projects that did not come from a group's list."""
        needed = max(self._roles_to_tell.get("project", [Role.NONE]))
        projects = scope.owners["project"].values()
        if doubtful := {p.id: p for p in projects if not p.top_group and p.role < needed}:
            params = {"id_after": min(doubtful) - 1, "id_before": max(doubtful) + 1}
            listing = RoleList(SITE_LIST, "projects", "the site", doubtful, params)
            await self._add_with_roles(scope, roles, "project", listing)

    async def _list_groups(self, scope: Scope, roles: Roles, handlers: Handlers) -> None:
        groups = {group.id: group for group in self._top_groups}
        for group in self._top_groups:
            groups |= (await self._list(scope, "group", group, handlers))[0]
        # Only the site's list of groups can show the role in a top group.
        listing = RoleList(SITE_LIST, "groups", "the site", groups)
        await self._add_with_roles(scope, roles, "group", listing)

    async def _list_projects(
        self, scope: Scope, roles: Roles, group: Owner, handlers: Handlers
    ) -> None:
        role = max(self._roles_to_tell.get("project", [Role.NONE]))
        # Usually the token has the highest role that matters in every project. A count shows that
        # cheaply, and need not wait for the list.
        counting = asyncio.create_task(roles.count(self._projects_of(group, {}, None), role))
        try:
            projects, total = await self._list(scope, "project", group, handlers)
            if total and total == await counting:
                projects = {n: replace(p, role=max(p.role, role)) for n, p in projects.items()}
        finally:
            counting.cancel()
        scope.project_count += total or 0
        listing = self._projects_of(group, projects, total)
        await self._add_with_roles(scope, roles, "project", listing)

    async def _list_projects_again(
        self, scope: Scope, roles: Roles, group: Owner, wanted: Sequence[Owner]
    ) -> None:
        """List a top group's projects again, with the token's role in each.

        Usually the token has the same role in all of them, and then one filtered list is enough.
        """
        role = min(max(self._roles_to_tell["project"]), *(project.role for project in wanted))
        if role >= Role.REPORTER and all(project.role == wanted[0].role for project in wanted):
            found, _ = await self._list(scope, "project", group, {}, {LEVEL: int(role)})
            if all(project.id in found for project in wanted):
                scope.owners["project"] |= {n: replace(p, role=role) for n, p in found.items()}
                return
        await self._list_projects(scope, roles, group, {})

    def _projects_of(self, group: Owner, projects: dict[int, Owner], total: int | None) -> RoleList:
        resource = self._lists.group_projects
        path = f"groups/{group.id}/{resource.path}"
        pages = None if self._most_owners == math.inf else math.ceil(self._most_owners / PAGE_SIZE)
        return RoleList(resource, path, group.path, projects, total=total, most_pages=pages)

    async def _add_with_roles(
        self, scope: Scope, roles: Roles, kind: str, listing: RoleList
    ) -> None:
        with self._reporting(scope, kind, listing.owner_path):
            await roles.fill_in(listing, self._roles_to_tell.get(kind, ()))
        scope.owners[kind] |= listing.owners

    async def _list(
        self,
        scope: Scope,
        kind: str,
        group: Owner,
        handlers: Handlers,
        params: Mapping[str, int] | None = None,
    ) -> tuple[dict[int, Owner], int | None]:
        """Return the projects or groups below a top group, and GitLab's count of them."""
        resource = self._lists.group_projects if kind == "project" else self._lists.subgroups
        collector = OwnerCollector(kind, self._most_owners)
        writers = handlers.get(resource, ())
        # Without handlers, no record is written, so the faster strategy is safe. If it misses an
        # owner during an access check, that owner's lists are merely read again.
        if not handlers:
            resource = replace(resource, strategy="pages_at_once")
        reader = ResourceReader(self._extraction, resource, [collector, *writers])
        partition = self._partition(reader, kind, f"groups/{group.id}/{resource.path}", group.path)
        partition.owners, partition.params = (group.id,), params or {}
        with self._reporting(scope, kind, group.path):
            await strategies.read(partition)
        scope.is_sample |= collector.full and kind == "project"
        return collector.owners, partition.total

    async def _ask_version(self, scope: Scope) -> None:
        if self._needs_version:
            about = await self._extraction.ask("version") or {}
            scope.version = (
                tuple(map(int, re.findall(r"\d+", str(about.get("version")))[:2])) or None
            )

    def _partition(self, reader: ResourceReader, kind: str, path: str, name: str) -> Partition:
        partition = Partition(reader, path, name)
        if kind == "project" and self._exclusions.patterns:
            partition.keeps = lambda row: self._exclusions.keeps(row.id, row.path_with_namespace)
        return partition

    @contextmanager
    def _reporting(self, scope: Scope, kind: str, name: str) -> Iterator[None]:
        """Report a failed request, and mark the scope as incomplete."""
        with self._extraction.reporting(f"{kind}s", name, must=True):
            try:
                yield
            except RunError:
                scope.is_complete = False
                raise


async def _all(jobs: Iterable[Awaitable[object]]) -> None:
    waiting = list(jobs)
    await gather_limited(waiting, len(waiting))
