"""Turns the Gitlab and Http sources of a SeaTunnel job into the tap's config."""

import json
import re
from contextlib import suppress
from typing import Any

from .._common import hocon
from .._common.errors import ConfigError, suggest
from .._common.logs import logger
from .._common.options import Values
from .declared import ENDPOINT_OPTIONS, PAGING_OPTIONS

_NAMES = {name for main, each in ENDPOINT_OPTIONS.items() for name in (main, *each.aliases)}
# SeaTunnel's example jobs set these options, though its HTTP source ignores them and detects each
# date's format.
_DATE_FORMATS = {"date_format", "datetime_format", "time_format"}
# These describe the table to SeaTunnel's sinks, and change no row.
_SCHEMA_NOTES = ("table", "schema_first", "comment", "constraintKeys", "partition_keys")


def config_from_job(text: str) -> Values:
    """Return a config with an endpoint for each source.

    As in SeaTunnel, an endpoint reads only one page unless the job has paging options.
    """
    endpoints = []
    for plugin, block in hocon.named_blocks(text, "source", ("Gitlab", "Http")):
        nested = block.get("pageing")
        paging = block | (nested if isinstance(nested, dict) else {})
        fields = [paging.get("page_field", "page"), paging.get("cursor_field", "")]
        source = _known(hocon.expand(block, keep_names=fields), _NAMES)
        if isinstance(nested, dict):
            source["pageing"] = _known(source["pageing"], set(PAGING_OPTIONS))
        if "plugin_output" in source:
            source.pop("result_table_name", None)
        if isinstance(source.get("schema"), dict):
            source = _simplify_schema(source["schema"]) | source
        if isinstance(source.get("body"), str):
            source["body"] = _json_body(source["body"])
        anonymous = {"anonymous": True} if plugin == "Http" else {}
        endpoints.append({"follow_next_page": False, **anonymous, **source})
    return {"endpoints": endpoints}


def _json_body(body: str) -> Any:
    """Parse a request body as SeaTunnel does, which accepts HOCON and sends it as JSON.

    SeaTunnel's example jobs write `body="{"id":1}"`, which arrives here as `{id:1}`.
    """
    with suppress(ValueError):
        json.loads(body)
        return body
    # A body with a placeholder is valid only once the page number is in it.
    if body.lstrip().startswith("{") and not re.search(r"\$\{|\{\{", body):
        with suppress(ConfigError):
            return hocon.parse(body)
    return body


def _known(block: Values, names: set[str]) -> Values:
    """Drop unknown options, as SeaTunnel does. Likely typos are kept, and refused later."""
    unknown = [name for name in block if name.partition(".")[0] not in names]
    ignored = [name for name in unknown if name in _DATE_FORMATS or not suggest(name, names)]
    for name in ignored:
        logger.warning("The job's '%s' has no effect in this tap.", name)
    return {name: value for name, value in block.items() if name not in ignored}


def _simplify_schema(schema: Values) -> Values:
    """Reduce a job's `schema` to its `fields`, and return its primary key as a setting."""
    for name in _SCHEMA_NOTES:
        schema.pop(name, None)
    try:
        if "columns" in schema:
            schema["fields"] = {each["name"]: each["type"] for each in schema.pop("columns")}
        keys: Any = schema.pop("primaryKey", None)
        return {"primary_keys": keys["columnNames"]} if keys else {}
    except KeyError, TypeError:
        raise ConfigError(
            "'schema' needs a name and a type in each of 'columns', and 'columnNames' in "
            "'primaryKey'."
        ) from None
