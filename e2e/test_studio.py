"""Policy Studio in a real browser: its example, drafts, replays, a model and hostile text."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect

from e2e.harness import REPOSITORY, Reply, eventually, find_chromium, hold, policy, pump_until
from e2e.harness.processes import stop
from e2e.harness.waiting import PATIENCE_SECONDS
from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture
def open_studio(binary, playwright, start_chromium, tmp_path, cleanup):
    """Starts `statelock studio` and opens the address that it prints. Any error in the page fails the test."""

    def start(**settings):
        environment = os.environ | {"STATELOCK_CHROMIUM_PATH": find_chromium()}
        environment |= {f"STATELOCK_POLICY_STUDIO_{name.upper()}": value for name, value in settings.items()}
        log = tmp_path / "studio.log"
        with log.open("wb") as out:
            process = subprocess.Popen([binary, "studio", "--port", "0"], env=environment, stderr=out)
        cleanup.callback(lambda: print(log.read_text()))
        cleanup.callback(stop, process)
        address = eventually(lambda: re.search(r"open (\S+)\n", log.read_text()), "Studio to listen")[1]
        browser = cleanup.enter_context(
            closing(playwright.chromium.connect_over_cdp(start_chromium().ws_url))
        )
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("pageerror", fail)
        page.goto(address)
        return page

    def fail(error):
        errors.append(error)

    errors = []
    yield start
    assert errors == []


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def add_runs(page, *texts):
    files = [{"name": "run.json", "mimeType": "application/json", "buffer": text.encode()} for text in texts]
    page.get_by_label("Add recordings").set_input_files(files)


def add_check(page, when, text):
    page.get_by_label("When").select_option(when)
    page.get_by_label("What must be true").fill(text)
    press(page, "Add check")


def must_be_blocked(page, step, reason):
    press(page, "Must be blocked")
    page.get_by_label("Why must it be blocked?").fill(reason)
    press(page, step)
    press(page, "Block at this step")


def replay(page):
    press(page, "Replay runs")
    page.get_by_role("button", name="Replay", exact=True).click()
    runs = page.locator(".runs > button").count()
    expect(page.locator(".results > li > p:nth-child(2)")).to_have_count(runs, timeout=90_000)
    return page.locator(".results > li").all_inner_texts()


def save(page, button, folder):
    with page.expect_download() as download:
        press(page, button)
    download.value.save_as(folder / download.value.suggested_filename)
    return folder / download.value.suggested_filename


def run(binary, folder, *args):
    return subprocess.run([binary, *args], cwd=folder, capture_output=True, text=True, check=False)


def test_the_example(open_studio, start_server, binary, playwright):
    server = start_server(policy(""), demo=1)

    def local(path):
        text = (REPOSITORY / path).read_text()
        return text.replace("http://localhost:8010", server.url).replace("finance_agent", "clerk")

    [final_policy] = re.findall(r"(?s)```yaml\n(.*?)```", local("docs/studio.md"))
    page = open_studio()
    add_runs(page, local("examples/tutorial/good.json"), local("examples/tutorial/short.json"))
    must_be_blocked(page, "Click “Mark as Paid”", "The deposit is short")
    page.get_by_label("Agent id").fill("clerk")

    # With no check yet, Studio says so, and a replay shows the wrong payment going through.
    press(page, "Write draft")
    expect(page.locator(".remarks").first).to_contain_text("Nothing blocks this run yet")
    assert "Allowed, but it must be blocked at step 3" in replay(page)[1]

    press(page, "Settle a matching invoice")
    press(page, "Click “Mark as Paid”")
    add_check(page, "before", "bank_deposit_amount equals erp_invoice_amount")
    add_check(page, "after", 'the page shows "Reconciliation complete"')
    press(page, "Write draft")
    editor = page.get_by_role("textbox", name="The draft")
    expect(editor).to_have_value(re.compile("assert_field_equal"))
    drafted = [line for line in editor.input_value().splitlines() if "# " not in line]
    assert drafted == final_policy.splitlines()

    editor.fill(final_policy.replace("post_conditions", "post_condition"))
    expect(page.get_by_text('did you mean "post_conditions"?')).to_be_visible()
    expect(page.get_by_role("button", name="Download policy")).to_be_disabled()
    editor.fill(final_policy)
    good, short = replay(page)
    assert "as it should" in good, good
    assert "as it should" in short, short
    assert "Blocked at step 3 by assert_field_equal" in short, short
    expect(page.get_by_text("This draft is older")).to_be_hidden()
    if picture := os.environ.get("STUDIO_SCREENSHOT"):
        page.screenshot(path=picture)

    save(page, "Download policy", server.folder)
    save(page, "Download tests", server.folder)
    assert run(binary, server.folder, "policy", "check", "--strict", "policy.yaml").returncode == 0
    assert "2 passed, 0 failed; 1 of 3 rules" in run(binary, server.folder, "policy", "test").stdout

    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded;" in server.log(), "the reload")
    with connect_playwright_sync(playwright, server.url, api_key=server.key) as governed:
        governed.page.goto(f"{server.url}/demo/finance?scenario=mismatch")
        with pytest.raises(StatelockPolicyViolationError, match="assert_field_equal"), governed.guard():
            governed.page.click("text=Mark as Paid")
    amounts = [p["amount"] for p in page.request.get(f"{server.url}/demo/payments").json()["payments"]]
    assert sorted(amounts) == ["4900.00", "5000.00", "5000.00"]


PASSWORD = "hunter 2&more"
HOSTILE = "<img src=x onerror=alert(1)> Void"


def test_typing_a_model_and_a_saved_session(open_studio, site, binary, tmp_path):
    login = site.page(
        "/login",
        "<form action=/home method=post><label>Password <input type=password name=pw></label><button>Go</button>",
    )
    site.page(
        "/frame",
        "<select id=kind><option>a<option>b</select><button onclick=hit('save',kind.value)>Save</button>",
    )
    home = site.page(
        "/home",
        f"""<iframe src=/frame></iframe> <img src="{site.cross_site_url("/logo")}"> <div id=host></div>
        <script>host.attachShadow({{mode: "open"}}).innerHTML = "<button></button>";
        Object.assign(host.shadowRoot.firstChild, {{textContent: {json.dumps(HOSTILE)}, onclick: () => hit("void")}})
        </script>""",
    )
    signing_in = [
        {"type": "navigate", "url": f"{login}?token=abc123"},
        {"type": "change", "value": PASSWORD, "selectors": [["aria/Password"], [f"text/{PASSWORD}"]]},
        {"type": "keyDown", "key": "Enter", "assertedEvents": [{"type": "navigation", "url": home}]},
        {"type": "keyUp", "key": "Enter"},
    ]
    saving = [
        {"type": "change", "frame": [0], "value": "b", "selectors": ["#kind"]},
        {"type": "click", "frame": [0], "selectors": [["aria/Save"], [f'[data-x="{PASSWORD}"]']]},
    ]
    voiding = [{"type": "click", "selectors": [["#host", f"aria/{HOSTILE}"]]}]
    runs = [
        json.dumps({"title": "Private title", "steps": signing_in + saving}),
        "\ufeff" + json.dumps({"title": HOSTILE, "steps": signing_in + voiding}),
    ]
    reply = f"{HOSTILE}\n```yaml\npolicies: [{{agent_id: clerk}}]\n```"
    site.route("/v1/chat/completions", Reply(json.dumps({"choices": [{"message": {"content": reply}}]})))
    page = open_studio(model="openai/stand-in", api_base=site.url(), api_key="sk-test")
    sent = []
    page.on("request", lambda request: sent.append(request.post_data or ""))

    add_runs(page, "const puppeteer = require('puppeteer')")
    expect(page.get_by_role("status")).to_contain_text("choose Export, then JSON")
    add_runs(page, *runs)
    must_be_blocked(page, HOSTILE, "Nothing may be voided")
    press(page, "Private title")
    press(page, "Click “Save”")
    add_check(page, "before", "the form looks complete")
    page.get_by_label("Agent id").fill("clerk")
    press(page, "Write draft")
    expect(page.get_by_text("passes the check")).to_be_visible()

    press(page, "Ask for a draft")
    press(page, "Cancel")
    assert site.received("/v1/chat/completions") == []
    press(page, "Ask for a draft")
    shown = page.locator("dialog pre").last.text_content()
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_role("log")).to_contain_text(HOSTILE)
    assert [request.body.decode() for request in site.received("/v1/chat/completions")] == [shown]
    assert "the form looks complete" in shown
    session = save(page, "Save session", tmp_path)
    for private in ("hunter", "abc123"):
        assert private not in "".join([*sent, shown, page.content(), session.read_text()])
    assert "Private title" not in "".join(sent)
    assert page.locator("main img").count() == 0

    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.get_by_label("Open session").set_input_files(session)
    expect(page.get_by_text("Add this one again")).to_be_visible()
    add_runs(page, *runs)
    expect(page.get_by_text("Add this one again")).to_be_hidden()
    good, wrong = replay(page)
    assert "as it should" in good, good
    assert f"also wanted {site.cross_site_url()}" in good, good
    assert "Blocked at step 5 by prohibit_click_text" in wrong, wrong
    assert [request.form for request in site.received("/home")] == [{"pw": PASSWORD}] * 2
    assert [request.body for request in site.received("/hit/save")] == [b"b"]
    assert site.received("/hit/void") == []
    save(page, "Download policy", tmp_path)
    assert "hunter" not in save(page, "Download tests", tmp_path).read_text()
    assert "2 passed, 0 failed" in run(binary, tmp_path, "policy", "test", "--strict").stdout

    press(page, "Use this draft")
    page.get_by_role("button", name="Replace").click()
    expect(page.get_by_role("textbox", name="The draft")).to_have_value("policies: [{agent_id: clerk}]\n")


def test_a_popup_a_review_and_requests_are_replayed_and_exported(open_studio, site, binary, tmp_path):
    popup = site.page(
        "/popup",
        """<input id=sum><button onclick="confirm('Sure?') && hit('pay', JSON.stringify({lines: [{sum: sum.value}]}))
        .then(() => document.body.append('Sent'))">Pay</button>""",
    )
    start = {"type": "navigate", "url": site.page("/start", "<a href=/popup target=_blank>Open</a>")}

    def paying(amount):
        return [
            start,
            {"type": "click", "selectors": ["xpath///a"]},
            {"type": "change", "target": popup, "value": amount, "selectors": ["pierce/#sum"]},
            {"type": "click", "target": popup, "selectors": ["text/Pay"]},
            {"type": "waitForElement", "target": popup, "selectors": ["text/Sent"]},
        ]

    page = open_studio()
    add_runs(page, json.dumps({"title": "small", "steps": paying("5")}))
    expect(page.locator(".runs > button")).to_have_count(1)
    for steps, step in [
        (paying("500"), "Click “Pay”"),
        ([{"type": "navigate", "url": site.url("/admin")}], "Open http"),
        ([{"type": "navigate", "url": site.cross_site_url("/paste")}], "Open http"),
    ]:
        count = page.locator(".runs > button").count()
        add_runs(page, json.dumps({"title": "wrong", "steps": steps}))
        expect(page.locator(".runs > button")).to_have_count(count + 1)
        must_be_blocked(page, step, "It is wrong")
    page.get_by_label("Agent id").fill("clerk")
    press(page, "Write draft")
    editor = page.get_by_role("textbox", name="The draft")
    expect(editor).to_have_value(re.compile("deny"))
    review = """pre_conditions:
      - trigger: {request: {method: POST}}
        assert: {expr: "request.json.lines[0].sum < 100", on_fail: review}"""
    editor.fill(editor.input_value().replace("pre_conditions:", review))

    results = replay(page)
    for result, want in zip(
        results,
        ["Allowed.", "Held for a reviewer at step 4", "step 1 by deny", "step 1 by allowed_origins"],
        strict=True,
    ):
        assert "as it should" in result, result
        assert want in result, result
    assert [json.loads(request.body) for request in site.received("/hit/pay")] == [{"lines": [{"sum": "5"}]}]
    assert site.received("/admin") == site.received("/paste") == []
    save(page, "Download policy", tmp_path)
    print(save(page, "Download tests", tmp_path).read_text())
    assert "4 passed, 0 failed" in run(binary, tmp_path, "policy", "test").stdout


