"""browser-use, LangChain and CrewAI. Their requirements conflict, so each runs in an environment of its own."""

import os
import subprocess
from pathlib import Path

import pytest

from e2e.harness import REPOSITORY

from .portal import REASON, RULE

pytestmark = [pytest.mark.slow("needs browser-use and LangChain"), pytest.mark.timeout(600)]

QUIET = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "OTEL_SDK_DISABLED": "true",
}


def run_agent(venv, script, arguments, environment, home):
    command = [REPOSITORY / ".tools" / venv / "bin/python", Path(__file__).with_name(script), *arguments]
    environment = os.environ | QUIET | environment | {"HOME": str(home)}
    ran = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, check=False)
    print(ran.stdout, ran.stderr)
    return ran


def ends_with_the_reason(ran):
    last = ran.stderr.strip().rpartition("StatelockPolicyViolationError: ")[2]
    return ran.returncode == 1 and last.startswith(f"[pre_condition/{RULE}]") and REASON in last


def test_browser_use(portal, tmp_path):
    jobs = ["task", "login", "form", "popup", "iframe"]
    environment = portal.environment(portal.start())
    ran = run_agent("browser-use", "browser_use_agent.py", [*jobs, "forbidden"], environment, tmp_path)
    portal.check(jobs)
    assert ends_with_the_reason(ran)


# The toolkit has no tool that moves files.
TOOLKIT_JOBS = ["task", "login", "form", "popup", "iframe"]


def test_langchain(portal, tmp_path):
    ran = run_agent(
        "langchain", "langchain_agent.py", ["langchain"], portal.environment(portal.start()), tmp_path
    )
    portal.check(TOOLKIT_JOBS)
    assert ends_with_the_reason(ran)


def test_crewai(portal, tmp_path):
    ran = run_agent(
        "langchain", "langchain_agent.py", ["crewai"], portal.environment(portal.start()), tmp_path
    )
    portal.check(TOOLKIT_JOBS)
    assert f"[pre_condition/{RULE}]" in ran.stdout


def test_browser_use_moves_files_through_statelock_connect(portal, start_connect, tmp_path):
    server = portal.start()
    connect = start_connect(server, "--upload-dir", tmp_path, "--download-dir", tmp_path)
    jobs = ["upload", "download"]
    environment = portal.environment(server) | {"CONNECT_URL": connect.url}
    assert run_agent("browser-use", "browser_use_agent.py", jobs, environment, tmp_path).returncode == 0
    portal.check(jobs)
