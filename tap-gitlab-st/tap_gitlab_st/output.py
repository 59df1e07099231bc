"""The interface through which streams and endpoints write their Singer messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ._common.options import Values


class Output(Protocol):
    """The output of one selected stream during one run."""

    name: str
    resumes: bool
    """False if the catalog sets the stream to FULL_TABLE, so that its bookmarks are ignored."""
    fields: Sequence[str]
    """The top-level fields that a built-in stream's rows may have."""
    people: Sequence[str]
    """The fields that hold a user, or a list of users."""
    scalar_types: Mapping[str, Any]
    """The type of each field that is neither an object nor a list."""

    @property
    def full(self) -> bool:
        """Whether `--test` has all the records that it wants."""

    def read_whole(self) -> None:
        """Announce that this run reads the stream from the start. Call it before any record."""

    def declare(self, schema: Values) -> None:
        """Write the SCHEMA."""

    def write(self, rows: Sequence[Any]) -> None:
        """Write dicts or structs as RECORDs."""
