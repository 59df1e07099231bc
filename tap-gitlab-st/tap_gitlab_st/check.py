"""`--check`: predicts what a run would find, with few requests however large the scope is."""

import asyncio
import math
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace

from ._common.errors import RunError
from ._common.findings import Findings
from ._common.options import Values
from .config.settings import Settings
from .endpoint_scope import sample_page
from .endpoints.reader import EndpointReader
from .extract import access
from .extract.discovery.exclusions import Exclusions
from .extract.discovery.survey import Survey
from .extract.environments import Environments
from .extract.extraction import Extraction
from .extract.hints import MANY_PROJECTS
from .extract.partition import PAGE_SIZE
from .extract.resource import StreamList
from .extract.scope import Owner, Scope
from .extract.sources.querying import nodes_of
from .extract.token import token_details, token_warning
from .gitlab.client import Client
from .gitlab.graphql import number_of
from .instants import HOUR, MARGIN
from .report import Report, some
from .streams import SCOPE_RESOURCES, STREAMS

_MOST_PROJECTS = 2000
# The check asks this many projects whether they deploy, and lists the environments of this many of
# those that do.
_MOST_ASKED, _MOST_DEPLOYING = 500, 30
_HINTS = "the query that shows which projects have changed"
_PATIENCE_MS = 10_000
_GRAPHQL_STREAMS: dict[str, tuple[str, Values]] = {
    "merge_request_metrics": ("merge_requests_of_project", {"iids": ["1"], "first": 1}),
    "pipeline_metrics": ("pipelines_of_project", {"first": 1}),
}


def check_gitlab(settings: Settings, findings: Findings) -> None:
    """Check GitLab and each endpoint, and print the findings. A request is retried only once."""
    settings = replace(settings, connection=settings.connection.impatient(_PATIENCE_MS))

    async def run() -> None:
        with closing(Client(settings.max_concurrency)) as client:
            report = Report((), client.transport)
            if settings.built_in.streams:
                extraction = Extraction(settings, client, report)
                with findings.step():
                    await _GitLabCheck(extraction, findings).run()
            for each in settings.endpoints:
                with findings.step():
                    reader = EndpointReader(
                        replace(each, connection=each.connection.impatient(_PATIENCE_MS))
                    )
                    if each.endpoint.method != "GET":
                        findings.warn(
                            f"'{each.name}' was not tried, as it sends a {each.endpoint.method}."
                        )
                        continue
                    page = await sample_page(reader, settings, client)
                    findings.ok(f"'{each.name}' has {page.size} rows on its first page.")

    asyncio.run(run())


