"""The report of a run: its counts, skips, failures and warnings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import override

from ._common.errors import RunError
from ._common.http import Transport
from ._common.options import Values

_EXAMPLES = 3
_MOST_NAMED = 10
_MOST_SKIP_LINES = 5
_MOST_ROW_NUMBERS = 20


@dataclass
class Trouble:
    """The reason why one stream was skipped, or failed, for one project or group."""

    reason: str
    rows: set[str] = field(default_factory=set)
    """The rows concerned, such as `!17`, if the trouble is with single rows."""

    @override
    def __str__(self) -> str:
        if not self.rows:
            return self.reason
        numbers = sorted(self.rows, key=lambda row: (len(row), row))
        shown = ", ".join(numbers[:_MOST_ROW_NUMBERS])
        rest = len(numbers) - _MOST_ROW_NUMBERS
        more = f" and {rest} more" if rest > 0 else ""
        return f"{self.reason} ({shown}{more})"


Troubles = dict[str, dict[str, Trouble]]
"""For each project or group, the first trouble of each stream."""


class ListsFailedError(RunError):
    """Some lists failed, and the run read all the other lists."""

    code, run_status = "lists_failed", "partial"


class Report:
    """The counts and troubles of one run. A request that serves two streams counts for both."""

    def __init__(self, streams: Iterable[str], transport: Transport) -> None:
        self.rows = Counter(dict.fromkeys(streams, 0))
        self.stream_requests: Counter[str] = Counter()
        self.record_bytes = 0
        self.skips: Troubles = defaultdict(dict)
        self.failures: Troubles = defaultdict(dict)
        self.has_scope = False
        """Whether any group, project or endpoint answered."""
        self.project_paths: Collection[str] = ()
        """The paths of the projects in scope, once the run has read them."""
        self.warnings: list[Values] = []
        self.incomplete: dict[str, str] = {}
        """For each stream that may lack rows, the first project or group that lacks them."""
        self._transport = transport

    @property
    def requests(self) -> int:
        """The number of requests so far, retries included."""
        return self._transport.requests

    def skip(
        self,
        stream: str,
        owner_path: str,
        reason: str,
        *,
        row: str | None = None,
        has_no_rows: bool = False,
    ) -> None:
        """Note that a stream was not read, or not read whole, for a project or group.

        `has_no_rows` means that the project's own settings show that there is nothing to read.
        """
        _note(self.skips[owner_path], stream, reason, row)
        if not has_no_rows:
            self.incomplete.setdefault(stream, owner_path)

    def fail(self, stream: str, owner_path: str, error: str, *, row: str | None = None) -> None:
        """Note that a list, or one of its rows, kept failing."""
        _note(self.failures[owner_path], stream, error, row)
        self.incomplete.setdefault(stream, owner_path)

    def warn(self, code: str, message: str, **details: str) -> None:
        """Note something that needs attention. Alerts may match on `code`, so it never changes."""
        self.warnings.append({"code": code, "message": message, **details})

    def raise_if_failed(self) -> None:
        """Raise an error that names the failures, if there were any."""
        if not self.failures:
            return
        lines = [
            f"{path}: {', '.join(sorted(errors))}. {next(iter(errors.values()))}"
            for path, errors in sorted(self.failures.items())
        ]
        more = [f"And {len(lines) - _MOST_NAMED} more."] if len(lines) > _MOST_NAMED else []
        # Excluding a project is no help if a group or a whole endpoint has failed.
        has_project = not self.failures.keys().isdisjoint(self.project_paths)
        fix = " To go on without a project, add it to 'exclude_projects'."
        error = ListsFailedError(
            "\n  ".join(["These failed, and keep their bookmarks:", *lines[:_MOST_NAMED], *more])
            + f"\nEverything else was read.{fix if has_project else ''}"
        )
        if not self.has_scope:
            error.run_status = "failed"
        raise error

    def to_json(self, previous: Values) -> Values:
        """Return the tap's part of the file at `report_path`."""

        def listed(kind: str, troubles: Troubles) -> list[Values]:
            old = set()
            # The last report comes from a file, so it may not have the expected shape.
            with suppress(LookupError, TypeError):
                old = {(each["project"], each["stream"]) for each in previous[kind]}
            return [
                {
                    "project": path,
                    "stream": name,
                    "reason": str(why),
                    "new": (path, name) not in old,
                }
                for path, reasons in sorted(troubles.items())
                for name, why in sorted(reasons.items())
            ]

        return {
            "rows": self.rows.total(),
            "requests": self.requests,
            "retries": self._transport.retries,
            "streams": {
                name: {"rows": rows, "requests": self.stream_requests[name]}
                for name, rows in self.rows.items()
            },
            "warnings": self.warnings,
            "skips": listed("skips", self.skips),
            "failures": listed("failures", self.failures),
        }

    def summary(self, report: Values) -> list[tuple[int, str]]:
        """Return the closing lines of the log."""
        skipped: dict[tuple[str, str], list[str]] = defaultdict(list)
        for skip in sorted(report["skips"], key=lambda each: not each["new"]):
            skipped[skip["stream"], skip["reason"]].append(skip["project"])
        together: dict[tuple[str, str], list[str]] = defaultdict(list)
        for (stream, reason), paths in skipped.items():
            together[some(paths), reason].append(stream)
        lines = [
            f"Skipped {', '.join(s)} for {where}: {why}." for (where, why), s in together.items()
        ]
        if len(lines) > _MOST_SKIP_LINES + 1:
            more = len(lines) - _MOST_SKIP_LINES
            lines[_MOST_SKIP_LINES:] = [f"And {more} more kinds of skip. 'report_path' lists all."]
        lines += _warning_lines(report["warnings"])
        rows = ", ".join(f"{k} {v['rows']}" for k, v in report["streams"].items() if v["rows"])
        totals = (
            "Read {rows} rows, {requests} requests, {retries} retries in {seconds} s: {status}."
        )
        return [
            *((logging.WARNING, line) for line in lines),
            *([(logging.INFO, f"Rows: {rows}.")] if rows else []),
            (logging.INFO, totals.format_map(report)),
        ]


def _note(troubles: dict[str, Trouble], stream: str, reason: str, row: str | None) -> None:
    trouble = troubles.setdefault(stream, Trouble(reason))
    if row:
        trouble.rows.add(row)


def _warning_lines(warnings: list[Values]) -> list[str]:
    """Return the first few messages of each kind of warning."""
    by_code: dict[str, list[str]] = defaultdict(list)
    for warning in warnings:
        by_code[warning["code"]].append(warning["message"])
    lines = []
    for messages in by_code.values():
        lines += messages[:_MOST_NAMED]
        if (more := len(messages) - _MOST_NAMED) > 0:
            lines.append(f"And {more} more such warnings. 'report_path' lists all.")
    return lines


def some(paths: Collection[str]) -> str:
    """Return a count with a few examples, such as `5 (a, b, c, ...)`."""
    more = ", ..." if len(paths) > _EXAMPLES else ""
    return f"{len(paths)} ({', '.join(sorted(paths)[:_EXAMPLES])}{more})"
