"""Finds the projects and groups for endpoints whose URL has `{project_id}` or `{group_id}`."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from ._common.errors import RunError
from ._common.options import Values
from .config.settings import Settings
from .endpoints.pages import Page
from .endpoints.per_owner import ListOwner
from .endpoints.reader import EndpointReader
from .extract.discovery.exclusions import Exclusions, matches
from .extract.discovery.survey import Survey
from .extract.extraction import Extraction
from .extract.scope import Scope
from .gitlab.client import Client
from .gitlab.refusals import FatalError
from .report import Report
from .streams import SCOPE_RESOURCES

_SAMPLED_OWNERS = 20


@dataclass(frozen=True)
class EndpointScope:
    """Gives an endpoint the same projects and groups that the built-in streams read."""

    extraction: Extraction
    find_scope: Callable[[], Awaitable[Scope]]

    async def owners(self, kind: str) -> list[ListOwner]:
        """Return each "project" or each "group" in scope."""
        resets = self.extraction.settings.built_in.reset_projects if kind == "project" else ()
        return [
            ListOwner(each.id, each.path, any(matches(r, each.id, each.path) for r in resets))
            for each in (await self.find_scope()).owners[kind].values()
        ]

    async def check_outage(self) -> None:
        """End the run if GitLab seems to be down."""
        await self.extraction.check_outage()

    async def check_not_locked_out(self) -> None:
        """End the run if GitLab now refuses the token's user everything, as after a block."""
        # If this request is refused too, `Extraction` looks into it and raises a FatalError.
        try:
            await self.extraction.get("user", "", lambda _: None, "user")
        except FatalError:
            raise
        except RunError:
            return


async def sample_page(reader: EndpointReader, settings: Settings, client: Client) -> Page:
    """Fetch one page of an endpoint outside a run, to see what its rows look like."""
    if not reader.owner_kind:
        return await reader.first_page(client, [])
    extraction = Extraction(settings, client, Report((), client.transport))
    exclusions = Exclusions(settings.built_in.exclude_projects, {}, {})
    with_groups = reader.owner_kind == "group"
    survey = Survey(extraction, SCOPE_RESOURCES, (), exclusions, with_groups=with_groups)
    scope = EndpointScope(extraction, lambda: survey.sample(_SAMPLED_OWNERS))
    owners = await scope.owners(reader.owner_kind)
    for errors in () if owners else extraction.report.failures.values():
        raise RunError(str(next(iter(errors.values()))))
    return await reader.first_page(client, owners[:_SAMPLED_OWNERS])


def discover_schema(reader: EndpointReader, settings: Settings) -> Values:
    """Infer an endpoint's schema from one page."""

    async def fetch() -> Page:
        with closing(Client(settings.max_concurrency)) as client:
            return await sample_page(reader, settings, client)

    # The request runs in its own thread, because the caller's thread may already have an event
    # loop.
    with ThreadPoolExecutor(1) as thread:
        return reader.infer(thread.submit(asyncio.run, fetch()).result(), first=True)
