"""Sends a stream's GraphQL queries, and follows their pages."""

from collections.abc import Sequence
from typing import Any

from ..._common.options import Values
from ...gitlab.graphql import Leeway, number_of
from ..definition import RunningStream
from .batches import Batcher, Nodes
from .rows import RecordWriter

_LARGEST_PAGE = 100


class QueryingWriter(RecordWriter):
    """A handler that asks GraphQL for parts of its records."""

    def __init__(self, stream: RunningStream) -> None:
        super().__init__(stream)
        self._batcher = Batcher()

    async def ask(
        self,
        query: str,
        path: str,
        rows: Sequence[Values] = (),
        leeway: Leeway | None = None,
        **variables: Any,
    ) -> Values:
        """Run a query on the project or group at `path`. Return {} if that is hidden or missing."""
        self.extraction.report.stream_requests[self.stream_name] += 1
        subject = f"{self.stream_name} of {path}"
        data = await self.extraction.graphql.ask(
            query, {"path": path, **variables}, rows, subject=subject, leeway=leeway
        )
        return data.get("owner") or {}

    async def ask_pages(self, query: str, path: str, rows: list[Any], **more: Any) -> Nodes:
        """Page through a query until it has given a node for each row, and return those nodes.

        The query may match other rows too. Paging stops early once it has brought more than twice
        as many nodes as there are rows, so the result may lack some rows.
        """
        nodes: Nodes = {}
        wanted, after = {row.id for row in rows}, None
        while not wanted <= nodes.keys() and len(nodes) <= 2 * len(rows):
            # Asking for one more row saves a page if another row matches the query too.
            first = min(len(rows) + 1, _LARGEST_PAGE)
            page = (await self.ask(query, path, first=first, after=after, **more)).get("page")
            shown = [each for each in (page or {}).get("nodes") or () if each]
            nodes |= {number_of(each["id"]): each for each in shown}
            if not (after := _next_cursor(page)) or not shown:
                break
        return {number: node for number, node in nodes.items() if number in wanted}

    async def fetch_inner_pages(
        self, query: str, path: str, name: str, found: list[tuple[Any, Values]], size: int
    ) -> None:
        """Add the remaining pages of the list `name`, such as `notes`, to each node.

        A node whose list cannot be completed is marked `partial`. One request serves up to `size`
        nodes.
        """

        async def fetch(part: list[tuple[Any, Values]]) -> Nodes:
            cursors = [{"iid": str(r.iid), "after": _next_cursor(n.get(name))} for r, n in part]
            data = await self.ask(query, path, cursors)
            return {row.id: data.get(f"row_{n}") or {} for n, (row, _) in enumerate(part)}

        for _, node in found:
            if name in node.get("failed", ()):
                node[name] = {"nodes": []}
            elif name in node and not _is_sound(node[name]):
                node |= {"partial": True, name: None}
        while found := [(r, n) for r, n in found if name not in n or _next_cursor(n[name])]:
            more, failures = await self._batcher.fetch(query, found, fetch, most=size)
            for (_, node), error in failures:
                node["error"] = error
            for row, node in found:
                page, cursor = more.get(row.id, {}).get(name), _next_cursor(node.get(name))
                if _is_sound(page) and not (cursor and _next_cursor(page) == cursor):
                    # The page may be empty, as GitLab removes hidden notes after paging.
                    earlier = nodes_of(node.get(name)) or []
                    node[name] = {**(page or {}), "nodes": earlier + (nodes_of(page) or [])}
                else:
                    node |= {"partial": True, name: None}


def nodes_of(connection: Any) -> list[Values] | None:
    """Return a connection's nodes, or None if the connection or any of its nodes is null."""
    nodes = connection.get("nodes") if isinstance(connection, dict) else None
    return nodes if isinstance(nodes, list) and None not in nodes else None


def _is_sound(connection: Any) -> bool:
    """Return whether a page has all its nodes, and a cursor if another page follows."""
    if nodes_of(connection) is None:
        return False
    has_next = (connection.get("pageInfo") or {}).get("hasNextPage")
    return not has_next or bool(_next_cursor(connection))


def _next_cursor(connection: Any) -> str | None:
    info = (connection or {}).get("pageInfo") or {}
    return info.get("endCursor") if info.get("hasNextPage") else None
