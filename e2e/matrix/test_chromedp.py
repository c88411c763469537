"""chromedp, with the Go client for its session and `statelock connect` for its files."""

from pathlib import Path

import pytest

from e2e.harness import REPOSITORY
from e2e.harness.programs import run

from .portal import REASON, RULE


@pytest.mark.slow("compiles chromedp")
def test_row(portal, start_connect, tmp_path):
    server = portal.start()
    connect = start_connect(server, "--upload-dir", tmp_path, "--download-dir", tmp_path)
    environment = portal.environment(server) | {"CONNECT_URL": connect.url}
    agent = Path(__file__).with_name("chromedp.go")
    told = run("go", "run", agent, folder=REPOSITORY / "examples/chromedp", environment=environment)
    assert told.startswith(f"[pre_condition/{RULE}]")
    assert REASON in told
    portal.check()


@pytest.mark.parametrize("governed", [False, True])
def test_a_new_tab_is_not_attached_until_the_agent_attaches(governed, portal, start_chromium, connect_cdp):
    """chromedp's WaitNewTarget passes over a target that is."""
    cdp = connect_cdp((portal.start().session_url() if governed else start_chromium()).ws_url)
    cdp.call("Target.setDiscoverTargets", {"discover": True})
    url = f"{portal.url}/task"
    target = cdp.call("Target.createTarget", {"url": url})

    def attached():
        listed = [info for info in cdp.call("Target.getTargets")["targetInfos"] if info["url"] == url]
        return [
            info["attached"] for info in [*listed, cdp.call("Target.getTargetInfo", target)["targetInfo"]]
        ]

    event = cdp.wait_for(lambda message: message.get("params", {}).get("targetInfo", {}).get("url") == url)
    assert event["params"]["targetInfo"]["attached"] is False
    assert attached() == [False, False]
    cdp.call("Target.attachToTarget", target | {"flatten": True})
    assert attached() == [True, True]
