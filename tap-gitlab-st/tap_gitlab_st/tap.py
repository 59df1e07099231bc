"""The tap as a singer-sdk plugin. It reads the settings, and leaves the work to `Sync`."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, TextIO, override

import click
from singer_sdk import PluginBase, Tap, metrics
from singer_sdk.helpers.capabilities import CapabilitiesEnum, PluginCapabilities, TapCapabilities

from ._common import command
from ._common.errors import ConfigError
from ._common.findings import Findings
from ._common.options import Values, json_schema
from ._common.outcome import OUTCOME
from ._common.signals import Signals
from ._common.writing import check_writable
from .check import check_gitlab
from .config.declared import OPTIONS
from .config.settings import Settings
from .reading import Run
from .report import Report
from .singer.inputs import read_catalog, read_state
from .singer.sdk_streams import BuiltInStream, EndpointStream, SdkStream
from .singer.stdout import Stdout
from .singer.writer import MessageWriter
from .streams import STREAM_SETS, STREAMS
from .sync import Sync

_SIGNAL_GRACE_SECONDS = 2


class TapGitLab(Tap):
    """Reads GitLab's REST API: any endpoint, and built-in incremental streams."""

    name = "tap-gitlab-st"
    package_name = command.distribution(name)
    config_jsonschema: ClassVar[Values] = json_schema(OPTIONS)
    capabilities: ClassVar[list[CapabilitiesEnum]] = [
        TapCapabilities.CATALOG,
        TapCapabilities.STATE,
        TapCapabilities.DISCOVER,
        PluginCapabilities.ACTIVATE_VERSION,
        PluginCapabilities.ABOUT,
        PluginCapabilities.STREAM_MAPS,
        PluginCapabilities.FLATTENING,
        PluginCapabilities.STRUCTURED_LOGGING,
    ]

    @override
    def __init__(
        self,
        *,
        config: Values | None = None,
        state: Values | None = None,
        parse_env_config: bool = False,
        validate_config: bool = True,
        **kwargs: Any,
    ) -> None:
        values = command.read_settings(type(self), OPTIONS, config, env=parse_env_config)
        self.settings = Settings.parse(values, STREAM_SETS)
        if validate_config:
            self.settings.check_complete(unread_variables=() if parse_env_config else os.environ)
        if values.pop("batch_config", None):
            self.logger.warning("'batch_config' has no effect in this tap.")
        # singer-sdk must not see this setting. It would write ACTIVATE_VERSION before a stream's
        # records, even if the run then failed.
        values.pop("emit_activate_version_messages", None)
        self._stdout, self._given_state = Stdout(), state or {}
        self._has_synced = False
        super().__init__(config=values, state=state, message_writer=self._stdout, **kwargs)
        self.streams  # noqa: B018 - compiles the endpoints, so that a wrong one shows now

    @override
    def _setup_signal_handlers(self) -> None:
        """Install no handlers here, as a caller in Python keeps its own. See `sync_once`."""

    @override
    def setup_mapper(self) -> None:
        """Create the mapper without registering the streams.

        An endpoint may need a request to learn its schema, so each stream registers itself later.
        """
        PluginBase.setup_mapper(self)

    @override
    def discover_streams(self) -> Sequence[SdkStream]:
        """Return the built-in streams that the setting `streams` names, and the endpoints."""
        settings = self.settings
        return [
            *(BuiltInStream(self, STREAMS[name], self) for name in settings.built_in.streams),
            *(EndpointStream(self, settings, each, self) for each in settings.endpoints),
        ]

    def read(self, streams: Sequence[SdkStream] | None = None) -> Run:
        """Prepare a run for a caller in Python.

        It reads `streams`, or else the selected streams.
        """
        sync = partial(self._sync, self._selected() if streams is None else streams)
        return Run(sync, self._given_state, self.config.get("report_path"))

    def sync_once(self) -> None:
        """Write the selected streams to stdout, as the command does."""
        if self._has_synced:
            return
        self._has_synced = True
        signals = Signals(_SIGNAL_GRACE_SECONDS, self.logger)
        signals.install()
        on_start = partial(setattr, OUTCOME, "details")
        report = self._sync(self._selected(), self._stdout, signals.check, on_start)
        for stream, rows in (+report.rows).items():
            with metrics.record_counter(stream) as counter:
                counter.increment(rows)
        report.raise_if_failed()

    def _sync(
        self,
        streams: Sequence[SdkStream],
        stdout: Stdout,
        check_stop: Callable[[], None],
        on_start: Callable[[Report], None],
    ) -> Report:
        sync = Sync(self.settings, self._given_state, MessageWriter(stdout, streams))
        return sync.run(check_stop, on_start)

    def _selected(self) -> list[SdkStream]:
        self._check_selection()
        return [s for s in self.streams.values() if isinstance(s, SdkStream) and s.selected]

    def _check_selection(self) -> None:
        """Refuse a catalog or Meltano selection of a stream that the setting `streams` lacks."""
        named = set(re.findall(r'"(\w+)[."]', os.environ.get("MELTANO_EXTRACT__SELECT", "")))
        entries = (self.input_catalog or {}).items()
        named |= {name for name, entry in entries if entry.metadata.root.selected}
        if missing := sorted(named & STREAMS.keys() - self.streams.keys()):
            wanted = [*self.config.get("streams", ["default"]), *missing]
            raise ConfigError(
                f"The selection has {', '.join(missing)}, which 'streams' leaves out. Set "
                f"'streams' to {','.join(wanted)}."
            )

    @classmethod
    @override
    def cb_config(cls, ctx: click.Context, param: click.Option, value: tuple[str, ...]) -> Any:
        """Read JSON configs and SeaTunnel job files."""
        given = super().cb_config(ctx, param, tuple(path for path in value if path == "ENV"))
        given.config = command.read_configs(value, "tap_gitlab_st.config.seatunnel:config_from_job")
        return given

    @classmethod
    @override
    def invoke(  # type: ignore[override]
        cls, *, config: Any, state: TextIO | None, catalog: TextIO | None, check: bool, **about: Any
    ) -> None:
        """Run the command.

        singer-sdk's `sync_all` would give the same output, but would log each stream as if it ran
        alone.
        """
        if about["about"]:
            super().invoke(**about)
        if check:
            findings = Findings()
            with findings.step():
                tap = cls(config=config.config, parse_env_config=config.parse_env)
                with findings.step():
                    check_writable(tap.config.get("report_path"), "report_path")
                check_gitlab(tap.settings, findings)
            findings.end()
        cls.print_version(print_fn=cls.logger.info)
        tap = cls(
            config=config.config,
            parse_env_config=config.parse_env,
            state=read_state(state.buffer) if state else None,
            catalog=read_catalog(catalog.buffer) if catalog else None,
        )
        tap.sync_once()
