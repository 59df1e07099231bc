"""The preset through `meltano run`, beside the same work through a pipe."""

import shlex

from tests.meltano_project import Project
from tests.sandbox import TOKEN, GitLab, Sensors

from . import inputs
from .measure import measure, median, table


def meltano(work, runs):
    project = Project(work.folder)
    ledger = {"ledger": str(work.folder / "state" / "ledger.sqlite")}

    def row(count):
        with GitLab(inputs.group(7, issues=count)) as gitlab, Sensors() as sensors:
            tap = {
                "api_url": gitlab.url,
                "access_token": TOKEN,
                "groups": "acme",
                "streams": "issues",
            }
            target = {"server_url": sensors.server_url, "preset": "gitlab", **ledger}
            project.configure(tap, target)
            piped, managed = [], []
            for _ in range(runs):
                lines = (
                    inputs.tap_line(work, gitlab, **tap),
                    inputs.target_line(work, sensors, **target),
                )
                piped.append(measure(work, ["/bin/sh", "-c", " | ".join(map(shlex.join, lines))]))
                inputs.target_line(work, sensors)
                run = project.command(
                    "meltano", None, "run", "--full-refresh", "tap-gitlab-st", "target-sensorsdata"
                )
                managed.append(measure(project, run))
                assert len(sensors.events) >= count * 0.99
            return [f"{count:,}", *(f"{median(each).seconds:.1f} s" for each in (piped, managed))]

    table(["Issues", "Pipe", "`meltano run`"], map(row, (300, 40_000)))
