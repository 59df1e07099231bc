"""SeaTunnel job files, and the uses that SeaTunnel's pages show, as jobs and as JSON."""

import json
import time

import pytest
from pyhocon import ConfigFactory

from .commands import record, schema, singer
from .sandbox import TOKEN

LOGIN = "$identity_login_id"


@pytest.fixture(params=["job", "json"])
def written(request, work):
    """One block's options, as a job file or as a JSON config."""

    def write(section, plugin, options):
        if request.param == "json":
            return ConfigFactory.parse_string(options).as_plain_ordered_dict()
        other = "sink { Console {} }" if section == "source" else ""
        return work.file(
            f"env {{ parallelism = 2 }}\n{section} {{ {plugin} {{\n{options}\n}} }}\n{other}",
            ".conf",
        )

    write.is_job = request.param == "job"
    return write


@pytest.fixture
def source(work, written, gitlab, world, acme):
    for number in range(130):
        world.project(f"p{number}", acme)
    head = f'url = "{gitlab.url}/api/v4/projects"\naccess_token = "{TOKEN}"\nmethod = GET\nformat = json\n'
    return lambda options: work.tap(written("source", "Gitlab", head + options)).ok()


@pytest.fixture
def sink(work, written, sensors):
    """Returns the records, with the user lifted out of the properties of the entity format."""

    def run(options, *rows):
        config = written("sink", "SensorsData", f'server_url = "{sensors.server_url}"\n{options}')
        log = (
            work.target(config, singer(schema(keys=()), *(record(**row) for row in rows))).ok().log
        )
        printed = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
        return [each | each["properties"] for each in sensors.records + printed]

    return run


def test_source_with_a_schema_and_no_paging(source, written):
    result = source("schema { fields { id = int, path = string, description = string } }")
    assert result.rows["projects"][0] == {"id": 1131, "path": "p129", "description": "About p129"}
    assert len(result.rows["projects"]) == (20 if written.is_job else 130)
    assert ("more pages" in result.log) == written.is_job


def test_source_with_a_page_placeholder(source, gitlab):
    result = source("""
        params { page = "${page}", per_page = "40" }
        pageing { page_field = page, start_page_number = 1, total_page_size = 3, use_placeholder_replacement = true }
        schema { fields { id = int } }""")
    assert result.ids("projects") == list(range(1012, 1132))
    assert [request.query for request in gitlab.requests] == [
        {"page": n, "per_page": "40"} for n in "123"
    ]


def test_source_with_json_paths(source):
    result = source("""
        params { owned = "true", per_page = "100" }
        content_field = "$.[*]"
        json_field { id = "$.id", space = "$.namespace.full_path" }
        schema { fields { id = int, space = string } }""")
    assert result.rows["projects"][0] == {"id": 1131, "space": "acme"}


EVENT_SINK = """
    record_type = events, schema = events, time_free = true
    time_column = day, distinct_id_column = who
    identity_fields = [
      { source = who, target = "$identity_login_id" }
      { source = who, target = "$identity_distinct_id" }
    ]
"""


def test_sink_with_a_fixed_event(sink, written):
    fields = "property_fields = [{source = n, target = count, type = BIGINT}, {source = ok, target = fine, type = BOOLEAN}]"
    rows = [
        {"who": 7, "day": "2024-03-26", "n": "5", "ok": 1},
        {"who": 8, "day": "2024-03-26", "n": "x"},
    ]
    (event,) = sink(
        f'{EVENT_SINK}event_name = "$AppStart", skip_error_record = true\n{fields}', *rows
    )
    assert (event["event"], event["time"], event["count"], event["fine"]) == (
        "$AppStart",
        1711382400000,
        5,
        True,
    )
    assert event["identities"] == {LOGIN: "7", "$identity_distinct_id": "7"}
    assert ("version" in event) == written.is_job


def test_sink_with_events_named_by_a_column(sink, sensors, work):
    work.env["kind"] = "not for templates"
    options = """event_name = "${kind}"  # from the row
        instant_events = ["$AppEnd"]
        property_fields = [{ source = cost, target = "price", type = DECIMAL }]"""
    rows = [
        {"who": "a", "day": 1711423872, "kind": kind, "cost": "1.10"} for kind in ("Pay", "$AppEnd")
    ]
    events = sink(EVENT_SINK + options, *rows)
    assert sorted((event["event"], str(event["price"])) for event in events) == [
        ("$AppEnd", "1.10"),
        ("Pay", "1.10"),
    ]
    assert sorted("instant_event" in request.form for request in sensors.log) == [False, True]


