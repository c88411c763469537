"""chromedp, with the Go client for its session and `statelock connect` for its files."""

from pathlib import Path

import pytest

from e2e.harness import REPOSITORY
from e2e.harness.programs import run

from .portal import REASON, RULE

pytestmark = pytest.mark.slow


def test_row(portal, start_connect, tmp_path):
    server = portal.start()
    connect = start_connect(server, "--upload-dir", tmp_path, "--download-dir", tmp_path)
    environment = portal.environment(server) | {"CONNECT_URL": connect.url}
    agent = Path(__file__).with_name("chromedp.go")
    told = run("go", "run", agent, folder=REPOSITORY / "examples/chromedp", environment=environment)
    assert told.startswith(f"[pre_condition/{RULE}]")
    assert REASON in told
    portal.check()
