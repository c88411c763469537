"""A server of one's own, for a test or a notebook."""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ._errors import StatelockClientError
from ._session_url import SessionUrl, create_session_url

_PATIENCE_SECONDS = 30
_LISTENING = re.compile(r"listening on (http://\S+)\n")


class LocalServer:
    """A running server. `stop`, the end of a `with` block or the end of Python stops it."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path, artifacts: Path, api_key: str) -> None:
        self.url = ""
        self.api_key = api_key
        self.artifact_dir = artifacts
        self._process, self._folder = process, folder
        atexit.register(self.stop)

    def session_url(self, saved_session: str | None = None, save_session: bool = False) -> SessionUrl:
        """Ask this server for a session."""
        return create_session_url(
            self.url, api_key=self.api_key, saved_session=saved_session, save_session=save_session
        )

    def log(self) -> str:
        """Return the server's log so far."""
        return (self._folder / "server.log").read_text(errors="replace")

    def stop(self) -> None:
        """End every session, and remove all but an `artifact_dir` that was given."""
        atexit.unregister(self.stop)
        self._process.send_signal(signal.SIGINT)  # SIGTERM would wait for the sessions.
        try:
            self._process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self) -> LocalServer:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _await_address(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (found := _LISTENING.search(self.log())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                log = self.log()
                self.stop()
                raise StatelockClientError(f"the Statelock server did not start:\n{log}")
            time.sleep(0.02)
        self.url = found[1]


def start_local_server(
    policy_file: str | os.PathLike[str],
    agent_id: str,
    *,
    binary: str | os.PathLike[str] | None = None,
    **settings: object,
) -> LocalServer:
    """Start a server on a free loopback port, with a new key for the agent.

    `binary` defaults to `STATELOCK_BINARY`, then to `statelock` on the PATH. A setting is named in lower
    case: `demo=True` is STATELOCK_DEMO. Those in this process's environment are not passed on, so that a
    test cannot write to a real server's database, except for the STATELOCK_CHROMIUM_* ones.
    """
    wanted = os.fspath(binary or os.environ.get("STATELOCK_BINARY") or "statelock")
    program = shutil.which(wanted)
    if not program:
        raise StatelockClientError(f"found no program {wanted!r}: put it on the PATH or set STATELOCK_BINARY")
    folder = Path(tempfile.mkdtemp(prefix="statelock-"))
    key = f"slk_{secrets.token_urlsafe(32)}"
    entry = {"agent_id": agent_id, "key_sha256": hashlib.sha256(key.encode()).hexdigest()}
    (folder / "keys.yaml").write_text(json.dumps({"agents": [entry]}))
    settings = {
        "policy_file": os.fspath(policy_file),
        "auth_keys_file": folder / "keys.yaml",
        "artifact_dir": folder / "artifacts",
        "signing_key_file": folder / "signing.key",
    } | settings
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("STATELOCK_") or name.startswith("STATELOCK_CHROMIUM_")
    } | {f"STATELOCK_{name.upper()}": str(value) for name, value in settings.items()}
    with (folder / "server.log").open("wb") as log:
        process = subprocess.Popen([program, "--port", "0"], env=environment, stdout=log, stderr=log)
    server = LocalServer(process, folder, Path(str(settings["artifact_dir"])), key)
    server._await_address()
    return server
