"""Compares today's scope with the projects that the state remembers."""

from collections.abc import Collection, Iterator, Mapping

from ...state.values import KnownOwner
from ..scope import Role, Scope


def as_known(scope: Scope, kind: str, known: Mapping[int, KnownOwner]) -> dict[int, KnownOwner]:
    """Return the projects or groups in scope, as the state stores them."""
    found = {}
    for owner in scope.owners[kind].values():
        role = int(min(owner.role, Role.REPORTER))
        if not (scope.is_complete and scope.knows_user) and owner.id in known:
            role = max(role, known[owner.id].role)  # a failed request is no sign of a lower role
        found[owner.id] = KnownOwner(owner.path, role)
    return found


def losses(
    scope: Scope, known: Mapping[int, KnownOwner], excluded: Collection[object]
) -> Iterator[tuple[str, str, str]]:
    """Yield the warning code, path and message for each project that the token sees less of."""
    for number, before in known.items() if scope.is_complete else ():
        project = scope.owners["project"].get(number)
        if project and scope.knows_user and project.role < before.role:
            was = Role.at_most(before.role).name.title()
            now = f"is {project.role.name.title()}" if project.role else "is gone"
            message = (
                f"The token's role in {project.path} was {was} or higher, and {now} now. Some rows "
                "may be hidden. They will come if the role is restored."
            )
            yield "role_lowered", project.path, message
        elif not project and not before.missing_since and number not in excluded:
            path = before.path or f"The project with the id {number}"
            message = (
                f"{path} is no longer listed. It was deleted, moved or taken out of the config, or "
                "the token has lost access to it. Its bookmarks are kept for 90 days."
            )
            yield "project_missing", before.path or str(number), message
