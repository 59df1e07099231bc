"""Decodes a page of a list into rows that have only the fields which some handler wants."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from .._common.http import Reply
from .resource import Resource


class RowDecoder:
    """Decodes the rows of a reply, and parses no more of them than the handlers require.

    The fields in `needs` are parsed, because a handler looks at them. The fields in `passes` are
    only written out, so their nested values stay as raw JSON.
    """

    def __init__(self, resource: Resource, needs: Iterable[str], passes: Mapping[str, Any]) -> None:
        self._reshape = resource.reshape
        parsed = [*resource.identity, *resource.needs, *needs]
        parsed += [resource.replication_key] if resource.replication_key else []
        parsed += [f"{resource.scope}_id"] if resource.tree_params else []
        loose = dict.fromkeys(passes, msgspec.Raw) | dict.fromkeys(parsed, Any)
        typed = loose | {k: kind | None for k, kind in passes.items() if kind is not msgspec.Raw}
        self.fields, self._only_written = tuple(loose), passes.keys() - set(parsed)
        self._typed, self._loose = _decoder(typed, is_typed=True), _decoder(loose, is_typed=False)

    def parse(self, reply: Reply) -> list[Any]:
        """Return the reply's rows as structs."""
        body = self._reshape(reply.content) if self._reshape else reply.content
        # Unparsed fields are written as they came, so they must be valid text on one line.
        if not body.isascii():
            body.decode()
        if b"\n" in body:
            body = body.translate(None, b"\r\n")
        try:
            rows = self._typed.decode(body)
        except msgspec.ValidationError:  # the writer converts values of an unexpected type
            rows = self._loose.decode(body)
        return rows if isinstance(rows, list) else [rows]

    def drop_written_fields(self, rows: Sequence[Any]) -> None:
        """Drop the fields that are already written, as raw JSON keeps its whole reply in memory."""
        for row in rows:
            for name in self._only_written:
                setattr(row, name, msgspec.UNSET)


def _decoder(types: Mapping[str, Any], *, is_typed: bool) -> msgspec.json.Decoder[Any]:
    fields = [(*each, msgspec.UNSET) for each in types.items()]
    row: Any = msgspec.defstruct("Row", fields, namespace={"is_typed": is_typed}, gc=False)
    return msgspec.json.Decoder(list[row] | row)
