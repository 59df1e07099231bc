"""Checks a config as a whole and works out what it asks for."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from .._common.errors import ConfigError, suggest, within
from .._common.http import origin
from .._common.logs import logger
from .._common.options import Values, build, clean, options_of
from .declared import (
    ENDPOINT_OPTIONS,
    PAGING_OPTIONS,
    BuiltInOptions,
    Connection,
    Endpoint,
    Paging,
    RunOptions,
)

StreamSets = Mapping[str, Sequence[str]]
"""The built-in streams that each name in `streams` stands for."""

_TOKENS = ("access_token", "oauth_token")
_CREDENTIALS = (*_TOKENS, "headers")
_OWN_LOGIN = (*_TOKENS, "anonymous")


@dataclass(frozen=True)
class EndpointSettings:
    """The settings of one endpoint. `paging` is None if the user set no paging option."""

    name: str
    endpoint: Endpoint
    connection: Connection
    paging: Paging | None


@dataclass(frozen=True)
class Settings:
    """A checked config."""

    connection: Connection
    max_concurrency: int
    built_in: BuiltInOptions
    endpoints: list[EndpointSettings]
    activates_versions: bool = False

    @classmethod
    def parse(cls, values: Values, sets: StreamSets) -> Settings:
        """Build the settings from the result of `clean`.

        Discovery may pass an incomplete config.
        """
        run = build(RunOptions, values)
        endpoints = _endpoints(values, run.endpoints)
        built_in = _built_in(values, endpoints, sets)
        names = Counter([*built_in.streams, *(each.name for each in endpoints)])
        for name, count in names.items():
            if count > 1:
                raise ConfigError(
                    f"Two streams are named '{name}'. Give the endpoint another 'stream_name'."
                )
        connection, activates = build(Connection, values), run.emit_activate_version_messages
        return cls(connection, run.max_concurrency, built_in, endpoints, activates)

    def check_complete(self, unread_variables: Container[str] = ()) -> None:
        """Refuse a config that is enough for discovery but not for a sync."""
        if not self.endpoints and not self.built_in.streams:
            raise ConfigError("Nothing to read. Set 'groups', 'projects', 'url' or 'endpoints'.")
        connections = [self.connection]
        if not self.built_in.streams:
            if all(each.endpoint.anonymous for each in self.endpoints):
                return
            connections += [each.connection for each in self.endpoints]
        if not any(
            {"private-token", "authorization"} & a.all_headers().keys() for a in connections
        ):
            fix = "Give a token with the read_api scope."
            for name in (f"TAP_GITLAB_ST_{each}_TOKEN" for each in ("ACCESS", "PRIVATE", "OAUTH")):
                if name in unread_variables:
                    fix = f"{name} is set, but is read only with --config ENV. Add that."
            raise ConfigError(f"'access_token' is required. {fix}")


def _endpoints(values: Values, listed: Sequence[Values]) -> list[EndpointSettings]:
    """Return the endpoint of the top-level `url`, if there is one, and those in `endpoints`."""
    top = {name: value for name, value in values.items() if name in ENDPOINT_OPTIONS}
    shared = {name: value for name, value in top.items() if name in options_of(Connection)}
    given: list[tuple[str, Values]] = []
    if "url" in top:
        given.append(("", {k: v for k, v in top.items() if k not in _CREDENTIALS}))
    elif listed:
        shared = top
    elif stray := top.keys() - shared.keys() - {"parallelism"}:
        raise ConfigError(f"'{min(stray)}' describes an endpoint. Add 'url', or remove it.")
    for index, raw in enumerate(listed):
        with within(f"endpoints[{index}]"):
            own = clean(raw, ENDPOINT_OPTIONS)
            if "url" not in own:
                raise ConfigError("'url' is required.")
            given.append((f"endpoints[{index}]", own))
    token_origin = _token_origin(values, [own for _, own in given])
    endpoints = []
    for where, own in given:
        with within(where):
            endpoints.append(_endpoint(_inherit(shared, own, token_origin)))
    return endpoints


def _token_origin(values: Values, endpoints: list[Values]) -> str | None:
    """Return the origin of the only server that is sent the top-level token and headers."""
    if url := values.get("api_url") or values.get("url"):
        return origin(url)
    origins = {origin(own["url"]) for own in endpoints if not own.keys() & _OWN_LOGIN}
    if len(origins) > 1 and values.keys() & _CREDENTIALS:
        raise ConfigError(
            "The endpoints are on several hosts. Set 'api_url' to the one that the token "
            "is for, or give each endpoint its own 'access_token'."
        )
    return min(origins or {origin(own["url"]) for own in endpoints}, default=None)


def _inherit(shared: Values, own: Values, token_origin: str | None) -> Values:
    """Add the top-level settings to an endpoint's own, without sending credentials elsewhere."""
    if (shared | own).get("anonymous") or own.keys() & _TOKENS:
        shared = {name: value for name, value in shared.items() if name not in _TOKENS}
    if origin(own["url"]) != token_origin and shared.keys() & _CREDENTIALS:
        shared = {name: value for name, value in shared.items() if name not in _CREDENTIALS}
        if not own.keys() & {*_CREDENTIALS, *_OWN_LOGIN}:
            logger.warning(
                "%s is not the configured host, so it is read without the token. If it needs "
                "one, give it its own 'access_token' in 'endpoints'.",
                origin(own["url"]),
            )
    headers = shared.get("headers", {}) | own.get("headers", {})
    return shared | own | {"headers": headers}


