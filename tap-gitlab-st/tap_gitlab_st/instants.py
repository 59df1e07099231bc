"""Works with times as epoch milliseconds, and with time ranges.

A `Span` is a time range that includes its start and excludes its end. `Spans` are sorted and do not
overlap.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

Span = tuple[int, int]
Spans = tuple[Span, ...]

EPOCH = 0
FOREVER = 2**62
ALL_TIME = (EPOCH, FOREVER)
MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# A row may become visible this long after the time that it carries. The causes are slow
# transactions, lagging replicas, and notes, which do not update a parent that changed in the last
# minute.
MARGIN = 10 * MINUTE

_EPOCH_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# A date that starts with the year: with separators, with Chinese units, or as 8 or 14 digits.
_DATE = re.compile(r"(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)日?|(\d\d)(\d\d)(?=(?:\d{6})?(?!\d)))")
_OTHER_DATES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%G-W%V-%u")
_CLOCK_UNITS = str.maketrans("时分", "::", "秒")


def parse_datetime(written: str) -> datetime:
    """Read a date, with or without a time and a zone, in any spelling that is not ambiguous.

    Raises ValueError for other text. The result has no zone unless the text has one.
    """
    text = written.strip().upper().replace(" UTC", "Z")
    if found := _DATE.match(text):
        year, month, day = (part.zfill(2) for part in found.groups() if part)
        clock = iso_clock(text[found.end() :].lstrip("T "))
        clock = clock if clock[:1].isdecimal() else f"00:00{clock}"
        return datetime.fromisoformat(f"{year}-{month}-{day}T{clock}")
    for form in _OTHER_DATES:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), form)  # noqa: DTZ007
    raise ValueError(written)


def iso_clock(text: str) -> str:
    """Rewrite a time of day such as `8:05` or `8时5分` as ISO 8601 spells it."""
    return re.sub(r"(?<![\d.+-])\d(?!\d)", r"0\g<0>", text.translate(_CLOCK_UNITS).rstrip(":"))


def instant(text: Any) -> int | None:
    """Convert an ISO time to epoch milliseconds, or return None if it is not one.

    A time without a zone is taken to be in UTC.
    """
    try:
        time = datetime.fromisoformat(text)
    except TypeError, ValueError:
        return None
    millis = ((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH_TIME) // _MILLISECOND
    return millis if millis > EPOCH else EPOCH  # noqa: FURB136 - this runs for every row


def iso(millis: int) -> str:
    """Write epoch milliseconds as an ISO time in UTC, ending in `Z`."""
    return (_EPOCH_TIME + millis * _MILLISECOND).isoformat(timespec="milliseconds")[:-6] + "Z"


def union(spans: Iterable[Span]) -> Spans:
    """Sort spans and join those that touch."""
    joined: list[Span] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        elif low < high:
            joined.append((low, high))
    return tuple(joined)


def without(spans: Spans, removed: Spans) -> Spans:
    """Return the parts of `spans` that lie outside `removed`."""
    left = []
    for start, end in spans:
        low = start
        for cut_low, cut_high in removed:
            left.append((low, min(cut_low, end)))
            low = max(low, cut_high)
        left.append((low, end))
    return union((low, high) for low, high in left if low < high)
