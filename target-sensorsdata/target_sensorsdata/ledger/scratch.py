"""A temporary ledger for a preview, which works on it just as a run works on the original."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, override

from . import tables
from .sqlite import SQLiteStore
from .store import SENT, Store, part

# These tables grow with every event or profile. Each is listed with its key column.
_LARGE_TABLES = {SENT: "event", tables.WITNESSES: "event", tables.SUBJECTS: "subject"}


class ScratchStore(SQLiteStore):
    """Copies from the original ledger the rows that the preview looks up, and changes the copies.

    Its size therefore depends on the preview's input, and not on the size of the original.
    """

    def __init__(self, original: Store) -> None:
        super().__init__(Path())
        self.failures = (*self.failures, *original.failures)
        self._original, self._connections = original, ExitStack()
        self._copied_on_demand: set[str] = set()

    @override
    def __str__(self) -> str:
        return str(self._original)

    @override
    def exists(self) -> bool:
        return self._original.exists()

    @override
    def connect(self) -> None:
        # An empty name gives a private file, which vanishes even if the process is killed.
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._connections.callback(self._db.close)
        if self._original.exists():
            self._original.connect_read_only()
            self._connections.callback(self._original.close)
            with self.exclusive():
                self._copy_small_tables()

    def _copy_small_tables(self) -> None:
        """Copy the tables in their own format. The session then migrates the copy, if need be."""
        for table in tables.create(self, tables.version(self._original)):
            query = f"SELECT * FROM {table}"
            if table in _LARGE_TABLES:
                self._copied_on_demand.add(table)
                query += " LIMIT 1"  # the migration from format 1 asks whether there is any event
            self.execute(f"DELETE FROM {table}")
            self._add(table, self._original.execute(query))

    @override
    def will_read(self, table: str, keys: list[bytes], last_keys: Sequence[bytes] = ()) -> None:
        if keys and table in self._copied_on_demand:
            size = len(keys[0])
            rows = self._original.for_each(
                f"SELECT {table}.* FROM item CROSS JOIN {table} "
                f"WHERE {_LARGE_TABLES[table]} BETWEEN {part(0, size)} AND {part(size, size)}",
                [first + last for first, last in zip(keys, last_keys or keys, strict=True)],
            )
            self._add(table, rows)

    def _add(self, table: str, rows: list[tuple[Any, ...]]) -> None:
        """Copy rows into a table. A row that the preview has already changed is kept."""
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)

    @override
    def take_lock_slot(self, slot: int) -> bool:
        """Grant any slot, as no other run can see this ledger."""
        return True

    @override
    def checkpoint_log(self) -> None:
        """Do nothing, as a temporary database has no write-ahead log."""

    @override
    def sync(self) -> None:
        """Do nothing, as a temporary database need not survive a power cut."""

    @override
    def close(self) -> None:
        self._connections.close()
