"""Describes the lists whose paging differs from the rest of GitLab's API."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True, kw_only=True)
class Quirks:
    """The ways in which one list's paging is unusual."""

    ends_when_empty: bool = False
    """Whether an empty page ends the list. In other lists, hidden rows can leave a page empty."""
    most_counted: int | None = None
    """The count at which GitLab stops counting rows, and wrongly says that the list ends."""


NO_QUIRKS = Quirks()
COMMIT_QUIRKS = Quirks(ends_when_empty=True)
EVENT_QUIRKS = Quirks(most_counted=10_001)
_BY_PATH = {"/repository/commits": COMMIT_QUIRKS, "/events": EVENT_QUIRKS}


def quirks_of(url: str) -> Quirks:
    """Return the quirks of the list at this URL."""
    path = urlsplit(url).path
    return next((each for end, each in _BY_PATH.items() if path.endswith(end)), NO_QUIRKS)
