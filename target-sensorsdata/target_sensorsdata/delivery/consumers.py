"""The consumers, which take records to a server, a file or the console.

A consumer's `send` returns only when the destination has accepted the records.
"""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import override
from urllib.parse import urlsplit

import pybase64
from isal import igzip

from .._common import secrets
from .._common.errors import RunError, os_errors
from .._common.http import Reply, TransientError, Transport, follow, origin
from .._common.logs import logger
from ..config.declared import Route, RunOptions
from ..files import append, append_daily

LARGEST_REQUEST = 1_000_000
_HEADERS = {"Content-Type": "application/x-www-form-urlencoded", "User-Agent": "target-sensorsdata"}
_DRY_RUN = _HEADERS | {"Dry-Run": "true"}
_STACK_TRACE = re.compile(rb"Traceback \(most recent call last\)|\sat [\w$.]+ ?\(\S+:\d+(:\d+)?\)")
# A probe is only a precaution, so a slow `/debug` must not hold a run up for long.
_PROBE_TIMEOUT_MS = 15_000
_VENDORS_SENTENCE = b"Sensors Analytics is ready to receive your data!"


class RefusedError(RunError):
    """The server did not take a request, or would drop a record."""

    code = "refused"


class TooLargeError(RefusedError):
    """A request is too large. The dispatcher then splits it, unless it has only one record."""


class Consumer:
    """One way of delivering records. The official SDKs use the same word."""

    largest_bulk = 1000
    parallel = False

    def __init__(
        self,
        route: Route,
        run: RunOptions,
        transport: Transport,
        request_slots: threading.Semaphore,
    ) -> None:
        """All consumers share `request_slots`, which limits the run's requests in flight."""
        self._route, self._run, self._transport, self._request_slots = (
            route,
            run,
            transport,
            request_slots,
        )

    def send(self, records: Sequence[bytes], *, instant: bool) -> int:
        """Deliver JSON records. Return the number that the server refused in a dry run."""
        raise NotImplementedError

    def probe(self, record: bytes) -> str | None:  # noqa: ARG002
        """Ask the server about a record without storing it. Return any reason to drop it."""
        return None


class ConsoleConsumer(Consumer):
    """Prints records to stderr, because stdout carries the state."""

    @override
    def send(self, records: Sequence[bytes], *, instant: bool) -> int:
        with os_errors("write to standard error"):
            # This writes bytes, because the locale's encoding may be unable to hold the text.
            sys.stderr.buffer.write(secrets.mask(b"\n".join(records).decode()).encode() + b"\n")
            sys.stderr.buffer.flush()
        return 0


class FileConsumer(Consumer):
    """Appends to one file, or to a file for each day, which LogAgent reads."""

    @override
    def send(self, records: Sequence[bytes], *, instant: bool) -> int:
        if self._route.output_prefix:
            append_daily(self._route.output_prefix, records)
        else:
            append(str(self._route.output_path), b"\n".join(records) + b"\n", "output_path")
        return 0


