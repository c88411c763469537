"""Rules that the operator wrote: in Python, behind HTTP, and in a custom Go build with plugins."""

import hashlib
import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import Error

from e2e.harness import AGENT, REPOSITORY, Reply, Server, eventually, find_chromium, policy
from e2e.harness.review import Reviewer
from statelock.client import StatelockPolicyViolationError

# The shape of rule that the Python product documents, with a lookup that misbehaves on request.
RULES = """
import asyncio, os, time
from typing import ClassVar
from statelock.policy.rules import Rule, RuleContext, RuleFailure, register_rule

@register_rule
class ApprovedInvoice(Rule):
    rule_name: ClassVar[str] = "approved_invoice"
    phases: ClassVar[frozenset[str]] = frozenset({"pre"})
    check_timeout: ClassVar[float | None] = float(os.environ.get("RULE_SECONDS", 10))
    invoice_field: str

    async def check(self, ctx: RuleContext) -> RuleFailure | None:
        invoice = ctx.field(self.invoice_field)
        print("asked about", invoice, "by", ctx.action.agent_id, "on", ctx.state.target_element.text, "in", os.getpid())
        if invoice == "raise":
            raise ValueError("postgres://user:hunter2@db")
        if invoice == "exit":
            os._exit(3)
        if invoice == "block":
            time.sleep(600)
        if invoice == "false":
            return False
        if invoice != "INV-1":
            return RuleFailure(f"Blocked: invoice {invoice} is not approved", ctx.field_evidence(self.invoice_field) | {"ledger": 7})
        return None
"""
FIELD = "fields: [{name: invoice_id, selector: '#id'}]\n"
CHECK = "pre_conditions: [{trigger: {click_text: [Pay]}, approved_invoice: {invoice_field: invoice_id%s}}]"
APPROVED = policy(FIELD + CHECK % "")
REFUSING = policy("on_violation: refuse\n" + FIELD + CHECK % "")


def paying(site, invoice, extra=""):
    html = f"<p id=id>{invoice}</p><button onclick=\"hit('pay', new URLSearchParams({{id: '{invoice}'}}))\">Pay</button>{extra}"
    url = site.page(f"/{invoice}", html)
    return lambda page: (page.goto(url), page.click("button"))


@pytest.fixture
def python_rules(tmp_path):
    (tmp_path / "invoices.py").write_text(RULES)
    return {"rule_modules": tmp_path / "invoices.py", "python": sys.executable}


def test_a_python_rule_decides_once_for_a_click(site, trial, python_rules):
    trial.allowed(APPROVED, paying(site, "INV-1"), "/hit/pay", **python_rules)
    assert trial.server.log().count(f"asked about INV-1 by {AGENT} on Pay") == 1
    site.requests.clear()

    violation = trial.blocked(APPROVED, paying(site, "INV-2"), "/hit/pay", "approved_invoice", **python_rules)
    assert violation.reason == "Blocked: invoice INV-2 is not approved"
    child = int(trial.server.log().split(" on Pay in ")[1].split()[0])
    verdict = trial.evidence().records(type="mousePressed")[0]["verdict"]
    assert (verdict["evidence"]["fields"], verdict["evidence"]["ledger"]) == ({"invoice_id": "INV-2"}, 7)
    eventually(lambda: not alive(child), "the child to end with its server")


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_a_broken_python_rule_blocks_and_the_next_check_works(site, trial, python_rules, monkeypatch):
    monkeypatch.setenv("RULE_SECONDS", "4")
    causes = {
        "raise": "raised ValueError",
        "false": "returned bool",
        "exit": "process exited",
        "block": "within 4s",
    }
    with trial.governed(REFUSING, **python_rules) as page:
        for invoice, cause in causes.items():
            with pytest.raises(Error, match=cause) as refusal:
                paying(site, invoice)(page)
            assert "hunter2" not in str(refusal.value)
        assert site.received("/hit/pay") == []
        eventually(lambda: trial.server.log().count("starting it again") == 2, "the second restart")
        paying(site, "INV-1")(page)
        assert site.wait_for("/hit/pay").form == {"id": "INV-1"}


def test_an_agent_cannot_edit_its_way_past_a_custom_rule(site, trial, python_rules):
    url = site.page("/", "<p id=id>INV-2</p><button onclick=\"hit('pay')\">Pay</button>")

    def steps(page):
        page.goto(url)
        page.evaluate("document.querySelector('#id').textContent = 'INV-1'")
        page.click("button")

    trial.blocked(APPROVED, steps, "/hit/pay", "state_tampering", **python_rules)


