"""A write is on record before it leaves, goes once, and its step is called what it was."""

import resource
import subprocess
import threading
from contextlib import suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply, policy, pump_until
from statelock.client import StatelockPolicyViolationError

from .test_post_conditions import CONFIRMED, NO_ERROR, paying, showing_the_answer

JUDGED = policy(
    "pre_conditions: [{trigger: {request: {url_contains: /hit/pay}}, limit: {max: 100, per: 24h}}]"
)
UNJUDGED = policy("pre_conditions: [{prohibit_click_text: {values: [Delete]}}]")
# An answer after a second is late, and one after three is too late.
PATIENCE = {"settle_timeout": 0.3, "held_response_timeout": 3}
NEVER = 60


def payments(session):
    requests = session["requests"] + [r for step in session["steps"] for r in step["requests"]]
    return [r for r in requests if r["url"].partition("?")[0].endswith("/hit/pay")]


def result(session):
    return session["steps"][0]["result"]


@pytest.mark.parametrize("rules", [JUDGED, UNJUDGED], ids=["judged", "unjudged"])
def test_a_write_is_there_when_the_server_is_killed_as_it_arrives(site, trial, audited, rules):
    site.route("/hit/pay", lambda _: trial.server.process.kill() or Reply(delay=1))
    url = site.page("/", "<script>setTimeout(() => hit('pay'), 100)</script>")
    with suppress(Exception), trial.governed(rules) as page:
        page.goto(url)
        pump_until(page, lambda: site.received("/hit/pay"), "the payment")
        trial.server.process.wait()
    assert len(site.received("/hit/pay")) == 1
    assert [(r["decision"], r["outcome"]) for r in payments(audited())] == [("allow", "unknown")]


@pytest.mark.parametrize("rules", [JUDGED, UNJUDGED], ids=["judged", "unjudged"])
def test_no_write_leaves_once_the_evidence_cannot_be_written(site, trial, rules):
    go = threading.Event()
    site.route("/go", lambda _: go.wait(20) and Reply())
    url = site.page("/", "<script>fetch('/go').then(() => setInterval(() => hit('pay'), 50))</script>")
    with trial.ungoverned() as page:
        page.goto(url)
        go.set()
        site.wait_for("/hit/pay")
    site.forget()
    go.clear()
    with suppress(Error), trial.governed(rules) as page:
        page.goto(url)
        site.wait_for("/go")
        resource.prlimit(trial.server.process.pid, resource.RLIMIT_FSIZE, (1, -1))
        go.set()
        pump_until(page, lambda: not page.context.browser.is_connected(), "the session to end")
    assert site.received("/hit/pay") == []
    assert trial.server.process.poll() is None


def test_each_write_has_its_status_or_that_no_answer_came(site, trial, audited):
    replies = {"paid": Reply(status=201), "no": Reply(status=402), "gone": Reply(drop="close")}
    site.route("/hit/pay", lambda request: replies.get(request.query, Reply(delay=NEVER)))
    script = "for (const kind of ['paid', 'no', 'gone', 'slow']) await hit('pay?' + kind).catch(() => {})"
    with trial.governed(JUDGED) as page:
        paying(site, script)(page)
        pump_until(page, lambda: len(site.received("/hit/pay")) == 4, "four payments")
    assert [(r["outcome"], r.get("status")) for r in payments(audited())] == [
        ("answered", 201),
        ("answered", 402),
        ("no_answer", None),
        ("no_answer", None),
    ]


@pytest.mark.parametrize(
    ("scheme", "drop"),
    [("http", "close"), ("http", "reset"), ("https", "close"), ("https", "reset"), ("https", "close TLS")],
)
def test_a_judged_request_is_not_sent_again_when_its_connection_drops(site, trial, drop):
    site.route("/hit/pay", Reply(drop=drop))
    pay = paying(site, "await hit('pay').catch(() => hit('failed'))")
    with trial.ungoverned() as page:
        pay(page)
        site.wait_for("/hit/failed")
    assert len(site.received("/hit/pay")) > 1
    site.forget()
    trial.allowed(JUDGED, pay, "/hit/failed")
    assert len(site.received("/hit/pay")) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_answer_that_closes_its_connection_is_whole(site, trial):
    site.route("/hit/pay", Reply("All settled", headers={"Connection": "close"}))
    pay = paying(
        site,
        "for (const _ of 'abc') out.textContent += await (await hit('pay')).text(); hit('end', out.textContent)",
    )
    assert trial.allowed(JUDGED, pay, "/hit/end").body == b"All settled" * 3


