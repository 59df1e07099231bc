"""Keeps the ledger in a SQLite file."""

from __future__ import annotations

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, override

from ..files import open_private
from .store import BUSY_SECONDS, Store


class SQLiteStore(Store):
    """A ledger in a SQLite file. Each lock slot is a write lock on an empty file beside it."""

    blob, join, table_options = "BLOB", "group_concat", "WITHOUT ROWID"
    failures: tuple[type[Exception], ...] = (sqlite3.Error, OSError)

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser().resolve()
        self._slots: dict[int, sqlite3.Connection] = {}
        self._synced_changes = 0

    @override
    def __str__(self) -> str:
        return str(self._path)

    @override
    def exists(self) -> bool:
        """Whether the file exists. An empty file does not count as a ledger."""
        return self._path.exists() and self._path.stat().st_size > 0

    @override
    def connect(self) -> None:
        """Open the file in WAL mode, in which commits are cheap and survive a killed process."""
        if self._path.exists() and not self._path.stat().st_mode & stat.S_IWUSR:
            # A read-only ledger is refused here, because root could otherwise write to it.
            raise PermissionError("the file is read-only")
        self._db = _connect(self._path, BUSY_SECONDS)
        # SQLite does not wait for another run that is switching the same file to WAL.
        with closing(_connect(self._slot_path(0), BUSY_SECONDS)) as turn:
            turn.execute("BEGIN IMMEDIATE")
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA cache_size = -16000")
        # Only `checkpoint_log` checkpoints, as it can keep other runs from writing meanwhile.
        self._db.execute("PRAGMA wal_autocheckpoint = 0")

    @override
    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = :name", name=name))

    @override
    def sync(self) -> None:
        """Make one commit in FULL mode, which syncs the log and so every earlier commit."""
        if self._db.total_changes != self._synced_changes:
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA user_version = 0")  # changes nothing, but is a commit
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._synced_changes = self._db.total_changes

    @override
    def connect_read_only(self) -> None:
        # Reading a WAL database creates files beside it, and only a connection that may write
        # removes them again. So the mode is rw where possible, and `query_only` protects the data.
        is_writable = all(os.access(each, os.W_OK) for each in (self._path, self._path.parent))
        is_in_use = self._path.with_name(f"{self._path.name}-wal").exists()
        mode = "mode=ro" if is_in_use else "mode=rw" if is_writable else "immutable=1"
        uri = f"{self._path.as_uri()}?{mode}"
        self._db = sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
        self._db.execute("PRAGMA query_only = ON")

    @override
    def checkpoint_log(self) -> None:
        """Checkpoint the log while no other run can write.

        SQLite up to 3.51.2 can lose commits if one connection writes while another checkpoints. A
        connection cannot checkpoint inside a transaction, so a second connection holds the write
        lock.
        """
        with closing(_connect(self._path, BUSY_SECONDS)) as blocker:
            blocker.execute("BEGIN IMMEDIATE")
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    @override
    def execute(self, sql: str, **params: Any) -> list[tuple[Any, ...]]:
        return self._db.execute(sql, params).fetchall()

    @contextmanager
    @override
    def exclusive(self) -> Iterator[None]:
        """Begin a write transaction, of which SQLite allows only one at a time."""
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    @override
    def take_lock_slot(self, slot: int) -> bool:
        """Lock the slot's file, by starting a write that is never committed."""
        lock = _connect(self._slot_path(slot), 0)
        try:
            lock.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            lock.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._slots[slot] = lock
        return True

    @override
    def free_lock_slot(self, slot: int) -> None:
        self._slots.pop(slot).close()

    @override
    def close(self) -> None:
        self._db.close()
        for slot in list(self._slots):
            self.free_lock_slot(slot)

    def _slot_path(self, slot: int) -> Path:
        return self._path.with_name(f"{self._path.name}-locks") / str(slot)


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    # Closing any handle on a file drops all of this process's locks on that file. So the file is
    # only opened here if it is new, to give it private permissions.
    if not path.exists():
        open_private(path).close()
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
