"""Keeps all requests inside GitLab's rate limits."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .._common.http import LONGEST_WAIT, Reply, RetryPolicy, Transport
from .refusals import AccessError


class Throttle:
    """Makes every request wait after a 429, and spaces requests out when little quota is left."""

    def __init__(self, transport: Transport, concurrency: int) -> None:
        self._transport = transport
        self._concurrency = concurrency
        self._lock = threading.Lock()
        self._next_request_at = 0.0
        self._spacing = 0.0
        self._quota_resets_at = 0.0
        self._in_flight = 0
        self._limited_since: float | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until a request may be sent, and count it as in flight during the block."""
        while (wait := self._enter()) > 0:
            self._transport.sleep(wait)
        try:
            yield
        finally:
            with self._lock:
                self._in_flight -= 1

    def _enter(self) -> float:
        """Return the seconds still to wait, or 0 once the request has been let through."""
        with self._lock:
            now = time.monotonic()
            if now < self._next_request_at:
                return self._next_request_at - now
            self._next_request_at = min(now + self._spacing, self._quota_resets_at)
            self._in_flight += 1
            return 0

    def passed(self, reply: Reply) -> None:
        """Note a reply that was not a 429.

        If little quota is left, space the remaining requests evenly until the quota is reset.
        """
        remaining = reply.headers.get("RateLimit-Remaining", "")
        low = remaining.isdecimal() and int(remaining) <= 2 * self._concurrency
        with self._lock:
            self._limited_since = None
            self._spacing = 0
            if low and (left := _until_reset(reply)):
                now = time.monotonic()
                self._spacing = left / max(int(remaining) - self._in_flight, 1)
                self._quota_resets_at = now + left
                self._next_request_at = max(self._next_request_at, now + self._spacing)

    def refused(self, reply: Reply, policy: RetryPolicy, refusals: int) -> None:
        """Pause all requests after a 429."""
        told = reply.retry_after
        if told is None:
            told = _until_reset(reply)
        # `Retry-After: 0` would otherwise make us flood the server with retries.
        delay = min(max(told or policy.backoff(refusals), 0.05), LONGEST_WAIT)
        with self._lock:
            now = time.monotonic()
            self._limited_since = self._limited_since or now
            if now - self._limited_since > LONGEST_WAIT:
                raise AccessError(
                    "GitLab has answered 429 (rate limited) for an hour. Check what else uses "
                    "this token, or lower 'max_concurrency'."
                )
            self._next_request_at = max(self._next_request_at, now + delay)
        self._transport.note_retry("GitLab's rate limit is reached (HTTP 429)", delay)


def _until_reset(reply: Reply) -> float:
    reset = reply.headers.get("RateLimit-Reset", "")
    return min(max(int(reset) - reply.server_time, 0), LONGEST_WAIT) if reset.isdecimal() else 0
