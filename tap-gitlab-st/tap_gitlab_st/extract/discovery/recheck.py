"""Fetches a few projects again, for an access check that need not list their whole groups."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...gitlab.refusals import UnavailableError
from ...tasks import gather_limited
from ..extraction import Extraction
from ..partition import PAGE_SIZE, Params, Partition, ResourceReader
from ..resource import Resource
from ..scope import Owner, Role, Scope
from .owners import OwnerCollector
from .roles import LEVEL, SITE_LIST


async def look_at_projects(
    extraction: Extraction, one_project: Resource, before: Scope, wanted: Sequence[Owner]
) -> dict[int, Owner]:
    """Fetch the `wanted` projects again, and return those that the token still sees.

    Projects are read in the order of their ids, so one page of a range of ids usually has them all.
    """
    found: dict[int, Owner] = {}

    async def fetch(resource: Resource, path: str, name: str, params: Params) -> dict[int, Owner]:
        collector = OwnerCollector("project")
        partition = Partition(ResourceReader(extraction, resource, [collector]), path, name)
        with extraction.reporting("projects", name), suppress(UnavailableError):
            await partition.emit((await partition.get(partition.query(params)))[1])
        return collector.owners

    async def fetch_range(role: Role, ids: list[int]) -> None:
        params = {LEVEL: int(role), "id_after": min(ids) - 1, "id_before": max(ids) + 1}
        page = await fetch(SITE_LIST, "projects", "the site", params)
        found.update({number: replace(page[number], role=role) for number in ids if number in page})

    async def fetch_one(project: Owner) -> None:
        found.update(await fetch(one_project, f"projects/{project.id}", project.path, {}))

    rank = {number: index for index, number in enumerate(sorted(before.owners["project"]))}
    ranges: dict[tuple[Role, int], list[int]] = defaultdict(list)
    for project in wanted:
        if project.role >= Role.REPORTER:
            ranges[project.role, rank[project.id] // PAGE_SIZE].append(project.id)
    pages = (fetch_range(role, ids) for (role, _), ids in ranges.items() if len(ids) > 1)
    await gather_limited(pages, extraction.concurrency)
    rest = [project for project in wanted if project.id not in found]
    await gather_limited(map(fetch_one, rest), extraction.concurrency)
    return found
