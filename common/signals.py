"""Turns SIGINT, SIGTERM and SIGHUP into a stop at a safe point, with a non-zero exit."""

from __future__ import annotations

import logging
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

from .errors import RunError
from .outcome import OUTCOME


class StoppedError(RunError):
    """A signal ended the run."""

    code = "stopped"

    def __init__(self, number: int) -> None:
        name = signal.Signals(number).name
        super().__init__(f"Stopped by {name}. Run again from the last state to go on.")
        self.exit_code = 128 + number


class Signals:
    """Notes a signal, so that the run can stop at its next call of `check`.

    If the run takes more than `grace` seconds to stop, the process is ended. These handlers replace
    singer-sdk's, which exit with 0 and can write a state too early.
    """

    def __init__(self, grace: float, logger: logging.Logger) -> None:
        self._logger = logger
        self._received = 0
        self._grace = grace

    def install(self) -> None:
        """Set the handlers. Call this after singer-sdk has set its own."""
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._receive)
            # Windows has no SIGHUP. Under nohup, SIGHUP is ignored, and must stay ignored.
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                signal.signal(signal.SIGHUP, self._receive)

    def check(self) -> None:
        """Raise if a signal has arrived."""
        if self._received:
            raise StoppedError(self._received)

    def _receive(self, number: int, _frame: FrameType | None) -> None:
        self._received = number
        # If the run is blocked on a write, it never calls `check`, so a timer ends the process.
        _after(self._grace, self._give_up, StoppedError(number))

    def _give_up(self, error: StoppedError) -> None:
        _after(1, os._exit, error.exit_code)  # the log may be blocked too
        OUTCOME.end_command(error, self._logger)
        os._exit(error.exit_code)


def _after[T](seconds: float, action: Callable[[T], object], argument: T) -> None:
    timer = threading.Timer(seconds, action, [argument])
    timer.daemon = True
    timer.start()
