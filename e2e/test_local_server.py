"""The Python client's one-call server."""

import pytest

from e2e.harness import AGENT, find_chromium, policy
from statelock.client import StatelockClientError, StatelockPolicyViolationError, start_local_server


def test_it_governs_a_session_and_leaves_nothing_behind(binary, playwright, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy("pre_conditions: [{prohibit_click_text: {values: [Paid]}}]"))
    options = {"binary": binary, "demo": True, "chromium_path": find_chromium()}
    with start_local_server(tmp_path / "policy.yaml", AGENT, **options) as server:
        session = server.session_url()
        page = playwright.chromium.connect_over_cdp(session.cdp_url).new_page()
        page.goto(f"{server.url}/demo/finance")
        with pytest.raises(StatelockPolicyViolationError, match="prohibit_click_text"), session.guard_sync():
            page.click("text=Mark as Paid")
        assert (server.artifact_dir / "sessions" / session.session_id).is_dir()
    assert not server.artifact_dir.parent.exists()
    with pytest.raises(StatelockClientError, match="cannot reach"):
        server.session_url()


def test_a_faulty_policy_is_named(binary, tmp_path):
    (tmp_path / "policy.yaml").write_text(policy("pre_conditions: [{prohibit_clicks: {}}]"))
    with pytest.raises(StatelockClientError, match=r"policy\.yaml:3:\d+: unknown rule"):
        start_local_server(tmp_path / "policy.yaml", AGENT, binary=binary)