class BatchConsumer(Consumer):
    """Posts records to the server, many in each request."""

    parallel = True
    _answers_probes = True
    _is_known_to_be_vendors = False

    @override
    def send(self, records: Sequence[bytes], *, instant: bool) -> int:
        """Post the records. A 2xx means that the server logged them, not that they are valid."""
        body = _form(b"data_list", b"[%b]" % b",".join(records))
        if instant:
            body += b"&instant_event=true"
        if len(body) >= LARGEST_REQUEST:
            raise TooLargeError("A record does not fit a request of 1 MB. Map fewer fields.")
        reply = self._request("POST", str(self._route.server_url), body, _HEADERS, self._run)
        if reply.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise TooLargeError(
                "The server refuses even one record as too large (HTTP 413). Raise the body "
                "limit of the proxy in front of it, or map fewer fields."
            )
        _check(reply)
        return 0

    @override
    def probe(self, record: bytes) -> str | None:
        """Send a record to `/debug`. If `/debug` itself fails, warn once and stop probing."""
        if not self._answers_probes:
            return None
        timeout = min(self._run.socket_timeout_ms, _PROBE_TIMEOUT_MS)
        policy = replace(self._run, retry=0, socket_timeout_ms=timeout)
        try:
            return self._debug(record, policy)
        except RunError as error:
            self._answers_probes = False
            logger.warning(
                "The preflight is skipped, so the server may drop new events or properties "
                "unnoticed. Set 'preflight' to false to turn it off. %s",
                error,
            )
        return None

    def _debug(self, record: bytes, policy: RunOptions) -> str | None:
        """Post one record as a dry run, and return the server's reason if it refuses it."""
        url = debug_url(str(self._route.server_url))
        if not self._is_known_to_be_vendors:
            self._check_vendor(url, policy)
        reply = self._request("POST", url, _form(b"data", record), _DRY_RUN, policy)
        if reply.status_code == HTTPStatus.BAD_REQUEST and not reply.is_web_page:
            return reply.summary
        _check(reply)
        return None

    def _check_vendor(self, url: str, policy: RunOptions) -> None:
        """Refuse a look-alike server such as ghost_sa, whose `/debug` stores a dry run."""
        reply = self._request("GET", url, None, _DRY_RUN, policy)
        if not is_vendors_debug(reply):
            raise RefusedError(
                f"GET {url} gave HTTP {reply.status_code} without SensorsData's own greeting, so "
                "this server may store a dry run, and none is sent to it. To see the records "
                "without sending them, use --preview."
            )
        self._is_known_to_be_vendors = True

    def _request(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], policy: RunOptions
    ) -> Reply:
        def send(there: str) -> Reply:
            with self._request_slots:
                self._transport.sleep(0)  # the run may have ended during the wait
                return self._transport.exchange(method, there, headers, body, policy)

        def attempt() -> Reply:
            reply = follow(url, send, partial(_redirected, is_dry="Dry-Run" in headers))
            reply.raise_if_transient()
            is_page = reply.ok and reply.is_web_page and not _STACK_TRACE.search(reply.content)
            if is_page and method == "POST":
                raise TransientError("the reply is a web page, perhaps a proxy's login page")
            return reply

        return self._transport.with_retries(f"{method} {url}", attempt, policy)


class DebugConsumer(BatchConsumer):
    """Has the server check each record, and store none."""

    largest_bulk = 1
    _answers_probes = False

    @override
    def send(self, records: Sequence[bytes], *, instant: bool) -> int:
        """Have the server check one record, and log its reason if it refuses the record."""
        if reason := self._debug(records[0], self._run):
            logger.warning("The server would drop a record: %s: %s", reason, records[0].decode())
        return int(bool(reason))


CONSUMERS: dict[str, type[Consumer]] = {
    "batch": BatchConsumer,
    "console": ConsoleConsumer,
    "debug": DebugConsumer,
    "file": FileConsumer,
}


def debug_url(server_url: str) -> str:
    """Return the address at which the server checks a record."""
    parts = urlsplit(server_url)
    return parts._replace(path=parts.path.rpartition("/")[0] + "/debug").geturl()


def is_vendors_debug(reply: Reply) -> bool:
    """Whether this reply to GET `/debug` comes from SensorsData's own server."""
    return reply.ok and _VENDORS_SENTENCE in reply.content


def _redirected(url: str, location: str, *, is_dry: bool) -> str:
    """Return the address to which a redirect may be followed, or refuse the redirect."""
    here, there = urlsplit(url), urlsplit(location)
    # A dry run must not land on a path that would store its records.
    if origin(location) != origin(url) or (
        is_dry and not there.path.rstrip("/").endswith("/debug")
    ):
        raise RefusedError(
            f"The server redirects to {origin(location)}{there.path}, where nothing is sent. If "
            "that is its address, put it in 'server_url'."
        )
    # Without the query, the records would go to the default project.
    return here._replace(path=there.path, query=there.query or here.query).geturl()


def _form(field: bytes, json: bytes) -> bytes:
    """Return the form body that carries this JSON, compressed and in base64."""
    # These are the only characters of base64 that a form must escape.
    data = pybase64.b64encode(igzip.compress(json, compresslevel=1, mtime=0))
    escaped = data.replace(b"+", b"%2B").replace(b"/", b"%2F").replace(b"=", b"%3D")
    return b"gzip=1&%b=%b" % (field, escaped)


def _check(reply: Reply) -> None:
    """Raise an error unless the reply shows that the server took the whole request."""
    if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
        raise RefusedError(
            f"POST {reply.url} gave {reply.summary}. Check 'server_url' and its token."
        )
    # Part of the request may be stored, so sending it again would repeat that part.
    if _STACK_TRACE.search(reply.content):
        raise RefusedError(
            f"POST {reply.url} gave HTTP {reply.status_code} with a stack trace, so the server "
            "failed on the records. Its own log has the cause."
        )
