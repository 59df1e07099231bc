"""Configs and rows that many tests share."""

from .commands import record, schema, singer, state

AT = "2024-03-26T03:31:12.007Z"
AT_MILLIS = 1711423872007
EVENTS = {
    "record_type": "events",
    "event_name": "Purchase",
    "time_column": "at",
    "time_free": True,
    "distinct_id_column": "user",
    "property_fields": [{"source": "id", "target": "n", "type": "INT"}],
}
PROFILES = {"distinct_id_column": "user", "property_fields": EVENTS["property_fields"]}


def purchase(number, stream="s", **more):
    return record(stream, **{"id": number, "user": f"u{number % 7}", "at": AT} | more)


def purchases(count, start=0, state_every=100):
    """Each STATE holds the number of rows before it."""
    messages = [schema()]
    for number in range(start, count):
        messages.append(purchase(number))
        if (number + 1) % state_every == 0 or number + 1 == count:
            messages.append(state({"n": number + 1}))
    return singer(*messages)


def numbers(records):
    return sorted(each["properties"]["n"] for each in records)


def ids(rows):
    return sorted(row["id"] for row in rows)
