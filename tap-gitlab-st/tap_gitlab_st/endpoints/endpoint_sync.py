"""Reads one endpoint during one run: its schema, its lists and its bookmarks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from .._common.errors import ConfigError, RunError
from .._common.http import Reply
from .._common.logs import logger
from .._common.options import Values
from ..gitlab.client import Client
from ..gitlab.clock import Clocks
from ..gitlab.refusals import AccessError, FatalError, UnavailableError
from ..output import Output
from ..report import Report
from ..state.bookmarks import Bookmarks
from ..state.damage import damaged
from ..tasks import gather_limited
from .high_water_mark import HighWaterMark
from .inference import widened
from .pager import Pager
from .pages import Page
from .per_owner import NO_OWNER, ListOwner, OwnerScope
from .reader import EndpointReader

# This many lists are read at once for each request that may be in flight. While one list waits to
# retry, the other lists then keep the connections busy.
_LISTS_PER_REQUEST = 4


class _SavedPartition(msgspec.Struct):
    context: dict[str, int | str] = {}


class _SavedEntry(msgspec.Struct):
    """The shape that an endpoint's entry in the state must have."""

    schema: Values | None = None
    partitions: list[_SavedPartition] = []


@dataclass
class EndpointSync:
    """Writes an endpoint's SCHEMA and rows, and then moves its bookmarks.

    An endpoint has one list, or one for each project or group in `scope`. A schema
    that is inferred from the rows is kept in the state, and only ever widens.
    """

    reader: EndpointReader
    catalog_schema: Values | None
    output: Output
    client: Client
    bookmarks: Bookmarks
    report: Report
    scope: OwnerScope

    def __post_init__(self) -> None:
        self._name, self._endpoint = self.reader.name, self.reader.endpoint
        self._saved = self.bookmarks.entry(self._name)
        try:
            msgspec.convert(self._saved, _SavedEntry)
        except msgspec.ValidationError as error:
            raise damaged(error) from None
        self._schema: Values = {}
        self._declared: Values | None = None
        self._first_page: dict[str, tuple[Reply, Page]] = {}
        """The page that was fetched to infer the schema, by its query."""
        self._clocks: Clocks | None = None
        self._has_skips = False
        self._partitions: dict[int | None, Values] = {
            each["context"].get(self.reader.owner_field): each
            for each in self._saved.get("partitions", ())
            if self.reader.owner_field in each.get("context", ())
        }
        """The bookmark of each project or group, by its id."""
        has_bookmark = self._partitions or self._saved.get("replication_key_value") is not None
        if not (self._endpoint.replication_key and has_bookmark and self.output.resumes):
            self.output.read_whole()

    async def declare(self) -> None:
        """Write the SCHEMA, unless it has to be inferred from the rows of a project or group.

        In that case, `read` writes the SCHEMA later.
        """
        reader = self.reader
        with self._reporting(NO_OWNER):
            if reader.declared_schema:
                self._schema = self.catalog_schema or reader.declared_schema
                self._declare()
                return
            for known in filter(None, (self._saved.get("schema"), self.catalog_schema)):
                self._widen(known)
            if reader.owner_kind:
                return
            if not self._schema:
                # The schema is inferred from the first page, fetched without the bookmark. If there
                # is no bookmark, `read` needs the same page, so it is kept.
                request = reader.request(reader.paginator(), [])
                reply, page = await self.client.fetch(request, reader.parse)
                self._widen(reader.infer(page, first=True))
                if not reply.is_large:
                    self._first_page[request.query] = reply, page
            self._declare()

    async def read(self) -> None:
        """Read every list of the endpoint."""
        with self._reporting(NO_OWNER):
            if self.reader.owner_kind:
                reads = map(self._read_for, await self.scope.owners(self.reader.owner_kind))
                await gather_limited(reads, _LISTS_PER_REQUEST * self.client.concurrency)
                if self._has_skips:
                    await self.scope.check_not_locked_out()
                self._schema = self._schema or self.reader.infer(Page([], 0, None), first=False)
                self._declare()
            elif self._schema:
                await self._read_list(NO_OWNER, self._saved if self.output.resumes else {})

    async def _read_for(self, owner: ListOwner) -> None:
        with self._reporting(owner):
            resumes = self.output.resumes and not owner.is_reset
            await self._read_list(owner, self._partitions.get(owner.id, {}) if resumes else {})
        await self.scope.check_outage()

    @contextmanager
    def _reporting(self, owner: ListOwner) -> Iterator[None]:
        """Report an error that ends one list or the endpoint, and let the rest of the run go on."""
        is_whole_endpoint = owner is NO_OWNER
        try:
            yield
        except RunError as error:
            # An endpoint without `{project_id}` or `{group_id}` may have its own token. So if that
            # token is refused, only this endpoint fails.
            fails_only_endpoint = isinstance(error, AccessError) and not self.reader.owner_kind
            if isinstance(error, FatalError | ConfigError) and not fails_only_endpoint:
                raise
            if isinstance(error, UnavailableError) and not is_whole_endpoint:
                if error.is_unknown_path:
                    raise  # every other list would get the same answer
                self._has_skips = True
                self.report.skip(self._name, owner.path, error.reason)
            else:
                self.report.fail(self._name, owner.path, str(error))

    async def _read_list(self, owner: ListOwner, saved: Values) -> None:
        """Write every page of one list, and then its bookmark."""
        key, since = self._endpoint.replication_key, []
        mark = HighWaterMark(self._endpoint, key, saved) if key else None
        if mark and mark.start is not None:
            since = [(str(self._endpoint.bookmark_param), str(mark.start))]
        pager = Pager(self.reader.for_owner(owner), self.client, since, self._first_page)
        while not self.output.full and (fetched := await pager.next_page()):
            reply, page = fetched
            self.report.stream_requests[self._name] += 1
            self.report.has_scope = True
            if mark:
                self._clocks = self._clocks or Clocks.at(reply)
                mark.see(page.records)
            self._write(page)
            if mark and self._clocks and mark.starts_after(self._clocks.earlier):
                logger.warning("The bookmark of '%s' is in the future: it starts over.", self._name)
                await self._read_list(owner, {})
                return
        if not pager.has_read_all:
            self.report.incomplete.setdefault(self._name, owner.path)
        elif mark and self._clocks:
            self._save(owner, mark.entry(self._clocks.signpost))

    def _write(self, page: Page) -> None:
        if page.records and not self.reader.declared_schema:
            self._widen(self.reader.infer(page, first=not self._schema))
            self._declare()
        self.output.write(page.records)

    def _declare(self) -> None:
        if self._schema != self._declared:
            self._declared = self._schema
            self.output.declare(self._schema)

    def _widen(self, more: Values) -> None:
        """Widen the inferred schema so that it also accepts `more`, and store it in the state."""
        self._schema = (widened(self._schema, more) if self._schema else more) | {"type": "object"}
        if self._schema != self.bookmarks.entry(self._name).get("schema"):
            self.bookmarks.update_entry(self._name, {"schema": self._schema})

    def _save(self, owner: ListOwner, bookmark: Values) -> None:
        if owner is not NO_OWNER:
            # `partitions` is singer-sdk's layout. It is a list, so Meltano replaces it whole when
            # it merges states.
            self._partitions[owner.id] = {"context": {self.reader.owner_field: owner.id}} | bookmark
            bookmark = {"partitions": list(self._partitions.values())}
        self.bookmarks.update_entry(self._name, bookmark)
