"""Stagehand 3 is a plain CDP client. Stagehand 4 works from a browser extension, and is refused."""

import shutil
from pathlib import Path

import pytest

from e2e.harness import REPOSITORY, CDPError
from e2e.harness.programs import PACKAGES, build_stagehand_project, run

from .portal import REASON, RULE

REFUSAL = "an extension could act outside Statelock. Stagehand 4 needs one; Stagehand 3 works without"


@pytest.mark.slow("needs Stagehand")
def test_row(portal, js_client, tmp_path):
    project = tmp_path / "project"
    shutil.copytree(REPOSITORY / "examples/journal", project, ignore=shutil.ignore_patterns("node_modules"))
    build_stagehand_project(project)
    script = shutil.copy(Path(__file__).with_name("stagehand.mjs"), project)
    told = run("node", script, environment=portal.environment(portal.start()))
    assert f"StatelockPolicyViolationError: [pre_condition/{RULE}]" in told
    assert REASON in told
    portal.check()


@pytest.mark.slow("needs Stagehand")
def test_stagehand_4_shows_why_it_is_refused(portal):
    script = """
        import { localBrowser } from "stagehand-4";
        await localBrowser.connect({ cdpUrl: process.argv[1] }).catch((error) => console.log(error.message));
    """
    # Node 20 keeps its WebSocket behind a flag.
    node = ["node", "--experimental-websocket", "--input-type=module", "--eval", script]
    assert REFUSAL in run(*node, portal.start().session_url().ws_url, folder=PACKAGES.parent)


def test_an_extension_is_refused_and_the_session_goes_on(portal, connect_cdp, tmp_path):
    cdp = connect_cdp(portal.start().session_url().ws_url)
    with pytest.raises(CDPError, match=REFUSAL):
        cdp.call("Extensions.loadUnpacked", {"path": str(tmp_path)})
    assert cdp.call("Statelock.session")["agent_id"]
