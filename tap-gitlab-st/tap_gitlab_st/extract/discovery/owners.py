"""Turns GitLab's rows about projects and groups into `Owner` values."""

import math
from typing import Any, override

from ..._common.errors import RunError
from ...instants import instant
from ..partition import Partition, RowHandler
from ..scope import Owner, Role

_PATH_FIELDS = {"project": "path_with_namespace", "group": "full_path"}
_LEVEL_FIELDS = {
    "jobs": "builds_access_level",
    **{
        feature: f"{feature}_access_level"
        for feature in (
            "issues",
            "merge_requests",
            "repository",
            "wiki",
            "releases",
            "environments",
        )
    },
}
# These fields say whether the feature is open to the user who asks.
_ENABLED_FIELDS = {name: f"{name}_enabled" for name in ("issues", "merge_requests", "jobs", "wiki")}
_OTHER_FIELDS = (
    *("visibility", "permissions", "public_jobs", "empty_repo"),
    *("import_status", "mirror", "last_activity_at"),
)


class OwnerCollector(RowHandler):
    """Collects the projects or groups of a list, up to about `most` of them."""

    def __init__(self, kind: str, most: float = math.inf) -> None:
        self._path_field, self._most = _PATH_FIELDS[kind], most
        self.needs = [self._path_field, *_LEVEL_FIELDS.values(), *_ENABLED_FIELDS.values()]
        self.needs += _OTHER_FIELDS
        self.owners: dict[int, Owner] = {}

    @property
    @override
    def full(self) -> bool:
        return len(self.owners) >= self._most

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        top_group = partition.owners[0] if partition.owners else None
        for row in rows:
            if not isinstance(row.id, int):
                raise RunError(f"{partition.path} gave a row without an id. Check 'api_url'.")
            self.owners[row.id] = _owner(row, getattr(row, self._path_field), top_group)


def _owner(row: Any, path: str | None, top_group: int | None) -> Owner:
    levels = {feature: getattr(row, field) for feature, field in _LEVEL_FIELDS.items()}
    off = _with_dependents({feature for feature in levels if levels[feature] == "disabled"})
    denied = {name for name, field in _ENABLED_FIELDS.items() if getattr(row, field) is False}
    grants = row.permissions.values() if isinstance(row.permissions, dict) else ()
    granted = [each.get("access_level") or 0 for each in grants if isinstance(each, dict)]
    return Owner(
        row.id,
        path or str(row.id),
        top_group,
        role=Role.at_most(max(granted, default=0)),
        visibility=row.visibility if row.visibility in ("public", "internal") else "private",
        features_off=off,
        features_for_members=frozenset(name for name in levels if levels[name] == "private"),
        features_denied=off | _with_dependents(denied),
        has_public_jobs=row.public_jobs is not False,
        has_empty_repository=row.empty_repo is True,
        # A pull mirror has the same statuses during each of its pulls.
        is_importing=row.import_status in ("scheduled", "started") and row.mirror is not True,
        is_mirror=row.mirror is True,
        last_activity=instant(row.last_activity_at),
    )


def _with_dependents(closed: set[str]) -> frozenset[str]:
    """Add the features that GitLab closes along with these."""
    if "jobs" in closed:
        closed.add("environments")
    if {"issues", "merge_requests"} <= closed:
        closed.add("milestones")
    return frozenset(closed)
