"""Evidence stays whole and verifiable when the server is killed, its disk fills or its witness is away."""

import base64
import hashlib
import itertools
import json
import random
import resource
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from websockets.exceptions import WebSocketException

from e2e.harness import CDP, REPOSITORY, Server, find_chromium, policy
from e2e.harness.cdp import CDPError
from e2e.harness.waiting import eventually

POLICY = policy("post_conditions: [{require_page_text: {values: [Next]}}]")
# Each click pays the invoice that the page shows, and then shows the next.
PAGE = """<button style="position: fixed; inset: 0" onclick="hit('pay', location.search.slice(1) + ' ' + n.textContent++)">
    Next <b id=n data-statelock-key=invoice>1</b></button>"""


@pytest.fixture
def serve(binary, tmp_path, cleanup):
    """Starts a server, each time on the same folder."""

    def start(**environment):
        server = Server.with_policy(
            binary, tmp_path, POLICY, {"STATELOCK_CHROMIUM_PATH": find_chromium()} | environment
        )
        cleanup.callback(server.stop)
        return server

    return start


@pytest.fixture
def statelock(binary, tmp_path):
    def run(*args):
        environment = {"STATELOCK_SIGNING_KEY_FILE": "signing.key"}
        return subprocess.run(
            [binary, *args], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )

    return run


@pytest.fixture
def verify(statelock):
    key = statelock("signing-key").stdout.strip()
    return lambda *args: json.loads(statelock("verify", "artifacts", "--json", "--key", key, *args).stdout)


def click(cdp, tab):
    for kind in ("mousePressed", "mouseReleased"):
        cdp.call(
            "Input.dispatchMouseEvent", {"type": kind, "x": 9, "y": 9, "button": "left", "clickCount": 1}, tab
        )


def pay_until_stopped(session, url):
    with suppress(WebSocketException, OSError, CDPError), closing(CDP(session.ws_url)) as cdp:
        tab = cdp.open_tab(f"{url}?{session.session_id}")
        while True:
            click(cdp, tab)


def paid(site):
    return {tuple(request.body.decode().split()) for request in site.received("/hit/pay") if request.body}


def journaled(folder):
    return {
        (journal.parent.name, entry["state"]["extracted_fields"]["invoice"])
        for journal in folder.glob("artifacts/sessions/*/journal.jsonl")
        for entry in map(json.loads, journal.read_bytes().split(b"\n")[:-1])
        if entry["type"] == "intent" and entry["params"].get("type") == "mouseReleased" and "state" in entry
    }


