"""Seeded data for the benchmarks."""

import random
import shutil
import time

import msgspec

from tests.support.commands import TAP, TARGET, schema
from tests.support.sandbox import TOKEN, World, rows
from tests.support.sandbox.company import Company

PROPERTIES = {
    **dict.fromkeys(("sku", "city", "note"), "STRING"),
    "price": "DOUBLE",
    "quantity": "INT",
    "paid": "BOOLEAN",
    "tags": "LIST",
    "shipped": "DATE",
}
FIELDS = [{"source": name, "type": kind} for name, kind in PROPERTIES.items()]
EVENTS = {
    "record_type": "events",
    "event_name": "Purchase",
    "time_column": "at",
    "distinct_id_column": "user",
    "property_fields": FIELDS,
}
COLUMNS = {
    **dict.fromkeys(("user", "at", "sku", "city", "note", "shipped"), "string"),
    "id": "integer",
    "price": "number",
    "quantity": "integer",
    "paid": "boolean",
    "tags": "array",
}


def group(projects, seed=1, **totals):
    """A group whose project sizes fall off as 1/n²."""
    world = World(seed)
    acme = world.group("acme")
    weights = [1 / n**2 for n in range(1, projects + 1)]
    for number, weight in enumerate(weights):
        project = world.project(f"project{number}", acme)
        for kind, total in totals.items():
            for row in world.many(kind, project, round(total * weight / sum(weights))):
                row.json  # noqa: B018 - encoded now, so that no run pays for it
    return world


def demo_company(days):
    """Return a world in which the demo's company has worked for so many days."""
    company = Company(world := World(days), days)
    company.run_until(company.end)
    return world


def purchases(count, seed=1, *, shuffled=False):
    dice, now = random.Random(seed), time.time_ns() // 1000
    span = 200 * 86_400_000_000
    for number in range(count):
        at = now - span + (dice.randrange(span) if shuffled else span * number // count)
        yield {
            "id": number,
            "user": f"u{dice.randrange(50_000)}",
            "at": rows.shown(at),
            "sku": f"sku-{dice.randrange(9999)}",
            "city": dice.choice(["Beijing", "Lyon", "Osaka", "上海"]),
            "price": dice.randrange(100, 99999) / 100,
            "quantity": dice.randint(1, 9),
            "paid": dice.random() < 0.9,
            "note": rows.words(dice, 4),
            "tags": dice.sample(rows.WORDS, 2),
            "shipped": rows.shown(at + dice.randrange(10**11)),
        }


def singer_file(path, records, streams=1, state_every=10_000, **more_columns):
    encode = msgspec.json.encode
    with path.open("wb") as file:
        for number in range(streams):
            file.write(encode(schema(f"s{number}", **COLUMNS | more_columns)) + b"\n")
        for number, row in enumerate(records, 1):
            message = {"type": "RECORD", "stream": f"s{number % streams}", "record": row}
            file.write(encode(message) + b"\n")
            if number % state_every == 0:
                file.write(encode({"type": "STATE", "value": {"n": number}}) + b"\n")
    return path


def tap_line(work, gitlab, catalog=None, **config):
    access = {"api_url": gitlab.url, "access_token": TOKEN}
    return work.command(TAP, access | config, catalog=catalog)


def start_afresh(work, sensors):
    """Empty the server and the ledger."""
    sensors.log.clear()
    sensors.requests.clear()
    shutil.rmtree(work.folder / "state", ignore_errors=True)


def target_line(work, sensors, **config):
    """Return the target's command line, for a run that starts afresh."""
    start_afresh(work, sensors)
    return work.command(TARGET, {"server_url": sensors.server_url} | config)
