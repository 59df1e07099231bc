"""Runs the built-in streams and the endpoints together, and writes their states."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from ._common.errors import RunError
from ._common.options import Values
from .config.settings import Settings
from .endpoint_scope import EndpointScope
from .endpoints.endpoint_sync import EndpointSync
from .extract.extraction import Extraction
from .extract.run import BuiltInRun
from .gitlab.client import Client
from .progress import Progress
from .report import Report
from .singer.sdk_streams import BuiltInStream, EndpointStream
from .singer.versions import activate_versions
from .singer.writer import MessageWriter, StateWriter, StreamWriter
from .state.bookmarks import Bookmarks
from .streams import SCOPE_RESOURCES
from .tasks import gather_limited

_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Sync:
    """Reads the selected streams side by side. Each call of `run` starts again from `state`."""

    settings: Settings
    state: Values
    writer: MessageWriter

    def run(
        self,
        check_stop: Callable[[], None] = lambda: None,
        on_start: Callable[[Report], None] = lambda _: None,
    ) -> Report:
        """Read everything. `check_stop` is called often, and raises to end the run.

        `on_start` gets the report at once, so that a run which ends early still has one.
        """
        bookmarks, client = Bookmarks(self.state), Client(self.settings.max_concurrency)
        report = Report((stream.name for stream in self.writer.streams), client.transport)
        on_start(report)
        states = StateWriter(self.writer, bookmarks, report)
        states.write()
        progress = Progress(report)
        with closing(client):

            def tick() -> None:
                check_stop()
                self.writer.stdout.check_reader()
                states.checkpoint()
                progress.show()

            extraction = Extraction(self.settings, client, report, self.writer.is_dry_run)
            outputs, stdout = self._outputs(report), self.writer.stdout
            work = self._read(extraction, bookmarks, outputs, states.checkpoint)
            try:
                asyncio.run(_supervise(work, tick))
            except RunError:
                # Bookmarks only ever cover written rows, so a failed run keeps its progress.
                with suppress(RunError):
                    states.write()
                activate_versions(outputs, stdout, lambda _: "the run was stopped before its end")
                raise
            activate_versions(outputs, stdout, partial(self._why_not_whole, extraction))
            states.write()
        return report

    def _outputs(self, report: Report) -> list[StreamWriter]:
        has_version = self.settings.activates_versions and not self.writer.is_dry_run
        version = time.time_ns() // 1_000_000 if has_version else None
        stdout = self.writer.stdout
        return [StreamWriter(stream, stdout, report, version) for stream in self.writer.streams]

    def _why_not_whole(self, extraction: Extraction, output: StreamWriter) -> str | None:
        """Return a reason why this run may have missed some of the stream's rows, if any."""
        if self.settings.built_in.start_date and output.name in self.settings.built_in.streams:
            return "'start_date' leaves older rows out"
        if not extraction.scope.is_complete:
            return "some projects or groups could not be listed"
        if cause := extraction.report.incomplete.get(output.name):
            return f"some rows of {cause} failed, were skipped or may be hidden from the token"
        return None

    async def _read(
        self,
        extraction: Extraction,
        bookmarks: Bookmarks,
        outputs: Sequence[StreamWriter],
        checkpoint: Callable[[], None],
    ) -> None:
        client, report = extraction.client, extraction.report
        built_in, endpoints = [], []
        scope = EndpointScope(extraction, lambda: run.scope())  # noqa: PLW0108 - `run` is made below
        for stream, output in zip(self.writer.streams, outputs, strict=True):
            if isinstance(stream, BuiltInStream):
                output.declare(stream.effective_schema)
                built_in.append((stream.definition, output))
            elif isinstance(stream, EndpointStream):
                shared = client, bookmarks, report, scope
                endpoints.append(
                    EndpointSync(stream.reader, stream.catalog_schema, output, *shared)
                )
        with_groups = any(each.reader.owner_kind == "group" for each in endpoints)
        run = BuiltInRun(extraction, bookmarks, built_in, SCOPE_RESOURCES, with_groups=with_groups)
        await gather_limited((each.declare() for each in endpoints), client.concurrency)
        parts = [
            gather_limited((each.read() for each in endpoints), client.concurrency),
            run.read(checkpoint),
        ]
        await gather_limited(parts, len(parts))
        report.project_paths = [each.path for each in extraction.scope.owners["project"].values()]


async def _supervise(work: Coroutine[None, None, None], tick: Callable[[], None]) -> None:
    """Run `work`, and call `tick` ten times a second. If `tick` raises, cancel the work."""
    reading = asyncio.create_task(work)
    try:
        while not (await asyncio.wait([reading], timeout=_TICK_SECONDS))[0]:
            tick()
    except RunError:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
        raise
    await reading
