"""Writes to standard output. If the target reads slowly, the writes block and the run waits."""

import dataclasses
import select
import sys
from contextlib import suppress
from typing import override

from singer_sdk.singerlib import Message, SchemaMessage
from singer_sdk.singerlib.encoding.base import GenericSingerWriter

from .._common.writing import write_stdout
from ..codec import encode
from ..gitlab.refusals import OutputError

_WRITE = "write to standard output (has the target stopped?)"


class Stdout(GenericSingerWriter[bytes, Message]):
    """Writes the tap's lines to stdout.

    Of the messages that come as singer-sdk's objects, it writes only a SCHEMA that has changed.
    """

    def __init__(self) -> None:
        self._schemas: dict[str, bytes] = {}

    @override
    def serialize_message(self, message: Message) -> bytes:
        # singer-sdk's `to_dict` would copy the whole schema first.
        fields = {each.name: getattr(message, each.name) for each in dataclasses.fields(message)}
        return encode({name: value for name, value in fields.items() if value is not None}) + b"\n"

    @override
    def write_message(self, message: Message) -> None:
        if isinstance(message, SchemaMessage):
            line = self.serialize_message(message)
            if line != self._schemas.get(message.stream):
                self._schemas[message.stream] = line
                self.write(line)

    def write(self, lines: bytes) -> None:
        """Write and flush."""
        try:
            write_stdout(lines)
        except OSError as error:
            raise OutputError(f"Cannot {_WRITE}: {error.strerror or error}.") from None

    def check_reader(self) -> None:
        """Raise if the target has closed the pipe, so that an idle run notices it too."""
        with suppress(OSError, AttributeError):  # not a real file, or no poll() on Windows
            poller = select.poll()
            poller.register(sys.stdout.fileno(), select.POLLERR)
            if any(event & (select.POLLERR | select.POLLHUP) for _, event in poller.poll(0)):
                raise OutputError(f"Cannot {_WRITE}: Broken pipe.")
