"""Decides which environments are production, and notices when DORA figures would be missing."""

import fnmatch
import re
from collections.abc import Collection, Iterator, Sequence

import msgspec

from ..report import some

PRODUCTION = "production"
# GitLab links merge requests to these tiers, and to any environment whose name has no slash.
_LINKED_TIERS = {PRODUCTION, "staging"}


class Environment(msgspec.Struct, frozen=True):
    """An environment, with the tier that GitLab itself gives it."""

    id: int
    name: str = ""
    tier: str | None = None


class Production:
    """Applies `production_environments`. Without that setting, GitLab's own tiers are kept."""

    def __init__(self, globs: Sequence[str]) -> None:
        pattern = "|".join(map(fnmatch.translate, globs))
        self._globs = re.compile(pattern, re.IGNORECASE) if globs else None

    def tier(self, name: object, own_tier: str | None) -> str | None:
        """Return the tier that records give to an environment."""
        if not self._globs:
            return own_tier
        if self._globs.match(str(name)):
            return PRODUCTION
        return "other" if own_tier == PRODUCTION else own_tier

    def among(self, environments: Collection[Environment]) -> list[Environment]:
        """Return the environments that are production."""
        return [each for each in environments if self.tier(each.name, each.tier) == PRODUCTION]

    def warnings(
        self, project: str, environments: Collection[Environment]
    ) -> Iterator[tuple[str, str]]:
        """Yield the code and message of each warning about a project that has deployments."""
        production = self.among(environments)
        if environments and not production:
            yield (
                "no_production_environment",
                (
                    f"{project} has deployments but no production environment, so the DORA "
                    f"figures leave it out. It has {some([each.name for each in environments])}. "
                    "If one of them is production, name it in 'production_environments'."
                ),
            )
        for each in production:
            if "/" in each.name and each.tier not in _LINKED_TIERS:
                yield (
                    "environment_without_merge_requests",
                    (
                        f"GitLab links no merge requests to the environment '{each.name}' of "
                        f"{project}, so it has no lead time. Set 'deployment_tier: production' "
                        "on the job that deploys there."
                    ),
                )
