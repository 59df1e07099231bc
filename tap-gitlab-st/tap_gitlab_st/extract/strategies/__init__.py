"""The ways to read a list without losing a row."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..partition import FullError, Partition
from ..resource import Strategy
from . import by_day_window, by_updated_at, full_scan, newest_first

_STRATEGIES: dict[Strategy, Callable[[Partition], Awaitable[None]]] = {
    "full_scan": full_scan.read,
    "single": full_scan.read_single,
    "pages_at_once": full_scan.read_at_once,
    "keyset": full_scan.read_by_keyset,
    "by_updated_at": by_updated_at.read,
    "by_day_window": by_day_window.read,
    "newest_first": newest_first.read,
}


async def read(partition: Partition) -> None:
    """Read a list by its strategy. Raise UnavailableError if GitLab refuses the list."""
    with suppress(FullError):
        partition.stop_if_full()
        await _STRATEGIES[partition.resource.strategy](partition)
        for handler in partition.handlers:
            await handler.finish(partition)
