"""Recognises placeholders: values such as NULL or 0000-00-00 that stand for no value."""

from __future__ import annotations

import re
from datetime import MAXYEAR, MINYEAR, date
from decimal import Decimal
from typing import Any

from ..records import Unreadable

NULL_WORDS = {"NULL", "null", "\\N"}
_NO_DATES = ("0000-00-00", "0000/00/00", "0001-01-01", "9999-12-31", "9999/12/31")
# These are placeholders only in a column that is not text. As text, "Nan" may be a name.
_UNLESS_TEXT = re.compile(r"(?i)null|nat|[+-]?(nan|inf|infinity)|0{8}|0{14}|0+年0+月0+日")
_NOT_FINITE = {"NaN", "Infinity", "-Infinity"}


def is_placeholder(value: Any) -> bool:
    """Whether this stands for no value, whatever the column's type.

    A STRING property is the exception: it sends such text unchanged.
    """
    if type(value) is str:
        return value in NULL_WORDS or value.startswith(_NO_DATES)
    if isinstance(value, (float, Decimal)):
        return not Decimal(value).is_finite()
    if isinstance(value, date):
        return value.year in {MINYEAR, MAXYEAR}
    return isinstance(value, Unreadable) and value.text in _NOT_FINITE


def is_typed_placeholder(value: Any) -> bool:
    """Whether a value that could not be converted to its type is a placeholder."""
    if type(value) is str:
        return is_placeholder(value.strip()) or bool(_UNLESS_TEXT.fullmatch(value.strip()))
    return is_placeholder(value)


def is_blank(value: Any) -> bool:
    """Whether this is null, empty text or a placeholder."""
    return value is None or is_placeholder(value) or value == ""


def is_extreme_date(value: Any) -> bool:
    """Whether this is a date such as 0000-00-00 or 9999-12-31, at either end of the calendar."""
    if isinstance(value, date):
        return value.year in {MINYEAR, MAXYEAR}
    return type(value) is str and value.startswith(("0000-", "0001-", "9999-", *_NO_DATES))
