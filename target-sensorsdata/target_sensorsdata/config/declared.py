"""Every setting of the target, declared once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override
from urllib.parse import parse_qs, urlsplit

from .._common.http import RetryPolicy
from .._common.options import (
    ARRAY,
    BOOLEAN,
    NAMES,
    OBJECT,
    SPACED_NAMES,
    TEXT,
    URL,
    Kind,
    Values,
    choice,
    integer,
    option,
    options_of,
    unescaped,
)
from .._common.outcome import Reporting
from .setting_values import (
    Conditions,
    address_of,
    read_conditions,
    read_destination,
    read_instance,
    read_ledger,
    read_pattern,
    read_resend,
)
from .working_time import CALENDAR
from .zones import ZONE

LARGEST_BULK = 1000
OPERATIONS = {
    "events": ("track", "signup", "bind", "unbind"),
    "users": ("set", "set_once", "append", "increment", "delete"),
    "details": ("set", "delete"),
    "items": ("set", "delete"),
}


_CONDITIONS = Kind(("object", "array"), "an object, or a list of objects", read_conditions)


@dataclass(frozen=True, kw_only=True)
class RunOptions(RetryPolicy):
    """Settings for the run as a whole."""

    max_concurrency: int = option(
        integer(1, 256), "The most requests in flight at once, over all mappings.", 8
    )
    ledger: str | None = option(
        Kind(("string",), "a path, a postgresql:// URL, or off", read_ledger),
        "A path, a PostgreSQL URL, or `off`. Default: a SQLite file in the user's state folder.",
        secret=True,
    )
    resend: bool | Sequence[str] = option(
        Kind(("boolean", "array", "string"), "true, false or a list of event names", read_resend),
        "Send what the ledger already holds: `true` for everything, or a list of event names.",
        default=False,
    )
    refresh_days: int = option(
        integer(0, 36_500),
        "Days after which an unchanged profile, item or detail is sent again; 0 sends all.",
        7,
    )
    preflight: bool = option(
        BOOLEAN, "Have `/debug` check each run's first record, and each new name.", default=True
    )
    rejected_path: str = option(
        TEXT, "The file that gets rejected rows, as Singer messages.", "sensorsdata-rejected.jsonl"
    )
    mappings: Sequence[Values] = option(
        ARRAY, "A list of mappings. Mapping options at the top level become their defaults.", ()
    )


@dataclass(frozen=True, kw_only=True)
class PresetOptions:
    """Settings for the shipped mappings."""

    preset: str | None = option(choice("gitlab"), "`gitlab` adds mappings for tap-gitlab-st.")
    preset_login_id: str | None = option(
        TEXT, "A template over a user's row that gives their login id.", template=True
    )
    preset_overrides: Values | None = option(
        OBJECT, "For an event's name or `*`: more `property_fields` and `when`, or null."
    )
    preset_teams: Sequence[Values] = option(
        ARRAY, "Teams, each with a `name`, `people` or `projects`, and `from` and `until`.", ()
    )
    preset_calendar: Values | None = option(
        CALENDAR, "The `country`, `timezone` and `hours` that count as working time."
    )
    preset_incident_labels: Sequence[str] = option(
        SPACED_NAMES, "Labels that make an issue an incident, beside the incident type.", ()
    )
    preset_long_lived_branches: Sequence[str] = option(
        NAMES,
        "Globs of the branches whose merge requests only promote earlier changes.",
        ("main", "master", "develop", "dev", "staging", "production", "release/*"),
    )
    preset_instance: str | None = option(
        Kind(("string",), "a short name of letters, digits, dots and hyphens", read_instance),
        "A name for a second GitLab in the same project. Never set it for one that is loaded.",
    )
    preset_anonymous: bool = option(
        BOOLEAN, "Send no username or name, and no title or source branch.", default=False
    )
    preset_language: str = option(
        choice("en", "zh", english="en", chinese="zh", **{"zh-cn": "zh", "zh_cn": "zh"}),
        "The language of the display names that `--setup` defines: `en` or `zh`.",
        "en",
    )


@dataclass(frozen=True, kw_only=True)
class OperatingOptions(Reporting):
    """Settings for running the command unattended."""

    state_path: str | None = option(
        TEXT, "A file that always holds the latest safe state, for the tap's next run."
    )
    openapi_url: str | None = option(
        URL, "The web address, such as `https://host:8107`, for `--setup` and `--verify`."
    )
    api_key: str | None = option(
        TEXT, "A key for the OpenAPI, for `--setup` and `--verify`.", secret=True
    )


@dataclass(frozen=True)
class Destination:
    """A project on a server, or a file. The URL's scheme and token are not part of it."""

    address: str
    project: str
    is_dry: bool

    @override
    def __str__(self) -> str:
        """Return the text by which the ledger knows this destination."""
        return f"{self.address}/{self.project}" if self.project else self.address


