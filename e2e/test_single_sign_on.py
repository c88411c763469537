"""Reviewers and auditors sign in at a real OpenID provider, and a rule names the group that approves."""

import signal
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect

from e2e.harness import eventually, free_port, policy
from e2e.harness.processes import stop
from e2e.harness.review import Reviewer
from e2e.test_review import LARGE, PAGE, Agent
from e2e.test_review_page import decide

GROUPS = """single_sign_on:
  - {group: treasury, role: reviewer}
  - {group: clerks, role: reviewer}
  - {group: audit, role: auditor}
"""


def test_two_of_treasury_approve(page, site, start_server, connect_cdp, cleanup):
    port = str(free_port())
    url = f"http://127.0.0.1:{port}"
    command = ["node", Path(__file__).with_name("identity_provider.mjs"), f"{url}/sign-in/callback"]
    provider = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    cleanup.callback(stop, provider)
    server = start_server(
        policy(LARGE.replace("review}", "review, approvals: 2, approvers: [treasury]}")),
        ["--port", port],
        public_url=url,
        oidc_issuer=next(line for line in provider.stdout if line.startswith("listening")).split()[-1],
        oidc_client_id="statelock",
        oidc_client_secret="only-for-this-test",
        oidc_scopes="email,groups",
    )
    keys = (server.folder / "keys.yaml").read_text()

    def reload(groups):
        reloads = server.log().count("reloaded")
        (server.folder / "keys.yaml").write_text(keys + groups)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.log().count("reloaded") > reloads, "the reload")

    def sign_in(login, path):
        tab = page.context.browser.new_page()
        tab.route(
            lambda address: not address.startswith(("http://127.0.0.1", "http://localhost", "blob:")),
            lambda route: route.abort(),
        )
        tab.goto(url + path)
        return sign_in_at(tab, login)

    def sign_in_at(tab, login):
        tab.get_by_role("button", name="single sign-on").press("Enter")
        tab.locator("[name=login]").fill(login)
        tab.locator("[name=password]").fill("any")
        tab.keyboard.press("Enter")
        tab.get_by_role("button", name="Continue").click()
        return tab

    reload(GROUPS)
    agent = Agent(connect_cdp, server, site.page("/", PAGE))
    click = agent.click()
    review = f"/review#waiting/{Reviewer(server).next()['review_id']}"
    with pytest.raises(HTTPError, match="409"):
        Reviewer(server).decide("approve")

    expect(sign_in("eve+audit", review).get_by_role("alert")).to_contain_text(
        "eve@example.com is in no group"
    )
    clerk = sign_in("cy+clerks", review)
    decide(clerk, "Approve")
    expect(clerk.locator(".toasts")).to_contain_text("not in the group that must approve this: treasury")

    # The provider still knows Cy.
    clerk.get_by_role("button", name="Sign out").click()
    ann = sign_in_at(clerk, "ann+treasury")
    expect(ann.locator(".heading")).to_contain_text("By treasury")
    assert ann.url == url + review
    decide(ann, "Approve")
    expect(ann.locator(".heading")).to_contain_text("1 of 2")
    with pytest.raises(HTTPError, match="409"):
        Reviewer(server, key=ann.evaluate("sessionStorage['statelock.reviewer']")).decide("approve")
    assert site.received("/hit/pay") == []
    bo = sign_in("bo+treasury+clerks", review)
    # A routed request goes on only while Playwright is being called.
    with bo.expect_response("**/decision"):
        decide(bo, "Approve")
    agent.done(click)
    site.wait_for("/hit/pay")

    auditor = sign_in("eve+audit", f"/audit#session={agent.id}")
    expect(auditor.get_by_role("region", name="Step")).to_contain_text("bo@example.com")
    with pytest.raises(HTTPError, match="401"):
        Reviewer(server, key=auditor.evaluate("sessionStorage['statelock.auditor']")).reviews()

    reload(GROUPS.replace("treasury", "others"))
    expect(ann.get_by_role("heading", name="Sign in")).to_be_visible()
