"""Declares settings as dataclass fields, and converts the values that users give for them."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from . import secrets
from .errors import ConfigError, meltano_hint, suggest, within

Values = dict[str, Any]

BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}


@dataclass(frozen=True)
class Kind:
    """A type of setting, such as a URL or a whole number.

    `parse` converts a value, and raises ValueError, TypeError or KeyError if it is wrong.
    `expected` then completes the message "'name' must be ...".
    """

    json_types: tuple[str, ...]
    expected: str
    parse: Callable[[Any], Any]


@dataclass(frozen=True)
class Option:
    """The declaration of one setting: its type, its help text, its default and its other names."""

    kind: Kind
    help: str
    default: Any = None
    secret: bool = False
    aliases: tuple[str, ...] = ()
    template: bool = False
    """Whether the value may hold `${name}`. If it is empty, Meltano has then replaced that."""


def as_text(value: Any) -> str:
    """Read a scalar as text, with booleans spelt as in JSON."""
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str | int | float | Decimal | date | os.PathLike):
        raise TypeError
    text = str(value)
    # Encoding raises ValueError for broken text that has a lone surrogate.
    text.encode()
    return text


def unescaped(value: Any) -> Any:
    r"""Replace `\$` with `$` at any depth, so that one config works with and without Meltano."""
    if isinstance(value, str):
        return value.replace("\\$", "$")
    if isinstance(value, dict):
        return {key: unescaped(item) for key, item in value.items()}
    return [unescaped(item) for item in value] if isinstance(value, list) else value


def _container(wanted: type) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        parsed = json.loads(value) if isinstance(value, str) else value
        if not isinstance(parsed, wanted):
            raise TypeError
        return parsed

    return parse


def _names(value: Any) -> list[str]:
    if isinstance(value, str):
        listed = value.lstrip().startswith("[")
        value = json.loads(value) if listed else value.replace(",", " ").split()
    items = value if isinstance(value, list | tuple) else [value]
    if None in items or "" in items:
        raise ConfigError(f"The list has an empty name.{meltano_hint()}")
    return [unescaped(as_text(item)).strip() for item in items]


def _spaced_names(value: Any) -> list[str]:
    """Read a list of names that may hold spaces, as labels do. Text is split only at commas."""
    plain = isinstance(value, str) and not value.lstrip().startswith("[")
    return list(_names([name for name in value.split(",") if name.strip()] if plain else value))


def _url(value: Any) -> str:
    url = as_text(value).strip()
    secrets.hide_in_url(url)
    parts = urlsplit(url)
    if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
        raise ValueError
    if not url.isprintable():
        raise ValueError
    return str(unescaped(url))


def integer(low: int, high: int = 2**63 - 1) -> Kind:
    """Return the Kind for a whole number from `low` to `high`, which may be given as text."""

    def parse(value: Any) -> int:
        number = int(as_text(value).strip().removesuffix(".0"))
        if not low <= number <= high:
            raise ValueError
        return number

    bounds = f"{low} or more" if high == 2**63 - 1 else f"from {low} to {high}"
    return Kind(("integer",), f"a whole number, {bounds}", parse)


def choice(*names: str, **synonyms: str) -> Kind:
    """Return the Kind for one of these names or their synonyms, in any letter case."""
    table = {name.lower(): name for name in names} | synonyms
    return Kind(
        ("string",), f"one of {', '.join(names)}", lambda v: table[as_text(v).strip().lower()]
    )


TEXT = Kind(("string",), "text", lambda value: unescaped(as_text(value)).strip())
BOOLEAN = Kind(
    ("boolean",), "true or false", lambda value: BOOLEAN_WORDS[as_text(value).strip().lower()]
)
OBJECT = Kind(("object",), "an object", lambda value: unescaped(_container(dict)(value)))
ARRAY = Kind(("array",), "a list", _container(list))
NAMES = Kind(("array", "string"), "a list of names, or names split by commas", _names)
SPACED_NAMES = Kind(NAMES.json_types, NAMES.expected, _spaced_names)
URL = Kind(("string",), "a URL that starts with http:// or https://", _url)


def option(kind: Kind, help: str, default: Any = None, **more: Any) -> Any:  # noqa: A002
    """Declare a dataclass field as a setting."""
    declared = Option(kind, help, default, **more)
    return dataclasses.field(
        default=default, repr=not declared.secret, metadata={"option": declared}
    )


def options_of(*classes: Any) -> dict[str, Option]:
    """Return the settings that these dataclasses declare, by name."""
    fields = (field for cls in classes for field in dataclasses.fields(cls))
    return {field.name: field.metadata["option"] for field in fields if field.metadata}


def options_from_schema(schema: Values) -> dict[str, Option]:
    """Declare singer-sdk's own settings from their JSON Schema, so that `clean` checks them.

    singer-sdk's validator would print a wrong value, which may be a secret.
    """
    kinds = {
        "object": Kind(("object",), OBJECT.expected, _container(dict)),
        "string": Kind(("string",), TEXT.expected, as_text),
        "boolean": BOOLEAN,
        "integer": integer(0),
    }
    return {
        name: Option(kinds[entry["type"][0]], entry.get("description", ""))
        for name, entry in schema["properties"].items()
    }


def clean(raw: Any, options: Mapping[str, Option]) -> Values:
    """Check and convert the given settings, and return them under their main names."""
    if not isinstance(raw, Mapping):
        raise ConfigError("Expected an object of settings.")
    main = {alias: name for name, found in options.items() for alias in (name, *found.aliases)}
    values: Values = {}
    for given, value in _nested(raw).items():
        if given not in main:
            raise ConfigError(f"Unknown setting '{given}'.{suggest(given, main)}")
        name = main[given]
        if value == "" and options[name].template:
            raise ConfigError(f"'{given}' is empty.{meltano_hint()}")
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        parsed = _parse(given, value, options[name])
        # The other kinds of secret setting register their values for masking in `parse`.
        if options[name].secret and options[name].kind is TEXT:
            secrets.hide(parsed)
        if values.setdefault(name, parsed) != parsed:
            raise ConfigError(f"'{given}' is another name for '{name}'. Give only one.")
    return values


def _nested(raw: Mapping[str, Any]) -> Values:
    """Turn a dotted key such as `schema.fields`, which SeaTunnel allows, into a nested object."""
    values = dict(raw)
    for key in raw:
        outer, dot, inner = key.partition(".")
        if dot and isinstance(values.get(outer, {}), dict):
            values[outer] = {**values.get(outer, {}), inner: values.pop(key)}
    return values


def _parse(name: str, value: Any, declared: Option) -> Any:
    with suppress(ValueError, TypeError, KeyError), within(f"'{name}'"):
        return declared.kind.parse(value)
    # The message does not show the value, which may be a secret given under the wrong name.
    raise ConfigError(f"'{name}' must be {declared.kind.expected}.")


def build[T](cls: type[T], values: Values) -> T:
    """Make a settings dataclass from the cleaned values that belong to it."""
    return cls(**{name: values[name] for name in options_of(cls) if name in values})


def json_schema(options: Mapping[str, Option]) -> Values:
    """Return the JSON Schema of these settings, which `--about` and Meltano use."""
    properties = {}
    for name, declared in options.items():
        entry: Values = {"type": [*declared.kind.json_types, "null"]}
        if "array" in declared.kind.json_types:
            entry["items"] = {
                "type": ["string"] if "string" in entry["type"] else ["object", "string"]
            }
        if declared.secret:
            entry |= {"secret": True, "writeOnly": True}
        value = list(declared.default) if isinstance(declared.default, tuple) else declared.default
        default = {} if value in (None, []) else {"default": value}
        properties[name] = {**entry, **default, "description": declared.help}
        for alias in declared.aliases:
            properties[alias] = {**entry, "description": f"Another name for `{name}`."}
    return {"type": "object", "properties": properties}
