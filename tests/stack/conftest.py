import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import BIN

_databases = itertools.count()


@pytest.fixture(scope="session")
def postgres_port():
    """A real server on loopback, with the password `SECRET-pw`."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    assert found, "install PostgreSQL, and put initdb on the PATH"
    programs = Path(found).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        (Path(folder) / "password").write_text("SECRET-pw")

        def run(program, *args):
            line = [programs / program, "-D", "data", *args]
            subprocess.run(line, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        yield port
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres(postgres_port):
    """The URL of an empty database."""
    import psycopg  # noqa: PLC0415 - `make test` does not install it

    server, name = (
        f"postgresql://tester:SECRET-pw@127.0.0.1:{postgres_port}",
        f"db{next(_databases)}",
    )
    with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture
def install(tmp_path):
    """Make a new environment with these packages, and return its `bin`."""
    numbers = itertools.count()

    def run(*arguments, pip=False):
        home = tmp_path / f"venv{next(numbers)}"
        subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, home], check=True)
        line = [BIN / "uv", "pip", "install", "-p", home]
        if pip:
            line = [BIN / "pip", "--python", home, "install", "--no-compile"]
        subprocess.run([*line, "-q", *arguments], check=True, cwd=tmp_path)
        return home / "bin"

    return run
