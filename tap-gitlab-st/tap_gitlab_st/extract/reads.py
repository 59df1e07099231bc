"""Makes the reads of a plan side by side, and reports how each one ended."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Mapping

from .._common.errors import RunError
from .._common.logs import logger
from ..gitlab.refusals import FatalError, UnavailableError
from ..instants import without
from ..tasks import gather_limited
from . import access, strategies
from .extraction import LISTS_PER_REQUEST, Extraction
from .partition import Partition, ResourceReader
from .recording import Recorder
from .resource import Hint, Resource
from .schedule import Read


class Reads:
    """Carries out the reads that the schedule has planned.

    It makes one decision itself: if a top group's list fails, it reads each member's own list.
    """

    def __init__(
        self, extraction: Extraction, readers: Mapping[Resource, ResourceReader], recorder: Recorder
    ) -> None:
        self._extraction, self._readers, self._recorder = extraction, readers, recorder
        self.revealed: dict[int, dict[Hint, bool]] = {}
        """For each project, the other lists that its rows have shown to have changed."""

    async def make(self, reads: Iterable[Read]) -> None:
        """Make these reads. Each starts once the read before it has sent its first request.

        A stopped run has then begun exactly the first reads, and the others keep their place in the
        next run.
        """

        def in_order() -> Iterator[Awaitable[None]]:
            previous = None
            for read in reads:
                partition = self._partition(read)
                yield self._make(read, partition, previous)
                previous = partition.has_begun

        per_request = 1 if self._extraction.is_dry_run else LISTS_PER_REQUEST
        await gather_limited(in_order(), self._extraction.concurrency * per_request)

    async def _make(self, read: Read, partition: Partition, after: asyncio.Event | None) -> None:
        if after:
            await after.wait()
        tally, failure = partition.tally, None
        self._recorder.start(partition)
        try:
            await strategies.read(partition)
            tally.ending = "complete"
        except UnavailableError as error:
            tally.ending = "refused"
            self._report_refusal(read, partition, error)
        except FatalError:
            raise
        except RunError as error:
            tally.ending, failure = "incomplete", error
        partition.has_begun.set()  # the read may have needed no request
        self._recorder.advance(partition)
        if tally.revealed:
            self.revealed[partition.owners[0]] = dict.fromkeys(tally.revealed, True)
        if failure and read.members:
            await self._read_members(read, partition, failure)
        elif failure:
            for stream in partition.streams:
                self._extraction.report.fail(stream, partition.owner_path, str(failure))

    def _partition(self, read: Read) -> Partition:
        resource, owner = read.resource, read.owner
        reader, ids = self._readers[resource], tuple(each.id for each in read.owners)
        if not owner:
            path, owner_path = resource.path, "the site"
        else:
            kind = "group" if read.members else resource.scope
            path, owner_path = f"{kind}s/{owner.id}/{resource.path}", owner.path
        partition = Partition(
            reader,
            path,
            owner_path,
            ids,
            read=read,
            on_progress=self._recorder.advance,
        )
        if read.members:
            members = set(ids)
            partition.params = resource.tree_params or {}
            partition.keeps = lambda row: partition.owner_of(row) in members
        elif owner:
            partition.context = {f"{resource.scope}_id": owner.id}
        return partition

    def _report_refusal(self, read: Read, partition: Partition, error: UnavailableError) -> None:
        owner = None if read.members else read.owner
        cause = owner and access.refused_because(read.resource, owner)
        reason = f"{cause} (GitLab says '{error.said}')" if cause else error.reason
        for each in read.states:
            is_off = bool(owner and access.is_switched_off(each, owner))
            self._extraction.report.skip(
                each.stream, partition.owner_path, reason, has_no_rows=is_off
            )

    async def _read_members(self, read: Read, tree: Partition, failure: RunError) -> None:
        """After a top group's list has failed, read what is missing from each member's list."""
        resource = read.resource
        logger.warning("Reading %s one %s at a time, as %s", resource.path, resource.scope, failure)
        left, start = without(read.spans, tree.covered), self._extraction.start
        await self.make(
            read.for_member(member, spans)
            for member in read.members
            if (spans := without(left, without(left, read.gaps(member, start))))
        )
