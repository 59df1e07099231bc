"""Property tests. They are seeded and quick; see conftest.py for a fuzzing run."""

import contextlib
import io
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tap_gitlab_st.endpoints import types as tap_types
from tap_gitlab_st.instants import union, without
from tap_gitlab_st.kit.errors import ConfigError as TapConfigError
from tap_gitlab_st.tap import TapGitLab
from target_sensorsdata.kit.errors import ConfigError
from target_sensorsdata.kit.options import clean
from target_sensorsdata.mapping import sources
from target_sensorsdata.mapping.happenings import Destination
from target_sensorsdata.mapping.mapper import Mapper, Namespaces
from target_sensorsdata.mapping.recipe import Recipe
from target_sensorsdata.mapping.schema import Schema
from target_sensorsdata.mapping.table import BadValueError, Table, Unreadable
from target_sensorsdata.mapping.times import Clock
from target_sensorsdata.options import MAPPING_OPTIONS, OPERATIONS

from .sandbox import TOKEN, GitLab
from .sandbox.sensors import Checker
from .sandbox.world import DAY, HOUR

TYPES = [
    "BOOLEAN",
    "INT",
    "BIGINT",
    "FLOAT",
    "NUMBER",
    "DECIMAL",
    "STRING",
    "DATE",
    "TIMESTAMP",
    "LIST",
    "LIST_COMMA",
]
ZONES = ["UTC", "Asia/Shanghai", "America/New_York", "Europe/London", "Australia/Lord_Howe"]


def pieces(*parts):
    """Text that is mostly made of a parser's own tokens."""
    return st.lists(st.sampled_from(parts) | st.text(max_size=2), max_size=12).map("".join)


def one(convert, value):
    """Convert one value. Its neighbours in a column must make no difference."""
    table = Table([], [0, 1], {})
    (alone,) = convert(table, [value], "f")
    assert convert(Table([], [0, 1], {}), [value, 1711423872], "f")[0] == alone
    if table.failures:
        raise BadValueError(table.failures[0])
    return alone


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.decimals(),
    st.text(max_size=12),
    st.datetimes().map(str),
    pieces(
        "2024",
        "-",
        "03",
        "T",
        ":",
        "Z",
        "+08",
        ".",
        "1e",
        "9",
        " ",
        "\n",
        "[",
        "]",
        ",",
        "0001",
        "9999",
    ),
    st.sampled_from(
        ["u1", "Buy", "2024-03-26T03:31:12Z", 1711423872, "x" * 9000, Unreadable("NaN", "NaN")]
    ),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=4,
)
columns = st.sampled_from(["a", "b", "a.a", "a|b", "user", "at"])
fields = st.lists(st.tuples(columns, st.sampled_from(TYPES)), max_size=3)


FOUND_BY_FUZZING = {"distinct_id_column": "x{{a}}"}


@st.composite
def mappings(draw):
    kind = draw(st.sampled_from(list(OPERATIONS)))
    who = st.sampled_from(["user", "user", "a", "x{{b}}"])
    targets = draw(st.permutations(["p", "q", "r", "$project", "$is_login_id"]))
    keys = draw(
        st.lists(
            st.sampled_from(["$identity_login_id", "$identity_email", "distinct_id"]), unique=True
        )
    )
    flags = ("time_free", "is_login_id", "null_as_profile_unset", "distinct_id_by_identities")
    return {
        "record_type": kind,
        "operation": draw(st.sampled_from(OPERATIONS[kind])),
        "wire_format": draw(st.sampled_from(["classic", "entity"])),
        "source_timezone": draw(st.sampled_from([None, *ZONES])),
        "schema": "things",
        "event_name": draw(st.sampled_from(["Buy", "${a}", "e_{{b}}"])),
        "time_column": draw(st.sampled_from(["at", "a", "current_time()"])),
        "when": draw(st.sampled_from([None, {"a": {"null": False}}, {"b": {"not": 1}}])),
        "identity_fields": [{"source": draw(columns), "target": key} for key in keys],
        "property_fields": [
            {"source": source, "target": target, "type": type_}
            for (source, type_), target in zip(draw(fields), targets, strict=False)
        ],
        **{
            f"{name}_column": draw(who)
            for name in ("distinct_id", "original_id", "detail_id", "item_id", "item_type")
        },
        **{flag: draw(st.booleans()) for flag in flags},
    }


@given(
    mappings(),
    st.lists(
        st.fixed_dictionaries({}, optional={"a": values, "b": values}), min_size=1, max_size=4
    ),
)
@example(FOUND_BY_FUZZING, [{"a": Decimal("sNaN")}, {"a": [Decimal("Infinity")]}])
def test_any_rows_give_records_that_the_server_accepts_or_rejections(mapping, rows):
    to = Destination("host", "default", is_dry=False)
    try:
        recipe = Recipe.parse(clean(mapping, MAPPING_OPTIONS))
        mapper = Mapper(
            recipe, stream="s", schema=Schema({}), keys=["id"], to=to, namespaces=Namespaces()
        )
    except ConfigError:
        return
    full = [
        {"id": n, "user": "u1", "at": "2024-03-26T03:31:12Z"} | row for n, row in enumerate(rows)
    ]
    table = Table(full, list(range(len(rows))), {})
    chosen = mapper.select(table)
    parcels = mapper.parcels(chosen) if chosen else []
    assert {parcel[0] for parcel in parcels} == set(chosen.positions)
    checker = Checker()
    for position, text, *_ in parcels:
        if position not in table.failures:
            assert checker.problem(json.loads(text, parse_float=Decimal)) is None, text


