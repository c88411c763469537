"""The pages say what is so while the server is slow or out of reach, and when another person takes the desk."""

import pytest
from playwright.sync_api import expect

from e2e.harness import eventually, hold, policy, pump_until
from e2e.harness.review import Reviewer
from e2e.test_review import LARGE, PAGE, Agent
from e2e.test_review_page import confirm, decide, sign_in


@pytest.fixture
def server(start_server):
    return start_server(policy(LARGE))


@pytest.fixture
def wait(server, site, connect_cdp):
    """Has an agent wait for a review of an amount."""

    def start(amount):
        agent = Agent(connect_cdp, server, site.page("/", PAGE.replace("12,000", amount)))
        agent.click()
        eventually(lambda: [r for r in Reviewer(server).reviews() if r["session_id"] == agent.id], "a review")
        return agent

    return start


def open_review(page, server):
    page.goto(f"{server.url}/review")
    sign_in(page, "slk_approver")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()


def test_a_slow_tab_neither_shows_the_rows_of_another_nor_holds_it_up(page, server, wait):
    wait("12,000")
    open_review(page, server)
    held = hold(page, "**/reviews?status=all*")
    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("link", name="History")).to_have_attribute("aria-current", "true")
    expect(page.locator(".list")).to_have_text("Loading…")
    expect(page.locator(".pane .empty")).to_have_text("Loading…")
    pump_until(page, lambda: held, "the request for the history")

    page.get_by_role("link", name="Waiting").click()
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    Reviewer(server).decide("deny")
    expect(page.locator(".outcome")).to_contain_text("Denied")


def test_a_question_goes_with_its_review(page, server, wait):
    wait("13,000")
    wait("14,000")
    open_review(page, server)
    page.keyboard.press("j")
    expect(page.locator(".detail")).to_contain_text("$14,000")
    page.keyboard.press("a")
    expect(page.get_by_role("dialog")).to_contain_text("$14,000")
    page.go_back()
    expect(page.locator(".detail")).to_contain_text("$13,000")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [review["votes"] for review in Reviewer(server).reviews()] == [[], []]


def test_a_decision_on_its_way_is_shown(page, server, wait):
    wait("12,000")
    open_review(page, server)
    held = hold(page, "**/decision")
    decide(page, "Approve")
    expect(page.get_by_text("Sending…")).to_be_visible()
    expect(page.get_by_role("button", name="Deny")).to_be_disabled()
    pump_until(page, lambda: held, "the decision")
    held[0].continue_()
    expect(page.locator(".outcome")).to_contain_text("let through")
    expect(page.locator(".outcome")).to_be_focused()


def test_an_outage_signs_nobody_out_and_a_sign_out_leaves_no_comment(page, server, wait):
    wait("12,000")
    open_review(page, server)
    page.get_by_label("Comment").fill("half writ")
    page.route("**/sign-in/reviewer", lambda route: route.abort())
    page.reload()
    expect(page.get_by_role("alert")).to_have_text("Statelock cannot be reached. Trying again…")
    page.unroute_all()
    expect(page.get_by_label("Comment")).to_have_value("half writ")

    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "slk_controller")
    expect(page.get_by_label("Comment")).to_have_value("")


def test_the_live_view_offers_no_control_while_it_is_not_connected(page, server, site, connect_cdp):
    agent = Agent(connect_cdp, server, site.page("/", PAGE))
    sockets = []
    page.route_web_socket("**/live", lambda socket: sockets.append((socket, socket.connect_to_server())))
    page.goto(f"{server.url}/live#session={agent.id}")
    sign_in(page, "slk_approver")
    decide(page, "Take control")
    status = page.get_by_role("status").first
    expect(status).to_have_text("You have control")
    page.get_by_role("button", name="Hand back").click()
    expect(page.get_by_role("dialog")).to_be_visible()

    hold(page, "**/live")
    for end in sockets[0]:
        end.close(code=4000)
    expect(status).to_have_text("Not connected")
    page.keyboard.type("3")
    expect(page.get_by_role("alert")).to_have_text("The connection was lost. Trying again…")
    expect(page.get_by_role("button", name="Hand back")).to_have_count(0)
    expect(page.get_by_label("Keyboard")).to_be_hidden()

    page.unroute("**/live")
    expect(page.get_by_label("Keyboard")).to_be_focused()
    page.get_by_role("button", name="Hand back").click()
    confirm(page, "Hand back")
    expect(status).to_have_text("The agent has control")


def test_the_audit_page_verifies_again_and_shows_no_rows_of_the_last_search(page, server, wait):
    wait("12,000").cdp.close()
    eventually(lambda: "session ended" in server.log(), "the session to end")
    page.route("**/verification", lambda route: route.abort())
    page.goto(f"{server.url}/audit")
    page.get_by_label("Your auditor key").fill("slk_auditor")
    page.keyboard.press("Enter")
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text("Unchecked")
    rows.get_by_role("link").click()
    expect(page.get_by_role("alert")).to_have_text("Statelock cannot be reached.")
    expect(page.get_by_role("region", name="Step")).to_be_visible()
    page.go_back()
    expect(page.locator(".sessions")).to_contain_text("Unchecked")
    page.unroute_all()
    expect(rows).to_contain_text("Verified")

    hold(page, "**/audit/sessions?*")
    page.get_by_label("Search").fill("31000")
    expect(page.locator(".sessions")).to_have_text("Searching…")
    page.unroute_all()
    expect(page.locator(".sessions")).to_have_text("No session matches.")
