"""Keeps the credentials that GitLab puts in its replies out of the records."""

import re
from collections.abc import Collection
from typing import Any

SECRET_FIELDS = frozenset({"runners_token", "token", "value"})
# The colon tells a field's name from text that only ends in that word, such as an issue's title.
_SECRET_NAMES = (re.compile(rb'token"\s*:'), re.compile(rb'value"\s*:'))
_VARIABLE_MARKS = frozenset({"variable_type", "masked", "environment_scope"})


def may_hold_secret(data: bytes) -> bool:
    """Return whether a reply may need `redact`. This search is much faster than `redact` is."""
    return any(name.search(data) for name in _SECRET_NAMES)


def redact(
    item: Any,
    names: Collection[str] = SECRET_FIELDS,
    *,
    variables: bool = False,
    drop: bool = False,
) -> bool:
    """Set these fields to null at any depth, or `drop` them. Return whether any had a value.

    A field named `value` is a secret only in a CI variable. `variables` says that the objects at
    this level are CI variables, whichever fields they have.
    """
    found = False
    if isinstance(item, list):
        for element in item:
            found |= redact(element, names, variables=variables, drop=drop)
    elif isinstance(item, dict):
        is_variable = variables or not _VARIABLE_MARKS.isdisjoint(item)
        for name in names:
            if item.get(name) is not None and (name != "value" or is_variable):
                found = True
                item[name] = None
                if drop:
                    del item[name]
        for name, value in item.items():
            if isinstance(value, (dict, list)):
                found |= redact(value, names, variables=name == "variables", drop=drop)
    return found
