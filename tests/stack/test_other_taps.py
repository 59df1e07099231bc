"""Real taps from the package index, on local data."""

import json
from decimal import Decimal

from ..commands import Workspace
from ..samples import EVENTS, numbers
from ..test_project import example

ORDERS = """
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status text, total numeric(24, 4), paid_at timestamp);
    CREATE TABLE customers (id int PRIMARY KEY, name text, born date, vip boolean);
    INSERT INTO orders VALUES (1, 7, 'paid', 12345678901234567890.1234, '2024-03-26 03:31:12.007'), (2, 7, 'open', 1, NULL);
    INSERT INTO customers VALUES (7, '李雷', '1990-01-02', NULL);
"""  # noqa: E501


def test_tap_postgres_with_the_database_recipe(work, install, sensors, postgres):
    import psycopg  # noqa: PLC0415 - `make test` does not install it

    with psycopg.connect(postgres) as db:
        db.execute(ORDERS)
    other = Workspace(work.folder, install("meltanolabs-tap-postgres==0.10.0"))
    config = {
        "sqlalchemy_url": postgres.replace("://", "+psycopg2://"),
        "filter_schemas": ["public"],
    }
    catalog = json.loads(other.run(other.command("tap-postgres", config, "--discover")).ok().stdout)
    for stream in catalog["streams"]:
        for entry in stream["metadata"]:
            entry["metadata"]["selected"] = True
    output = other.run(other.command("tap-postgres", config, catalog=catalog)).ok().stdout
    recipe = example(work, "database-target.json", sensors)
    for _ in range(2):
        work.target(recipe, output).ok()
    (event,) = sensors.events
    assert (event["time"], event["distinct_id"]) == (1711423872007, "7")
    assert event["properties"]["total"] == Decimal("12345678901234567890.1234")
    updated, unset = [each["properties"] for each in sensors.records if "event" not in each][:2]
    assert updated == {
        "public_customers_id": 7,
        "name": "李雷",
        "born": "1990-01-02 00:00:00.000",
        "$is_login_id": True,
    }
    assert unset == {"vip": True, "$is_login_id": True}


def test_tap_spreadsheets_on_a_csv(work, install, load, sensors):
    rows = "id,user,at\r\n1,u1,2024/3/26 11:31\r\n2,用户,2024-03-26 11:31:12\r\n"
    files = [
        {
            "path": str(work.file(rows, ".csv")),
            "format": "csv",
            "table_name": "sales",
            "primary_keys": ["id"],
        }
    ]
    other = Workspace(work.folder, install("tap-spreadsheets==1.1.2"))
    output = other.run(other.command("tap-spreadsheets", {"files": files})).ok().stdout
    load(EVENTS | {"source_timezone": "Asia/Shanghai"}, output).ok()
    assert numbers(sensors.events) == [1, 2]
    assert [(e["distinct_id"], e["time"]) for e in sensors.events] == [
        ("u1", 1711423860000),
        ("用户", 1711423872000),
    ]
