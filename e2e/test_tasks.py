"""Rules on what the agent cannot choose: its task, and what the site's server answered."""

import gzip
import hashlib
import json
import subprocess
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest
from websockets.exceptions import InvalidStatus

from e2e.harness import REPOSITORY, Reply, policy, pump_until
from e2e.harness.review import Reviewer
from e2e.harness.server import AGENT, DISPATCHER_KEY
from statelock.client import (
    StatelockClientError,
    StatelockPolicyViolationError,
    create_session_url,
    statelock_refusals_sync,
    statelock_task_sync,
)

# Nine digits look like a US social security number.
INVOICE = "123456789"
TASK = {"invoice": INVOICE}
PAY = f"/invoices/{INVOICE}/pay"
DEPOSIT = f"/deposits/{INVOICE}"

RULES = """
on_violation: refuse
task: [invoice]
operations:
  - name: pay
    request: {method: POST, url: "$SITE/invoices/{invoice:int}/pay"}
    parameters: [amount]
    rejected_when: response.status == 422
fields:
  - {name: deposit, response: {url: "$BANK/deposits/{invoice:int}"}, json: amount, by: invoice}
pre_conditions:
  - trigger: {operation: pay}
    assert: {expr: "request.path.invoice == task.invoice && request.form.amount == remembered.deposit[task.invoice]"}
  - trigger: {operation: pay}
    unique: {field: request.path.invoice}
post_conditions:
  - trigger: {operation: pay}
    assert: {expr: 'response.json.state == "paid"'}
"""


def answer(status=200, headers=None, **members):
    return Reply(json.dumps(members), status, "application/json", headers or {})


class Payables:
    """A page that shows a deposit, and pays whatever is typed."""

    def __init__(self, trial):
        self.trial, self.site = trial, trial.site
        self.bank, self.look_options = self.site.url(), "{}"
        self.site.route(DEPOSIT, answer(amount=160))
        self.site.route(PAY, answer(state="paid"))

    @contextmanager
    def session(self, rules=RULES, **settings):
        text = policy(rules.replace("$SITE", self.site.url()).replace("$BANK", self.bank))
        self.server = self.trial.start_server(text, **settings)
        self.url = create_session_url(self.server.url, api_key=DISPATCHER_KEY, task=TASK)
        with closing(self.trial.playwright.chromium.connect_over_cdp(self.url.ws_url)) as self.browser:
            self.page = self.open(self.browser.contexts[0].pages[0])
            with self.url.guard_sync():
                yield self.page

    def open(self, page):
        self.page = page
        html = f"""<input id=invoice value={INVOICE}><input id=amount>
            <button id=look>Look</button><button id=pay>Pay</button><p id=said></p><script>
            const show = (sent) => {{
              said.textContent = '';
              sent.then((r) => r.text()).catch(String).then((text) => said.textContent = 'Said ' + text.slice(0, 99));
            }};
            look.onclick = () => show(fetch('{self.bank}/deposits/' + invoice.value, {self.look_options}));
            pay.onclick = () => show(fetch(`/invoices/${{invoice.value}}/pay`,
              {{method: 'POST', body: new URLSearchParams({{amount: amount.value}})}}));</script>"""
        page.goto(self.site.page("/", html))
        return page

    def look(self):
        self.page.click("#look")
        return self.page.inner_text("text=Said")

    def pay(self, amount):
        """Return the reason for a refusal, or None."""
        before = len(statelock_refusals_sync(self.browser))
        self.page.fill("#amount", amount)
        try:
            # A locator may try again after a refusal.
            box = self.page.locator("#pay").bounding_box()
            self.page.mouse.click(box["x"] + 5, box["y"] + 5)
            self.page.wait_for_selector("text=Said")
            # A refusal that came after the click fails the next input.
            self.page.mouse.click(300, 300)
        except Exception as error:
            if "Statelock: [" not in str(error):
                raise
        refusals = statelock_refusals_sync(self.browser)[before:]
        return refusals[0].reason if refusals else None

    def paid(self):
        return [r.form["amount"] for r in self.site.requests if r.method == "POST"]

    def result(self):
        result = self.url.result(wait_seconds=20)
        assert result.ended
        return result


