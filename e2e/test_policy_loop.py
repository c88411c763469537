"""Lists, shadow mode, reloading, and judging a real session's evidence again."""

import json
import subprocess

import pytest

from e2e.harness import policy
from statelock.client import StatelockPolicyViolationError

INVOICE = """
<table><tr><td class=line>$0.10<tr><td class=line>$0.20<tr hidden><td class=line>$7</table>
<p id=total>{total}</p> <img src="{elsewhere}">
<button onclick="hit('pay', new URLSearchParams({{amount: '{total}'}})).then(() => done.append('Paid'))">Pay</button>
<p id=done></p>
"""
FIELDS = """
fields:
  - {name: lines, selector: .line, read: list, visible: true}
  - {name: total, selector: "#total"}
"""
ADDS_UP = FIELDS + 'pre_conditions: [{trigger: {click_text: [Pay]}, assert: {expr: "sum(lines) == total"}}]'


def paying(site, total):
    url = site.page(f"/invoice/{total}", INVOICE.format(total=total, elsewhere=site.cross_site_url("/logo")))

    def steps(page):
        page.goto(url)
        page.click("button")

    return steps


def statelock(binary, server, *args):
    done = subprocess.run([binary, *args], cwd=server.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_list_must_add_up_and_the_evidence_is_judged_again(trial, site, binary):
    def pay_twice():
        with trial.governed(policy(ADDS_UP)) as page:
            paying(site, "0.30")(page)
            page.wait_for_selector("text=Paid")
            paying(site, "0.31")(page)

    with pytest.raises(StatelockPolicyViolationError, match=r"lines \(\$0.10; \$0.20\), total \(0.31\)"):
        pay_twice()
    assert [request.form for request in site.received("/hit/pay")] == [{"amount": "0.30"}]

    server, folder = trial.server, trial.evidence().folder
    explained = statelock(binary, server, "policy", "explain", folder)
    assert "failed   assert (clerk#1, policy-1.yaml:" in explained
    assert "lines: $0.10; $0.20" in explained

    def backtest(text):
        (server.folder / "new.yaml").write_text(policy(text))
        report = json.loads(statelock(binary, server, "policy", "backtest", "new.yaml", "--json"))
        assert report["same"] > 0
        return [(change["was"]["verdict"], change["now"]["verdict"]) for change in report["changes"]]

    assert backtest(ADDS_UP) == []
    assert backtest(ADDS_UP.replace("==", "<")) == [("allow", "block")] * 2 + [("block", "allow")]
    assert {now for _, now in backtest(ADDS_UP.replace("#total", "#net"))} == {"unknown"}


def test_a_shadow_policy_records_each_kind_of_block_and_makes_none(trial, site, binary):
    rules = f"""{FIELDS}
allowed_origins: ["{site.url()}"]
pre_conditions:
  - {{trigger: {{click_text: [Pay]}}, assert: {{expr: "sum(lines) == total"}}}}
  - {{trigger: {{request: {{method: POST}}}}, limit: {{sum: request.form.amount, max: 1, per: session}}}}
post_conditions: [{{prohibit_page_text: {{values: [Paid]}}}}]
"""
    trial.allowed(policy(rules + "mode: shadow"), paying(site, "5.00"), "/hit/pay")
    assert site.received("/logo")
    evidence = trial.evidence()
    verdicts = [v for record in evidence.records() for v in (record["verdict"], record["post_verdict"]) if v]
    assert {verdict["decision"] for verdict in verdicts} == {"allow"}
    noted = [block["rule"] for verdict in verdicts for block in verdict["evidence"].get("shadow", [])]
    assert sorted(noted) == ["allowed_origins", "assert", "limit", "prohibit_page_text"]

    # What the shadow policy read is enough to try it for real.
    report = json.loads(statelock(binary, trial.server, "policy", "backtest", "policy.yaml", "--json"))
    assert {change["now"]["rule"] for change in report["changes"]} == set(noted)
    assert report["unknown"] == 0


def test_a_shadow_policy_counts_apart_from_the_enforced_one(trial, site):
    once = "pre_conditions: [{trigger: {click_text: [Pay]}, unique: {field: total, name: paid}}]\n"
    same_kind = "mode: shadow\nfields: [{name: kind, selector: button}]"
    with trial.governed(
        policy(FIELDS + once, once + "mode: shadow", once.replace("total", "kind") + same_kind)
    ) as page:
        for total in ("5.00", "6.00"):
            paying(site, total)(page)
            page.wait_for_selector("text=Paid")
    shadows = [
        record["verdict"]["evidence"].get("shadow")
        for record in trial.evidence().records(type="mousePressed")
    ]
    assert [blocks and [block["policy_id"] for block in blocks] for blocks in shadows] == [None, ["clerk#3"]]
    assert len(site.received("/hit/pay")) == 2


def test_a_backtest_shows_the_sockets_that_a_policy_would_stop_or_let_open(trial, site, binary):
    sockets = site.url().replace("http", "ws")
    url = site.page(
        "/",
        f"""<script>new WebSocket("{sockets}/news").onopen = () =>
        new WebSocket("{sockets}/orders").onclose = () => hit("closed")</script>""",
    )
    with trial.governed(policy(f"allowed_websockets: ['{sockets}/news']")) as page:
        page.goto(url)
        site.wait_for("/hit/closed")
    assert site.received("/orders") == []
    trial.evidence()

    def backtest(text):
        (trial.server.folder / "new.yaml").write_text(policy(text))
        report = json.loads(statelock(binary, trial.server, "policy", "backtest", "new.yaml", "--json"))
        return [(c["url"].removeprefix(sockets), c["now"].get("rule")) for c in report["changes"]]

    rule = f"pre_conditions: [{{trigger: {{request: {{url_contains: '{site.url('/news')}'}}}}, deny: {{}}}}]"
    assert backtest("mode: shadow\n" + rule) == [("/news", "allowed_websockets")]
    # No request rule applies to a socket that is listed.
    assert backtest(f"allowed_websockets: ['{sockets}/']\n" + rule) == [("/orders", None)]