def test_a_replay_enters_the_frame_of_another_site(open_studio, site):
    site.page(
        "/card",
        """<input id=sum><p style=height:200px></p><button onclick="hit('pay', sum.value)">Pay</button>
        <button onclick="hit('delete')">Delete</button>""",
    )
    # As the Recorder names it.
    frame = site.cross_site_url("/card")
    shop = site.page("/shop", f"<p style=height:2000px></p><iframe style=margin:70px src={frame}></iframe>")
    steps = [
        {"type": "navigate", "url": shop},
        {"type": "click", "target": frame, "selectors": ["#sum"]},
        {"type": "change", "target": frame, "value": "5", "selectors": ["#sum"]},
        {"type": "click", "target": frame, "selectors": ["text/Pay"]},
    ]
    wrong = [steps[0], {"type": "click", "target": frame, "selectors": ["text/Delete"]}]
    page = open_studio()
    add_runs(
        page, json.dumps({"title": "good", "steps": steps}), json.dumps({"title": "wrong", "steps": wrong})
    )
    must_be_blocked(page, "Click “Delete”", "It deletes")
    page.get_by_label("Agent id").fill("clerk")
    press(page, "Write draft")
    expect(page.get_by_role("textbox", name="The draft")).to_have_value(re.compile("Delete"))
    for result in replay(page):
        assert "as it should" in result, result
    assert site.wait_for("/hit/pay").body == b"5"
    assert site.received("/hit/delete") == []