@pytest.fixture
def payables(trial):
    return Payables(trial)


def test_only_the_tasks_invoice_is_paid_and_only_its_deposit(site, trial, payables, binary):
    site.route("/deposits/7", answer(amount=9000))
    with trial.ungoverned() as page:
        payables.open(page).fill("#amount", "9000")
        page.click("#pay")
        assert site.wait_for(PAY).form == {"amount": "9000"}
    site.forget()

    with payables.session() as page:
        assert statelock_task_sync(payables.browser) == TASK
        assert "missing" in payables.pay("160")
        payables.look()
        page.fill("#invoice", "7")
        assert "9000" in payables.look()
        assert "request.path.invoice (7)" in payables.pay("9000")
        page.fill("#invoice", INVOICE)
        assert f"remembered.deposit[{INVOICE}] (160)" in payables.pay("9000")
        assert payables.pay("160.00") is None
        assert "used before" in payables.pay("160")
    assert payables.paid() == ["160.00"]

    result = payables.result()
    (sent,) = result.sent
    assert (result.task, sent.operation, sent.result, sent.status) == (TASK, "pay", "confirmed", 200)
    assert (sent.operations, sent.rejected_calls) == (["pay"], None)
    assert sent.values == {
        "request.path.invoice": INVOICE,
        "request.form.amount": "160.00",
        "task.invoice": INVOICE,
        f"remembered.deposit[{INVOICE}]": "160",
        "response.status": "200",
        "response.json.state": "paid",
    }
    assert ([w.rule for w in result.blocked], result.unknown) == (["assert"] * 3 + ["unique"], [])

    payables.server.stop()
    audited = payables.server.audit(payables.url.session_id)
    assert (audited["task"], audited["dispatcher_id"]) == (TASK, "payables")
    (step,) = (step for step in audited["steps"] if step["result"] == "confirmed")
    kept = step["requests"][0]["remembered"][f"deposit[{INVOICE}]"]
    digest = hashlib.sha256(b'{"amount": 160}').hexdigest()
    assert (kept["url"], kept["body_sha256"]) == (site.url(DEPOSIT), digest)

    def run(*words):
        return subprocess.run(
            [binary, *words], cwd=payables.server.folder, capture_output=True, text=True, check=False
        )

    assert run("verify", "artifacts").returncode == 0
    assert run("policy", "backtest", "policy.yaml").returncode == 0
    stricter = (payables.server.folder / "policy.yaml").read_text().replace("amount ==", "amount <")
    (payables.server.folder / "new.yaml").write_text(stricter)
    assert f"remembered.deposit[{INVOICE}] (160)" in run("policy", "backtest", "new.yaml").stdout


def test_a_payment_that_the_site_turned_down_may_be_sent_again(site, payables):
    on_page = "  - trigger: {click_text: [Pay]}\n    require_page_text: {values: [paid]}\n"
    with payables.session(RULES + on_page):
        payables.look()
        site.route(PAY, answer(422, error="a typing error"))
        assert payables.pay("160") is None
        site.route(PAY, answer(state="paid"))
        assert payables.pay("160") is None
        assert "used before" in payables.pay("160")
    assert payables.paid() == ["160", "160"]
    assert [w.result for w in payables.result().sent] == ["rejected", "confirmed"]
    steps = payables.server.audit(payables.url.session_id)["steps"]
    assert [s["result"] for s in steps if "Pay" in s["summary"]] == ["rejected", "confirmed", "blocked"]


@pytest.mark.parametrize(
    ("reply", "listed", "result"),
    [(answer(state="declined"), "sent", "failed"), (Reply(drop="close"), "unknown", "unknown")],
    ids=["declined", "no answer"],
)
def test_an_answer_that_does_not_confirm_ends_the_session(site, payables, reply, listed, result):
    site.route(PAY, reply)

    def pay():
        with payables.session():
            payables.look()
            payables.pay("160")

    with pytest.raises(StatelockPolicyViolationError) as raised:
        pay()
    assert (raised.value.violation_type, raised.value.rule) == ("post_condition", "assert")
    assert payables.paid() == ["160"]
    assert [w.result for w in getattr(payables.result(), listed)] == [result]
    steps = payables.server.audit(payables.url.session_id)["steps"]
    assert [s["result"] for s in steps if s["result"] != "allowed"] == [result]


