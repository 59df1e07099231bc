"""The 40 built-in streams. Each has a schema of the same name in `schemas/`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from ..codec import encode
from .commits import Commits
from .dated import by_date
from .model import Listing, Spec, TakerFactory
from .newest import newest_first
from .seek import seek
from .takers import Children, RestartedJobs, Write
from .whole import keyset, one, whole

_BY_ID = {"order_by": "id", "sort": "asc"}


def _list(path: str, read: Any = whole, **how: Any) -> Listing:
    return Listing(f"{how.get('over', 'project')}/{path}", path, read, **how)


def _seek(path: str, **how: Any) -> Listing:
    return _list(path, seek, time="updated_at", **how)


def _updated(path: str, **how: Any) -> Listing:
    return _list(path, time="updated_at", since="updated_after", **how)


def _languages(body: bytes) -> bytes:
    shares = msgspec.json.decode(body, type=dict[str, float])
    return encode([{"language_name": name, "percent": share} for name, share in shares.items()])


GROUP = _list("groups", one, over="other", params={"with_projects": "false"})
SUBGROUPS = _list(
    "descendant_groups", over="other", params={**_BY_ID, "all_available": "true"}, by_id=True
)
PROJECT = _list("projects", one, over="other")
GROUP_PROJECTS = _list(
    "projects",
    over="other",
    params={**_BY_ID, "include_subgroups": "true", "with_shared": "false"},
    by_id=True,
)

_ARCHIVED_TOO = {"non_archived": "false"}
_ALL = {"scope": "all", "state": "all"}
_ISSUES = _seek("issues", params=_ALL, tree_params=_ARCHIVED_TOO, feature="issues")
_MERGE_REQUESTS = _seek(
    "merge_requests", params=_ALL, tree_params=_ARCHIVED_TOO, feature="merge_requests"
)
_EPICS = _seek(
    "epics",
    over="group",
    params={"include_descendant_groups": "false"},
    tree_params={"include_descendant_groups": "true"},
)
_TOP_PIPELINES = _seek("pipelines", tie_order="id")
_PIPELINES = (
    _TOP_PIPELINES,
    replace(_TOP_PIPELINES, name="project/child_pipelines", params={"source": "parent_pipeline"}),
)
_JOBS = _list(
    "jobs",
    newest_first,
    params={"order_by": "id", "sort": "desc"},
    time="created_at",
    needs=("status", "pipeline"),
)
_BRANCHES = _list("repository/branches", identity=("name",))
_LOG = _list("repository/commits", needs=("committed_date",))
_GROUP_MEMBERS = _list("members/all", over="group")
_PROJECT_MEMBERS = _list("members/all")
_OWN_LABELS = {"include_ancestor_groups": "false"}
_VARIABLE = ("key", "environment_scope")
_AUDIT_EVENTS = [
    _list(
        "audit_events",
        newest_first,
        over=over,
        params={"order_by": "id", "sort": "desc"},
        time="created_at",
        since="created_after",
    )
    for over in ("group", "project")
]


def _rows(name: str, *listings: Listing, **more: Any) -> Spec:
    """A stream whose records are the rows of these lists."""
    return Spec(name, dict.fromkeys(listings, Write), bookmark=listings[0].time, **more)


def _under(parent: str, path: str, read: Any = whole, **how: Any) -> TakerFactory:
    """A taker that reads `path` below each issue, merge request or epic."""
    over = "groups" if parent == "epic" else "projects"
    child = _list(f"{over}/{{owner}}/{parent}s/{{iid}}/{path}", read, over="other", **how)
    return partial(Children, child=child, stamp={f"{parent}_id": "id", f"{parent}_iid": "iid"})


def _per_pipeline(
    path: str, read: Any = whole, taker: Any = Children, **how: Any
) -> dict[Listing, TakerFactory]:
    child = _list(f"projects/{{owner}}/pipelines/{{id}}{path}", read, over="other", **how)
    return dict.fromkeys(_PIPELINES, partial(taker, child=child, stamp={"pipeline_id": "id"}))


def _discussion(parent: str, listing: Listing) -> list[Spec]:
    notes = _under(parent, "notes", params={"order_by": "created_at", "sort": "asc"}, by_id=True)
    return [
        Spec(f"{parent}_notes", {listing: notes}),
        Spec(
            f"{parent}_state_events", {listing: _under(parent, "resource_state_events", by_id=True)}
        ),
        Spec(
            f"{parent}_label_events", {listing: _under(parent, "resource_label_events", by_id=True)}
        ),
    ]


_RETRIED_TOO = {"include_retried": "true"}
_RESTARTED_JOBS = _per_pipeline(
    "/jobs", taker=partial(RestartedJobs, jobs=_JOBS), params=_RETRIED_TOO
)

_DEFAULT = [
    _rows("projects", GROUP_PROJECTS, PROJECT, once=True),
    _rows("groups", GROUP, SUBGROUPS, once=True),
    _rows("users", _GROUP_MEMBERS, _PROJECT_MEMBERS, once=True),
    _rows("group_members", _GROUP_MEMBERS, keys=("group_id", "id")),
    _rows("project_members", _PROJECT_MEMBERS, keys=("project_id", "id")),
    _rows("issues", _ISSUES),
    _rows("merge_requests", _MERGE_REQUESTS),
    Spec(
        "commits",
        {_BRANCHES: partial(Commits, log=_LOG)},
        keys=("project_id", "id"),
        bookmark="committed_date",
    ),
    _rows("branches", _BRANCHES, keys=("project_id", "name")),
    _rows(
        "tags",
        _list("repository/tags", params={"order_by": "name", "sort": "asc"}, identity=("name",)),
        keys=("project_id", "name"),
    ),
    # Read in full: an upcoming release comes due without being updated.
    _rows("releases", _list("releases", identity=("tag_name",)), keys=("project_id", "tag_name")),
    _rows("project_milestones", _updated("milestones")),
    _rows("group_milestones", _updated("milestones", over="group")),
    _rows("project_labels", _list("labels", params=_OWN_LABELS), keys=("project_id", "id")),
    _rows(
        "group_labels", _list("labels", over="group", params=_OWN_LABELS), keys=("group_id", "id")
    ),
    _rows("pipelines", *_PIPELINES),
    Spec("jobs", {_JOBS: Write, **_RESTARTED_JOBS}, bookmark="created_at"),
    _rows("deployments", _seek("deployments")),
    _rows("environments", _list("environments", by_id=True)),
    _rows("events", _list("events", by_date, time="created_at")),
]
_OPTIONAL = [
    *_discussion("issue", _ISSUES),
    *_discussion("merge_request", _MERGE_REQUESTS),
    Spec(
        "merge_request_commits",
        {_MERGE_REQUESTS: _under("merge_request", "commits")},
        keys=("project_id", "merge_request_iid", "id"),
    ),
    Spec(
        "merge_request_approvals",
        {_MERGE_REQUESTS: _under("merge_request", "approvals", one)},
        keys=("project_id", "merge_request_iid"),
    ),
    Spec("pipelines_extended", _per_pipeline("", one), bookmark="updated_at"),
    Spec("pipeline_trigger_jobs", _per_pipeline("/bridges", params=_RETRIED_TOO)),
    Spec("epic_issues", {_EPICS: _under("epic", "issues")}, keys=("epic_id", "id")),
    _rows("epics", _EPICS),
    _rows(
        "iterations", _updated("iterations", over="group", params={"include_ancestors": "false"})
    ),
    _rows("audit_events", *_AUDIT_EVENTS),
    _rows("vulnerabilities", _list("vulnerabilities")),
    _rows("group_issue_boards", _list("boards", over="group")),
    _rows(
        "languages",
        _list("languages", one, identity=("language_name",), reshape=_languages),
        keys=("project_id", "language_name"),
    ),
    _rows("site_users", _list("users", keyset, over="site", params=_BY_ID)),
    _rows(
        "project_variables", _list("variables", identity=_VARIABLE), keys=("project_id", *_VARIABLE)
    ),
    _rows(
        "group_variables",
        _list("variables", over="group", identity=_VARIABLE),
        keys=("group_id", *_VARIABLE),
    ),
]

SPECS = {spec.name: spec for spec in [*(replace(s, default=True) for s in _DEFAULT), *_OPTIONAL]}