def recording(title, *steps):
    return json.dumps({"title": title, "steps": steps})


def click(label, css="button", **more):
    return {"type": "click", "selectors": [[f"aria/{label}"], [css]], **more}


def enter(css, value):
    return {"type": "change", "selectors": [[css]], "value": value}


def go(url):
    return {"type": "navigate", "url": url}


def write_draft(page, wanted):
    page.get_by_label("Agent id").fill("clerk")
    press(page, "Write draft")
    editor = page.get_by_role("textbox", name="The draft")
    expect(editor).to_have_value(re.compile(wanted))
    return editor.input_value()


def test_a_draft_holds_for_other_records_and_a_replay_lists_the_writes(open_studio, site, binary, tmp_path):
    def run_of(number, total, state="paid"):
        order = site.page(f"/po/{number}", f"<p id=ordered>{total}</p>")
        bill = site.page(
            f"/bills/{number}",
            f"""<a href=#>Charges</a> <p id=total>{total}</p> <select id=state><option>paid<option>void</select> <input id=memo>
            <p id=busy>Saving</p> <button id=charge onclick="fetch('/bills/{number}/charge', {{method: 'POST',
            body: new URLSearchParams({{state: state.value, memo: memo.value}})}}).then(() => busy.remove())">Charge {total}</button>""",
        )
        site.page(f"/bills/{number}/charge", "")
        gone = {"type": "waitForElement", "selectors": ["text/Saving"], "visible": False}
        entries = [enter("#state", state), enter("#memo", "draft")]
        steps = [
            go(order),
            go(bill),
            click("Charges", "a"),
            *entries,
            click(f"Charge {total}", "#charge"),
            gone,
        ]
        return recording(f"Bill {number}", *steps)

    page = open_studio()
    add_runs(page, run_of(17, "$120.00"), run_of(18, "$80.00"), run_of(19, "$900.00"), run_of(20, "€9.00"))
    for title in ("Bill 20", "Bill 19"):
        press(page, title)
        must_be_blocked(page, "Click “Charge ", "It is not within $500")
    press(page, "Bill 17")
    expect(page.get_by_text("Wait until “Saving” is gone")).to_be_visible()
    press(page, "Click “Charge $")
    add_check(page, "before", "#total is at most $500")
    add_check(page, "before", "#total equals #ordered on step 1")
    write_draft(page, "whichever record that was")
    results = replay(page)
    assert all("as it should" in result for result in results), results
    assert "different currencies" in results[3]

    # The same steps with another choice differ only in their write.
    expect(page.get_by_text("This draft is older")).to_be_visible()
    for _ in range(3):
        page.locator(".runs > button").nth(1).click()
        press(page, "Remove run")
        if page.locator("dialog").count():
            page.get_by_role("button", name="Remove", exact=True).click()
    add_runs(page, run_of(21, "$5.00", "void"))
    expect(page.locator(".runs > button").last).to_contain_text("Bill 21")
    must_be_blocked(page, "Click “Charge ", "It voids")
    assert "parameters: [state: [paid], memo]" in write_draft(page, r"/bills/\{bill:int\}/charge")
    expect(page.get_by_text("This draft is older")).to_be_hidden()
    good, wrong = replay(page)
    assert "as it should" in good, good
    assert "Blocked at step 6 by unlisted_operation" in wrong, wrong
    assert [site.received(f"/bills/{number}/charge") for number in (19, 20, 21)] == [[], [], []]
    save(page, "Download policy", tmp_path)
    print(save(page, "Download tests", tmp_path).read_text())
    assert "2 passed, 0 failed" in run(binary, tmp_path, "policy", "test").stdout


