"""The source of `merge_request_metrics`: each merge request's size, reviews and timings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, override

from ..._common.options import Values
from ...instants import instant
from ..definition import RunningStream, Source
from ..partition import Partition, RowHandler
from .batches import Nodes
from .details import DetailsFetcher, own_fields, person, time_filter
from .review_history import COMMENT, Note, ReviewHistory

_FROM_REST = (
    *("id", "iid", "state", "draft", "source_branch", "target_branch", "labels", "web_url"),
    *("created_at", "updated_at", "merged_at", "closed_at"),
)
# A query for the further notes of 8 merge requests has a complexity of 241. GitLab allows 250.
INNER_PAGES_AT_ONCE = 8
_YEAR_2005 = 1_104_537_600_000


@dataclass(frozen=True)
class MergeRequestMetrics(Source):
    """Writes a record for each changed merge request. The record has no title or note text."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return _MergeRequestFetcher(stream)


class _MergeRequestFetcher(DetailsFetcher):
    needs = (*_FROM_REST, "author")
    batch_size = 50
    number_prefix = "!"
    optional = ("diffStatsSummary", "commitCount", "commits")

    @override
    async def of_page(self, partition: Partition, rows: list[Any]) -> Nodes:
        if not partition.is_tree:
            return await self.of_project(partition.owner_path, rows)
        iids = sorted({str(row.iid) for row in rows})
        return await self.ask_pages(
            "merge_requests_of_group",
            partition.owner_path,
            rows,
            iids=iids,
            **time_filter(partition, rows),
        )

    @override
    async def of_project(self, path: str, rows: list[Any], **options: Any) -> Nodes:
        iids = [str(row.iid) for row in rows]
        return await self.ask_pages("merge_requests_of_project", path, rows, iids=iids, **options)

    @override
    async def complete(self, path: str, found: list[tuple[Any, Values]]) -> None:
        for name in ("notes", "commits"):
            await self.fetch_inner_pages(
                f"merge_request_{name}", path, name, found, INNER_PAGES_AT_ONCE
            )

    @override
    def record(self, row: Any, node: Values) -> Values:
        author = row.author if isinstance(row.author, dict) else {}
        author = {name: author.get(name) for name in ("id", "username")} | (node["author"] or {})
        opened = instant(row.created_at) or 0
        history = ReviewHistory(
            (self._note(each, author["id"]) for each in node["notes"]["nodes"]),
            opened=opened,
            merged=instant(row.merged_at or node["mergedAt"]),
            is_draft=row.draft is True,
        )
        first_commit = first_commit_at(node["commits"]["nodes"])
        was_written_first = (instant(first_commit) or 0) <= opened
        # GitLab says 0 files and 0 lines when it cannot work out the size.
        size = node["diffStatsSummary"] or {}
        size = size if size.get("fileCount") else {}
        return {
            **own_fields(row, _FROM_REST),
            **history.fields(),
            "author": self.extraction.bots.marked(author),
            "first_commit_at": first_commit,
            "coding_started_at": first_commit if was_written_first else row.created_at,
            "lines_added": size.get("additions"),
            "lines_deleted": size.get("deletions"),
            "files_changed": size.get("fileCount"),
            "commit_count": node["commitCount"],
        }

    def _note(self, node: Values, author_id: int) -> Note:
        writer = self.extraction.bots.marked(person(node["author"]))
        may_review = writer and not writer["is_bot"] and writer["id"] != author_id
        action = (node["systemNoteMetadata"] or {}).get("action") if node["system"] else COMMENT
        time = instant(node["createdAt"]) or 0
        return Note(time, action, node["body"] or "", writer if may_review else None)


def first_commit_at(commits: Iterable[Values]) -> str | None:
    """Return the earliest date on which one of these commits was written.

    A date before Git existed comes from a wrong clock, and is ignored.
    """
    dates = {instant(each["authoredDate"]) or 0: each["authoredDate"] for each in commits}
    return dates.get(min((time for time in dates if time >= _YEAR_2005), default=_YEAR_2005))
