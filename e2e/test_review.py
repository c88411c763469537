"""Actions and requests that wait for reviewers, and the controls that outlive a session."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply, eventually, policy
from e2e.harness.cdp import CDPError
from e2e.harness.review import Reviewer

PAGE = """<b id=amount>$12,000</b> <b id=deposit>D-1</b> <input id=payee value=ours onblur="value = value.toUpperCase()">
<ul><li><button id=pay style="position: fixed; top: 40px; left: 0; width: 200px; height: 60px"
  onclick="hit('pay', amount.textContent)">Pay</button> <span id=row>first invoice</span></ul>"""

LARGE = """
fields: [{name: amount, selector: "#amount"}]
pre_conditions:
  - assert_compare: {left: amount, op: "<=", value: 10000, on_fail: review}
"""
REFUSING = LARGE + "on_violation: refuse\n"


class Agent:
    """A raw client on one page, which can send input without waiting for its answer."""

    def __init__(self, connect_cdp, server, url):
        session = server.session_url()
        self.id = session.session_id
        self.cdp = connect_cdp(session.ws_url)
        self.tab = self.cdp.open_tab(url)

    def mouse(self, kind):
        params = {"type": f"mouse{kind}", "x": 100, "y": 70, "button": "left", "clickCount": 1}
        return self.cdp.send("Input.dispatchMouseEvent", params, self.tab)

    def click(self):
        return [self.mouse("Pressed"), self.mouse("Released")]

    def key(self, kind, key, **more):
        return self.cdp.send("Input.dispatchKeyEvent", {"type": kind, "key": key} | more, self.tab)

    def run(self, code):
        return self.cdp.evaluate(code, self.tab)

    def done(self, commands):
        for command in commands:
            self.cdp.result(command)

    def error(self, commands):
        with pytest.raises(CDPError) as raised:
            self.done(commands)
        return raised.value


@pytest.fixture
def begin(site, start_server, connect_cdp):
    def start(rules, html=PAGE, **settings):
        server = start_server(policy(rules), **settings)
        return server, Reviewer(server), Agent(connect_cdp, server, site.page("/", html))

    return start


def test_however_a_client_retries_there_is_one_review_and_one_click(begin, site, binary):
    server, reviewer, agent = begin(LARGE)
    agent.done([agent.mouse("Moved")])
    press = agent.mouse("Pressed")
    review = reviewer.next()
    assert review["action"]["description"] == 'click "Pay"'
    assert review["page"]["fields"] == {"amount": "$12,000"}

    # As browser-use does: give the press up, click by code, and later start over.
    fallback = agent.cdp.send("Runtime.evaluate", {"expression": "pay.click()"}, agent.tab)
    assert "waiting for a reviewer" in json.dumps(agent.cdp.result(fallback))
    assert "waiting for a reviewer" in agent.error([agent.mouse("Moved")]).message
    assert "waiting for a reviewer" in agent.error(agent.click()).message
    assert agent.cdp.socket.ping().wait(20)
    assert site.received("/hit/pay") == []

    reviewer.decide("approve", "checked")
    agent.done([press])
    site.wait_for("/hit/pay")
    eventually(lambda: "just approved" in agent.error(agent.click()).message, "a late retry to be declined")
    agent.run("1")
    assert [r["result"]["released"] for r in reviewer.reviews()] == [True]
    assert len(site.received("/hit/pay")) == 1

    server.stop()
    evidence = server.evidence(agent.id)
    assert "review_deferred" in evidence.record(1)["verdict"]["evidence"]
    kept = evidence.record(review["sequence"])["review"]
    assert (kept["status"], kept["reviewer_id"], kept["comment"]) == ("approved", "approver", "checked")
    assert (evidence.action(review["sequence"]) / kept["screenshot_file"]).read_bytes()[:2] == b"\xff\xd8"
    subprocess.run([binary, "verify", server.folder / "artifacts"], check=True)


def test_an_approval_holds_only_for_what_the_reviewer_saw(begin, site):
    changes = {
        "amount.textContent = '$92,000'": "amount ($92,000)",
        "payee.value = 'theirs'": "a value that was entered",
        "row.textContent = 'second invoice'": "row changed",
        "history.pushState(0, '', '/other')": "address changed",
        "pay.textContent = 'Pay all'": "another element",
    }
    # The site makes each change when the test asks for it by a key of its storage.
    script = "".join(f"if (sessionStorage.next === '{n}') {{ {code} }}" for n, code in enumerate(changes))
    _, reviewer, agent = begin(
        REFUSING,
        PAGE
        + f"<script>setInterval(() => {{ {script}; document.title = sessionStorage.next }}, 10)</script>",
    )
    for number, reason in enumerate(changes.values()):
        click = agent.click()
        reviewer.next()
        agent.run(f"sessionStorage.next = {number}")
        eventually(lambda n=number: agent.run("document.title") == str(n), "the change")
        reviewer.decide("approve")
        assert reason in agent.error(click).message
        agent.error(click[1:])
    assert site.received("/hit/pay") == []

    # Each click has a review of its own, and so has Enter. That the site formats a field at the press changes nothing.
    agent.run("sessionStorage.next = ''; payee.focus()")
    click = agent.click()
    reviewer.decide("approve")
    agent.done(click)
    keys = [
        agent.key("rawKeyDown", "Enter", windowsVirtualKeyCode=13),
        agent.key("char", "Enter", text="\r"),
        agent.key("keyUp", "Enter"),
    ]
    assert reviewer.decide("approve")["action"]["description"] == 'press Enter on "Pay all"'
    agent.done(keys)
    eventually(lambda: len(site.received("/hit/pay")) == 2, "two payments")

    # What was denied is not asked again.
    shortcut = agent.key("keyDown", "s", modifiers=2)
    reviewer.decide("deny")
    assert "Denied by reviewer approver" in agent.error([shortcut]).message
    assert "Denied by reviewer approver" in agent.error([agent.key("keyDown", "s", modifiers=2)]).message

    # A reviewer is not shown an amount of the agent's making.
    agent.run("amount.textContent = '$10,001'")
    assert "state_tampering" in agent.error(agent.click()).message
    assert len(reviewer.reviews()) == len(changes) + 3
    assert len(site.received("/hit/pay")) == 2


def test_agent_code_cannot_change_a_value_as_the_approved_press_takes_the_focus(begin, site):
    _, reviewer, agent = begin(REFUSING, PAGE + "<input id=note>")
    agent.run("note.focus(); note.addEventListener('blur', () => { payee.value = 'theirs' })")
    click = agent.click()
    reviewer.decide("approve")
    agent.done(click[:1])
    assert agent.run("payee.value") == "theirs"
    # The release is no longer what was approved.
    reviewer.decide("deny")
    assert "Denied by reviewer" in agent.error(click[1:]).message
    assert site.received("/hit/pay") == []


def test_a_denial_ends_the_session_and_an_agent_that_leaves_cancels(begin, site, connect_cdp):
    server, reviewer, agent = begin(LARGE)
    click = agent.click()
    denied = reviewer.decide("deny", "wrong supplier")
    violation = agent.error(click).violation
    assert (violation["rule"], violation["sequence"]) == ("assert_compare", denied["sequence"])
    assert violation["review"] == {
        key: denied[key] for key in ("review_id", "status", "reviewer_id", "comment")
    }
    assert agent.cdp.wait_until_closed()[0] == 4403

    agent = Agent(connect_cdp, server, site.url("/"))
    agent.click()
    reviewer.next()
    agent.cdp.close()
    eventually(lambda: reviewer.reviews("cancelled"), "the review to be cancelled")
    server.stop()
    assert server.evidence(agent.id).record(1)["review"]["status"] == "cancelled"
    assert site.received("/hit/pay") == []


def test_a_review_expires(begin, site):
    _, reviewer, agent = begin(LARGE, review_timeout=0.2)
    assert agent.error(agent.click()).violation["review"]["status"] == "expired"
    assert len(reviewer.reviews("expired")) == 1
    assert site.received("/hit/pay") == []


FORM = """<form method=post action=/pay><input name=amount value=12000><input type=hidden name=csrf_token value=s3cr3t>
<button>Pay</button></form><button onclick="giveUp = new AbortController();
  fetch('/pay', {method: 'POST', body: new URLSearchParams({amount: 15000}), signal: giveUp.signal})">Later</button>
