"""What each release stored opens whole in today's program."""

import json
import shutil
import sqlite3
import time
import urllib.error
import urllib.request
from contextlib import closing
from http.cookies import SimpleCookie
from pathlib import Path

import pytest

from e2e.harness import Evidence, eventually
from e2e.harness.programs import run
from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

from . import office

SAMPLES = sorted(path for path in (Path(__file__).parent / "testdata").iterdir() if path.is_dir())


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def folder(request, tmp_path):
    """A copy of a sample, since a server writes to what it opens."""
    return shutil.copytree(request.param, tmp_path / "sample")


@pytest.fixture
def statelock(binary, folder):
    """Runs a command in the copy, and returns its JSON."""
    return lambda *words: json.loads(run(binary, *words, "--json", folder=folder))


@pytest.fixture
def start(binary, folder, cleanup):
    def start():
        server = office.start(binary, folder)
        cleanup.callback(lambda: print(server.log()))
        cleanup.callback(server.stop)
        return server

    return start


@pytest.fixture
def ids(statelock):
    """Each session's id, by its outcome."""
    return {session["outcome"]: session["session_id"] for session in statelock("sessions", "list")}


def get(server, role, path):
    key = office.api_key(server.folder, role)
    request = urllib.request.Request(server.url + path, headers={"Authorization": f"Bearer {key}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response) if "json" in response.headers["Content-Type"] else response.read()


def verified(statelock, path):
    report = statelock("verify", path, "--key", "signing.pub")
    return {session["id"]: (session["status"], session["records"]) for session in report["sessions"]}


def test_the_evidence_and_the_bundle_verify(statelock, ids):
    assert verified(statelock, "artifacts") == {
        ids["completed"]: ("whole", 6),
        ids["blocked"]: ("whole", 2),
        ids["interrupted"]: ("interrupted", 0),
    }
    assert verified(statelock, "bundle.zip") == {ids["completed"]: ("whole", 6)}


def test_a_start_recovers_the_session_that_was_cut_off(statelock, start, folder, ids):
    cut_off = Evidence(folder / "artifacts/sessions" / ids["interrupted"])
    assert not cut_off.records(type="mouseReleased"), "the sample must leave a record to be rebuilt"
    start().stop()

    [release] = cut_off.records(type="mouseReleased")
    assert release["context"]["browser_state"]["extracted_fields"] == {"amount": "600"}
    assert (release["verdict"]["decision"], release["post_verdict"]) == ("allow", None)
    assert verified(statelock, "artifacts")[ids["interrupted"]] == ("interrupted", 3)


def test_an_auditor_sees_every_step(start, folder, ids):
    # The kill may have come before the picture was stored.
    pictured = ["before" for _ in folder.glob(f"artifacts/sessions/{ids['interrupted']}/*/screenshot.jpg")]
    server = start()
    steps = []
    for listed in reversed(get(server, "auditor", "/audit/sessions")["sessions"]):
        session = get(server, "auditor", f"/audit/sessions/{listed['session_id']}")
        assert (listed["agent_id"], listed["tenant_id"], listed.get("problem")) == ("clerk", "acme", None)
        steps += session["steps"]

    assert [(s["summary"], s["result"], s["fields"], sorted(s["screenshots"])) for s in steps] == [
        ("Click “Pay”", "confirmed", {"amount": "400"}, ["after", "before"]),
        ("Click “Pay”", "confirmed", {"amount": "2500"}, ["after", "before", "review"]),
        ("Click “Delete”", "blocked", {"amount": "600"}, ["before"]),
        ("Click “Pay”", "unknown", {"amount": "600"}, pictured),
    ]
    paid, reviewed, blocked, _ = steps
    assert [request["fields"] for request in paid["requests"]] == [
        {"request.form.amount": "400", "request.form.invoice": "INV-1"}
    ]
    review = reviewed["review"]
    assert [(vote["reviewer_id"], vote["comment"]) for vote in review["votes"]] == [
        ("approver", "Order 7 covers it")
    ]
    assert [(f["rule"], f["evidence"]["fields"]) for f in review["failures"]] == [
        ("assert_compare", {"amount": "2500"})
    ]
    assert blocked["verdict"]["rule"] == "prohibit_click_text"


def test_the_sessions_get_their_summaries(start, statelock):
    server = start()

    def listed(query=""):
        return get(server, "auditor", "/audit/sessions" + query)

    eventually(lambda: not listed()["notices"], "the summaries")
    assert listed()["sessions"] == statelock("sessions", "list")
    assert [session["outcome"] for session in listed("?search=inv-2")["sessions"]] == ["completed"]


def test_the_evidence_is_judged_again(statelock, start, folder, ids):
    start().stop()  # This rebuilds the records of the session that was cut off.
    same = statelock("policy", "backtest", "policy.yaml")
    assert (same["sessions"], same["changed"], same["unknown"]) == (3, 0, 0)

    stricter = (folder / "policy.yaml").read_text().replace("value: 1000", "value: 300")
    (folder / "stricter.yaml").write_text(stricter)
    changes = statelock("policy", "backtest", "stricter.yaml")["changes"]
    assert {c["session_id"] for c in changes if c["now"]["verdict"] == "review"} == {
        ids["completed"],
        ids["interrupted"],
    }

    [judgment] = statelock("policy", "explain", f"artifacts/sessions/{ids['blocked']}")
    for outcome in judgment["was"], judgment["now"]:
        assert (outcome["verdict"], outcome["rule"]) == ("block", "prohibit_click_text")


def test_the_review_and_the_violation_are_kept_for_the_keys_of_their_roles(start, folder, ids):
    server = start()
    [review] = get(server, "reviewer", "/reviews?status=all")["reviews"]
    assert (review["session_id"], review["status"]) == (ids["completed"], "approved")
    assert (review["comment"], review["page"]["fields"]) == ("Order 7 covers it", {"amount": "2500"})
    [picture] = folder.glob("artifacts/sessions/*/*/review-screenshot.jpg")
    assert get(server, "reviewer", f"/reviews/{review['review_id']}/screenshot") == picture.read_bytes()
    assert get(server, "agent", f"/violations/{ids['blocked']}")["rule"] == "prohibit_click_text"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        get(server, "agent", "/reviews")


def test_the_saved_login_gives_the_site_its_cookies(start, playwright, site):
    server = start()
    with connect_playwright_sync(playwright, server.url, api_key=server.key, saved_session="erp") as session:
        session.page.goto(site.url("/account"))
    cookies = SimpleCookie(site.wait_for("/account").headers["Cookie"])
    assert {name: cookie.value for name, cookie in cookies.items()} == office.COOKIES


def test_the_reservations_still_count(start, folder, playwright, site):
    # The sample has aged out of the limit's 24 hours. Only the times change, before any migration.
    with closing(sqlite3.connect(folder / "artifacts/state/statelock.db")) as database, database:
        database.execute("UPDATE reservations SET reserved_at = ?", [time.time_ns() // 1000])
    server = start()

    def pay(invoice, amount):
        with connect_playwright_sync(playwright, server.url, api_key=server.key) as session, session.guard():
            office.open_invoice(session.page, site, invoice, amount)
            session.page.click("#pay")

    # 400, 2,500 and the 600 of the session that was cut off leave 500.
    for invoice, amount, rule in ("INV-1", 1, "unique"), ("INV-03", 1, "unique"), ("INV-4", 501, "limit"):
        with pytest.raises(StatelockPolicyViolationError) as raised:
            pay(invoice, amount)
        assert raised.value.rule == rule
    pay("INV-4", 500)
    assert [request.form for request in site.received("/hit/pay")] == [{"invoice": "INV-4", "amount": "500"}]