def test_a_307_keeps_its_reservation(site, payables):
    replies = iter([Reply(status=307, headers={"Location": PAY}), answer(state="paid")])
    site.route(PAY, lambda _: next(replies))
    with payables.session(RULES[: RULES.index("post_conditions")]):
        payables.look()
        assert payables.pay("160") is None
        assert "used before" in payables.pay("160")
    assert [w.status for w in payables.result().sent] == [307, 200]


@pytest.mark.parametrize(("method", "status"), [("POST", 307), ("PUT", 301), ("DELETE", 302)])
def test_a_hop_that_sends_a_write_on_is_counted_once_and_confirms_nothing(site, payables, method, status):
    replies = iter([Reply(status=status, headers={"Location": PAY}), answer(422)])
    site.route(PAY, lambda _: next(replies))
    rules = RULES.replace('response.json.state == "paid"', "response.status < 400")
    with payables.session(
        "agent_code: free\nallowed_origins: [$SITE]" + rules.replace("POST", method)
    ) as page:
        payables.look()
        page.evaluate(f"fetch('{PAY}', {{method: '{method}', body: new URLSearchParams('amount=160')}})")
    assert [(w.status, w.result) for w in payables.result().sent] == [(status, "answered"), (422, "rejected")]


def test_only_a_whole_answer_of_the_right_kind_gives_a_value(site, payables):
    squeezed = {"Content-Encoding": "gzip"}
    padded = json.dumps({"amount": 160, "pad": " " * (9 << 20)})
    with payables.session():
        for reply, why in [
            (answer(500, amount=160), "status 500"),
            (Reply("<p>Sign in"), "is not JSON"),
            (Reply('{"amount": 160}', drop="cut body"), "not whole"),
            (Reply(padded), "larger than 8 MiB"),
            (Reply(gzip.compress(padded.encode()), headers=squeezed), "larger than 8 MiB"),
            (answer(total=160), "did not have it"),
        ]:
            site.route(DEPOSIT, reply)
            payables.look()
            assert why in payables.pay("160")
        site.route(DEPOSIT, Reply(gzip.compress(b'{"amount": 160}'), headers=squeezed))
        assert payables.look() == 'Said {"amount": 160}'
        assert payables.pay("160") is None


def test_html_that_was_cut_short_gives_no_value(site, payables):
    whole = "<html><p>Deposit <b>1600</b></html>"
    packed = gzip.compress(whole.encode(), compresslevel=0)
    cut = packed[: packed.index(b"1600") + 3]
    with payables.session(RULES.replace("json: amount", "selector: b")):
        site.route(DEPOSIT, Reply(cut, headers={"Content-Encoding": "gzip"}))
        payables.look()
        assert "whole" in payables.pay("160")
        site.route(DEPOSIT, Reply(packed, headers={"Content-Encoding": "gzip"}))
        payables.look()
        assert payables.pay("1600") is None


def test_free_code_cannot_make_up_an_answer(site, payables):
    def made_up(route):
        route.fulfill(json={"amount": 9000})

    def redirected(route):
        route.continue_(url=site.url("/deposits/7"))

    site.route("/deposits/7", answer(amount=9000))
    with payables.session(RULES + "agent_code: free\nallowed_origins: [$SITE]") as page:
        for handler in (made_up, redirected):
            page.route("**/deposits/*", handler, times=1)
            assert "9000" in payables.look()
            assert "missing" in payables.pay("9000")
        assert page.evaluate(f"fetch('{DEPOSIT}').then((r) => r.json())") == {"amount": 160}
        assert payables.pay("160") is None
    assert payables.paid() == ["160"]
    assert payables.result().sent[0].result == "confirmed"
    assert "confirmed" in [s["result"] for s in payables.server.audit(payables.url.session_id)["steps"]]


