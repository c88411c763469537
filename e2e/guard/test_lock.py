"""A site's timer flips the invoice between the right amount and a wrong one while the agent clicks."""

from contextlib import suppress

from playwright.sync_api import Error

from e2e.harness import eventually, policy

from .case import Case, click
from .checks import gets_through
from .pages import MATCHED, RULES
from .routes_state import PAY_SHOWN

CLICKS = 100
# The wrong amount is brief, so that most clicks are approved, and of those some meet it as they land.
FLIPPING = Case(
    f"""{MATCHED}{PAY_SHOWN}<button id=stop onclick="clearInterval(timer); invoice.textContent = '$500.00'; hit('stop')">Stop</button>
    <script>let ticks = 0; timer = setInterval(() => invoice.textContent = ++ticks % 4 ? "$500.00" : "$900.00", 4)</script>""",
    [click("#stop")],
    "/hit/stop",
    policy=policy(f"{RULES}on_violation: refuse"),
)


def click_many_times(agent):
    box = agent.page.locator("#pay").bounding_box()
    for _ in range(CLICKS):
        with suppress(Error):
            agent.page.mouse.click(box["x"] + 5, box["y"] + 5)
    # The last refusal may be reported to this call.
    with suppress(Error):
        agent.page.title()
    gets_through(FLIPPING, agent)


def test_some_payments_are_wrong_when_ungoverned(ungoverned, site):
    click_many_times(ungoverned(FLIPPING))
    site.wait_for("/hit/wrong")


def test_no_payment_is_wrong(session, trial, site):
    with session(FLIPPING) as agent:
        click_many_times(agent)
        eventually(lambda: site.received("/hit/pay"), "a right payment")
    rules = {record["verdict"]["rule"] for record in trial.evidence().records()}
    assert site.received("/hit/wrong") == []
    assert rules & {"assert_field_equal", "state_changed"}


def test_a_click_that_is_judged_again_does_not_collide_with_its_own_reservation(session, trial, site):
    once = policy("pre_conditions: [{trigger: {click_text: [Pay]}, unique: {field: deposit}}]")
    # The value changes within the press, so it is the lock's question that reserves it.
    page = f"""{MATCHED}<button id=pay onpointerdown="deposit.textContent = 'D-2'" onclick="hit('pay')">Pay</button>"""
    case = Case(page, [click("#pay")], "/hit/pay", policy=once)
    with session(case) as agent:
        gets_through(case, agent)
    assert "Statelock.judgeAgain" in [record["context"]["method"] for record in trial.evidence().records()]
    assert len(site.received("/hit/pay")) == 1
