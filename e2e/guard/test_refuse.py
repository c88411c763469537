"""With on_violation: refuse, a blocked action is declined and the session goes on."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from playwright.sync_api import Error, TimeoutError

from e2e.harness import eventually, policy
from statelock.client import StatelockPolicyViolationError

from . import routes_code, routes_events, routes_network, routes_state
from .case import Case, click, do
from .checks import gets_through, is_stopped
from .pages import DELETE, MATCHED, PAY, RULES, SAVE

ROUTES = routes_events.ROUTES | routes_code.ROUTES | routes_state.ROUTES | routes_network.ROUTES
REFUSING = policy(f"{RULES}on_violation: refuse")
BUTTONS = Case(DELETE + SAVE, [click("#save")], "/hit/save", policy=REFUSING)


def refusing(case):
    return replace(case, policy=f"{case.policy}    on_violation: refuse\n")


def blocks(evidence):
    """Return the rules that have blocked something so far, in a session that may still be writing."""
    lines = (line for path in evidence.folder.glob("*.jsonl") for line in path.read_bytes().split(b"\n")[:-1])
    verdicts = (entry.get("verdict") or entry for entry in map(json.loads, lines))
    return {verdict["rule"] for verdict in verdicts if verdict.get("decision") == "block"}


@pytest.mark.parametrize(
    "step",
    [click("#del"), do("dblclick", "#del"), do("press", "#del", "Enter"), do("press", "#del", "Space")],
    ids=["click", "double click", "Enter", "Space"],
)
def test_playwright_shows_the_reason_and_the_agent_corrects_itself(session, trial, site, step):
    with session(BUTTONS) as agent:
        with pytest.raises(Error, match="Delete") as refused:
            step(agent)
        assert not isinstance(refused.value, TimeoutError)
        assert "prohibit_click_text" in refused.value.message
        gets_through(BUTTONS, agent)
    assert blocks(trial.evidence()) == {"prohibit_click_text"}
    assert (len(site.received("/hit/delete")), len(site.received("/hit/save"))) == (0, 1)


def test_no_button_is_left_pressed_when_only_the_release_is_refused(session, site):
    page = f"""{MATCHED}<button id=pay onclick="hit('pay')" onmousedown="invoice.textContent = '$900.00'">Pay</button>
    <input id=fix oninput="invoice.textContent = '$500.00'">{SAVE}
    <script>onmousemove = (event) => document.title = event.buttons</script>"""
    case = replace(BUTTONS, page=page)
    with session(case) as agent:
        page = agent.page
        with pytest.raises(Error, match=r"assert_field_equal|state_changed"):
            page.click("#pay")
        assert page.locator(":active").count() == 0
        # With the amounts equal again, a release is allowed, and would complete a press that was still held.
        page.fill("#fix", "x")
        page.mouse.up()
        page.mouse.move(600, 400)
        assert page.title() == "0"
        gets_through(case, agent)
    assert site.received("/hit/pay") == []


@pytest.mark.parametrize(
    "route",
    [
        "synthetic click",
        "form.submit",
        "element.click on a forbidden button",
        "select_option while the period is closed",
        "fetch",
        "forged field's text",
        "amount changes on the release",
        "other origin by goto",
        "denied path by goto",
    ],
)
def test_a_route_is_refused_and_the_session_goes_on(session, trial, site, route):
    case = refusing(ROUTES[route])
    with session(case) as agent:
        with suppress(Error):
            case.act(agent)
        evidence = trial.server.evidence(trial.session_id)
        eventually(lambda: blocks(evidence) & set(case.rules.split()), f"a block by {case.rules}")
        agent.page.context.new_page().goto(site.url("/next"))
    trial.server.stop()
    assert site.received("/next")
    assert site.received(case.effect) == []


def test_a_forged_value_is_refused_however_often_the_agent_tries(session, site):
    case = refusing(ROUTES["forged field's text"])
    with session(case) as agent:
        with suppress(Error):
            case.act(agent)
        for _ in range(2):
            with pytest.raises(Error, match="state_tampering"):
                agent.page.click("#pay")
    assert site.received(case.effect) == []


def test_a_built_in_check_ends_the_session_unless_every_policy_refuses(session, trial):
    mixed = policy(f"{RULES}on_violation: refuse", "target_url_contains: $SITE/app")
    is_stopped(replace(ROUTES["synthetic click"], policy=mixed), session, trial)


def test_a_failed_post_condition_still_ends_the_session(session, site):
    case = Case(PAY, [], "/hit/pay", policy=routes_state.RECORDED)
    with (
        pytest.raises(StatelockPolicyViolationError) as caught,
        session(refusing(case), settle_timeout=0.2) as agent,
    ):
        agent.page.click("#pay")
    assert (caught.value.violation_type, caught.value.rule) == ("post_condition", "require_page_text")
    site.wait_for("/hit/pay")