def test_sink_with_profiles(sink, written):
    options = """entity_name = users, record_type = profile, schema = users, time_free = true
        distinct_id_column = who, null_as_profile_unset = true
        identity_fields = [{ source = tel, target = "$identity_phone" }]
        property_fields = [{ source = years, target = age, type = INT }, { source = town, target = city, type = STRING }]"""
    updated, unset = sink(options, {"who": "a", "tel": "555", "years": 30, "town": None})
    assert (updated["properties"], unset["type"], unset["properties"]) == (
        {"age": 30},
        "profile_unset",
        {"city": True},
    )
    assert updated["identities"] == {"$identity_phone": ["555"] if written.is_job else "555"}


def test_sink_with_items_ignores_the_event_options(sink):
    options = """record_type = items, schema = items, event_name = "$ItemSeen", time_column = seen
        distinct_id_column = who, identity_fields = [{ source = who, target = "$identity_login_id" }]
        item_id_column = sku, item_type_column = kind
        property_fields = [{ source = secs, target = seconds, type = INT }]"""
    (item,) = sink(options, {"sku": 5, "kind": "toy", "secs": 9})
    assert (item["type"], item["item_type"], item["item_id"], item["properties"]) == (
        "item_set",
        "toy",
        "5",
        {"seconds": 9},
    )


def test_sink_to_the_console(sink, sensors):
    options = """consumer = "console", record_type = events, event_name = "$Trial", time_column = at
        distinct_id_column = who, property_fields = [{ source = f, target = "field", type = STRING }]"""
    (event,) = sink(options, {"who": "a", "at": int(time.time()), "f": "x"})
    assert (event["event"], event["field"], sensors.requests) == ("$Trial", "x", [])


def test_one_file_with_several_sources_and_sinks_drives_the_pipe(work, api, sensors):
    api.answer = lambda request: [
        {"id": 1, "at": "2024-03-26 11:31:12", "by": request.path[1:], "t": request.query["q"]}
    ]
    work.env |= {"TOKEN": TOKEN, "GITLAB": api.url, "SA": sensors.url, "ODD": "${TOKEN}"}
    job = work.file(
        """
        source {
          Gitlab { plugin_output = one, url = "${GITLAB}/a", access_token = ${TOKEN}, format = json
                   params { q = "\\u4e0a Gitlab { # x" } }
          # Gitlab { a comment
          Gitlab { result_table_name = two, url = ${GITLAB}"/b", access_token = "${TOKEN}", format = json
                   params { q = ${ODD} }, parallelism = 4 }
        }
        transform {}
        sink {
          SensorsData { plugin_input = [one], server_url = "${SA}/sa?project=${PROJECT:first}", time_free = true
                        record_type = events, event_name = "Seen_${by}", time_column = at, distinct_id_column = by
                        property_fields = [{source = t, type = STRING}] }
          SensorsData { source_table_name = two, server_url = "${SA}/sa?project=second", wire_format = classic
                        distinct_id_column = by, property_fields = [{source = t, type = STRING}] }
        }""",
        ".conf",
    )
    work.pipe(job, job).ok()
    event, profile = sorted(sensors.records, key=lambda each: each["type"], reverse=True)
    assert (event["event"], event["time"], event["properties"]["t"]) == (
        "Seen_a",
        1711423872000,
        "上 Gitlab { # x",
    )
    assert (profile["distinct_id"], profile["properties"]) == ("b", {"t": "${TOKEN}"})
    assert sorted(request.query["project"] for request in sensors.log) == ["first", "second"]

    del work.env["TOKEN"]
    work.tap(job).failed("${TOKEN}", "environment variable")
    work.target(job, b"").ok()
    del work.env["SA"]
    work.target(job, b"").failed("${SA}", "environment variable")


@pytest.mark.parametrize(
    ("more", "phrase"),
    [
        ('transform { Sql { query = "select 1" } }', "'transform' block (Sql)"),
        ("source { Jdbc { a = 1 } }", "'Jdbc' is not supported"),
        ("env { job.mode = STREAMING }", "'job.mode'"),
        ("env { shade.identifier = base64 }", "'shade.identifier'"),
        ('include "other.conf"', "'include'"),
    ],
)
def test_what_would_change_the_data_is_refused_by_name(work, api, more, phrase):
    job = f'source {{ Gitlab {{ url = "{api.url}/x", access_token = t }} }}\n{more}'
    work.tap(work.file(job, ".conf")).failed(phrase)
    assert api.requests == []
