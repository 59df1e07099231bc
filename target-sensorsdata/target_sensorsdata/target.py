"""The singer-sdk target class, with the command's flags and the task that each flag runs."""

from __future__ import annotations

# Python imports these modules only when they are first used, so that a load starts fast.
__lazy_modules__ = [
    "target_sensorsdata.inspection.draft.drafter",
    "target_sensorsdata.inspection.preview.rehearsal",
    "target_sensorsdata.inspection.setup.reconcile",
]

import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import IO, Any, ClassVar, override

import click
from singer_sdk import Target, metrics
from singer_sdk.helpers.capabilities import CapabilitiesEnum, PluginCapabilities
from singer_sdk.io_base import SingerReader
from singer_sdk.mapper import PluginMapper

from ._common import command
from ._common.errors import RunError, os_errors
from ._common.findings import Findings
from ._common.options import Values, json_schema
from ._common.outcome import OUTCOME
from ._common.signals import Signals
from ._common.writing import write_stdout
from .config.declared import OPTIONS, OperatingOptions, RunOptions
from .config.preset import Preset
from .config.settings import Settings
from .inspection.check import check_target
from .inspection.draft.drafter import Drafter
from .inspection.preview.rehearsal import preview
from .inspection.setup.reconcile import set_up
from .inspection.verify import verify_counts
from .report import Report
from .singer.loader import Loader
from .writer import Observer

_SIGNAL_GRACE_SECONDS = 5
_INSPECTIONS = {"check": check_target, "verify": verify_counts}
_TASKS = ("print_preset", "draft", "preview", "setup", *_INSPECTIONS)
_FLAGS = {
    "draft": "Print a config for the input's streams, and ask about each doubtful guess.",
    "preview": "Show what the input would send and every problem, and send nothing.",
    "setup": "List the events and properties that SensorsData lacks for this config.",
    "yes": "With --setup, create them.",
    "verify": "Compare the ledger's counts of events with the server's.",
}


def _byte_reader(file_input: IO[str] | None) -> Callable[[int], bytes]:
    """Return a function that reads some bytes from the file, or else from stdin."""
    file = file_input or sys.stdin
    if hasattr(file, "buffer"):
        return file.buffer.read1  # type: ignore[no-any-return]
    return lambda size: file.read(size).encode()


class _Reader(SingerReader):
    """Gives the input to the loader, which is several times faster than singer-sdk's sinks."""

    loader: Loader

    @override
    def process_lines(
        self,
        file_input: IO[str] | None,
        callbacks: dict[str, Callable[[Values], None]],
    ) -> Counter[str]:
        return self.loader.read(_byte_reader(file_input))


