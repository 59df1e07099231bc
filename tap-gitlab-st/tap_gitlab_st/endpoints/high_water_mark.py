"""An endpoint's bookmark: the highest value of its replication key."""

import hashlib
from decimal import Decimal
from typing import Any

from .._common.errors import RunError
from .._common.options import Values
from ..codec import encode
from ..config.declared import Endpoint
from ..instants import instant, iso


class HighWaterMark:
    """Tracks the highest time or number in the rows. Times in different zones compare correctly."""

    def __init__(self, endpoint: Endpoint, key: str, saved: Values) -> None:
        self._key = key
        request = [endpoint.url, sorted((endpoint.params or {}).items()), endpoint.body, key]
        self._request = hashlib.blake2b(encode(request), digest_size=8).hexdigest()
        # A bookmark that was saved for another request says nothing about this one.
        same = saved.get("request", self._request) == self._request
        self.start = saved.get("replication_key_value") if same else None
        self._highest: int | Decimal | None = None
        self._is_time = False
        self._see(self.start)

    def see(self, records: list[Values]) -> None:
        """Raise the mark to the highest value in a page."""
        if records and not any(self._key in record for record in records):
            raise RunError(f"'replication_key' is '{self._key}', but the rows have no such field.")
        for record in records:
            self._see(record.get(self._key))

    def _see(self, value: Any) -> None:
        if value is None:
            return
        self._is_time = isinstance(value, str) and not value.isdecimal()
        rank = instant(value) if self._is_time else value
        if isinstance(rank, bool) or not isinstance(rank, (int, float, Decimal, str)):
            raise RunError(f"'replication_key' is '{self._key}', which is not a time or a number.")
        number = Decimal(str(rank))
        self._highest = number if self._highest is None else max(self._highest, number)

    def starts_after(self, now: int) -> bool:
        """Return whether the saved bookmark is a time later than `now`."""
        is_time = isinstance(self.start, str) and not self.start.isdecimal()
        return is_time and (instant(self.start) or 0) > now

    def entry(self, signpost: int) -> Values:
        """Return the bookmark to save after the last page.

        A time is capped at `signpost`, because rows that are newer than that may still be arriving.
        """
        value: Any = self._highest
        if value is not None and self._is_time:
            value = iso(min(int(value), signpost))
        return {
            "replication_key": self._key,
            "replication_key_value": value,
            "request": self._request,
        }
