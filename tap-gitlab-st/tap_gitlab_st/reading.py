"""A run of the tap for callers in Python, whose messages go to their loop instead of stdout."""

import json
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from decimal import Decimal
from functools import partial
from typing import Self, override

import msgspec

from ._common.command import as_run_errors
from ._common.errors import RunError
from ._common.logs import logger
from ._common.options import Values
from ._common.outcome import RunOutcome
from .gitlab.refusals import FatalError
from .report import Report
from .singer.stdout import Stdout

StartSync = Callable[[Stdout, Callable[[], None], Callable[[Report], None]], Report]
"""A function that runs a sync.

Its arguments are the output, a function that raises when the run must stop, and a function that is
given the report as soon as the run starts.
"""

_POLL_SECONDS = 0.05


class _Envelope(msgspec.Struct):
    """The parts of a Singer message that a loop over records needs."""

    type: str
    stream: str = ""
    record: Values | None = None
    value: msgspec.Raw = msgspec.Raw()


_decode_messages = msgspec.json.Decoder(_Envelope, float_hook=Decimal).decode_lines


class _LoopLeftError(FatalError):
    """The caller stopped reading before the run had finished."""

    code, run_status = "stopped", "partial"


class _Handoff(Stdout):
    """Passes the run's lines to the caller's thread. Like a pipe, it blocks until they are read."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: queue.Queue[bytes | None] = queue.Queue(1)
        """The next lines for the caller, or None at the end of the run."""
        self.is_abandoned = False

    @override
    def write(self, lines: bytes | None) -> None:
        while True:
            self.check_reader()
            with suppress(queue.Full):
                return self.waiting.put(lines, timeout=_POLL_SECONDS)

    @override
    def check_reader(self) -> None:
        if self.is_abandoned:
            raise _LoopLeftError("The loop was left early. Read again from the state to go on.")


class Run:
    """One run of the tap. A loop over it starts it, and yields `(stream, record)` pairs.

    Attributes:
        state: The state to resume from. It covers only records that the loop has been given.
        report: The same report as in the file at `report_path`. It is empty until the run ends.

    """

    def __init__(self, sync: StartSync, state: Values, report_path: str | None) -> None:
        self.state = state
        self.report: Values = {}
        self._sync, self._report_path = sync, report_path
        self._handoff = _Handoff()
        # The thread is a daemon, so that a half-read run that is never closed cannot keep Python
        # from exiting.
        self._thread = threading.Thread(target=self._work, name="tap-gitlab-st", daemon=True)
        self._outcome: RunOutcome | None = None
        self._error: BaseException | None = None

    def __iter__(self) -> Generator[tuple[str, Values]]:
        with closing(self.singer_messages()) as chunks:
            for chunk in chunks:
                for message in _decode_messages(chunk):
                    if message.record is not None:
                        yield message.stream, message.record
                    elif message.type == "STATE":
                        self.state = json.loads(bytes(message.value))

    def singer_messages(self) -> Generator[bytes]:
        """Run, and yield the lines that the command would print, several at a time.

        While there is nothing new, this yields empty bytes now and then. It does not update
        `state`, because only the loader knows which records are stored. The loader calls
        `accept_state` for that.
        """
        if self._outcome or self._handoff.is_abandoned:
            raise RuntimeError("A run can be read only once. Call read() again with its state.")
        self._outcome = RunOutcome()
        self._outcome.path = self._report_path
        self._thread.start()
        try:
            while (lines := self._next_lines()) is not None:
                yield lines
        except BaseException:
            self.close()
            raise
        self._finish()

    def accept_state(self, state: Values) -> None:
        """Set `state`.

        A loader calls this once it has stored every record that the state covers.
        """
        self.state = state

    def close(self) -> None:
        """Stop the run. Leaving a `for` loop or a `with` block does this too."""
        self._handoff.is_abandoned = True
        with suppress(RunError):
            self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> None:
        handoff, on_start = self._handoff, partial(setattr, self._outcome, "details")
        try:
            with as_run_errors():
                self._sync(handoff, handoff.check_reader, on_start).raise_if_failed()
        except BaseException as error:  # noqa: BLE001 - it is raised in the caller's thread
            self._error = error
        with suppress(_LoopLeftError):
            handoff.write(None)

    def _next_lines(self) -> bytes | None:
        if self._handoff.is_abandoned:
            return None
        try:
            return self._handoff.waiting.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return b""

    def _finish(self) -> None:
        """Wait for the run's thread, make the report, and raise the run's error if it has one."""
        if self.report or not self._outcome:
            return
        self._thread.join()
        try:
            with self._outcome.closing(logger):
                if self._error:
                    raise self._error
                # If the caller left before the last records, the run counts as stopped, even though
                # the sync itself finished.
                self._handoff.check_reader()
        finally:
            self.report = self._outcome.report
