"""Sends requests to GitLab, and handles its retries, rate limits, redirects and refusals."""

import asyncio
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import override
from urllib.parse import urlsplit

import msgspec

from .._common.errors import TOO_DEEP, RunError
from .._common.http import Reply, RetryPolicy, TransientError, Transport, follow, origin
from .._common.retries import tries
from .health import Health
from .refusals import raise_if_refused
from .throttle import Throttle

API_ROOT = "/api/v4/"
IS_URGENT = ContextVar("is_urgent", default=False)
"""Set in a task whose requests go ahead of the lists that are waiting for their turn."""
# If a request's failed tries have taken this many seconds in all, it is retried only once.
_SLOW_SECONDS = 55
_DEFAULT_HEADERS = {"user-agent": "tap-gitlab-st", "accept-encoding": "gzip"}


@dataclass(frozen=True, slots=True)
class Request:
    """One request. `query` is already encoded."""

    url: str
    query: str
    headers: Mapping[str, str]
    retry_policy: RetryPolicy
    method: str = "GET"
    body: bytes | None = None
    subject: str = ""
    """The list that the request belongs to. `Health` counts failures by list."""
    brief: bool = False
    """True if the caller can fall back on a smaller request.

    A time-out is then retried only once.
    """
    expected_statuses: tuple[int, ...] = ()
    """Statuses of refusal that the caller handles itself, so that they raise no error."""
    on_turn: Callable[[], None] = lambda: None
    """Is called when the request has finished waiting for other requests, and is about to go."""

    @property
    def token_setting(self) -> str:
        """The name of the setting that an error mentions if GitLab refuses the token."""
        by_bearer = "authorization" in self.headers and "private-token" not in self.headers
        return "oauth_token" if by_bearer else "access_token"

    @override
    def __str__(self) -> str:
        return f"{self.method} {self.url}"


class Client:
    """Runs requests on a pool of threads, for coroutines that all run on one other thread."""

    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.transport = Transport(concurrency)
        self.health = Health()
        self._throttle = Throttle(self.transport, concurrency)
        self._threads = ThreadPoolExecutor(concurrency)
        # Twice as many requests as threads are queued. That keeps the threads busy, and limits the
        # replies that pile up when the target reads slowly.
        self._queued = asyncio.Semaphore(2 * concurrency)
        self._large = threading.Lock()

    async def fetch[T](self, request: Request, parse: Callable[[Reply], T]) -> tuple[Reply, T]:
        """Send a request and parse its reply, with retries.

        A reply that cannot be parsed is retried too, because it may have been cut off.
        """
        successes, seconds_spent = self.health.successes, 0.0

        def gives_up(error: TransientError, failures: int) -> bool:
            is_slow = seconds_spent >= _SLOW_SECONDS
            cut_short = failures > 1 and (is_slow or (request.brief and error.timed_out))
            is_last = cut_short or failures > self.health.retries(request.retry_policy)
            if is_last or is_slow:
                self.health.note_failure(request.subject, successes, f"{request}: {error}")
            return is_last

        for each in tries(str(request), request.retry_policy, self.transport.note_retry, gives_up):
            if each.delay:
                await asyncio.sleep(each.delay)
            attempt = _Attempt(request, self._large)
            with each:
                result = await self._try(attempt, parse)
                self.health.successes += 1
                return result
            seconds_spent += attempt.seconds
        raise AssertionError  # `tries` ends only by raising

    def close(self) -> None:
        """Cancel the requests that have not started, and close idle connections."""
        self.transport.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _try[T](self, attempt: _Attempt, parse: Callable[[Reply], T]) -> tuple[Reply, T]:
        async with nullcontext() if IS_URGENT.get() else self._queued:
            attempt.request.on_turn()
            future = self._threads.submit(self._exchange, attempt)
            try:
                reply = await asyncio.wrap_future(future)
                # The reply is parsed here and not on the request's thread. The rows are then used
                # at once, while they are still in the CPU's cache, which is faster.
                return reply, _parsed(attempt.request, reply, parse)
            finally:
                future.add_done_callback(lambda _: attempt.end())

    def _exchange(self, attempt: _Attempt) -> Reply:
        request = attempt.request
        url = f"{request.url}?{request.query}" if request.query else request.url
        reply = follow(url, partial(self._send, attempt), partial(_redirected, query=request.query))
        if reply.status_code not in request.expected_statuses:
            raise_if_refused(str(request), reply, request.token_setting)
        return reply

    def _send(self, attempt: _Attempt, url: str) -> Reply:
        request, refusals = attempt.request, itertools.count()
        headers, policy = {**_DEFAULT_HEADERS, **request.headers}, request.retry_policy
        while True:
            with self._throttle.turn(), attempt.timed():
                reply = self.transport.exchange(
                    request.method,
                    url,
                    headers,
                    request.body,
                    policy,
                    on_large=attempt.hold_large_lock,
                )
            if reply.status_code != HTTPStatus.TOO_MANY_REQUESTS:
                self._throttle.passed(reply)
                return reply
            self._throttle.refused(reply, policy, next(refusals))


class _Attempt:
    """One try of a request. It measures its time, and holds the lock for a large reply.

    Only one large reply is read at a time, which limits the memory that a run uses.
    """

    def __init__(self, request: Request, large: threading.Lock) -> None:
        self.request, self.seconds = request, 0.0
        self._large, self._holds = large, False

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds = time.monotonic() - started

    def hold_large_lock(self) -> None:
        self._holds = self._holds or self._large.acquire()

    def end(self) -> None:
        if self._holds:
            self._large.release()


def _parsed[T](request: Request, reply: Reply, parse: Callable[[Reply], T]) -> T:
    try:
        return parse(reply)
    except msgspec.ValidationError as error:
        raise RunError(f"{request} gave JSON of an unexpected shape: {error}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError) as error:
        what = "a web page" if reply.is_web_page else error
        advice = "Check that this address returns JSON, and that no proxy changes its replies."
        raise TransientError(f"the reply is not JSON ({what})", advice=advice) from None
    except RecursionError:
        raise RunError(f"The reply to {request} {TOO_DEEP}.") from None
    finally:
        reply.release()


def _redirected(url: str, location: str, query: str) -> str:
    """Return the URL to ask next, which is always on the server that the token is for."""
    here, there = urlsplit(url), urlsplit(location)
    if origin(location) == origin(url):
        path = there.path
    elif API_ROOT in there.path and API_ROOT in here.path and there.path != here.path:
        # GitLab redirects a moved project under its external URL, which may differ from `api_url`.
        # So only the path is taken from the redirect.
        path = here.path.partition(API_ROOT)[0] + API_ROOT + there.path.partition(API_ROOT)[2]
    else:
        raise RunError(
            f"{origin(url)} redirects to {origin(location)}, where the token is not sent. "
            "If that is your GitLab, put its address in the config."
        )
    return here._replace(path=path, query=there.query or query).geturl()
