"""Runs the built-in streams: finds the scope, asks the schedule, and makes the reads."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

import msgspec

from .._common.errors import ConfigError, suggest
from .._common.logs import logger
from .._common.options import Values
from ..config.declared import BuiltInOptions
from ..instants import HOUR, iso
from ..output import Output
from ..state.bookmarks import Bookmarks
from ..tasks import gather_limited
from . import access, schedule
from .definition import RunningStream, StreamDefinition
from .discovery import changes
from .discovery.exclusions import Exclusions, matches
from .discovery.survey import ScopeResources, Survey
from .extraction import Extraction
from .hints import ASKED_FOR, ask_for_hints
from .partition import ResourceReader, RowHandler
from .reads import Reads
from .recording import Recorder
from .resource import Resource, StreamList
from .schedule import Hints, Plan, Reason, Rules
from .scope import Owner, Scope
from .token import token_details, token_warning


class BuiltInRun:
    """One run of the selected built-in streams."""

    def __init__(
        self,
        extraction: Extraction,
        bookmarks: Bookmarks,
        streams: Sequence[tuple[StreamDefinition, Output]],
        scope_resources: ScopeResources,
        *,
        with_groups: bool = False,
    ) -> None:
        """Prepare the streams. `with_groups` lists the subgroups even if no stream needs them."""
        self._extraction, self._bookmarks = extraction, bookmarks
        self._settings = settings = extraction.settings.built_in
        if settings.groups or settings.projects:
            bookmarks.open_host(str(urlsplit(settings.api_url).hostname))
        self._unhinted_streams: set[str] = set()
        for definition, output in streams:
            shaping = _shaping_settings(definition, settings)
            if bookmarks.open_stream(definition.name, shaping, afresh=not output.resumes):
                output.read_whole()
                # After ACTIVATE_VERSION a loader deletes the rows of any list that was put off.
                is_versioned = extraction.settings.activates_versions
                if is_versioned or not output.resumes or extraction.is_dry_run:
                    self._unhinted_streams.add(definition.name)
        self._lists = [each for definition, _ in streams for each in definition.lists]
        self._handlers: dict[Resource, list[RowHandler]] = defaultdict(list)
        for definition, output in streams:
            stream = RunningStream(definition, output, extraction)
            for source in definition.sources:
                self._handlers[source.resource].append(source.handler(stream))
        self._exclusions = Exclusions(
            settings.exclude_projects, bookmarks.excluded, bookmarks.known("project")
        )
        self._survey = Survey(
            extraction, scope_resources, self._handlers, self._exclusions, with_groups=with_groups
        )
        self._discovery = asyncio.Lock()
        self._is_discovered = False

    async def scope(self) -> Scope:
        """Return the projects and groups in scope. Only the first call asks GitLab."""
        async with self._discovery:
            if not self._is_discovered:
                await self._discover()
                self._is_discovered = True
        return self._extraction.scope

    async def read(self, checkpoint: Callable[[], None]) -> None:
        """Read the streams. `checkpoint` is called whenever the state may have changed."""
        if not self._lists:
            return
        extraction = self._extraction
        await self.scope()
        if not extraction.clocks.earlier:
            return  # no request of the survey succeeded, and the report has the failures
        recorder = Recorder(extraction, self._bookmarks, self._survey, checkpoint)
        readers = {r: ResourceReader(extraction, r, each) for r, each in self._handlers.items()}
        await recorder.follow(self._read(Reads(extraction, readers, recorder), self._rules()))

    async def _discover(self) -> None:
        extraction, report = self._extraction, self._extraction.report
        token = asyncio.create_task(token_details(extraction))
        try:
            scope = await self._survey.first(self._handlers)
            if warning := token_warning(await token, extraction.clocks.later):
                report.warn("token_expires", warning)
        finally:
            token.cancel()
        extraction.enter(scope)
        report.has_scope |= any(scope.owners.values())
        if extraction.clocks.earlier and not extraction.is_dry_run:
            self._remember(scope)

    def _remember(self, scope: Scope) -> None:
        """Warn about projects that the token sees less of, and store today's scope."""
        bookmarks, now = self._bookmarks, self._extraction.clocks.signpost
        excluded = self._exclusions.excluded
        for code, path, message in changes.losses(scope, bookmarks.known("project"), excluded):
            self._extraction.report.warn(code, message, project=path)
        bookmarks.remember_exclusions(self._exclusions.ids_by_path)
        for kind in ("project", "group") if self._survey.lists_subgroups else ("project",):
            known = bookmarks.known(kind)
            missing = known.keys() - scope.owners[kind].keys() if scope.is_complete else ()
            bookmarks.remember_owners(kind, changes.as_known(scope, kind, known), missing, now)

    def _rules(self) -> Rules:
        """Return the schedule's settings, with `reset_projects` resolved to project ids."""
        projects, reset = self._extraction.scope.owners["project"].values(), set()
        for pattern in self._settings.reset_projects:
            found = {each.id for each in projects if matches(pattern, each.id, each.path)}
            if not found:
                hint = suggest(pattern, (each.path for each in projects))
                raise ConfigError(
                    f"'reset_projects' has '{pattern}', which matches no project.{hint}"
                )
            reset |= found
        refresh, lookback = self._settings.refresh_hours, self._settings.lookback_hours
        start = self._extraction.start
        return Rules(start, refresh * HOUR, lookback * HOUR, reset, self._unhinted_streams)

    async def _read(self, reads: Reads, rules: Rules) -> None:
        """Make the reads. The top groups' lists are the longest, so they do not wait for hints."""
        hinted = [each for each in self._lists if each.resource.hint in ASKED_FOR]
        plans = [self._adopt([each for each in self._lists if each not in hinted], {}, rules)]

        async def read_own_lists() -> None:
            hints = await ask_for_hints(self._extraction, self._plan(hinted, {}, rules).questions)
            plans.append(self._adopt(hinted, hints, rules))
            own = (read for plan in plans for read in plan.reads if not read.members)
            await reads.make(sorted(own, key=schedule.priority))

        trees = partial(reads.make, [read for read in plans[0].reads if read.members])
        # `--test` has few requests to spend, and a group's list is likeliest to have a row.
        at_once = 1 if self._extraction.is_dry_run else 2
        await gather_limited((part() for part in (trees, read_own_lists)), at_once)
        await self._read_after_all(reads, rules, {each for plan in plans for each in plan.waits})

    async def _read_after_all(
        self, reads: Reads, rules: Rules, waiting: Collection[tuple[Resource, Owner]]
    ) -> None:
        """Read the lists that were put off, if the run has shown that they cannot wait."""
        if waiting and not self._bookmarks.resumes and not self._extraction.report.record_bytes:
            # A first run without a record writes no state, so no refresh would ever follow.
            later = self._plan(self._lists, {}, replace(rules, refresh=0)).reads
        else:
            # A row can reveal a change in another list, as a deployment to a new environment does.
            kinds = {hint for shown in reads.revealed.values() for hint in shown}
            lists = [each for each in self._lists if each.resource.hint in kinds]
            planned = self._plan(lists, reads.revealed, rules).reads
            later = [read for read in planned if read.owner and read.owner.id in reads.revealed]
        await reads.make([read for read in later if (read.resource, read.owner) in waiting])

    def _adopt(self, lists: Sequence[StreamList], hints: Hints, rules: Rules) -> Plan:
        """Plan these lists, and make that plan the one that the run follows."""
        plan = self._plan(lists, hints, rules)
        self._bookmarks.adopt(plan.states)
        self._announce(plan)
        return plan

    def _plan(self, lists: Sequence[StreamList], hints: Hints, rules: Rules) -> Plan:
        scope, clocks = self._extraction.scope, self._extraction.clocks
        return schedule.plan(lists, self._bookmarks.lists, scope, hints, clocks, rules)

    def _announce(self, plan: Plan) -> None:
        """Report the plan's skips, and log why each list is read or put off."""
        for each, owner, reason in plan.skips:
            is_off = access.is_switched_off(each, owner)
            self._extraction.report.skip(each.stream, owner.path, reason, has_no_rows=is_off)
        for each in self._lists:
            owners = self._extraction.scope.owners.get(each.resource.scope, {}).values()
            # A public project gets no skip for a low role, but a loader must not delete its rows.
            if limited := next((o for o in owners if o.role < each.resource.full_role), None):
                self._extraction.report.incomplete.setdefault(each.stream, limited.path)
        in_future = (read for read in plan.reads if read.reason is Reason.FUTURE)
        for stream in sorted({each.stream for read in in_future for each in read.states}):
            logger.warning("A bookmark of '%s' lies in the future, so it starts over.", stream)
        if logger.isEnabledFor(logging.DEBUG):
            for line in _explanations(plan):
                logger.debug("%s", line)


