"""Each other way to call the plugins, beside the plain command that does the same work."""

import json
import sys

from tests.support.commands import TARGET
from tests.support.sandbox import TOKEN, GitLab, Sensors

from . import inputs
from .measure import measure, seconds_of, table

READ = (
    "import json, sys, tap_gitlab_st as t; assert sum(1 for _ in t.read(json.loads(sys.argv[1])))"
)
WRITE = """
import json, sys, msgspec, target_sensorsdata
messages = map(msgspec.json.decode, sys.stdin.buffer)
rows = (message["record"] for message in messages if "record" in message)
assert target_sensorsdata.write(rows, json.loads(sys.argv[1]), keys=["id"])["sent"]
"""


def target_times(work, runs, count):
    source = inputs.singer_file(work.folder / "in", inputs.purchases(count, seed=count))
    with Sensors() as sensors:

        def write():
            inputs.start_afresh(work, sensors)
            config = inputs.EVENTS | {"server_url": sensors.server_url}
            return [sys.executable, "-c", WRITE, json.dumps(config)]

        lines = {
            "The target's command": lambda: inputs.target_line(work, sensors, **inputs.EVENTS),
            "`write`, from dicts": write,
            "`--preview`": lambda: [
                *inputs.target_line(work, sensors, **inputs.EVENTS),
                "--preview",
            ],
            "`--draft`": lambda: work.command(TARGET, None, "--draft"),
        }
        return seconds_of(work, runs, lines, source)


def preset_times(work, runs, days):
    """Time a load and a preview of the demo's company, with so many days of history."""
    with GitLab(inputs.demo_company(days)) as gitlab, Sensors() as sensors:
        measure(work, inputs.tap_line(work, gitlab, groups="acme", streams="analytics"))
        source = (work.folder / "out").rename(work.folder / "in")
        lines = {
            "The target's command, with the preset": lambda: inputs.target_line(
                work, sensors, preset="gitlab"
            ),
            "`--preview`, with the preset": lambda: [
                *inputs.target_line(work, sensors, preset="gitlab"),
                "--preview",
            ],
        }
        return seconds_of(work, runs, lines, source)


def tap_times(work, runs, count):
    with GitLab(inputs.group(30, seed=count, issues=count)) as gitlab:
        config = {"api_url": gitlab.url, "access_token": TOKEN, "groups": "acme"}
        issues = config | {"streams": "issues"}
        url = f"{gitlab.url}/api/v4/projects/{{project_id}}/issues?per_page=100"
        endpoint = config | {"streams": "none", "url": url, "format": "json"}
        lines = {
            "The tap's command": lambda: inputs.tap_line(work, gitlab, **issues),
            "`read`": lambda: [sys.executable, "-c", READ, json.dumps(issues)],
            "An endpoint for each of 30 projects": lambda: inputs.tap_line(
                work, gitlab, **endpoint
            ),
        }
        return seconds_of(work, runs, lines)


def interfaces(work, runs):
    for times, rows, few, many in [
        (target_times, "events", 500, 100_000),
        (preset_times, "days", 12, 1200),
        (tap_times, "issues", 300, 30_000),
    ]:
        small, large = (times(work, runs, count) for count in (few, many))
        command = next(iter(large.values()))
        table(
            ["Interface", f"{few:,} {rows}", f"{many:,} {rows}", "Times the command"],
            (
                [label, f"{small[label]:.2f} s", f"{seconds:.2f} s", f"{seconds / command:.1f}"]
                for label, seconds in large.items()
            ),
        )
