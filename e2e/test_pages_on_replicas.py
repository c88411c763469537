"""The pages on one replica, for a session on another, with Slack, a bucket and a witness."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from e2e.harness import AGENT, Server, eventually, find_chromium, policy
from e2e.harness.cluster import minio
from e2e.harness.postgres import postgres
from e2e.test_balancer import KEYS
from e2e.test_review import LARGE, PAGE, Agent
from e2e.test_review_page import confirm, decide, sign_in
from e2e.test_takeover import click


@pytest.mark.slow("needs MinIO, a witness and two servers")
@pytest.mark.timeout(400)
def test_from_the_slack_message_to_a_countersigned_bundle(binary, page, site, connect_cdp, cleanup, tmp_path):
    (tmp_path / "policy.yaml").write_text(
        policy(LARGE.replace("- assert", "- trigger: {click_text: [Pay]}\n    assert"))
    )
    (tmp_path / "keys.yaml").write_text(json.dumps(KEYS))
    settings = cleanup.enter_context(minio(tmp_path / "minio")) | {
        "STATELOCK_DATABASE_URL": cleanup.enter_context(postgres()),
        "STATELOCK_POLICY_FILE": "../policy.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "../keys.yaml",
        "STATELOCK_SIGNING_KEY_FILE": str(tmp_path / "signing.key"),
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
        "STATELOCK_SLACK_WEBHOOK_URL": site.url("/slack"),
    }

    def start(name, environment, *words):
        (tmp_path / name).mkdir()
        server = Server([binary, *words, "--port", "0"], tmp_path / name, environment, f"slk_{AGENT}")
        cleanup.callback(lambda: print(f"{name}:\n{server.log()}"))
        cleanup.callback(server.stop)
        return server

    def slack_link(count):
        eventually(lambda: len(site.received("/slack")) == count, "the Slack message")
        return re.search(
            r"<(http[^|]+)\|", json.loads(site.received("/slack")[-1].body)["blocks"][-1]["text"]["text"]
        )[1]

    making = [binary, "signing-key", "--name", "bank.example"]
    key = subprocess.check_output(making, cwd=tmp_path, env=settings, text=True).strip()
    witness = start("witness", {}, "witness", "--dir", "state", "--log-key", key)
    witness_key = witness.log().splitlines()[0]
    settings["STATELOCK_WITNESSES"] = f"{witness_key}@{witness.url}"
    front = start("front", settings)
    holder = start("holder", settings | {"STATELOCK_PUBLIC_URL": front.url})

    def connect(url):
        return connect_cdp(url.replace(front.url.removeprefix("http"), holder.url.removeprefix("http")))

    agent = Agent(
        connect,
        holder,
        site.page(
            "/",
            PAGE
            + "<p style='position: fixed; top: 150px; height: 99px; width: 100%' onclick=\"hit('solved')\">",
        ),
    )
    asked = agent.cdp.send("Statelock.askForHelp", {"reason": "A CAPTCHA"})
    page.goto(slack_link(1))
    assert b"is waiting to get help: A CAPTCHA" in site.received("/slack")[0].body
    sign_in(page, "slk_approver")
    page.get_by_role("link", name="Open the live view").click()
    decide(page, "Take control")
    expect(page.get_by_role("status").first).to_have_text("You have control")
    click(page, 200)
    site.wait_for("/hit/solved")
    page.get_by_role("button", name="Hand back").click()
    confirm(page, "Hand back")
    assert agent.cdp.result(asked)["reviewer_id"] == "approver"
    expect(page.get_by_role("status").first).to_have_text("The agent has control")

    paying = agent.click()
    review = slack_link(2)
    page.goto(f"{front.url}/audit")
    page.get_by_label("Your auditor key").fill("slk_auditor")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_contain_text("Waits for a review")
    page.goto(review)
    decide(page, "Approve")
    agent.done(paying)
    assert site.wait_for("/hit/pay").body == b"$12,000"
    agent.cdp.close()
    eventually(lambda: "session ended" in holder.log(), "the session to end")

    def export(name):
        with page.expect_download() as started:
            page.get_by_role("button", name=name).click()
        started.value.save_as(tmp_path / started.value.suggested_filename)
        return tmp_path / started.value.suggested_filename

    def read_the_session():
        page.goto(f"{front.url}/audit")
        expect(page.locator("tbody tr")).to_contain_text("Verified")
        steps = export("Steps as CSV").read_text()
        assert "Held for review because" in steps
        assert "Blocked" not in steps
        assert steps.rstrip().endswith('"whole"')
        page.locator("tbody tr").get_by_role("link").click()
        expect(page.locator("main [role=status]")).to_contain_text("Verified")
        page.locator(".timeline").get_by_role("button", name="Review approved").click()
        expect(page.get_by_role("img", name="As the reviewer saw it")).to_be_visible()
        return export("Export bundle")

    read_the_session()
    # Only the bucket has it now.
    holder.stop()
    bundle = read_the_session()
    subprocess.run([binary, "verify", "--strict", bundle, "--key", key, "--witness", witness_key], check=True)