@dataclass(frozen=True, kw_only=True)
class Route:
    """The settings that say where and how records are delivered. Each mapping may have its own."""

    server_url: str | None = option(
        URL, "`https://host:8106/sa?project=x`. Required for `batch` and `debug`.", secret=True
    )
    destination: str | None = option(
        Kind(("string",), "a host with its port, such as old-host:8106", read_destination),
        "The host and port that the ledger knows the server by. Default: those of `server_url`.",
    )
    consumer: str = option(
        choice("batch", "console", "debug", "file"),
        "`batch` posts, `file` appends to a file; `console` and `debug` are dry runs.",
        "batch",
    )
    output_path: str | None = option(TEXT, "The file for the `file` consumer.")
    output_prefix: str | None = option(
        TEXT,
        "Instead of `output_path`: write a file `PREFIX.YYYY-MM-DD` for each day, for LogAgent.",
    )
    bulk_size: int = option(integer(1, LARGEST_BULK), "Records per request, 1 to 1000.", 50)
    max_cache_row_size: int = option(
        integer(0), "The most records held unsent; 0 derives it from `bulk_size`.", 0
    )

    @property
    def is_dry(self) -> bool:
        """Whether this is a dry run, whose records are not stored."""
        return self.consumer in {"console", "debug"}

    @property
    def to(self) -> Destination:
        """The destination at which this route's records are stored."""
        if self.consumer == "file":
            path = Path(self.output_prefix or self.output_path or "").expanduser().resolve()
            return Destination(self.destination or str(path), "", is_dry=False)
        url = self.server_url or ""
        project = parse_qs(urlsplit(url).query).get("project", ["default"])[0]
        return Destination(self.destination or address_of(url), project, self.is_dry)


@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """The settings for writing values and handling bad rows. They also apply to the preset."""

    wire_format: str = option(
        choice("classic", "entity"),
        "`classic` suits every server; `entity` is what SeaTunnel sends.",
        "classic",
    )
    timezone: str = option(ZONE, "The server's zone. DATE values are in it.", "Asia/Shanghai")
    source_timezone: str | None = option(ZONE, "The zone of input times that carry none.")
    local_time_columns: Sequence[str] | None = option(
        SPACED_NAMES, "Columns whose times are in `source_timezone`, whatever offset they end in."
    )
    hard_delete: bool = option(
        BOOLEAN, "A deleted row deletes its profile, item or detail.", default=False
    )
    dialect: str = option(
        choice("singer", "seatunnel"),
        "`seatunnel` reads values as SeaTunnel does. Job files set it.",
        "singer",
    )
    instant_events: Sequence[str] = option(
        NAMES, "Events to send at once, without waiting for a full batch.", ()
    )
    skip_error_record: bool = option(
        BOOLEAN, "Put rows that cannot be mapped in `rejected_path`, and go on.", default=False
    )

    @property
    def is_job(self) -> bool:
        """Whether values are converted as in a SeaTunnel job."""
        return self.dialect == "seatunnel"


