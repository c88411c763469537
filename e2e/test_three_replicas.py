"""Three servers behind HAProxy are killed and restarted, while agents pay and a reviewer decides."""

import json
import random
import threading
import time
import urllib.error
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import pytest

from e2e.harness import AGENT, CDP, Server, eventually, find_chromium, free_port, policy
from e2e.harness.cluster import haproxy, minio
from e2e.harness.postgres import pgbouncer, postgres
from e2e.harness.programs import run
from e2e.harness.review import Reviewer
from e2e.test_balancer import KEYS, download
from e2e.test_review import Agent
from statelock.client import create_session_url

pytestmark = [pytest.mark.slow("needs HAProxy and three servers"), pytest.mark.timeout(600)]

SEED, ROUNDS, ATTEMPTS_A_ROUND = 7, 4, 3
POLICY = policy("""
    fields: [{name: amount, selector: "#amount"}, {name: invoice, selector: "#invoice"}]
    on_violation: refuse
    pre_conditions:
      - assert_compare: {left: amount, op: "<=", value: 1000, on_fail: review}
      - {trigger: {request: {method: POST}}, unique: {field: request.form.invoice}}
    """)
PAGE = """<b id=amount>{amount}</b> <b id=invoice>{invoice}</b>
<button style="position: fixed; top: 40px; left: 0; width: 200px; height: 60px" onclick="fetch('/hit/pay',
  {{method: 'POST', body: new URLSearchParams({{invoice: invoice.textContent}})}}).finally(() => done = 1)">Pay</button>"""
# The reviewer leaves this one to the test.
HELD = "INV-HELD"


class Replica:
    """A server that keeps its port and its folder."""

    def __init__(self, binary, folder, settings, cleanup):
        folder.mkdir()
        self._start = [binary, "--port", str(free_port())], folder, settings, f"slk_{AGENT}"
        self._cleanup = cleanup
        self.start()

    def start(self):
        self.server = server = Server(*self._start)
        self.url = server.url
        self._cleanup.callback(lambda: print(f"Server {server.folder.name}:\n{server.log()}"))
        self._cleanup.callback(server.stop)

    def kill(self):
        self.server.process.kill()
        self.server.process.wait()


