"""Works out what a token's access means for a list. These functions send no request."""

from .resource import Resource, StreamList
from .scope import Owner, Role, Scope

# The role that a feature needs in a private project, or where the feature is for members only.
_ROLE_FOR_FEATURE = {
    "merge_requests": Role.PLANNER,
    "repository": Role.PLANNER,
    "environments": Role.REPORTER,
}
_FEATURES_THAT_HIDE_ROWS = ("issues", "merge_requests", "repository", "jobs", "wiki")
_OFF_WITH_OTHERS = {"milestones": "issues and merge requests are both off"}
_FEATURE_NAMES = {"jobs": "CI", "merge_requests": "merge requests"}


def closed_because(feature: str, owner: Owner) -> str | None:
    """Return why a project's feature is closed to the token, or None if it is open."""
    if feature == "environments" and "jobs" in owner.features_off:
        feature = "jobs"  # environments are off because CI is, so blame the CI setting
    name = _FEATURE_NAMES.get(feature, feature)
    if feature in owner.features_off:
        return _OFF_WITH_OTHERS.get(feature, f"the {name} feature is off")
    needed = _ROLE_FOR_FEATURE.get(feature, Role.GUEST)
    if owner.role < needed and (why := _needs_role_because(feature, owner)):
        return f"{why}, and {_role_is_below(needed, owner)}"
    if feature == "jobs" and not owner.has_public_jobs and owner.role < Role.REPORTER:
        return f"the project's pipelines are not public, and {_role_is_below(Role.REPORTER, owner)}"
    if feature in owner.features_denied:
        return f"GitLab denies the {name} feature to the token's user"
    return None


def _needs_role_because(feature: str, owner: Owner) -> str | None:
    """Return why a feature is not open to everyone who can see the project."""
    if owner.visibility == "private":
        return "the project is private"
    if feature in owner.features_for_members:
        return f"the {_FEATURE_NAMES.get(feature, feature)} feature is for members only"
    if owner.visibility == "internal" and owner.is_user_external:
        return "the project is internal, the user is external"
    return None


def _role_is_below(needed: Role, owner: Owner) -> str:
    if owner.role == Role.NONE:
        return f"the token's user is not a member with the role {needed.name.title()} or higher"
    return f"the token's role is below {needed.name.title()}"


def refused_because(resource: Resource, owner: Owner) -> str | None:
    """Return why GitLab is expected to refuse this list, or None if no cause is known."""
    if resource.feature and (cause := closed_because(resource.feature, owner)):
        return cause
    # The survey reports every role above Reporter as Reporter, unless some list needs the exact
    # role. So only a role below Reporter is sure to be too low.
    if owner.role < min(resource.least_role, Role.REPORTER):
        return _role_is_below(resource.least_role, owner)
    return None


def obstacle(stream_list: StreamList, owner: Owner, scope: Scope) -> str | None:
    """Return the reason to skip a list for which GitLab would give a misleading answer."""
    for each in stream_list.resources:
        if each.empty_without_feature and each.feature and each.feature in owner.features_denied:
            return closed_because(each.feature, owner)
    resource = stream_list.resource
    if resource.replication_key and owner.is_importing:
        # An import adds rows with old times, which a bookmark would pass over.
        return "the project is still being imported"
    return too_old(resource, scope)


def too_old(resource: Resource, scope: Scope) -> str | None:
    """Return the reason for a skip if this GitLab is too old for the list, or else None."""
    if not scope.version or scope.version >= resource.since_version:
        return None
    wanted = ".".join(map(str, resource.since_version))
    name = str(resource.state_key).rpartition("/")[2].replace("_", " ")
    return f"only the {name}, which need GitLab {wanted} and come after an upgrade"


def hides_rows_from_role(resource: Resource, owner: Owner) -> bool:
    """Return whether a private project or group hides rows from the token's role.

    People often read public projects without any role, so those are not worth a warning.
    """
    return owner.role < resource.full_role and owner.visibility == "private"


def is_switched_off(stream_list: StreamList, owner: Owner) -> bool:
    """Return whether the project's own settings show that the list's feature is off."""
    return any(each.feature in owner.features_off for each in stream_list.resources)


def limits(stream_list: StreamList, owner: Owner, scope: Scope) -> frozenset[str]:
    """Return the name of each access limit that may hide rows of this list without an error.

    The state stores these names, so they must never change.
    """
    resource = stream_list.resource
    names = _owner_limits(owner) if stream_list.hides_rows else frozenset()
    # Audit events are complete only for a Maintainer or Owner, so that role is a limit too.
    if resource.full_role > max(owner.role, Role.REPORTER):
        names |= {resource.full_role.name.lower()}
    # A GitLab that does not tell its version may be too old.
    if (scope.version or ()) < resource.since_version:
        names |= {"version"}
    return names


def _owner_limits(owner: Owner) -> frozenset[str]:
    """Return the name of each limit on what the token sees of a project or group."""
    names = {name for name in _FEATURES_THAT_HIDE_ROWS if closed_because(name, owner)}
    if owner.role < Role.REPORTER:
        lacking = {
            "reporter": True,
            "planner": owner.role < Role.PLANNER,
            "guest": owner.role < Role.GUEST,
            "public": owner.visibility != "public",
            "internal": owner.visibility == "private",
            "external": owner.is_user_external,
        }
        names.update(name for name, is_lacking in lacking.items() if is_lacking)
    if owner.is_importing:
        names.add("import")
    return frozenset(names)
