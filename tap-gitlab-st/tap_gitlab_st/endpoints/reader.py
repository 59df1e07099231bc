"""Builds one endpoint's requests, and parses its replies."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

from .._common.errors import ConfigError, suggest, within
from .._common.http import Reply
from .._common.options import Values
from ..config.settings import EndpointSettings
from ..gitlab.client import Client, Request
from ..gitlab.paginators import (
    CursorPaginator,
    NextPagePaginator,
    PageNumberPaginator,
    Paginator,
)
from ..gitlab.quirks import quirks_of
from ..gitlab.refusals import UnavailableError
from .inference import infer, without_untyped
from .pages import Page, PageParser
from .per_owner import NO_OWNER, ListOwner, owner_kind, url_for
from .template import Pairs, Template


class EndpointReader:
    """Makes an endpoint's requests, and turns its replies into rows. It keeps no state."""

    def __init__(self, settings: EndpointSettings) -> None:
        self.name, self.endpoint = settings.name, settings.endpoint
        self.declared_schema: Values | None = None
        self.label = self.name
        """The list's name in the log, with the path of its project or group if it has one."""
        self._settings, self.owner = settings, NO_OWNER
        with within(f"Stream '{self.name}'"):
            self.owner_kind = owner_kind(self.endpoint.url)
            self.owner_field = self.owner_kind and f"{self.owner_kind}_id"
            self.template = Template(settings)
            paging = self.template.paging
            cursor_source = paging.cursor_response_field if paging else None
            self.parser = PageParser(self.endpoint, cursor_source, self.owner_field)
            if self.parser.type:
                self.declared_schema = self.parser.type.schema | {"type": "object"}
                self._check_fields(self.declared_schema["properties"])
        follows = self.endpoint.follow_next_page and self.endpoint.method == "GET"
        self.is_single_page = not paging and not (follows and not self.template.value_of("page"))

    def for_owner(self, owner: ListOwner) -> EndpointReader:
        """Return a reader for the list of one project or group."""
        if owner is NO_OWNER:
            return self
        endpoint = replace(self.endpoint, url=url_for(self.endpoint.url, owner))
        reader = copy(self)
        reader.label = f"{self.name} of {owner.path}"
        reader.owner, reader.template = owner, Template(replace(self._settings, endpoint=endpoint))
        return reader

    def parse(self, reply: Reply) -> Page:
        """Turn a reply into records."""
        return self.parser.read(reply, self.owner.id)

    def _check_fields(self, fields: Values) -> None:
        key = self.endpoint.replication_key
        for setting, names in (
            ("primary_keys", self.endpoint.primary_keys or ()),
            ("replication_key", [key] if key else ()),
        ):
            for name in names:
                if name not in fields:
                    raise ConfigError(
                        f"'{setting}' has '{name}', which the records lack.{suggest(name, fields)} "
                        "Set 'format' to json, or add it to 'schema.fields'."
                    )

    def keys(self, schema: Values, from_catalog: Sequence[str]) -> list[str]:
        """Return the configured keys, else the catalog's, else `id` if the rows have one.

        If the URL has `{project_id}` or `{group_id}`, that id is added to the keys. It is never the
        only key unless the config says so, because a loader would then keep only one row of each
        project.
        """
        keys = self.endpoint.primary_keys
        if keys is None:
            keys = from_catalog or ["id"] * ("id" in without_untyped(schema)["properties"])
        joins = keys and self.owner_field and self.owner_field not in keys
        return [str(self.owner_field), *keys] if joins else list(keys)

    async def first_page(self, client: Client, owners: Sequence[ListOwner]) -> Page:
        """Fetch the first page without the bookmark, to see what the rows look like.

        If the URL has `{project_id}` or `{group_id}`, `owners` are tried until one has rows.
        """
        if not self.owner_kind:
            return (await client.fetch(self.request(self.paginator(), []), self.parse))[1]
        for owner in owners:
            reader = self.for_owner(owner)
            with suppress(UnavailableError):
                _, page = await client.fetch(reader.request(reader.paginator(), []), reader.parse)
                if page.records:
                    return page
        return Page([], 0, None)

    def infer(self, page: Page, *, first: bool) -> Values:
        """Infer a page's schema. On the `first` page, check that the configured keys exist."""
        named = [*(self.endpoint.json_field or ()), *(self.endpoint.primary_keys or ())]
        named += [self.endpoint.replication_key] if self.endpoint.replication_key else []
        if page.records and first:
            with within(f"Stream '{self.name}'"):
                self._check_fields(dict.fromkeys(name for row in page.records for name in row))
        owner = {self.owner_field: 0} if self.owner_field else {}
        return infer([dict.fromkeys(named) | owner, *page.records]) | {"type": "object"}

    def paginator(self) -> Paginator[Any]:
        """Return a new paginator, set to the first page."""
        paging, quirks = self.template.paging, quirks_of(self.endpoint.url)
        if paging is None:
            return NextPagePaginator("", quirks)
        if paging.page_type == "Cursor":
            named = bool(paging.cursor_response_field)
            return CursorPaginator(paging.cursor, self.template.field, quirks, named=named)
        asked = self.template.value_of("per_page") or ""
        size = min(paging.batch_size, int(asked)) if asked.isdecimal() else paging.batch_size
        return PageNumberPaginator(paging.start_page_number, size, quirks, paging.total_page_size)

    def request(self, paginator: Paginator[Any], since: Pairs) -> Request:
        """Return the request for the paginator's current page."""
        if self.template.paging:
            request = self.template.request(paginator.current_value, since)
            return replace(request, subject=self.label)
        first = self.template.request(None, since)
        return replace(first, query=paginator.current_value or first.query, subject=self.label)