def _explanations(plan: Plan) -> Iterable[str]:
    """Yield a line for the debug log about each list that is read, put off or skipped."""

    def name(resource: Resource) -> str:
        return (resource.state_key or resource.path).rpartition("/")[2]

    for read in plan.reads:
        path = read.owner.path if read.owner else "the site"
        start = f" It starts at {iso(read.spans[0][0])}." if read.spans else ""
        back = " It looks back by 'lookback_hours'." if read.looks_back else ""
        yield f"Reading {name(read.resource)} of {path}, because {read.reason}.{start}{back}"
    for resource, owner in plan.waits:
        yield f"Putting off {name(resource)} of {owner.path}, because no hint shows a change."
    for each, owner, reason in plan.skips:
        yield f"Skipping {name(each.resource)} of {owner.path} for '{each.stream}': {reason}."


def _shaping_settings(definition: StreamDefinition, settings: BuiltInOptions) -> Values:
    """Return the settings that the stream depends on, as JSON, without those at their default."""

    def as_json(options: BuiltInOptions, name: str) -> object:
        return msgspec.json.decode(msgspec.json.encode(getattr(options, name)))

    values = {name: as_json(settings, name) for name in definition.depends_on}
    return {name: each for name, each in values.items() if each != as_json(BuiltInOptions(), name)}
