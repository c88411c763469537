"""The client against a scripted HTTP server. The tests in e2e run it against the real one."""

import asyncio
import json
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import Error as PlaywrightError

from statelock.client import (
    StatelockClientError,
    StatelockPolicyViolationError,
    create_session_url,
    statelock_guard,
    statelock_guard_sync,
)

VIOLATION = {
    "violation_type": "pre_condition",
    "rule": "prohibit_click_text",
    "reason": 'Blocked "Delete {all}"',
    "policy_id": "clerk#1",
    "agent_id": "clerk",
    "session_id": "s1",
    "sequence": 3,
}
IN_BAND = f"Protocol error: STATELOCK_POLICY_VIOLATION {json.dumps(VIOLATION)}\nCall log: {{}}"
CLOSE_REASON = 'closed\nSTATELOCK_POLICY_VIOLATION {"t":"post","r":"require_page_text","s":"s1","n":7}\nlog'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.path, self.headers.get("Authorization"), json.loads(body or "null")))
        status, answer = self.server.answers.get(self.path, (404, {"detail": "none"}))
        self.send_response(status)
        if status == 302:
            self.send_header("Location", answer)
        self.end_headers()
        self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = f"127.0.0.1:{server.server_port}"
        server.calls = []
        session = {
            "session_id": "s1",
            "agent_id": "clerk",
            "cdp_url": f"http://{server.host}/sessions/slt_token",
            "ws_url": f"ws://{server.host}/sessions/slt_token/devtools",
            "expires_at": "2030-01-01T00:00:00Z",
            "a_newer_member": 1,
        }
        server.answers = {"/sessions": (200, session)}
        monkeypatch.setenv("STATELOCK_URL", f"http://{server.host}/")
        monkeypatch.setenv("STATELOCK_API_KEY", "slk_env\r\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def unreachable():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistened.getsockname()[1]}"


@pytest.fixture(params=["sync", "async"])
def fail_guarded(request):
    """Raises an error inside a guard that was made with the given arguments."""

    def fail_sync(error, *arguments):
        with statelock_guard_sync(*arguments):
            raise error

    async def fail_async(error, *arguments):
        async with statelock_guard(*arguments):
            raise error

    def in_own_loop(*arguments):
        # Sync Playwright, in another test of this process, may own this thread's loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, fail_async(*arguments)).result()

    return fail_sync if request.param == "sync" else in_own_loop


def test_the_environment_gives_the_address_and_the_key(api):
    session = create_session_url()
    assert api.calls == [("/sessions", "Bearer slk_env", {})]
    assert (session.session_id, session.agent_id) == ("s1", "clerk")
    assert session.ws_url == f"ws://{api.host}/sessions/slt_token/devtools"


def test_options_are_sent_under_their_wire_names(api):
    create_session_url(api_key="slk_own", agent_id="a", ttl_seconds=0, saved_session="b", save_session=True)
    body = {"agent_id": "a", "ttl_seconds": 0, "saved_session_name": "b", "save_session": True}
    assert api.calls == [("/sessions", "Bearer slk_own", body)]


def test_printing_a_session_shows_no_credential(api):
    shown = repr(create_session_url())
    assert "s1" in shown
    assert "slk_" not in shown
    assert "slt_" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"server_url": " "}, "set STATELOCK_URL"),
        ({"server_url": "localhost:8010"}, "must begin with http"),
        ({"server_url": "file:///etc"}, "must begin with http"),
        ({"server_url": "http://127.0.0.1:port"}, "cannot reach Statelock"),
        ({"api_key": "slk_two\nlines"}, "characters that no key has"),
        ({"save_session": True}, "needs saved_session"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(api, arguments, message):
    with pytest.raises(StatelockClientError, match=message) as raised:
        create_session_url(**arguments)
    assert "slk_" not in str(raised.value)
    assert api.calls == []


@pytest.mark.parametrize(
    ("answer", "status", "message"),
    [
        ((403, {"detail": "no policy for clerk"}), 403, r"\(403\): no policy for clerk"),
        ((502, "<h1>oops</h1>"), 502, "Bad Gateway"),
        ((200, "<h1>another program</h1>"), 200, "check the address"),
        ((200, {}), None, "has no 'session_id'"),
    ],
)
def test_a_failed_request_says_why(api, answer, status, message):
    api.answers["/sessions"] = answer
    with pytest.raises(StatelockClientError, match=message) as raised:
        create_session_url()
    assert raised.value.status == status


def test_the_key_does_not_follow_a_redirect(api):
    api.answers["/sessions"] = (302, "/elsewhere")
    with pytest.raises(StatelockClientError):
        create_session_url()
    assert api.calls[-1] == ("/elsewhere", None, None)


def test_violation_is_looked_up_with_the_sessions_key(api):
    session = create_session_url(api_key="slk_own")
    assert session.violation() is None
    api.answers["/violations/s1"] = (200, VIOLATION)
    assert session.violation().violation == VIOLATION
    assert api.calls[-1] == ("/violations/s1", "Bearer slk_own", None)


@pytest.mark.parametrize(
    ("endpoint", "path"),
    [
        ("http://{}", "/violations/s1"),
        ("ws://{}/statelock?agent_id=clerk", "/violations/s1"),
        ("http://{}/sessions/slt_token/", "/violations/s1"),
        ("ws://{}/statelock/sessions/slt_token/devtools", "/statelock/violations/s1"),
    ],
)
def test_guard_raises_the_recorded_violation(api, fail_guarded, endpoint, path):
    api.answers[path] = (200, VIOLATION)
    closed = PlaywrightError("Target closed")
    with pytest.raises(StatelockPolicyViolationError) as raised:
        fail_guarded(closed, endpoint.format(api.host), "s1")
    assert raised.value.recorded
    assert raised.value.__cause__ is closed
    assert str(raised.value) == (
        '[pre_condition/prohibit_click_text] Blocked "Delete {all}" (policy=clerk#1 session=s1 action=3)'
    )


def test_guard_finds_the_session_in_a_close_reason(api, fail_guarded):
    api.answers["/violations/s1"] = (200, VIOLATION)
    with pytest.raises(StatelockPolicyViolationError, match="Delete"):
        fail_guarded(PlaywrightError(CLOSE_REASON), f"ws://{api.host}/statelock")


def test_guard_reads_the_message_when_the_server_has_no_record(api, fail_guarded):
    with pytest.raises(StatelockPolicyViolationError) as raised:
        fail_guarded(PlaywrightError(IN_BAND))
    assert (raised.value.violation, raised.value.recorded) == (VIOLATION, False)

    with pytest.raises(StatelockPolicyViolationError) as raised:
        fail_guarded(PlaywrightError(CLOSE_REASON), f"http://{api.host}")
    short = raised.value
    assert (short.violation_type, short.rule, short.sequence) == ("post_condition", "require_page_text", 7)


@pytest.mark.parametrize(
    "error", [PlaywrightError("Timeout"), PlaywrightError("STATELOCK_POLICY_VIOLATION {cut"), KeyError("k")]
)
def test_guard_leaves_other_errors_alone(api, fail_guarded, error):
    with pytest.raises(type(error)) as raised:
        fail_guarded(error, f"http://{api.host}", "s1")
    assert raised.value is error


def test_a_failed_lookup_is_not_taken_for_no_violation(api, fail_guarded, unreachable):
    api.answers["/violations/s1"] = (401, {"detail": "unknown key"})
    for server, status in [(f"http://{api.host}", 401), (unreachable, None)]:
        with pytest.raises(StatelockClientError) as raised:
            fail_guarded(PlaywrightError("Target closed"), server, "s1")
        assert raised.value.status == status


def test_errors_survive_a_process_pool():
    violation = pickle.loads(pickle.dumps(StatelockPolicyViolationError(VIOLATION, recorded=True)))
    assert (violation.rule, violation.recorded) == ("prohibit_click_text", True)
    assert pickle.loads(pickle.dumps(StatelockClientError("refused", 401))).status == 401