@given(
    st.integers(315_532_800_000, 4_000_000_000_000), st.sampled_from(ZONES), st.sampled_from(ZONES)
)
@example(1730611800_000, "UTC", "America/New_York")
def test_times_round_trip_across_zones(millis, server, source):
    instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    local = instant.astimezone(ZoneInfo(source))
    clock = Clock(server, source)
    wall = f"{instant.astimezone(ZoneInfo(server)):%Y-%m-%d %H:%M:%S}.{millis % 1000:03}"
    for spelling in (local.isoformat(), millis, str(millis * 1000), Decimal(millis) / 1000):
        assert (one(clock.millis, spelling), one(clock.wall_clock, spelling)) == (millis, wall)
    naive = f"{local:%Y/%m/%d %H:%M:%S.%f}"
    if local.utcoffset() == local.replace(fold=1 - local.fold).utcoffset():
        assert one(clock.millis, naive) == millis
        assert one(Clock(server, source, "yyyy/MM/dd HH:mm:ss.SSSSSS").wall_clock, naive) == wall
    else:
        with pytest.raises(BadValueError, match="twice"):
            one(clock.millis, naive)


PATTERN_PARTS = [
    "yyyy",
    "yy",
    "MM",
    "MMM",
    "dd",
    "d",
    "HH",
    "hh",
    "mm",
    "ss",
    "SSS",
    "a",
    "XXX",
    "E",
    "'",
    "[",
    "]",
    "/",
    " ",
]


@given(
    st.sampled_from(["", "yyyyMMdd", "d MMM yy"]),
    pieces(*PATTERN_PARTS),
    pieces("2024", "20240326", "3 Mar 24", "03", "13", "00", "99", "pm", "+08", "Z", "/", " "),
)
def test_time_patterns_give_a_time_or_a_clear_error(start, rest, text):
    with contextlib.suppress(ConfigError, BadValueError):
        clock = Clock("UTC", "Europe/London", start + rest)
        assert isinstance(one(clock.millis, text), int | None)
        assert len(one(clock.wall_clock, text) or "x" * 23) == 23


@given(pieces("${", "}", "{{", "}}", "a", "a.b", "|", "'", "%s", "%", " "), values)
def test_templates_give_text_or_a_clear_error(text, value):
    with contextlib.suppress(ConfigError):
        source = sources.constant_or_template(text, Schema({}))
        (result,) = source.read(Table([{"a": value}], [0], {}))
        assert sources.is_template(text) or result == text


@given(
    pieces(
        "array<",
        "map<",
        ">",
        ",",
        "decimal(",
        ")",
        "9",
        "int",
        "string",
        "date",
        "time",
        "bytes",
        " ",
    ),
    values,
)
def test_schema_types_convert_or_name_the_field(written, value):
    if "Unreadable" in repr(value):
        return
    with contextlib.suppress(TapConfigError, tap_types.MisfitError):
        assert tap_types.parse_type({"f": written}, "").convert({"f": value}).keys() == {"f"}


spans = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)


@given(spans, spans)
def test_span_arithmetic_matches_sets(some, others):
    def points(pairs):
        return {point for low, high in pairs for point in range(low, high)}

    assert points(union(some)) == points(some)
    assert points(without(union(some), union(others))) == points(some) - points(others)


@settings(max_examples=max(settings().max_examples // 12, 1))
@given(
    st.integers(0, 1200), st.integers(1, 400), st.integers(0, 6), st.integers(1, 8), st.integers()
)
def test_paging_misses_nothing_under_any_schedule_of_edits(
    count, distinct_times, pace, threads, seed
):
    dice = random.Random(seed)
    with GitLab() as gitlab, pytest.MonkeyPatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        world = gitlab.world
        shop = world.project("shop", world.group("acme"))
        start = world.now() - 2 * DAY
        for _ in range(count):
            world.add(
                "pipelines",
                shop,
                start + dice.randrange(distinct_times) * dice.choice([1, 700, 10**6]),
            )
        rows = world.lists["pipelines", shop]

        def meddle(_):
            for row in dice.sample(rows, min(pace, len(rows))):
                dice.choice([world.edit, world.delete])(row)

        def run(state):
            config = {
                "api_url": gitlab.url,
                "access_token": TOKEN,
                "groups": "acme",
                "streams": "pipelines",
                "max_concurrency": threads,
            }
            with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
                TapGitLab(config=config, state=state).sync_all()
            messages = [json.loads(line) for line in out.buffer.getvalue().splitlines()]
            seen = {
                (m["record"]["id"], m["record"]["updated_at"]) for m in messages if "record" in m
            }
            return seen, messages[-1].get("value")

        gitlab.after_request = meddle
        first, state = run(None)
        assert {row["id"] for row in rows} <= {number for number, _ in first}
        gitlab.after_request = None
        world.wait(HOUR)
        assert {(row["id"], row["updated_at"]) for row in rows} <= first | run(state)[0]
