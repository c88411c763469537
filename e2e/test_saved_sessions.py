"""A login outlives its session, and the agent never holds it."""

import json
import os
import re
import subprocess

import pytest

from e2e.harness import REPOSITORY, Reply, eventually, policy
from e2e.harness.leaks import leaks
from statelock.client import (
    StatelockClientError,
    connect_playwright_sync,
    create_session_url,
    delete_saved_session,
    list_saved_sessions,
)

# With ?write, it stores values of many types. It then shows what its origin's storage holds.
STORAGE = """<body><script type=module>
const done = request => new Promise(resolve => request.onsuccess = () => resolve(request.result))
const opening = indexedDB.open("app", 3)
opening.onupgradeneeded = () => {
    opening.result.createObjectStore("users", {keyPath: "id", autoIncrement: true}).createIndex("name", "name")
    opening.result.createObjectStore("keys")
}
const database = await done(opening)
const store = name => database.transaction(name, "readwrite").objectStore(name)
if (location.search) {
    localStorage.token = location.host + "\\ud800"
    await done(store("users").put({name: "ann", at: new Date(5), roles: new Map([["pay", new Set([1n])]]),
        bytes: new Uint16Array([7, 300]), file: new File(["hi"], "a.txt"), none: undefined}))
    const key = extractable => crypto.subtle.generateKey({name: "HMAC", hash: "SHA-256"}, extractable, ["sign"])
    const [open, closed] = [await key(true), await key(false)]
    await done(store("keys").put(closed, "closed"))
    await done(store("keys").put(open, ["open", 1]))
}
const user = await done(store("users").index("name").get("ann"))
const key = await done(store("keys").get(["open", 1]))
const signed = key && new Uint8Array(await crypto.subtle.sign("HMAC", key, new Uint8Array(1))).join()
document.body.innerHTML += `<p>${JSON.stringify([localStorage.token, signed, user && [user.id, user.at.getTime(),
    user.roles.get("pay").has(1n), user.bytes[1], user.file.name, await user.file.text(), "none" in user]])}</p>`
navigator.serviceWorker.register("/worker.js")
</script>"""


