"""Selenium, whose chromedriver takes `statelock connect` as its debuggerAddress."""

from pathlib import Path

import pytest

from e2e.harness import REPOSITORY
from e2e.harness.programs import run

from .portal import REASON, RULE


@pytest.mark.slow("needs Selenium and chromedriver")
@pytest.mark.parametrize("on_violation", ["end_session", "refuse"])
def test_row(on_violation, portal, start_connect, tmp_path):
    server = portal.start(f"on_violation: {on_violation}")
    connect = start_connect(server, "--upload-dir", tmp_path, "--download-dir", tmp_path)
    quiet = {"SE_AVOID_STATS": "true", "SE_OFFLINE": "true", "CONNECT_URL": connect.url}
    python, script = REPOSITORY / ".tools/selenium/bin/python", Path(__file__).with_name("selenium_agent.py")
    mode = {"AGENT_CODE": "free" if portal.free else "isolated"}
    told = run(python, script, environment=portal.environment(server) | quiet | mode)
    assert f"Statelock: [{RULE}]" in told
    assert REASON in told
    portal.check()