def test_har_files_become_operations(open_studio, binary, tmp_path):
    def har(path):
        form = {"mimeType": "application/x-www-form-urlencoded", "text": "password=hunter2"}
        request = {"method": "POST", "url": f"https://erp.example.com{path}", "postData": form}
        return json.dumps({"log": {"entries": [{"request": request}]}})

    page = open_studio()
    add_runs(page, har("/bills/7/pay")[:-9])
    expect(page.get_by_role("status")).to_contain_text("run.json: It is cut short")
    add_runs(page, har("/bills/7/pay"), har("/bills/7/delete"))
    expect(page.get_by_text("POST https://erp.example.com/bills/{bill:int}/delete")).to_be_visible()
    press(page, "Must be blocked")
    page.get_by_label("Why must it be blocked?").fill("It deletes")
    write_draft(page, "name: pay_bill")
    expect(page.locator(".remarks").first).to_contain_text("/delete, so it is blocked as unlisted")
    session = save(page, "Save session", tmp_path)
    assert "hunter2" not in session.read_text()

    page.reload()
    page.get_by_label("Open session").set_input_files(session)
    press(page, "Replay runs")
    expect(page.get_by_text("as it should")).to_have_count(2)
    save(page, "Download policy", tmp_path)
    save(page, "Download tests", tmp_path)
    assert "4 passed, 0 failed" in run(binary, tmp_path, "policy", "test").stdout


