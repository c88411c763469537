"""Limits and faults: each ends its own session and no other, with a reason and whole evidence."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from socket import SO_RCVBUF, SOL_SOCKET, create_connection
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from e2e.harness import eventually, find_chromium, policy
from e2e.harness.processes import descendants, running

POLICY = policy("target_url_contains: /pay\npre_conditions: [{prohibit_click_text: {values: [Delete]}}]")


def children(parent):
    return {pid for pid, its_parent in running().items() if its_parent == parent}


class Agent:
    """A session with a tab at url, and the processes that were started for it."""

    def __init__(self, server, connect_cdp, url=None):
        others = children(server.process.pid)
        session = server.session_url()
        self.cdp = connect_cdp(session.ws_url)
        self.tab = url and self.cdp.open_tab(url)
        self.evidence = server.evidence(session.session_id)
        self.roots = children(server.process.pid) - others

    @property
    def processes(self):
        """A browser starts further ones at any time."""
        return self.roots.union(*map(descendants, self.roots))

    def signal(self, number, flag):
        table = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=", "-o", "args="], text=True)
        found = {int(row.split()[0]) for row in table.splitlines() if flag in row} & self.processes
        assert found
        for pid in found:
            with suppress(ProcessLookupError):  # It went with its parent.
                os.kill(pid, number)

    def ending(self):
        code, reason = self.cdp.wait_until_closed()
        last = self.evidence.records()[-1]
        assert last["verdict"]["reason"] == reason.replace("Statelock:", "Ended the session because")
        return code, last["context"]["params"]["cause"]


def assert_whole(binary, server, sessions):
    server.stop()
    command = [binary, "verify", "--strict", "--json", server.folder / "artifacts"]
    report = json.loads(subprocess.check_output(command))
    assert [session["status"] for session in report["sessions"]] == ["whole"] * sessions


def test_a_crash_or_a_hang_ends_only_its_own_session(binary, site, start_server, connect_cdp):
    server = start_server(POLICY, chromium_hang_timeout=8)
    url = site.page("/", "<p>Invoices")
    bystander, crashed_page, crashed_browser, hung_page, hung_browser = (
        Agent(server, connect_cdp, url) for _ in range(5)
    )
    # A page that shows a dialog answers nothing either, and is not hung.
    asking = bystander.cdp.send("Runtime.evaluate", {"expression": "confirm('Sure?')"}, bystander.tab)
    bystander.cdp.wait_for(lambda message: message.get("method") == "Page.javascriptDialogOpening")

    crashed_page.signal(signal.SIGKILL, "--type=renderer")
    crashed_browser.signal(signal.SIGKILL, "--user-data-dir")
    looping = hung_page.cdp.send("Runtime.evaluate", {"expression": "for (;;);"}, hung_page.tab)
    hung_browser.signal(signal.SIGSTOP, "--user-data-dir")

    assert crashed_page.ending() == (1011, "page_crashed")
    assert crashed_browser.ending() == (1011, "browser_crashed")
    assert hung_page.ending() == (1011, "page_hung")
    assert "did not answer" in hung_page.cdp.wait_for(lambda m: m.get("id") == looping)["error"]["message"]
    assert hung_browser.ending() == (1011, "browser_hung")
    assert children(server.process.pid) == bystander.roots
    assert len(list(server.temporary.iterdir())) == 1
    bystander.cdp.call("Page.handleJavaScriptDialog", {"accept": True}, bystander.tab)
    assert bystander.cdp.result(asking)["result"]["value"] is True
    assert_whole(binary, server, 5)


def test_limits_on_time_and_size(binary, site, start_server, connect_cdp):
    server = start_server(POLICY, session_idle_timeout=6, max_session_seconds=15, max_message_bytes=10_000)
    url = site.page("/", "<p>Invoices")
    # A command that is still being answered is not idleness.
    busy = Agent(server, connect_cdp, url)
    busy.cdp.send("Runtime.evaluate", {"expression": "new Promise(() => {})", "awaitPromise": True}, busy.tab)
    idle = Agent(server, connect_cdp)
    large = Agent(server, connect_cdp)
    large.cdp.send("Target.createTarget", {"url": url + "x" * 10_000})

    assert large.ending() == (1009, "message_too_large")
    assert idle.ending() == (1008, "idle")
    assert busy.ending() == (1008, "too_long")
    assert_whole(binary, server, 3)


def test_an_agent_that_stops_reading_is_held_back_and_then_dropped(site, start_server):
    server = start_server(POLICY, max_unread_bytes=12 << 20)
    session = server.session_url()
    # With a queue of one, this client leaves in the socket what it is not asked for.
    narrow = create_connection(("127.0.0.1", urlsplit(session.ws_url).port))
    narrow.setsockopt(SOL_SOCKET, SO_RCVBUF, 256 << 10)
    with connect(
        session.ws_url, sock=narrow, max_size=None, max_queue=1, ping_interval=None, close_timeout=0
    ) as socket:

        def send(number, method, tab=None, **params):
            socket.send(json.dumps({"id": number, "method": method, "params": params} | (tab or {})))

        def result(number):
            while (message := json.loads(socket.recv(20))).get("id") != number:
                pass
            return message["result"]

        send(1, "Target.createTarget", url="about:blank")
        send(2, "Target.attachToTarget", flatten=True, **result(1))
        tab = result(2)
        page = site.page(
            "/",
            "<script>setInterval(() => document.title && hit('written', document.title = ''), 20)</script>",
        )
        send(3, "Page.navigate", tab, url=page)
        result(3)
        for number in range(20, 30):
            send(number, "Runtime.evaluate", tab, expression="'x'.repeat(1e6)")
        send(9, "Runtime.evaluate", tab, expression="document.title = 'done'")
        eventually(lambda: site.received("/hit/written"), "the answers to be made", 60)
        # One more command may have been taken by a read that was already waiting.
        send(10, "Browser.getVersion")
        send(11, "Page.navigate", tab, url=site.url("/held"))
        time.sleep(1)
        assert not site.received("/held")
        result(11)
        assert site.received("/held")

        # Events do not wait for commands.
        send(12, "Runtime.enable", tab)
        send(
            13,
            "Runtime.evaluate",
            tab,
            expression="for (let i = 0; i < 24; i++) console.log('x'.repeat(1e6))",
        )
        eventually(lambda: "outcome=not_reading" in server.log(), "the session to end", 60)
        with pytest.raises(ConnectionClosed):
            result(14)


def test_sigterm_lets_sessions_finish(binary, site, start_server, connect_cdp):
    server = start_server(POLICY, drain_timeout=60)
    agent, late = Agent(server, connect_cdp, site.url("/")), server.session_url()
    server.process.terminate()
    eventually(lambda: "draining" in server.log(), "the server to drain")
    with pytest.raises(InvalidStatus, match="503"):
        connect_cdp(late.ws_url)
    agent.cdp.open_tab(site.url("/afterwards"))
    assert site.received("/afterwards")
    agent.cdp.close()
    assert server.process.wait(20) == 0
    assert_whole(binary, server, 1)


@pytest.mark.parametrize(
    ("at_once", "in_turn"),
    [
        (2, 2),
        pytest.param(20, 1000, marks=[pytest.mark.slow("runs 1,000 sessions"), pytest.mark.timeout(3600)]),
    ],
)
def test_the_load_command(binary, at_once, in_turn):
    command = [binary, "load", f"--at-once={at_once}", f"--in-turn={in_turn}"]
    report = subprocess.check_output(
        command, text=True, env=os.environ | {"STATELOCK_CHROMIUM_PATH": find_chromium()}
    )
    assert re.findall(r"(\d+) sessions .*: 0 went wrong", report) == [str(at_once), str(in_turn)]
    assert f"all {at_once + in_turn + 2} sessions verifies" in report
