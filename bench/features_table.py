"""The target's further features and the analytics pipe, on a small and a large input."""

import json
import shlex
from datetime import datetime

from tests.support.commands import TAP, TARGET
from tests.support.meltano_project import Project
from tests.support.sandbox import TOKEN, GitLab, Sensors
from tests.support.sandbox.sensors import unpack

from . import inputs
from .measure import measure, median, table

USERS = {"distinct_id_column": "user", "property_fields": inputs.FIELDS}
SHANGHAI = {"source_timezone": "Asia/Shanghai"}


def as_a_spreadsheet(row):
    day = datetime.fromisoformat(row["shipped"])
    return {
        "price": f"{row['price'] * 100:,.2f}",
        "paid": "否是"[row["paid"]],
        "shipped": f"{day.year}年{day.month}月{day.day}日 {day.hour}时{day.minute}分",
    }


def more_fields(*fields):
    return inputs.EVENTS | {"property_fields": [*inputs.FIELDS, *fields]}


# Each has a config, a change to each row, and whether the input has been loaded once before.
FEATURES = {
    "Plain events": (inputs.EVENTS, None, False),
    "The same again, all left out": (inputs.EVENTS, None, True),
    "`event_key`, with its check of repeats": (inputs.EVENTS | {"event_key": "id"}, None, False),
    "`time_precision` seconds": (inputs.EVENTS | {"time_precision": "seconds"}, None, False),
    "`for_each`, two events a row": (inputs.EVENTS | {"for_each": "tags"}, None, False),
    "`when` with `gte` and `like`": (
        inputs.EVENTS | {"when": {"price": {"gte": 1}, "sku": {"like": "sku-*"}}},
        None,
        False,
    ),
    "A path into JSON text": (
        more_fields({"source": "extra.floor", "target": "floor", "type": "INT"}),
        lambda row: {"extra": json.dumps({"floor": row["quantity"], "note": row["note"]})},
        False,
    ),
    "`local_time_columns`": (
        inputs.EVENTS | SHANGHAI | {"local_time_columns": ["at", "shipped"]},
        None,
        False,
    ),
    "A spreadsheet's text": (inputs.EVENTS | SHANGHAI, as_a_spreadsheet, False),
    "Profiles, four rows a user": (USERS, None, False),
    "Profiles, `*`, a tenth deleted": (
        USERS | {"property_fields": ["*"], "hard_delete": True},
        lambda row: {"_sdc_deleted_at": row["at"] if row["id"] % 10 == 0 else None},
        False,
    ),
    "`state_path`": (inputs.EVENTS | {"state_path": "state.json"}, None, False),
}


def feature(work, runs, count, config, change, is_repeat):
    rows = (row | change(row) if change else row for row in inputs.purchases(count, seed=count))
    source = inputs.singer_file(work.folder / "in", rows, state_every=100, extra="string")
    timings = []
    with Sensors() as sensors:
        for _ in range(runs):
            line = inputs.target_line(work, sensors, bulk_size=1000, **config)
            timings.append([measure(work, line, source) for _ in range(1 + is_repeat)][-1])
            assert sensors.log
    return median(timings).seconds


def analytics(work, project, runs, days):
    """The stand-in's GraphQL takes most of the time, so each line also gives its own CPU."""
    with GitLab(inputs.demo_company(days)) as gitlab, Sensors() as sensors:
        tap = {"api_url": gitlab.url, "access_token": TOKEN, "groups": "acme"}
        target = {"server_url": sensors.server_url, "preset_login_id": "{{username}}"}
        target["ledger"] = str(work.folder / "state/ledger.sqlite")
        project.configure(tap, target)
        pipe = [
            work.command(TAP, tap | {"streams": "analytics"}),
            work.command(TARGET, target | {"preset": "gitlab"}),
        ]
        lines = [
            (work, ["/bin/sh", "-c", " | ".join(map(shlex.join, pipe))]),
            (
                project,
                project.command("meltano", None, "run", "--full-refresh", "gitlab-analytics"),
            ),
        ]
        cells = []
        for place, line in lines:
            timings = []
            for _ in range(runs):
                inputs.target_line(work, sensors)
                timings.append(measure(place, line))
            cells.append(f"{median(timings).seconds:.1f} s, {median(timings).cpu:.1f} s")
        return [f"{sum(map(len, map(unpack, sensors.log))):,}", *cells]


def features(work, runs):
    def rows():
        base = None
        for label, case in FEATURES.items():
            small, large = (feature(work, runs, count, *case) for count in (500, 200_000))
            base = base or large - small
            yield [label, f"{small:.2f} s", f"{large:.2f} s", f"{(large - small) / base:.1f}"]

    table(["Target feature", "500 rows", "200,000 rows", "Times plain events"], rows())
    project = Project(work.folder)
    sizes = (analytics(work, project, runs, days) for days in (12, 600))
    table(["Records sent", "Pipe: time, own CPU", "`meltano run`: time, own CPU"], sizes)