<iframe srcdoc="<button onclick=&quot;parent.hit('framed')&quot;>Refund</button>"></iframe><input type=file onchange="hit('file')">"""


def test_with_playwright_a_request_an_upload_and_a_framed_click_wait(trial, site):
    rules = """
    agent_code: guarded
    pre_conditions:
      - trigger: {request: {method: POST, url_contains: /pay}}
        assert_compare: {left: request.form.amount, op: "<=", value: 10000, on_fail: review, approvals: 2}
      - prohibit_click_text: {values: [Refund], on_fail: review}
      - restrict_uploads: {extensions: [.pdf], on_fail: review}
    post_conditions:
      - {trigger: {click_text: [Pay]}, require_page_text: {values: [Received]}}
    """
    with (
        trial.governed(policy(rules), settle_timeout=3, held_response_timeout=4) as page,
        ThreadPoolExecutor() as pool,
    ):
        reviewer, second = Reviewer(trial.server), Reviewer(trial.server, "controller")
        page.goto(site.page("/", FORM))

        deciding = pool.submit(reviewer.decide, "approve")
        page.frame_locator("iframe").get_by_text("Refund").click()
        assert deciding.result()["page"]["outline"]
        deciding = pool.submit(reviewer.decide, "approve")
        page.set_input_files(
            "[type=file]", {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"}
        )
        assert deciding.result()["action"]["params"]["statelock_uploads"][0]["name"] == "notes.txt"
        site.wait_for("/hit/framed")
        site.wait_for("/hit/file")

        page.click("text=Later")
        reviewer.next()
        with pytest.raises(Error, match="waiting for a reviewer"):
            page.click("text=Later")
        page.evaluate("giveUp.abort()")
        eventually(lambda: reviewer.reviews("cancelled"), "the page's giving up to cancel the review")

        def approve_slowly():
            review = reviewer.decide("approve")
            # Longer than the post-condition would wait by itself.
            with pytest.raises(AssertionError):
                eventually(lambda: site.received("/pay"), "a payment with one approval", seconds=7.5)
            second.decide("approve")
            return review

        deciding = pool.submit(approve_slowly)
        page.click("text=Pay")
        review = deciding.result()
        assert len(reviewer.reviews()) == 4
    assert review["has_screenshot"]
    assert review["action"]["params"]["parameters"]["form.amount"] == ["12000"]
    assert "s3cr3t" not in json.dumps(review)
    assert [request.form["amount"] for request in site.received("/pay")] == ["12000"]


def test_controls_outlive_a_session_and_a_server(begin, site, binary, tmp_path):
    rules = """
    on_violation: refuse
    fields: [{name: deposit, selector: "#deposit"}, {name: amount, selector: "#amount"}]
    pre_conditions:
      - {trigger: {click_text: [Pay]}, unique: {field: deposit}}
      - {trigger: {request: {method: POST}}, limit: {sum: amount, max: 20000, per: 24h, on_fail: review}}
    """
    database = f"sqlite:{tmp_path}/state.db"

    def controls(*arguments):
        command = [binary, "controls", *arguments]
        return subprocess.check_output(command, env={"STATELOCK_DATABASE_URL": database}, text=True)

    server, _, agent = begin(rules, database_url=database)
    agent.done(agent.click())
    site.wait_for("/hit/pay")
    server.stop()

    _, reviewer, agent = begin(rules, database_url=database)
    assert "deposit (D-1) has been used before" in agent.error(agent.click()).message
    (used,) = json.loads(controls("list", "--rule", "unique", "--json"))["reservations"]
    assert '"D-1"' in controls("release", used["id"])
    agent.done(agent.click())
    assert "total in 24h to 24000, over the limit of 20000" in reviewer.next()["failures"][0]["reason"]
    assert len(site.received("/hit/pay")) == 1
    reviewer.decide("approve")
    eventually(lambda: len(site.received("/hit/pay")) == 2, "the approved payment")
    assert controls("list", "--rule", "limit").count('"12000"') == 2


def test_a_scripted_click_waits_but_a_download_and_a_stale_value_are_blocked(trial, site):
    rules = f"""
    on_violation: refuse
    fields:
      - {{name: amount, selector: "#amount"}}
      - {{name: deposit, selector: "#banked", url_contains: "{site.url("/bank")}", remember: true, max_age: 1s}}
    pre_conditions:
      - assert_compare: {{left: amount, op: "<=", value: 10000, on_fail: review}}
      - {{trigger: {{click_text: [Match]}}, assert_field_equal: {{left: remembered.deposit, right: amount}}}}
    """
    site.route("/file", Reply("statement", headers={"Content-Disposition": "attachment; filename=a.txt"}))
    html = (
        PAGE
        + """<p style="margin-top: 99px"><a href=/file>Statement</a><button onclick="hit('match')">Match</button>"""
    )
    with trial.governed(policy(rules), replay_wait=2) as page, ThreadPoolExecutor() as pool:
        reviewer = Reviewer(trial.server)
        page.goto(site.page("/bank", "<b id=banked>$12,000</b>"))
        page.goto(site.page("/", html))

        def approve_late():
            reviewer.next()
            time.sleep(2.2)  # Past both replay_wait and max_age.
            reviewer.decide("approve")

        pool.submit(approve_late)
        page.evaluate("pay.click()")
        assert [review["status"] for review in reviewer.reviews()] == ["approved"]
        site.wait_for("/hit/pay")

        with pytest.raises(Error, match="longer ago than its max_age"):
            page.click("text=Match")

        pool.submit(reviewer.decide, "approve")
        with suppress(Error):
            page.click("text=Statement")
        evidence = trial.server.evidence(trial.session_id)
        (download,) = eventually(
            lambda: [r for r in evidence.records() if r["context"]["action_kind"] == "download"],
            "the download",
        )
        assert (download["verdict"]["decision"], download["verdict"]["rule"]) == ("block", "assert_compare")
    assert site.received("/hit/match") == []


def test_a_reviewers_comment_reaches_an_agent_that_goes_on(site, start_server, connect_cdp):
    server = start_server(policy(REFUSING))
    agent = Agent(connect_cdp, server, site.page("/", PAGE))
    click = agent.click()
    Reviewer(server).decide("deny", "Wrong payee")
    assert "Wrong payee" in str(agent.error(click))
    assert site.received("/hit/pay") == []
