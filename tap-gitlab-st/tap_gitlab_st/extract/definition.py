"""The classes with which a built-in stream is declared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..output import Output
from .extraction import Extraction
from .partition import RowHandler
from .resource import Resource, StreamList


@dataclass(frozen=True)
class Source(ABC):
    """A resource that a stream reads, and what the stream does with its rows."""

    resource: Resource

    @abstractmethod
    def handler(self, stream: RunningStream) -> RowHandler:
        """Return a new handler that processes the resource's rows for this stream."""

    def stream_list(self, stream: str) -> StreamList:
        """Return the description of this source that the schedule and the state use."""
        return StreamList(stream, self.resource)


@dataclass(frozen=True)
class StreamDefinition:
    """A built-in stream. Its schema is the file of the same name in `streams/schemas`."""

    name: str
    sources: Sequence[Source]
    _: KW_ONLY
    role: str
    """The lowest role that can read the stream in a private project or group, for the manual."""
    primary_keys: tuple[str, ...] = ("id",)
    replication_key: str | None = None
    """The field of the records that the bookmark follows, if they have such a field."""
    # `default` and `analytics` say whether the stream is in the set of that name in `streams`.
    default: bool = False
    overlaps: bool = False
    """True if several of its lists can have the same row, which is then written only once."""
    analytics: bool = False
    """True if the target's preset reads the stream."""
    depends_on: tuple[str, ...] = ()
    """The settings that shape its records. When one of them changes, the stream starts over."""
    omitted: tuple[tuple[str, ...], ...] = ()
    """The paths of nested fields that are never written."""

    @property
    def is_incremental(self) -> bool:
        """Whether the state keeps track of the stream."""
        return bool(self.replication_key) or any(s.resource.state_key for s in self.sources)

    @property
    def lists(self) -> list[StreamList]:
        """The lists that the stream reads."""
        return [source.stream_list(self.name) for source in self.sources]


@dataclass(frozen=True)
class RunningStream:
    """A stream's definition, with its output and the shared objects of the current run."""

    definition: StreamDefinition
    output: Output
    extraction: Extraction
    written: set[Any] = field(default_factory=set)
    """The keys of the records written so far, if the stream's lists overlap."""
