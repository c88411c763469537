"""Two servers behind HAProxy, on Postgres and MinIO, of which one is killed midway."""

import hashlib
import json
import os
import subprocess
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from e2e.harness import AGENT, Reply, Server, eventually, find_chromium, policy
from e2e.harness.cluster import haproxy, minio
from e2e.harness.postgres import postgres
from e2e.harness.review import Reviewer
from e2e.harness.waiting import PATIENCE_SECONDS
from e2e.test_review import PAGE, Agent
from statelock.client import create_session_url

pytestmark = [pytest.mark.slow("needs HAProxy and two servers"), pytest.mark.timeout(400)]

# The page pays 12,000, so each payment but the first needs a review.
POLICY = policy("""
    fields: [{name: amount, selector: "#amount"}]
    pre_conditions:
      - {trigger: {request: {method: POST}}, limit: {sum: amount, max: 20000, per: 24h, on_fail: review}}
    """)


def holder(role, name, tenant="acme"):
    digest = hashlib.sha256(f"slk_{name}".encode()).hexdigest()
    return {f"{role}_id": name, "tenant": tenant, "key_sha256": digest}


KEYS = {
    "agents": [holder("agent", AGENT)],
    "reviewers": [holder("reviewer", "approver")],
    "auditors": [holder("auditor", "auditor"), holder("auditor", "stranger", "globex")],
}


def listed(server, auditor="auditor", query=""):
    """Give each session's outcome, whether it has steps, and whether it is elsewhere."""
    sessions = Reviewer(server, auditor).call("/audit/sessions" + query)["sessions"]
    return {s["session_id"]: (s["outcome"], s["step_count"] > 0, s.get("elsewhere", False)) for s in sessions}


