"""A session with keep_alive_seconds outlives its connection."""

import json
import shutil
import socket
import time
from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import Error

from e2e.harness import REPOSITORY, Reply, Server, eventually, find_chromium, policy
from e2e.harness.postgres import postgres
from e2e.harness.programs import run
from e2e.harness.review import Reviewer
from e2e.test_review import LARGE, PAGE
from statelock.client import StatelockClientError, connect_playwright_sync, create_session_url

FORM = """<input id=name><button id=send onclick="hit('send', document.querySelector('#name').value)">Send</button>"""
ONCE = policy("""
on_violation: refuse
fields: [{name: deposit, url_contains: $SITE/bank, selector: b, remember: true}]
pre_conditions:
  - {trigger: {click_text: [Send]}, assert_field_equal: {left: remembered.deposit, value: 5}}
  - {trigger: {request: {url_contains: /hit/send}}, limit: {max: 2, per: session}}
  - {trigger: {request: {url_contains: /hit/late}}, deny: {}}
""")


def kept(server, seconds=60):
    return create_session_url(server.url, api_key=server.key, keep_alive_seconds=seconds)


def drop(cdp):
    """End a connection with no closing handshake."""
    cdp.socket.socket.shutdown(socket.SHUT_RDWR)


def first_tab(cdp, url):
    [target] = [t for t in cdp.call("Target.getTargets")["targetInfos"] if t["url"] == url]
    return cdp.call("Target.attachToTarget", {"targetId": target["targetId"], "flatten": True})["sessionId"]


def test_the_page_the_memory_and_the_limits_are_still_there(playwright, start_server, site):
    server = start_server(ONCE.replace("$SITE", site.url()), max_sessions=1)
    with connect_playwright_sync(
        playwright, server.url, api_key=server.key, keep_alive_seconds=60
    ) as governed:
        page = governed.browser.new_context().new_page()
        governed.page.close()
        page.goto(site.page("/bank", "<b>5</b>"))
        page.goto(site.page("/form", FORM))
        page.fill("#name", "half")
        page.click("#send")
        site.wait_for("/hit/send")
        # The server has not heard that the first connection is over.
        governed.reconnect()
        assert not page.context.browser.is_connected()
        governed.page.press("#name", "End")
        governed.page.keyboard.type(" done")
        governed.page.click("#send")
        eventually(lambda: len(site.received("/hit/send")) == 2, "the second request")
        with pytest.raises(Error, match=r"\[limit\]"):  # noqa: PT012 It may be told at the next command.
            governed.page.click("#send")
            eventually(governed.refusals, "the refusal")
            governed.page.reload()
    assert [request.body for request in site.received("/hit/send")] == [b"half", b"half done"]
    eventually(lambda: "outcome=closed" in server.log(), "close to end the session")
    steps = [step["summary"] for step in server.audit(governed.session.session_id)["steps"]]
    assert steps.index("The connection ends, and the session is kept alive") + 1 == steps.index(
        "The agent connects again"
    )


def test_requests_are_judged_meanwhile_and_a_violation_ends_it(start_server, connect_cdp, site):
    server = start_server(ONCE.replace("$SITE", site.url()).replace("refuse", "end_session"))
    session = kept(server)
    cdp = connect_cdp(session.ws_url)
    late = "<script>fetch('/wait').then(() => hit('early')).then(() => hit('late'))</script>"
    site.route("/wait", lambda _: eventually(lambda: "kept alive" in server.log(), "the drop") and Reply())
    cdp.open_tab(site.page("/form", late))
    unused = session.reconnect()
    drop(cdp)
    assert eventually(session.violation, "the violation").rule == "deny"
    assert (len(site.received("/hit/early")), site.received("/hit/late")) == (1, [])
    with pytest.raises(StatelockClientError, match="404"):
        session.reconnect()
    assert connect_cdp(unused.ws_url).wait_until_closed()[0] == 4401


def test_the_credential_and_the_time_are_limited(start_server, connect_cdp):
    server = start_server(policy(""), max_keep_alive_seconds=5)
    with pytest.raises(StatelockClientError, match="from 0 to 5"):
        kept(server, 6)
    assert server.session_url().reconnect_url is None
    one, other = kept(server, 2), kept(server, 2)
    for session in (one, other):
        connect_cdp(session.ws_url).call("Browser.getVersion")
    with pytest.raises(StatelockClientError, match="404"):
        replace(one, reconnect_url=one.reconnect_url.replace(one.session_id, other.session_id)).reconnect()
    again = one.reconnect()
    cdp = connect_cdp(again.ws_url)
    assert cdp.call("Statelock.session")["session_id"] == one.session_id
    assert connect_cdp(again.ws_url).wait_until_closed()[0] == 4401
    drop(cdp)
    eventually(lambda: f'"session ended" session={one.session_id}' in server.log(), "its time to run out")
    assert one.reconnect_url.rpartition("/")[2] not in server.log()


