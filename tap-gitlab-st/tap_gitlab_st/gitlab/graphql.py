"""Sends the queries in `queries/` to GitLab's GraphQL API, and checks the replies for errors."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from typing import Any

import msgspec

from .._common.errors import RunError, shorten
from .._common.http import GaveUpError, Reply
from .._common.options import Values
from ..codec import decode, encode
from ..config.declared import Connection
from .client import Request
from .refusals import OutageError

# Retries are few, because halving a batch that fails helps more than repeating it.
_RETRIES = 2
_UNKNOWN_TO_SERVER = re.compile(r"doesn't (exist|accept)|isn't a defined|No such type|Cannot query")


class UnsupportedError(RunError):
    """GitLab cannot serve the query at all, however few rows it asks for."""


class QueryError(RunError):
    """The query failed, and may work for fewer rows."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.too_complex = "complexity" in message


@dataclass(frozen=True)
class Leeway:
    """The fields that a query can do without."""

    may_fail: tuple[str, ...] = ()
    """An error in one of these fields is ignored, and leaves the field null."""
    left_out: tuple[str, ...] = ()
    """These fields of the fragments are not asked for. Each must have a line of its own."""


class _Answer(msgspec.Struct):
    data: Values | None = None
    errors: list[Values] = []


@cache
def _text(name: str) -> str:
    return (resources.files(__package__) / "queries" / f"{name}.graphql").read_text()


@cache
def query_text(name: str, rows: int = 1, left_out: tuple[str, ...] = ()) -> str:
    """Return the text of a query, with the fragments that it uses.

    A line that contains `_0` is repeated `rows` times, with `_0`, `_1` and so on. The fields in
    `left_out` are removed from the fragments.
    """
    lines = (
        line.replace("_0", f"_{number}")
        for line in _text(name).splitlines()
        for number in range(rows if "_0" in line else 1)
    )
    text = "\n".join(lines)
    # One pass is enough, because a fragment uses only the fragments that follow it.
    for fragment in _text("fragments").split("\n\n"):
        if re.search(rf"\.\.\.{fragment.split()[1]}\b", text):
            kept = (each for each in fragment.splitlines() if _field_of(each) not in left_out)
            text += "".join(f"\n{line}" for line in kept)
    return " ".join(text.split())


def _field_of(line: str) -> str:
    return re.split(r"\W", line.strip())[0]


def number_of(global_id: str) -> int:
    """Return the id that REST uses, given a global id such as `gid://gitlab/Ci::Pipeline/1`."""
    return int(global_id.rpartition("/")[2])


Fetch = Callable[[Request, Callable[[Reply], _Answer]], Awaitable[tuple[Reply, _Answer]]]


class GraphQL:
    """Sends queries through the same client and throttle as REST."""

    def __init__(self, fetch: Fetch, api_url: str, connection: Connection) -> None:
        self._fetch = fetch
        headers = connection.all_headers() | {"content-type": "application/json"}
        if token := headers.get("private-token"):
            headers.setdefault("authorization", f"Bearer {token}")
        url = api_url.removesuffix("/v4") + "/graphql"
        self._request = Request(url, "", headers, connection, "POST", brief=True)

    async def ask(
        self,
        name: str,
        variables: Mapping[str, Any],
        rows: Sequence[Mapping[str, Any]] = (),
        *,
        subject: str,
        retries: int = _RETRIES,
        leeway: Leeway | None = None,
    ) -> Values:
        """Send the query `name`, and return its data. Raise if the reply has any error.

        `rows` has the variables for each repetition of the query's `_0` lines.
        """
        leeway = leeway or Leeway()
        numbered = {f"{k}_{n}": v for n, row in enumerate(rows) for k, v in row.items()}
        text = query_text(name, len(rows), leeway.left_out)
        body = {"query": text, "variables": {**variables, **numbered}}
        policy = self._request.retry_policy
        policy = replace(policy, retry=min(policy.retry, retries))
        request = replace(self._request, body=encode(body), subject=subject, retry_policy=policy)
        try:
            answer = (await self._fetch(request, _parse))[1]
        except OutageError:
            raise
        except GaveUpError as error:
            # GitLab answers 503 to a slow SQL query, and 500 to an exception in any one row.
            raise QueryError(str(error)) from None
        except RunError as error:
            # The survey has shown that REST works. So a refusal here comes from a proxy, or means
            # that GraphQL is switched off.
            raise UnsupportedError(str(error)) from None
        errors = [
            each
            for each in answer.errors
            if not any(name in (each.get("path") or ()) for name in leeway.may_fail)
        ]
        if errors or answer.data is None:
            said = "; ".join(str(each.get("message")) for each in errors) or "no data"
            kind = UnsupportedError if _UNKNOWN_TO_SERVER.search(said) else QueryError
            raise kind(f"{request} says: {shorten(said)}.")
        return answer.data


def _parse(reply: Reply) -> _Answer:
    return msgspec.convert(decode(reply.content), _Answer)
