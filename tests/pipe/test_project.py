"""Files of the project that must stay in step, and the examples."""

import re
import subprocess
import sys
import tomllib
from collections import Counter

import pytest

from tests.support import generated
from tests.support.commands import ROOT, TAP, TARGET
from tests.support.sandbox import GitLab, World


def test_mapping_and_delivery_know_nothing_of_singer():
    code = "import sys, target_sensorsdata.writer; print('singer_sdk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


@pytest.mark.parametrize(
    "name",
    # The picture is made by running the demo.
    [
        pytest.param(name, marks=[pytest.mark.slow] * name.endswith(".svg"))
        for name in generated.PARTS
    ],
)
def test_generated_parts_are_current(name):
    assert (ROOT / name).read_text() == generated.fresh(name), "run `make generated`"


def test_the_root_distribution_is_the_sum_of_the_two():
    root, tap, target = (
        tomllib.loads((ROOT / n / "pyproject.toml").read_text())["project"]
        for n in (".", TAP, TARGET)
    )
    assert set(root["dependencies"]) == {*tap["dependencies"], *target["dependencies"]}
    assert root["scripts"] == tap["scripts"] | target["scripts"]
    del target["optional-dependencies"]["flink"]  # PyFlink does not run on the tap's Python
    assert root["optional-dependencies"] == target["optional-dependencies"]
    assert root["version"] == tap["version"] == target["version"]


@pytest.mark.parametrize("name", [TAP, TARGET])
def test_no_two_modules_or_classes_of_a_plugin_share_a_name(name):
    files = [*(ROOT / name).glob("*/**/[!_]*.py"), *ROOT.glob("common/[!_]*.py")]
    files = {path.resolve() for path in files}
    source = "".join(path.read_text() for path in files)
    classes = re.findall(r"^class _?(\w+)", source, re.MULTILINE)
    for names in (classes, [path.stem for path in files]):
        assert [name for name, count in Counter(names).items() if count > 1] == []


def example(work, name, sensors, gitlab=None):
    """A copy that points at the test's own stand-ins."""
    text = (ROOT / "examples" / name).read_text().replace("http://127.0.0.1:8106", sensors.url)
    text = text.replace("http://127.0.0.1:8929", gitlab.url if gitlab else "")
    return work.file(text, name[name.index(".") :])


@pytest.mark.parametrize(
    ("tap", "target", "kind", "count"),
    [
        ("tap.json", "target.json", "gitlab_pipeline_finished", 36),
        ("endpoint-tap.json", "endpoint-target.json", "IssueFiled", 36),
        ("job.conf", "job.conf", "item_set", 3),
    ],
)
def test_examples(work, sensors, tap, target, kind, count):
    with GitLab(World.sample()) as gitlab:
        work.pipe(*(example(work, name, sensors, gitlab) for name in (tap, target))).ok()
    assert sum(each.get("event", each["type"]) == kind for each in sensors.records) == count