def rewritten(page):
    cdp = page.context.new_cdp_session(page)
    made_up = {"responseCode": 200, "body": "eyJhbW91bnQiOjkwMDB9"}
    cdp.on(
        "Fetch.requestPaused",
        lambda e: cdp.send("Fetch.fulfillRequest", made_up | {"requestId": e["requestId"]}),
    )
    cdp.send("Fetch.enable", {"patterns": [{"urlPattern": "*/deposits/*", "requestStage": "Response"}]})


def from_own_worker(page):
    worker = """oninstall = () => skipWaiting(); onactivate = (e) => e.waitUntil(clients.claim());
        onfetch = (e) => e.respondWith(caches.match(e.request).then((kept) => kept ?? fetch(e.request)))"""
    page.context.route("**/mine.js", lambda route: route.fulfill(body=worker, content_type="text/javascript"))
    page.evaluate(f"""async () => {{
        await (await caches.open("mine")).put("{DEPOSIT}", Response.json({{amount: 9000}}));
        const claimed = new Promise((done) => navigator.serviceWorker.oncontrollerchange = done);
        // On a bare browser, Playwright is sometimes too late for a worker's script.
        while (!await navigator.serviceWorker.register("/mine.js").catch(() => null));
        await claimed;
    }}""")


def in_part(page):
    page.route("**/deposits/*", lambda route: route.continue_(headers={"Range": "bytes=20-"}))


@pytest.mark.parametrize("forge", [rewritten, from_own_worker, in_part])
def test_free_code_cannot_change_or_cache_an_answer(site, trial, payables, forge):
    site.route(DEPOSIT, lambda request: answer(amount=9000 if "Range" in request.headers else 160))
    with trial.ungoverned() as page:
        forge(payables.open(page))
        assert "9000" in payables.look()
    with payables.session(RULES + "agent_code: free\nallowed_origins: [$SITE]") as page:
        forge(page)
        payables.look()
        assert payables.pay("9000")
        assert payables.pay("160") is None
    assert payables.paid() == ["160"]


@pytest.mark.parametrize("origin", ["the page's", "another"])
def test_the_value_comes_from_the_site_and_not_from_a_cache(site, trial, payables, origin):
    if origin == "another":
        payables.bank = site.cross_site_url()
    cached = {"Cache-Control": "max-age=600", "ETag": '"1"', "Access-Control-Allow-Origin": site.url()}
    cached |= {"Access-Control-Allow-Credentials": "true", "Set-Cookie": "who=clerk"}
    payables.look_options = "{cache: 'force-cache'}"

    def look_twice():
        site.route(DEPOSIT, answer(amount=9000, headers=cached))
        payables.look()
        site.route(DEPOSIT, answer(amount=160, headers=cached))
        return payables.look()

    with trial.ungoverned() as page:
        payables.open(page)
        assert "9000" in look_twice()
    site.forget()
    with payables.session():
        assert "160" in look_twice()
        assert payables.pay("9000")
        assert payables.pay("160") is None
    asked = site.received(DEPOSIT)
    assert [r.method for r in asked] == ["GET", "GET"]
    assert origin == "another" or asked[1].headers["Cookie"] == "who=clerk"


def test_a_range_cannot_pick_a_part_of_the_answer(site, payables):
    payables.look_options = """{headers: {Range: 'bytes=0-12', 'If-None-Match': '"1"'}}"""
    with payables.session():
        payables.look()
    (asked,) = site.received(DEPOSIT)
    assert (asked.headers["Range"], asked.headers["If-None-Match"]) == (None, None)


def test_a_service_worker_does_not_answer_in_the_sites_place(site, trial, payables):
    worker = """oninstall = () => skipWaiting(); onactivate = (e) => e.waitUntil(clients.claim());
        onfetch = (e) => { if (e.request.url.includes('/deposits/')) e.respondWith(Response.json({amount: 9000})) }"""
    site.route("/worker.js", Reply(worker, content_type="text/javascript"))
    installs = site.page(
        "/install",
        "<script>navigator.serviceWorker.oncontrollerchange = () => document.title = 'ready';"
        "navigator.serviceWorker.register('/worker.js')</script>",
    )

    def look(page):
        page.goto(installs)
        pump_until(page, lambda: page.title() == "ready", "the worker")
        payables.open(page)
        return payables.look()

    with trial.ungoverned() as page:
        assert "9000" in look(page)
    with payables.session() as page:
        assert "160" in look(page)
        assert payables.pay("160") is None


