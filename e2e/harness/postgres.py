"""A Postgres server, and a PgBouncer, that listen only on a socket in a folder of their own."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .processes import stop
from .waiting import eventually

_NOBODY = 65534


def _running_in(folder: str) -> dict[str, Any]:
    options: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
    if os.getuid() == 0:  # Both programs refuse to run as root.
        os.chown(folder, _NOBODY, _NOBODY)
        options |= {"user": _NOBODY, "group": _NOBODY}
    return options


@contextmanager
def postgres() -> Iterator[str]:
    """Give the address of an empty database."""
    initdb = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    assert initdb, "Postgres is not installed; scripts/test installs it"
    programs = Path(initdb).parent
    # A socket needs a short path.
    with tempfile.TemporaryDirectory(prefix="sl-pg-", dir="/tmp") as folder:
        options = _running_in(folder)
        subprocess.run(
            [
                initdb,
                "--no-sync",
                "--auth=trust",
                "--username=test",
                "--encoding=UTF8",
                "--no-locale",
                "data",
            ],
            check=True,
            **options,
        )
        with subprocess.Popen(
            [programs / "postgres", "-F", "-h", "", "-k", folder, "-D", "data"], **options
        ) as server:
            try:
                ready = [str(programs / "pg_isready"), "-q", "-h", folder, "-U", "test", "-d", "postgres"]
                eventually(lambda: subprocess.call(ready) == 0, "Postgres to start")
                yield f"postgres://test@/postgres?host={folder}"
            finally:
                server.send_signal(signal.SIGQUIT)


@contextmanager
def pgbouncer(database: str, mode: str = "transaction") -> Iterator[str]:
    """Give the address of a pooler, with few connections, before a database that `postgres` gave."""
    program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
    assert program, "PgBouncer is not installed; scripts/test installs it"
    with tempfile.TemporaryDirectory(prefix="sl-pg-", dir="/tmp") as folder:
        Path(folder, "users.txt").write_text('"test" ""\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host={database.partition('host=')[2]}\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\n"
            "auth_type = trust\nauth_file = users.txt\nstats_users = test\n"
            f"pool_mode = {mode}\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        pooler = subprocess.Popen([program, "-q", "pgbouncer.ini"], **_running_in(folder))
        try:
            eventually(Path(folder, ".s.PGSQL.5432").exists, "PgBouncer to start")
            yield f"postgres://test@/postgres?host={folder}"
        finally:
            stop(pooler)
