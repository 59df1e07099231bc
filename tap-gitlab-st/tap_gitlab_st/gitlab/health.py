"""Counts failures, to tell a few broken lists from a server that may be down."""

from .._common.http import RetryPolicy

# Once this many lists have failed, the run has failed anyway, and more retries only add load.
_MANY_LISTS = 16
_FEW_RETRIES = 2
# An outage is suspected if few requests succeeded while the last 8, or the last 64, lists failed.
_WINDOWS = (8, 64)
_FAILURES_PER_SUCCESS = 4


class Health:
    """Counts the good replies, and the lists that keep failing."""

    def __init__(self) -> None:
        self.successes = 0
        self._failed: set[str] = set()
        self._recent: dict[str, int] = {}
        """For each list that failed lately, the count of successes when its request began."""
        self._symptom = ""

    def retries(self, policy: RetryPolicy) -> int:
        """Return how often a request may be tried again."""
        return policy.retry if len(self._failed) < _MANY_LISTS else min(policy.retry, _FEW_RETRIES)

    def note_failure(self, subject: str, successes_before: int, reason: str) -> None:
        """Note that the list `subject` keeps failing, and judge whether GitLab may be down."""
        self._failed.add(subject)
        self._recent.pop(subject, None)
        self._recent[subject] = successes_before
        counts = list(self._recent.values())
        for window in (counts[-size:] for size in _WINDOWS):
            meanwhile = self.successes - min(window)
            if len(window) >= _WINDOWS[0] and meanwhile * _FAILURES_PER_SUCCESS < len(window):
                self._symptom = reason
        if len(counts) > _WINDOWS[-1]:
            del self._recent[next(iter(self._recent))]

    def take_symptom(self) -> str:
        """Return a recent error if nearly every request fails, or else "".

        Then start a new count.
        """
        symptom, self._symptom = self._symptom, ""
        if symptom:
            self._recent.clear()
        return symptom
