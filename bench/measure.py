"""Times one command."""

import json
import statistics
import sys
import time
from dataclasses import dataclass

from tests.support.commands import finish

# A child's peak memory starts from its parent's, so a small process stands in between.
LAUNCHER = """
import json, os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
took = [time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss]
json.dump(took, open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Timing:
    seconds: float
    cpu: float
    megabytes: float
    sandbox_cpu: float


def measure(work, line, source=None, read_slowly=0.0):
    """Output goes to `out` in the workspace, or to a reader that waits after each megabyte."""
    report, out = work.folder / "timing", work.folder / "out"
    launch = [sys.executable, "-S", "-c", LAUNCHER, str(report), *line]
    before = time.process_time()
    with out.open("wb") as sink, (source or out).open("rb") as stdin:
        process = work.start(launch, stdin=stdin, **({} if read_slowly else {"stdout": sink}))
        while read_slowly and process.stdout.read(1 << 20):
            time.sleep(read_slowly)
        finish(process, timeout=3600).ok()
    sandbox = time.process_time() - before
    seconds, cpu, peak = json.loads(report.read_text())
    return Timing(seconds, cpu, peak * RSS_UNIT / 1e6, sandbox)


def median(timings):
    columns = zip(*(vars(timing).values() for timing in timings), strict=True)
    return Timing(*map(statistics.median, columns))


def seconds_of(work, runs, lines, source=None):
    """Return each command's median time, by label. `lines` has a function that makes each command.

    The commands take turns, so that a change in the machine's speed affects them all alike.
    """
    rounds = [[measure(work, make(), source) for make in lines.values()] for _ in range(runs)]
    timings = zip(*rounds, strict=True)
    return {label: median(each).seconds for label, each in zip(lines, timings, strict=True)}


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
