"""Reads the ids of users, items and details, and the keys of rows."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from . import dialect
from .placeholders import NULL_WORDS
from .scalars import to_key
from .table import BadValueError, Column, Table

LONGEST_ID = 255

_EXACT_BELOW, _FLOAT_DIGITS = 2**53, 17
_ROUNDED = re.compile(r"\d(\.\d+)?[Ee]\+\d+|\d{17,}\.0", re.ASCII)
# A column is first searched for these strings as a whole. Most columns contain none of them, and
# then their ids need not be checked one by one.
_SIGNS_OF_ROUNDING = ("E+", "e+", ".0\0")
_SIGNS = (" ", *NULL_WORDS, *_SIGNS_OF_ROUNDING)
_WAS_ROUNDED = (
    "has been rounded by a spreadsheet or a floating-point type, so it may be another's id. "
    "Export the column as text"
)


def read_ids(table: Table, values: Column, field: str) -> Column:
    """Return the ids as trimmed text, with None for each blank id."""
    if set(map(type, values)) == {int} and max(map(abs, values)) < _EXACT_BELOW:
        return list(map(str, values))
    texts = table.convert(values, _exact_id, field, (str,))
    present = list(filter(None, texts))
    joined = "\0".join([*present, ""])
    if "" in texts or any(map(joined.__contains__, _SIGNS)) or not "".join(present).isprintable():
        given, texts = texts, table.convert(texts, _trimmed, field)
        pairs = zip(given, texts, strict=True)
        table.counts.ids_trimmed += sum(1 for old, new in pairs if new and new != old)
        present = list(filter(None, texts))
    if max(map(len, present), default=0) > LONGEST_ID:
        for index, text in enumerate(texts):
            if text and len(text) > LONGEST_ID:
                table.fail(index, field, f"an id may have at most {LONGEST_ID} characters")
    return texts


def read_job_ids(table: Table, values: Column, field: str) -> Column:
    """Read ids as `read_ids` does, and warn where SeaTunnel would send another text."""
    texts = read_ids(table, values, field)
    for value, text in zip(values, texts, strict=True) if texts is not values else ():
        if text and isinstance(value, (float, Decimal)) and str(value) != text:
            dialect.tell(dialect.FRACTIONAL_ID)
        elif text and type(value) is str and value != text:
            dialect.tell(dialect.TRIMMED_ID)
    return texts


def read_verbatim_ids(table: Table, values: Column, field: str) -> Column:
    """Return the ids untrimmed. The keys in existing ledgers were made from untrimmed ids."""
    texts = table.convert(values, to_key, field, (str,))
    return [text if text and not text.isspace() else None for text in texts]


def read_keys(table: Table, values: Column, field: str) -> Column:
    """Return a key column as text. A rounded key is refused, as two rows may share it."""
    if set(map(type, values)) == {int}:
        return list(map(str, values))
    texts = table.convert(values, _exact, field, (str,))
    joined = "\0".join([*filter(None, texts), ""])
    if any(map(joined.__contains__, _SIGNS_OF_ROUNDING)):
        return table.convert(values, _exact, field)
    return texts


def _exact(value: Any) -> str:
    """Return a value as text, and refuse a number that has lost digits by rounding."""
    text = to_key(value)
    if type(value) is str:
        is_rounded = bool(_ROUNDED.fullmatch(text.strip()))
    elif isinstance(value, (float, Decimal)) and abs(int(value)) >= _EXACT_BELOW:
        # A number this large is exact only if it never was a float. That is taken to be so for a
        # Decimal without an exponent, or with more significant digits than a float can hold.
        is_whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
        few_digits = len(text.lstrip("-").rstrip("0")) <= _FLOAT_DIGITS
        is_rounded = isinstance(value, float) or (few_digits and not is_whole)
    else:
        is_rounded = False
    if is_rounded:
        raise BadValueError(_WAS_ROUNDED)
    return text


def _exact_id(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, (bool, dict, list)):
        raise BadValueError("is not text or a number, so it cannot be an id")
    return _exact(value)


def _trimmed(text: str) -> str | None:
    """Strip spaces and invisible characters from an id, and refuse a word such as NULL."""
    trimmed = text.strip().strip("\ufeff\u200b").strip()
    if trimmed in NULL_WORDS:
        raise BadValueError("stands for no value")
    return _exact(trimmed) or None
