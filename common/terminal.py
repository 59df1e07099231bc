"""Shortens the log when it goes to a terminal, and lets a line of progress be redrawn there."""

from __future__ import annotations

import logging
import os
import sys
from pathlib import Path
from typing import override

import singer_sdk

ERASE_LINE = "\r\x1b[K"
_SDK_FOLDER = str(Path(singer_sdk.__file__).parent)


class _ShortLines(logging.Formatter):
    def __init__(self, side: str) -> None:
        super().__init__()
        self._side = side

    @override
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname}: " if record.levelno > logging.INFO else ""
        return f"{ERASE_LINE}{self._side:<6}  {level}{record.getMessage()}"


def shows_progress() -> bool:
    """Whether a command logs to a terminal, where a line of progress can be redrawn."""
    return any(isinstance(each.formatter, _ShortLines) for each in logging.getLogger().handlers)


def shorten_log(plugin: str) -> None:
    """On a terminal, drop the timestamps and singer-sdk's INFO lines from the log."""
    if sys.stderr.isatty() and "SINGER_SDK_LOG_CONFIG" not in os.environ:
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_ShortLines(plugin.partition("-")[0]))
            handler.addFilter(
                lambda each: (
                    each.levelno != logging.INFO or not each.pathname.startswith(_SDK_FOLDER)
                )
            )
