"""The client, settings and report that all built-in streams share during one run."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, cast

import msgspec

from .._common.errors import RunError
from .._common.http import GaveUpError, Reply
from .._common.options import Values
from ..config.settings import Settings
from ..gitlab.client import Client, Request
from ..gitlab.clock import Clocks
from ..gitlab.graphql import GraphQL
from ..gitlab.refusals import AccessError, FatalError, OutageError, UnavailableError
from ..instants import EPOCH, instant
from ..report import Report
from .bots import Bots
from .scope import Scope

LISTS_PER_REQUEST = 8
"""The number of lists that are read at once for each request that may be in flight.

It is more than 1, so that lists which wait for a retry leave no connection idle.
"""
_QUICK_RETRIES = 2


@dataclass
class Extraction:
    """Sends the requests of the built-in streams, and reports their failures."""

    settings: Settings
    client: Client
    report: Report
    is_dry_run: bool = False

    def __post_init__(self) -> None:
        self.concurrency = self.client.concurrency
        self.start = instant(self.settings.built_in.start_date) or EPOCH
        self.clocks = Clocks(EPOCH, EPOCH)
        """The time at which the run's first reply came. It is 0 until then."""
        self.scope = Scope()
        self.project_paths: dict[Any, tuple[str | None, ...]] = defaultdict(lambda: (None, None))
        """For each project in scope, its path and the path of its namespace."""
        self.bots = Bots(self.settings.built_in.bots)
        built_in, connection = self.settings.built_in, self.settings.connection
        self.graphql = GraphQL(self._fetch, built_in.api_url, connection)
        self.pages = asyncio.Semaphore(LISTS_PER_REQUEST * self.concurrency)
        """Limits the pages that are held in memory while their children are fetched."""
        self._helpers: dict[Any, Any] = {}
        self._headers = connection.all_headers()
        self._first_good: tuple[str, str] | None = None
        """The path and query of the first request that succeeded."""
        self._refusals: set[str] = set()

    def enter(self, scope: Scope) -> None:
        """Store the projects and groups that the run reads, and index their paths."""
        self.scope = scope
        for project in scope.owners["project"].values():
            self.project_paths[project.id] = project.path, project.path.rpartition("/")[0]

    def shared[T](self, kind: Callable[[Extraction], T]) -> T:
        """Return the run's one instance of a helper that several streams use."""
        if kind not in self._helpers:
            self._helpers[kind] = kind(self)
        return cast("T", self._helpers[kind])

    async def get[T](
        self,
        path: str,
        query: str,
        parse: Callable[[Reply], T],
        subject: str,
        *,
        brief: bool = False,
        on_turn: Callable[[], None] = lambda: None,
    ) -> tuple[Reply, T]:
        """GET a path below the API's root. `Request` explains the other arguments."""
        request = replace(self._request(path, query), subject=subject, brief=brief, on_turn=on_turn)
        try:
            reply, parsed = await self._fetch(request, parse)
        except UnavailableError as error:
            if error.status == HTTPStatus.FORBIDDEN and error.said not in self._refusals:
                self._refusals.add(error.said)
                await self.check_not_locked_out()
            raise
        if not self._first_good:
            self._first_good, self.clocks = (path, query), Clocks.at(reply)
        return reply, parsed

    async def ask(self, path: str, query: str = "", kind: Any = Values) -> Any:
        """Fetch optional information, such as GitLab's version. Return None if that fails."""
        decode = msgspec.json.Decoder(kind).decode
        try:
            request = self._quick_request(path, query)
            return (await self._fetch(request, lambda reply: decode(reply.content)))[1]
        except OutageError:
            raise
        except RunError:
            return None

    async def is_missing(self, path: str) -> bool:
        """Return whether GitLab answers 404 for this path."""
        try:
            await self.get(path, "", lambda _: None, path)
        except UnavailableError as error:
            return error.status == HTTPStatus.NOT_FOUND
        return False

    async def check_not_locked_out(self) -> None:
        """End the run if the 403 replies so far mean that the token's user has been blocked."""
        if not self._refusals:
            return
        try:
            await self.client.fetch(self._probe(), lambda _: None)
        except UnavailableError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                raise AccessError(
                    f"GitLab now refuses every request: {error.said.rstrip('.')}. Put that right "
                    "for the token's user, and run again from the last state."
                ) from None
        except GaveUpError:
            pass  # a failure of the server says nothing about the token

    async def check_outage(self) -> None:
        """If nearly every request fails, end the run unless its first request still works."""
        if symptom := self.client.health.take_symptom():
            try:
                await self.client.fetch(self._probe(), lambda _: None)
            except GaveUpError:
                raise OutageError(
                    f"Nearly every request fails, such as {symptom}. Check the server, and run "
                    "again from the last state."
                ) from None

    async def _fetch[T](self, request: Request, parse: Callable[[Reply], T]) -> tuple[Reply, T]:
        try:
            return await self.client.fetch(request, parse)
        except GaveUpError:
            await self.check_outage()
            raise

    def _request(self, path: str, query: str) -> Request:
        url = f"{self.settings.built_in.api_url}/{path}"
        return Request(url, query, self._headers, self.settings.connection, subject=path)

    def _quick_request(self, path: str, query: str = "") -> Request:
        policy = self.settings.connection
        policy = replace(policy, retry=min(policy.retry, _QUICK_RETRIES))
        return replace(self._request(path, query), retry_policy=policy)

    def _probe(self) -> Request:
        """Return the run's first good request, or else a request that any token may make."""
        return self._quick_request(*self._first_good or ("user", ""))

    @contextmanager
    def reporting(
        self, streams: str | Iterable[str], owner_path: str, *, must: bool = False
    ) -> Iterator[None]:
        """Report the error that ends one list, and let the run go on.

        A refusal is reported as a skip, or as a failure if the list `must` be readable.
        """
        try:
            yield
        except FatalError:
            raise
        except RunError as error:
            for stream in [streams] if isinstance(streams, str) else streams:
                if isinstance(error, UnavailableError) and not must:
                    self.report.skip(stream, owner_path, error.reason)
                else:
                    self.report.fail(stream, owner_path, str(error))
