"""Feeds Singer messages to the writer, and passes on each state whose rows are accepted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from singer_sdk.exceptions import MissingKeyPropertiesError, RecordsWithoutSchemaException
from singer_sdk.mapper import PluginMapper, RemoveRecordTransform, SameRecordTransform

from .._common.errors import RunError
from .._common.logs import logger
from .._common.options import Values
from .._common.signals import StoppedError
from .._common.writing import write_stdout
from ..config.settings import Settings
from ..rejects import InputStream
from ..writer import BoundStream, MissingKeyError, Observer, RecordError, RowBatch, Writer
from .batch_files import read_batch_file
from .lines import CHUNK, InputError, chunks
from .messages import LineDecoder, Message
from .state_gate import StateGate

# `meltano config test` sends a made-up row in this stream.
_MELTANO_TEST_STREAM = "meltano_test_stream"
_MOST_CHUNKS = 24


class NoSchemaError(InputError, RecordsWithoutSchemaException):
    """A row came before its SCHEMA. It is also singer-sdk's error for that case."""


class NoKeyError(RecordError, MissingKeyPropertiesError):
    """A row lacks its key. It is also singer-sdk's error for that case."""


class Loader:
    """Takes the Singer messages of one run, from the first line to the last state."""

    def __init__(
        self,
        settings: Settings,
        maps: PluginMapper,
        check: Callable[[], None],
        observer: Observer | None = None,
        pass_state: Callable[[bytes], None] = write_stdout,
    ) -> None:
        """`check` raises once the run must stop. `pass_state` gets each safe state as a line.

        With an `observer`, the run is a preview, which passes no state on.
        """
        self._settings, self._maps, self._check = settings, maps, check
        self._writer = Writer(settings, self._stop_or_pass_state, observer=observer)
        self.report = self._writer.report
        self._states = StateGate(settings, self._writer, None if observer else pass_state)
        self._inputs: dict[str, RowBatch] = {}
        self._offset = 0
        self._chunk_size = CHUNK
        self._messages: Counter[str] = Counter()

    def read(self, read: Callable[[int], bytes]) -> Counter[str]:
        """Process the input to its end, and count its messages by type."""
        return self.read_chunks(chunks(read, "the input", lambda: self._chunk_size))

    def read_chunks(self, whole_lines: Iterable[bytes]) -> Counter[str]:
        """Process chunks of whole lines, and count the messages by type. A chunk may be empty."""
        decoder = LineDecoder(Message, "the input")
        with self._closing_on_failure():
            for chunk in whole_lines:
                for messages in decoder.decode(chunk):
                    self._take(messages)
                self._writer.poll()
        return self._messages

    def finish(self) -> None:
        """Deliver the rest and write the last state."""
        with self._closing_on_failure():
            self._writer.finish()
            self._stop_or_pass_state()
        self._close()
        self.report.had_no_input = not self._messages.total()
        self.report.advice = self._settings.preset.advice(self._writer.streams)

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        """If the run fails, still deliver the rows that came before the fault, and then close."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, StoppedError):
                with suppress(RunError):
                    self._writer.flush()
            with suppress(RunError):
                self._close()
            if isinstance(error, MissingKeyError):
                raise NoKeyError(str(error)) from None
            raise

    def _close(self) -> None:
        with closing(self._writer):
            self._writer.stop()
            self._states.write_due()

    def _stop_or_pass_state(self) -> None:
        """Stop if a signal has come, and otherwise pass on any state that has become safe."""
        self._check()
        self._states.write_due()

    def _take(self, messages: list[Message]) -> None:
        """Sort one chunk's messages, and hand their rows to the writer."""
        own_rejects, inputs = self._writer.run_id, self._inputs
        start = self._offset
        for message in messages:
            kind = message.type if message.type == "RECORD" else message.type.upper()
            batch = inputs.get(message.stream) if kind == "RECORD" else None  # type: ignore[arg-type]
            if batch and message.record is not None:
                if message.rejected_by != own_rejects:
                    if message.rejected_by:
                        batch.rejected_at[self._offset] = message.rejected_at
                    batch.rows.append(message.record)
                    batch.offsets.append(self._offset)
                    self._offset += 1
            elif kind == "STATE" and len(message.value):
                self._messages[kind] += 1
                self._states.add(self._offset, message.value)
            else:
                self._messages[kind] += 1
                self._take_other(kind, message)
        self._messages["RECORD"] += self._offset - start
        self._load()

    def _load(self) -> None:
        """Hand the rows that have been collected to the writer."""
        batches = [batch for batch in self._inputs.values() if batch.rows]
        # Each stream adds a fixed cost to a chunk. So the chunks grow when the input mixes the rows
        # of many streams.
        self._chunk_size = CHUNK * min(len(batches) // 4 + 1, _MOST_CHUNKS)
        self._writer.write(batches, self._offset)
        for batch in batches:
            batch.rows, batch.offsets, batch.rejected_at = [], [], {}

    def _take_other(self, kind: str, message: Message) -> None:
        """Handle a message that is neither a valid RECORD nor a valid STATE."""
        known = self._inputs.get(message.stream or "")
        keys = message.key_properties or []
        keys = [keys] if isinstance(keys, str) else keys
        repeated = known and (known.origin.schema, known.origin.keys) == (message.schema, keys)
        if kind == "ACTIVATE_VERSION" or (kind == "SCHEMA" and repeated):
            return
        self._load()
        if kind == "SCHEMA" and message.stream and message.schema is not None:
            origin = InputStream(message.stream, message.schema, keys)
            self._inputs[origin.name] = RowBatch(origin, list(self._bind(origin)))
        elif kind in {"RECORD", "BATCH"} and message.stream and not known:
            raise NoSchemaError(f"Stream '{message.stream}' has a {kind} before its SCHEMA.")
        elif kind == "BATCH" and known and message.encoding and message.manifest is not None:
            for url in message.manifest:
                self._batch_file(known, url, message.encoding)
        elif kind in {"SCHEMA", "RECORD", "STATE", "BATCH"}:
            raise InputError(f"A {kind} message lacks a part that Singer requires. Check the tap.")
        else:
            raise InputError(f"Unknown message type '{message.type[:50]}'. Check the tap.")

    def _batch_file(self, batch: RowBatch, url: str, encoding: Values) -> None:
        for rows in read_batch_file(url, encoding):
            start, self._offset = self._offset, self._offset + len(rows)
            batch.rows, batch.offsets = rows, list(range(start, self._offset))
            self._load()
            self._writer.poll()

    def _bind(self, origin: InputStream) -> Iterator[BoundStream]:
        """Yield each stream that the stream maps make of an input stream, with its mappings."""
        if origin.name == _MELTANO_TEST_STREAM:
            logger.info("The config is valid. Meltano's test row is not sent.")
            return
        schema = {"properties": {}, **origin.schema}
        self._maps.register_raw_stream_schema(origin.name, schema, list(origin.keys))
        for each in self._maps.stream_maps[origin.name]:
            if not isinstance(each, RemoveRecordTransform):
                keys = each.transformed_key_properties or []
                stream = self._writer.bind(
                    each.stream_alias, each.transformed_schema, keys, origin.name
                )
                plain = isinstance(each, SameRecordTransform) and not each.flattening_enabled
                yield stream if plain else replace(stream, transform=each.transform)