@pytest.mark.parametrize(
    "kills", [2, pytest.param(50, marks=[pytest.mark.slow("starts 50 servers"), pytest.mark.timeout(1200)])]
)
def test_a_killed_server_loses_no_record_and_raises_no_alarm(site, serve, verify, tmp_path, kills):
    url, chance = site.page("/", PAGE), random.Random(7)
    for kill in range(kills):
        server, before = serve(), len(paid(site))
        agents = [
            threading.Thread(target=pay_until_stopped, args=(server.session_url(), url)) for _ in range(2)
        ]
        for agent in agents:
            agent.start()
        # Every fifth kill comes while the sessions start.
        if kill % 5 == 4:
            time.sleep(chance.uniform(0, 0.03))
        else:
            eventually(lambda before=before: len(paid(site)) > before, "a payment")
            time.sleep(chance.uniform(0, 1.5))
        server.process.kill()
        server.stop()
        for agent in agents:
            agent.join()
        report = verify()
        assert report["faults"] == [], f"after kill {kill}"
        assert {session["status"] for session in report["sessions"]} == {"interrupted"}
        assert paid(site) <= journaled(tmp_path)

    serve().stop()
    report = verify()
    assert report["ok"]
    assert not verify("--strict")["ok"]
    assert all("sealed_at" in session for session in report["sessions"] if session["records"])
    records = (
        json.loads(path.read_bytes())["context"]
        for path in tmp_path.glob("artifacts/sessions/*/*/context.json")
    )
    assert paid(site) <= {
        (r["session_id"], r["browser_state"]["extracted_fields"].get("invoice")) for r in records
    }
    print(
        f"{kills} kills, {len(report['sessions'])} sessions, {len(paid(site))} payments, {report['files']} files"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's files")
def test_a_full_disk_blocks_actions_and_corrupts_nothing(site, serve, verify, connect_cdp):
    url, server = site.page("/", PAGE), serve()

    def leave_room(size):
        # A write past the limit stops midway and fails, as on a full disk.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    for room in ("none", "half a line", "plenty"):
        session = server.session_url()
        cdp = connect_cdp(session.ws_url)
        tab = cdp.open_tab(f"{url}?{session.session_id}")
        click(cdp, tab)
        eventually(lambda session=session: (session.session_id, "1") in paid(site), "the first payment")
        if room == "plenty":
            break
        journal = server.evidence(session.session_id).folder / "journal.jsonl"
        leave_room(0 if room == "none" else journal.stat().st_size + 200)
        with pytest.raises(CDPError) as refusal:
            click(cdp, tab)
        assert refusal.value.violation["rule"] == "evidence"
        cdp.wait_until_closed()
        assert verify()["faults"] == []
        leave_room(resource.RLIM_INFINITY)

    server.stop()
    assert {invoice for _, invoice in paid(site)} == {"1"}
    serve().stop()
    report = verify()
    assert (report["ok"], Counter(s["status"] for s in report["sessions"])) == (
        True,
        {"interrupted": 2, "whole": 1},
    )


def test_a_witness_that_is_down_stops_nothing_and_catches_up(
    binary, site, serve, statelock, verify, tmp_path, cleanup
):
    home = tmp_path / "witness"
    home.mkdir()

    def start_witness(port):
        command = [
            binary,
            "witness",
            "--dir",
            "state",
            "--port",
            port,
            "--log-key",
            statelock("signing-key").stdout,
        ]
        witness = Server(command, home, {}, "")
        cleanup.callback(witness.stop)
        return witness

    witness = start_witness("0")
    key = witness.log().splitlines()[0]
    server = serve(STATELOCK_WITNESSES=f"{key}@{witness.url}")
    eventually(lambda: verify("--witness", key)["ok"], "the first countersignature")
    subprocess.run(["cp", "-R", "artifacts", "earlier"], cwd=tmp_path, check=True)
    witness.stop()

    with closing(CDP(server.session_url().ws_url)) as cdp:
        click(cdp, cdp.open_tab(site.page("/", PAGE)))
        site.wait_for("/hit/pay")
    assert "has not yet countersigned" in verify("--witness", key)["faults"][0]["problem"]

    start_witness(witness.url.rsplit(":", 1)[1])
    asking = ("--witness", f"{key}@{witness.url}")
    eventually(lambda: verify("--strict", *asking)["ok"], "the witness to catch up")
    assert statelock("verify", "earlier", "--witness", key).returncode == 0
    rolled_back = statelock("verify", "earlier", *asking)
    assert (rolled_back.returncode, "it was rolled back" in rolled_back.stdout) == (1, True)

    # The countersignature, checked as C2SP tlog-cosignature gives it.
    text, signatures = next(tmp_path.glob("artifacts/servers/*/cosigned-*")).read_bytes().split(b"\n\n")
    name, key_id, public = split_key(key)
    signature = base64.b64decode(signatures.split()[-1])
    assert signature[:4] == key_id == hashlib.sha256(name + b"\n\x04" + public).digest()[:4]
    message = b"cosignature/v1\ntime %d\n%s\n" % (int.from_bytes(signature[4:12], "big"), text)
    Ed25519PublicKey.from_public_bytes(public).verify(signature[12:], message)


def split_key(key):
    name, key_id, public = key.split("+", 2)
    return name.encode(), bytes.fromhex(key_id), base64.b64decode(public)[1:]


def test_the_example_verifier_agrees_with_statelock(tmp_path):
    subprocess.run(["cp", "-R", REPOSITORY / "internal/evidence/verify/testdata/v1", tmp_path], check=True)
    key = json.loads(next(tmp_path.glob("v1/servers/*/log.jsonl")).read_bytes().splitlines()[0])["key"]

    def passes():
        command = [sys.executable, REPOSITORY / "examples/verifier/verify.py", "v1", key]
        return subprocess.run(command, cwd=tmp_path, check=False).returncode == 0

    assert passes()
    for path in itertools.chain(
        tmp_path.glob("v1/sessions/second/*/*.txt"), tmp_path.glob("v1/*/[!f]*/*.jsonl")
    ):
        whole = path.read_bytes()
        path.write_bytes(whole.replace(b"1", b"2", 1))
        assert not passes(), path
        path.write_bytes(whole)