def test_entry_points_need_no_setting_and_faults_have_a_place(binary, tmp_path):
    (tmp_path / "invoices.py").write_text(RULES)
    (info := tmp_path / "invoices-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: invoices\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[statelock.rules]\ninvoices = invoices\n")
    (tmp_path / "policy.yaml").write_text(
        policy("""\
        pre_conditions:
          - approved_invoice: {invoice_field: 5, colour: red}
          - approved_invoice: {invoice_field: remembered.nothing}
          - aproved_invoice: {}
        post_conditions:
          - approved_invoice: {invoice_field: id}""")
    )
    environment = os.environ | {
        "PATH": os.path.dirname(sys.executable),  # noqa: PTH120
        "PYTHONPATH": os.pathsep.join([str(tmp_path), str(REPOSITORY / "sdk/python/src")]),
        "STATELOCK_AUTH_MODE": "none",
    }

    def start(**more):
        run = subprocess.run(
            [binary], cwd=tmp_path, env=environment | more, capture_output=True, text=True, check=False
        )
        assert run.returncode == 1
        return run.stderr

    faults = start()
    for fault in (
        "policy.yaml:4:28: approved_invoice: invoice_field: Input should be a valid string",
        "policy.yaml:4:46: approved_invoice: colour: Extra inputs",
        "policy.yaml:5:28: remembered.nothing needs a field",
        'did you mean "approved_invoice"',
        "policy.yaml:8:9: approved_invoice works only in pre_conditions",
    ):
        assert fault in faults
    assert "cannot load nowhere: ModuleNotFoundError" in start(STATELOCK_RULE_MODULES="invoices.py,nowhere")
    (tmp_path / "twice.py").write_text(RULES)
    assert "'approved_invoice' is taken" in start(STATELOCK_RULE_MODULES="twice.py")


def service(site, delay=0):
    def judge(request):
        fields = json.loads(request.body)["fields"]
        return Reply(
            json.dumps({"passed": "INV-1" in fields.values(), "reason": "Not in the ledger"}), delay=delay
        )

    return site.route("/ledger", judge)


def test_a_service_judges_a_request_and_a_shadow_policy_only_records(site, trial, monkeypatch):
    monkeypatch.setenv("LEDGER_TOKEN", "open sesame")
    rule = f"http_assert: {{url: '{service(site)}', fields: [request.form.id], token_env: LEDGER_TOKEN}}"
    on_request = f"pre_conditions: [{{trigger: {{request: {{method: POST}}}}, {rule}}}]"
    trial.allowed(policy(on_request), paying(site, "INV-1"), "/hit/pay")
    (asked,) = site.received("/ledger")
    question = json.loads(asked.body)
    assert asked.headers["Authorization"] == "Bearer open sesame"
    assert question["fields"] == {"request.form.id": "INV-1"}
    assert question["request"] == {"method": "POST", "url": site.url("/hit/pay")}
    assert (question["session_id"], "page_text" in question) == (trial.session_id, False)
    site.requests.clear()

    def steps(page):
        paying(site, "INV-2")(page)
        page.evaluate("new Promise(done => setTimeout(done, 1000))")

    assert trial.blocked(policy(on_request), steps, "/hit/pay", "http_assert").reason == "Not in the ledger"
    trial.allowed(policy("mode: shadow\n" + on_request), steps, "/hit/pay")
    (noted,) = trial.evidence().records(method="POST")
    assert noted["verdict"]["evidence"]["shadow"][0]["reason"] == "Not in the ledger"


def test_a_value_that_changes_while_the_service_thinks_is_asked_about_again(site, trial):
    rule = f"http_assert: {{url: '{service(site, delay=1)}', fields: [invoice_id]}}"
    site.route(
        "/asked", lambda _: Reply(str(eventually(lambda: site.received("/ledger"), "the question") and 1))
    )
    change = (
        "<script>fetch('/asked').then(() => document.querySelector('#id').textContent = 'INV-2')</script>"
    )
    checked = policy(FIELD + f"pre_conditions: [{{trigger: {{click_text: [Pay]}}, {rule}}}]")
    with (
        pytest.raises(StatelockPolicyViolationError, match="Not in the ledger"),
        trial.governed(checked) as page,
    ):
        paying(site, "INV-1", change)(page)
    assert [json.loads(r.body)["fields"]["invoice_id"] for r in site.received("/ledger")] == [
        "INV-1",
        "INV-2",
    ]
    assert site.received("/hit/pay") == []


