"""Turns GitLab's error replies into exceptions.

A FatalError ends the run. Any other RunError fails only the list whose request raised it.
"""

import re
from contextlib import suppress
from http import HTTPStatus

import msgspec

from .._common.errors import RunError, shorten
from .._common.http import Reply, TransientError

# GitLab redirects a moved project to its id. If the old path has a dot, it leaves the rest of the
# path on the id, as in `/projects/35.js`, and that address then answers 404.
_BROKEN_REDIRECT = re.compile(r"/api/v4/projects/(\d+)\.")


class FatalError(RunError):
    """An error that would hit every list, and therefore ends the run."""


class AccessError(FatalError):
    """The server refuses every request from this token or this machine."""

    code = "access"


class OutageError(FatalError):
    """Nearly every request fails."""

    code = "outage"


class OutputError(FatalError):
    """Records cannot be written."""

    code = "io"


class UnavailableError(RunError):
    """GitLab says that one list or object is missing, switched off or beyond the token's role."""

    def __init__(self, what: str, reply: Reply, fix: str) -> None:
        super().__init__(f"{what} gave {reply.summary}. {fix}")
        self.status, self.said = reply.status_code, _said(reply)
        self.is_unknown_path = self.status == HTTPStatus.NOT_FOUND and _is_from_router(reply)
        """Whether GitLab has no API at this path, for any project."""
        self.reason = (
            f"GitLab says '{self.said}', so the feature is off, or needs a licence or a higher role"
        )


class MovedError(RunError):
    """A project has moved, and GitLab's redirect to it is broken."""

    def __init__(self, what: str, project_id: int) -> None:
        super().__init__(
            f"{what} is for a project that has moved. Give its new path, or its id, {project_id}."
        )
        self.project_id = project_id


def _said(reply: Reply) -> str:
    """Return the message in GitLab's error reply."""
    with suppress(ValueError):
        body = msgspec.json.decode(reply.content, type=dict)
        return shorten(str(body.get("message") or body.get("error") or reply.summary))
    return reply.summary


def raise_if_refused(what: str, reply: Reply, token_setting: str) -> None:
    """Raise the fitting error unless the reply is a success.

    `what` describes the request. `token_setting` names the setting whose token was sent.
    """
    reply.raise_if_transient()
    status, gave = reply.status_code, f"{what} gave {reply.summary}."
    if status < HTTPStatus.MULTIPLE_CHOICES:
        if reply.is_web_page and "/api/" in reply.url:
            raise TransientError("the reply is a web page, perhaps a proxy's login page")
        return
    if fix := _access_fix(reply, token_setting):
        raise AccessError(f"{gave} {fix}")
    if b"insufficient_granular_scope" in reply.content:
        raise RunError(
            f"{gave} This fine-grained token lacks the permission. Grant it for these projects, "
            "or give a token with read_api."
        )
    if status not in {HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND}:
        raise RunError(f"{gave} Check the URL and its parameters.")
    if (moved := _BROKEN_REDIRECT.search(reply.url)) and moved[0] not in what:
        raise MovedError(what, int(moved[1]))
    if "%2F" in reply.url.partition("?")[0] and _is_from_router(reply):
        raise RunError(
            f"{gave} A proxy in front of GitLab may be decoding the %2F in the path. Turn that "
            "off in the proxy, or give the numeric id."
        )
    if not _is_json(reply):
        raise RunError(f"{gave} That is not from GitLab's API. Check the address and the proxy.")
    raise UnavailableError(what, reply, "Check the path, and that the token's user may see it.")


def _access_fix(reply: Reply, token_setting: str) -> str | None:
    """Return advice if the reply shows that every request will be refused, or else None."""
    if reply.status_code == HTTPStatus.UNAUTHORIZED:
        is_oauth = token_setting == "oauth_token"  # noqa: S105
        other = "An OAuth token " + (
            "lasts two hours." if is_oauth else "belongs in 'oauth_token'."
        )
        return f"'{token_setting}' is wrong, expired or revoked. Give a valid one. {other}"
    if reply.status_code == HTTPStatus.PAYMENT_REQUIRED:
        return "JiHu GitLab gives this answer when it has no licence. Ask its administrator."
    if reply.status_code != HTTPStatus.FORBIDDEN:
        return None
    if b"insufficient_scope" in reply.content:
        return f"'{token_setting}' lacks a scope. Give a token with read_api."
    return None if _is_json(reply) else "That is not from GitLab's API. Check for an IP block."


def _is_from_router(reply: Reply) -> bool:
    """Return whether GitLab does not know the URL's path at all.

    An error from a known path has a `message`, and an error from GitLab's router has none.
    """
    return b'"message"' not in reply.content


def _is_json(reply: Reply) -> bool:
    return reply.content.lstrip().startswith(b"{")
