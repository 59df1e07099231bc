"""A batch of rows, read by column, that remembers which rows went wrong."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, repeat
from types import NoneType
from typing import Any

from .._common.options import Values
from ..records import Unreadable
from ..report import StreamCounts
from . import paths
from .equalities import Equalities
from .placeholders import is_typed_placeholder

Column = list[Any]

_LONGEST_SHOWN = 80


class BadValueError(ValueError):
    """A value cannot be used. The message completes the sentence "The value ..."."""


class TimeRangeError(BadValueError):
    """A value is a time, but it is earlier or later than any that the server keeps."""


@dataclass(frozen=True)
class Failure:
    """Why one field of a row cannot be mapped."""

    field: str
    cause: str
    """What is wrong and how to fix it, in words that are the same for every such row."""
    detail: str
    """The cause again, with this row's own value where that helps."""
    lacks_key: bool = False
    is_time_out_of_range: bool = False

    @property
    def reason(self) -> str:
        """The text for a message about the row."""
        return f"field '{self.field}': {self.detail}"


Failures = dict[int, list[Failure]]
"""For the offset of each bad row, the first failure of each of its fields."""


class Table:
    """Rows, each with its offset in the input, and the failures found in them so far."""

    def __init__(
        self,
        rows: list[Values],
        offsets: list[int],
        failures: Failures,
        counts: StreamCounts | None = None,
    ) -> None:
        self.rows, self.offsets, self.failures = rows, offsets, failures
        self.counts = counts or StreamCounts()
        self.equalities: Equalities | None = None
        self._columns: dict[tuple[str, ...], Column] = {}
        self._opened: dict[tuple[str, ...], Column] = {}
        self._explanation = ""

    def __len__(self) -> int:
        return len(self.rows)

    def with_rows(self, rows: list[Values], offsets: list[int]) -> Table:
        """Return a table of other rows, which adds to this table's failures and counts."""
        table = Table(rows, offsets, self.failures, self.counts)
        table.equalities = self.equalities
        return table

    def where(self, keep: list[bool]) -> Table:
        """Return a table of the rows that are marked True."""
        return self.with_rows(list(compress(self.rows, keep)), list(compress(self.offsets, keep)))

    def column(self, path: tuple[str, ...]) -> Column:
        """Return each row's value at a path, or None where the row has none."""
        if path not in self._columns:
            name = path[-1]
            if len(path) == 1:
                values = list(map(dict.get, self.rows, repeat(name)))
            else:
                values = [
                    v.get(name) if type(v) is dict else paths.step(v, name)
                    for v in self.opened(path[:-1])
                ]
            self._columns[path] = values
        return self._columns[path]

    def opened(self, path: tuple[str, ...]) -> Column:
        """Return each row's value at a path, with JSON text decoded to an object or an array."""
        if path not in self._opened:
            self._opened[path] = self.convert(
                self.column(path), _opened, ".".join(path), (dict, list)
            )
        return self._opened[path]

    def convert(
        self,
        values: Column,
        convert: Callable[[Any], Any],
        field: str,
        ready: Collection[type] = (),
    ) -> Column:
        """Convert each value that is not null and whose class is not in `ready`.

        A value that cannot be converted becomes null, and fails its row unless it is a placeholder.
        """
        classes = set(map(type, values))
        if classes <= {NoneType, *ready}:
            return values
        if NoneType not in classes:
            try:
                return list(map(convert, values))
            except BadValueError:
                pass
        converted = []
        for index, value in enumerate(values):
            try:
                converted.append(None if value is None else convert(value))
            except BadValueError as error:
                converted.append(None)
                if is_typed_placeholder(value):
                    self.counts.placeholders += 1
                elif isinstance(value, Unreadable):
                    self.fail(index, field, f"the value is {value.what}")
                else:
                    self.fail(
                        index,
                        field,
                        f"the value {error}",
                        detail=f"{_shown(value)} {error}",
                        is_time_out_of_range=isinstance(error, TimeRangeError),
                    )
        return converted

    def require(self, values: Column, field: str, reason: str, *, is_key: bool = False) -> Column:
        """Fail the rows whose value is null."""
        if None in values:
            for index, value in enumerate(values):
                if value is None:
                    self.fail(index, field, reason, lacks_key=is_key)
        return values

    def fail(self, index: int, field: str, cause: str, *, detail: str = "", **flags: bool) -> None:
        """Mark a row as bad. The arguments are those of `Failure`."""
        of_row = self.failures.setdefault(self.offsets[index], [])
        if all(each.field != field for each in of_row):
            more = self._explanation
            of_row.append(Failure(field, cause + more, (detail or cause) + more, **flags))

    @contextmanager
    def explaining(self, sentence: str) -> Iterator[None]:
        """Add a sentence to the reason of each row that fails inside the block."""
        self._explanation = f". {sentence}"
        try:
            yield
        finally:
            self._explanation = ""


def has_value(values: Column) -> bool:
    """Whether any of the values is not null."""
    return any(value is not None for value in values)


def _opened(value: Any) -> Any:
    try:
        return paths.opened(value)
    except paths.FLAWS:
        raise BadValueError("is not valid JSON, so no path can reach into it") from None


def _shown(value: Any) -> str:
    """Return a value as an error message shows it. A long or nested value is only described."""
    if isinstance(value, (dict, list)):
        return "an object" if isinstance(value, dict) else "a list"
    text = str(value) if not isinstance(value, str) else repr(value)
    return text if len(text) <= _LONGEST_SHOWN else "a long value"