@dataclass(frozen=True, kw_only=True)
class MappingOptions:
    """The settings that say how a stream's rows become records."""

    stream: Sequence[str] = option(
        SPACED_NAMES,
        "The streams to read, or `*`. Without it, the input may have only one.",
        (),
        aliases=("plugin_input", "source_table_name"),
    )
    optional_stream: bool = option(BOOLEAN, "The input may lack these streams.", default=False)
    unless_stream: Sequence[str] = option(
        SPACED_NAMES, "Read nothing if the input also has one of these streams.", ()
    )
    for_each: str | None = option(TEXT, "An array column. Each element makes a record.")
    when: Conditions = option(_CONDITIONS, "Conditions that a row must meet to be sent.")
    record_type: str = option(
        choice(
            *OPERATIONS,
            profile="users",
            user="users",
            event="events",
            item="items",
            detail="details",
        ),
        "`events`, `users` (or `profile`), `details` or `items`.",
        "users",
    )
    entity_name: str = option(
        choice("users", "items", user="users", item="items"), "`users` or `items`.", "users"
    )
    schema: str | None = option(TEXT, "The server's table, for details.")
    operation: str | None = option(
        choice(*dict.fromkeys(name for names in OPERATIONS.values() for name in names)),
        "What each record does. Default: `track` for events, else `set`.",
    )
    event_name: str | None = option(
        TEXT, "The event's name, or a template that builds it from the row.", template=True
    )
    display_name: str | None = option(TEXT, "The event's name in SensorsData's pages (`--setup`).")
    event_key: Sequence[str] = option(
        NAMES, "Columns that identify an event whose time or user may be edited later.", ()
    )
    event_source: str | None = option(
        TEXT, "A name that replaces the stream's name in each event's key in the ledger."
    )
    check_event_source: bool = option(
        BOOLEAN,
        "Look out for another database's rows even though `event_source` is set.",
        default=False,
    )
    time_column: str | None = option(TEXT, "The event's time: a column, or `current_time()`.")
    time_format: str | None = option(TEXT, "A Java pattern, or an epoch's unit, for `time_column`.")
    time_precision: str = option(
        choice("milliseconds", "seconds"),
        "With `seconds`, the ledger ignores milliseconds when it looks for repeats.",
        "milliseconds",
    )
    time_free: bool = option(BOOLEAN, "Have the server accept events of any age.", default=False)
    skip_time_out_of_range: bool = option(
        BOOLEAN,
        "Put a row with a time that the server cannot keep in `rejected_path`, once, and go on.",
        default=False,
    )
    distinct_id_column: str | None = option(
        TEXT, "The user's id: a column or a template.", template=True
    )
    distinct_id_by_identities: bool = option(
        BOOLEAN, "Take a blank distinct id from the identities.", default=False
    )
    is_login_id: bool = option(BOOLEAN, "The distinct id is a login id.", default=False)
    original_id_column: str | None = option(TEXT, "The anonymous id, for `signup`.")
    identity_fields: Sequence[Values] = option(ARRAY, "Fields that become identities.", ())
    property_fields: Sequence[Values] = option(ARRAY, "Fields that become properties.", ())
    optional_properties: bool = option(
        BOOLEAN, "Leave out a property whose column the SCHEMA lacks.", default=False
    )
    null_as_profile_unset: bool = option(
        BOOLEAN, "An explicit null removes the profile's property.", default=False
    )
    detail_id_column: str | None = option(TEXT, "The detail's id.")
    item_id_column: str | None = option(TEXT, "The item's id.")
    item_type_column: str | None = option(
        TEXT, "The item's type: a column or a template.", template=True
    )
    parallelism: int | None = option(
        integer(1), "Has no effect. SeaTunnel jobs may set it. Use `max_concurrency` instead."
    )


@dataclass(frozen=True, kw_only=True)
class FieldOptions:
    """An entry of `property_fields` or `identity_fields`."""

    source: str | None = option(TEXT, "A column, or `*` for every column that is not nested.")
    exclude: Sequence[str] = option(SPACED_NAMES, "Names and globs that `*` leaves out.", ())
    value: Any = option(Kind(("string",), "a value", unescaped), "A constant or a template.")
    hours_between: Sequence[str] = option(NAMES, "Two time columns, the earlier first.", ())
    calendar: Values | None = option(CALENDAR, "Makes `hours_between` count working time only.")
    extract: str | None = option(
        Kind(("string",), "a regular expression", read_pattern),
        "A regular expression. Only the text that it, or its first group, matches is sent.",
    )
    define_only: bool = option(
        BOOLEAN, "Never send this property, but have `--setup` define it.", default=False
    )
    display_name: str | None = option(
        TEXT, "The property's name in SensorsData's pages (`--setup`)."
    )
    target: str | None = option(TEXT, "The name to send. Default: `source`.", template=True)
    type: str | None = option(TEXT, "A type, with a pattern for times. Default: the SCHEMA's.")
    when: Conditions = option(_CONDITIONS, "Conditions that a row must meet to get this field.")
    optional: bool | None = option(
        BOOLEAN, "The SCHEMA may lack this field's column. Default: `optional_properties`."
    )


FIELD_OPTIONS = options_of(FieldOptions)
MAPPING_OPTIONS = options_of(Route, FormatOptions, MappingOptions)
JOB_WIDE = (RunOptions, PresetOptions, OperatingOptions)
OPTIONS = options_of(Route, *JOB_WIDE, FormatOptions, MappingOptions)
# In Spark and Flink, the engine keeps the state and reports the job's end.
ENGINE_OPTIONS = {n: o for n, o in OPTIONS.items() if n not in {"state_path", "report_path"}}
