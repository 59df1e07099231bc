"""The text form of `--about`, which describes each setting. singer-sdk's form only names them."""

from __future__ import annotations

import json
import textwrap
from typing import override

from singer_sdk.about import AboutFormatter, AboutInfo


class DescribedSettings(AboutFormatter, format_name="text"):
    """Formats `--about` as text. Defining this class replaces singer-sdk's own text format."""

    @override
    def format_about(self, about_info: AboutInfo) -> str:
        lines = [
            f"{about_info.name} {about_info.version}, on singer-sdk {about_info.sdk_version}",
            str(about_info.description),
            f"Capabilities: {', '.join(map(str, about_info.capabilities))}",
            f"With --config ENV, each setting is also read from {about_info.env_var_prefix}<NAME>.",
        ]
        for name, schema in about_info.settings["properties"].items():
            kinds = schema.get("type", [])
            notes = [
                " or ".join(k for k in kinds if k != "null") if isinstance(kinds, list) else kinds
            ]
            notes += [f"default {json.dumps(schema['default'])}"] if "default" in schema else []
            notes += ["secret"] if schema.get("secret") else []
            described = textwrap.indent(textwrap.fill(schema.get("description", ""), 84), "    ")
            lines += ["", f"{name} ({', '.join(notes)})", described]
        return "\n".join(lines)
