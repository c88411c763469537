"""Each example prints what its README says, when it is run as the README says."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from urllib.request import urlopen

import pytest

from e2e.harness import REPOSITORY, Server, find_chromium
from e2e.harness.leaks import leaks
from e2e.harness.processes import stop
from e2e.harness.programs import PACKAGES, build_stagehand_project


class Example:
    """A copy of an example's folder, and what its README says."""

    def __init__(self, name, tmp_path):
        self.source = REPOSITORY / "examples" / name
        self.folder = tmp_path / "examples" / name
        shutil.copytree(self.source, self.folder, ignore=shutil.ignore_patterns("node_modules", "artifacts"))
        shutil.copytree(REPOSITORY / "policies", tmp_path / "policies")
        self.readme = (self.source / "README.md").read_text()
        self.environment = dict(re.findall(r"\b([A-Z]+_[A-Z_]+)=(\S+)", self.readme))
        del self.environment["STATELOCK_URL"], self.environment["STATELOCK_API_KEY"]
        self.output = re.search(r"```text\n(.*?)```", self.readme, re.DOTALL)[1]

    def start_server(self, binary, cleanup):
        agent = re.search(r"--agent-id (\w+)", self.readme)[1]
        digest = hashlib.sha256(b"slk_test").hexdigest()
        (self.folder / "keys.yaml").write_text(f"agents: [{{agent_id: {agent}, key_sha256: '{digest}'}}]")
        environment = self.environment | {"STATELOCK_CHROMIUM_PATH": find_chromium()}
        self.server = Server([binary, "--port", "0"], self.folder, environment, "slk_test")
        cleanup.callback(self.server.stop)

    def run(self, command, folder=None, **environment):
        environment |= {"STATELOCK_URL": self.server.url, "STATELOCK_API_KEY": self.server.key}
        done = subprocess.run(
            command,
            cwd=folder or self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (done.stdout, done.returncode) == (self.output, 0), done.stderr + self.server.log()


def read_json(url):
    with urlopen(url) as answer:
        return json.load(answer)


@pytest.mark.parametrize(
    ("name", "paid"), [("finance", ["5000.00"]), ("computer-use", ["5000.00"]), ("rogue", [])]
)
def test_the_demo_examples(name, paid, binary, tmp_path, cleanup):
    example = Example(name, tmp_path)
    example.start_server(binary, cleanup)
    example.run([sys.executable, "agent.py"])
    assert [p["amount"] for p in read_json(f"{example.server.url}/demo/payments")["payments"]] == paid


@pytest.mark.slow("compiles chromedp")
def test_the_chromedp_example(binary, tmp_path, cleanup):
    example = Example("chromedp", tmp_path)
    example.start_server(binary, cleanup)
    example.run(["go", "run", "."], example.source)
    assert len(read_json(f"{example.server.url}/demo/payments")["payments"]) == 1


@pytest.fixture
def journal(binary, tmp_path, cleanup):
    """The journal example with its site and server running. `url` is the site's address."""
    example = Example("journal", tmp_path)
    site = subprocess.Popen(
        [sys.executable, "journal.py", "0"],
        cwd=example.folder,
        env=os.environ | example.environment,
        stdout=subprocess.PIPE,
        text=True,
    )
    cleanup.callback(stop, site)
    example.url = site.stdout.readline().split()[-1]
    for file in example.folder.glob("*.yaml"):
        file.write_text(file.read_text().replace("http://127.0.0.1:8020", example.url))
    example.environment |= {"JOURNAL_URL": example.url, "STATELOCK_PYTHON": sys.executable}
    example.start_server(binary, cleanup)
    return example


def check_journal(journal):
    statuses = [read_json(f"{journal.url}/api/decisions/{number}")["status"] for number in (101, 102)]
    assert statuses == ["Declined", "Submitted"]
    journal.server.stop()
    assert leaks("Perpetual", [], journal.server)
    assert leaks(journal.environment["JOURNAL_PASSWORD"], [], journal.server) == []


def test_the_journal_refuses_a_decline_that_the_editors_did_not_decide(journal, binary):
    agent = journal.folder / "agent.py"
    agent.write_text(agent.read_text().replace("send_to_review(governed.page", "decline(governed.page"))
    stopped = "editors_decided: Blocked: the editors' decision on manuscript 102 is review, not decline\n"
    journal.output = journal.output.partition("prohibit_click_text")[0] + stopped
    journal.run([sys.executable, "agent.py"], JOURNAL_URL=journal.url)
    check_journal(journal)
    for command in (
        ["test", "--strict", "editors.test.yaml"],
        ["check", "editors.yaml"],
        ["backtest", "policy.yaml", "editors.yaml"],
    ):
        subprocess.run(
            [binary, "policy", *command], cwd=journal.folder, env=os.environ | journal.environment, check=True
        )


def test_the_journal_in_python(journal):
    journal.run([sys.executable, "agent.py"], JOURNAL_URL=journal.url)
    check_journal(journal)


@pytest.mark.slow("needs Stagehand")
def test_the_journal_on_stagehand(journal, js_client):
    wanted = json.loads((journal.folder / "package.json").read_text())["dependencies"]
    installed = json.loads((PACKAGES / "@browserbasehq/stagehand/package.json").read_text())
    assert wanted["@browserbasehq/stagehand"] == installed["version"]
    build_stagehand_project(journal.folder)
    journal.run(["node", "dist/agent.js"], JOURNAL_URL=journal.url)
    check_journal(journal)
