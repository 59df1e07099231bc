"""Finds old jobs that have changed, such as a manual job that is started weeks later.

A project's list of jobs has no filter for changes. But a pipeline's `updated_at` changes along with
its jobs. So for each changed pipeline, the tap fetches the jobs that were created before the
bookmark of the project's list.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, override

from ...instants import EPOCH, instant
from ..definition import RunningStream
from ..partition import Partition, RowHandler
from ..resource import Resource, StreamList
from ..strategies.newest_first import Paused
from .children import ChildFetcher, Children
from .rows import RowWriter


@dataclass(frozen=True)
class RestartedJobs(Children):
    """Fetches the older jobs of changed pipelines. The list `jobs` brings all newer jobs."""

    jobs: Resource

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _OlderPipelines(stream, self)

    @override
    def stream_list(self, stream: str) -> StreamList:
        return StreamList(stream, self.resource, self.child, supplements=self.jobs)


class _OlderPipelines(ChildFetcher):
    def __init__(self, stream: RunningStream, source: RestartedJobs) -> None:
        writer = RowWriter(stream)
        writer.needs = [*writer.needs, "created_at"]
        super().__init__(stream, source, writer)
        self.needs = [*self.needs, "created_at"]

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> Sequence[Any]:
        end = self._end_of_written_jobs(partition)
        return await super().handle(partition, [row for row in rows if _created(row) < end])

    @override
    def child_keeps(self, parents: Partition) -> Callable[[Any], bool]:
        start, end = self.extraction.start, self._end_of_written_jobs(parents)
        return lambda job: start <= _created(job) < end

    def _end_of_written_jobs(self, pipelines: Partition) -> int:
        """Return the time before which the project's list will not bring a job again."""
        assert pipelines.read  # noqa: S101 - the schedule plans every read of pipelines
        jobs = pipelines.read.main_states[self.stream_name]
        paused = jobs.cursor_as(Paused)
        return max([paused.top if paused else EPOCH, *(high for _, high in jobs.bookmark)])


def _created(row: Any) -> int:
    return instant(row.created_at) or EPOCH
