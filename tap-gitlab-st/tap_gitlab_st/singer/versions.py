"""Writes ACTIVATE_VERSION, which tells a loader to delete the rows that this run did not send."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from singer_sdk.singerlib import ActivateVersionMessage

from .._common.logs import logger
from .stdout import Stdout
from .writer import StreamWriter


def activate_versions(
    outputs: Sequence[StreamWriter], stdout: Stdout, why_not: Callable[[StreamWriter], str | None]
) -> None:
    """Write ACTIVATE_VERSION for each stream read whole, unless `why_not` returns a reason."""
    held_back: dict[str, list[str]] = defaultdict(list)
    versions: dict[str, list[int | None]] = defaultdict(list)
    for output in outputs:
        reason = why_not(output) if output.version else None
        if reason:
            held_back[reason].append(output.name)
        for alias in output.aliases:
            versions[alias].append(None if reason else output.version)
    for reason, streams in held_back.items():
        logger.warning(
            "ACTIVATE_VERSION is held back for %s, because %s. The loader deletes no row.",
            ", ".join(streams),
            reason,
        )
    for alias, found in versions.items():
        # Stream maps can merge several streams into one table. That table is complete only if each
        # of them is.
        if all(found) and found[0]:
            stdout.write(stdout.serialize_message(ActivateVersionMessage(alias, found[0])))
