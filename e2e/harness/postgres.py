"""A Postgres server that listens only on a socket in a folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .waiting import eventually

_NOBODY = 65534


@contextmanager
def postgres() -> Iterator[str]:
    """Give the address of an empty database."""
    initdb = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    assert initdb, "Postgres is not installed; scripts/test installs it"
    programs = Path(initdb).parent
    # A socket needs a short path.
    with tempfile.TemporaryDirectory(prefix="sl-pg-", dir="/tmp") as folder:
        options: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:  # Postgres refuses to run as root.
            os.chown(folder, _NOBODY, _NOBODY)
            options |= {"user": _NOBODY, "group": _NOBODY}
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