def test_what_was_typed_stays_in_the_page_however_the_site_writes_it(open_studio):
    typed = {"#sum": "48250", "#name": "Zoë O'Neill", "#a": "737", "#memo": "Invoice", "#tag": "reconcile"}
    page = open_studio()
    add_runs(
        page,
        recording(
            "Paying",
            go("https://erp.example.com/new"),
            *[enter(css, value) for css, value in typed.items()],
            go("https://erp.example.com/payees/zoe-oneill/pay/4825000"),
            click("Send $48,250.00 to Zoë"),
            click("Code 737", "[data-code='737']"),
            click("Send invoice", "#send-invoice"),
            click("Reconcile all"),
        ),
    )
    expect(page.locator(".timeline .step").last).to_be_visible()
    assert [text.split("\n")[-1] for text in page.locator(".timeline .step").all_inner_texts()[-5:]] == [
        "Open https://erp.example.com/payees/*/pay/*",
        "Click “Send $•••• to ••••”",
        "Click “Code ••••”",
        "Click “Send invoice”",
        "Click “Reconcile all”",
    ]
    with page.expect_request("**/api/draft") as sent:
        write_draft(page, "policies")
    assert not re.search("(?i)250|737|zo[eë]|neill", sent.value.post_data)


# As the first release saved one.
OLD_SESSION = """{"format": "statelock-studio-1", "agentId": "old", "scope": "", "draft": "", "conversation": [],
"runs": [{"title": "Twin", "types": ["navigate", "change"], "blocked": false, "blockStep": 0, "reason": "", "checks": []}]}"""


