"""With operations, only the listed writes reach the site."""

import json
import subprocess

import pytest

from e2e.harness import Reply, policy, pump_until
from e2e.harness.review import Reviewer

RULES = """
operations:
  - name: pay
    request: {method: POST, url: "$SITE/invoices/{invoice:int}/pay"}
    parameters: [amount, receipt]
  - name: look_up
    request: {method: POST, url: "$SITE/rpc"}
    when: request.json.method == "read"
    parameters: [method]
  - {name: done, request: {method: POST, url: "$SITE/hit/done"}}
  - {name: telemetry, request: {url: "$OTHER/collect"}, drop: true}
allowed_origins: [$SITE]
pre_conditions:
  - trigger: {operation: pay}
    assert_compare: {left: request.form.amount, op: "<=", value: 1000}
"""
PAY = "/invoices/7/pay"


def rules(site, text=RULES):
    return policy(text.replace("$SITE", site.url()).replace("$OTHER", site.cross_site_url()))


def form(action, fields="<input name=amount value=500>", more=""):
    return f"<form method=post action='{action}' {more}>{fields}<button id=go>Go</button></form>"


def script(code):
    return f"<button id=go>Go</button><script>go.onclick = async () => {{ {code} }}</script>"


def rpc(body):
    return script(f"fetch('/rpc', {{method: 'POST', body: '{json.dumps(body)}'}})")


def clicking(site, html):
    url = site.page("/", html)

    def steps(page):
        page.goto(url)
        page.click("#go")
        page.wait_for_timeout(300)

    return steps


UNLISTED = {
    "another URL": (form("/invoices/7/delete"), "/invoices/7/delete"),
    "a checkbox in the listed form": (
        form(PAY, "<input name=amount value=5><input name=line-0-DELETE value=on>"),
        PAY,
    ),
    "a parameter in the query": (form(PAY + "?amount=9000", ""), PAY),
    "another spelling": (form(PAY + ".json"), PAY + ".json"),
    "a link with a token": ("<a id=go href='/trash?_wpnonce=1'>Trash</a>", "/trash"),
    "a read of the write's URL": (f"<a id=go href='{PAY}?amount=9000'>Pay</a>", PAY),
    "a redirect": (form("/invoices/8/pay"), "/moved"),
    "another call": (rpc({"method": "delete"}), "/rpc"),
    "another call in a batch": (rpc([{"method": "read"}, {"method": "delete"}]), "/rpc"),
}


@pytest.mark.parametrize("case", UNLISTED)
def test_an_unlisted_write_is_blocked(site, trial, case):
    html, effect = UNLISTED[case]
    site.route("/invoices/8/pay", Reply(status=307, headers={"Location": "/moved"}))
    trial.blocked(rules(site), clicking(site, html), effect, "unlisted_operation")


def test_a_rule_judges_its_operation(site, trial):
    trial.blocked(
        rules(site), clicking(site, form(PAY, "<input name=amount value=9000>")), PAY, "assert_compare"
    )


def test_a_listed_write_goes_and_the_tools_know_it(site, trial, binary, audited):
    fields = "<input name=amount value=500><input name=receipt value=private>"
    assert trial.allowed(rules(site), clicking(site, form(PAY, fields)), PAY).form["receipt"] == "private"
    (sent,) = (r for step in audited()["steps"] for r in step["requests"] if r["method"] == "POST")
    assert (sent["operations"], sent["fields"]) == (["pay"], {"request.form.amount": "500"})
    (line,) = (line for line in trial.evidence().network() if line["method"] == "POST")
    assert (line["parameter_names"], "private" in str(line)) == (["form.amount", "form.receipt"], False)

    def backtest(text):
        (trial.server.folder / "new.yaml").write_text(rules(site, text))
        command = [binary, "policy", "backtest", "new.yaml"]
        return subprocess.run(
            command, cwd=trial.server.folder, capture_output=True, text=True, check=False
        ).stdout

    assert "unlisted_operation" not in backtest(RULES)
    assert 'does not list its parameter "receipt"' in backtest(RULES.replace("amount, receipt", "amount"))
    assert "assert_compare" in backtest(RULES.replace("1000", "100"))


def test_beacons_and_dropped_requests_fail_quietly(site, trial, audited):
    dropped = f"await fetch('{site.cross_site_url('/collect')}', {{method: 'POST', mode: 'no-cors'}}).catch(() => {{}})"
    steps = clicking(site, script(f"navigator.sendBeacon('/beacon'); {dropped}; hit('done')"))
    with trial.ungoverned() as page:
        steps(page)
        pump_until(page, lambda: site.received("/beacon") and site.received("/collect"), "both")
    site.forget()
    trial.allowed(rules(site), steps, "/hit/done")
    session = audited()
    assert (session["outcome"], session["stopped_writes"]) == ("completed", 2)
    assert session["rules"] == ["drop", "unlisted_operation"]
    assert site.received("/beacon") + site.received("/collect") == []


def test_a_shadow_list_blocks_nothing_and_says_what_it_would(site, trial, audited):
    trial.allowed(rules(site, RULES + "mode: shadow"), clicking(site, form("/delete")), "/delete")
    assert [block["rule"] for step in audited()["steps"] for block in step["shadow"]] == [
        "unlisted_operation"
    ]


def test_a_reviewer_is_shown_the_operation(site, trial):
    url = site.page(
        "/", script(f"fetch('{PAY}', {{method: 'POST', body: new URLSearchParams('amount=9000')}})")
    )
    with trial.governed(rules(site, RULES.replace("value: 1000", "value: 1000, on_fail: review"))) as page:
        page.goto(url)
        page.click("#go")
        reviewer = Reviewer(trial.server)
        assert (reviewer.next()["action"]["params"]["operations"], site.received(PAY)) == (["pay"], [])
        reviewer.decide("approve")
        site.wait_for(PAY)
