"""Compares the wanted names with the server's, and creates the missing ones if the user agrees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import override

import click

from ..._common.errors import ConfigError, RunError
from ..._common.findings import Findings
from ..._common.secrets import scrub
from ..._common.writing import write_stdout
from ...config.declared import Destination
from ...config.settings import Settings
from ...mapping.checks import check_mappings
from ...mapping.problems import ConfigProblems, as_one
from ..openapi import EMPTY_KEY, ApiRefusalError, OpenApi
from .server_schema import Defined, ServerSchema
from .wanted import WantedNames, as_csv, wanted_names

_LONGEST_DISPLAY_NAME = 100


def set_up(settings: Settings, *, may_create: bool) -> None:
    """Print what the server lacks, and create it if `may_create`. Without a key, print a CSV."""
    problems = ConfigProblems()
    check_mappings(settings.mappings, settings.run, problems)
    if problems:
        raise as_one(problems.errors)
    projects = wanted_names(settings.mappings)
    if not settings.operating.api_key:
        _print_csv(settings, projects, may_create=may_create)
        return
    findings, first = Findings(), next(iter(projects))
    for to, wanted in projects.items():
        if to.address != first.address:
            findings.warn(
                f"Not planned: {to} is on another server than {first}. Set it up with a config "
                "of its own, which has that server's 'openapi_url'."
            )
            continue
        with findings.step(), closing(OpenApi(settings)) as api:
            server = ServerSchema(api, to.project)
            _set_up_project(server, to, wanted, findings, may_create=may_create)
    findings.end()


def _print_csv(
    settings: Settings, projects: dict[Destination, WantedNames], *, may_create: bool
) -> None:
    hint = EMPTY_KEY if settings.operating.openapi_url else "Set 'openapi_url' and 'api_key'."
    if may_create:
        raise ConfigError(f"--setup --yes needs an API key, so nothing was created. {hint}")
    write_stdout(as_csv(projects))
    notes = [each for wanted in projects.values() for each in wanted.warnings()]
    notes.append(f"Without an API key, the plan was not compared with the server. {hint}")
    click.echo(scrub("\n".join(dict.fromkeys(notes))), err=True)


def _set_up_project(
    server: ServerSchema,
    to: Destination,
    wanted: WantedNames,
    findings: Findings,
    *,
    may_create: bool,
) -> None:
    missing = _Missing(server, wanted)
    for line in missing.lines():
        findings.ok(line)
    for sentence in dict.fromkeys(wanted.warnings()):
        findings.warn(sentence)
    for sentence in missing.conflicts:
        findings.fault(sentence)
    if not missing:
        findings.ok(f"There is nothing to create in {to}.")
    elif not may_create:
        findings.warn(
            f"Nothing was created. To create {missing} in {to}, add --yes. SensorsData cannot "
            "delete them afterwards."
        )
    else:
        missing.create(findings)
        # The definitions are listed again, as the server can answer SUCCESS and do nothing.
        left = _Missing(server, wanted)
        if left.events or left.properties:
            raise RunError(f"{to} still lacks {left}. Run --setup again to see which they are.")
        if left:
            findings.warn(f"The server did not attach the properties of {', '.join(left.links)}.")
        findings.ok(f"{to} now has the events and properties that are listed above.")


class _Missing:
    """What one project lacks. Definitions that exist in another form are `conflicts`."""

    def __init__(self, server: ServerSchema, wanted: WantedNames) -> None:
        self._server = server
        self.events: list[Defined] = []
        self.properties: dict[str, list[Defined]] = defaultdict(list)
        """The new properties of each table."""
        self.links: dict[str, list[Defined]] = defaultdict(list)
        """For each event, the properties that are not yet attached to it."""
        self.conflicts: list[str] = []

        events = server.events() if wanted.events else {}
        attached: dict[str, dict[str, Defined]] = {}
        for name, display_name in wanted.events.items():
            is_new = name.lower() not in events
            if self._find(Defined(name, display_name or name), events, "event"):
                if is_new:
                    self.events.append(events[name.lower()])
                attached[name] = {} if is_new else server.properties(f"events.{name}")
        table_names = dict.fromkeys(each.table for each in wanted.typed)
        tables = {name: server.properties(name) for name in table_names}
        for each in wanted.typed:
            known, key = tables[each.table], each.name.lower()
            is_new = key not in known
            asked = Defined(each.name, each.display_name or each.name, str(each.type))
            if self._find(asked, known, f"{each.table} property"):
                if is_new:
                    self.properties[each.table].append(known[key])
                for event in (e for e in each.events if e in attached and key not in attached[e]):
                    self.links[event].append(known[key])

    def _find(self, asked: Defined, known: dict[str, Defined], what: str) -> bool:
        """Add a definition to `known` if it is new. Return False if it exists in another form."""
        found = known.get(asked.name.lower())
        if not found:
            # Display names must be unique in their table. A duplicate becomes `name (display
            # name)`.
            if asked.display_name in {each.display_name for each in known.values()}:
                asked.display_name = f"{asked.name} ({asked.display_name})"
            asked.display_name = asked.display_name[:_LONGEST_DISPLAY_NAME]
            known[asked.name.lower()] = asked
        elif found.name != asked.name:
            self.conflicts.append(
                f"The {what} {asked.name} is spelt {found.name} on the server, which refuses a "
                "second spelling. Use the server's spelling in the config."
            )
        elif found.type != asked.type:
            self.conflicts.append(
                f"The {what} {asked.name} is a {found.type} on the server, but the config sends a "
                f"{asked.type}. A type cannot be changed, so give the field that 'type', or "
                "another 'target'."
            )
        return not found or (found.name, found.type) == (asked.name, asked.type)

    def __bool__(self) -> bool:
        return bool(self.events or self.properties or self.links)

    @override
    def __str__(self) -> str:
        properties = sum(map(len, self.properties.values()))
        links = sum(map(len, self.links.values()))
        counts = [
            (len(self.events), "event", "events"),
            (properties, "property", "properties"),
            (links, "link", "links"),
        ]
        return ", ".join(f"{n} {one if n == 1 else many}" for n, one, many in counts if n)

    def lines(self) -> Iterator[str]:
        """Describe each missing definition."""
        for event in self.events:
            yield f'New event {event.name}, shown as "{event.display_name}".'
        for table, properties in self.properties.items():
            for each in properties:
                shown = f'shown as "{each.display_name}"'
                yield f"New {table} property {each.name}, a {each.type} {shown}."
        for name, properties in self.links.items():
            yield f"New links from {name} to {', '.join(each.name for each in properties)}."

    def create(self, findings: Findings) -> None:
        """Create the events and the properties, and then attach the properties to their events."""
        if self.events:
            self._server.create_events(self.events)
        for table, properties in self.properties.items():
            self._server.create_properties(table, properties)
        try:
            for name, properties in self.links.items():
                self._server.create_properties(f"events.{name}", properties)
        except ApiRefusalError as error:
            # The vendor documents no call for this step, so a server may well refuse it.
            findings.warn(f"Properties could not be attached to their events. {error}")
