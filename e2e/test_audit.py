"""The audit page in a real browser, over evidence that real sessions left."""

import csv
import hashlib
import json
import re
import subprocess
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import expect

from e2e.harness import AGENT, Server, find_chromium, policy
from e2e.harness.waiting import PATIENCE_SECONDS
from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

POLICY = policy(
    """
    id: pay
    pre_conditions: [{trigger: {click_text: [Pay]}, assert_field_equal: {left: deposit, right: amount}}]
    post_conditions:
      - {trigger: {click_text: [Pay]}, prohibit_page_text: {values: [Declined]}}
      - {trigger: {click_text: [Pay]}, require_page_text: {values: [Settled]}}
    """,
    """
    id: stricter
    mode: shadow
    pre_conditions: [{trigger: {click_text: [Pay]}, assert_compare: {left: amount, op: "<", value: 1000}}]
    """,
)
HOSTILE = "=cmd|<img src=x onerror=alert(1)>\u202e001"
KEYS = {"agent": "slk_" + "a" * 43, "auditor": "slk_" + "b" * 43, "stranger": "slk_" + "c" * 43}


def invoice(number, deposit, amount, answer="Settled"):
    return f"""<p data-statelock-key=invoice>{number}</p><label>Note <input></label>
        <p data-statelock-key=deposit>{deposit}</p><p data-statelock-key=amount>{amount}</p>
        <button id=pay style="position: fixed; left: 50%; top: 25%; width: 25%" onclick="hit('pay').then(() => document.body.append('{answer}'))">Pay</button>
        <button id=odd>{HOSTILE.replace("<", "&lt;")}</button>"""


@pytest.fixture
def server(binary, tmp_path, cleanup):
    digest = {who: hashlib.sha256(key.encode()).hexdigest() for who, key in KEYS.items()}
    keys = {
        "agents": [{"agent_id": AGENT, "tenant": "acme", "key_sha256": digest["agent"]}],
        "auditors": [
            {"auditor_id": "audit", "tenant": "acme", "key_sha256": digest["auditor"]},
            {"auditor_id": "other", "tenant": "globex", "key_sha256": digest["stranger"]},
        ],
    }
    (tmp_path / "keys.yaml").write_text(json.dumps(keys))
    (tmp_path / "policy.yaml").write_text(POLICY)
    settings = {
        "AUTH_KEYS_FILE": "keys.yaml",
        "SIGNING_KEY_FILE": "key",
        "CHROMIUM_PATH": find_chromium(),
        "SETTLE_TIMEOUT": str(PATIENCE_SECONDS),
        "CAPTURE_TIMEOUT": str(PATIENCE_SECONDS),
    }
    running = Server(
        [binary, "--port", "0"], tmp_path, {f"STATELOCK_{k}": v for k, v in settings.items()}, KEYS["agent"]
    )
    cleanup.callback(running.stop)
    return running


