"""The /review page in a real browser, and the example that uses it."""

import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from e2e.harness import REPOSITORY, eventually, free_port, policy
from e2e.harness.review import Reviewer
from e2e.harness.server import AGENT
from e2e.test_review import LARGE, PAGE, Agent

EXAMPLE = REPOSITORY / "examples" / "review"


def sign_in(page, key):
    page.get_by_label("Your reviewer key").fill(key)
    page.keyboard.press("Enter")


def confirm(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button).click()


def decide(page, button):
    page.get_by_role("button", name=button).click()
    confirm(page, button)


def confirm_by_keys(page, button):
    """The focus starts on Cancel."""
    expect(page.get_by_role("dialog").get_by_role("button", name=button)).to_be_enabled()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")


def test_the_example_pays_once_approved_unless_the_amount_has_changed(page, start_server, cleanup):
    port = str(free_port())
    server = start_server(
        (EXAMPLE / "policy.yaml").read_text().replace("8020", port).replace("ap_agent", AGENT)
    )

    def pay(*options):
        environment = os.environ | {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
        command = [sys.executable, EXAMPLE / "pay.py", "--port", port, *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        agent = subprocess.Popen(command, env=environment, text=True, **pipes)
        cleanup.callback(agent.kill)
        return agent

    page.set_viewport_size({"width": 1400, "height": 1000})
    page.goto(f"{server.url}/review")
    sign_in(page, server.key)
    expect(page.get_by_role("alert")).to_have_text("This is not a valid reviewer key.")
    sign_in(page, "slk_approver")
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()

    agent = pay()
    expect(page.get_by_role("heading", name='Click "Pay invoice"')).to_be_visible()
    expect(page.locator(".side .value")).to_have_text(["$12,900.00", "10,000", "$12,900.00", "$12,400.00"])
    expect(page.locator(".side mark")).to_have_text(["$12,900.00", "9", "4"])
    expect(page.locator(".side").last).to_contain_text(f"earlier at 127.0.0.1:{port}/order")
    expect(page.locator(".heading .badge")).to_have_text(re.compile(r"[45] min \d+ s left"))
    expect(page.locator(".outline")).to_be_visible()
    page.get_by_label("Comment").fill("Freight surcharge agreed")
    decide(page, "Approve")
    assert "'amount': '12900'}]" in agent.communicate()[0]
    expect(page.locator(".outcome")).to_contain_text("checked again, and let through")

    agent = pay("--change")
    expect(page.locator(".item")).to_have_count(1)
    page.keyboard.press("j")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    agent.stdin.write("\n")
    agent.stdin.flush()
    next(line for line in agent.stdout if "now says" in line)
    # The invoice's page asks for the amount four times a second. Its second request from now follows the answer to the first.
    evidence = server.evidence(Reviewer(server).next()["session_id"])
    asked = len(evidence.network())
    eventually(lambda: len(evidence.network()) > asked + 3, "the page to show the new amount")
    page.keyboard.press("a")
    confirm_by_keys(page, "Approve")
    output = agent.stdout.read()
    assert "Checked again after the approval by reviewer approver" in output
    assert "The portal received: no payment" in output
    expect(page.locator(".outcome")).to_contain_text("invoice_amount ($92,900.00)")

    page.get_by_role("link", name="History").click()
    expect(page.locator(".item .badge")).to_have_text(["Blocked on recheck", "Approved"])
    page.locator(".item").last.click()
    expect(page.locator(".vote")).to_contain_text("approver approved: Freight surcharge agreed")

    # The first payment counts against the day's limit, which blocks the request of an approved click.
    agent = pay("--change")
    agent.stdin.write("\n")
    agent.stdin.flush()
    page.get_by_role("link", name="Waiting").click()
    waiting = page.locator(".desk.waiting .item")
    expect(waiting).to_contain_text("Invoice amount $92,900.00 · Invoice number INV-")
    decide(page, "Approve")
    output = agent.communicate(timeout=60)[0]
    assert "The portal received: no payment" in output
    expect(page.locator(".outcome .warn")).to_contain_text("its request was then blocked")


def test_on_a_phone_hostile_text_stays_text(page, site, start_server, connect_cdp):
    markup = f"<img src={site.url('/leak')} onerror=alert(1)>"
    escaped = markup.replace("<", "&lt;")
    html = f"""<title>{escaped}</title><b data-statelock-key="{escaped}">{"W" * 300}</b><b id=amount>&#x202e;00,21$</b>
    <button style="position: fixed; top: 40px; left: 0; width: 200px; height: 60px" onclick="hit('pay')">{escaped}</button>"""
    rules = """
    on_violation: refuse
    fields: [{name: amount, selector: "#amount"}]
    pre_conditions: [{assert_field_equal: {left: amount, value: "$5", on_fail: review}}]
    """
    server = start_server(policy(rules))
    agent = Agent(connect_cdp, server, site.page("/", html))
    click = agent.click()

    origins = set()
    page.on("request", lambda request: origins.add(request.url.removeprefix("blob:")[: len(server.url)]))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/review")
    sign_in(page, "slk_approver")
    page.locator(".item").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(f'Click "{markup}"')
    expect(page.locator(".value").first).to_have_text("U+202E00,21$")
    expect(page.locator(".outline")).to_be_visible()
    shot, outline = page.locator(".shot img").bounding_box(), page.locator(".outline").bounding_box()
    scale = shot["width"] / agent.run("innerWidth")
    assert (outline["y"] - shot["y"], outline["width"]) == pytest.approx((40 * scale, 200 * scale), abs=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.get_by_role("button", name="Deny")).to_be_in_viewport()

    page.get_by_label("Comment").fill(markup)
    decide(page, "Deny")
    expect(page.locator(".vote q")).to_have_text(markup)
    assert "Denied" in agent.error(click).message

    page.get_by_role("link", name="Back").click()
    page.get_by_role("link", name="Sessions").click()
    page.get_by_role("button", name="End").click()
    page.get_by_role("button", name="End the session").click()
    code, reason = agent.cdp.wait_until_closed()
    assert code == 4403
    assert "ended_by_reviewer" in reason
    expect(page.get_by_text("No session is running.")).to_be_visible()
    assert origins == {server.url}
    assert site.received("/leak") == site.received("/hit/pay") == []


def test_no_stray_tap_or_typing_approves_and_the_reviewer_keeps_their_place(
    page, site, start_server, connect_cdp
):
    server = start_server(policy(LARGE))
    reviewer = Reviewer(server)

    def wait(amount):
        agent = Agent(connect_cdp, server, site.page("/", PAGE.replace("12,000", amount)))
        return agent, agent.click()

    first, click = wait("12,000")
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto(f"{server.url}/review")
    sign_in(page, "slk_approver")
    rows = page.locator(".item")
    expect(rows).to_contain_text("Amount $12,000 · Pay first invoice")
    rows.focus()
    wait("13,000")
    expect(rows).to_have_count(2)
    expect(rows.first).to_be_focused()

    rows.last.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0
    rows.last.click()
    page.get_by_label("Comment").fill("half writ")
    page.go_back()
    expect(rows.last).to_be_focused()
    assert page.evaluate("scrollY") == scrolled
    page.keyboard.press("Enter")
    expect(page.get_by_label("Comment")).to_have_value("half writ")
    page.go_back()

    rows.first.click()
    page.get_by_role("button", name="Approve").dblclick()
    page.keyboard.press("Escape")
    for stray in ("bad invoice\n", "a\n", "approve\n"):
        page.locator("h2").first.click()
        page.keyboard.type(stray)
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [review["votes"] for review in reviewer.reviews()] == [[], []]

    # The decision arrives, and its answer does not.
    page.route("**/decision", lambda route: (route.fetch(), route.abort()))
    decide(page, "Approve")
    expect(page.locator(".outcome")).to_contain_text("let through")
    expect(page.locator(".toasts")).to_be_empty()
    first.done(click)
    assert site.wait_for("/hit/pay").body == b"$12,000"

    page.go_back()
    expect(rows).to_have_count(1)
    rows.click()
    decide(page, "End the session")
    expect(page.locator(".outcome")).to_contain_text("Reviewer approver ended the session.")
    assert len(site.received("/hit/pay")) == 1
