"""HTTP for both plugins: a pool of connections, and replies that are read within limits."""

from __future__ import annotations

import io
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import cached_property
from http import HTTPStatus
from typing import Self
from urllib.parse import urljoin

import requests
import urllib3

from .connections import Connections, address_of, origin
from .errors import RunError, shorten
from .logs import logger
from .retries import LONGEST_WAIT, GaveUpError, RetryPolicy, TransientError, tries

__all__ = [
    "LONGEST_WAIT",
    "AbandonedError",
    "GaveUpError",
    "Reply",
    "RetryPolicy",
    "TransientError",
    "Transport",
    "follow",
    "origin",
]


MAX_REPLY_BYTES = 128 << 20
_LARGE_REPLY_BYTES = 4 << 20
_MOST_REDIRECTS = 5
_TIMED_OUT = {408, 504, 524}
_OUTAGE_ADVICE = "Check the address and the server. If such outages are short, raise 'retry'."


class AbandonedError(Exception):
    """The run is ending, so the request was not tried again."""


class Reply(requests.Response):
    """A response that has been read to its end."""

    is_large = False

    @classmethod
    def of(cls, response: urllib3.HTTPResponse, url: str) -> Self:
        """Wrap urllib3's response. Cookies are not read, as neither API uses them."""
        reply = cls()
        reply.status_code, reply.raw, reply.url = response.status, response, url
        reply.headers.update(response.headers.itermerged())
        return reply

    def read(self, on_large: Callable[[], None]) -> None:
        """Read the body into `content`. If it turns out large, call `on_large`, which may wait."""
        body = io.BytesIO()
        while part := self.raw.read1(1 << 20, decode_content=True):
            body.write(part)
            if not self.is_large and body.tell() > _LARGE_REPLY_BYTES:
                self.is_large = True
                on_large()
            if body.tell() > MAX_REPLY_BYTES:
                raise RunError(
                    f"The reply from {self.url} is larger than the limit of "
                    f"{MAX_REPLY_BYTES >> 20} MiB. Check the address, or ask for smaller pages."
                )
        self._content = body.getvalue()

    @cached_property
    def digest(self) -> int:
        """A hash of the body, by which a repeated page is recognised."""
        return hash(self.content)

    def release(self) -> None:
        """Free the memory of a large body. Call this once the body has been parsed."""
        if self.is_large:
            self.digest, self._content = self.digest, b""

    @property
    def charset(self) -> str:
        """The charset that `Content-Type` declares, or else UTF-8."""
        header = Message()
        header["Content-Type"] = self.headers.get("Content-Type", "")
        return header.get_content_charset() or "utf-8"

    def as_utf8(self) -> bytes:
        """Return the body in UTF-8, whatever charset the server declares for it."""
        if (charset := self.charset) == "utf-8":
            return self.content
        try:
            return self.content.decode(charset).encode()
        except (LookupError, ValueError) as error:
            raise RunError(
                f"The reply from {self.url} declares the charset '{shorten(charset)}', but cannot "
                f"be decoded by it: {shorten(str(error))}. Correct the server's Content-Type."
            ) from None

    @property
    def summary(self) -> str:
        """The status and the start of the body, for a message. A web page's body is left out."""
        text = "" if self.is_web_page else shorten(self.content[:2000].decode(errors="replace"))
        return f"HTTP {self.status_code} {text}".strip()

    @property
    def is_web_page(self) -> bool:
        """Whether this is HTML, such as a proxy's login page."""
        start, label = self.content[:200].lstrip().lower(), self.headers.get("Content-Type", "")
        if label.startswith(("text/plain", "application/octet-stream")):
            return False  # GitLab serves the HTML files of a repository with these types.
        return start.startswith(b"<" if "html" in label else (b"<!doctype html", b"<html"))

    @property
    def server_time(self) -> float:
        """The time in the `Date` header in epoch seconds, or this machine's time without one."""
        with suppress(ValueError):
            return _http_date(self.headers.get("Date", ""))
        return time.time()

    @property
    def retry_after(self) -> float | None:
        """The wait in seconds that the `Retry-After` header asks for, if there is one."""
        value = self.headers.get("Retry-After", "")
        with suppress(ValueError):
            return max(0.0, float(value))
        with suppress(ValueError):
            return max(0.0, _http_date(value) - self.server_time)
        return None

    def raise_if_transient(self) -> None:
        """Raise a TransientError if the status is 408, 429 or 5xx, as a retry may succeed."""
        status = self.status_code
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in {408, 429}:
            timed_out = status in _TIMED_OUT
            too_slow = "The server stopped the request as too slow. Make it smaller, or try later."
            advice = too_slow if timed_out else _OUTAGE_ADVICE
            raise TransientError(self.summary, self.retry_after, timed_out=timed_out, advice=advice)


