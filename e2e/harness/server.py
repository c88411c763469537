"""A Statelock server in a folder of its own."""

import hashlib
import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from statelock.client import SessionUrl, create_session_url

from .evidence import Evidence
from .processes import stop
from .waiting import eventually

REPOSITORY = Path(__file__).resolve().parents[2]
AGENT = "clerk"
# Each has the key slk_NAME.
REVIEWERS = ("approver", "controller")
DISPATCHER_KEY = "slk_payables"


def policy(*bodies: str) -> str:
    """Return a policy file with one policy for AGENT from each piece of YAML."""
    entries = (f"  - agent_id: {AGENT}\n{textwrap.indent(textwrap.dedent(b), '    ')}\n" for b in bodies)
    return "policies:\n" + "".join(entries)


def _add_people(file: Path) -> None:
    with file.open("a") as keys:
        digest = hashlib.sha256(DISPATCHER_KEY.encode()).hexdigest()
        keys.write(f"dispatchers: [{{dispatcher_id: payables, for: [{AGENT}], key_sha256: '{digest}'}}]\n")
        digest = hashlib.sha256(b"slk_auditor").hexdigest()
        keys.write(f"auditors: [{{auditor_id: auditor, key_sha256: '{digest}'}}]\n")
        keys.write("reviewers:\n")
        for name in REVIEWERS:
            digest = hashlib.sha256(f"slk_{name}".encode()).hexdigest()
            keys.write(f"  - {{reviewer_id: {name}, key_sha256: '{digest}'}}\n")


class Server:
    """Runs `command` in `folder` until it listens. Its environment has no STATELOCK_* but those given."""

    def __init__(self, command: list[str], folder: Path, environment: dict[str, str], key: str) -> None:
        self.binary = command[0]
        self.folder = folder
        self.key = key
        # Where browser profiles go. Not under `folder`, since Chromium's socket needs a short path.
        self.temporary = Path(tempfile.mkdtemp(prefix="sl-"))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STATELOCK_")}
        with (folder / "server.log").open("wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env=inherited | {"TMPDIR": str(self.temporary), "STATELOCK_DRAIN_TIMEOUT": "0"} | environment,
                stdout=log,
                stderr=log,
            )
        try:
            self.url = eventually(self._address, "the server to listen")
        except BaseException:
            self.stop()
            raise

    @classmethod
    def with_policy(
        cls,
        binary: str,
        folder: Path,
        text: str,
        environment: dict[str, str],
        *flags: str,
        people: bool = True,
    ) -> "Server":
        """Start a server on a free port, with a policy file and a key for AGENT. `people` adds the other roles'."""
        key = f"slk_{secrets.token_urlsafe(32)}"
        digest = hashlib.sha256(key.encode()).hexdigest()
        (folder / "keys.yaml").write_text(f"agents: [{{agent_id: {AGENT}, key_sha256: '{digest}'}}]\n")
        if people:
            _add_people(folder / "keys.yaml")
        (folder / "policy.yaml").write_text(text, encoding="utf-8")
        files = {
            "STATELOCK_POLICY_FILE": "policy.yaml",
            "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
            "STATELOCK_ARTIFACT_DIR": "artifacts",
            "STATELOCK_SIGNING_KEY_FILE": "signing.key",
        }
        return cls([binary, "--port", "0", *flags], folder, files | environment, key)

    def log(self) -> str:
        return (self.folder / "server.log").read_text(errors="replace")

    def session_url(self) -> SessionUrl:
        return create_session_url(self.url, api_key=self.key)

    def evidence(self, session_id: str | None) -> Evidence:
        """Part of a record is written after its action is answered: `stop` first to read all of it."""
        return Evidence(self.folder / "artifacts" / "sessions" / str(session_id))

    def audit(self, session_id: str) -> Any:
        """Return what `statelock sessions show` says of a session."""
        command = [self.binary, "sessions", "show", session_id, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder))

    def stop(self) -> None:
        stop(self.process)
        shutil.rmtree(self.temporary, ignore_errors=True)
        assert "WARNING: DATA RACE" not in self.log()

    def _address(self) -> str | None:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server exited with status {self.process.returncode}:\n{self.log()}")
        # "running on" is how statelock-ai, which the benchmark starts, puts it.
        found = re.search(r"(?:listening|running) on (https?://[\d.]+:\d+)\D", self.log())
        return found[1].replace("0.0.0.0", "127.0.0.1") if found else None