class _GitLabCheck:
    """Checks the built-in streams: GitLab's version, the token, the projects and GraphQL."""

    def __init__(self, extraction: Extraction, findings: Findings) -> None:
        self._extraction, self._findings = extraction, findings
        names = extraction.settings.built_in.streams
        self._lists = [each for name in names for each in STREAMS[name].lists]
        self._resources = list(dict.fromkeys(each.resource for each in self._lists))

    async def run(self) -> None:
        extraction = self._extraction
        exclusions = Exclusions(extraction.settings.built_in.exclude_projects, {}, {})
        survey = Survey(extraction, SCOPE_RESOURCES, self._resources, exclusions)
        scope = await survey.sample(_MOST_PROJECTS)
        for errors in extraction.report.failures.values():
            self._findings.fault(str(next(iter(errors.values()))))
        if not extraction.clocks.earlier:
            return
        self._version(scope)
        await self._token()
        projects = list(scope.owners["project"].values())
        self._projects(scope, projects)
        if projects:
            await self._graphql(projects[0])
        if any(each.resource.path == "deployments" for each in self._lists):
            await self._production(projects)
        self._clock()
        self._requests(scope)

    def _version(self, scope: Scope) -> None:
        if not scope.version:
            self._findings.warn(
                "GitLab does not tell this token its version. 17.0 or later is best."
            )
            return
        self._findings.ok(f"GitLab is version {'.'.join(map(str, scope.version))}.")
        causes = (access.too_old(resource, scope) for resource in self._resources)
        for cause in filter(None, causes):
            self._findings.warn(f"This version skips {cause}.")

    async def _token(self) -> None:
        token = await token_details(self._extraction)
        if not token:
            self._findings.ok("The token works. GitLab does not show this kind's scopes or expiry.")
        elif warning := token_warning(token, self._extraction.clocks.later):
            self._findings.warn(warning)
        scopes = token.get("scopes") or []
        if token:
            expiry = (
                f"expires on {token['expires_at']}" if token.get("expires_at") else "never expires"
            )
            self._findings.ok(f"The token has the scopes {', '.join(scopes)}, and {expiry}.")
        if "api" in scopes:
            self._findings.warn("The token may also write. One with only read_api is enough.")

    def _projects(self, scope: Scope, projects: list[Owner]) -> None:
        if not projects:
            self._findings.fault("No project was found. Check 'groups', 'projects' and the token.")
            return
        total = max(scope.project_count, len(projects))
        sampled = f" What follows is about the first {len(projects)}." if scope.is_sample else ""
        self._findings.ok(f"Found {total if scope.is_sample else len(projects)} projects.{sampled}")
        hidden: dict[tuple[str, str], set[str]] = defaultdict(set)
        for each in self._lists:
            for owner in scope.owners.get(each.resource.scope, {}).values():
                if cause := _why_rows_are_hidden(each, owner):
                    hidden[cause, each.stream].add(owner.path)
        by_cause: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
        for (cause, stream), paths in hidden.items():
            by_cause[cause, frozenset(paths)].append(stream)
        for (cause, paths_hidden), streams in by_cause.items():
            self._findings.warn(
                f"{some(paths_hidden)} will hide rows of {', '.join(streams)}: {cause}"
            )

    async def _graphql(self, project: Owner) -> None:
        selected, ask = self._extraction.settings.built_in.streams, self._extraction.graphql.ask
        asked: dict[str, tuple[str, Values]] = {
            _HINTS: ("changes", {"ids": [f"gid://gitlab/Project/{project.id}"], "first": 1})
        }
        asked |= {
            name: (query, {"path": project.path, **more})
            for name, (query, more) in _GRAPHQL_STREAMS.items()
            if name in selected
        }
        for name, (query, variables) in asked.items():
            try:
                await ask(query, variables, subject=name)
                self._findings.ok(f"GraphQL serves {name}.")
            except RunError as error:
                loss = f"{name} will be skipped"
                loss = loss if name in selected else "Every run will read every project's CI lists"
                self._findings.warn(f"{loss}: {error} Let /api/graphql through, or upgrade GitLab.")

    async def _production(self, projects: list[Owner]) -> None:
        """Warn of the projects that deploy, but not to an environment that counts as production."""
        extraction, deploying = self._extraction, []
        recent = sorted(projects, key=lambda each: -(each.last_activity or 0))[:_MOST_ASKED]
        paths = {each.id: each.path for each in recent}
        # `_graphql` has already warned if GraphQL fails.
        with suppress(RunError):
            for start in range(0, len(recent), PAGE_SIZE):
                ids = [f"gid://gitlab/Project/{each}" for each in [*paths][start:][:PAGE_SIZE]]
                variables = {"ids": ids, "first": len(ids)}
                data = await extraction.graphql.ask("projects_that_deploy", variables, subject="")
                nodes = nodes_of(data["projects"]) or []
                deploying += [number_of(each["id"]) for each in nodes if each["deployment"]]
        environments = extraction.shared(Environments)
        for project in deploying[:_MOST_DEPLOYING]:
            with suppress(RunError):
                found = await environments.of_project(project, paths[project])
                for _, message in environments.production.warnings(paths[project], found.values()):
                    self._findings.warn(message)
        if deploying:
            count = min(len(deploying), _MOST_DEPLOYING)
            self._findings.ok(
                f"Looked for a production environment in {count} projects that deploy. A run "
                "does so in every project."
            )

    def _clock(self) -> None:
        clocks = self._extraction.clocks
        if (gap := clocks.later - clocks.earlier) > MARGIN:
            self._findings.warn(
                f"GitLab's clock and this machine's differ by {gap / HOUR:.1f} hours, so rows will "
                "repeat. Set the wrong one right."
            )
        else:
            self._findings.ok("GitLab's clock and this machine's agree.")

    def _requests(self, scope: Scope) -> None:
        """Print an estimate of the requests that a first run and an idle run take."""
        counts = {kind: len(owners) for kind, owners in scope.owners.items()} | {"site": 1}
        counts["project"] = max(counts["project"], scope.project_count * scope.is_sample)
        pages = math.ceil(counts["project"] / PAGE_SIZE)
        first = idle = 4 + 2 * pages
        may_be_empty = 0
        for resource in self._resources:
            lists = 1 if resource.tree_params else counts.get(resource.scope, 0)
            waits = resource.hint and self._extraction.settings.built_in.refresh_hours
            first, idle = first + lists, idle + (0 if waits and not resource.tree_params else lists)
            if waits and resource.emptiness_hint and lists >= MANY_PROJECTS:
                may_be_empty += lists
        about = f"{first - may_be_empty:,} to {first:,}" if may_be_empty else f"{first:,}"
        self._findings.ok(
            f"A first run takes about {about} requests, and one more for each 100 rows. An idle "
            f"run takes about {min(idle + pages, first):,}, and some more for the lists that "
            "are due for their daily refresh."
        )


def _why_rows_are_hidden(stream_list: StreamList, owner: Owner) -> str | None:
    """Return the cause and the fix if the token will not get every row of this list."""
    causes = (access.refused_because(resource, owner) for resource in stream_list.resources)
    if cause := next(filter(None, causes), None):
        if access.is_switched_off(stream_list, owner):
            return f"{cause}. Turn it on, or do without."
        return f"{cause}. Give the token's user that access, and the history will come."
    if access.hides_rows_from_role(stream_list.resource, owner):
        role = stream_list.resource.full_role.name.title()
        return f"the token's role is below {role}. Raise it, and the history will come."
    return None
