"""Turns a preset and its settings into mappings that a user could have written by hand."""

from __future__ import annotations

__lazy_modules__ = ["yaml"]

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import yaml

from .._common.errors import ConfigError, suggest, within
from .._common.options import Values, build, clean, options_of
from .declared import MAPPING_OPTIONS, PresetOptions
from .preset_settings import fit_mappings, for_instance
from .spec import COLUMN_REFERENCE

_EVERY_EVENT = "*"
_OTHER_NAMES = {"users": "profile_set", "items": "item_set"}
_OVERRIDABLE = {name: MAPPING_OPTIONS[name] for name in ("property_fields", "when")}


@dataclass(frozen=True)
class Preset:
    """A preset's mappings, each with its name for messages, and its advice on missing streams."""

    mappings: Sequence[tuple[str, Values]] = ()
    hints: Sequence[Values] = ()

    @classmethod
    def of(cls, values: Values) -> Preset:
        """Return the preset that a cleaned config asks for, which is empty without `preset`."""
        options = build(PresetOptions, values)
        if not options.preset:
            if given := sorted(values.keys() & options_of(PresetOptions).keys()):
                raise ConfigError(f"'{given[0]}' needs 'preset'. Set that to gitlab.")
            return cls()
        shipped = _load(options.preset)
        fitted = fit_mappings(shipped, options)
        with within("'preset_overrides'"):
            mappings = list(_overridden(fitted, options.preset_overrides or {}))
        if login_id := options.preset_login_id:
            if options.preset_anonymous:
                raise ConfigError(
                    "'preset_login_id' would tell who each person is, which 'preset_anonymous' "
                    "is meant to prevent. Remove one of the two."
                )
            mappings += [
                ("'preset_login_id'", for_instance(each, options) | _login(login_id))
                for each in shipped["sign_ups"]
            ]
        return cls(mappings, shipped["hints"])

    def advice(self, streams: set[str]) -> list[str]:
        """Return the hints for a user whose tap sent these streams and no others."""
        return [
            hint["say"]
            for hint in self.hints
            if hint["with"] in streams and streams.isdisjoint(hint["without"])
        ]


def _load(preset: str) -> Values:
    """Read a preset's files, and flatten each mapping's nested lists of fields."""
    # PyYAML's loader in C takes a tenth of the time of its loader in Python.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    shipped: Values = {}
    for name in (f"preset_{preset}.yml", f"preset_{preset}_names.yml"):
        shipped |= yaml.load((resources.files(__package__) / name).read_bytes(), loader)  # noqa: S506
    for mapping in shipped["mappings"]:
        mapping["property_fields"] = list(_flat(mapping["property_fields"]))
    return shipped


def _flat(fields: list[Any]) -> Iterator[Values]:
    """Flatten nested lists. The preset's file nests them because YAML cannot join lists."""
    for each in fields:
        yield from _flat(each) if isinstance(each, list) else [each]


def _overridden(mappings: list[Values], overrides: Values) -> Iterator[tuple[str, Values]]:
    """Apply `preset_overrides`. Yields each mapping that is kept, with its name for messages."""
    names = [each.get("event_name") or _OTHER_NAMES[each["record_type"]] for each in mappings]
    for name in overrides.keys() - {*names, _EVERY_EVENT}:
        raise ConfigError(f"The preset sends no '{name}'.{suggest(name, names)}")
    changes = {}
    for name, given in overrides.items():
        with within(f"'{name}'"):
            changes[name] = None if given is None or given is False else clean(given, _OVERRIDABLE)
    for name, mapping in zip(names, mappings, strict=True):
        keys = [_EVERY_EVENT, name] if "event_name" in mapping else [name]
        found = [changes[key] for key in keys if key in changes]
        if found and found[-1] is None:
            continue
        made = dict(mapping)
        for change in filter(None, found):
            # The preset's own fields are optional, because the tap may deselect their columns. A
            # field that the user adds is required, so that a typo is noticed.
            more = [_required(field) for field in change.get("property_fields", ())]
            made["property_fields"] = [*made["property_fields"], *more]
            if "when" in change:
                made["when"] = list(_flat([made.get("when", []), change["when"]]))
        yield f"'preset_overrides' of {name}" if any(found) else f"the preset's {name}", made


def _required(field: Any) -> Any:
    field = {"source": field} if isinstance(field, str) else field
    return {"optional": False, **field} if isinstance(field, dict) else field


def _login(text: str) -> Values:
    """Return the options of the sign-up mapping that links each user to `preset_login_id`.

    A user is not linked if any column that the setting names is empty.
    """
    columns = [(a or b).strip() for a, b in COLUMN_REFERENCE.findall(text)] or [text]
    if all(column.startswith("'") for column in columns):
        raise ConfigError("'preset_login_id' must name a column, such as {{username}}.")
    when = {column: {"null": False, "not": ""} for column in columns}
    return {"distinct_id_column": text, "when": when}