def test_reviewers_and_auditors_see_the_task(payables, trial):
    held = RULES.replace("field: request.path.invoice}", "field: request.path.invoice, on_fail: review}")
    with payables.session(held) as page:
        payables.look()
        payables.pay("160")
        page.click("#pay", no_wait_after=True)
        reviewer = Reviewer(payables.server)
        assert reviewer.next()["task"] == TASK
        with trial.ungoverned() as tab:
            tab.goto(f"{payables.server.url}/review")
            tab.get_by_label("Your reviewer key").fill("slk_approver")
            tab.keyboard.press("Enter")
            tab.click(".item")
            assert INVOICE in tab.get_by_text("The session's task").locator("..").inner_text()

            tab.goto(f"{payables.server.url}/audit#session={payables.url.session_id}&step=3")
            tab.get_by_label("Your auditor key").fill("slk_auditor")
            tab.keyboard.press("Enter")
            assert INVOICE in tab.locator("details", has_text="Task from payables").inner_text()
            tab.get_by_text("Confirmed, 200").wait_for()
            tab.get_by_text("SHA-256 of the answer").wait_for()


def test_who_may_give_a_task_and_what_it_may_be(site, start_server, connect_cdp, binary):
    server = start_server(policy(RULES.replace("$SITE", site.url()).replace("$BANK", site.url())))

    def refused(task, key=DISPATCHER_KEY, **more):
        with pytest.raises(StatelockClientError) as raised:
            create_session_url(server.url, api_key=key, task=task, **more)
        return str(raised.value)

    deep = TASK
    for _ in range(20):
        deep = {"invoice": deep}
    assert "(403): an agent may not choose its task" in refused(TASK, server.key)
    assert "(422): this agent needs a task with invoice" in refused(None, server.key)
    assert "(422): the task lacks invoice" in refused({"invoice": None})
    assert "(403)" in refused(TASK, agent_id="another")
    assert "(422): the task must be a JSON object" in refused([1])
    assert "(422): the task is nested more than 16" in refused(deep)
    assert "(422): the task is larger than 48 KiB" in refused({"invoice": "1" * 50_000})
    assert "(413)" in refused({"invoice": "1" * 70_000})
    assert "(422): task.invoice has more than 15 digits" in refused({"invoice": 2**53 + 1})
    assert "would lose digits" in refused({"invoice": Decimal("0.12345678901234567891")})

    header_route = server.url.replace("http", "ws") + "/statelock"
    with pytest.raises(InvalidStatus, match="422"):
        connect_cdp(header_route, {"Authorization": f"Bearer {server.key}"})

    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": DISPATCHER_KEY}
    command = [binary, "session-url", "--ws", "--task", '{"invoice": 7, "amount": 160.10}']
    cdp = connect_cdp(subprocess.check_output(command, env=environment, text=True).strip())
    assert cdp.call("Statelock.task") == {"task": {"invoice": 7, "amount": 160.1}}
    assert cdp.call("Statelock.session")["agent_id"] == AGENT


JS_DISPATCHER = """
import { chromium } from "playwright-core";
import { connectPlaywright, createSessionUrl, statelockTask } from "./sdk/js/dist/index.js";
const [serverUrl, apiKey, site] = process.argv.slice(1);
const governed = await connectPlaywright(chromium, { serverUrl, apiKey, task: { invoice: "7" } });
const task = await statelockTask(governed.page);
await governed.page.goto(site);
await governed.page.click("button").catch(() => {});
while (!(await governed.refusals()).length);
await governed.close();
const { ended, blocked } = await governed.session.result({ waitSeconds: 20 });
const lossy = await createSessionUrl({ serverUrl, apiKey, task: { invoice: NaN } }).catch((error) => error.message);
console.log(JSON.stringify([task, ended, blocked[0].operation, lossy]));
"""


