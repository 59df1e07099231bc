"""Memory at ten times the sizes, and the ledger at ten million events."""

import shutil

from target_sensorsdata.ledger.tables import FORMAT_VERSION
from tests.support import stored
from tests.support.samples import query
from tests.support.sandbox import GitLab, Sensors

from . import inputs
from .measure import measure, table


def memory(work, _runs):
    def rows():
        with GitLab(inputs.group(40, issues=500_000)) as gitlab:
            line = inputs.tap_line(work, gitlab, groups="acme", streams="issues")
            yield "Tap, 500,000 issues", measure(work, line)
            yield "Tap, the same with a reader of 30 MB/s", measure(work, line, read_slowly=0.03)
        each = dict.fromkeys(("issues", "merge_requests", "pipelines"), 80_000)
        with GitLab(inputs.group(400, **each), latency=0.1) as gitlab:
            line = inputs.tap_line(work, gitlab, groups="acme", streams=list(each))
            yield "Tap, 100 ms a request, 400 projects, 240,000 rows", measure(work, line)
        source = inputs.singer_file(work.folder / "in", inputs.purchases(3_000_000))
        for label, latency in [("no latency", 0), ("a server that takes 200 ms", 0.2)]:
            with Sensors(latency=latency) as sensors:
                line = inputs.target_line(work, sensors, bulk_size=1000, **inputs.EVENTS)
                yield f"Target, 3,000,000 events, {label}", measure(work, line, source)

    results = ([label, f"{t.seconds:.1f} s", f"{t.megabytes:.0f} MB"] for label, t in rows())
    table(["Work", "Time", "Peak memory"], results)


def ledger(work, _runs):
    """Ten loads of a million events, whose times interleave with those already there."""
    source = inputs.singer_file(work.folder / "in", inputs.purchases(1_000_000))

    def rows():
        with Sensors() as sensors:
            base = inputs.target_line(work, sensors, bulk_size=1000, **inputs.EVENTS)
            for number in range(10):
                sensors.log.clear()
                sensors.requests.clear()
                line = [*base, "--config", str(work.file({"event_name": f"Purchase{number}"}))]
                timing = measure(work, line, source)
                size = sum(
                    path.stat().st_size for path in work.folder.glob("state/*/ledger.sqlite")
                )
                if number in (0, 4, 9):
                    yield [
                        number + 1,
                        f"{timing.seconds:.1f} s",
                        f"{timing.megabytes:.0f} MB",
                        f"{size / 1e6:.0f} MB",
                    ]

    table(["Million", "Time", "Peak memory", "Ledger file"], rows())


def migration(work, _runs):
    """A ledger that 0.1.0 wrote, grown to ten million events, and the first run on it."""
    path = shutil.copy(stored.FOLDER / "0.1.0/ledger.db", work.folder)
    query(
        path,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000000) "
        "INSERT INTO sensorsdata_ledger SELECT randomblob(24) AS event FROM n ORDER BY event",
    )
    source = inputs.singer_file(work.folder / "in", inputs.purchases(1))
    with Sensors() as sensors:
        line = inputs.target_line(work, sensors, ledger=path, **inputs.EVENTS)
        times = [f"{measure(work, line, source).seconds:.2f} s" for _ in range(2)]
    assert query(path, "SELECT version FROM sensorsdata_ledger_format") == [(FORMAT_VERSION,)]
    table(
        ["Events in the ledger", "The run that migrates it", "The next"], [["10,000,000", *times]]
    )