def test_no_work_is_lost_or_mixed_up(open_studio, site, tmp_path):
    answer = threading.Event()

    def model(_request):
        answer.wait(PATIENCE_SECONDS)
        content = "```json\n{}\n```\nAnd:\n```yaml\npolicies: [{agent_id: clerk}]\n```"
        return Reply(json.dumps({"choices": [{"message": {"content": content}}]}))

    def open_session(text):
        file = {"name": "s.json", "mimeType": "application/json", "buffer": text.encode()}
        page.get_by_label("Open session").set_input_files(file)

    site.route("/v1/chat/completions", model)
    small, large = (recording("Twin", go("https://a.test/"), enter(css, "1")) for css in ("#small", "#large"))
    page = open_studio(model="openai/stand-in", api_base=site.url(), api_key="sk-test")
    add_runs(page, recording("Odd", {"type": "click", "frame": "main"}))
    expect(page.get_by_role("status")).to_contain_text("Step 1 of run.json is not as the Recorder writes")
    open_session("{")
    expect(page.get_by_role("status")).to_contain_text("Choose a file that Save session wrote")
    add_runs(page, small, large)
    must_be_blocked(page, "#large", "Too much")
    write_draft(page, "policies")

    page.get_by_label("What must be true").fill("#total is at")
    press(page, "All steps")
    expect(page.get_by_label("What must be true")).to_have_value("#total is at")
    add_check(page, "before", "#total is at most 5")
    expect(page.get_by_text("This draft is older")).to_be_visible()
    for discard in (lambda: press(page, "Remove run"), lambda: open_session(OLD_SESSION)):
        discard()
        expect(page.get_by_role("dialog")).to_contain_text("will be lost")
        press(page, "Cancel")
    expect(page.locator(".check")).to_have_count(1)

    page.get_by_label("Message").fill("Why?")
    press(page, "Preview message")
    page.get_by_role("button", name="Send", exact=True).click()
    site.wait_for("/v1/chat/completions")
    page.get_by_label("Message").fill("And then?")
    answer.set()
    expect(page.get_by_role("button", name="Use this draft")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("And then?")

    session = save(page, "Save session", tmp_path).read_text()
    page.reload()
    open_session(session)
    expect(page.get_by_text("This draft is older")).to_be_visible()
    add_runs(page, large, small)
    expect(page.locator(".timeline")).to_contain_text("#small")
    page.locator(".runs > button", has_text="block").click()
    expect(page.locator(".timeline .blocks")).to_contain_text("#large")

    open_session(OLD_SESSION)
    expect(page.get_by_label("Agent id")).to_have_value("old")
    expect(page.locator(".timeline")).to_contain_text("Enter")


def test_a_file_that_is_added_while_another_is_read_is_kept(open_studio):
    page = open_studio()
    held = hold(page, "**/studio/api/learn")
    add_runs(page, (REPOSITORY / "internal/policy/learn/testdata/chrome.har").read_text())
    pump_until(page, lambda: held, "the HAR to be sent")
    add_runs(
        page, json.dumps({"title": "later", "steps": [{"type": "navigate", "url": "http://127.0.0.1/"}]})
    )
    held[0].continue_()
    expect(page.locator(".runs > button .clip")).to_have_text(["1. run.json", "2. later"])