OLD = {"shown": "All settled"}
LATE = {
    # policy, reply, page, result, whether the session ends
    "a late decline": (NO_ERROR, Reply("Card declined", delay=1), {}, "failed", True),
    "a late confirmation": (CONFIRMED, Reply("All settled", delay=1), {}, "confirmed", False),
    "a late body": (NO_ERROR, Reply("Card declined", body_delay=1), {}, "failed", True),
    "an old confirmation": (CONFIRMED, Reply("Try later", delay=1), OLD, "failed", True),
    "an old error": (NO_ERROR, Reply("Thanks", delay=1), {"shown": "Card declined"}, "confirmed", False),
    "a late answer to Enter": (
        NO_ERROR,
        Reply("Card declined", delay=1),
        {"commit": "Enter"},
        "failed",
        True,
    ),
    "no answer to see an error in": (NO_ERROR, Reply(delay=NEVER), {}, "unknown", False),
    "no answer to confirm it": (CONFIRMED, Reply(delay=NEVER), {}, "unknown", True),
    "no answer but an old confirmation": (CONFIRMED, Reply(delay=NEVER), OLD, "unknown", False),
    "a dropped connection": (NO_ERROR, Reply(drop="close"), {}, "unknown", False),
    "a dropped connection to confirm it": (CONFIRMED, Reply(drop="close"), {}, "unknown", True),
    "half an answer": (NO_ERROR, Reply("Card declined", drop="cut body"), {}, "unknown", False),
    "an answer with no body": (NO_ERROR, Reply(status=204), {}, "confirmed", False),
}


def run(trial, rules, steps, **settings):
    """Say whether a post-condition ended the session."""
    try:
        with trial.governed(rules, **settings) as page:
            steps(page)
    except StatelockPolicyViolationError as violation:
        if violation.violation_type != "post_condition":
            raise
        return True
    return False


@pytest.mark.parametrize("case", LATE)
def test_a_step_waits_for_the_answer_to_its_write(site, trial, audited, case):
    rules, reply, page, *expected = LATE[case]
    steps = showing_the_answer(site, "", **page)
    site.route("/hit/pay", reply)
    ended = run(trial, rules, steps, **PATIENCE)
    assert [result(audited()), ended] == expected
    assert site.received("/hit/pay")


@pytest.mark.parametrize(
    ("rules", "shown", "expected"),
    [(CONFIRMED, "All settled", "confirmed"), (NO_ERROR, "Card declined", "failed")],
)
def test_what_the_page_newly_shows_does_not_wait_for_a_long_poll(
    site, trial, audited, rules, shown, expected
):
    site.route("/hit/poll", Reply(delay=NEVER))
    steps = paying(site, f"hit('poll'); setTimeout(() => out.textContent = '{shown}', 600)")
    run(trial, rules, steps, settle_timeout=0.3, held_response_timeout=10 * NEVER)
    assert result(audited()) == expected


@pytest.mark.parametrize(
    ("rules", "script", "expected"),
    [
        (NO_ERROR, "await fetch('/slow'); hit('pay')", "unknown"),
        (NO_ERROR, "await hit('pay'); out.textContent = await (await fetch('/slow')).text()", "unknown"),
        (CONFIRMED, "await fetch('/slow'); await hit('pay'); out.textContent = 'All settled'", "confirmed"),
        (CONFIRMED, "await hit('pay'); out.textContent = await (await fetch('/slow')).text()", "confirmed"),
    ],
    ids=["a token first", "a result to fetch", "a token, then a confirmation", "a confirmation to fetch"],
)
def test_a_read_that_is_still_under_way_settles_nothing(site, trial, audited, rules, script, expected):
    site.route("/slow", Reply("All settled", delay=2))
    pay = paying(site, script)
    assert not run(trial, rules, lambda page: (pay(page), site.wait_for("/hit/pay")), settle_timeout=0.3)
    assert result(audited()) == expected