class TargetSensorsData(Target):
    """Maps any tap's records to SensorsData events, profiles, details and items."""

    name = "target-sensorsdata"
    package_name = command.distribution(name)
    config_jsonschema: ClassVar[Values] = json_schema(OPTIONS)
    capabilities: ClassVar[list[CapabilitiesEnum]] = [
        PluginCapabilities.ABOUT,
        PluginCapabilities.STREAM_MAPS,
        PluginCapabilities.FLATTENING,
        PluginCapabilities.BATCH,
        PluginCapabilities.STRUCTURED_LOGGING,
    ]

    def __init__(
        self, *, config: Values | None = None, parse_env_config: bool = False, **kwargs: Any
    ) -> None:
        values = command.read_settings(type(self), OPTIONS, config, env=parse_env_config)
        settings = Settings.parse(values)
        zones = sorted({spec.formats.timezone for spec in settings.mappings})
        self.logger.info(
            "%s v%s. DATE values are written in %s ('timezone').",
            *(self.name, self.plugin_version, ", ".join(zones)),
        )
        reader = _Reader()
        super().__init__(config=values, message_reader=reader, **kwargs)
        one_request = (settings.run.connect_timeout_ms + settings.run.socket_timeout_ms) / 1000
        signals = Signals(one_request + _SIGNAL_GRACE_SECONDS, self.logger)
        signals.install()
        self._loader = reader.loader = Loader(settings, self.mapper, signals.check)
        OUTCOME.details = self._loader.report

    @override
    def process_endofpipe(self) -> None:
        """Deliver the rest, write the last state and log singer-sdk's record counts."""
        self._loader.finish()
        for stream, counts in self._loader.report.streams.items():
            if counts.read:
                with metrics.record_counter(stream) as counter:
                    counter.increment(counts.read)

    @override
    @classmethod
    def cb_config(cls, ctx: click.Context, param: click.Option, value: tuple[str, ...]) -> Any:
        """Read JSON configs and SeaTunnel job files."""
        given = super().cb_config(ctx, param, tuple(path for path in value if path == "ENV"))
        given.config = command.read_configs(
            value, "target_sensorsdata.config.seatunnel:config_from_job"
        )
        return given

    @override
    @classmethod
    def invoke(  # type: ignore[override]
        cls, *, config: Any, file_input: IO[str] | None, **flags: Any
    ) -> None:
        """Load the input, unless a flag asks for something else."""
        tasks = {name: value for name in _TASKS if (value := flags.pop(name))}
        may_create = flags.pop("yes")
        if flags["about"]:
            super().invoke(**flags)
        _check_flags(list(tasks), may_create=may_create)
        if not tasks:
            # singer-sdk's own `invoke` would log a line before the one that states the time zone.
            cls(config=config.config, parse_env_config=config.parse_env).listen(file_input)
            return
        read = partial(command.read_settings, cls, OPTIONS, config.config, env=config.parse_env)
        if "print_preset" in tasks:
            preset = Preset.of(read() | {"preset": tasks["print_preset"]})
            mappings = [each for _, each in preset.mappings]
            click.echo(json.dumps({"mappings": mappings}, indent=2, ensure_ascii=False))
        elif "draft" in tasks:
            _draft(config.config, read(), file_input)
        elif "preview" in tasks:
            _preview(read(), file_input)
        elif "setup" in tasks:
            _set_up(read(), may_create=may_create)
        else:
            findings = Findings()
            with findings.step():
                settings = Settings.parse(read())
                for name in tasks:
                    _INSPECTIONS[name](settings, findings)
            findings.end()

    @override
    @classmethod
    def get_singer_command(cls) -> click.Command:
        """Add the target's own flags to singer-sdk's command."""
        made = super().get_singer_command()
        made.params += [
            click.Option([f"--{name}"], is_flag=True, help=text) for name, text in _FLAGS.items()
        ]
        made.params.append(
            click.Option(
                ["--print-preset"],
                type=click.Choice(["gitlab"]),
                is_flag=False,
                flag_value="gitlab",
                help="Print the preset's mappings as a config to adapt.",
            )
        )
        return made


def _check_flags(tasks: list[str], *, may_create: bool) -> None:
    """Refuse flags that cannot be used together."""
    if may_create and "setup" not in tasks:
        raise click.UsageError("--yes goes with --setup.")
    if len(tasks) > 1 and not _INSPECTIONS.keys() >= set(tasks):
        given = " and ".join(f"--{name.replace('_', '-')}" for name in tasks)
        raise click.UsageError(f"{given} cannot be combined. Run them one after the other.")


def _observe(
    settings: Settings, values: Values, file_input: IO[str] | None, observer: Observer
) -> Report:
    """Take the input through the same code as a run, but report to an observer and send nothing."""
    maps = PluginMapper(plugin_config=values, logger=TargetSensorsData.logger)
    loader = Loader(settings, maps, lambda: None, observer)
    loader.read(_byte_reader(file_input))
    loader.finish()
    return loader.report


def _refuse_terminal(file_input: IO[str] | None, flag: str) -> None:
    """Refuse to read from a terminal, where the command would wait in silence for typing."""
    if (file_input or sys.stdin).isatty():
        raise click.UsageError(f"{flag} reads a tap's output. Pipe a tap in, or give --input FILE.")


def _draft(written: Values, values: Values, file_input: IO[str] | None) -> None:
    _refuse_terminal(file_input, "--draft")
    drafter = Drafter(written, values)
    no_mappings = Settings(RunOptions(ledger="off"), OperatingOptions(), [], Preset())
    _observe(no_mappings, values, file_input, drafter)
    config, questions = drafter.finish()
    with os_errors("write to standard output"):
        write_stdout(f"{config}\n".encode())
    click.echo(questions, err=True)


def _preview(values: Values, file_input: IO[str] | None) -> None:
    _refuse_terminal(file_input, "--preview")
    settings = Settings.parse(values, needs_server=False)
    if not preview(settings, partial(_observe, settings, values, file_input)):
        raise RunError("A real run would fail. The preview lists the problems.")


def _set_up(values: Values, *, may_create: bool) -> None:
    # With a key, the project to set up comes from `server_url`.
    set_up(Settings.parse(values, needs_server="api_key" in values), may_create=may_create)
