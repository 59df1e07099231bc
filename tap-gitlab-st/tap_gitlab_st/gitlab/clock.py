"""Tells the time from GitLab's clock and this machine's, as either one may be wrong."""

import time
from dataclasses import dataclass

from .._common.http import Reply, origin
from .._common.logs import logger
from ..instants import HOUR, MARGIN


@dataclass(frozen=True)
class Clocks:
    """The times of GitLab's clock and this machine's, sorted, in epoch milliseconds."""

    earlier: int
    later: int

    @classmethod
    def at(cls, reply: Reply) -> Clocks:
        """Read both clocks, and warn if they differ by more than ten minutes."""
        theirs, ours = int(reply.server_time * 1000), time.time_ns() // 1_000_000
        if abs(theirs - ours) > MARGIN:
            logger.warning(
                "The clock of %s is %.1f hours %s this machine's clock. Bookmarks follow the "
                "earlier of the two. Correct the clock that is wrong.",
                *(origin(reply.url), abs(theirs - ours) / HOUR),
                "ahead of" if theirs > ours else "behind",
            )
        return cls(*sorted((theirs, ours)))

    @property
    def signpost(self) -> int:
        """The time before which GitLab is trusted to show every row. No bookmark passes it."""
        return self.earlier - MARGIN
