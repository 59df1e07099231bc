"""Writes a PyFlink `Table` to SensorsData."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, override

import msgspec
import pyarrow as pa
from pyflink.table import (
    DataTypes,
    ExplainDetail,
    ScalarFunction,
    Table,
    TableDescriptor,
    TableResult,
    types,
)
from pyflink.table.expressions import call_sql, col
from pyflink.table.udf import udf

from ._common.errors import ConfigError
from ._common.options import Values
from .arrow import json_schema
from .engine import ROWS_AT_ONCE, Job, Task

_BUNDLE_ROWS = 10_000
_decode_lines = msgspec.json.Decoder(float_hook=Decimal).decode_lines
# These types are cast to text. Flink's JSON refuses dates and times, and it widens a FLOAT's 0.1 to
# 0.10000000149011612.
_AS_TEXT = (types.DateType, types.TimeType, types.FloatType)


def write(
    table: Table, config: Values, keys: str | Sequence[str] = (), stream: str | None = None
) -> TableResult:
    """Start a job that sends the table's rows with the target's config. Wait on the result."""
    _refuse_changelog(table)
    resolved = table.get_resolved_schema()
    columns = dict(zip(resolved.get_column_names(), resolved.get_column_data_types(), strict=True))
    schema = json_schema(pa.schema([(name, _arrow_type(kind)) for name, kind in columns.items()]))
    job = Job.checked(config, schema, keys=keys, stream=stream, engine="flink", replays=True)
    # Flink has no Python sink. This kind of function gets a whole bundle in one call, and Flink
    # finishes the bundle before each checkpoint.
    send = udf(
        _Sender(job),
        result_type=DataTypes.BOOLEAN(),
        func_type="pandas",
        deterministic=False,
        name="sensorsdata",
    )
    _widen_bundles(table)
    sent = _as_json(table, columns).select(send(col("json")))
    return sent.execute_insert(TableDescriptor.for_connector("blackhole").build())


class _Sender(ScalarFunction):  # type: ignore[misc]
    """The Flink function that sends a bundle of rows, each given as JSON text."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._task: Task | None = None

    @override
    def eval(self, texts: Any) -> Any:
        """Return only once every record of these rows is accepted."""
        task = self._task = self._task or Task(self._job)
        lines = texts.tolist()
        for start in range(0, len(lines), ROWS_AT_ONCE):
            task.write(_decode_lines("\n".join(lines[start : start + ROWS_AT_ONCE])))
        task.writer.flush()
        return texts.notna()

    @override
    def close(self) -> None:
        if self._task:
            self._task.close()

    @override
    def is_deterministic(self) -> bool:
        """Return False, as Flink may drop a deterministic call whose result is unused."""
        return False


def _widen_bundles(table: Table) -> None:
    """Raise Flink's default of 1,000 rows a call, as each call waits for its last requests."""
    settings = table._t_env.get_config()  # noqa: SLF001 - a Table has no public way to it
    for name in ("python.fn-execution.bundle.size", "python.fn-execution.arrow.batch.size"):
        settings.set(name, settings.get(name, str(_BUNDLE_ROWS)))


def _refuse_changelog(table: Table) -> None:
    plan = table.explain(ExplainDetail.CHANGELOG_MODE)
    if (modes := re.search(r"changelogMode=\[([\w,]+)]", plan)) and set(modes[1].split(",")) - {
        "I",
        "NONE",
    }:
        raise ConfigError(
            "The table is a changelog: it updates or deletes rows, which SensorsData cannot take "
            "back. Write an append-only table, such as a window's results, or use batch mode."
        )


def _as_json(table: Table, columns: dict[str, Any]) -> Table:
    """Turn each row into JSON text, as pandas would turn a nullable BIGINT into floats."""
    plain = []
    for index, (name, kind) in enumerate(columns.items()):
        cast = _for_json(kind)
        plain.append((col(name) if cast is kind else col(name).cast(cast)).alias(f"c{index}"))
    quoted = (name.replace("'", "''") for name in columns)
    pairs = ", ".join(f"'{name}' VALUE c{index}" for index, name in enumerate(quoted))
    return table.select(*plain).select(call_sql(f"JSON_OBJECT({pairs})").alias("json"))


def _for_json(kind: Any) -> Any:
    """Return the type with STRING for each part that Flink's JSON cannot hold."""
    if isinstance(kind, types.RowType):
        parts = [field.data_type for field in kind]
        casts = list(map(_for_json, parts))
        made = DataTypes.ROW(list(map(DataTypes.FIELD, kind.names, casts)))
    elif isinstance(kind, types.ArrayType):
        parts, casts = [kind.element_type], [_for_json(kind.element_type)]
        made = DataTypes.ARRAY(*casts)
    elif isinstance(kind, types.MapType):
        is_text = isinstance(kind.key_type, types.CharType | types.VarCharType)
        parts = [kind.key_type, kind.value_type]
        casts = [kind.key_type if is_text else DataTypes.STRING(), _for_json(kind.value_type)]
        made = DataTypes.MAP(*casts)
    else:
        return DataTypes.STRING() if isinstance(kind, _AS_TEXT) else kind
    return kind if casts == parts else made


def _arrow_type(kind: Any) -> pa.DataType:
    """Convert a Flink type. PyFlink's own function refuses rows inside rows or arrays."""
    if isinstance(kind, types.RowType):
        return pa.struct([(field.name, _arrow_type(field.data_type)) for field in kind])
    if isinstance(kind, types.ArrayType):
        return pa.list_(_arrow_type(kind.element_type))
    if isinstance(kind, types.MapType | types.MultisetType):
        return pa.map_(pa.string(), pa.string())
    with suppress(ValueError):
        return types.to_arrow_type(kind)
    return pa.string()
