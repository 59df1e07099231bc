"""Reads the `--state` and `--catalog` files. Unlike singer-sdk, its errors name the file."""

import io
import json
import re
from contextlib import suppress
from typing import IO

from singer_sdk.singerlib import Catalog

from .._common.errors import RunError
from .._common.options import Values
from ..state.damage import StateError, damaged

_FIRST_READ = 1 << 20
_OPENING = re.compile(r"^\ufeff?[ \t]*(?=\{)", re.MULTILINE)
_ENDING = re.compile(r"[ \t\r]*(\n|\Z)(?!\s*[,\]}])")


def read_state(file: IO[bytes]) -> Values:
    """Read a state, which may be wrapped in a STATE message or in Meltano's export."""
    saved = _last_object(file, "state")
    state = saved.get("singer_state") or saved.get("value") or saved
    if not isinstance(state, dict):
        raise damaged("it is not a JSON object")
    return state


def read_catalog(file: IO[bytes]) -> Catalog:
    """Read a catalog as `--discover` prints it."""
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        return Catalog.from_dict({"streams": _last_object(file, "catalog")["streams"]})
    raise RunError("The --catalog file is not a Singer catalog. Make one with --discover.")


def _last_object(file: IO[bytes], what: str) -> Values:
    """Return the last complete JSON object in a file.

    Users append each state to one file, and a crash can leave the last state cut off.
    """
    if not file.seekable():
        file = io.BytesIO(file.read())
    size, wanted = file.seek(0, io.SEEK_END), _FIRST_READ
    while True:
        start = file.seek(max(size - wanted, 0))
        text = file.read().decode(errors="replace")
        if (found := _last_whole(text.partition("\n")[2] if start else text)) is not None:
            return found
        if not start:
            break
        wanted *= 4
    if text.lstrip("\ufeff").strip():
        kind = StateError if what == "state" else RunError
        raise kind(f"The --{what} file holds no whole JSON object. Restore it, or empty it.")
    return {}


def _last_whole(text: str) -> Values | None:
    """Return the last object that starts a line, ends a line, and is not nested in another."""
    decode = json.JSONDecoder().raw_decode
    for opening in reversed(list(_OPENING.finditer(text))):
        with suppress(ValueError, RecursionError):
            value, end = decode(text, opening.end())
            if _ENDING.match(text, end):
                return dict(value)
    return None
