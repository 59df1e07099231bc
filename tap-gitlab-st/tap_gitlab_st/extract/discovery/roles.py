"""Finds the token's role in each project and group.

A group's list of projects does not give roles, and a project's `permissions` misses a role that
comes through an invited group. The filter `min_access_level` is always right, so the roles are
found by listing the owners again with that filter, from the highest role that matters downwards.
"""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ..._common.errors import RunError
from ..._common.http import GaveUpError, Reply
from ..._common.options import Values
from ...gitlab.paginators import NextPagePaginator, header_number
from ...gitlab.refusals import FatalError
from ...tasks import gather_limited
from ..extraction import Extraction
from ..partition import Params, Partition, ResourceReader
from ..resource import Resource
from ..scope import Owner, Role, Scope

LEVEL = "min_access_level"
# If GitLab does not say who the user is, the narrowest access is assumed.
_UNKNOWN_USER: Values = {"external": True}
SITE_LIST = Resource("", scope="other", params={"order_by": "id", "sort": "asc"})
"""The site's list of projects or of groups."""


@dataclass
class RoleList:
    """A list of owners that can be filtered by `min_access_level` to find the token's roles."""

    resource: Resource
    path: str
    owner_path: str
    owners: dict[int, Owner]
    """The owners whose roles are wanted. `Roles.fill_in` updates them in this dict."""
    params: Params = field(default_factory=dict)
    total: int | None = None
    """The length of the list without the filter, if all of `owners` are in it."""
    most_pages: int | None = None


class Roles:
    """Finds the token's roles during one survey."""

    def __init__(self, extraction: Extraction, audited: Owner | None = None) -> None:
        self._extraction = extraction
        self.audited = audited
        """The project that has shown the token to be an auditor's. A later survey passes it in."""
        self._user: Values | None = None
        self._is_admin = False
        self._lock = asyncio.Lock()

    async def fill_in(self, listing: RoleList, roles: Iterable[Role]) -> None:
        """Give each owner of the list the highest of these roles that the token has in it."""
        higher_total: int | None = 0
        for role in sorted(roles, reverse=True):
            lacking = [owner for owner in listing.owners.values() if owner.role < role]
            if not lacking or (role < Role.REPORTER and await self._acts_as_admin()):
                return
            try:
                having, higher_total = await self._having(listing, role, higher_total)
            except RunError as error:
                # GitLab has had the Planner role since 17.7. Older versions answer 400.
                if role != Role.PLANNER or isinstance(error, FatalError | GaveUpError):
                    raise
                continue
            listing.owners |= {o.id: replace(o, role=role) for o in lacking if o.id in having}

    async def count(self, listing: RoleList, role: Role) -> int | None:
        """Return how many owners of the list have at least this role, if GitLab says so."""
        partition = self._partition(listing, role)
        # If this request fails, `fill_in` meets the same failure and reports it.
        with suppress(RunError):
            if role:
                await partition.get(partition.query({"per_page": 1}), brief=True)
        return partition.total

    def _partition(self, listing: RoleList, role: Role) -> Partition:
        reader = ResourceReader(self._extraction, listing.resource, [])
        params = {**listing.params, LEVEL: int(role), "simple": "true"}
        return Partition(reader, listing.path, listing.owner_path, params=params)

    async def _having(
        self, listing: RoleList, role: Role, higher_total: int | None
    ) -> tuple[Collection[int], int | None]:
        """Return the ids with at least this role, and GitLab's count of them.

        The count often makes further pages needless. If it equals the number of owners, they all
        have the role. If it equals `higher_total`, the count for the next higher role, no further
        owner has it.
        """
        partition = self._partition(listing, role)
        having: set[int] = set()

        async def fetch(query: str) -> tuple[Reply, int]:
            reply, rows = await partition.get(query)
            having.update(row.id for row in rows)
            return reply, len(rows)

        paginator = NextPagePaginator(partition.query({}))
        reply, size = await fetch(paginator.current_value)
        total = partition.total
        if total is not None and total == listing.total:
            return listing.owners, total
        if total is not None and total == higher_total:
            return having, total
        if pages := header_number(reply, "X-Total-Pages"):
            numbers = range(2, min(pages, listing.most_pages or pages) + 1)
            reads = (fetch(partition.query({"page": number})) for number in numbers)
            await gather_limited(reads, self._extraction.concurrency)
            return having, total
        paginator.turn(reply, size)
        while not paginator.finished and paginator.count != listing.most_pages:
            paginator.turn(*await fetch(paginator.current_value))
        return having, total

    async def _acts_as_admin(self) -> bool:
        """Return whether the token has an administrator's rights. It is asked only once."""
        async with self._lock:
            if self._user is None:
                self._user = await self._extraction.ask("user") or _UNKNOWN_USER
                # Under Admin Mode, `is_admin` is true even if the token lacks the `admin_mode`
                # scope. Only a token with the rights gets an answer here, which is not kept.
                self._is_admin = bool(self._user.get("is_admin")) and bool(
                    await self._extraction.ask("application/settings", kind=_Anything)
                )
        return self._is_admin

    async def add_user(self, scope: Scope, needed: dict[str, Role]) -> None:
        """Mark the owners if the token's user is an administrator, an auditor or external.

        `needed` has the highest role that matters for projects, and the same for groups.
        """
        if all(
            o.role >= role for kind, role in needed.items() for o in scope.owners[kind].values()
        ):
            return
        if await self._acts_as_admin() or await self._acts_as_auditor(scope):
            changes: Values = {"role": Role.OWNER}
        else:
            changes = {"is_user_external": bool((self._user or {}).get("external"))}
        scope.knows_user = self._user is not _UNKNOWN_USER
        for owners in scope.owners.values():
            owners |= {owner.id: replace(owner, **changes) for owner in owners.values()}

    async def _acts_as_auditor(self, scope: Scope) -> bool:
        """Return whether the token sees a private project without being a member of it.

        GitLab does not tell an auditor that it is one, so this is the only sign.
        """
        projects = scope.owners["project"].values()
        unexplained = (p for p in projects if p.visibility == "private" and not p.role)
        suspect = self.audited or next(unexplained, None)
        if not suspect or not scope.is_complete or scope.is_sample:
            return False
        # The project may have moved, or a membership may have changed, between the lists.
        row: dict[str, Any] = await self._extraction.ask(f"projects/{suspect.id}") or {}
        is_same = row.get("path_with_namespace") == suspect.path
        is_member = any((row.get("permissions") or {}).values())
        is_proof = is_same and row.get("visibility") == "private" and not is_member
        self.audited = suspect if is_proof else None
        return is_proof


class _Anything(msgspec.Struct):
    """A JSON object whose fields are not decoded."""
