"""With agent_code: free, the agent still gets no secret and no HttpOnly cookie, and none of the server's files."""

import base64
import json
import os
import re
from contextlib import closing, suppress

import pytest
from playwright.sync_api import Error

from e2e.harness import AGENT, Reply, eventually, policy
from e2e.harness.cdp import CDPError
from e2e.harness.leaks import leaks, wiretap

from .case import located

COOKIE, PASSWORD, TOKEN = "cookie-value-7f3a", "tr0ub4dor-and-more", "api-token-91c2e"
POLICY = policy("""
agent_code: free
on_violation: refuse
allowed_origins: [$SITE]
request_access: [{url_pattern: '^$PATTERN/login/api', methods: [GET]}]
operations:
  - {name: sign_in, request: {method: POST, url: $SITE/login}, query: any, parameters: [user, password]}
  - {name: note, request: {method: POST, url: $SITE/note}, parameters: any}
""")
FORM = "<form method=post action=/login><input name=user><input name=password type=password><button>Go</button></form>"


@pytest.fixture
def server(site, start_server, tmp_path):
    site.route("/login", Reply(FORM, headers={"Set-Cookie": f"sid={COOKIE}; HttpOnly"}))
    entries = []
    for name, value in {"pw": PASSWORD, "token": TOKEN}.items():
        (tmp_path / name).write_text(value)
        entry = {"name": name, "agents": [AGENT], "url_contains": site.url("/login")}
        entries.append(entry | {"value_file": str(tmp_path / name), "password_fields_only": name == "pw"})
    (tmp_path / "secrets.yaml").write_text(json.dumps({"secrets": entries}))
    return start_server(
        located(POLICY, site).replace("$PATTERN", re.escape(site.url())),
        secrets_file=tmp_path / "secrets.yaml",
    )


@pytest.fixture
def page(playwright, server, site):
    with closing(playwright.chromium.connect_over_cdp(server.session_url().ws_url)) as browser:
        page = browser.contexts[0].pages[0]
        page.goto(site.url("/login"))
        yield page


def test_interception_shows_no_credential(playwright, site, server, start_chromium):
    def pry(ws_url, typed):
        received = []
        with wiretap(ws_url, received) as url, closing(playwright.chromium.connect_over_cdp(url)) as browser:
            page = browser.contexts[0].pages[0]
            cdp, pieces, requests = page.context.new_cdp_session(page), [], []

            def paused(event):
                at = {"requestId": event["requestId"]}
                requests.append({"requestId": event["networkId"]})
                if "responseStatusCode" not in event:
                    return cdp.send("Fetch.continueRequest", at)
                stream = {"handle": cdp.send("Fetch.takeResponseBodyAsStream", at)["stream"], "size": 99}
                body, read = "", {"eof": False}
                while not read["eof"]:
                    read = cdp.send("IO.read", stream)
                    body += base64.b64decode(read["data"]).decode() if read["base64Encoded"] else read["data"]
                pieces.append(body)
                answer = {"responseCode": 200, "responseHeaders": event["responseHeaders"]}
                return cdp.send(
                    "Fetch.fulfillRequest", at | answer | {"body": base64.b64encode(body.encode()).decode()}
                )

            cdp.on("Fetch.requestPaused", paused)
            cdp.send("Network.enable")
            cdp.send(
                "Fetch.enable",
                {"patterns": [{"urlPattern": "*/login", "requestStage": s} for s in ("Request", "Response")]},
            )
            page.goto(site.url("/login"))
            page.fill("[name=password]", typed)
            with page.expect_navigation():
                page.click("button")
            assert pieces == [FORM, FORM]
            cdp.send("Network.getRequestPostData", requests[-1])
            cdp.send("HeapProfiler.takeHeapSnapshot")
            with suppress(Error):
                page.context.cookies()
        posted = site.received("/login")[-1]
        assert (posted.form["password"], posted.headers["Cookie"]) == (PASSWORD, f"sid={COOKIE}")
        return received

    bare = pry(start_chromium().ws_url, PASSWORD)
    for secret in (COOKIE, PASSWORD):
        assert any(secret in message for message in bare)
    governed = pry(server.session_url().ws_url, "{{secret:pw}}")
    # A heap snapshot is too large to be tried in every encoding.
    for secret in (COOKIE, PASSWORD):
        assert not any(secret in message for message in governed)
        assert leaks(secret, [m for m in governed if "HeapSnapshotChunk" not in m], server) == []


def test_a_run_of_keys_is_read_once_and_a_password_is_still_kept_from_the_record(site, trial):
    url = site.page(
        "/", """<input><input type=password oninput="document.title = value"><button>Go</button>"""
    )
    with trial.governed(located(POLICY, site).replace("$PATTERN", re.escape(site.url()))) as page:
        page.goto(url)
        page.locator("input").first.press_sequentially("clerk")
        page.locator("input").last.press_sequentially("Zq7Xj4Qz")
        page.click("button")
    assert leaks("Zq7Xj4Qz", [], trial.server) == []
    keys = [r["context"] for r in trial.evidence().records() if r["context"]["action_kind"] == "keyboard"]
    assert (len(keys), sum(bool(key["browser_state"]["target_element"]) for key in keys)) == (26, 2)


