"""Each command beside its peer, with the outputs checked for equality."""

import sys
from datetime import datetime
from functools import partial

import msgspec

from tests.support.commands import ROOT, TAP, TARGET, schema, singer
from tests.support.sandbox import TOKEN, GitLab, Sensors
from tests.support.sandbox.sensors import unpack

from . import inputs
from .measure import measure, median, seconds_of, table

PEERS = ROOT / "bench" / "peers"


ADDED = {"is_bot", "project_path", "group_path"}


def comparable(value, name=""):
    """Less what the tap adds, and with times as instants, as it writes them in UTC."""
    if isinstance(value, dict):
        return {key: comparable(each, key) for key, each in value.items() if key not in ADDED}
    if isinstance(value, list):
        return list(map(comparable, value))
    return datetime.fromisoformat(value) if value and name.endswith("_at") else value


def printed(work):
    messages = msgspec.json.Decoder().decode_lines((work.folder / "out").read_bytes())
    records = [(m["stream"], m["record"]) for m in messages if m["type"] == "RECORD"]
    return len(records), {(stream, row["id"]): comparable(row) for stream, row in records}


def arrived(sensors):
    """The official SDK writes 7 ms as `.7`, so dates are compared to the second."""
    events = [event for request in sensors.log for event in unpack(request)]
    for event in events:
        shipped = event["properties"]["shipped"].partition(".")[0]
        event["properties"]["shipped"] = datetime.fromisoformat(shipped)
        del event["lib"]
        event.pop("_track_id", None)
    return sorted(events, key=lambda event: event["time"])


def take_turns(runs, sides, output):
    """Each side's timings. All must give the same output."""
    timings, first = [[] for _ in sides], None
    for run in range(runs):
        for side, taken in zip(sides, timings, strict=True):
            taken.append(side())
            if run == 0:
                first = first or output()
                assert first
                assert output() == first, "the outputs differ"
    return timings


def ratio(ours, theirs):
    pairs = [b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True)]
    middle = median(theirs).seconds / median(ours).seconds
    return f"{median(theirs).seconds:.1f} s, {middle:.1f}x ({min(pairs):.1f} to {max(pairs):.1f})"


def cells(label, timings, fewest, latency):
    ours, peer, threads = timings
    return [
        label,
        f"{median(ours).seconds:.2f} s",
        f"{fewest * latency / 8:.1f} s" if latency else "",
        ratio(ours, peer),
        ratio(ours, threads),
        f"{median(ours).megabytes:.0f} MB",
        ", ".join(f"{median(each).sandbox_cpu:.1f}" for each in timings),
    ]


def tap_timings(work, runs, latency, scripts, totals):
    """Return the timings of the tap and of each script, and the fewest requests of any run."""
    with GitLab(inputs.group(40, **totals), latency=latency) as gitlab:
        lines = [inputs.tap_line(work, gitlab, groups="acme", streams=list(totals))]
        lines += [
            [sys.executable, str(PEERS / script), gitlab.url, TOKEN, "acme", *totals]
            for script in scripts
        ]
        requests = []

        def run(line):
            gitlab.requests.clear()
            timing = measure(work, line)
            requests.append(len(gitlab.requests))
            return timing

        timings = take_turns(runs, [partial(run, line) for line in lines], lambda: printed(work))
    return timings, min(requests)


def tap_row(work, runs, label, latency, **totals):
    scripts = ["gitlab_script.py", "gitlab_threads_script.py"]
    return cells(label, *tap_timings(work, runs, latency, scripts, totals), latency)


def target_row(work, runs, label, latency, count):
    bulk = 50
    source = inputs.singer_file(work.folder / "in", inputs.purchases(count))
    with Sensors(latency=latency) as sensors:

        def run(threads):
            line = inputs.target_line(work, sensors, bulk_size=bulk, **inputs.EVENTS)
            peer = [sys.executable, PEERS / "sensors_script.py", sensors.server_url, bulk, threads]
            return measure(work, list(map(str, peer)) if threads else line, source)

        timings = take_turns(runs, [partial(run, n) for n in (0, 1, 8)], lambda: arrived(sensors))
    return cells(label, timings, count / bulk, latency)


def against_peers(work, runs):
    def rows():
        each = dict.fromkeys(("issues", "merge_requests", "pipelines"), 8000)
        yield tap_row(work, runs, "Tap, 100 ms a request: 24,000 rows", 0.1, **each)
        yield tap_row(work, runs, "Tap, no latency: 100,000 issues", 0, issues=100_000)
        yield target_row(work, runs, "Target, 20 ms a request: 100,000 events", 0.02, 100_000)

    peers = ["Peer, ratio (range)", "Peer with 8 threads"]
    table(["Work", "Ours", "Limit", *peers, "Memory", "Stand-in's CPU seconds"], rows())


def sign_ups(work, runs):
    """Each user's events come before and after their sign-up, and must stay on their side of it."""
    rows = (row | {"first": row["id"] % 1000 == 500} for row in inputs.purchases(100_000))
    source = inputs.singer_file(work.folder / "in", rows, first="boolean")
    link = {"operation": "signup", "original_id_column": "user", "distinct_id_column": "id{{id}}"}
    configs = [{"mappings": [{}]}, {"mappings": [{}, link | {"when": {"first": True}}]}]
    with Sensors(latency=0.02) as sensors:

        def run(config):
            return measure(
                work, inputs.target_line(work, sensors, **inputs.EVENTS, **config), source
            )

        def purchases():
            return sum(e["event"] == "Purchase" for request in sensors.log for e in unpack(request))

        timings = take_turns(runs, [partial(run, each) for each in configs], purchases)
    none, some = (median(each).seconds for each in timings)
    row = ["100,000 events", f"{none:.2f} s", f"{some:.2f} s", f"{some / none - 1:+.0%}"]
    table(["20 ms a request", "No sign-ups", "One in 1,000 rows", "Difference"], [row])


def start_up(work, runs):
    source = work.file(singer(schema("issues")).decode())
    with GitLab(inputs.group(1)) as gitlab, Sensors() as sensors:
        lines = {
            "Importing singer-sdk's `Tap`": [sys.executable, "-c", "from singer_sdk import Tap"],
            "Tap, `--version`": work.command(TAP, None, "--version"),
            "Tap, default streams of an empty project": inputs.tap_line(
                work, gitlab, groups="acme"
            ),
            "Target, `--version`": work.command(TARGET, None, "--version"),
            "Target, the preset and no rows": inputs.target_line(work, sensors, preset="gitlab"),
        }
        makers = {name: line.copy for name, line in lines.items()}
        seconds = seconds_of(work, 5 * runs, makers, source)
    to_import = next(iter(seconds.values()))
    rows = [[name, f"{s:.2f} s", f"{s / to_import:.2f}"] for name, s in seconds.items()]
    table(["Start-up", "Time", "Times the import's"], rows)
