"""Reads commits by revision range, as a commit's date says nothing of when it was pushed."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, override

import msgspec

from ..._common.http import Reply
from ...gitlab.paginators import PageNumberPaginator
from ...instants import instant
from ...tasks import gather_limited
from ..definition import RunningStream, Source
from ..partition import PAGE_SIZE, Params, Partition, ResourceReader, RowHandler
from ..resource import Resource
from .children import FailureStreaks
from .rows import RowWriter, StreamHandler

# This many characters of a SHA are enough to tell one project's branch heads apart.
_SHORT = 10


@dataclass(frozen=True)
class Commits(Source):
    """Reads a project's branches, and writes the commits that their heads have gained."""

    log: Resource

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _BranchHeads(stream, self)


class Heads(msgspec.Struct, array_like=True, omit_defaults=True):
    """A project's cursor: the heads of the branches whose commits have been written.

    `default` is the default branch's head. `others` has the shortened heads of the other branches,
    with spaces between them. Commits older than `start` are not covered.
    """

    default: str = ""
    others: str = ""
    start: int = 0
    paused: tuple[str, int] | None = None
    """The head and last written page of an interrupted read of the default branch."""


class _BranchHeads(StreamHandler):
    """Collects the heads of a project's branches, and then writes their new commits."""

    needs = ("commit", "default", "merged")

    def __init__(self, stream: RunningStream, source: Commits) -> None:
        super().__init__(stream)
        self._log = ResourceReader(self.extraction, source.log, [RowWriter(stream)])
        self._heads: dict[int, list[str]] = defaultdict(list)

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        """Collect the heads of the unmerged branches, with the default branch's head first."""
        heads = self._heads[partition.owners[0]]
        for row in rows:
            if isinstance(row.commit, dict) and (row.default or not row.merged):
                heads.insert(0 if row.default else len(heads), str(row.commit.get("id")))

    @override
    async def finish(self, partition: Partition) -> None:
        owner, owner_path = partition.owners[0], partition.owner_path
        heads = list(dict.fromkeys(self._heads.pop(owner, ())))
        if not heads:
            is_empty = self.extraction.scope.owners["project"][owner].has_empty_repository
            reason = "the repository is empty"
            if not is_empty:
                reason = "GitLab showed no branch, although the repository has commits"
                partition.stay_due(self.stream_name)
            self.extraction.report.skip(self.stream_name, owner_path, reason, has_no_rows=is_empty)
            return
        path = f"projects/{owner}/{self._log.resource.path}"
        log = Partition(self._log, path, owner_path, (owner,), partition.context)
        if self.extraction.settings.built_in.commit_stats:
            log.params = {"with_stats": "true"}
        with self.extraction.reporting(self.stream_name, owner_path):
            if await _History(partition, log, self.stream_name).read(heads):
                return
        partition.stay_due(self.stream_name)


class _History:
    """Reads one project's commits.

    A range of SHAs never changes, so its pages can be read in any order.
    GitLab answers a ref that it cannot find with an empty list, so an empty page proves nothing.
    """

    def __init__(self, branches: Partition, log: Partition, stream: str) -> None:
        self._save = partial(branches.save_cursor, stream=stream)
        self._log, self._extraction, self._stream = log, log.extraction, stream
        saved, start = branches.cursor(Heads, stream), log.extraction.start
        self._saved = saved if saved and saved.start <= start else Heads()
        self._saved.start = start
        self._written: set[str] | None = None
        """The commits written so far, while ranges that may overlap are being read."""

    async def read(self, heads: list[str]) -> bool:
        """Write the new commits of each branch, default first. Return whether all of them came."""
        saved, (default, *others) = self._saved, heads
        self._log.stop_if_full()
        if saved.paused:
            await self._advance(*saved.paused)
        # If the range from the old head comes back empty, a force-push has removed that head. The
        # whole branch is then read again.
        if saved.default != default and not await self._advance(default, 1):
            saved.default = ""
            if not await self._advance(default, 1):
                self._report_missing()
                return False
        known = set(saved.others.split())
        saved.others = " ".join(head[:_SHORT] for head in others if head[:_SHORT] in known)
        saved.paused = None
        self._save(saved)
        await self._read_branches(default, [head for head in others if head[:_SHORT] not in known])
        return len(saved.others.split()) >= len(others)

    async def _read_branches(self, default: str, heads: list[str]) -> None:
        """Write the commits of these heads that the default branch lacks."""
        self._written, saved, streaks = set(), self._saved, FailureStreaks()
        project = self._log.owners[0]

        async def read(head: str) -> None:
            if not streaks.allows(project):
                return
            succeeded = False
            with self._extraction.reporting(self._stream, self._log.owner_path):
                if await self._write_range(default, head):
                    saved.others = f"{saved.others} {head[:_SHORT]}".lstrip()
                    self._save(saved)
                else:
                    self._report_missing()
                succeeded = True
            streaks.note(project, succeeded=succeeded)

        await gather_limited(map(read, heads), min(len(heads), self._extraction.concurrency))

    def _report_missing(self) -> None:
        reason = "only a branch whose commits GitLab did not show, which is asked for again"
        self._extraction.report.skip(self._stream, self._log.owner_path, reason)

    async def _advance(self, head: str, page: int) -> bool:
        """Write the default branch up to `head`, from this page on. Return whether all came."""
        if whole := await self._write_range(self._saved.default, head, page):
            self._saved.default, self._saved.paused = head, None
        return whole

    async def _write_range(self, base: str, head: str, page: int = 1) -> bool:
        """Write the commits in `base..head` from this page on. Return whether the end was seen."""
        log, start = self._log, self._extraction.start
        paginator = PageNumberPaginator(page, PAGE_SIZE, log.resource.quirks)
        params = {"ref_name": f"{base}..{head}" if base else head}
        ahead: dict[int, tuple[Reply, list[Any]]] = {}

        async def fetch(number: int) -> None:
            ahead[number] = await log.get(log.query({**params, "page": number}))

        while not paginator.finished:
            number = paginator.current_value
            if number not in ahead:
                # GitLab does not say how many commits there are. So the longer the list turns out
                # to be, the more pages are fetched at once.
                width = min(paginator.count // 2 + 1, self._extraction.concurrency)
                await gather_limited(map(fetch, range(number, number + width)), width)
            reply, rows = ahead.pop(number)
            if not rows:
                return number > page and await self._ends_at((number - 1) * PAGE_SIZE, params)
            paginator.turn(reply, len(rows))
            # Git's `since` stops at the first old commit, and can miss newer ones behind it.
            # So the tap filters by date itself, and stops only after a whole page of old commits.
            rows = [row for row in rows if (instant(row.committed_date) or start) >= start]
            if not rows:
                break
            if self._written is None:
                await log.emit(rows)
                if not paginator.finished:
                    self._save(msgspec.structs.replace(self._saved, paused=(head, number)))
            else:
                rows = [row for row in rows if row.id not in self._written]
                self._written.update(row.id for row in rows)
                await log.emit(rows)
        return True

    async def _ends_at(self, count: int, params: Params) -> bool:
        """Return whether a range has exactly `count` commits, after its next page came empty.

        An empty page may also mean that GitLab could not find the ref. So the last page is fetched
        again with a size that must leave it short but not empty.
        """
        size = next(size for size in range(PAGE_SIZE, 1, -1) if count % size)
        page = {"per_page": size, "page": count // size + 1}
        return len((await self._log.get(self._log.query({**params, **page})))[1]) == count % size
