"""The groups and projects that a run reads, with what the token can see of each."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum


class Role(IntEnum):
    """The access levels of GitLab that change which rows a token sees."""

    NONE = 0
    GUEST = 10
    PLANNER = 15
    REPORTER = 20
    MAINTAINER = 40
    OWNER = 50

    @classmethod
    def at_most(cls, level: int) -> Role:
        """Return the highest role that an access level includes."""
        return max(role for role in cls if role <= max(level, 0))


@dataclass(frozen=True, slots=True)
class Owner:
    """A project or a group. Every list but the site's list of users belongs to one."""

    id: int
    path: str
    top_group: int | None = None
    """The group from the config that contains this owner, if there is one."""
    role: Role = Role.NONE
    """The highest role that the token is known to have. An administrator counts as an Owner."""
    visibility: str = "private"
    is_user_external: bool = False
    """Whether the token's user is an external user, for whom internal projects are private."""
    features_off: frozenset[str] = frozenset()
    features_for_members: frozenset[str] = frozenset()
    features_denied: frozenset[str] = frozenset()
    """The features that GitLab says this token cannot use, for whatever reason."""
    has_public_jobs: bool = True
    has_empty_repository: bool = False
    is_importing: bool = False
    is_mirror: bool = False
    last_activity: int | None = None


@dataclass
class Scope:
    """The projects and groups that one survey found."""

    owners: dict[str, dict[int, Owner]] = field(
        default_factory=lambda: {"project": {}, "group": {}}
    )
    """The owners by id, under the keys `project` and `group`."""
    excluded: Collection[object] = ()
    """The ids of the projects that `exclude_projects` has left out."""
    version: tuple[int, ...] | None = None
    """GitLab's major and minor version, if it was asked for and given."""
    is_complete: bool = True
    """False if a request of the survey failed, so that owners or roles may be missing."""
    knows_user: bool = True
    """False if GitLab did not say who the token's user is, who may then be an administrator."""
    is_sample: bool = False
    """True if `--test` or `--check` stopped listing before the last project."""
    project_count: int = 0
    """The number of projects in the configured groups, by GitLab's own count."""
