"""The source that writes each row as a record, and the base classes of handlers that write."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, override

import msgspec

from ..._common.options import Values
from ...codec import column, encode_lines, set_column
from ..definition import RunningStream, Source
from ..partition import Partition, RowHandler

PATH_FIELDS = ("project_path", "group_path")


@dataclass(frozen=True)
class Rows(Source):
    """Writes each row as a record."""

    @override
    def handler(self, stream: RunningStream) -> RowHandler:
        return RowWriter(stream)


class StreamHandler(RowHandler):
    """A handler that works for one stream."""

    def __init__(self, stream: RunningStream) -> None:
        self.stream, self.extraction = stream, stream.extraction
        self.stream_name = stream.definition.name

    @property
    @override
    def full(self) -> bool:
        return self.stream.output.full


class RowWriter(StreamHandler):
    """Writes the selected fields of each row, with its parent ids, its paths and `is_bot`."""

    def __init__(self, stream: RunningStream) -> None:
        super().__init__(stream)
        types = stream.output.scalar_types
        self.passes = {name: types.get(name, msgspec.Raw) for name in stream.output.fields}
        self._keys = stream.definition.primary_keys if stream.definition.overlaps else ()
        self._people = [name for name in stream.output.people if name in self.passes]
        self._paths = [name for name in PATH_FIELDS if name in self.passes]
        self.needs = [*self._keys, *(["project_id"] if self._paths else [])]
        self.needs += ["username", "bot"] if "is_bot" in self.passes else []

    @override
    async def handle(self, partition: Partition, rows: list[Any]) -> None:
        if self._keys:
            keyed = {tuple(getattr(row, name) for name in self._keys): row for row in rows}
            rows = [row for key, row in keyed.items() if key not in self.stream.written]
            self.stream.written.update(keyed)
        self._mark_bots(rows)
        if self._paths:
            project, known = partition.context.get("project_id"), self.extraction.project_paths
            paths = [known[project or row.project_id] for row in rows]
            for name in self._paths:
                set_column(rows, name, map(itemgetter(PATH_FIELDS.index(name)), paths))
        changes = {name: value for name, value in partition.context.items() if name in self.passes}
        if len(decoded := partition.reader.decoder.fields) > len(self.passes):
            changes |= dict.fromkeys(set(decoded).difference(self.passes), msgspec.UNSET)
        if changes:
            rows = [msgspec.structs.replace(row, **changes) for row in rows]
        self.stream.output.write(rows)

    def _mark_bots(self, rows: list[Any]) -> None:
        bots = self.extraction.bots
        for name in self._people:
            having, people = column(rows, name)
            if people and type(people[0]) is msgspec.Raw:
                set_column(having, name, map(bots.marked_json, encode_lines(people).splitlines()))
            else:  # Another handler looks at these users, so they are already parsed.
                set_column(having, name, map(bots.marked, people))
        if "is_bot" in self.passes:
            for row in rows:
                row.is_bot = bots.includes(row.username, row.bot)


class RecordWriter(StreamHandler):
    """A handler that builds records of its own, each with a `project_id`."""

    def write_records(self, records: list[Values]) -> None:
        """Add the paths, and write the selected fields."""
        for record in records:
            paths = self.extraction.project_paths[record["project_id"]]
            record.update(zip(PATH_FIELDS, paths, strict=True))
        fields, unset = self.stream.output.fields, msgspec.UNSET
        self.stream.output.write(
            [{k: v for k in fields if (v := each.get(k, unset)) is not unset} for each in records]
        )
