"""Looks up the groups and projects that the config names, and explains names that are wrong."""

from collections.abc import Awaitable, Callable, Iterable
from urllib.parse import quote, urlencode

import msgspec

from ..._common.errors import ConfigError, RunError
from ..._common.options import Values
from ...gitlab.refusals import FatalError, MovedError, UnavailableError
from ..extraction import Extraction

_WITHOUT_PROJECTS = "with_projects=false"


class Named(msgspec.Struct):
    """The id and path of a project or group."""

    id: int
    path_with_namespace: str = ""
    full_path: str = ""


def lies_inside(path: str, groups: Iterable[str]) -> bool:
    """Return whether a path lies below any of these groups' paths."""
    return any(path.lower().startswith(f"{group.lower()}/") for group in groups)


async def at_present_path[T](kind: str, name: str, fetch: Callable[[str], Awaitable[T]]) -> T:
    """Call `fetch` with the API path of a project or group, and again if the project has moved."""
    try:
        return await fetch(_api_path(kind, name))
    except MovedError as moved:
        return await fetch(_api_path(kind, str(moved.project_id)))


async def look_up(extraction: Extraction, kind: str, name: str) -> Named:
    """Fetch the id and present path of a project or group."""

    async def fetch(path: str) -> Named:
        decode = msgspec.json.Decoder(Named).decode
        query = _WITHOUT_PROJECTS if kind == "group" else ""
        return (await extraction.get(path, query, lambda reply: decode(reply.content), path))[1]

    return await at_present_path(kind, name, fetch)


async def not_found(
    extraction: Extraction, kind: str, name: str, error: UnavailableError
) -> RunError:
    """Return the error for a name that gave 404, such as a group that is named in `projects`."""
    start = f"'{kind}s' has '{name}', which"
    other = "group" if kind == "project" else "project"
    if not name.isdecimal() and await extraction.ask(_api_path(other, name), _WITHOUT_PROJECTS):
        return RunError(f"{start} is a {other}. Move it to '{other}s'.")
    is_username = "/" not in name and not name.isdecimal()
    if is_username and await extraction.ask("users", urlencode({"username": name}), list[Values]):
        return RunError(
            f"{start} is a user. Name each of that user's projects in 'projects', such as "
            f"'{name}/my-project'."
        )
    return RunError(
        f"{start} does not exist or is hidden from this token ({error.said}). Check its path, "
        "'api_url' and the token."
    )


async def refuse_projects_inside_groups(extraction: Extraction) -> None:
    """Refuse a config in which `projects` adds nothing to `groups`, as its intent is unclear."""
    settings = extraction.settings.built_in
    if not settings.groups or not settings.projects:
        return

    groups = [
        await _present_path(extraction, "group", name) if name.isdecimal() else name
        for name in settings.groups
    ]
    # A path that lies outside settles the matter without a request.
    if any(not name.isdecimal() and not lies_inside(name, groups) for name in settings.projects):
        return
    for name in settings.projects:
        if not lies_inside(await _present_path(extraction, "project", name), groups):
            return
    raise ConfigError(
        "Every project in 'projects' lies inside 'groups', which can mean two things. To read "
        "only those projects, remove 'groups'. To read the whole groups, remove 'projects'."
    )


async def _present_path(extraction: Extraction, kind: str, name: str) -> str:
    try:
        found = await look_up(extraction, kind, name)
    except FatalError:
        raise
    except RunError:
        return ""  # the survey reports the failure when it looks the name up itself
    return found.path_with_namespace or found.full_path


def _api_path(kind: str, name: str) -> str:
    return f"{kind}s/{quote(name, safe='')}"