@pytest.mark.parametrize(
    ("rules", "here", "there", "expected"),
    [
        (NO_ERROR, "", "Card declined", "failed"),
        (NO_ERROR, "", "Thanks", "confirmed"),
        (CONFIRMED, "", "All settled", "confirmed"),
        (CONFIRMED, "All settled", "Your receipt", "confirmed"),
        (CONFIRMED, "", "Try later", "failed"),
    ],
)
@pytest.mark.parametrize("delay", [0, 1])
def test_a_form_that_opens_a_tab_is_judged_there_too(
    site, trial, audited, rules, here, there, expected, delay
):
    site.page("/hit/pay", there, delay=delay)
    url = site.page(
        "/",
        f"""<form method=post action=/hit/pay target=_blank onsubmit="out.textContent = '{here}'">
        <button>Pay</button></form><p id=out></p>""",
    )
    patience = {"settle_timeout": 2, "post_capture_settle": 2}
    ended = run(trial, rules, lambda page: (page.goto(url), page.click("button")), **patience)
    assert (result(audited()), ended) == (expected, expected == "failed")


A_FILE = {"Content-Disposition": "attachment; filename=a.csv"}
BESIDE = {
    # policy, what the form's own page shows before and after, the new tab's reply, result
    "no answer beside a confirmation": (CONFIRMED, "", "All settled", Reply(delay=NEVER), "confirmed"),
    "no answer to see an error in": (NO_ERROR, "", "", Reply(delay=NEVER), "unknown"),
    "a download": (CONFIRMED, "All settled", "", Reply("a,b", headers=A_FILE), "confirmed"),
    "no content": (CONFIRMED, "All settled", "", Reply(status=204), "confirmed"),
    "a tab that closes itself": (NO_ERROR, "", "", Reply("<script>close()</script>"), "unknown"),
    "one that has told its page": (
        CONFIRMED,
        "",
        "All settled",
        Reply("<script>close()</script>"),
        "confirmed",
    ),
    "a page beside an old confirmation": (CONFIRMED, "All settled", "", Reply("Try later"), "unknown"),
}


@pytest.mark.parametrize("case", BESIDE)
def test_a_new_tab_ends_no_session_whose_own_page_passes(site, trial, audited, case):
    rules, before, after, reply, expected = BESIDE[case]
    site.route("/hit/pay", reply)
    url = site.page(
        "/",
        f"""<form method=post action=/hit/pay target=_blank onsubmit="out.textContent += '{after}'">
        <button>Pay</button></form><p id=out>{before}</p>""",
    )
    patience = {"settle_timeout": 2, "post_capture_settle": 2, "held_response_timeout": 5}
    assert not run(trial, rules, lambda page: (page.goto(url), page.click("button")), **patience)
    assert result(audited()) == expected


def test_a_new_tab_is_awaited_after_the_forms_own_has_moved_on(site, trial, audited):
    site.page("/hit/pay", "All settled", delay=4)
    url = site.page(
        "/",
        """<form method=post action=/hit/pay target=_blank onsubmit="setTimeout(() => location = '/next', 50)">
        <button>Pay</button></form>""",
    )
    assert not run(trial, CONFIRMED, lambda page: (page.goto(url), page.click("button")), settle_timeout=2)
    assert result(audited()) == "confirmed"


@pytest.mark.parametrize("by", ["input", "code"])
@pytest.mark.parametrize(("reply", "expected"), [(Reply(), "allowed"), (Reply(drop="close"), "unknown")])
def test_an_operation_is_a_step_whatever_sent_it(site, trial, binary, audited, by, reply, expected):
    rules = policy(f"""
        agent_code: free
        allowed_origins: [{site.url()}]
        operations: [{{name: pay, request: {{method: POST, url: "{site.url("/hit/pay")}"}}, parameters: [sum]}}]
        pre_conditions: [{{trigger: {{operation: pay}}, assert: {{expr: request.form.sum < 100}}}}]
    """)
    site.route("/hit/pay", reply)
    pay = "fetch('/hit/pay', {method: 'POST', body: new URLSearchParams('sum=77.31')}).catch(() => {})"
    url = site.page("/", f"""<button id=pay onclick="{pay}.then(() => fetch('/end'))">Pay</button>""")

    def steps(page):
        page.goto(url)
        page.click("button") if by == "input" else page.evaluate("pay.click()")

    trial.allowed(rules, steps, "/end")
    session = audited()
    assert [step["result"] for step in session["steps"]] == [expected]
    assert session["unconfirmed"] == (expected == "unknown")
    for words in ["show", session["session_id"]], ["list", "--steps-csv"]:
        printed = subprocess.check_output([binary, "sessions", *words], cwd=trial.server.folder, text=True)
        assert "request.form.sum: 77.31" in printed


