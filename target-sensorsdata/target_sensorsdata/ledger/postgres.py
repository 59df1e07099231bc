"""Keeps the ledger in a PostgreSQL schema."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, override

from .._common.errors import ConfigError
from .store import BUSY_SECONDS, SENT, LedgerError, Store


class PostgresStore(Store):
    """A ledger in a PostgreSQL schema.

    Lock slots are advisory locks, so each run needs a database session of its own.
    """

    blob, join, is_shared = "BYTEA", "string_agg", True
    _LOCKS = f"hashtext(current_schema() || '{SENT}')"

    def __init__(self, url: str) -> None:
        try:
            import psycopg  # noqa: PLC0415 - an optional extra
        except ImportError:
            raise ConfigError(
                "A PostgreSQL 'ledger' needs psycopg. Install the target's postgres extra."
            ) from None
        try:
            parts = psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            # The library's message would quote the password.
            raise ConfigError(
                "'ledger' is not a valid PostgreSQL URL. Percent-encode its password."
            ) from None
        if url.partition("?")[0].count("@") > 1 or "@" in str(parts.get("dbname")):
            raise ConfigError("'ledger' has an @ or / in its password. Write them as %40 and %2F.")
        limits = {"connect_timeout": 15, "keepalives_idle": 30, "tcp_user_timeout": 120_000}
        options: dict[str, Any] = {**limits, **parts}
        self._open = partial(psycopg.connect, autocommit=True, **options)
        self._name = f"postgresql://{parts.get('host', '')}/{parts.get('dbname', '')}"
        self.failures = (psycopg.Error,)

    @override
    def __str__(self) -> str:
        return self._name

    @override
    def exists(self) -> bool:
        with self._open() as db:
            return db.execute(f"SELECT to_regclass('{SENT}')").fetchone() != (None,)

    @property
    @override
    def is_connected(self) -> bool:
        return not self._db.closed

    @override
    def connect(self) -> None:
        """Connect with sequential scans off. A scan planned for an empty table gets slow later."""
        self._db = self._open()
        self._db.execute(
            f"SET enable_seqscan = off; SET jit = off; SET lock_timeout = '{BUSY_SECONDS}s'"
        )
        # A commit must be on the server's disk before the tap's state moves past it.
        if self.execute("SHOW synchronous_commit") == [("off",)]:
            self.execute("SET synchronous_commit = local")

    @override
    def has_table(self, name: str) -> bool:
        return self.execute("SELECT to_regclass(:name)", name=name) != [(None,)]

    @override
    def check_can_create(self) -> None:
        with self.errors(), self._open() as db:
            found = db.execute("SELECT has_schema_privilege(current_schema(), 'CREATE')").fetchone()
        if found != (True,):
            raise LedgerError(
                f"The ledger {self} has no tables yet, and this role may not make them. Grant it "
                "CREATE on the schema, or make the first run with a role that has that right."
            )

    @override
    def connect_read_only(self) -> None:
        self._db = self._open()
        self._db.execute(
            "SET default_transaction_read_only = on; SET enable_seqscan = off; SET jit = off"
        )

    @override
    def execute(self, sql: str, **params: Any) -> list[tuple[Any, ...]]:
        cursor = self._db.execute(re.sub(r":(\w+)", r"%(\1)s", sql), params)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    @override
    def exclusive(self) -> Iterator[None]:
        """Begin a transaction that holds slot 0, for which every other transaction waits."""
        with self._db.transaction():
            self.execute(f"SELECT pg_advisory_xact_lock({self._LOCKS}, 0)")
            yield

    @override
    def take_lock_slot(self, slot: int) -> bool:
        return bool(self.execute(f"SELECT pg_try_advisory_lock({self._LOCKS}, :n)", n=slot)[0][0])

    @override
    def free_lock_slot(self, slot: int) -> None:
        self.execute(f"SELECT pg_advisory_unlock({self._LOCKS}, :n)", n=slot)

    @override
    def close(self) -> None:
        self._db.close()
