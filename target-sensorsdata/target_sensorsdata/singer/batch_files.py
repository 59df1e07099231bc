"""Reads the files that a BATCH message lists."""

from __future__ import annotations

__lazy_modules__ = ["fsspec"]

from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import fsspec

from .._common.options import Values
from .lines import InputError, chunks
from .messages import LineDecoder

_PARQUET_ROWS = 2000


def read_batch_file(url: str, encoding: Values) -> Iterator[list[Values]]:
    """Yield the file's rows, some at a time."""
    name = f"the batch file {url}"
    kind, compression = encoding.get("format"), encoding.get("compression")
    if kind not in {"jsonl", "parquet"}:
        raise InputError(f"The format of {name} is '{kind}'. Have the tap write jsonl or parquet.")
    path = url2pathname(urlsplit(url).path) if url.startswith("file:") else url
    gzip = "gzip" if kind == "jsonl" and compression == "gzip" else None
    try:
        with fsspec.open(path, "rb", compression=gzip) as file:
            yield from _parquet(file) if kind == "parquet" else _json_lines(file, name)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"Cannot read {name}: {error}.") from None


def _json_lines(file: IO[bytes], name: str) -> Iterator[list[Values]]:
    decoder = LineDecoder(dict[str, Any], name)
    for chunk in chunks(file.read, name):
        for rows in decoder.decode(chunk):
            if rows and _is_record_message(rows[0]):
                raise InputError(
                    f"The lines of {name} are whole RECORD messages, but a batch file must hold "
                    "bare rows. Have the tap write only each message's 'record', or turn off its "
                    "'batch_config'."
                )
            yield rows


def _is_record_message(row: Values) -> bool:
    return row.get("type") == "RECORD" and "stream" in row and isinstance(row.get("record"), dict)


def _parquet(file: IO[bytes]) -> Iterator[list[Values]]:
    from pyarrow.parquet import ParquetFile  # noqa: PLC0415 - an optional package

    from ..arrow import rows_of  # noqa: PLC0415

    for batch in ParquetFile(file).iter_batches(_PARQUET_ROWS):
        yield from rows_of(batch, _PARQUET_ROWS)
