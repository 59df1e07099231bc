"""Describes one kind of GitLab list, such as a project's issues."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

from ..gitlab.quirks import NO_QUIRKS, Quirks
from ..state.values import ListKey
from .scope import Role

Strategy = Literal[
    "full_scan",
    "by_updated_at",
    "by_day_window",
    "newest_first",
    "keyset",
    "single",
    "pages_at_once",
]
Hint = Literal[
    "activity",
    "pipelines",
    "child_pipelines",
    "ci",
    "releases",
    "environments",
    "refresh",
    "any_pipelines",
    "any_child_pipelines",
    "any_jobs",
    "any_deployments",
    "any_releases",
]
"""A cheap sign that a list may have changed or, with `any_`, that it has any row at all.

`refresh` means that there is no such sign.
"""


@dataclass(frozen=True, eq=False)
class Resource:
    """A kind of list. The tap fetches each list once, however many streams read it."""

    path: str
    """The list's path below its project, its group, its parent row, or the API's root."""
    strategy: Strategy = "full_scan"
    _: KW_ONLY
    scope: Literal["project", "group", "site", "other"] = "project"
    """Whether each project, each group or the whole site has one such list.

    The schedule does not plan `other` lists. The survey or a parent row leads to them.
    """
    state_key: str | None = None
    """The list's name in the state, which must never change. Without it, nothing is stored."""
    replication_key: str | None = None
    """The time field that the bookmark follows. Without it, the list is read in full."""
    hint: Hint | None = None
    """The hint that lets the list wait for its refresh. Without it, every run reads the list."""
    emptiness_hint: Hint | None = None
    """The hint that lets the list wait for its refresh even though it has never been read."""
    escapes_hint: Callable[[Any], bool] | None = None
    """Recognises a row that the hint cannot show. Every run then reads that project's list."""
    keeps: Callable[[Any], bool] | None = None
    """Recognises the rows to keep, where GitLab mixes in rows of another list."""
    since_param: str | None = None
    """The query parameter that leaves out older rows, unless the strategy has its own."""
    params: Mapping[str, str] = field(default_factory=dict)
    tree_params: Mapping[str, str] | None = None
    """The parameters with which a top group's list has the rows of everything below the group."""
    tree_role: Role = Role.NONE
    """The role that the top group's list needs in a project.

    Below it, the project is read alone.
    """
    identity: tuple[str, ...] = ("id",)
    """The fields that tell one row of the list from another."""
    needs: tuple[str, ...] = ()
    """Further fields that the strategy, `keeps` or `escapes_hint` looks at."""
    by_id: bool = False
    """True if new rows are only ever added at the end of the list."""
    tie_order: str = "updated_at"
    """The `order_by` that gives a stable order to rows with the same `updated_at`."""
    feature: str | None = None
    """The project feature that must be open to the token."""
    empty_without_feature: bool = False
    """True if GitLab may answer with an empty list, not 403 or 404, when `feature` is closed."""
    least_role: Role = Role.NONE
    """Below this role, GitLab refuses the list, whatever the project's settings."""
    full_role: Role = Role.NONE
    """Below this role, GitLab leaves some rows out without saying so."""
    since_version: tuple[int, ...] = ()
    """The first GitLab version that has this list. Older versions answer with an empty list."""
    row_path: str = ""
    """The path of one row, such as `issues/{iid}`, for lists whose rows have children."""
    child_context: Mapping[str, str] = field(default_factory=dict)
    """The fields that each child record gains, and the parent's fields that fill them."""
    quirks: Quirks = NO_QUIRKS
    reshape: Callable[[bytes], bytes] | None = None
    """Turns a reply that is not a JSON array of rows into one."""

    @property
    def hides_rows(self) -> bool:
        """Whether the list can answer 200 and yet leave out rows that the token may not see."""
        return bool(self.empty_without_feature or self.full_role or self.tree_params)


@dataclass(frozen=True, eq=False)
class StreamList:
    """One stream's use of one resource. The state tracks each of these separately."""

    stream: str
    resource: Resource
    child: Resource | None = None
    """The list that the stream fetches for each row, if there is one."""
    supplements: Resource | None = None
    """The stream's main list, if this list only finds changes to rows of that main list.

    For example, the list of pipelines finds old jobs that have been restarted.
    """

    @cached_property
    def key(self) -> ListKey:
        """The name under which the state holds this list."""
        return ListKey(self.stream, self.resource.state_key or "")

    @cached_property
    def resources(self) -> tuple[Resource, ...]:
        """The resource, and its child if there is one."""
        return (self.resource, self.child) if self.child else (self.resource,)

    @cached_property
    def hides_rows(self) -> bool:
        """Whether the token's access can hide some of the stream's rows without a refusal."""
        return any(resource.hides_rows for resource in self.resources)