@pytest.mark.parametrize("storage", ["bucket", "pgbouncer-and-no-bucket", "shared-folder"])
def test_every_replica_tells_the_same_story(storage, binary, site, cleanup, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "keys.yaml").write_text(json.dumps(KEYS))
    database = cleanup.enter_context(postgres())
    if storage.startswith("pgbouncer"):
        database = cleanup.enter_context(pgbouncer(database))
    settings = (cleanup.enter_context(minio(tmp_path / "minio")) if storage == "bucket" else {}) | {
        "STATELOCK_DATABASE_URL": database,
        "STATELOCK_POLICY_FILE": "../policy.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "../keys.yaml",
        "STATELOCK_SIGNING_KEY_FILE": "../signing.key",
        "STATELOCK_ARTIFACT_DIR": "../artifacts" if storage == "shared-folder" else "artifacts",
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
    }
    replicas = [Replica(binary, tmp_path / name, settings, cleanup) for name in "abc"]
    front = SimpleNamespace(url=cleanup.enter_context(haproxy(tmp_path, *(r.url for r in replicas))))
    reviewer, over, attempts = Reviewer(front), threading.Event(), []

    def open_invoice(stack, through, invoice, amount):
        issuer = SimpleNamespace(session_url=lambda: create_session_url(through.url, api_key=f"slk_{AGENT}"))
        page = site.page(f"/{invoice}", PAGE.format(invoice=invoice, amount=amount))
        return Agent(lambda url: stack.enter_context(closing(CDP(url))), issuer, page)

    def pay():
        # Both agents have the same invoices, so each is tried twice, often at once and on two replicas.
        chance = random.Random(SEED)
        for number in range(1000):
            invoice, amount = f"INV-{number:03}", chance.choice([100, 5000])
            if over.is_set():
                return
            # Any step may be blocked, or meet a replica that is dying.
            with suppress(Exception), ExitStack() as stack:
                agent = open_invoice(stack, front, invoice, amount)
                attempts.append(agent.id)
                agent.done(agent.click())
                eventually(lambda agent=agent: agent.run("window.done"), "the site's answer")
            time.sleep(0.2)

    def decide():
        chance = random.Random(SEED)
        while not over.wait(0.2):
            with suppress(OSError):
                for review in reviewer.reviews("pending"):
                    if review["page"]["fields"]["invoice"] != HELD:
                        decision = {"decision": chance.choice(["approve", "approve", "deny"])}
                        reviewer.call(f"/reviews/{review['review_id']}/decision", decision)

    def work_goes_on():
        goal = len(attempts) + ATTEMPTS_A_ROUND
        eventually(lambda: len(attempts) >= goal, "more sessions", seconds=120)

    def kill_during_a_review(victim):
        """Return the session, once its reviewer has been told that the approval came too late."""
        with ExitStack() as stack:
            agent = open_invoice(stack, victim, HELD, 5000)
            agent.click()
            other = Reviewer(next(r for r in replicas if r is not victim))
            [review] = eventually(
                lambda: [r for r in other.reviews("pending") if r["session_id"] == agent.id], "the review"
            )
            victim.kill()
            with pytest.raises(urllib.error.HTTPError, match="409"):
                other.call(f"/reviews/{review['review_id']}/decision", {"decision": "approve"})
            return agent.id

    chance, killed = random.Random(SEED), []
    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for work in (pay, pay, decide)]
        try:
            for how in chance.sample(["kill", "stop"] * (ROUNDS // 2), ROUNDS):
                work_goes_on()
                victim = chance.choice(replicas)
                if how == "kill":
                    killed.append(kill_during_a_review(victim))
                else:
                    victim.server.stop()
                work_goes_on()
                victim.start()
            work_goes_on()
        finally:
            over.set()
            eventually(lambda: settle(reviewer) and all(w.done() for w in workers), "the agents", seconds=90)
    for worker in workers:
        worker.result()

    # One leaves for good, where the others can still have its evidence.
    if storage == "shared-folder":
        killed.append(kill_during_a_review(replicas[-1]))
        replicas.pop()
    elif storage == "bucket":
        replicas.pop().server.stop()

    def listed(replica):
        return Reviewer(replica, "auditor").call("/audit/sessions?limit=500")

    def settled():
        return not any(s["outcome"] == "running" or "elsewhere" in s for s in listed(replicas[0])["sessions"])

    eventually(settled, "every session's summary", seconds=90)
    page = listed(replicas[0])
    assert all(listed(replica) == page for replica in replicas)
    assert page["notices"] == []
    sessions = {session["session_id"]: session for session in page["sessions"]}
    assert set(attempts) <= set(sessions)
    assert {sessions[session_id]["outcome"] for session_id in killed} == {"interrupted"}
    print(Counter(session["outcome"] for session in sessions.values()))

    for replica in replicas:
        auditor = Reviewer(replica, "auditor")
        for session_id, summary in sessions.items():
            opened = auditor.call(f"/audit/sessions/{session_id}")
            assert ({name: opened[name] for name in summary}, len(opened["steps"])) == (
                summary,
                summary["step_count"],
            )
            assert auditor.call(f"/audit/sessions/{session_id}/verification")["ok"]
        rows = download(replica, "/audit/steps.csv").decode().splitlines()[1:]
        assert len(rows) == sum(session["step_count"] for session in sessions.values())
    key = run(binary, "signing-key", folder=tmp_path / "a", environment=settings).strip()
    for session_id in killed:
        (tmp_path / "bundle.zip").write_bytes(download(replicas[0], f"/audit/sessions/{session_id}/bundle"))
        run(binary, "verify", tmp_path / "bundle.zip", "--key", key)
    for folder in tmp_path.glob("**/artifacts"):
        run(binary, "verify", folder, "--key", key)

    paid = Counter(request.form["invoice"] for request in site.received("/hit/pay"))
    assert set(paid.values()) == {1}
    assert HELD not in paid
    assert any("unique" in session["rules"] for session in sessions.values()), "nothing was tried twice"
    for invoice in paid:
        assert Reviewer(replicas[0], "auditor").call(f"/audit/sessions?search={invoice}")["sessions"]
    for review in Reviewer(replicas[0]).reviews():
        assert review["status"] != "pending"
        assert review["status"] != "approved" or review["result"]


def settle(reviewer):
    """Deny what still waits, so that no agent does. Report whether that could be done."""
    with suppress(OSError):
        for review in reviewer.reviews("pending"):
            reviewer.call(f"/reviews/{review['review_id']}/decision", {"decision": "deny"})
        return True
    return False
