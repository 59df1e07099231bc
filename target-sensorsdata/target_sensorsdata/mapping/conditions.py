"""Parses the conditions of the `when` option, and tests rows against them."""

from __future__ import annotations

import fnmatch
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._common.errors import ConfigError, meltano_hint
from .._common.options import BOOLEAN
from ..config.declared import FormatOptions
from ..config.setting_values import Conditions
from .placeholders import is_blank, is_placeholder
from .scalars import to_key, to_number
from .schema import RuledOutError, Schema
from .sources import column
from .table import BadValueError, Column, Table
from .times import TimeConverter

Matcher = Callable[[Table], list[bool]]
_Test = Callable[[Table, Column], list[bool]]

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_GLOB_FLAGS = {"like": re.NOFLAG, "ilike": re.IGNORECASE}
_OPERATORS = ("null", "not", *_COMPARISONS, *_GLOB_FLAGS)
# These look like the operators of other tools, and are refused. Any other word under a column is
# taken for the name of a nested member.
_FOREIGN_OPERATOR = re.compile(
    r"(?i)\W+|\$?(n?eq|ne|[gl]e|n?in|not_?(in|like)|contains|regex|between)"
)


@dataclass(frozen=True)
class Condition:
    """One test of one column."""

    column: str
    operator: str
    operand: Any
    negated: bool = False
    parent: str = ""
    """The enclosing column, if the config wrote the path as nested objects."""


def parse_conditions(when: Conditions, prefix: str = "", parent: str = "") -> list[Condition]:
    """Read `{column: value | [values] | {operator: operand}}`, or a list of those."""
    if isinstance(when, list):
        return [condition for each in when for condition in parse_conditions(each)]
    conditions = []
    for key, test in (when or {}).items():
        # YAML reads a bare `null` key as None.
        name = "null" if key is None else str(key)
        if prefix and name in _OPERATORS:
            conditions.append(replace(_condition(prefix, name, test), parent=parent))
        elif prefix and _FOREIGN_OPERATOR.fullmatch(name):
            raise _unknown_operator(prefix, name)
        else:
            # Meltano splits a dotted key into nested objects.
            path = f"{prefix}.{name}" if prefix else name
            if isinstance(test, dict) and test:
                conditions += parse_conditions(test, path, prefix)
            else:
                conditions.append(Condition(path, "in", _values(path, test), parent=prefix))
    return conditions


def _condition(path: str, name: str, operand: Any) -> Condition:
    if name == "null":
        return Condition(path, "null", None, negated=not _flag(path, operand))
    if name == "not":
        if isinstance(operand, dict) and len(operand) == 1 and operand.keys() <= {*_OPERATORS}:
            inner = _condition(path, *next(iter(operand.items())))
            return replace(inner, negated=not inner.negated)
        return Condition(path, "in", _values(path, operand), negated=True)
    if name in _GLOB_FLAGS:
        globs = "|".join(fnmatch.translate(glob or "") for glob in _values(path, operand))
        return Condition(path, name, re.compile(globs, _GLOB_FLAGS[name]))
    if isinstance(operand, (bool, dict, list)) or is_blank(operand):
        raise ConfigError(f"'when.{path}.{name}' must be a number or a time.")
    return Condition(path, name, operand)


def _unknown_operator(path: str, name: str) -> ConfigError:
    return ConfigError(
        f"'when.{path}' has the unknown operator '{name}'. Use a value, a list of values, or one "
        f"of {', '.join(_OPERATORS)}."
    )


def _flag(name: str, value: Any) -> bool:
    try:
        return bool(BOOLEAN.parse(value))
    except (KeyError, TypeError):
        raise ConfigError(f"'when.{name}.null' must be true or false.") from None


def _values(name: str, test: Any) -> frozenset[str | None]:
    items = test if isinstance(test, list) else [test]
    if test is None or not items or any(isinstance(item, (dict, list)) for item in items):
        raise ConfigError(
            f"'when.{name}' must be a value, a list of values, or one of {', '.join(_OPERATORS)} "
            f"with its operand.{meltano_hint() if test is None else ''}"
        )
    return frozenset(None if item is None else to_key(item) for item in items)


