"""Calls SensorsData's OpenAPI, which is served at its web address and needs an API key."""

from __future__ import annotations

from dataclasses import replace
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import msgspec

from .._common.errors import ConfigError, RunError, shorten
from .._common.http import RetryPolicy, TransientError, Transport
from .._common.options import Values
from ..config.settings import Settings

_FIX = (
    "Check that 'openapi_url' is the web address, usually on port 8107, and that 'api_key' has "
    "the permission for this in the project."
)
EMPTY_KEY = "'api_key' is empty. It starts with #, so quote it in YAML, HOCON and .env."


class ApiRefusalError(RunError):
    """The server understood a call, and answered with a code other than SUCCESS."""


class NoAnswerError(RunError):
    """A call that is made only once met a time-out, a broken connection or a server error."""

    def __init__(self, url: str, cause: TransientError) -> None:
        why = "the server did not answer in time" if cause.timed_out else str(cause)
        super().__init__(
            f"POST {url} failed: {why}. The call was not repeated, as the server may still be "
            "working on it. Check 'openapi_url', and try again later."
        )
        self.timed_out = cause.timed_out


class _ReplyPart[T](msgspec.Struct):
    """One JSON object of a reply. A reply is good only if the `code` of each object is SUCCESS."""

    code: str
    message: Any = ""
    data: T | None = None


class OpenApi:
    """A connection to `openapi_url`. No redirect is followed, so the key goes nowhere else."""

    def __init__(self, settings: Settings) -> None:
        if not settings.operating.openapi_url:
            raise ConfigError("'api_key' needs 'openapi_url', such as https://host:8107.")
        parts = urlsplit(settings.operating.openapi_url)
        prefix = parts.path.partition("/api/v3")[0].rstrip("/")
        self._base = parts._replace(path=f"{prefix}/api/v3", query="", fragment="").geturl()
        self._key, self._policy = str(settings.operating.api_key), settings.run
        self._transport = Transport(1)

    def call[T](
        self, project: str, path: str, body: Values, kind: type[T], *, once_for_ms: int = 0
    ) -> list[T]:
        """POST a body, and return the `data` of each JSON object in the reply, read as `kind`.

        With `once_for_ms`, the request is never retried, and the server has that long to answer.
        """
        url, data = self._base + path, msgspec.json.encode(body)
        headers = {
            "api-key": self._key,
            "sensorsdata-project": project or "default",
            "Content-Type": "application/json",
        }
        if once_for_ms:
            policy: RetryPolicy = replace(self._policy, socket_timeout_ms=once_for_ms)
            try:
                reply = self._transport.exchange("POST", url, headers, data, policy)
                reply.raise_if_transient()
            except TransientError as error:
                raise NoAnswerError(url, error) from None
        else:
            reply = self._transport.fetch("POST", url, headers, data, self._policy)
        decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_ReplyPart[kind])  # type: ignore[valid-type]
        try:
            answers: list[_ReplyPart[T]] = decoder.decode_lines(reply.content)
        except ValueError:
            raise self.unreadable(path, reply.summary) from None
        for answer in (each for each in answers if each.code != "SUCCESS"):
            why = shorten(f"{answer.code} {answer.message or ''}")
            raise ApiRefusalError(f"SensorsData refused POST {url}: {why}. {_FIX}")
        if reply.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise self.unreadable(path, reply.summary)
        return [answer.data for answer in answers if answer.data is not None]

    def unreadable(self, path: str, what: str) -> RunError:
        """Return the error for a reply that is not what this call should give."""
        return RunError(f"POST {self._base}{path} gave {what}, not the OpenAPI's answer. {_FIX}")

    def close(self) -> None:
        """Drop the connection."""
        self._transport.close()
