"""Reads times in the forms that people write, and writes them in the server's form."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import to_builtins

from .._common.errors import ConfigError
from ..config.declared import FormatOptions
from .epochs import EPOCH, UNITS, YEAR_1900, YEAR_2200, EpochReader
from .patterns import NARROW, OFFSET, compile_pattern, from_parts
from .placeholders import is_placeholder
from .table import BadValueError, Column, Table, TimeRangeError
from .zone_offsets import ZoneOffsets

_MILLISECOND = timedelta(milliseconds=1)
_ORDINARY = range(YEAR_1900 * 1000, YEAR_2200 * 1000)
_YEARS = set(range(1900, 2200))
_SEPARATORS, _ISO = slice(4, 17, 3), {"--T::", "-- ::"}
_ISO_DAY = {"--"}
_YEAR, _DAY, _MONTH_NAME = r"(?P<year>\d{4})", r"(?P<day>\d\d?)", "(?P<month>[a-z]{3,9})"
_SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_CLOCK = rf"(?:T| +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECONDS})?"
_HALF_DAY_CLOCK = rf" +(?P<hour12>\d\d?):(?P<minute>\d\d)(?::{_SECONDS})? ?(?P<half>[ap])m"
_COMPACT_CLOCK = rf"(?:[T_ ]|(?=\d{{6}}))(?P<hour>\d\d)(?P<minute>\d\d)(?:{_SECONDS})?"
_CHINESE_MINUTES = r"[时点:](?:(?P<minute>\d\d?)(?:分|[分:](?P<second>\d\d?)秒?)?)?"
_CHINESE_CLOCKS = (
    rf" *(?P<hour>\d\d?){_CHINESE_MINUTES}",
    rf" *(?P<half>[上下]午) *(?P<hour12>\d\d?){_CHINESE_MINUTES}",
)
_FORMS = [
    rf"(?ia){day}(?:{clock} ?(?P<offset>{OFFSET})?)?"
    for day, clocks in [
        (
            rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
            (_CLOCK, _HALF_DAY_CLOCK, _CHINESE_CLOCKS[1]),
        ),
        (rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)", (_COMPACT_CLOCK,)),
        (f"{_DAY}[ -]{_MONTH_NAME}[ -]{_YEAR}", (_CLOCK, _HALF_DAY_CLOCK)),
        (f"{_MONTH_NAME} {_DAY},? {_YEAR}", (_CLOCK, _HALF_DAY_CLOCK)),
        (rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月 ?{_DAY} ?[日号]", _CHINESE_CLOCKS),
    ]
    for clock in clocks
]
_COMPACT_LENGTHS = {len("yyyyMMdd"), len("yyyyMMddHHmmss")}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d*)?(E\+?\d\d?)?", re.ASCII | re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_LONG_YEAR = re.compile(r"\+?\d{5,}-\d\d-\d\d")
_PATTERN_HINT = "Give a pattern, as in the type 'DATE dd/MM/yyyy' or in 'time_format'"


class TimeConverter:
    """Converts columns of times. The machine's own zone plays no part."""

    def __init__(
        self,
        zone: str,
        source_zone: str | None,
        pattern: str | None = None,
        local_columns: Sequence[str] | None = (),
        epochs: EpochReader | None = None,
    ) -> None:
        """`zone` is the server's zone, and `source_zone` is that of input times without a zone.

        `local_columns` is the setting `local_time_columns`, or None if the user has not set it.
        """
        self._zone = ZoneInfo(zone)
        self._source_zone = ZoneInfo(source_zone) if source_zone else None
        self._source_offsets = ZoneOffsets(self._source_zone) if self._source_zone else None
        self._pattern = compile_pattern(pattern) if pattern else None
        self._epochs = epochs or EpochReader()
        self._local = set(local_columns or ())
        is_utc = not self._source_zone or self._source_zone.utcoffset(None) == timedelta(0)
        self._must_ask = local_columns is None and not is_utc

    @classmethod
    def of(
        cls, formats: FormatOptions, pattern: str | None = None, *, is_property: bool = False
    ) -> TimeConverter:
        """Build a converter from a mapping's settings. `pattern` may also name an epoch's unit."""
        unit = UNITS.get((pattern or "").lower())
        epochs = EpochReader(unit, is_property=is_property, is_job=formats.is_job)
        zones = formats.timezone, formats.source_timezone
        return cls(*zones, None if unit else pattern, formats.local_time_columns, epochs)

    def millis(self, table: Table, values: Column, field: str) -> Column:
        """Return the times in epoch milliseconds."""
        is_plain = not self._pattern and not self._is_local(field)
        if is_plain and (epochs := self._epochs.plain_millis(values)):
            return epochs
        times = self._located(table, self._read(table, values, field), field)
        millis = [when and (when - EPOCH) // _MILLISECOND for when in times]
        present = list(filter(None, millis))
        if present and not (min(present) in _ORDINARY and max(present) in _ORDINARY):
            times = table.convert(times, _not_placeholder, field)
            return [when and each for when, each in zip(times, millis, strict=True)]
        return millis

    def job_millis(self, table: Table, values: Column, field: str) -> Column:
        """Return milliseconds for a SeaTunnel job, which sends any whole number unchanged."""
        others = self.millis(table, [None if type(v) is int else v for v in values], field)
        return [v if type(v) is int else other for v, other in zip(values, others, strict=True)]

    def wall_clock(self, table: Table, values: Column, field: str) -> Column:
        """Return the times as text in the server's zone, such as `2024-03-26 11:31:12.007`."""
        times, zone = self._read(table, values, field), self._zone
        if not {when.year for when in times if when} <= _YEARS:
            times = table.convert(times, _in_years, field)
        if self._source_zone not in {None, zone}:
            times = self._located(table, times, field)
        # msgspec writes ISO 8601 ten times faster than isoformat(), but omits a zero fraction.
        texts = to_builtins([t.astimezone(zone) if t and t.tzinfo else t for t in times])
        return [
            text and f"{text[:10]} {text[11:23] if text[19:20] == '.' else text[11:19] + '.000'}"
            for text in texts
        ]

    def _read(self, table: Table, values: Column, field: str) -> Column:
        """Return the values as datetimes. A value that has no zone gives a naive datetime."""
        if self._must_ask and any(type(v) is str and v.endswith("+00:00") for v in values):
            raise ConfigError(
                f"The column '{field}' has times with +00:00, which database taps also write on "
                f"columns without a zone. If they are local times in {self._source_zone}, list "
                f"the column in 'local_time_columns', with any others like it. If all such "
                "columns are in UTC, set 'local_time_columns' to []."
            )
        is_local = self._is_local(field)
        if not self._pattern and (times := self._read_uniform(values, is_local=is_local)):
            return times
        self._epochs.look_at(values)
        ready = () if is_local else (datetime,)
        return table.convert(values, partial(self._read_one, is_local=is_local), field, ready)

    def _is_local(self, field: str) -> bool:
        """Tell whether `local_time_columns` lists the column, whose offsets are then ignored."""
        names = map(str.strip, [field, *field.split("|")])
        return bool(self._local) and not self._local.isdisjoint(names)

    def _read_uniform(self, values: Column, *, is_local: bool) -> Column | None:
        """Read a column that is all ISO 8601 times, all ISO 8601 days, or all plain epochs.

        Most columns are, and then need no look at each value. Returns None for any other column.
        """
        with suppress(TypeError, ValueError, KeyError):
            separators = {text[_SEPARATORS] for text in values if text}
            if separators <= _ISO:
                times = [text if text is None else datetime.fromisoformat(text) for text in values]
                return [t and datetime.combine(t, t.time()) for t in times] if is_local else times
            if separators == _ISO_DAY:
                days = [text if text is None else date.fromisoformat(text) for text in values]
                return [day and datetime.combine(day, time.min, self._zone) for day in days]
        if not is_local and (epochs := self._epochs.plain_millis(values)):
            return [each and EPOCH + each * _MILLISECOND for each in epochs]
        return None

    def _read_one(self, value: Any, *, is_local: bool = False) -> datetime | None:
        when = value if isinstance(value, date) else self._parse(value)
        if isinstance(when, datetime):
            return when.replace(tzinfo=None) if is_local else when
        return datetime.combine(when, time(), self._zone) if when else None

    def _located(self, table: Table, times: Column, field: str) -> Column:
        """Put the times that lack a zone into `source_timezone`."""
        if self._source_offsets is not None and not _all_have_zones(times):
            times = self._source_offsets.locate_plain(times)
        return times if _all_have_zones(times) else table.convert(times, self._locate, field)

    def _locate(self, when: datetime) -> datetime:
        if when.tzinfo:
            return when
        if self._source_offsets is None:
            raise BadValueError("has no time zone. Set 'source_timezone' to the zone that it is in")
        return self._source_offsets.locate(when)

    def _parse(self, value: Any) -> date | None:
        if isinstance(value, bool) or not isinstance(value, (str, int, float, Decimal)):
            raise BadValueError("is not a time")
        text = str(value).strip()
        if not text:
            return None
        if self._pattern:
            return self._pattern(text)
        if text[_SEPARATORS] in _ISO:
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        text = text.translate(NARROW)
        is_compact = text.isdecimal() and len(text) in _COMPACT_LENGTHS
        if _NUMBER.fullmatch(text) and (self._epochs.unit or not is_compact):
            return self._epochs.read(Decimal(text))
        for form in _FORMS:
            if found := re.fullmatch(form, text):
                return from_parts(found.groupdict())
        if _LONG_YEAR.match(text):
            raise TimeRangeError("is after the year 9999")
        if _DAY_AND_MONTH.match(text):
            raise BadValueError(f"is ambiguous, as day or month may come first. {_PATTERN_HINT}")
        raise BadValueError(f"is not a time that can be read. {_PATTERN_HINT}")


def _all_have_zones(times: Column) -> bool:
    return all([when.tzinfo for when in times if when])  # noqa: C419 - a list is quicker


def _in_years(when: datetime) -> datetime:
    if when.year not in _YEARS:
        raise TimeRangeError("is outside the years 1900 to 2199, which the server may drop")
    return when


def _not_placeholder(when: datetime) -> datetime:
    if is_placeholder(when):
        raise BadValueError("stands for no time")
    return when
