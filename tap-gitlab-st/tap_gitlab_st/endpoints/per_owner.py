"""The projects or groups that an endpoint is read for, when its URL has a placeholder for them."""

import re
from typing import NamedTuple, Protocol

from .._common.errors import ConfigError
from ..config.declared import BuiltInOptions

# This does not match `${name}` or `{{name}}`, which stand for the page number or cursor.
_PLACEHOLDER = re.compile(r"(?<![${])\{(project|group)_id\}")


class ListOwner(NamedTuple):
    """The project or group that one list belongs to. `path` names it in the report."""

    id: int | None
    path: str
    is_reset: bool = False
    """Whether `reset_projects` names the project, so that its bookmark is ignored."""


class OwnerScope(Protocol):
    """What an endpoint needs to know about the GitLab whose projects or groups it reads."""

    async def owners(self, kind: str) -> list[ListOwner]:
        """Return each "project" or each "group" in scope."""

    async def check_outage(self) -> None:
        """End the run if GitLab seems to be down."""

    async def check_not_locked_out(self) -> None:
        """End the run if GitLab now refuses the token's user everything."""


NO_OWNER = ListOwner(None, "endpoints")
"""Stands for the only list of an endpoint that has no placeholder."""


def owner_kind(url: str) -> str | None:
    """Return "project" or "group" if the URL has a placeholder for that id."""
    kinds = set(_PLACEHOLDER.findall(url))
    if len(kinds) > 1:
        raise ConfigError("'url' has both {project_id} and {group_id}. Keep one.")
    if _PLACEHOLDER.search(url.partition("://")[2].partition("/")[0]):
        raise ConfigError("'url' cannot have a placeholder in its host.")
    return kinds.pop() if kinds else None


def check_scope(name: str, kind: str | None, scope: BuiltInOptions) -> None:
    """Refuse a URL with `{project_id}` or `{group_id}` if the config gives no ids to fill in."""
    if kind and not scope.groups and not (kind == "project" and scope.projects):
        settings = "'groups' or 'projects'" if kind == "project" else "'groups'"
        raise ConfigError(
            f"Stream '{name}': 'url' has {{{kind}_id}}, but no {kind} is in scope. Set {settings}."
        )


def url_for(url: str, owner: ListOwner) -> str:
    """Put the owner's id into a URL."""
    return url if owner.id is None else _PLACEHOLDER.sub(str(owner.id), url)
