"""Holds each STATE until every record before it is settled."""

from __future__ import annotations

import sys
from collections import deque

import msgspec

from .kit.errors import os_errors


class States:
    """The states that have been read but not yet passed on."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[int, msgspec.Raw]] = deque()
        self._due: msgspec.Raw | None = None

    def add(self, position: int, value: msgspec.Raw) -> None:
        """Keep a state that covers the records before this position."""
        if self._waiting and self._waiting[-1][0] == position:
            self._waiting.pop()
        # A copy, so that the whole chunk need not stay in memory.
        self._waiting.append((position, value.copy()))

    def advance(self, settled: int) -> bool:
        """Pick the newest state that is now true, and say whether there is one to write."""
        while self._waiting and self._waiting[0][0] <= settled:
            self._due = self._waiting.popleft()[1]
        return self._due is not None

    def write(self) -> None:
        """Write that state, unchanged."""
        if self._due is not None:
            with os_errors("write state to standard output"):
                sys.stdout.buffer.write(b"%b\n" % bytes(self._due))
                sys.stdout.buffer.flush()
            self._due = None
