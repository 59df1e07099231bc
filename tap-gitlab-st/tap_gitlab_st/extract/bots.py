"""Tells bots from people."""

import fnmatch
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from ..codec import decode, encode

_KNOWN = (
    # The users of project and group access tokens, service accounts, and GitLab's system users.
    r"(project|group)_\d+_bot(\d*|_.*)",
    r"service[_-]account[_-].*",
    r"gitlab_security_policy_project_.*",
    r"gitlabduo.*",
    r".*[-_.]bot\d*",
    r".*\[bot\]",
    r"(renovate|dependabot|semantic-release|snyk)(bot|[-_.].*)?",
    # Review and CI tools, which often have ordinary accounts. The pattern for Jenkins is narrow,
    # because that is also a family name.
    r"(coderabbit(ai)?|sonar(qube|cloud)|codecov|codacy|deepsource|greptile|qodo|pr-agent)([-_.].*)?",
    r"jenkins([-_.]?(ci|cd|build|user|\d+))?",
    r"duo-.*",
    r"amazon-q",
)


class Bots:
    """Recognises bots by GitLab's flag, by well-known usernames, and by the setting `bots`."""

    def __init__(self, globs: Sequence[str]) -> None:
        patterns = [*_KNOWN, *map(fnmatch.translate, globs)]
        self._matches = re.compile("|".join(f"(?:{p})" for p in patterns), re.IGNORECASE).fullmatch
        # The results are cached, because the same few users appear on every page.
        self.marked_json = lru_cache(maxsize=20_000)(self._marked_json)

    def includes(self, username: Any, flag: Any = None) -> bool:
        """Return whether a user is a bot.

        `flag` is GitLab's field `bot`, which few replies have.
        """
        return flag is True or (isinstance(username, str) and bool(self._matches(username)))

    def marked(self, people: Any) -> Any:
        """Return a copy of a user, or of a list of users, with `is_bot` added."""
        if isinstance(people, list):
            return list(map(self.marked, people))
        if not isinstance(people, dict):
            return people
        return people | {"is_bot": self.includes(people.get("username"), people.get("bot"))}

    def _marked_json(self, people: bytes) -> msgspec.Raw:
        return msgspec.Raw(encode(self.marked(decode(people))))
