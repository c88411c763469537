"""Events reach a webhook and Slack, and a receiver that hangs delays nothing."""

import base64
import hashlib
import hmac
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from e2e.harness import AGENT, eventually, policy
from e2e.harness.review import Reviewer
from statelock.client import StatelockPolicyViolationError, statelock_guard_sync, statelock_session_sync

KEY = b"0123456789abcdef0123456789abcdef"
REVIEWED = policy("""
    fields: [{name: payee, selector: p}]
    pre_conditions: [{trigger: {click_text: [Pay]}, assert_field_equal: {left: payee, value: Acme, on_fail: review}}]
""")


def test_a_denied_review_is_told_to_webhooks_and_slack(site, playwright, start_server, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = site.page("/", "<p>&lt;!channel> ann@example.com</p><button onclick=\"hit('pay')\">Pay</button>")
    settings = {
        "webhook_urls": f"http://127.0.0.1:{silent.getsockname()[1]}/,{site.url('/events')}",
        "webhook_secret": "whsec_" + base64.b64encode(KEY).decode(),
        "webhook_events": "violation,action_written,request_recorded,review_requested,review_decided,session_closed",
        "slack_webhook_url": site.url("/slack"),
        "public_url": "https://statelock.example.com/",
    }

    server = start_server(REVIEWED, **settings)
    # By headers, since a session URL would begin with the public address.
    headers = {"Authorization": f"Bearer {server.key}"}
    browser = playwright.chromium.connect_over_cdp(
        server.url.replace("http", "ws") + "/statelock", headers=headers
    )
    page = cleanup.enter_context(closing(browser)).new_page()
    session_id = statelock_session_sync(page)["session_id"]
    page.goto(url)
    cleanup.enter_context(ThreadPoolExecutor()).submit(Reviewer(server).decide, "deny")
    with (
        pytest.raises(StatelockPolicyViolationError),
        statelock_guard_sync(server.url, session_id, server.key),
    ):
        page.click("button")
    eventually(lambda: any(b"session_closed" in r.body for r in site.received("/events")), "the last event")

    events = {}
    for request in site.received("/events"):
        signed = (
            f"{request.headers['Webhook-Id']}.{request.headers['Webhook-Timestamp']}.".encode() + request.body
        )
        assert (
            request.headers["Webhook-Signature"]
            == "v1," + base64.b64encode(hmac.digest(KEY, signed, hashlib.sha256)).decode()
        )
        assert b"ann@example.com" not in request.body
        event = json.loads(request.body)
        assert (event["id"], event["session_id"], event["agent_id"]) == (
            request.headers["Webhook-Id"],
            session_id,
            AGENT,
        )
        events[event["type"]] = event["data"]
    assert sorted(events) == sorted(settings["webhook_events"].split(","))
    assert (events["review_requested"]["status"], events["review_decided"]["status"]) == ("pending", "denied")
    assert events["violation"]["rule"] == events["session_closed"]["violated_rule"] == "assert_field_equal"
    assert events["action_written"]["verdict"]["decision"] == "block"
    assert events["request_recorded"]["url"] == url

    (message,) = site.received("/slack")
    texts = [block["text"] for block in json.loads(message.body)["blocks"]]
    assert [text["type"] for text in texts if "<!channel>" in text["text"]] == ["plain_text"]
    assert (
        f"<https://statelock.example.com/review#waiting/{events['review_requested']['review_id']}|"
        in texts[-1]["text"]
    )