def test_an_approved_click_happens_after_its_connection_has_gone(start_server, connect_cdp, site):
    server = start_server(policy(LARGE))
    cdp = connect_cdp(kept(server).ws_url)
    tab = cdp.open_tab(site.page("/", PAGE))
    for kind in ("mousePressed", "mouseReleased"):
        cdp.send(
            "Input.dispatchMouseEvent",
            {"type": kind, "x": 100, "y": 70, "button": "left", "clickCount": 1},
            tab,
        )
    Reviewer(server).next()
    drop(cdp)
    eventually(lambda: "kept alive" in server.log(), "the drop")
    Reviewer(server).decide("approve")
    site.wait_for("/hit/pay")


def test_a_dialog_that_opened_meanwhile_is_dismissed(start_server, connect_cdp, site):
    server = start_server(policy(""))
    session = kept(server)
    cdp = connect_cdp(session.ws_url)
    site.route("/wait", lambda _: eventually(lambda: "kept alive" in server.log(), "the drop") and Reply())
    ask = "hit('asking'); document.title = confirm('Delete it?')"
    cdp.open_tab(site.page("/form", f"<script>fetch('/wait').then(() => {{ {ask} }})</script>"))
    drop(cdp)
    site.wait_for("/hit/asking")
    time.sleep(1)  # Nothing tells of the dialog itself.
    cdp = connect_cdp(session.reconnect().ws_url)
    assert cdp.evaluate("document.title", first_tab(cdp, site.url("/form"))) == "false"
    cdp.call("Browser.close")
    eventually(lambda: "outcome=closed" in server.log(), "the session to end")
    steps = server.audit(session.session_id)["steps"]
    [dismissal] = [step for step in steps if step["summary"] == "An open dialog is dismissed"]
    assert '"Delete it?"' in dismissal["verdict"]["reason"]


def test_any_replica_resumes_it(binary, start_server, connect_cdp, site, cleanup, tmp_path):
    database = cleanup.enter_context(postgres())
    first = start_server(policy(""), database_url=database)
    for name in ("policy.yaml", "keys.yaml", "signing.key"):
        shutil.copy(first.folder / name, tmp_path)
    settings = {"AUTH_KEYS_FILE": "keys.yaml", "SIGNING_KEY_FILE": "signing.key", "DATABASE_URL": database}
    environment = {f"STATELOCK_{k}": v for k, v in (settings | {"CHROMIUM_PATH": find_chromium()}).items()}
    second = Server([binary, "--port", "0"], tmp_path, environment, first.key)
    cleanup.callback(second.stop)

    session = kept(first)
    cdp = connect_cdp(session.ws_url)
    cdp.evaluate("document.title = 'kept'", cdp.open_tab(site.page("/form", FORM)))
    drop(cdp)
    again = replace(session, reconnect_url=session.reconnect_url.replace(first.url, second.url)).reconnect()
    assert again.cdp_url.startswith(second.url)
    cdp = connect_cdp(again.ws_url)
    assert cdp.evaluate("document.title", first_tab(cdp, site.url("/form"))) == "kept"


def test_statelock_connect_resumes_a_dropped_session_and_ends_a_closed_one(
    playwright, start_server, start_connect, connect_cdp, site
):
    server = start_server(policy(""))
    connect = start_connect(server, "--keep-alive", 60)
    cdp = connect_cdp(connect.url.replace("http", "ws"))
    cdp.open_tab(site.page("/form", FORM))
    drop(cdp)
    eventually(lambda: "kept alive" in server.log(), "the drop")
    for expected in (["about:blank", site.url("/form")], ["about:blank"]):
        with closing(playwright.chromium.connect_over_cdp(connect.url)) as browser:
            assert sorted(page.url for page in browser.contexts[0].pages) == expected
    eventually(lambda: server.log().count("outcome=closed") == 2, "both sessions to end")


RECONNECT = """
import {chromium} from "playwright-core";
import puppeteer from "puppeteer-core";
import {connectPlaywright, connectPuppeteer} from "./sdk/js/dist/index.js";
for (const [connect, framework] of [[connectPlaywright, chromium], [connectPuppeteer, puppeteer]]) {
  const governed = await connect(framework, {keepAliveSeconds: 60});
  await governed.page.goto(URL);
  await governed.page.type("#name", "half");
  await governed.reconnect();
  console.log(await governed.page.$eval("#name", (input) => input.value));
  await governed.close();
}"""


@pytest.mark.usefixtures("js_client")
def test_the_javascript_client_reconnects(start_server, site):
    server = start_server(policy(""))
    script = RECONNECT.replace("(URL)", f"({json.dumps(site.page('/form', FORM))})")
    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    assert (
        run("node", "--input-type=module", "-e", script, folder=REPOSITORY, environment=environment)
        == "half\nhalf\n"
    )
    eventually(lambda: server.log().count("outcome=closed") == 2, "both sessions to end")