def test_a_form_that_is_never_answered_is_unknown(site, trial, audited):
    site.route("/hit/pay", Reply(delay=NEVER))
    url = site.page("/", "<form method=post action=/hit/pay><button>Pay</button></form>")
    assert run(trial, CONFIRMED, lambda page: (page.goto(url), page.click("button")), **PATIENCE)
    assert result(audited()) == "unknown"


def test_a_write_outside_the_allowed_origins_is_counted(site, trial, binary, audited):
    elsewhere = site.cross_site_url("/collect")
    script = f"await fetch('{elsewhere}', {{method: 'POST', mode: 'no-cors'}}).catch(() => {{}}); hit('pay')"
    with trial.ungoverned() as page:
        paying(site, script)(page)
        site.wait_for("/collect")
    site.forget()
    trial.allowed(policy(f"allowed_origins: [{site.url()}]"), paying(site, script), "/hit/pay")
    session = audited()
    assert (session["outcome"], session["stopped_writes"], site.received("/collect")) == ("completed", 1, [])
    listed = [binary, "sessions", "list"]
    assert "1 writes stopped" in subprocess.check_output(listed, cwd=trial.server.folder, text=True)
    names, row = subprocess.check_output([*listed, "--csv"], cwd=trial.server.folder, text=True).splitlines()
    assert dict(zip(names.split(","), row.split(","), strict=True))["stopped_writes"] == "1"


def test_a_decline_after_a_timer_is_not_confirmed(site, trial, audited):
    site.route("/hit/pay", Reply("Card declined", 402))
    pay = paying(site, "setTimeout(() => hit('pay').then(() => hit('end')), 3000)")
    trial.allowed(NO_ERROR, pay, "/hit/end", trusted_submit_window=10)
    assert result(audited()) == "unknown"


def test_a_write_that_is_refused_after_a_timer_is_not_confirmed(site, trial, audited):
    rules = policy("""on_violation: refuse
pre_conditions: [{trigger: {request: {url_contains: /hit/pay}}, deny: {}}]
post_conditions: [{prohibit_page_text: {values: [Declined]}}]""")
    pay = paying(site, "setTimeout(() => hit('pay').catch(() => hit('end')), 3000)")
    trial.allowed(rules, pay, "/hit/end", trusted_submit_window=10)
    assert (result(audited()), site.received("/hit/pay")) == ("unknown", [])


def test_a_large_write_has_its_status_too(site, trial, audited):
    site.route("/hit/pay", lambda r: Reply(status=int(r.query), headers={"Location": "/hit/pay?201"}))
    trial.allowed(
        UNJUDGED,
        paying(site, "await fetch('/hit/pay?307', {method: 'POST', body: 'x'.repeat(1e6)}); hit('end')"),
        "/hit/end",
    )
    assert [r["status"] for r in payments(audited())] == [307, 201]


@pytest.mark.parametrize("scheme", ["https"])
def test_a_connection_that_the_site_closes_when_idle_fails_nothing(site, trial):
    site.keep_alive(1.2)
    site.route("/hit/pay", Reply(delay=NEVER))
    script = """hit('pay'); const got = [];
        for (const _ of 'abc') {
            got.push(await fetch('/look').then((r) => r.text()).then(() => 'ok', () => 'failed'));
            await new Promise((later) => setTimeout(later, 1700));
        }
        hit('end', got.join())"""
    assert trial.allowed(JUDGED, paying(site, script), "/hit/end").body == b"ok,ok,ok"
