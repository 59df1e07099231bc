"""Installed outside the checkout, in every way that the README gives."""

import shutil
import subprocess

import pytest

from tests.pipe.test_project import example
from tests.support.commands import BIN, ROOT, TAP, TARGET, Workspace
from tests.support.sandbox import GitLab, World


@pytest.fixture
def repository(tmp_path):
    """A git repository of the files as they are now."""
    copy = tmp_path / "repository"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "copy"]):
        subprocess.run([*git, *step], cwd=copy, check=True)
    return copy


@pytest.fixture
def run_examples(tmp_path, sensors):
    def run(tap_bin, target_bin):
        (binaries := tmp_path / "bin").mkdir()
        (binaries / TAP).symlink_to(tap_bin / TAP)
        (binaries / TARGET).symlink_to(target_bin / TARGET)
        work = Workspace(tmp_path, binaries)
        with GitLab(World.sample()) as gitlab:
            gitlab.compress = True
            for pair in [
                ("tap.json", "target.json"),
                ("endpoint-tap.json", "endpoint-target.json"),
                ("job.conf",) * 2,
            ]:
                log = work.pipe(*(example(work, name, sensors, gitlab) for name in pair)).ok().log
                assert log.count(" v0.3.0") == 2
        assert (len(sensors.events), len(sensors.records)) == (314, 332)

    return run


def test_each_plugin_from_its_wheel(repository, install, run_examples):
    for name in (TAP, TARGET):
        subprocess.run([BIN / "uv", "build", "-q", name], cwd=repository, check=True)
    run_examples(*(install(*repository.glob(f"{name}/dist/*.whl")) for name in (TAP, TARGET)))


def test_both_from_the_roots_wheel(repository, install, run_examples):
    subprocess.run([BIN / "uv", "build", "-q"], cwd=repository, check=True)
    both = install(*repository.glob("dist/*.whl"))
    run_examples(both, both)


def test_each_plugin_from_a_git_url(repository, install, run_examples):
    url = f"git+{repository.as_uri()}"
    run_examples(*(install(f"{url}#subdirectory={name}", pip=True) for name in (TAP, TARGET)))


def test_both_from_the_root_with_an_extra(repository, install, run_examples):
    both = install(f"{repository}[postgres]", pip=True)
    subprocess.run([both / "python", "-c", "import psycopg"], check=True)
    run_examples(both, both)


def test_both_from_the_bare_git_url_with_the_lowest_dependencies(repository, install, run_examples):
    url = f"git+{repository.as_uri()}"
    both = install("--resolution", "lowest-direct", "-r", repository / "pyproject.toml", url)
    run_examples(both, both)