def _endpoint(values: Values) -> EndpointSettings:
    endpoint = build(Endpoint, values)
    if bool(endpoint.replication_key) != bool(endpoint.bookmark_param):
        raise ConfigError(
            "'replication_key' and 'bookmark_param' go together, such as updated_at and "
            "updated_after. Set both."
        )
    with within("pageing"):
        nested = clean(endpoint.pageing or {}, PAGING_OPTIONS)
    given = {name: value for name, value in values.items() if name in PAGING_OPTIONS} | nested
    if given.keys() & {"cursor_field", "cursor_response_field", "cursor"}:
        given.setdefault("page_type", "Cursor")
    paging = build(Paging, given) if given else None
    if paging and paging.page_type == "Cursor" and not paging.cursor_field:
        raise ConfigError("'cursor_field' is required for Cursor paging: cursor, page or id_after.")
    if paging and 0 < paging.total_page_size < paging.start_page_number:
        raise ConfigError(
            "'total_page_size' is the last page number, so it cannot be below 'start_page_number'."
        )
    segments = [unquote(part) for part in urlsplit(endpoint.url).path.split("/")]
    words = [part for part in segments if part and not part.isdecimal() and part[0] != "{"]
    name = endpoint.stream_name or (words[-1] if words else "gitlab")
    return EndpointSettings(name, endpoint, build(Connection, values), paging)


def _built_in(
    values: Values, endpoints: list[EndpointSettings], sets: StreamSets
) -> BuiltInOptions:
    """Return the built-in streams' settings, with their names, paths and URL normalised."""
    given = build(BuiltInOptions, values)
    streams = _stream_names(given.streams or ["default"], sets)
    if not given.groups and not given.projects:
        if endpoints and values.get("streams") and streams:
            raise ConfigError("'streams' names built-in streams. Add 'groups' or 'projects'.")
        return replace(given, streams=[])
    if "api_url" not in values and any(
        origin(each.endpoint.url) != origin(given.api_url) for each in endpoints
    ):
        raise ConfigError("'api_url' is required, because an endpoint is on another host.")
    if urlsplit(given.api_url).query:
        raise ConfigError("'api_url' must have no query. Give only GitLab's address.")
    site = re.sub(r"(/api(/v4)?)?/*$", "", given.api_url, flags=re.IGNORECASE)
    paths: Values = {
        setting: [_path(setting, name, site) for name in getattr(given, setting)]
        for setting in ("groups", "projects", "exclude_projects", "reset_projects")
    }
    return replace(given, api_url=f"{site}/api/v4", streams=streams, **paths)


def _stream_names(asked: Sequence[str], sets: StreamSets) -> list[str]:
    for name in asked:
        if name.lower() not in sets:
            raise ConfigError(f"'streams' has an unknown stream '{name}'.{suggest(name, sets)}")
    return list(dict.fromkeys(found for name in asked for found in sets[name.lower()]))


def _path(setting: str, name: str, site: str) -> str:
    """Return the path of a group or project, given its path or its URL from a browser."""
    if "://" in name:
        pasted, configured = urlsplit(name), urlsplit(site)
        if pasted.hostname != configured.hostname:
            raise ConfigError(
                f"'{setting}' has a URL on {pasted.hostname}, but 'api_url' is on "
                f"{configured.hostname}. Set 'api_url' to that GitLab's address."
            )
        name = pasted.path.removeprefix(configured.path).removeprefix("/groups/")
    return unquote(name).partition("/-/")[0].strip("/").removesuffix(".git")
