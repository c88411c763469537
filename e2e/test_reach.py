"""Where the browser may go when no policy has allowed_origins, and on a server that others can reach."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import find_chromium, policy
from statelock.client import StatelockPolicyViolationError

PAY = "<form method=post action=/pay><input name=amount value=9000><button>Pay</button></form>"
EVERYWHERE = {"flags": ["--host", "0.0.0.0"], "chromium_sandbox": "false"}


def capped(url):
    return f"""pre_conditions:
  - trigger: {{request: {{method: POST, url_contains: "{url}"}}}}
    assert_compare: {{left: request.form.amount, op: "<=", value: 1000}}
"""


@pytest.fixture
def pay_under_another_name(site):
    def steps(page):
        page.goto(site.page("/", PAY).replace("127.0.0.1", "localhost"))
        page.click("button")

    return steps


@pytest.mark.parametrize("prefix", ["http://", ""])
def test_a_site_under_another_name_is_out_of_reach(trial, site, pay_under_another_name, prefix):
    rules = policy(capped(site.url("/pay").replace("http://", prefix)))
    blocked = trial.blocked(rules, pay_under_another_name, "/pay", "allowed_origins")
    assert f'allowed_origins: ["{site.url().replace("127.0.0.1", "localhost")}"]' in blocked.reason


def test_a_star_allows_any_origin(trial, site, pay_under_another_name):
    trial.allowed(policy(capped(site.url("/pay")) + 'allowed_origins: ["*"]'), pay_under_another_name, "/pay")


def test_a_page_reads_from_an_unnamed_origin_and_writes_nothing_there(trial, site):
    other = site.cross_site_url()
    url = site.page(
        "/",
        f"""<script src={other}/script></script><iframe src={other}/frame></iframe><script>onload = async () => {{
        await fetch("{other}/read", {{mode: "no-cors"}})
        await fetch("{other}/write", {{method: "POST", mode: "no-cors"}}).catch(() => {{}})
        await fetch("{other}/override?_method=DELETE", {{mode: "no-cors"}}).catch(() => {{}})
        await new Promise(done => Object.assign(new WebSocket("{other.replace("http", "ws")}/socket"), {{onopen: done, onerror: done}}))
        hit("done") }}</script>""",
    )

    def reached(page):
        page.evaluate(f"fetch('{other}/by-agent', {{mode: 'no-cors'}}).then(() => 1, () => 0)")
        page.goto(url)
        site.wait_for("/hit/done")
        return {request.path for request in site.requests if request.origin == other}

    with trial.ungoverned() as page:
        page.goto(site.cross_site_url("/script"))
        assert reached(page) >= {"/script", "/read", "/frame", "/write", "/override", "/socket", "/by-agent"}
    site.forget()
    with trial.governed(policy(f"target_url_contains: {url}")) as page:
        assert reached(page) == {"/script", "/read"}


@pytest.mark.parametrize("tab", ["first", "new", "of a new context"])
@pytest.mark.parametrize("keys", ["", "allow_synthetic_events: true"])
def test_a_tab_that_has_loaded_nothing_sends_nothing_unjudged(trial, site, tab, keys):
    def pay(page):
        context = page.context
        page = {"first": lambda: page, "new": context.new_page, "of a new context": context.browser.new_page}[
            tab
        ]()
        send = "{method: 'POST', mode: 'no-cors', body: new URLSearchParams('amount=9000')}"
        page.evaluate(f"fetch('{site.url('/pay')}', {send}).then(() => 1, () => 0)")

    with trial.ungoverned() as page:
        pay(page)
    site.wait_for("/pay")
    site.forget()
    with (
        trial.governed(policy(f"{capped(site.url('/pay'))}on_violation: refuse\n{keys}")) as page,
        suppress(Error),
    ):
        pay(page)
    assert [line["decision"] for line in trial.evidence().network()] == ["block"]
    assert site.received("/pay") == []


def test_beyond_loopback_a_private_address_must_be_named(trial, site):
    url = site.page("/", f"<img src={site.cross_site_url('/picture')}>")
    anywhere = policy(f"allowed_origins: ['*', '{site.url()}']")
    trial.allowed(anywhere, lambda page: page.goto(url), "/picture")
    site.forget()

    def wander():
        with trial.governed(anywhere, demo=True, **EVERYWHERE) as page:
            page.goto(url)
            assert page.goto(f"{trial.server.url}/demo/finance").ok
            page.goto(site.cross_site_url("/page"))

    with pytest.raises(
        StatelockPolicyViolationError, match=r"internal_address.*/page.*add its origin to allowed_origins"
    ):
        wander()
    assert [request.path for request in site.requests] == ["/"]


def test_beyond_loopback_a_server_does_not_give_up_the_sandbox(start_server, tmp_path):
    browser = tmp_path / "chromium"
    browser.write_text(f"""#!/bin/sh
case " $* " in *" --no-sandbox "*) exec {find_chromium()} "$@" ;; esac
echo "No usable sandbox!" >&2; exit 1""")
    browser.chmod(0o755)
    with pytest.raises(RuntimeError, match="only in its sandbox, unless STATELOCK_CHROMIUM_SANDBOX=false"):
        start_server(policy(""), chromium_path=browser, flags=EVERYWHERE["flags"])