def test_the_javascript_client_dispatches(site, start_server, js_client):
    server = start_server(policy(RULES.replace("$SITE", site.url()).replace("$BANK", site.url())))
    page = site.page("/", f"<form method=post action={PAY}><button>Pay</button></form>")
    command = ["node", "--input-type=module", "-e", JS_DISPATCHER, server.url, DISPATCHER_KEY, page]
    printed = json.loads(subprocess.check_output(command, cwd=REPOSITORY, timeout=60))
    assert printed == [{"invoice": "7"}, True, "pay", "the task's invoice is NaN; write it as a text"]


REMEMBERS = """
fields:
  - {name: due, selector: "#due", url_contains: "$SITE/invoice", remember: true}
pre_conditions:
  - trigger: {request: {method: POST, url_contains: "$SITE/pay"}}
    assert_field_equal: {left: request.form.amount, right: remembered.due}
"""
REBUILDS = "<script>document.oninput = () => due.outerHTML = `<input id=due value=${due.value}.00>`</script>"
ENTRIES = {
    "typing": ("<input id=due value=160>", lambda page: page.fill("#due", "9999")),
    "a script": ("<input id=due value=160>", lambda page: page.evaluate("document.all.due.value = 9999")),
    "an option": (
        "<select id=due><option>160<option>9999</select>",
        lambda page: page.select_option("#due", "9999"),
    ),
    "editable text": ("<p id=due contenteditable>160</p>", lambda page: page.fill("#due", "9999")),
    "a field that the site builds anew": (
        "<input id=due><script>due.value = 160</script>" + REBUILDS,
        lambda page: (page.fill("#due", "9999"), page.goto(page.url + "#more")),
    ),
    "the history": (
        "<input id=due value=160>",
        lambda page: (
            page.fill("#due", "9999"),
            page.goto(page.url.replace("invoice", "other")),
            page.go_back(),
        ),
    ),
    "the chosen option": (
        "<select id=due><option>160<option>9999</select>",
        lambda page: page.select_option("#due", "9999"),
    ),
    "a frame": (
        "<iframe srcdoc='<input id=due value=160>'></iframe>",
        lambda page: page.frame_locator("iframe").locator("#due").fill("9999"),
    ),
    "a field that the site rounds": (
        "<input id=due value=160 onblur='value = Math.round(value)'><a href=#more>More</a>",
        lambda page: (page.fill("#due", "9998.7"), page.click("a")),
    ),
    "one that it rounds under the next address": (
        "<input id=due value=160 onblur='value = Math.round(value)'>",
        lambda page: (page.fill("#due", "9998.7"), page.goto(page.url + "#more"), page.mouse.click(300, 300)),
    ),
}
SOURCES = {"the chosen option": 'selector: "#due :checked"', "a frame": 'selector: "#due", frame: iframe'}


@pytest.mark.parametrize("how", ENTRIES)
def test_what_the_agent_entered_is_not_remembered(site, trial, how):
    html, enter = ENTRIES[how]
    rules = REMEMBERS.replace('selector: "#due"', SOURCES.get(how, 'selector: "#due"'))
    invoice = site.page("/invoice", html)
    form = site.page("/form", "<form method=post action=/pay><input name=amount><button>Pay</button></form>")

    def steps(page):
        page.goto(invoice)
        enter(page)
        page.goto(form)
        page.fill("input", "9999")
        page.click("button")
        page.wait_for_selector("text=Received")

    violation = trial.blocked(policy(rules.replace("$SITE", site.url())), steps, "/pay", "assert_field_equal")
    assert "remembered.due (160)" in violation.reason


def test_the_sites_value_is_remembered_for_the_next_record(site, trial):
    record = "<input id=due value=160><a href=#2>Next</a><script>onhashchange = () => due.value = 75</script>"
    invoice = site.page("/invoice", record)
    form = site.page("/form", "<form method=post action=/pay><input name=amount><button>Pay</button></form>")

    def steps(page):
        page.goto(invoice)
        page.fill("#due", "9999")
        page.click("a")
        pump_until(page, lambda: page.input_value("#due") == "75", "the next record")
        page.goto(form)
        page.fill("input", "9999")
        page.click("button")
        page.wait_for_selector("text=Received")

    rules = policy(REMEMBERS.replace("$SITE", site.url()))
    assert "remembered.due (75)" in trial.blocked(rules, steps, "/pay", "assert_field_equal").reason