def test_a_reviewer_may_overrule_a_service(site, trial, cleanup):
    rule = f"http_assert: {{url: '{service(site)}', fields: [invoice_id], on_fail: review}}"

    def steps(page):
        approval = cleanup.enter_context(ThreadPoolExecutor()).submit(
            Reviewer(trial.server).decide, "approve"
        )
        paying(site, "INV-2")(page)
        assert approval.result()["failures"][0]["reason"] == "Not in the ledger"

    trial.allowed(
        policy(FIELD + f"pre_conditions: [{{trigger: {{click_text: [Pay]}}, {rule}}}]"), steps, "/hit/pay"
    )
    assert len(Reviewer(trial.server).reviews()) == 1


def test_a_custom_build_with_a_rule_and_plugins(site, trial, tmp_path, cleanup):
    build, mirror = tmp_path / "statelock", tmp_path / "mirror"
    subprocess.run(["go", "build", "-o", build, "./examples/custom-build"], cwd=REPOSITORY, check=True)
    (tmp_path / "approved.txt").write_text("INV-1\n")
    (tmp_path / "policy.yaml").write_text(policy(FIELD + CHECK % ", list: approved.txt"))
    digests = {key: hashlib.sha256(f"slk_{key}".encode()).hexdigest() for key in ("agent", "ours", "theirs")}
    (tmp_path / "keys.yaml").write_text(
        f"agents: [{{agent_id: {AGENT}, tenant: acme, key_sha256: '{digests['agent']}'}}]\n"
        f"auditors: [{{auditor_id: a, tenant: acme, key_sha256: '{digests['ours']}'}},"
        f" {{auditor_id: b, tenant: other, key_sha256: '{digests['theirs']}'}}]\n"
    )
    settings = {"STATELOCK_AUTH_KEYS_FILE": "keys.yaml", "STATELOCK_SIGNING_KEY_FILE": "signing.key"}
    settings |= {"MIRROR_DIR": str(mirror), "STATELOCK_CHROMIUM_PATH": find_chromium()}
    server = Server([str(build), "--port", "0"], tmp_path, settings, "slk_agent")
    cleanup.callback(server.stop)
    trial.start_server = lambda _: server

    trial.allowed("", paying(site, "INV-1"), "/hit/pay")
    site.requests.clear()
    violation = trial.blocked("", paying(site, "INV-2"), "/hit/pay", "approved_invoice")
    assert violation.reason == 'Blocked: invoice "INV-2" is not approved'

    def tally(key):
        request = urllib.request.Request(
            f"{server.url}/plugins/tally/events", headers={"Authorization": f"Bearer slk_{key}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    eventually(lambda: tally("ours").get("session_closed") == 2, "both sessions to close")
    counts = tally("ours")
    assert counts["violation"] == 1
    assert counts["action_written"] == len(list(tmp_path.glob("artifacts/sessions/*/action-*")))
    logs = tmp_path.glob("artifacts/sessions/*/network.jsonl")
    assert counts["request_recorded"] == sum(len(log.read_text().splitlines()) for log in logs)
    assert tally("theirs") is None
    with pytest.raises(urllib.error.HTTPError, match="401"):
        tally("agent")

    server.stop()
    record = f"sessions/{trial.session_id}/journal.jsonl"
    assert (mirror / record).read_bytes() == (tmp_path / "artifacts" / record).read_bytes()


def test_an_agent_cannot_hide_a_value_from_a_rule_by_typing_it_as_a_password(site, trial):
    rule = f"http_assert: {{url: '{service(site)}', fields: [invoice_id]}}"
    url = site.page("/", "<p id=id>INV-1</p><input type=password><button onclick=\"hit('pay')\">Pay</button>")

    def steps(page):
        page.goto(url)
        page.fill("input", "INV-1")
        page.click("button")

    trial.allowed(
        policy(FIELD + f"pre_conditions: [{{trigger: {{click_text: [Pay]}}, {rule}}}]"), steps, "/hit/pay"
    )
    assert json.loads(site.received("/ledger")[0].body)["fields"] == {"invoice_id": "INV-1"}
