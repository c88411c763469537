"""A Chromium with no Statelock in front of it, to compare against."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from .waiting import eventually

# Like Statelock's own, so that the two browsers differ only in being governed.
_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--window-size=1280,720",
    "--hide-scrollbars",
    "--site-per-process",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-back-forward-cache",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-features=PaintHolding",
    "--disable-popup-blocking",
    "--disable-prompt-on-repost",
    "--disable-quic",
    "--disable-sync",
    "--use-mock-keychain",
]


def find_chromium() -> str:
    for name in (os.environ.get("STATELOCK_CHROMIUM_PATH", ""), "chromium-headless-shell", "chromium"):
        if path := shutil.which(name):
            return path
    raise RuntimeError("no Chromium found: run scripts/test, or set STATELOCK_CHROMIUM_PATH")


class Chromium:
    def __init__(self, *flags: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="ungoverned-"))
        command = [find_chromium(), *_FLAGS, *flags, f"--user-data-dir={self._folder}"]
        log = self._folder / "stderr.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [*command, "--remote-debugging-port=0", "about:blank"],
                stdout=output,
                stderr=output,
                env=os.environ | {"TMPDIR": str(self._folder)},
                start_new_session=True,
            )
        try:
            found = eventually(lambda: re.search(r"listening on (ws://\S+)\n", log.read_text()), "Chromium")
        except AssertionError:
            said = log.read_text()
            self.close()
            raise RuntimeError(f"Chromium did not start:\n{said}") from None
        self.ws_url: str = found[1]

    def close(self) -> None:
        # Debian's program is a script, which leaves the browser running when it alone is stopped.
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
