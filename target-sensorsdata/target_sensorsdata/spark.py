"""The `sensorsdata` format for Spark's DataFrame writers, in batch and streaming queries."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any, override

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceStreamArrowWriter,
    WriterCommitMessage,
)
from pyspark.sql.pandas.types import to_arrow_schema

from ._common.errors import ConfigError, suggest
from .arrow import json_schema, rows_of
from .engine import ROWS_AT_ONCE, Job, Task

_OPTIONS = ("config", "keys", "stream")
# Spark also hands its own streaming options to the writer, so these are not refused.
_STREAMING_OPTIONS = ("checkpointlocation", "queryname")
# Newer PySpark needs a zone to convert a timestamp's type, and 4.1 has no such parameter.
_ANY_ZONE: dict[str, Any] = (
    {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_schema).parameters else {}
)


class SensorsDataSource(DataSource):
    """Register with `spark.dataSource.register(SensorsDataSource)`."""

    @override
    @classmethod
    def name(cls) -> str:
        return "sensorsdata"

    @override
    def writer(self, schema: types.StructType, overwrite: bool) -> DataSourceArrowWriter:
        return _BatchWriter(self._job(schema, overwrite=overwrite, replays=False))

    @override
    def streamWriter(
        self, schema: types.StructType, overwrite: bool
    ) -> DataSourceStreamArrowWriter:
        return _MicroBatchWriter(self._job(schema, overwrite=overwrite, replays=True))

    def _job(self, schema: types.StructType, *, overwrite: bool, replays: bool) -> Job:
        """Check the options and the mapping before any task starts."""
        if overwrite:
            raise ConfigError("SensorsData cannot be overwritten. Use the mode 'append'.")
        for name in self.options:
            if name.lower() not in (*_OPTIONS, *_STREAMING_OPTIONS):
                raise ConfigError(f"Unknown option '{name}'.{suggest(name, _OPTIONS)}")
        try:
            config = json.loads(self.options.get("config", ""))
        except ValueError:
            raise ConfigError("The option 'config' must be the target's config as JSON.") from None
        keys, stream = self.options.get("keys", ""), self.options.get("stream")
        columns = json_schema(to_arrow_schema(schema, **_ANY_ZONE))
        return Job.checked(
            config, columns, keys=keys, stream=stream, engine="spark", replays=replays
        )


class _PartitionWriter:
    """Sends one partition.

    It takes Arrow batches, whose timestamps are instants whatever the session's or worker's zone.
    """

    def __init__(self, job: Job) -> None:
        self._job = job

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        with closing(Task(self._job)) as task:
            for batch in iterator:
                for rows in rows_of(batch, ROWS_AT_ONCE):
                    task.write(rows)
                # Send the buffered records now. Spark may be slow to give the next batch, and other
                # tasks may be waiting for records that this task has claimed in the ledger.
                task.writer.flush(wait=False)
            self._end(task)
        return WriterCommitMessage()

    def _end(self, task: Task) -> None:
        task.writer.flush()


class _BatchWriter(_PartitionWriter, DataSourceArrowWriter):
    """Writes the partitions of `df.write`."""

    @override
    def _end(self, task: Task) -> None:
        """Finish the writer, which also makes the checks that wait for the end of the input."""
        task.writer.finish()


class _MicroBatchWriter(_PartitionWriter, DataSourceStreamArrowWriter):
    """Writes the partitions of `df.writeStream`.

    Spark commits a micro-batch only after all its tasks have returned.
    """