def test_an_auditor_finds_replays_verifies_and_exports(playwright, site, server, trial, binary, tmp_path):
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)

    def session():
        return connect_playwright_sync(playwright, server.url, api_key=server.key)

    def pay(agent, html):
        with agent.guard():
            agent.page.goto(site.page("/", html))
            agent.page.click("#pay")

    for html in (invoice("INV-1", "$490", "$500"), invoice("INV-2", "$500", "$500", answer="Declined")):
        with session() as agent, pytest.raises(StatelockPolicyViolationError):
            pay(agent, html)

    with trial.ungoverned() as page:
        faults = []
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: (
                message.type == "error" and "status of 40" not in message.text and faults.append(message)
            ),
        )
        page.set_viewport_size({"width": 1280, "height": 900})

        def sign_in(key):
            page.get_by_label("Your auditor key").fill(key)
            page.get_by_role("button", name="Sign in").click()

        def download(button):
            with page.expect_download() as started:
                page.get_by_role("button", name=button).click()
            started.value.save_as(tmp_path / started.value.suggested_filename)
            return tmp_path / started.value.suggested_filename

        page.goto(server.url + "/audit")
        sign_in(KEYS["agent"])
        expect(page.get_by_role("alert")).to_contain_text("not a valid auditor key")
        sign_in(KEYS["auditor"])
        rows, step = page.locator("tbody tr"), page.get_by_role("region", name="Step")
        steps, verdict = page.locator(".timeline li"), page.locator("main [role=status]")
        expect(rows).to_have_count(2)

        page.get_by_label("Outcome").select_option("unconfirmed")
        expect(rows).to_have_count(1)
        rows.get_by_role("link").click()
        expect(step).to_contain_text("Sent, never confirmed")
        expect(step).to_contain_text("INV-2")
        page.get_by_role("link", name="Sessions").click()
        expect(page.get_by_label("Outcome")).to_have_value("unconfirmed")
        page.get_by_label("Outcome").select_option("running")

        with session() as agent:
            agent.page.goto(site.page("/", invoice("INV-3", "$5,000", "$5,000")))
            expect(rows).to_contain_text(["Running"])
            rows.get_by_role("link").click()
            agent.page.get_by_label("Note").press_sequentially("ok")
            agent.page.click("#odd")
            expect(steps).to_have_count(2)
            expect(step.get_by_role("heading", level=2)).to_contain_text(
                "<img src=x onerror=alert(1)>U+202E001"
            )
            agent.page.click("#pay")
            expect(step).to_contain_text("A shadow policy would have blocked this")
            expect(verdict).to_contain_text("running")
            live = agent.session.session_id
        expect(verdict).to_contain_text("Verified")
        expect(step).to_contain_text("POST " + site.url("/hit/pay"))
        expect(step.get_by_role("img")).to_have_count(2)
        expect(step.locator(".outline")).to_be_visible()
        shot, outline = step.locator(".shot").first.bounding_box(), step.locator(".outline").bounding_box()
        place = (outline["x"] - shot["x"]) / shot["width"], (outline["y"] - shot["y"]) / shot["height"]
        assert (*place, outline["width"] / shot["width"]) == pytest.approx((0.5, 0.25, 0.25), abs=0.01)
        page.keyboard.press("k")
        page.keyboard.press("k")
        expect(step).to_contain_text("Type into “Note”")
        expect(step).to_contain_text("Typed ok")
        expect(step.get_by_role("img")).to_have_count(1)

        bundle = download("Export bundle")
        subprocess.run([binary, "verify", "--strict", bundle], check=True)
        with closing(zipfile.ZipFile(bundle)) as archive:
            assert not [name for name in archive.namelist() if "policy-" in name], (
                "another tenant shares the file"
            )
            report = archive.extract("report.html", tmp_path)

        record = server.evidence(live).action(1) / "context.json"
        record.write_text(record.read_text().replace("INV-3", "INV-4"))
        page.reload()
        expect(verdict).to_contain_text("action-0001/context.json: it is not the file that was signed")
        expect(steps.first).to_contain_text("Altered")
        expect(steps.last).not_to_contain_text("Altered")
        expect(step).to_contain_text("This step's evidence was altered")
        address = page.url

        page.goto(server.url + "/audit#search=hit/pay")
        expect(rows).to_have_count(2)
        expect(rows).to_contain_text(["Altered", "Verified"])
        rows.first.get_by_role("link").focus()
        page.keyboard.press("Enter")
        expect(step).to_contain_text("Step 3 of 3")
        page.go_back()
        expect(rows.first.get_by_role("link")).to_be_focused()
        page.get_by_label("Search").fill("5000")
        expect(rows).to_contain_text(["amount: $5,000"])

        page.goto(server.url + "/audit#search=inv-3")
        expect(rows).to_contain_text(["1 would be blocked"])
        table = list(csv.DictReader(download("Steps as CSV").open(encoding="utf-8-sig", newline="")))
        assert [(row["session_id"], row["result"]) for row in table] == [(live, "allowed")] * 2 + [
            (live, "confirmed")
        ]
        assert [row["evidence"] for row in table] == ["altered", "session_altered", "session_altered"]
        assert table[2]["reasons"].startswith("Would be blocked because")

        page.get_by_role("button", name="Sign out").click()
        sign_in(KEYS["stranger"])
        expect(page.locator("main")).to_contain_text("No session matches")
        page.goto(address)
        expect(page.get_by_role("alert")).to_contain_text("no such session")

        page.goto(f"file://{report}")
        expect(page.locator("body")).to_contain_text("<img src=x onerror=alert(1)><U+202E>001")
        shown = page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)")
        assert shown[:3] == [True] * 3
        assert faults == []


def test_on_a_phone_each_step_has_its_value_and_picture_and_pages_stay_put(playwright, page, site, server):
    form = """<label>Payee <input></label> <label>Password <input type=password></label>
    <label>Account <select><option>Checking<option>Savings</select></label> <button>Next</button>"""

    def session(*steps):
        with connect_playwright_sync(playwright, server.url, api_key=server.key) as agent:
            agent.page.goto(site.page("/", form))
            for step in steps:
                step(agent.page)
            return agent.session.session_id

    oldest = session(
        lambda tab: tab.get_by_label("Payee").fill("Example Freight"),
        lambda tab: tab.get_by_label("Password").fill("Tr0ub4dor"),
        lambda tab: tab.get_by_label("Account").select_option("Savings"),
        lambda tab: tab.get_by_role("button").click(),
    )
    session()
    # Pages of one session each.
    page.route(
        "**/audit/sessions?*",
        lambda route: route.continue_(url=re.sub(r"(limit|offset)=50", r"\1=1", route.request.url)),
    )
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(server.url + "/audit")
    page.get_by_label("Your auditor key").fill(KEYS["auditor"])
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Older").press("Enter")
    rows, step = page.locator("tbody tr"), page.get_by_role("region", name="Step")
    expect(rows).to_contain_text(oldest[:8])
    expect(rows.get_by_text("Verified")).to_be_in_viewport(ratio=1)
    newest = session()
    page.reload()
    expect(rows).to_contain_text(oldest[:8])

    rows.get_by_role("link").press("Enter")
    for shown in (
        "Type into “Payee”.*Typed Example Freight",
        "Type into “Password”.*kept out of the record",
        "Select “Savings” in “Account”",
        "Click “Next”",
    ):
        expect(step).to_contain_text(re.compile(shown))
        expect(step.get_by_role("img", name=re.compile("After|Before step"))).to_be_visible()
        page.get_by_role("button", name="Next step").focus()
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Next step")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.go_back()
    expect(rows.get_by_role("link")).to_be_focused()
    page.go_back()
    expect(rows).to_contain_text(newest[:8])
