"""A first run as statelock-ai's users know it: a policy, a key, the server and a short async agent."""

import os
import re
import subprocess
import sys

from e2e.harness import AGENT as CLERK
from e2e.harness import REPOSITORY, Evidence, Server, find_chromium, free_port
from e2e.harness.programs import run

POLICY = """\
policies:
  - agent_id: finance_agent
    target_url_contains: /demo/finance
    pre_conditions:
      - assert_field_equal: {left: bank_deposit_amount, right: erp_invoice_amount}
"""

AGENT = """\
import asyncio, os, sys
import statelock.client
from playwright.async_api import async_playwright

async def pay(scenario):
    async with async_playwright() as playwright:
        async with await statelock.client.connect_playwright(playwright) as run, run.guard():
            await run.page.goto(f"{os.environ['STATELOCK_URL']}/demo/finance?scenario={scenario}")
            print((await statelock.client.statelock_session(run.page))["session_id"], flush=True)
            await run.page.click("text=Mark as Paid")
            await run.page.wait_for_selector("text=Reconciliation complete")

asyncio.run(pay(sys.argv[1]))
"""


def test_the_mismatch_is_blocked_and_the_match_is_paid(binary, tmp_path, cleanup):
    def run(*command, **environment):
        options = {"cwd": tmp_path, "env": os.environ | environment, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, **options)

    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "agent.py").write_text(AGENT)
    keygen = run(binary, "keygen", "--agent-id", "finance_agent", "--append", "keys.yaml")
    key = re.search(r"slk_[\w-]+", keygen.stderr)[0]
    assert key not in (tmp_path / "keys.yaml").read_text()

    settings = {
        "STATELOCK_POLICY_FILE": "policy.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
        "STATELOCK_ARTIFACT_DIR": "artifacts",
        "STATELOCK_DEMO": "1",
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
    }
    server = Server([binary, "--port", "0"], tmp_path, settings, key)
    cleanup.callback(server.stop)
    agent = {"STATELOCK_URL": server.url.replace("127.0.0.1", "localhost"), "STATELOCK_API_KEY": key}

    blocked = run(sys.executable, "agent.py", "mismatch", **agent)
    assert blocked.returncode == 1
    assert (
        "StatelockPolicyViolationError: [pre_condition/assert_field_equal] Blocked action because "
        "bank_deposit_amount ($4,900.00) did not equal erp_invoice_amount ($5,000.00)"
    ) in blocked.stderr
    paid = run(sys.executable, "agent.py", "match", **agent)
    assert paid.returncode == 0, paid.stderr

    server.stop()
    evidence = Evidence(tmp_path / "artifacts" / "sessions" / blocked.stdout.strip())
    last = evidence.records()[-1]
    assert last["verdict"]["decision"] == "block"
    assert (evidence.action(last["context"]["sequence"]) / "screenshot.jpg").exists()
    assert not re.search(r"sl[kt]_[\w-]{20}", server.log())


def test_the_readme_prints_what_it_says(start_server, tmp_path):
    readme = (REPOSITORY / "README.md").read_text()
    port = str(free_port())
    text, agent = (
        re.search(f"```{kind}\n(.*?)```", readme, re.S)[1].replace("8010", port)
        for kind in ("yaml", "python")
    )
    server = start_server(text.replace("finance_agent", CLERK), flags=("--port", port), demo=1)
    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    blocked = run(sys.executable, "-c", agent, folder=tmp_path, environment=environment)
    assert f"agent.py\n{blocked}```" in readme
    assert run(sys.executable, "-c", agent.replace("=mismatch", "=match"), environment=environment) == ""
