"""Works out a merge request's reviews and stages from its notes, whose text is never written.

GitLab has no field for when a merge request became ready, or when a review was requested. It
writes a system note for each, and only the note's text tells what happened.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from ..._common.options import Values
from ...instants import FOREVER, HOUR, iso

COMMENT = "comment"
"""The action of a note that a person wrote. The other actions are GitLab's own names."""

_REVIEW_ACTIONS = {COMMENT, "approved", "requested_changes", "reviewed"}
# A note about a changed title has the same action and quotes the user's text, so the pattern must
# match at the start.
_MARKED = re.compile(r"marked this merge request as \*\*(ready|draft)\*\*")
# GitLab writes a repeated review request in the requester's language. In Chinese no space follows
# the username, so only ASCII characters count as part of it.
_MENTION = re.compile(r"@(\w(?:[\w.-]*[\w-])?)", re.ASCII)
_STAGES = (
    "hours_in_draft",
    "hours_waiting_for_review",
    "hours_in_review",
    "hours_waiting_to_merge",
)
_SECOND = 1000


@dataclass(frozen=True)
class Note:
    """One note of a merge request. Its time is in epoch milliseconds."""

    time: int
    action: str | None
    body: str
    reviewer: Values | None
    """The note's writer, unless that is a bot or the merge request's author."""


@dataclass
class Review:
    """All that one reviewer did on a merge request."""

    reviewer: Values
    first_review: int
    requested: int | None
    """The last request to this reviewer before their first review."""
    comment_count: int = 0
    first_approval: int | None = None
    standing_approval: int | None = None


class ReviewHistory:
    """Replays a merge request's notes, from its opening until its merge."""

    def __init__(
        self, notes: Iterable[Note], *, opened: int, merged: int | None, is_draft: bool
    ) -> None:
        self._opened, self._merged = opened, merged
        self._reviews: dict[str, Review] = {}
        self._requests: dict[str, int] = {}
        # GraphQL gives whole seconds. Comments on a commit may be older than the merge request.
        first, last = opened - opened % _SECOND, merged or FOREVER
        timely = sorted((n for n in notes if first <= n.time <= last), key=lambda note: note.time)
        # GitLab writes no note when a merge request is opened as a draft. But if its first change
        # was to "ready", it must have been a draft until then.
        changes = [state for note in timely if (state := _marked_as(note))]
        opened_as_draft = changes[0] == "ready" if changes else is_draft
        self._ready = None if opened_as_draft else opened
        for note in timely:
            self._apply(note)

    def _apply(self, note: Note) -> None:
        if (state := _marked_as(note)) and not self._reviews:
            self._ready = note.time if state == "ready" else None
        elif note.action == "reviewer":
            self._apply_request(note)
        elif note.action == "approvals_reset":
            self._withdraw_approvals(self._reviews)
        elif note.reviewer:
            self._apply_review(note, note.reviewer)

    def _apply_request(self, note: Note) -> None:
        asked = _MENTION.findall(note.body.partition("removed review request for")[0].lower())
        self._requests |= dict.fromkeys(asked, note.time)
        if "removed approval" in note.body:
            self._withdraw_approvals(asked)

    def _apply_review(self, note: Note, reviewer: Values) -> None:
        username = reviewer["username"].lower()
        if note.action == "unapproved":
            self._withdraw_approvals([username])
        if note.action not in _REVIEW_ACTIONS:
            return
        if self._ready is None:  # the first review came while it was a draft
            self._ready = note.time
        first = Review(reviewer, note.time, self._requests.get(username))
        review = self._reviews.setdefault(username, first)
        review.comment_count += note.action == COMMENT
        if note.action == "approved":
            review.first_approval = review.first_approval or note.time
            review.standing_approval = note.time

    def _withdraw_approvals(self, usernames: Iterable[str]) -> None:
        for username in self._reviews.keys() & usernames:
            self._reviews[username].standing_approval = None

    def fields(self) -> Values:
        """Return the fields of `merge_request_metrics` that come from notes."""
        reviews = self._reviews.values()
        first_review = min((each.first_review for each in reviews), default=None)
        first_approval = min(filter(None, (each.first_approval for each in reviews)), default=None)
        return {
            "first_review_at": _shown(first_review),
            "first_approval_at": _shown(first_approval),
            **self._stages(first_review),
            "reviewer_count": len(reviews),
            "reviews": list(map(self._review_fields, reviews)),
        }

    def _stages(self, first_review: int | None) -> Values:
        """Cut the time from the opening to the merge into four stages that do not overlap."""
        if self._merged is None:
            unknown = dict.fromkeys(("review_started_at", "review_ended_at", *_STAGES))
            return {"ready_at": _shown(self._ready), **unknown}
        approvals = filter(None, (each.standing_approval for each in self._reviews.values()))
        boundaries = [self._opened]
        for time in (self._ready, first_review, max(approvals, default=None), self._merged):
            boundaries.append(min(max(time or self._merged, boundaries[-1]), self._merged))
        # The boundaries are rounded rather than the stages, so that the stages add up exactly.
        hours = [round((time - self._opened) / HOUR, 3) for time in boundaries]
        stages = (round(end - start, 3) for start, end in pairwise(hours))
        names = ("ready_at", "review_started_at", "review_ended_at")
        times = zip(names, map(iso, boundaries[1:-1]), strict=True)
        return dict(times) | dict(zip(_STAGES, stages, strict=True))

    def _review_fields(self, review: Review) -> Values:
        awaited_since = max(review.requested or 0, self._ready or 0)
        return {
            "reviewer": review.reviewer,
            "first_review_at": _shown(review.first_review),
            "comment_count": review.comment_count,
            "first_approval_at": _shown(review.first_approval),
            "approved": review.standing_approval is not None,
            "awaited_since": _shown(min(awaited_since, review.first_review)),
        }


def _marked_as(note: Note) -> str | None:
    """Return `ready` or `draft` if this note changed that state."""
    found = _MARKED.match(note.body) if note.action == "title" else None
    return found[1] if found else None


def _shown(time: int | None) -> str | None:
    """Write a note's time in whole seconds, as GraphQL gave it."""
    return None if time is None else iso(time).replace(".000Z", "Z")
