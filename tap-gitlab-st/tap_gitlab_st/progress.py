"""Tells the user how the run is going."""

import sys
import time

from ._common.logs import logger
from ._common.terminal import ERASE_LINE, shows_progress
from .report import Report

_LOG_EVERY_SECONDS, _DRAW_EVERY_SECONDS = 30, 0.2


class Progress:
    """Shows the counts so far: as one redrawn line on a terminal, or else as a log line."""

    def __init__(self, report: Report) -> None:
        self._report, self._is_terminal = report, shows_progress()
        self._started = self._shown = time.monotonic()

    def show(self) -> None:
        """Show the counts, unless they were shown very recently.

        The run calls this on each tick.
        """
        now, report = time.monotonic(), self._report
        if now - self._shown < (_DRAW_EVERY_SECONDS if self._is_terminal else _LOG_EVERY_SECONDS):
            return
        self._shown, seconds = now, now - self._started
        text = (
            f"So far: {report.rows.total():,} rows, {report.requests:,} requests, {seconds:.0f} s."
        )
        if self._is_terminal:
            # The cursor returns to the start of the line, so that the next log line overwrites this
            # one.
            sys.stderr.write(f"{ERASE_LINE}tap     {text}\r")
            sys.stderr.flush()
        else:
            logger.info("%s", text)