def _http_date(text: str) -> float:
    when = parsedate_to_datetime(text)
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def follow(url: str, send: Callable[[str], Reply], allow: Callable[[str, str], str]) -> Reply:
    """Send a request, and follow its redirects.

    `allow(here, there)` returns the URL to ask next, or raises if the redirect must not be
    followed.
    """
    for _ in range(_MOST_REDIRECTS):
        reply = send(url)
        if not reply.is_redirect:
            return reply
        try:
            url = allow(url, urljoin(url, reply.headers["Location"]))
        except ValueError:
            raise TransientError("a redirect to an invalid address") from None
    raise TransientError("too many redirects")


class Transport:
    """Sends and counts requests for many threads. It follows no redirect by itself."""

    def __init__(self, concurrency: int) -> None:
        self.stopping = threading.Event()
        self.requests = 0
        self.retries = 0
        self._lock = threading.Lock()
        self._connections = Connections(concurrency)

    def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        policy: RetryPolicy,
        *,
        on_large: Callable[[], None] = lambda: None,
    ) -> Reply:
        """Send one request and read its reply."""
        with self._lock:
            self.requests += 1
        try:
            address = address_of(url)
            response = self._connections.send(method, address, headers, body, policy)
            with Reply.of(response, str(address.request.url)) as reply:
                reply.read(on_large)
        except urllib3.exceptions.HTTPError as error:
            raise _failure(origin(url), error) from None
        except (OSError, ValueError) as error:
            raise RunError(f"Cannot send a request to {url}: {shorten(str(error))}") from None
        # nginx completes the TLS handshake, and only then refuses with a page of its own.
        if reply.status_code == HTTPStatus.BAD_REQUEST and b"SSL certificate" in reply.content:
            raise RunError(
                f"{origin(url)} demands a client certificate. Set 'client_certificate' to one "
                "that it accepts."
            )
        return reply

    def with_retries[T](self, what: str, attempt: Callable[[], T], policy: RetryPolicy) -> T:
        """Call `attempt`, and retry it after each TransientError as far as `policy` allows."""
        for each in tries(what, policy, self.note_retry):
            if each.delay:
                self.sleep(each.delay)
            with each:
                return attempt()
        raise AssertionError  # `tries` ends only by raising

    def fetch(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        policy: RetryPolicy,
    ) -> Reply:
        """Send a request and read its reply, with retries after transient failures."""

        def attempt() -> Reply:
            reply = self.exchange(method, url, headers, body, policy)
            reply.raise_if_transient()
            return reply

        return self.with_retries(f"{method} {url}", attempt, policy)

    def note_retry(self, reason: str, delay: float) -> None:
        """Count a retry and log why."""
        with self._lock:
            self.retries += 1
        logger.warning("%s. Trying again in %.1f s.", reason, delay)

    def sleep(self, seconds: float) -> None:
        """Wait for this long. Raise AbandonedError as soon as the transport is closed."""
        if self.stopping.wait(seconds):
            raise AbandonedError

    def close(self) -> None:
        """End all waits and drop idle connections."""
        self.stopping.set()
        self._connections.close()


def _failure(server: str, error: Exception) -> RunError | TransientError:
    """Describe a failed connection, with the advice that fits its cause."""
    cause = _cause(error)
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return RunError(
            f"The TLS certificate of {server} is not trusted: {cause}. "
            "For a private CA, point REQUESTS_CA_BUNDLE at its certificate."
        )
    # urllib3 also calls a refused connection a ConnectTimeoutError.
    if type(error) is urllib3.exceptions.ConnectTimeoutError:
        advice = "Check the address and any firewall, or raise 'connect_timeout_ms'."
        return TransientError("connecting timed out", advice=advice)
    if isinstance(error, urllib3.exceptions.ReadTimeoutError):
        advice = "If the server is only slow, raise 'socket_timeout_ms'."
        return TransientError(cause, timed_out=True, advice=advice)
    if isinstance(error, urllib3.exceptions.SSLError):
        advice = (
            "Check that this port serves https. If the server demands a client certificate, "
            "set 'client_certificate' to one that it accepts."
        )
        return TransientError(cause, advice=advice)
    if isinstance(error, urllib3.exceptions.DecodeError):
        return TransientError(f"the reply cannot be decompressed ({cause})")
    return TransientError(cause, advice=_OUTAGE_ADVICE)


def _cause(error: BaseException) -> str:
    """Return the innermost exception's message, without the pool and socket names around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return shorten(str(error)) or type(error).__name__
