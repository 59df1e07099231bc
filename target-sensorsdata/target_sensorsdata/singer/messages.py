"""Decodes JSON lines. A chunk is decoded at once, or line by line if that fails."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from .._common.errors import TOO_DEEP
from .._common.options import Values
from ..records import Unreadable
from .lines import InputError

_FLAWS = (ValueError, ArithmeticError, RecursionError)


class Message(msgspec.Struct, gc=False):
    """Any Singer message. A STATE's value is not parsed, so it is passed on unchanged."""

    type: str
    stream: str | None = None
    record: Values | None = None
    value: msgspec.Raw = msgspec.Raw()
    schema: Values | None = None
    key_properties: list[str] | str | None = None
    encoding: Values | None = None
    manifest: list[str] | None = None
    rejected_by: str | None = None
    rejected_at: int = 0


class LineDecoder[T]:
    """Reads one file's lines as Messages, or as rows."""

    def __init__(self, kind: type[T], name: str) -> None:
        self._kind, self._name = kind, name
        self._decoder = msgspec.json.Decoder(kind, float_hook=Decimal)
        self._lines = 0

    def decode(self, chunk: bytes) -> Iterator[list[T]]:
        """Yield a chunk's lines as a list. If a line is bad, yield those before it, then raise."""
        first, self._lines = self._lines + 1, self._lines + chunk.count(b"\n")
        try:
            items = self._decoder.decode_lines(chunk)
        except _FLAWS:
            items = []
            for number, line in enumerate(chunk.split(b"\n"), first):
                try:
                    items += self._line(line.removeprefix(b"\xef\xbb\xbf"))
                except _FLAWS as error:
                    yield items
                    raise self._refusal(number, error) from None
        yield items

    def _line(self, line: bytes) -> list[T]:
        with suppress(*_FLAWS):
            return self._decoder.decode_lines(line)
        # Python's parser accepts NaN and lone surrogates. Such a value then fails only its own row,
        # and not the whole input.
        text = line.decode(errors="surrogateescape")
        item = json.loads(
            text,
            parse_constant=lambda word: Unreadable(word, f"{word}, which is not a number"),
            parse_float=_number(Decimal),
            parse_int=_number(int),
        )
        item = _marked(item)
        if self._kind is Message and isinstance(item, dict) and "value" in item:
            item["value"] = msgspec.Raw(json.dumps(json.loads(text)["value"]))
        return [msgspec.convert(item, self._kind)]

    def _refusal(self, number: int, error: Exception) -> InputError:
        # The line stays out of the message, as it holds user data.
        if isinstance(error, RecursionError):
            why = TOO_DEEP
        elif isinstance(error, msgspec.ValidationError):
            why = f"is not a Singer message ({error})"
        elif number > self._lines:
            why = "is cut off, so its writer has stopped early. Run again from the last state"
        else:
            why = "is not JSON. Check that the tap prints only UTF-8 Singer messages to stdout"
        return InputError(f"Line {number} of {self._name} {why}.")


def _number(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap a parser of numbers, so that a number that is too large becomes `Unreadable`."""

    def read(text: str) -> Any:
        with suppress(ValueError, ArithmeticError):
            return parse(text)
        return Unreadable(text, "a number too large to read")

    return read


def _marked(item: Any) -> Any:
    """Return a copy in which each text that has no UTF-8 form is replaced by `Unreadable`."""
    if isinstance(item, dict):
        return {k.encode(errors="backslashreplace").decode(): _marked(v) for k, v in item.items()}
    if isinstance(item, list):
        return list(map(_marked, item))
    if isinstance(item, str):
        try:
            item.encode()
        except UnicodeEncodeError:
            return Unreadable(json.dumps(item), "text with a lone surrogate or invalid UTF-8")
    return item