def test_cookies_and_the_storage_of_every_origin_come_back(playwright, start_server, site, tmp_path):
    site.route("/login", Reply("In", headers={"Set-Cookie": "sid=cookie-value; HttpOnly"}))
    site.route(
        "/worker.js",
        Reply("onfetch = event => event.respondWith(fetch(event.request))", content_type="text/javascript"),
    )
    site.page("/storage", STORAGE)
    site.page(
        "/framed",
        f"<iframe></iframe><script>frames[0].location = '{site.cross_site_url('/storage')}' + location.search</script>",
    )
    server = start_server(policy(""), saved_sessions_key_file=tmp_path / "key")

    def connect(**options):
        return connect_playwright_sync(
            playwright, server.url, api_key=server.key, saved_session="bank", **options
        )

    def visit(page, query=""):
        shown = []
        for url in (site.url("/storage"), site.url("/storage", "127.0.0.2"), site.url("/framed")):
            page.goto(url + query)
            scope = page.frame_locator("iframe") if "framed" in url else page
            shown.append(json.loads(scope.locator("p").inner_text()))
        return shown

    with connect(save_session=True) as first:
        first.page.goto(site.url("/login"))
        written = visit(first.page, "?write")
        first.browser.new_browser_cdp_session().send(
            "Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        )
    assert [user for _, _, user in written] == [[1, 5, True, 300, "a.txt", "hi", True]] * 3

    with connect() as second:
        assert [page.url for page in second.browser.contexts[0].pages] == ["about:blank"]
        assert visit(second.page) == written
        second.page.goto(site.url("/account"))
    assert site.received("/account")[0].headers["Cookie"] == "sid=cookie-value"
    assert [request.path for request in site.requests if "statelock" in request.path] == []
    assert list_saved_sessions(server.url, api_key=server.key) == ["bank"]
    assert "left out IndexedDB records" in server.log()
    assert leaks("cookie-value", [], server) == []


@pytest.mark.parametrize("closed", [False, True], ids=["left open", "closed first"])
def test_a_login_in_a_context_that_the_agent_creates_is_saved_and_restored(
    playwright, start_server, connect_cdp, site, tmp_path, closed
):
    site.route(
        "/login",
        Reply("<script>localStorage.token = 'kept'</script>", headers={"Set-Cookie": "sid=1; HttpOnly"}),
    )
    server = start_server(policy(""), saved_sessions_key_file=tmp_path / "key")
    options = {"api_key": server.key, "saved_session": "bank", "save_session": True}

    with connect_playwright_sync(playwright, server.url, **options) as first:
        page = first.browser.new_page()
        page.goto(site.url("/login"))
        first.browser.new_page().goto(site.url("/untouched"))
        if closed:
            page.close()

    for _ in range(2):
        with connect_playwright_sync(playwright, server.url, **options) as later:
            context = later.browser.new_context()
            assert context.pages == []
            for page in (context.new_page(), later.page):
                page.goto(site.url("/account"))
                assert page.evaluate("localStorage.token") == "kept"
    assert [request.headers["Cookie"] for request in site.received("/account")] == ["sid=1"] * 4

    cdp = connect_cdp(create_session_url(server.url, **options).ws_url)
    cdp.call("Target.setDiscoverTargets", {"discover": True})
    cdp.call("Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True})
    made = cdp.call("Target.createBrowserContext")
    cdp.call("Target.disposeBrowserContext", made)
    assert [m for m in cdp.messages if "method" in m and made["browserContextId"] in json.dumps(m)] == []


def test_only_a_clean_end_saves_and_a_wrong_key_costs_nothing(start_server, connect_cdp, site, tmp_path):
    site.route("/as", lambda request: Reply("In", headers={"Set-Cookie": f"sid={request.query}"}))
    settings = {"saved_sessions_key_file": tmp_path / "key", "saved_sessions_dir": tmp_path / "saved"}
    server = start_server(policy(""), violation_close_delay=0, **settings)

    def session_url(at=server):
        return create_session_url(at.url, api_key=at.key, saved_session="bank", save_session=True)

    def log_in(name):
        cdp = connect_cdp(session_url().ws_url)
        cdp.open_tab(site.url(f"/as?{name}"))
        return cdp

    log_in("kept").call("Browser.close")
    eventually(lambda: "saved the session" in server.log(), "the save")
    blocked = log_in("blocked")
    blocked.send("Target.createTarget", {"url": "javascript:1"})
    assert blocked.wait_until_closed()[0] == 4403

    other = start_server(policy(""), **settings | {"saved_sessions_key_file": tmp_path / "other"})
    with pytest.raises(StatelockClientError, match="cannot be decrypted"):
        session_url(other)

    last = log_in("deleted")
    assert [request.headers["Cookie"] for request in site.received("/as")] == [None] + ["sid=kept"] * 2
    assert [delete_saved_session("bank", server.url, api_key=server.key) for _ in range(2)] == [True, False]
    last.close()
    eventually(lambda: "was deleted while" in server.log(), "the last session to end")
    assert list_saved_sessions(server.url, api_key=server.key) == []


PEER_AGENT = """
import asyncio, sys
from playwright.async_api import async_playwright
from statelock import client

async def main(site):
    client.install()
    async with async_playwright() as p:
        async with await client.connect_playwright(p, saved_session="bank", save_session=True) as governed:
            await governed.page.goto(site + "/login")
    print(client.list_saved_sessions())
    async with async_playwright() as p:
        governed = await client.connect_playwright(p, saved_session="bank")
        page = governed.page
        await page.goto(site + "/home")
        print(await (await page.request.get(site + "/api/me")).json())
        print((await client.statelock_fetch(page, site + "/api/notes", method="POST", data={"a": 1})).status)
        try:
            await client.statelock_fetch(page, site + "/admin")
        except client.StatelockRequestError:
            print("declined")
        print(client.delete_saved_session("bank"))
    # This one leaves without closing its browser.
    async with async_playwright() as p:
        governed = await client.connect_playwright(p, saved_session="left", save_session=True)
        await governed.page.goto(site + "/login")
    print(client.list_saved_sessions())

asyncio.run(main(sys.argv[1]))
"""


@pytest.mark.slow("needs the statelock-ai package")
def test_the_statelock_ai_client_fetches_and_saves_sessions(start_server, site, tmp_path):
    site.route("/login", Reply("In", headers={"Set-Cookie": "sid=1; HttpOnly"}))
    site.route("/api/me", lambda request: Reply(json.dumps([request.headers["Cookie"]])))
    rules = policy(
        f"request_access: [{{url_pattern: '^{re.escape(site.url('/api/'))}', methods: [GET, POST]}}]"
    )
    server = start_server(rules, saved_sessions_key_file=tmp_path / "key")
    environment = os.environ | {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    # -I keeps this repository's client, which has the same name, off its path.
    command = [REPOSITORY / ".tools/peer/bin/python", "-I", "-c", PEER_AGENT, site.url()]
    printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
    assert printed.splitlines() == ["['bank']", "['sid=1']", "200", "declined", "True", "['left']"]
    assert json.loads(site.received("/api/notes")[0].body) == {"a": 1}
    assert site.received("/admin") == []
