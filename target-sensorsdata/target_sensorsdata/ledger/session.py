"""One run's connection to the ledger, and its claims on the records that it is sending.

Each run holds a numbered lock, called its slot, which the database frees when the run dies. Before
sending, a run stores a claim under its slot, which lists the keys of the records. Other runs wait
for those records as long as the slot is held.
"""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from .._common.errors import shorten
from .._common.http import RetryPolicy
from .._common.logs import logger
from ..records import KEY_SIZE
from . import tables
from .store import LedgerError, Store
from .tables import CLAIMS

# The ledger must be able to grow by this many bytes before records are sent. At the default
# settings, that is more than enough to record the requests in flight.
_ROOM = 256 << 10
_TAKEOVER_POLL_SECONDS = 0.1


class Session:
    """A connection to the ledger that reconnects after an outage.

    Any thread may call `run` and `close`. The other methods may only be called inside `run`.
    """

    def __init__(self, store: Store, policy: RetryPolicy, connected: Callable[[], None]) -> None:
        """`connected` is called on each new connection, inside a transaction."""
        self.is_open = False
        self.pending: set[bytes] = set()
        """The keys that this run has claimed and not yet recorded."""
        self.patience = policy.socket_timeout_ms / 1000 * (policy.retry + 1)
        """The seconds to wait for another run. It is the longest that one request may take."""
        self._store, self._policy, self._connected = store, policy, connected
        self._lock = threading.Lock()
        self._claims: deque[tuple[int, set[bytes]]] = deque()
        self._serials = itertools.count()
        self._failure: Exception | None = None
        self._has_room = False

    def run[T](self, work: Callable[[], T], *, sends: bool = False) -> T:
        """Call `work` under the session's lock, and retry it if the database fails.

        Set `sends` if records will be sent as a result. The ledger's free space is then tested
        first.
        """
        store = self._store
        with self._lock, store.errors():
            if self._failure:
                raise self._failure
            if not self.is_open:
                self._connect()
                self.is_open = True
            failures = 0
            while True:
                try:
                    if not store.is_connected:
                        self._connect()
                    if failures:
                        store.checkpoint_log()
                    if sends and not self._has_room:
                        self._make_room()
                    return work()
                except store.failures as error:
                    # Before anything is sent, failing at once is safe, so only a lost connection is
                    # retried.
                    is_final = store.is_connected and not self._has_room
                    if is_final or failures >= self._policy.retry:
                        self._failure = error
                        raise
                    delay = self._policy.backoff(failures)
                    why = shorten(str(error))
                    logger.warning("The ledger failed: %s. Trying again in %.1f s.", why, delay)
                failures += 1
                time.sleep(delay)

    def _connect(self) -> None:
        store, deadline = self._store, time.monotonic() + self.patience
        store.connect()
        try:
            while not self._take_slot():
                if time.monotonic() > deadline:
                    self._failure = LedgerError(
                        f"While this run was cut off from the ledger {store}, another run took "
                        "over its records, and is still sending them. Run again once it has ended."
                    )
                    raise self._failure  # noqa: TRY301
                time.sleep(_TAKEOVER_POLL_SECONDS)
        except BaseException:
            store.close()
            raise

    def _take_slot(self) -> bool:
        """Take a free slot and store this run's claims again.

        Return False if another run has claimed some of the same keys in the meantime.
        """
        store = self._store
        with store.exclusive():
            tables.prepare(store)
            self._slot = next(n for n in itertools.count(1) if store.take_lock_slot(n))
            # Any claims under this slot are from a dead run, or from this run's lost connection.
            self._drop_claims(self._slot)
            if self.pending and not self.pending.isdisjoint(self.claimed_by_others()):
                store.free_lock_slot(self._slot)
                return False
            for serial, keys in self._claims:
                self._insert_claim(serial, b"".join(keys))
            self._connected()
        return True

    def _make_room(self) -> None:
        """Test that the ledger can grow. On a full disk, events would be sent but not recorded."""
        self._insert_claim(-1, os.urandom(_ROOM))
        self._store.checkpoint_log()
        self._drop_claims(self._slot, -1)
        self._has_room = True

    def claimed_by_others(self) -> list[bytes]:
        """Return the keys that live runs are sending, and drop the claims of dead runs."""
        others = f"SELECT seat, events FROM {CLAIMS} WHERE seat <> :slot AND serial >= 0"
        claims = self._store.execute(others, slot=self._slot)
        vacant = set()
        for slot in {slot for slot, _ in claims}:
            if self._store.take_lock_slot(slot):
                try:
                    self._drop_claims(slot)
                finally:
                    self._store.free_lock_slot(slot)
                vacant.add(slot)
        live = b"".join(events for slot, events in claims if slot not in vacant)
        return [live[at : at + KEY_SIZE] for at in range(0, len(live), KEY_SIZE)]

    def post_claim(self, keys: set[bytes]) -> Callable[[], None]:
        """Store a claim on these keys, and drop the old claims whose keys are all recorded.

        Return a function to call after the commit.
        """
        settled = list(itertools.takewhile(lambda c: self.pending.isdisjoint(c[1]), self._claims))
        if settled:
            self._drop_claims(self._slot, settled[-1][0])
        self._insert_claim(serial := next(self._serials), b"".join(keys))

        def committed() -> None:
            for _ in settled:
                self._claims.popleft()
            # A profile that is claimed again moves to the new claim, so the old one can be dropped.
            if again := keys & self.pending:
                for _, earlier in self._claims:
                    earlier.difference_update(again)
            self._claims.append((serial, keys))
            self.pending |= keys

        return committed

    def release(self, keys: list[bytes]) -> None:
        """Give up the claims on these keys, which are now recorded."""
        self.pending.difference_update(keys)
        if self._claims and not self.pending:
            self._drop_claims(self._slot)
            self._claims.clear()

    def close(self) -> None:
        """Disconnect. This frees the slot, so other runs ignore any claims that are left."""
        with self._lock, self._store.errors():
            if self.is_open:
                self._store.close()

    def _insert_claim(self, serial: int, events: bytes) -> None:
        insert = f"INSERT INTO {CLAIMS} VALUES (:slot, :serial, :events)"
        self._store.execute(insert, slot=self._slot, serial=serial, events=events)

    def _drop_claims(self, slot: int, up_to: int = 2**62) -> None:
        delete = f"DELETE FROM {CLAIMS} WHERE seat = :slot AND serial <= :serial"
        self._store.execute(delete, slot=slot, serial=up_to)
