"""Writes a run's SCHEMA, RECORD and STATE messages."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from singer_sdk.mapper import RemoveRecordTransform, SameRecordTransform, StreamMap
from singer_sdk.singerlib import SchemaMessage

from .._common.options import Values
from ..codec import decode_lines, encode, encode_lines
from ..gitlab.refusals import FatalError
from ..instants import iso
from ..report import Report
from ..state.bookmarks import Bookmarks
from .sdk_streams import SdkStream
from .stdout import Stdout

# A large state must not flood the output. So the next STATE waits for an amount of records, time
# or requests that grows with the size of the last one.
_RECORD_BYTES_PER_STATE_BYTE = 50
_STATE_BYTES_PER_SECOND = 20_000
_STATE_BYTES_PER_REQUEST, _FEWEST_REQUESTS = 200, 20
_DRY_RUN_REQUESTS = 36


@dataclass(frozen=True)
class MessageWriter:
    """The output of a run, and the streams that are selected for the run."""

    stdout: Stdout
    streams: Sequence[SdkStream]

    @property
    def is_dry_run(self) -> bool:
        """Whether this is `--test`, which moves no bookmark."""
        return any(stream.ABORT_AT_RECORD_COUNT is not None for stream in self.streams)


class StreamWriter:
    """The `Output` of one stream. It applies the catalog's selection and any stream maps."""

    def __init__(
        self, stream: SdkStream, stdout: Stdout, report: Report, run_version: int | None = None
    ) -> None:
        """With a `run_version`, the records carry that version if the stream is read whole."""
        self.version: int | None = None
        self._run_version = run_version
        self.name, self.fields, self.people = stream.name, stream.fields, stream.people
        self.scalar_types = stream.scalar_types
        self.resumes = stream.replication_method != "FULL_TABLE"
        self._stream, self._stdout, self._report = stream, stdout, report
        self._limit = stream.ABORT_AT_RECORD_COUNT
        self._maps: list[StreamMap] = []

    @property
    def full(self) -> bool:
        """Whether `--test` has all the records that it wants, or has looked long enough."""
        if self._limit is None:
            return False
        spent = self._report.requests >= _DRY_RUN_REQUESTS
        return spent or self._report.rows[self.name] >= self._limit

    @property
    def aliases(self) -> list[str]:
        """The names under which the stream's SCHEMA has been written."""
        return [each.stream_alias for each in self._maps]

    def read_whole(self) -> None:
        """Note that this run reads the stream from the start.

        If the run will write ACTIVATE_VERSION, the stream's records then carry the run's version.
        """
        self.version = self._run_version

    def declare(self, schema: Values) -> None:
        """Write a SCHEMA for each output stream that the stream maps derive from this stream."""
        maps, key = self._stream.maps_for(schema), self._stream.replication_key
        self._maps = [each for each in maps if not isinstance(each, RemoveRecordTransform)]
        for each in self._maps:
            shape = each.transformed_schema, each.transformed_key_properties
            message = SchemaMessage(each.stream_alias, *shape, [key] if key else None)
            self._stdout.write_message(message)

    def write(self, rows: Sequence[Any]) -> None:
        """Write dicts or structs as RECORDs."""
        if self._limit is not None:
            rows = rows[: max(self._limit - self._report.rows[self.name], 0)]
        if not rows:
            return
        data = self._stream.encoded(rows)
        tail = b',"time_extracted":"%b"}\n' % iso(time.time_ns() // 1_000_000).encode()
        if self.version:
            tail = b',"version":%d%b' % (self.version, tail)
        for each in self._maps:
            if lines := self._mapped(each, data):
                head = b'{"type":"RECORD","stream":%b,"record":' % encode(each.stream_alias)
                joined = memoryview(lines.replace(b"\n", tail + head))[: -len(head)]
                self._stdout.write(b"".join((head, joined)))
                self._report.record_bytes += len(lines)
        self._report.rows[self.name] += len(rows)

    def _mapped(self, stream_map: StreamMap, lines: bytes) -> bytes:
        """Apply the catalog's selection and one stream map to records that are JSON lines."""
        plain = isinstance(stream_map, SameRecordTransform) and not stream_map.flattening_enabled
        if plain and not self._stream.deselected:
            return lines
        records = decode_lines(lines)
        for path in self._stream.deselected:
            for record in records:
                _remove(record, path)
        try:
            return encode_lines([r for r in map(stream_map.transform, records) if r is not None])
        except Exception as error:  # noqa: BLE001 - a user's expression can raise anything
            raise FatalError(f"'stream_maps' fails on a row of '{self.name}': {error}") from None


class StateWriter:
    """Writes STATE messages. The state only ever covers rows that are already written."""

    def __init__(self, writer: MessageWriter, bookmarks: Bookmarks, report: Report) -> None:
        self._writer, self._bookmarks, self._report = writer, bookmarks, report
        self._line, self._time, self._record_bytes = b"", time.monotonic(), 0
        self._requests = 0

    def checkpoint(self) -> None:
        """Write a STATE if the state has changed and enough has happened since the last STATE."""
        size, since = len(self._line), self._report.record_bytes - self._record_bytes
        requests = self._report.requests - self._requests
        if self._bookmarks.changed and (
            since >= size * _RECORD_BYTES_PER_STATE_BYTE
            or requests >= _FEWEST_REQUESTS + size / _STATE_BYTES_PER_REQUEST
            or time.monotonic() - self._time >= 1 + size / _STATE_BYTES_PER_SECOND
        ):
            self.write()

    def write(self) -> None:
        """Write a STATE now, unless it would repeat the last one."""
        marks, written = self._bookmarks, self._report.record_bytes
        # A target takes a STATE that comes before any RECORD as the state that the run resumes
        # from. So a first run writes no STATE until it has written a record.
        if not (written or marks.resumes) or (self._line and not marks.changed):
            return
        value = marks.dump() if marks.changed and not self._writer.is_dry_run else marks.given
        line = encode({"type": "STATE", "value": value}) + b"\n"
        marks.changed = False
        if line != self._line:
            self._writer.stdout.write(line)
        self._line, self._time, self._record_bytes = line, time.monotonic(), written
        self._requests = self._report.requests


def _remove(record: Any, path: tuple[str, ...]) -> None:
    for name in path[:-1]:
        record = record.get(name) if isinstance(record, dict) else None
    if isinstance(record, dict):
        record.pop(path[-1], None)
