"""Converts a column of arrays or of separated text to the values of a LIST property."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain
from types import NoneType
from typing import Any

from . import paths
from .placeholders import NULL_WORDS, is_blank
from .scalars import to_text
from .table import BadValueError, Column, Table

LONGEST_ELEMENT = 8192
ColumnConverter = Callable[[Table, Column, str], Column]
_NO_LIST = "is not text or an array"


def list_converter(separators: str) -> ColumnConverter:
    """Return a converter that splits text at any of these characters, and trims the parts."""
    return _converter(partial(_split, re.compile(f"[{separators}]")))


def job_list_converter(separator: str) -> ColumnConverter:
    """Return a converter that splits text as SeaTunnel does."""
    return _converter(partial(_job_split, separator))


def _converter(split: Callable[[str], list[str] | None]) -> ColumnConverter:
    """Return a converter for lists. `split` splits one text."""

    def convert(value: Any) -> list[str] | None:
        if type(value) is list:
            return _elements(value)
        if type(value) is not str:
            raise BadValueError(_NO_LIST)
        return split(value)

    def apply(table: Table, values: Column, field: str) -> Column:
        classes = set(map(type, values)) - {NoneType}
        if classes != {list} or not set(map(type, chain(*filter(None, values)))) <= {str}:
            values = table.convert(values, convert, field)
        if max(map(len, chain(*filter(None, values))), default=0) > LONGEST_ELEMENT:
            return [items and cut_texts(table, items, LONGEST_ELEMENT) for items in values]
        return values

    return apply


def _elements(array: list[Any]) -> list[str]:
    """Return an array's elements as text, without its nulls and placeholders."""
    return [to_text(each) for each in array if type(each) is str or not is_blank(each)]


def _split(separators: re.Pattern[str], text: str) -> list[str] | None:
    """Read a JSON array, or else split the text and trim its parts."""
    if text.lstrip().startswith("["):
        with suppress(*paths.FLAWS):  # "[draft] a" is text
            return _elements(paths.opened(text))
    if text.strip() in NULL_WORDS:
        raise BadValueError(_NO_LIST)
    items = [item for part in separators.split(text) if (item := part.strip())]
    return items if items or text.strip() else None


def _job_split(separator: str, text: str) -> list[str]:
    """Split text as SeaTunnel does: at one character, without trimming or empty parts."""
    return list(filter(None, text.split(separator)))


def cut_texts(table: Table, texts: Column, longest: int) -> Column:
    """Shorten the texts that are too long for the server, and count them in the report."""
    if max(map(len, filter(None, texts)), default=0) <= longest:
        return texts
    table.counts.strings_cut += sum(len(text) > longest for text in filter(None, texts))
    return [text and text[:longest] for text in texts]
