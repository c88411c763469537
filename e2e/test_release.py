"""What is shipped does the main job outside the checkout. `scripts/test release` runs the slow test."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from e2e.harness import REPOSITORY, Server, find_chromium

KEY = "slk_dev_finance_reconciliation_agent"
BLOCKED = "bank_deposit_amount ($4,900.00) did not equal erp_invoice_amount ($5,000.00)"

NODE_AGENT = """
import { chromium } from "playwright-core";
import { createSessionUrl } from "@statelock/client";

for (const scenario of ["match", "mismatch"]) {
  const session = await createSessionUrl();
  const browser = await chromium.connectOverCDP(session.cdpUrl);
  const page = browser.contexts()[0].pages()[0];
  await page.goto(`${process.env.STATELOCK_URL}/demo/finance?scenario=${scenario}`);
  const told = await session.guard(async () => {
    await page.getByRole("button", { name: "Mark as Paid" }).click();
    return page.getByText("Reconciliation complete").innerText();
  }).catch((error) => error.message);
  console.log(told);
  await browser.close();
}
"""


def run(folder, *command, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True)


@pytest.mark.slow("builds the release")
@pytest.mark.timeout(1800)
def test_the_archive_the_wheel_and_the_npm_package(tmp_path, cleanup):
    run(REPOSITORY, "scripts/pack-clients", tmp_path)
    # The release's own configuration, for this machine alone.
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    configuration = (REPOSITORY / ".goreleaser.yaml").read_text().split("checksum:")[0]
    configuration = configuration.replace("linux, darwin", sys.platform).replace("amd64, arm64", machine)
    # With this flag, nothing in the build cache would be of use.
    configuration = configuration.replace("[-trimpath]", "[]")
    (tmp_path / "goreleaser.yaml").write_text(f"{configuration}dist: {tmp_path / 'dist'}\n")
    run(REPOSITORY, "goreleaser", "release", "--snapshot", "--config", tmp_path / "goreleaser.yaml")
    [archive] = (tmp_path / "dist").glob("*.tar.gz")
    unpacked = tmp_path / "unpacked"
    with tarfile.open(archive) as files:
        files.extractall(unpacked, filter="data")
    for page in unpacked.rglob("*.md"):
        links = re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page

    settings = {
        "STATELOCK_POLICY_FILE": "policies/default.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "deploy/dev/keys.yaml",
        "STATELOCK_SIGNING_KEY_FILE": "signing.key",
        "STATELOCK_DEMO": "1",
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
    }
    server = Server([str(unpacked / "statelock"), "--port", "0"], unpacked, settings, KEY)
    cleanup.callback(server.stop)
    agent = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": KEY}

    [wheel], [package] = tmp_path.glob("*.whl"), tmp_path.glob("*.tgz")
    with zipfile.ZipFile(wheel) as python, tarfile.open(package) as node:
        [name] = [name for name in python.namelist() if name.endswith("/LICENSE")]
        licences = {python.read(name), node.extractfile("package/LICENSE").read()}
    assert licences == {(unpacked / "LICENSE").read_bytes()}
    run(tmp_path, sys.executable, "-m", "venv", "venv")
    run(tmp_path, "venv/bin/pip", "install", "-q", wheel)
    shutil.copy(unpacked / "examples/finance/agent.py", tmp_path)
    (tmp_path / "package.json").write_text("{}")
    run(tmp_path, "npm", "install", "--no-audit", "--no-fund", package, "playwright-core")
    (tmp_path / "agent.mjs").write_text(NODE_AGENT)
    for command in (["venv/bin/python", "agent.py"], ["node", "agent.mjs"]):
        paid, blocked = run(tmp_path, *command, **agent).splitlines()
        assert "Reconciliation complete" in paid
        assert BLOCKED in blocked

    server.stop()
    report = json.loads(run(unpacked, "./statelock", "verify", "--strict", "--json", "artifacts"))
    assert len(report["sessions"]) == 4
