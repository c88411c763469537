"""A folder that is put back to an older state stops the server, by our witness and by another's."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.harness import AGENT, REPOSITORY, Server, eventually, find_chromium, free_port, policy
from e2e.harness.processes import stop
from e2e.harness.waiting import PATIENCE_SECONDS

KEYS = {
    f"{role}s": [{f"{role}_id": name, "key_sha256": hashlib.sha256(f"slk_{name}".encode()).hexdigest()}]
    for role, name in (("agent", AGENT), ("auditor", "auditor"))
}


def get(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class Office:
    """One server's files and commands."""

    def __init__(self, binary, folder, cleanup, connect_cdp):
        self.binary, self.folder, self.cleanup, self.connect_cdp = binary, folder, cleanup, connect_cdp
        (folder / "policy.yaml").write_text(policy("operations: []"))
        (folder / "keys.yaml").write_text(json.dumps(KEYS))
        self.settings = {
            "STATELOCK_POLICY_FILE": "policy.yaml",
            "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
            "STATELOCK_SIGNING_KEY_FILE": "signing.key",
            "STATELOCK_CHROMIUM_PATH": find_chromium(),
            "STATELOCK_METRICS_ADDRESS": "127.0.0.1:0",
        }
        self.key = self.run("signing-key", "--name", "bank.example").stdout.strip()

    def run(self, *words):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STATELOCK_")}
        command, environment = [self.binary, *words], inherited | self.settings
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )

    def start(self):
        server = Server([self.binary, "--port", "0"], self.folder, self.settings, f"slk_{AGENT}")
        self.cleanup.callback(server.stop)
        return server

    def verify(self, *flags):
        return self.run("verify", "artifacts", "--witness", self.settings["STATELOCK_WITNESSES"], *flags)

    def session(self, server):
        cdp = self.connect_cdp(server.session_url().ws_url)
        cdp.call("Browser.getVersion")
        cdp.close()

    def roll_back(self):
        """Run two sessions, and put back the folder from between them. Return the server that starts on it."""
        for count in 1, 2:
            server = self.start()
            self.session(server)
            server.stop()
            assert f"OK. Sessions: {count} whole." in self.verify("--strict").stdout
            shutil.copytree(self.folder / "artifacts", self.folder / f"after-{count}")
        shutil.rmtree(self.folder / "artifacts")
        shutil.copytree(self.folder / "after-1", self.folder / "artifacts")
        assert "it was rolled back" in self.verify().stdout
        return self.start()


@pytest.fixture
def office(binary, tmp_path, cleanup, connect_cdp):
    return Office(binary, tmp_path, cleanup, connect_cdp)


def test_a_rollback_is_loud_until_it_is_acknowledged(office, binary, tmp_path, cleanup, playwright):
    (tmp_path / "witness").mkdir()
    command = [binary, "witness", "--dir", "state", "--port", "0", "--log-key", office.key]
    witness = Server(command, tmp_path / "witness", {}, "")
    cleanup.callback(witness.stop)
    office.settings["STATELOCK_WITNESSES"] = f"{witness.log().splitlines()[0]}@{witness.url}"
    server = office.roll_back()

    status, detail = get(server.url + "/readyz")
    assert (status, "was rolled back" in detail) == (503, True)
    with pytest.raises(Exception, match="was rolled back"):
        server.session_url()
    metrics = re.search(r"http://\S+/metrics", server.log())[0]
    assert "statelock_evidence_losses 1" in get(metrics)[1]
    doctor = office.run("doctor")
    log = re.search(r"FAIL +losses .*\n.*acknowledge-loss (\S+)", doctor.stdout)[1]

    page = cleanup.enter_context(playwright.chromium.launch(executable_path=find_chromium())).new_page()
    page.goto(server.url + "/audit")
    page.get_by_label("Your auditor key").fill("slk_auditor")
    page.get_by_role("button", name="Sign in").click()
    wait = {"timeout": PATIENCE_SECONDS * 1000}
    expect(page.get_by_role("alert").filter(has_text=f"{log} was rolled back")).to_be_visible(**wait)

    assert office.run("acknowledge-loss", "other", "--by", "Sam", "--reason", "No").returncode == 1
    assert office.run("acknowledge-loss", log, "--by", "Sam", "--reason", "<b>Disk</b>").returncode == 0
    eventually(lambda: get(server.url + "/readyz")[0] == 200, "the server to go on")
    expect(page.get_by_text("Sam acknowledged this: <b>Disk</b>")).to_be_visible(**wait)
    assert "statelock_evidence_losses 0" in get(metrics)[1]
    office.session(server)
    server.stop()

    # The operator's word excuses nothing to an auditor who asks the witness.
    report = json.loads(office.verify("--json").stdout)
    assert [session["status"] for session in report["sessions"]] == ["whole", "whole"]
    assert [fault["path"] for fault in report["faults"]] == [f"servers/{log}/log.jsonl"]
    assert re.search(r"LOSS .*Sam acknowledged(.|\n)*OK\.", office.run("verify", "artifacts").stdout)


@pytest.mark.slow("needs litewitness")
def test_litewitness_countersigns_and_shows_a_rollback(office, tmp_path, cleanup):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    def serve(*command):
        with (tmp_path / "litewitness.log").open("ab") as log:
            cleanup.callback(stop, subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log))

    # A socket needs a short path.
    socket = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sl-", dir="/tmp")) + "/agent"
    environment, tools = {"SSH_AUTH_SOCK": socket, "PATH": os.environ["PATH"]}, REPOSITORY / ".tools/bin"
    serve("ssh-agent", "-D", "-a", socket)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "witness")
    eventually(Path(socket).exists, "the agent")
    run("ssh-add", "-q", "witness")
    fingerprint, address = run("ssh-keygen", "-l", "-f", "witness").split()[1], f"127.0.0.1:{free_port()}"
    flags = ["-name", "lite.example", "-key", fingerprint, "-ssh-agent", socket, "-listen", address]
    serve(tools / "litewitness", *flags)
    started = r"vkey=\"?([^\s\"]+)(.|\n)*listening"
    key = eventually(lambda: re.search(started, (tmp_path / "litewitness.log").read_text()), "litewitness")[1]
    office.settings["STATELOCK_WITNESSES"] = f"{key}@http://{address}"

    server = office.start()
    office.session(server)
    server.stop()
    assert "must be given the signing key for the log bank.example" in server.log()
    assert "1 not yet witnessed" in office.run("verify", "artifacts", "--witness", key).stdout
    shutil.rmtree(tmp_path / "artifacts")

    run(tools / "witnessctl", "add-log", "-origin", "bank.example")
    run(tools / "witnessctl", "add-key", "-origin", "bank.example", "-key", office.key)
    assert get(office.roll_back().url + "/readyz")[0] == 503
