"""Decides which projects `exclude_projects` leaves out, even after they have been renamed."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from ...state.values import KnownOwner

# GitLab adds this to the path of a project or group as soon as it is marked for deletion.
_DELETION_MARK = re.compile(r"-deletion_scheduled-\d+(?=/|$)")
_GLOB_CHARACTER = re.compile(r"[*?\[]")


def matches(pattern: str, number: object, path: object) -> bool:
    """Return whether a path, id or glob from the config names this project or a group above it."""
    if pattern.isdecimal():
        return pattern == str(number)
    present = str(path).lower()
    spellings = {present, _DELETION_MARK.sub("", present)}
    globs = pattern.lower(), f"{pattern.lower()}/*"
    return any(fnmatchcase(each, glob) for each in spellings for glob in globs)


class Exclusions:
    """Applies `exclude_projects`, and remembers which project ids each plain path has matched."""

    def __init__(
        self,
        patterns: Sequence[str],
        excluded_before: Mapping[str, Collection[int]],
        known: Mapping[int, KnownOwner],
    ) -> None:
        self.patterns = [pattern.lower() for pattern in patterns]
        self.ids_by_path = {
            pattern: set(excluded_before.get(pattern, ()))
            for pattern in self.patterns
            if not pattern.isdecimal() and not _GLOB_CHARACTER.search(pattern)
        }
        """For each plain path, the projects that are or have been at or below that path."""
        for path, ids in self.ids_by_path.items():
            ids.update(
                n for n, was in known.items() if f"{was.path.lower()}/".startswith(f"{path}/")
            )
        self.unmatched = set(self.patterns)
        self.excluded: set[object] = set()
        """The ids of the projects that have been left out so far."""

    def keeps(self, number: object, path: object) -> bool:
        """Return whether this project stays in scope."""
        found = [
            pattern
            for pattern in self.patterns
            if number in self.ids_by_path.get(pattern, ()) or matches(pattern, number, path)
        ]
        for pattern in found:
            self.unmatched.discard(pattern)
            self.excluded.add(number)
            if pattern in self.ids_by_path and isinstance(number, int):
                self.ids_by_path[pattern].add(number)
        return not found