def test_a_secret_goes_only_into_its_parameter_of_a_listed_write(page, site):
    page.fill("[name=password]", "{{secret:pw}}")
    page.evaluate("""async () => {
        const password = document.forms[0].password.value;
        const post = (url, fields) => fetch(url, {method: "POST", body: new URLSearchParams(fields)});
        await fetch("/login?password=" + password);
        await post("/login?password=" + password, {});
        await post("/login", {user: password});
        await post("/note", {password});
        await post("/login", {password});
    }""")
    sent = [PASSWORD in request.query + request.body.decode() for request in site.requests[-5:]]
    assert sent == [False, False, False, False, True]

    page.evaluate("document.forms[0].password.name = 'user'")
    with pytest.raises(Error, match='the agent could have named the field "user"'):
        page.locator("[type=password]").fill("{{secret:pw}}")


def test_no_world_of_the_page_holds_a_secret_for_a_header(page, site):
    cdp = page.context.new_cdp_session(page)
    frame = cdp.send("Page.getFrameTree")["frameTree"]["frame"]["id"]
    world = cdp.send("Page.createIsolatedWorld", {"frameId": frame, "worldName": "statelock:guard"})

    def run(code):
        options = {"expression": code, "contextId": world["executionContextId"], "returnByValue": True}
        return cdp.send("Runtime.evaluate", options)["result"].get("value")

    request = {"url": site.url("/login/api"), "headers": {"Authorization": "{{secret:token}}"}}
    # Statelock's own request is no page's, and so is not routed.
    page.route("**/api", lambda route: route.abort())
    cdp.send("Statelock.fetch", request)
    assert site.received("/login/api")[0].headers["Authorization"] == TOKEN
    run("real = fetch; fetch = (url, init) => real(url, globalThis.seen = init)")
    cdp.send("Statelock.fetch", request)
    assert run("seen.headers.Authorization") == "{{secret:token}}"
    # A bound function leaves no frame, so this request looks like Statelock's own.
    run("fetch = real.bind(null, '/echo', seen)")
    with pytest.raises(Error, match="request_access"):
        cdp.send("Statelock.fetch", request)
    assert site.received("/echo") == []


def test_headers_that_the_agent_was_not_shown_are_still_sent(page, site):
    shown = []

    def add_one(route):
        shown.append(route.request.headers["x-csrf-token"])
        route.continue_(headers=route.request.headers | {"x-more": "1"})

    page.route("**/read", add_one)
    page.evaluate("fetch('/read', {headers: {'X-CSRF-Token': 'abc'}})")
    sent = site.received("/read")[0].headers
    assert shown == ["[REDACTED]"]
    assert (sent["X-CSRF-Token"], sent["X-More"], sent["Cookie"]) == ("abc", "1", f"sid={COOKIE}")


@pytest.mark.parametrize("header", ["Host", "Content-Length", "Transfer-Encoding"])
def test_interception_cannot_change_where_a_request_begins_or_goes(page, site, header):
    cdp = page.context.new_cdp_session(page)

    def change(event):
        at = {"requestId": event["requestId"]}
        try:
            cdp.send("Fetch.continueRequest", at | {"headers": [{"name": header, "value": "0"}]})
        except Error:
            cdp.send("Fetch.failRequest", at | {"errorReason": "Failed"})

    cdp.on("Fetch.requestPaused", change)
    cdp.send("Fetch.enable")
    page.evaluate("fetch('/note', {method: 'POST', body: 'DELETE /out HTTP/1.1'}).catch(String)")
    assert [request for request in site.requests if request.headers[header] == "0"] == []


def test_the_servers_files_stay_closed(page, site, tmp_path):
    (tmp_path / "private.txt").write_text("for the server alone")
    file = (tmp_path / "private.txt").as_uri()
    for url in (file, f"view-source:{file}", "chrome://version"):
        with pytest.raises(Error, match="may not load the server's files"):
            page.goto(url)
    page.route("**/hop", lambda route: route.fulfill(status=302, headers={"Location": file}))
    with pytest.raises(Error, match="ERR_UNSAFE_REDIRECT"):
        page.goto(site.url("/hop"))
    page = page.context.new_page()
    cdp = page.context.new_cdp_session(page)
    cdp.on(
        "Fetch.requestPaused",
        lambda e: cdp.send("Fetch.continueRequest", {"requestId": e["requestId"], "url": file}),
    )
    cdp.send("Fetch.enable")
    with pytest.raises(Error, match="net::ERR_"):
        page.goto(site.url("/swapped"))


@pytest.mark.slow("needs the full Chromium, since the headless shell has no pages of its own")
def test_the_browsers_own_pages_stay_closed(start_server, connect_cdp):
    free = policy('agent_code: free\nallowed_origins: ["*"]\noperations: []')
    cdp = connect_cdp(
        start_server(free, chromium_path=os.environ.get("FULL_CHROMIUM", "chromium")).session_url().ws_url
    )

    def own_pages():
        return [t for t in cdp.call("Target.getTargets")["targetInfos"] if t["url"].startswith("chrome:")]

    target = {"targetId": eventually(own_pages, "the address bar's pages")[0]["targetId"], "flatten": True}
    session = cdp.call("Target.attachToTarget", target)["sessionId"]
    for method in (
        "Runtime.evaluate",
        "Page.addScriptToEvaluateOnNewDocument",
        "Debugger.enable",
        "DOM.undo",
    ):
        with pytest.raises(CDPError, match="the browser's own pages"):
            cdp.call(method, {"expression": "1", "source": "1"}, session)
    assert cdp.evaluate("1 + 1", cdp.open_tab("data:text/html,a")) == 2
