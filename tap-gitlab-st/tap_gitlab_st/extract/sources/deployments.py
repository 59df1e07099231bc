"""The sources of deployments, environments, and the merge requests that deployments shipped."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, override

from ..._common.logs import logger
from ...gitlab.graphql import Leeway, UnsupportedError
from ...instants import DAY, instant
from ..definition import RunningStream, Source
from ..environments import Environments
from ..partition import Partition, RowHandler
from ..production import PRODUCTION
from .batches import Nodes
from .children import ChildFetcher, Children
from .merge_request_metrics import INNER_PAGES_AT_ONCE, first_commit_at
from .querying import QueryingWriter
from .rows import RowWriter

# GitLab links merge requests to a deployment in a background job. So a deployment that has none is
# asked about again for this long.
_LINKING_TIME = DAY
_COMMITS_AT_ONCE = 50


@dataclass(frozen=True)
class Deployments(Source):
    """Writes each deployment, with the tier of its environment."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _TieredWriter(stream)


class _TieredWriter(RowWriter):
    def __init__(self, stream: RunningStream) -> None:
        super().__init__(stream)
        self.needs = [*self.needs, "environment"]

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        if "environment" in self.passes:
            await self.extraction.shared(Environments).add_tiers(partition, rows)
        for job in (row.deployable for row in rows):
            if isinstance(job, dict) and "user" in job:
                job["user"] = self.extraction.bots.marked(job["user"])
        await super().handle(partition, rows)


@dataclass(frozen=True)
class EnvironmentRows(Source):
    """Writes each environment, with the tier that `production_environments` gives it."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _EnvironmentWriter(stream)


class _EnvironmentWriter(RowWriter):
    def __init__(self, stream: RunningStream) -> None:
        super().__init__(stream)
        self.needs = [*self.needs, "name", "tier"]

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        production = self.extraction.shared(Environments).production
        for row in rows:
            row.tier = production.tier(row.name, row.tier)
        await super().handle(partition, rows)


@dataclass(frozen=True)
class ShippedMergeRequests(Children):
    """Writes a record for each merge request that a successful production deployment shipped."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _ProductionDeployments(stream, self)


class _ProductionDeployments(ChildFetcher):
    """Picks the successful production deployments, and fetches their merge requests."""

    def __init__(self, stream: RunningStream, source: Children) -> None:
        self._links = _Links(stream)
        super().__init__(stream, source, self._links)
        self.needs = [*self.needs, "status", "environment", "deployable", "sha"]

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> Sequence[Any]:
        environments = self.extraction.shared(Environments)
        rows = [r for r in rows if r.status == "success" and isinstance(r.environment, dict)]
        await environments.add_tiers(partition, rows)
        # An environment's first deployment is left out. GitLab links it to every merge request that
        # was ever merged before it, which would distort lead times.
        rows = [row for row in rows if row.environment["tier"] == PRODUCTION]
        judged = [(row, await environments.is_first(partition, row)) for row in rows]
        rows = [row for row, is_first in judged if is_first is False]
        if undecided := [row for row, is_first in judged if is_first is None]:
            reason = "only deployments that GitLab did not show a second time, which are retried"
            self.extraction.report.skip(self.stream_name, partition.owner_path, reason)
        self._links.deployments |= {row.id: row for row in rows}
        unfinished = await super().handle(partition, rows)
        for row in rows:
            self._links.deployments.pop(row.id, None)
        return [*unfinished, *undecided]

    @override
    def is_settled(self, row: Any) -> bool:
        is_recent = (instant(row.updated_at) or 0) > self.extraction.clocks.signpost - _LINKING_TIME
        return bool(self._links.counts.pop(row.id, 0)) or not is_recent


class _Links(QueryingWriter):
    """Writes a record for each merge request that a deployment shipped."""

    needs = ("iid", "author", "created_at", "merged_at", "source_branch", "target_branch", "labels")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.deployments: dict[int, Any] = {}
        self.counts: Counter[int] = Counter()
        self._asks_for_commits = "first_commit_at" in self.stream.output.fields

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        deployment = self.deployments[partition.context["deployment_id"]]
        job = deployment.deployable if isinstance(deployment.deployable, dict) else {}
        self.counts[deployment.id] += len(rows)
        first_commits = await self._first_commits(partition.owner_path, rows)
        records = [
            {
                **partition.context,
                "merge_request_id": row.id,
                "merge_request_iid": row.iid,
                "environment": deployment.environment,
                "sha": deployment.sha,
                "author": self.extraction.bots.marked(row.author),
                "source_branch": row.source_branch,
                "target_branch": row.target_branch,
                "labels": row.labels,
                "first_commit_at": first_commits.get(row.id),
                "opened_at": row.created_at,
                "merged_at": row.merged_at,
                "deployed_at": job.get("finished_at") or deployment.updated_at,
            }
            for row in rows
        ]
        self.write_records(records)

    async def _first_commits(self, path: str, rows: list[Any]) -> dict[int, str | None]:
        """Return the time of each merge request's first commit, for those that GraphQL gives."""

        async def ask(batch: list[Any], leeway: Leeway | None = None) -> Nodes:
            iids = [str(row.iid) for row in batch]
            return await self.ask_pages("first_commits", path, batch, iids=iids, leeway=leeway)

        if not self._asks_for_commits:
            return {}
        try:
            nodes, failures = await self._batcher.fetch(
                "first_commits", rows, ask, most=_COMMITS_AT_ONCE
            )
            if failures:
                # If this fails too, the commits are not to blame, so the next run tries again.
                await ask([failures[0][0]], Leeway(left_out=("commits",)))
            found = [(row, nodes[row.id]) for row in rows if row.id in nodes]
            await self.fetch_inner_pages(
                "merge_request_commits", path, "commits", found, INNER_PAGES_AT_ONCE
            )
        except UnsupportedError:
            self._asks_for_commits, found = False, []
        whole = {row.id: node["commits"]["nodes"] for row, node in found if not node.get("partial")}
        if len(whole) < len(rows):
            logger.warning(
                "GraphQL did not give the commits of some merge requests of %s, so '%s' lacks "
                "their 'first_commit_at'.",
                *(path, self.stream_name),
            )
        return {number: first_commit_at(commits) for number, commits in whole.items()}
