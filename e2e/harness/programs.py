"""Agents that are programs of their own, and `statelock connect` for those that need it."""

import os
import re
import subprocess
from pathlib import Path

from .processes import stop
from .server import REPOSITORY, Server
from .waiting import eventually

# The large npm packages, which `scripts/test slow` installs.
PACKAGES = REPOSITORY / "e2e/matrix/packages/node_modules"
TSC = REPOSITORY / "node_modules/.bin/tsc"


def run(*command: object, folder: Path | None = None, environment: dict[str, str] | None = None) -> str:
    """Run a program that must succeed, and return what it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=os.environ | (environment or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_stagehand_project(folder: Path) -> None:
    """Do for a copy of examples/journal what `npm install` and tsc would, with the packages at hand."""
    for name, source in {
        "@browserbasehq/stagehand": PACKAGES / "@browserbasehq/stagehand",
        "@statelock/client": REPOSITORY / "sdk/js",
        "@types/node": REPOSITORY / "node_modules/@types/node",
    }.items():
        (folder / "node_modules" / name).parent.mkdir(parents=True)
        (folder / "node_modules" / name).symlink_to(source)
    run(TSC, folder=folder)


class Connect:
    """A running `statelock connect`, whose address is `url`."""

    def __init__(self, binary: str, server: Server, *flags: object) -> None:
        self._log = server.folder / "connect.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [binary, "connect", "--port", "0", *map(str, flags)],
                env=os.environ | {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key},
                stderr=log,
            )
        try:
            self.url = eventually(lambda: re.search(r"listening on (\S+)\n", self.log()), "connect")[1]
        except BaseException:
            self.close()
            raise

    def log(self) -> str:
        return self._log.read_text()

    def close(self) -> None:
        stop(self.process)
        print(f"statelock connect:\n{self.log()}")