def download(server, path):
    request = urllib.request.Request(server.url + path, headers={"Authorization": "Bearer slk_auditor"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()


@pytest.fixture
def settings(cleanup, tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "keys.yaml").write_text(json.dumps(KEYS))
    return cleanup.enter_context(minio(tmp_path / "minio")) | {
        "STATELOCK_DATABASE_URL": cleanup.enter_context(postgres()),
        "STATELOCK_POLICY_FILE": "../policy.yaml",
        "STATELOCK_AUTH_KEYS_FILE": "../keys.yaml",
        "STATELOCK_SIGNING_KEY_FILE": "../signing.key",
        "STATELOCK_SAVED_SESSIONS_KEY_FILE": "../saved-sessions.key",
        "STATELOCK_ARTIFACT_DIR": "artifacts",
        "STATELOCK_CHROMIUM_PATH": find_chromium(),
    }


@pytest.fixture
def start_replica(binary, cleanup, tmp_path, settings):
    def start(name, port="0"):
        (tmp_path / name).mkdir(exist_ok=True)
        server = Server([binary, "--port", port], tmp_path / name, settings, f"slk_{AGENT}")
        cleanup.callback(lambda: print(f"Server {name}:\n{server.log()}"))
        cleanup.callback(server.stop)
        return server

    return start


def test_two_servers_act_as_one_and_one_is_killed(
    start_replica, settings, connect_cdp, site, cleanup, tmp_path, binary, playwright
):
    servers = [start_replica("a"), start_replica("b")]
    front = SimpleNamespace(url=cleanup.enter_context(haproxy(tmp_path, *(s.url for s in servers))))
    reviewer, url = Reviewer(front), site.page("/", PAGE)
    site.route("/login", Reply("In", headers={"Set-Cookie": "sid=cookie-value; HttpOnly"}))

    def issue(**options):
        return create_session_url(front.url, api_key=f"slk_{AGENT}", saved_session="bank", **options)

    def connect(session, url):
        return Agent(connect_cdp, SimpleNamespace(session_url=lambda: session), url)

    def host(agent):
        (server,) = (s for s in servers if (s.folder / "artifacts/sessions" / agent.id).exists())
        return server

    def payments(count):
        eventually(lambda: len(site.received("/hit/pay")) >= count, "the payment")
        assert len(site.received("/hit/pay")) == count

    # The balancer takes turns, so one replica issues the URL, the other opens it, and both then refuse it.
    session = issue(save_session=True)
    first = connect(session, site.url("/login"))
    assert [connect_cdp(session.ws_url).wait_until_closed()[0] for _ in servers] == [4401, 4401]
    survivor = host(first)
    (victim,) = (s for s in servers if s is not survivor)
    first.tab = first.cdp.open_tab(url)
    first.done(first.click())
    payments(1)
    assert listed(victim) == {first.id: ("running", True, False)}

    # The other replica has the login as soon as the first session is over, and counts its payment.
    sessions = [issue(ttl_seconds=600) for _ in range(4)]
    first.cdp.close()
    second = connect(sessions[0], url)
    assert host(second) is victim
    assert site.received("/")[-1].headers["Cookie"] == "sid=cookie-value"
    click = second.click()
    assert "24000, over the limit of 20000" in reviewer.next()["failures"][0]["reason"]
    payments(1)
    Reviewer(survivor).decide("approve")
    second.done(click)
    payments(2)

    # The page follows a session that runs on another replica.
    browser = cleanup.enter_context(playwright.chromium.launch(executable_path=find_chromium()))
    page = browser.new_page()
    page.goto(f"{survivor.url}/audit#session={second.id}")
    page.get_by_label("Your auditor key").fill("slk_auditor")
    page.get_by_role("button", name="Sign in").click()
    wait = {"timeout": PATIENCE_SECONDS * 1000}
    expect(page.get_by_text("Running", exact=True)).to_be_visible(**wait)
    expect(page.get_by_label("Steps")).to_contain_text("Click “Pay”", **wait)
    expect(page.locator(".shot img").first).to_be_visible(**wait)
    second.cdp.close()
    expect(page.get_by_text("Verified.")).to_be_visible(**wait)
    page.goto("about:blank")

    ended = {first.id: ("completed", True, False), second.id: ("completed", True, False)}
    for server in servers:
        eventually(lambda server=server: listed(server, query="?search=12,000") == ended, "both sessions")
        assert download(server, "/audit/steps.csv").decode().count("Click “Pay”") == 2
        assert listed(server, "stranger") == {}
        for session_id in ended:
            with pytest.raises(urllib.error.HTTPError, match="404"):
                Reviewer(server, "stranger").call(f"/audit/sessions/{session_id}")

    # One is killed while a click waits for review on each.
    agents = [connect(session, url) for session in sessions[1:3]]
    lost, kept = sorted(agents, key=lambda agent: host(agent) is survivor)
    assert (host(lost), host(kept)) == (victim, survivor)
    lost.click()
    click = kept.click()
    eventually(lambda: len(reviewer.reviews("pending")) == 2, "both reviews")
    victim.process.kill()
    victim.process.wait()
    lost.cdp.wait_until_closed()
    doctor = subprocess.run(
        [binary, "doctor"],
        cwd=survivor.folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"answers at {survivor.url}" in doctor.stdout
    assert f"cannot be reached at {victim.url}" in doctor.stdout
    eventually(lambda: len(reviewer.reviews("pending")) == 1, "the lease to run out", seconds=60)
    assert reviewer.next()["session_id"] == kept.id
    reviewer.decide("approve")
    kept.done(click)
    payments(3)
    assert host(connect(sessions[3], site.url("/account"))) is survivor
    assert site.received("/account")[0].headers["Cookie"] == "sid=cookie-value"

    # What it had delivered is still there. The rest comes when it starts again.
    outcome, _, elsewhere = listed(front)[lost.id]  # Its steps show if it was summarized as it ran.
    assert (outcome, elsewhere) == ("interrupted", True)
    with pytest.raises(urllib.error.HTTPError, match="503"):
        download(front, f"/audit/sessions/{lost.id}")
    page.goto(f"{survivor.url}/audit#session={lost.id}")
    expect(page.get_by_text("on a replica that is stopped or cannot be reached")).to_be_visible(**wait)
    expect(page.get_by_label("Steps")).to_be_hidden()
    (tmp_path / "bundle.zip").write_bytes(download(front, f"/audit/sessions/{second.id}/bundle"))
    environment = os.environ | {"STATELOCK_SIGNING_KEY_FILE": str(tmp_path / "signing.key")}
    (tmp_path / "key.pub").write_bytes(subprocess.check_output([binary, "signing-key"], env=environment))
    subprocess.run([binary, "verify", "bundle.zip", "--key", "key.pub"], cwd=tmp_path, check=True)
    start_replica(victim.folder.name, victim.url.rpartition(":")[2])
    eventually(lambda: not listed(survivor)[lost.id][2], "the interrupted session's evidence")
    report = Reviewer(survivor, "auditor").call(f"/audit/sessions/{lost.id}/verification")
    assert (report["ok"], report["pinned"], report["sessions"][0]["status"]) == (True, True, "interrupted")
    payments(3)
