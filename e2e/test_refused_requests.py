"""Under on_violation: refuse, the record and the agent both learn of a request that a rule refused."""

import threading
from contextlib import suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply, policy, pump_until
from e2e.harness.programs import run as run_program
from statelock.client import StatelockRefusedError, statelock_guard_sync, statelock_refusals_sync

from .test_post_conditions import paying
from .test_writes import result, run

DENIES = "on_violation: refuse\npre_conditions: [{trigger: {request: {url_contains: /hit/pay}}, deny: {}}]\n"
REQUIRES = "post_conditions: [{trigger: {click_text: [Pay]}, require_page_text: {values: [All settled]}}]"
FORBIDS = "post_conditions: [{prohibit_page_text: {values: [Card declined]}}]"
PAGE = """<button id=pay onclick="{}">Pay</button><button id=save onclick="hit('save')">Save</button><input id=note>"""


def refused(step):
    with pytest.raises(StatelockRefusedError) as caught, statelock_guard_sync():
        step()
    return caught.value


@pytest.mark.parametrize(
    ("rule", "script"),
    [
        (REQUIRES, "hit('pay')"),
        (FORBIDS, "hit('pay')"),
        (REQUIRES, "out.textContent = 'All settled'; hit('pay')"),
        (REQUIRES, "navigator.sendBeacon('/collect'); hit('pay')"),
        (REQUIRES, "location = '/hit/pay'"),
    ],
    ids=["requires", "forbids", "a page that assumes success", "with a beacon", "a page load"],
)
def test_a_click_whose_request_is_refused_is_blocked(site, trial, audited, rule, script):
    pay = paying(site, script)
    with trial.ungoverned() as page:
        pay(page)
        site.wait_for("/hit/pay")
    site.forget()

    def steps(page):
        assert refused(lambda: pay(page)).rule == "deny"
        page.goto(site.url("/next"))

    assert not run(trial, policy(DENIES + rule), steps)
    session = audited()
    assert (result(session), session["steps"][0]["post_verdict"]["rule"]) == ("blocked", "deny")
    assert (session["unconfirmed"], session["stopped_writes"]) == (0, 0 if "location" in script else 1)
    assert (len(site.received("/hit/pay")), len(site.received("/next"))) == (0, 1)


def test_a_click_that_sent_something_else_is_not_called_blocked(site, trial, audited):
    steps = paying(site, "await hit('reserve'); hit('pay')")
    assert run(trial, policy(DENIES + REQUIRES), steps, settle_timeout=0.5)
    assert (result(audited()), len(site.received("/hit/reserve"))) == ("failed", 1)


NEXT = {
    "click": lambda page: page.click("#save"),
    "mouse": lambda page: page.mouse.click(60, 18),
    "fill": lambda page: page.fill("#note", "x"),
    "key": lambda page: page.press("#save", "Enter"),
    "goto": lambda page: page.goto(page.url + "hit/save"),
    "script click": lambda page: page.evaluate("document.getElementById('save').click()"),
}


@pytest.mark.parametrize("then", NEXT)
def test_the_next_command_fails_once_and_is_not_carried_out(site, trial, then):
    clicked = threading.Event()
    site.route("/wait", lambda _: clicked.wait(20) and Reply())
    url = site.page(
        "/",
        PAGE.format("fetch('/wait').then(() => hit('pay'))") + "<script>note.oninput = save.onclick</script>",
    )
    with trial.governed(policy(DENIES), trusted_submit_window=10) as page:
        page.goto(url)
        page.click("#pay")
        clicked.set()
        pump_until(page, lambda: statelock_refusals_sync(page.context.browser), "the refusal")
        told = refused(lambda: NEXT[then](page))
        assert (told.rule, "not carried out" in told.reason) == ("deny", True)
        # A retry that is this quick would be taken for Playwright's own.
        page.wait_for_timeout(500)
        assert site.received("/hit/save") == []
        NEXT[then](page)
        site.wait_for("/hit/save")
    assert (len(site.received("/hit/pay")), len(site.received("/hit/save"))) == (0, 1)


BY_CODE = {
    "select_option": lambda page: page.select_option("select", "b"),
    "el.click()": lambda page: page.evaluate("pay.click()"),
    "dispatch_event": lambda page: page.dispatch_event("#pay", "click"),
}


@pytest.mark.parametrize(
    ("mode", "how"), [("isolated", "select_option"), *(("free", how) for how in BY_CODE)]
)
def test_code_that_stands_in_for_input_is_told_too(site, trial, mode, how):
    rules = f"""agent_code: {mode}\non_violation: refuse\nallowed_origins: [{site.url()}]
operations: [{{name: save, request: {{method: POST, url: "{site.url("/hit/save")}"}}, parameters: any}}]"""
    url = site.page(
        "/", PAGE.format("hit('pay')") + "<select onchange=\"hit('pay')\"><option>a<option>b</select>"
    )
    with trial.governed(policy(rules)) as page:
        page.goto(url)
        BY_CODE[how](page)
        pump_until(page, lambda: statelock_refusals_sync(page.context.browser), "the refusal")
        assert refused(lambda: page.click("#save")).rule == "unlisted_operation"
    assert site.received("/hit/pay") + site.received("/hit/save") == []


