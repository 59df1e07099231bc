"""The source of `pipeline_metrics`: each pipeline's user, duration, tests and flaky jobs."""

from dataclasses import dataclass
from typing import Any, override

from ..._common.options import Values
from ...gitlab.graphql import number_of
from ..definition import RunningStream, Source
from ..partition import Partition, RowHandler
from .batches import Nodes
from .details import DetailsFetcher, own_fields, person, time_filter

_FROM_REST = ("id", "iid", "ref", "sha", "source", "web_url", "created_at", "updated_at")
# These are the most pipelines that one query can name within GitLab's limit on complexity.
_BY_IID_AT_ONCE, _JOBS_AT_ONCE = 16, 14


@dataclass(frozen=True)
class PipelineMetrics(Source):
    """Writes a record for each changed pipeline."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _PipelineFetcher(stream)


class _PipelineFetcher(DetailsFetcher):
    needs = _FROM_REST
    batch_size = 100
    optional = ("testReportSummary", "coverage")
    fallback_advice = "; add 'pipelines_extended' to 'streams' for pipeline events"

    @override
    async def of_page(self, partition: Partition, rows: list[Any]) -> Nodes:
        source = partition.resource.params.get("source")
        return await self.ask_pages(
            "pipelines_of_project",
            partition.owner_path,
            rows,
            source=source,
            **time_filter(partition, rows),
        )

    @override
    async def of_project(self, path: str, rows: list[Any], **options: Any) -> Nodes:
        nodes: Nodes = {}
        for start in range(0, len(rows), _BY_IID_AT_ONCE):
            iids = [{"iid": str(row.iid)} for row in rows[start : start + _BY_IID_AT_ONCE]]
            data = await self.ask("pipelines_by_iid", path, iids, **options)
            found = filter(None, data.values())
            nodes |= {number_of(node["id"]): node for node in found}
        return nodes

    @override
    async def complete(self, path: str, found: list[tuple[Any, Values]]) -> None:
        for _, node in found:
            node["partial"] = node["retried"] is None
        retried = [(row, node) for row, node in found if (node["retried"] or {}).get("count")]
        await self.fetch_inner_pages("pipeline_jobs", path, "jobs", retried, _JOBS_AT_ONCE)

    @override
    def record(self, row: Any, node: Values) -> Values:
        # A job is flaky if it failed and then succeeded when it was retried in the same pipeline.
        failed, flaky = set(), set()
        jobs = node["jobs"]["nodes"] if "jobs" in node else []
        for job in sorted(jobs, key=lambda each: number_of(each["id"])):
            if job["status"] == "FAILED":
                failed.add(job["name"])
            elif job["status"] == "SUCCESS" and job["name"] in failed:
                flaky.add(job["name"])
        # A pipeline that another project triggered has an upstream too, but is no child.
        parent = node["upstream"] if row.source == "parent_pipeline" else None
        # Without a test report, GitLab says that there were 0 tests.
        tests = (node["testReportSummary"] or {}).get("total") or {}
        tests = tests if tests.get("count") else {}
        return own_fields(row, _FROM_REST) | {
            "status": node["status"].lower(),
            "user": self.extraction.bots.marked(person(node["user"])),
            "started_at": node["startedAt"],
            "finished_at": node["finishedAt"],
            # GitLab says 0 for a pipeline that holds only the statuses of another CI system.
            "duration": node["duration"] or None,
            "queued_duration": node["queuedDuration"],
            "retried_job_count": node["retried"]["count"],
            "flaky_jobs": sorted(flaky),
            "parent_pipeline_id": parent and number_of(parent["id"]),
            "coverage": node["coverage"],
            "tests_total": tests.get("count"),
            "tests_failed": tests.get("failed"),
        }
