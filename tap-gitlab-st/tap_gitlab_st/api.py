"""The tap as a Python function."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ._common.command import as_run_errors
from ._common.errors import ConfigError
from .reading import Run
from .tap import TapGitLab


def read(
    config: Mapping[str, Any],
    *,
    state: Mapping[str, Any] | None = None,
    catalog: Mapping[str, Any] | None = None,
) -> Run:
    """Check the config, and return a run that starts when a loop reads from it.

    `config` has the same settings as the command's JSON file. `state` is the state of an earlier
    run, and `catalog` selects streams and fields as `--catalog` does.
    """
    for name, value in {"config": config, "state": state, "catalog": catalog}.items():
        if not isinstance(value, Mapping | None):
            raise ConfigError(f"'{name}' must be a dict. If it is JSON text, parse it first.")
    # singer-sdk modifies these dicts, so it gets copies.
    given: dict[str, Any] = {
        "config": deepcopy(dict(config)),
        "state": deepcopy(dict(state or {})),
        "catalog": deepcopy(dict(catalog)) if catalog else None,
    }
    with as_run_errors():
        return TapGitLab(**given).read()