def matcher(when: Conditions, schema: Schema, formats: FormatOptions) -> Matcher:
    """Return a function that marks the rows which meet every condition of a `when`."""
    each = [bind_condition(condition, schema, formats) for condition in parse_conditions(when)]
    return partial(all_of, each)


def all_of(conditions: list[Matcher], table: Table) -> list[bool]:
    """Mark the rows that meet all of these conditions."""
    keep = [True] * len(table)
    for meets in conditions:
        keep = list(map(operator.and_, keep, meets(table)))
    return keep


def bind_condition(condition: Condition, schema: Schema, formats: FormatOptions) -> Matcher:
    """Return a function that marks the rows which meet one condition."""
    name, parent = condition.column, condition.parent
    unknown = _unknown_operator(parent, name.removeprefix(f"{parent}."))
    # A name such as `a.b` is a path into `a`, unless a column has that very name.
    is_nested = parent and name not in schema.properties
    outer = column(parent, schema) if is_nested else None
    try:
        source = column(name, schema)
    except RuledOutError:
        if outer and not schema.locate(parent)[1].kinds & {"object", "array"}:
            raise unknown from None
        raise
    test = _test(condition, formats)

    def meets(table: Table) -> list[bool]:
        if outer and outer.path:
            classes = {type(value) for value in table.opened(outer.path) if not is_blank(value)}
            if classes and not classes & {dict, list}:
                raise unknown
        values = source.read(table)
        by_element = condition.operator != "null" and list in set(map(type, values))
        met = _any_element(test, table, values) if by_element else test(table, values)
        return list(map(operator.not_, met)) if condition.negated else met

    return meets


def _any_element(test: _Test, table: Table, values: Column) -> list[bool]:
    """Apply a test to arrays. A row passes if any of its elements does."""
    pairs = [(n, e) for n, v in enumerate(values) for e in (v if type(v) is list else [v])]
    elements = table.with_rows([], [table.offsets[n] for n, _ in pairs])
    met = test(elements, [element for _, element in pairs])
    rows = {n for (n, _), is_met in zip(pairs, met, strict=True) if is_met}
    return [n in rows for n in range(len(values))]


def _test(condition: Condition, formats: FormatOptions) -> _Test:
    """Return the function that applies a condition's operator to a column."""
    name, operand = condition.column, condition.operand
    if condition.operator == "null":
        return lambda _, values: [value is None or is_placeholder(value) for value in values]
    if condition.operator in _COMPARISONS:
        return _comparison(condition, formats)

    def test(table: Table, values: Column) -> list[bool]:
        texts = table.convert(values, to_key, name, (str,))
        if condition.operator in _GLOB_FLAGS:
            return [text is not None and bool(operand.match(text)) for text in texts]
        if table.equalities:
            table.equalities.see(name, operand, texts, is_negated=condition.negated)
        return list(map(operand.__contains__, texts))

    return test


def _comparison(condition: Condition, formats: FormatOptions) -> _Test:
    """Return a test that compares numbers if the operand is a number, and otherwise times."""
    name, compare = condition.column, _COMPARISONS[condition.operator]
    times = TimeConverter.of(formats)
    try:
        bound, is_time = to_number(str(condition.operand)), False
    except BadValueError:
        own = TimeConverter(formats.timezone, formats.source_timezone or formats.timezone)
        (bound,), is_time = own.millis(Table([], [0], {}), [condition.operand], name), True
    if bound is None:
        raise ConfigError(f"'when.{name}.{condition.operator}' must be a number or a time.")

    def test(table: Table, values: Column) -> list[bool]:
        if is_time:
            values = times.millis(table, values, name)
        else:
            # Floats go through text, as the float 0.1 is slightly more than the decimal 0.1.
            values = [str(value) if type(value) is float else value for value in values]
            values = table.convert(values, to_number, name, (int,))
        return [value is not None and compare(value, bound) for value in values]

    return test
