"""The generated parts of the tap's pages."""

from collections import Counter

from tap_gitlab_st.config import declared as tap
from tap_gitlab_st.extract.sources.children import Children
from tap_gitlab_st.extract.sources.commits import Commits
from tap_gitlab_st.extract.sources.merge_request_metrics import MergeRequestMetrics
from tap_gitlab_st.extract.sources.pipeline_metrics import PipelineMetrics
from tap_gitlab_st.streams import STREAMS

from .tables import settings_table


def cost(sources):
    lists, more = Counter(), {}
    for source in sources:
        resource = source.resource
        whole_tree = resource.tree_params or resource.scope == "other"
        lists["tree" if whole_tree else resource.scope] += 1
        if isinstance(source, Children):
            more[f"1 a changed {resource.path[:-1].replace('_', ' ')}"] = None
        if isinstance(source, MergeRequestMetrics | PipelineMetrics):
            more["1 a batch that changed"] = None
        if isinstance(source, Commits):
            more["1 a branch that moved"] = None
    return ", ".join([*(f"{count} a {each}" for each, count in lists.items()), *more])


def streams_table(*, default):
    lines = ["| Stream | Key | Bookmark | Cost | Role |", "|---|---|---|---|---|"]
    for name, stream in STREAMS.items():
        bookmark = stream.replication_key and f"`{stream.replication_key}`"
        if all(isinstance(source, Children) for source in stream.sources):
            bookmark = "parent"
        if any(isinstance(source, Commits) for source in stream.sources):
            bookmark = "branch heads"
        cells = [f"`{name}`", ", ".join(stream.primary_keys), bookmark or "", cost(stream.sources)]
        if stream.default == default:
            lines.append(f"| {' | '.join(cells)} | {stream.role} |")
    return lines


PAGES = {
    "docs/reference/streams.md": {
        "default streams": streams_table(default=True),
        "other streams": streams_table(default=False),
    },
    "docs/reference/tap.md": {
        "connection settings": settings_table(tap.Connection, tap.RunOptions),
        "built-in settings": settings_table(tap.BuiltInOptions),
    },
    "docs/reference/endpoints.md": {
        "endpoint settings": settings_table(tap.Endpoint),
        "paging settings": settings_table(tap.Paging),
    },
}
