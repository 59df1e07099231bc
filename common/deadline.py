"""Limits the total time that one reply may take.

A socket's time-out applies to each read, so a reply that trickles in byte by byte never hits it.
"""

from __future__ import annotations

import http.client
import io
import socket
import time
from functools import cache
from typing import Any, override

# A whole reply may take this many times `socket_timeout_ms`.
_TIMEOUTS_PER_REPLY = 10


class _TimedReader(io.RawIOBase):
    """Reads from a socket, and fails once the total wait for the server passes a limit."""

    def __init__(self, source: io.RawIOBase, seconds: float) -> None:
        self._source, self._left = source, seconds

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int | None:
        if self._left < 0:
            raise TimeoutError("the reply arrives too slowly")
        started = time.monotonic()
        size = self._source.readinto(buffer)
        self._left -= time.monotonic() - started
        return size

    @override
    def close(self) -> None:
        self._source.close()
        super().close()


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        seconds = (sock.gettimeout() or 0) * _TIMEOUTS_PER_REPLY
        source: Any = self.fp.detach()
        self.fp = io.BufferedReader(_TimedReader(source, seconds))


@cache
def with_deadline(connection: type) -> type:
    """Return a urllib3 connection class whose replies, headers included, have a deadline."""
    return type(connection.__name__, (connection,), {"response_class": _TimedResponse})
