"""SIGHUP binds running sessions: they take the new files, or end."""

import json
import signal

import pytest
from playwright.sync_api import Error

from e2e.harness import Server, eventually, policy, pump_until
from e2e.harness.programs import run
from e2e.harness.review import Reviewer
from e2e.test_review import LARGE, PAGE, Agent
from statelock.client import StatelockClientError, StatelockPolicyViolationError, connect_playwright_sync

UP_TO = """pre_conditions:
  - trigger: {request: {url_contains: /hit/%s}}
    assert_compare: {left: request.form.amount, op: "<=", value: %d}
"""
DENY_CLICK = "  - {trigger: {click_text: [Pay]}, deny: {}}\n"
FORM = "<button onclick=\"hit('pay', new URLSearchParams('amount=500'))\">Pay</button>"


def reload(server: Server, **files: str) -> str:
    for name, text in files.items():
        (server.folder / f"{name}.yaml").write_text(text)
    seen = len(server.log())
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "statelock: reloaded" in server.log()[seen:], "the reload")
    return server.log()[seen:]


def pay(page, site):
    paid = len(site.received("/hit/pay"))
    page.click("button")
    pump_until(page, lambda: len(site.received("/hit/pay")) > paid or page.is_closed(), "the payment")


@pytest.mark.parametrize(
    ("stricter", "rule"),
    [(UP_TO % ("pay", 100), "assert_compare"), (UP_TO % ("wire", 1000) + DENY_CLICK, "deny")],
)
def test_a_running_session_takes_new_rules(binary, trial, site, stricter, rule):
    def steps(page):
        page.goto(site.page("/", FORM))
        for rules in UP_TO % ("pay", 1000), stricter:
            pay(page, site)
            assert "ended 0 sessions" in reload(trial.server, policy=policy(rules))
        pay(page, site)

    first = policy(UP_TO % ("wire", 1000))
    with pytest.raises(StatelockPolicyViolationError) as raised, trial.governed(first) as page:
        steps(page)
    assert (raised.value.rule, len(site.received("/hit/pay"))) == (rule, 2)

    records, folder = trial.evidence().records(), trial.server.folder
    session = folder / "artifacts/sessions" / trial.session_id
    _, last = (r["context"]["sequence"] for r in records if r["context"]["method"] == "Statelock.reload")
    assert (session / f"policy-from-{last:04}/policy-1.yaml").read_text() == policy(stricter)
    run(binary, "verify", "artifacts", folder=folder)
    explained = json.loads(run(binary, "policy", "explain", session, "--json"))[-1]
    assert explained["was"]["rule"] == explained["now"]["rule"] == rule


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        (policy(UP_TO % ("pay", 100)), "a reload changed whether WebSockets must be listed"),
        ("policies: [{agent_id: another}]", "left this agent none"),
    ],
)
def test_a_session_that_cannot_take_the_policy_ends(trial, site, changed, why):
    with trial.governed(policy("")) as page:
        page.goto(site.page("/", FORM))
        pay(page, site)
        assert "ended 1 session" in reload(trial.server, policy=changed)
        with pytest.raises(Error):
            page.click("button")
    assert len(site.received("/hit/pay")) == 1
    last = trial.evidence().records()[-1]
    assert last["context"]["params"] == {"cause": "reload"}
    assert why in last["verdict"]["reason"]


def test_an_action_that_waits_for_review_is_judged_by_the_new_rules(start_server, connect_cdp, site):
    server = start_server(policy(LARGE))
    agent = Agent(connect_cdp, server, site.page("/", PAGE))
    agent.click()
    eventually(lambda: Reviewer(server).reviews("pending"), "the review")
    assert "ended 0 sessions" in reload(
        server, policy=policy(LARGE.replace("on_fail: review", "on_fail: block"))
    )
    Reviewer(server).decide("approve")
    assert agent.cdp.wait_until_closed()[0] == 4403
    assert site.received("/hit/pay") == []


def test_a_session_ends_when_its_secret_is_taken_away(start_server, connect_cdp, tmp_path):
    entry = "secrets: [{name: pw, agents: [%s], url_contains: 'https://bank.example/', value_file: %s}]"
    value, secrets = tmp_path / "pw", tmp_path / "secrets.yaml"
    value.write_text("correct horse")
    secrets.write_text(entry % ("clerk", value))
    server = start_server(policy(""), secrets_file=secrets)
    cdp = connect_cdp(server.session_url().ws_url)
    eventually(lambda: "session started" in server.log(), "the session")
    value.write_text("battery staple")
    assert "ended 0 sessions" in reload(server)
    secrets.write_text(entry % ("another", value))
    reload(server)
    assert cdp.wait_until_closed() == (
        1012,
        "Statelock: a reload changed the terms of a secret, or took it away",
    )


def test_a_faulty_policy_stays_out_and_keeps_no_key_alive(playwright, site, start_server):
    server = start_server(policy(""))
    with connect_playwright_sync(playwright, server.url, api_key=server.key) as session:
        session.page.goto(site.page("/", FORM))
        said = reload(server, policy="policies: [{agent_id: clerk, pre_conditions: [{asert: {}}]}]")
        assert 'policy.yaml:1:48: unknown rule \\"asert\\"' in said
        pay(session.page, site)

        disabled = (server.folder / "keys.yaml").read_text().replace("clerk,", "clerk, disabled: true,")
        assert "kept the old policies; ended 1 session" in reload(server, keys=disabled)
        with pytest.raises(Exception, match=r"key_revoked|closed"):
            session.page.click("button")
    with pytest.raises(StatelockClientError, match="401"):
        server.session_url()
    server.stop()
    assert len(site.received("/hit/pay")) == 1
    assert server.evidence(session.session.session_id).records()[-1]["verdict"]["rule"] == "key_revoked"
    logs = (server.folder / "artifacts" / "servers").rglob("*.jsonl")
    assert sum(log.read_text().count('"reload"') for log in logs) == 2
