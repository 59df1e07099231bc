"""The Meltano definitions and the Dockerfile, used outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.commands import BIN, ROOT, TAP, TARGET, Workspace
from tests.support.manual import blocks
from tests.support.sandbox import TOKEN


def test_a_new_meltano_project_adds_both_plugins_and_runs(tmp_path, gitlab, world, shop, sensors):
    world.many("issues", shop, 3)
    work = Workspace(tmp_path)
    # The installer needs the user's own cache, index settings and proxy.
    work.env = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "MELTANO_SEND_ANONYMOUS_USAGE_STATS": "false",
        "MELTANO_CLI_DISABLE_VERSION_CHECK": "true",
        "NO_PROXY": "127.0.0.1",
        "TAP_GITLAB_ST_API_URL": gitlab.url,
        "TAP_GITLAB_ST_ACCESS_TOKEN": TOKEN,
        "TARGET_SENSORSDATA_SERVER_URL": sensors.server_url,
        "TARGET_SENSORSDATA_LEDGER": str(tmp_path / "ledger.sqlite"),
    }
    steps = ["meltano init project && cd project"]
    steps += [blocks(f"{name}/README.md", "sh")[-1] for name in (TAP, TARGET)]
    steps += [
        "meltano config set tap-gitlab-st groups acme",
        "meltano config set tap-gitlab-st streams issues",
        "meltano config set target-sensorsdata preset gitlab",
        *["meltano run tap-gitlab-st target-sensorsdata"] * 2,
    ]
    script = "\n".join(steps).replace("/path/to/clone", str(ROOT))
    work.run(["bash", "-ec", script], timeout=900).ok()
    assert [event["event"] for event in sensors.events].count("gitlab_issue_opened") == 3
    plugins = yaml.safe_load((tmp_path / "project/meltano.yml").read_text())["plugins"]
    for plugin in (*plugins["extractors"], *plugins["loaders"]):
        assert all(each["label"] and each["description"] for each in plugin["settings"])


def test_the_dockerfiles_commands_in_an_empty_environment(tmp_path, gitlab, world, shop, sensors):
    """No image is built. The commands run with this Python, under a folder that stands for `/`."""
    world.many("issues", shop, 3)
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    assert re.findall(r"^USER (.*)", text, re.MULTILINE) == ["1000:1000"]
    text = re.sub(r"/(src|opt|data)\b", rf"{tmp_path}/\1", text)
    text = text.replace("-o 1000 -g 1000", f"-o {os.getuid()} -g {os.getgid()}")
    (tmp_path / "src").mkdir()
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        subprocess.run(["cp", "-a", ROOT / name, tmp_path / "src"], check=True)
    for command in re.findall(r"^RUN (.*)", text, re.MULTILINE):
        subprocess.run(["sh", "-c", re.sub("^python", sys.executable, command)], check=True)
    shutil.rmtree(tmp_path / "src")

    work = Workspace(tmp_path / "data", Path(tmp_path / "opt/venv/bin"))
    variables = re.search(r"^ENV (.*)", text, re.MULTILINE)[1].replace("$PATH", os.defpath)
    work.env = dict(each.split("=") for each in variables.split())
    work.run(["env", *json.loads(re.search(r"^CMD (.*)", text, re.MULTILINE)[1])]).ok()
    work.run(["env", "python", "-c", "import psycopg"]).ok()
    tap = {"api_url": gitlab.url, "access_token": TOKEN, "groups": "acme", "streams": "issues"}
    work.pipe(tap, {"server_url": sensors.server_url, "preset": "gitlab"}).ok()
    assert [event["event"] for event in sensors.events].count("gitlab_issue_opened") == 3
    assert list(work.folder.rglob("*.sqlite")), "the ledger lies on the volume"
