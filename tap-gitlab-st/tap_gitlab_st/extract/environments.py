"""Fetches each environment's tier and first deployment, which a deployment's row lacks."""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, override
from urllib.parse import urlencode

import msgspec

from ..gitlab.refusals import UnavailableError
from ..instants import FOREVER, HOUR, instant
from . import strategies
from .extraction import Extraction
from .partition import PAGE_SIZE, Partition, ResourceReader, RowHandler
from .production import Environment, Production
from .resource import Resource

# Up to this many environments are fetched one by one. For more, the project's whole list is likely
# to be cheaper.
_MOST_BY_ID = 3
ENVIRONMENTS = Resource(
    "environments",
    state_key="project/environments",
    feature="environments",
    hint="environments",
    by_id=True,
)


class _Deployment(msgspec.Struct):
    id: int


@dataclass
class _Known:
    """The environments of one project that have been fetched so far."""

    by_id: dict[Any, Environment] = field(default_factory=dict)
    is_whole: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Environments(RowHandler):
    """Fetches and caches each environment's tier and first deployment, for one run."""

    needs = ("name", "tier")

    def __init__(self, extraction: Extraction) -> None:
        self._extraction, settings = extraction, extraction.settings.built_in
        self.production = Production(settings.production_environments)
        self._reader = ResourceReader(extraction, ENVIRONMENTS, [self])
        self._refresh_interval = settings.refresh_hours * HOUR
        self._projects: dict[int, _Known] = defaultdict(_Known)
        self._first_deployments: dict[int, int | None] = {}
        self._warned: set[str] = set()

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        found = (Environment(row.id, row.name or "", row.tier or None) for row in rows)
        self._projects[partition.owners[0]].by_id |= {each.id: each for each in found}

    async def add_tiers(self, deployments: Partition, rows: list[Any]) -> None:
        """Give each row's environment its `tier`, and warn if the project lacks production."""
        environments = [row.environment for row in rows if isinstance(row.environment, dict)]
        if not environments:
            return
        # An environment that is newer than the last refresh is missing from the stream
        # `environments`, so that list is then read in this run.
        refreshed = self._extraction.clocks.signpost - self._refresh_interval
        if any((instant(each.get("created_at")) or FOREVER) > refreshed for each in environments):
            deployments.tally.revealed.add("environments")
        project, path = deployments.owners[0], deployments.owner_path
        known = await self.of_project(project, path, {each.get("id") for each in environments})
        for each in environments:
            own_tier = found.tier if (found := known.get(each.get("id"))) else each.get("tier")
            each["tier"] = self.production.tier(each.get("name"), own_tier)
        for code, message in self.production.warnings(path, known.values()):
            if message not in self._warned:
                self._warned.add(message)
                self._extraction.report.warn(code, message, project=path)

    async def of_project(
        self, project: int, path: str, ids: Collection[Any] = ()
    ) -> dict[Any, Environment]:
        """Return a project's environments, including `ids` and a production one if any exists.

        A project may have thousands of review environments. The lasting environments are mostly
        the oldest, so the list's first page is usually enough.
        """
        known, url = self._projects[project], f"projects/{project}/environments"
        async with known.lock:
            if not known.by_id and not known.is_whole:
                page = await self._get(url, {"per_page": PAGE_SIZE}, list[Environment], path)
                known.by_id, known.is_whole = (
                    {each.id: each for each in page},
                    len(page) < PAGE_SIZE,
                )
            missing = set(ids) - known.by_id.keys()
            if not known.is_whole and len(missing) <= _MOST_BY_ID:
                # A 404 for one environment proves nothing, so the whole list is read below.
                with suppress(UnavailableError):
                    for each in missing:
                        known.by_id[each] = await self._get(f"{url}/{each}", {}, Environment, path)
            is_enough = missing <= known.by_id.keys() and self.production.among(
                known.by_id.values()
            )
            if not known.is_whole and not is_enough:
                await strategies.read(Partition(self._reader, url, path, (project,)))
                known.is_whole = True
        return known.by_id

    async def is_first(self, deployments: Partition, row: Any) -> bool | None:
        """Return whether no deployment to this row's environment succeeded before it.

        Return None if GitLab lists no successful deployment at all. That answer is wrong, because
        `row` is one.
        """
        environment = row.environment
        async with self._projects[deployments.owners[0]].lock:
            if environment["id"] not in self._first_deployments:
                params = {"environment": environment.get("name"), "status": "success"}
                params |= {"order_by": "finished_at", "sort": "asc", "per_page": 1}
                found = await self._get(
                    deployments.path, params, list[_Deployment], deployments.owner_path
                )
                self._first_deployments[environment["id"]] = found[0].id if found else None
        first = self._first_deployments[environment["id"]]
        return None if first is None else bool(first == row.id)

    async def _get(self, url: str, params: dict[str, Any], kind: Any, project_path: str) -> Any:
        _, parsed = await self._extraction.get(
            url,
            urlencode(params),
            lambda reply: msgspec.json.decode(reply.content, type=kind),
            f"environments of {project_path}",
        )
        return parsed
