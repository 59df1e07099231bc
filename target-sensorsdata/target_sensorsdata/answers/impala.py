"""The functions of Impala, SensorsData's SQL engine, that the queries use and SQLite lacks.

A time is text such as `2026-03-02 09:30:00.000`, which sorts in the order of time.
"""

from __future__ import annotations

import sqlite3
from array import array
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any


class _Median:
    """APPX_MEDIAN. Impala never averages, so of two middle values it gives the higher."""

    def __init__(self) -> None:
        self._values = array("d")

    def step(self, value: object) -> None:
        if isinstance(value, (int, float)):
            self._values.append(value)

    def finalize(self) -> Any:
        return sorted(self._values)[len(self._values) // 2] if self._values else None


def _day(time: str) -> date:
    return date.fromisoformat(time[:10])


def _date_trunc(unit: str, time: str) -> str:
    if unit != "week":
        raise NotImplementedError(unit)
    day = _day(time)
    return f"{day - timedelta(days=day.weekday())} 00:00:00.000"


def _null_safe(function: Callable[..., Any]) -> Callable[..., Any]:
    """In Impala, each of these functions gives NULL if any of its arguments is NULL."""
    return lambda *values: None if None in values else function(*values)


def add_functions(database: sqlite3.Connection, now: str) -> None:
    """Register the functions with a database. `now` is the time that NOW() gives."""
    functions: dict[str, Callable[..., Any]] = {
        "CONCAT": lambda *parts: "".join(map(str, parts)),
        "DATE_TRUNC": _date_trunc,
        "DATEDIFF": lambda end, start: (_day(end) - _day(start)).days,
        "GREATEST": max,
        "NOW": lambda: now,
        "TO_DATE": lambda time: time[:10],
    }
    for name, function in functions.items():
        database.create_function(name, -1, _null_safe(function), deterministic=True)
    database.create_aggregate("APPX_MEDIAN", 1, _Median)
