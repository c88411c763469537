"""Playwright for Node and Puppeteer, through the package in sdk/js."""

from pathlib import Path

import pytest

from e2e.harness.programs import run

from .portal import REASON, RULE


@pytest.mark.parametrize("client", ["playwright", "puppeteer"])
def test_row(client, portal, js_client):
    script = Path(__file__).with_name(f"{client}.mjs")
    told = run("node", script, environment=portal.environment(portal.start()))
    assert told.startswith(f"StatelockPolicyViolationError: [pre_condition/{RULE}]")
    assert REASON in told
    portal.check()