def test_playwright_is_told_every_time(site, trial):
    url = site.page("/", PAGE.format("hit('pay')"))
    with trial.governed(policy(DENIES)) as page:
        page.goto(url)
        events, cdp = [], page.context.new_cdp_session(page)
        cdp.on("Statelock.refused", lambda event: events.append(event))  # noqa: PLW0108 Playwright cannot wrap a built-in.
        for tries in range(1, 11):

            def pay_and_go_on(tries=tries):
                page.mouse.click(20, 18)
                pump_until(page, lambda: len(events) == tries, "the event")
                page.keyboard.press("Shift")

            assert refused(pay_and_go_on).rule == "deny"
        listed = statelock_refusals_sync(page.context.browser)
    assert [vars(refusal) for refusal in listed] == events
    assert {(r.rule, r.method, r.url) for r in listed} == {("deny", "POST", site.url("/hit/pay"))}
    assert (len(listed), site.received("/hit/pay")) == (10, [])


def test_a_request_that_no_action_led_to_fails_no_command(site, trial):
    url = site.page("/", PAGE.format("") + "<script>hit('pay')</script>")
    with trial.governed(policy(DENIES)) as page:
        page.goto(url)
        pump_until(page, lambda: statelock_refusals_sync(page.context.browser), "the refusal")
        page.click("#save")
        site.wait_for("/hit/save")


@pytest.mark.parametrize("path", ["/hit/pay", "/moved"])
def test_a_refused_goto_gives_the_reason(site, trial, path):
    site.route("/moved", Reply(status=302, headers={"Location": "/hit/pay"}))
    with trial.governed(policy(DENIES)) as page:
        told = refused(lambda: page.goto(site.url(path)))
        assert (told.rule, isinstance(told, Error), "/hit/pay" in told.reason) == ("deny", True, True)
        page.goto(site.url("/next"))
    assert site.received("/hit/pay") == []


@pytest.mark.parametrize("framework", ["playwright", "puppeteer"])
def test_the_javascript_client(site, start_server, js_client, framework):
    server = start_server(policy(DENIES + REQUIRES))
    script = f"""
        import * as client from "{js_client}/dist/index.js";
        import framework from "{framework}-core";
        const governed = await (framework.chromium ? client.connectPlaywright(framework.chromium) : client.connectPuppeteer(framework));
        await governed.page.goto("{site.page("/", PAGE.format("hit('pay')"))}");
        for (const step of [() => governed.page.click("#pay"), () => governed.page.goto("{site.url("/hit/pay")}")]) {{
            await governed.guard(step).catch((error) => console.log(error instanceof client.StatelockRefusedError, error.rule));
        }}
        console.log((await governed.refusals()).map((refusal) => refusal.method).join());
        await governed.close();"""
    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    told = run_program("node", "--input-type=module", "-e", script, folder=js_client, environment=environment)
    assert (told.splitlines(), site.received("/hit/pay")) == (["true deny", "true deny", "POST,GET"], [])


NO_TRACKING = DENIES.replace("/hit/pay", "/track")


@pytest.mark.parametrize("rule", ["", FORBIDS], ids=["no post-condition", "forbids"])
@pytest.mark.parametrize(
    "script",
    [
        "hit('pay'); hit('../track')",
        "try { const r = new XMLHttpRequest(); r.open('POST', '/track', false); r.send() } catch {} hit('pay')",
    ],
    ids=["together", "the refusal first"],
)
def test_playwright_does_not_repeat_a_click_that_paid(site, trial, rule, script):
    site.page("/inner", PAGE.format(script))
    url = site.page("/", "<iframe src=/inner></iframe>")
    with trial.governed(policy(NO_TRACKING + rule)) as page:
        page.goto(url)
        frame = page.frame_locator("iframe")
        frame.locator("#pay").click()
        pump_until(page, lambda: statelock_refusals_sync(page.context.browser), "the refusal")
        assert "do not repeat it" in refused(frame.locator("#save").click).reason
        site.wait_for("/hit/pay")
    assert (len(site.received("/hit/pay")), site.received("/hit/save")) == (1, [])


@pytest.mark.parametrize(
    "payment", ["navigator.sendBeacon('/hit/pay')", "setTimeout(() => hit('pay'), 1000)"]
)
def test_a_payment_that_arrived_is_not_blocked(site, trial, audited, payment):
    def steps(page):
        with suppress(StatelockRefusedError), statelock_guard_sync():
            paying(site, f"fetch('/track').catch(() => {{}}); {payment}")(page)
        site.wait_for("/hit/pay")

    run(trial, policy(NO_TRACKING + REQUIRES), steps, settle_timeout=0.3, trusted_submit_window=10)
    assert result(audited()) in ("failed", "unknown")
