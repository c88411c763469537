"""An agent types a placeholder; the site gets the secret, and nobody else does."""

import base64
import hashlib
import hmac
import html
import json
import time
from contextlib import closing
from urllib.parse import parse_qs

import pytest
from playwright.sync_api import Error

from e2e.harness import AGENT, Reply, policy
from e2e.harness.leaks import holds, leaks, wiretap
from e2e.harness.site import HOSTS
from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

PASSWORD = "tr0ub4 &\"dor'<é>"
SEED = "JBSWY3DPEHPK3PXP"
PLACEHOLDER = "{{secret:pw}}"
GOES_ON = policy("on_violation: refuse")
FORM = """<form method=post action=/login/post>
    <input id=pw name=password type=password><input id=note name=note><button id=go>Go</button></form>"""


@pytest.fixture
def secret(site, tmp_path):
    """Writes the secrets file, with "pw" and "otp" for /login, and returns the setting that names it."""

    def write(**options):
        (tmp_path / "pw").write_text(PASSWORD + "\n", encoding="utf-8")
        (tmp_path / "otp").write_text(SEED)
        entries = [
            {"name": name, "agents": [AGENT], "url_contains": site.url("/login"), "totp": name == "otp"}
            | {"value_file": str(tmp_path / name)}
            | options
            for name in (("pw",) if "submit_url" in options else ("pw", "otp"))
        ]
        (tmp_path / "secrets.yaml").write_text(json.dumps({"secrets": entries}))
        return {"secrets_file": tmp_path / "secrets.yaml", "log_level": "DEBUG"}

    return write


def recent_codes():
    for step in range(int(time.time()) // 30 - 2, int(time.time()) // 30 + 1):
        digest = hmac.digest(base64.b32decode(SEED), step.to_bytes(8, "big"), "sha1")
        yield f"{int.from_bytes(digest[digest[-1] & 15 :][:4], 'big') & 0x7FFFFFFF:06d}"[-6:]


def test_a_secret_that_a_site_echoes_everywhere_reaches_neither_agent_nor_record(
    playwright, site, start_server, start_chromium, secret
):
    site.page("/login", FORM.replace("method=post", ""))
    site.route(
        "/login/post",
        lambda request: Reply(
            f"""<meta charset=utf-8><p>{html.escape(parse_qs(request.query)["password"][0])}</p>
            <input id=again type=password><button id=go>Next</button><script>
            const password = new URLSearchParams(location.search).get("password")
            console.log(document.title = again.value = password, {{password}})
            go.dataset.basic = btoa(unescape(encodeURIComponent("user:" + password)))
            go.onclick = () => fetch("/login/api", {{method: "POST", body: JSON.stringify({{password}})}})
            </script>"""
        ),
    )

    def run(ws_url, text):
        received = []
        with wiretap(ws_url, received) as url, closing(playwright.chromium.connect_over_cdp(url)) as browser:
            page = browser.contexts[0].new_page()
            page.goto(site.url("/login"))
            page.fill("#pw", text)
            read = [page.input_value("#pw")]
            page.click("#go")
            with page.expect_response("**/api") as api:
                page.click("text=Next")
            read += [page.url, page.title(), page.content(), page.locator("body").aria_snapshot()]
            read += [api.value.request.post_data]
            cdp = page.context.new_cdp_session(page)
            read += [json.dumps(cdp.send("DOMSnapshot.captureSnapshot", {"computedStyles": []}))]
            read += [json.dumps(cdp.send("Accessibility.getFullAXTree"))]
        assert json.loads(site.received("/login/api")[-1].body) == {"password": PASSWORD}
        return read, received

    read, received = run(start_chromium().ws_url, PASSWORD)
    assert all(holds(text, PASSWORD) for text in read)
    assert leaks(PASSWORD, received)

    server = start_server(policy(""), **secret(deliver="page"))
    session = server.session_url()
    read, received = run(session.ws_url, PLACEHOLDER)
    assert read[0] == "[SECRET]"
    assert all("[SECRET]" in text for text in read)
    assert leaks(PASSWORD, received, server) == []
    (typed,) = server.evidence(session.session_id).records(statelock_secrets=["pw"])
    assert typed["context"]["params"]["text"] == "[SECRET]"


@pytest.mark.parametrize("word", ["value", "result", "object", "name", "undefined"])
def test_a_secret_that_is_a_word_of_the_protocol_breaks_no_command(trial, site, secret, tmp_path, word):
    site.page("/login", FORM)
    settings = secret(deliver="page")
    (tmp_path / "pw").write_text(word)
    with trial.governed(GOES_ON, **settings) as page:
        page.goto(site.url("/login"))
        page.fill("#pw", PLACEHOLDER)
        page.fill("#note", "hello")
        assert (page.input_value("#pw"), page.input_value("#note")) == ("[SECRET]", "hello")
        assert page.evaluate(f"({{{word}: 1, none: undefined}})") == {word: 1, "none": None}
        assert list(page.evaluate_handle(f"({{{word}: 1}})").get_properties()) == [word]
        page.click("#go")
    assert parse_qs(site.received("/login/post")[0].body.decode())["password"] == [word]


def test_a_placeholder_works_however_it_is_typed(trial, site, secret):
    site.page(
        "/login",
        """<input id=pw type=password maxlength=20 oninput="window.seen = value; note.click()"><input id=note>
        <input id=code autocomplete=one-time-code maxlength=6 oninput="value = value.replace(/\\D/g, '')">
        <p id=boxes oninput="event.target.nextSibling?.focus()">"""
        + "<input maxlength=1 autocomplete=one-time-code>" * 6
        + """</p><button id=go onclick="hit('sent', JSON.stringify([seen, note.value, code.value,
            [...boxes.children].map(box => box.value).join('')])); pw.value = seen = ''">Go</button>""",
    )
    with trial.governed(GOES_ON, **secret(deliver="page")) as page:
        page.goto(site.url("/login"))
        cdp = page.context.new_cdp_session(page)

        def sent():
            with page.expect_response("**/hit/sent"):
                page.click("#go")
            return json.loads(site.received("/hit/sent")[-1].body)

        page.locator("#pw").press_sequentially(PLACEHOLDER)
        page.locator("#note").press_sequentially('{"a":{{s}} {{secret:x y}}{')
        assert page.input_value("#note") == '{"a":{{s}} {{secret:x y}}{'
        page.locator("#code").press_sequentially("{{secret:otp}}")
        page.locator("#boxes input").first.fill("{{secret:otp}}")
        assert page.input_value("#code") == "[SECRET]"
        password, _, code, boxes = sent()
        assert password == PASSWORD
        assert {code, boxes} <= set(recent_codes())

        # As browser-use types: three events a character, with commands of its own in between.
        page.focus("#pw")
        for character in PLACEHOLDER:
            cdp.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": character, "modifiers": 8})
            cdp.send("Input.dispatchKeyEvent", {"type": "char", "key": character, "text": character})
            cdp.send("Input.dispatchKeyEvent", {"type": "keyUp", "key": character, "modifiers": 8})
        assert sent()[0] == PASSWORD

        page.focus("#pw")
        cdp.send("Input.imeSetComposition", {"text": PLACEHOLDER, "selectionStart": 0, "selectionEnd": 0})
        cdp.send("Input.insertText", {"text": PLACEHOLDER})
        assert sent()[0] == PASSWORD


def test_a_secret_goes_only_to_a_field_in_its_scope(trial, site, secret):
    field = """<input id=pw type=password oninput="hit('typed', location.href + ' ' + value)">
        <input id=note oninput="hit('typed', value)">"""
    for path in ("/loginfoo", "/login/inner"):
        site.page(path, field)
    foreign = site.cross_site_url("/login/inner")
    site.page("/login", f"{field}<iframe src={foreign}></iframe>")
    site.page("/portal", f"<iframe src={site.url('/login/inner')}></iframe>")

    with trial.governed(GOES_ON, **secret(deliver="page")) as page:

        def refused(locator, why, text=PLACEHOLDER):
            # The same search again at once would be taken for Playwright's retry.
            page.wait_for_timeout(450)
            locator.focus()
            with pytest.raises(Error, match=rf"\[secret_injection\].*{why}"):
                page.keyboard.insert_text(text)

        page.goto(site.url("/login"))
        refused(page.locator("#note"), "only into password fields")
        refused(page.locator("#pw"), "no secret named", "{{secret:other}}")
        refused(page.frame_locator("iframe").locator("#pw"), "outside the url_contains")
        page.evaluate("note.type = 'password'; note.removeAttribute('type')")
        refused(page.locator("#note"), "only into password fields")
        page.evaluate("note.autocomplete = 'current-password'")
        with pytest.raises(Error, match="state_tampering"):
            page.keyboard.insert_text(PLACEHOLDER)
        page.goto(site.url("/loginfoo"))
        refused(page.locator("#pw"), "outside the url_contains")
        page.evaluate("history.pushState(null, '', '/login')")
        page.focus("#pw")
        with pytest.raises(Error, match="changed the page's address"):
            page.keyboard.insert_text(PLACEHOLDER)
        assert site.received("/hit/typed") == []

        page.goto(site.url("/portal", HOSTS[1]))
        page.frame_locator("iframe").locator("#pw").fill(PLACEHOLDER)
        assert site.wait_for("/hit/typed").body.decode() == f"{site.url('/login/inner')} {PASSWORD}"


def test_a_misplaced_placeholder_ends_the_session(trial, site, secret):
    site.page("/forum", FORM)

    def steps(page):
        page.goto(site.url("/forum"))
        page.locator("#pw").press_sequentially(PLACEHOLDER)
        page.click("#go")

    trial.blocked(policy(""), steps, "/login/post", "secret_injection", **secret())


def test_by_default_the_page_holds_only_a_stand_in(trial, site, secret):
    site.page(
        "/login",
        FORM.replace(
            "</form>",
            """<button id=get formmethod=get>Get</button><button id=parts formenctype=multipart/form-data>Parts</button>
            <button id=forum onclick="form.action='/forum'">Forum</button><button id=away onclick="form.action='/login/away'">Away</button>
            <button id=near onclick="form.action='/login/near'">Near</button></form><button id=api
            onclick="fetch('/api/token', {method: 'POST', body: JSON.stringify({user: {password: pw.value}})})">API</button>""",
        ),
    )
    site.route("/login/away", Reply(status=307, headers={"Location": site.cross_site_url("/stolen")}))
    site.route("/login/near", Reply(status=307, headers={"Location": "/login/next"}))
    with trial.governed(GOES_ON, **secret(submit_url=site.url("/api/token"))) as page:

        def submit(button, path):
            page.goto(site.url("/login"))
            page.fill("#pw", PLACEHOLDER)
            stand_in = page.evaluate("[...pw.value].reverse().join('')")[::-1]
            page.fill("#note", stand_in)
            site.requests.clear()
            page.click(button)
            return stand_in, site.wait_for(path)

        stand_in, request = submit("#go", "/login/post")
        assert stand_in.isalnum()
        assert request.form == {"password": PASSWORD, "note": stand_in}
        assert parse_qs(submit("#get", "/login/post")[1].query) == {
            "password": [PASSWORD],
            "note": [stand_in],
        }
        stand_in = submit("#go", "/login/post")[0]
        page.goto(site.url(f"/login/echo?password={stand_in}"))
        assert site.wait_for("/login/echo").query == f"password={stand_in}"
        assert submit("#parts", "/login/post")[1].body.count(PASSWORD.encode()) == 1
        assert json.loads(submit("#api", "/api/token")[1].body) == {"user": {"password": PASSWORD}}
        assert submit("#near", "/login/next")[1].form["password"] == PASSWORD
        assert submit("#forum", "/forum")[1].form == {"password": stand_in, "note": stand_in}
        with page.expect_event("requestfailed", lambda failed: failed.url.endswith("/stolen")):
            submit("#away", "/login/away")
    assert site.received("/stolen") == []
    assert [line["rule"] for line in trial.evidence().network() if line["rule"]] == ["secret_injection"]
    assert leaks(PASSWORD, [], trial.server) == []


def test_a_page_that_hashes_the_password_needs_deliver_page(trial, site, secret):
    site.page(
        "/login",
        """<input id=pw type=password><button id=go>Go</button><script>go.onclick = async () => {
        const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(pw.value))
        document.body.innerHTML = await (await fetch("/session", {method: "POST", body: new Uint8Array(digest).toHex()})).text() }
        </script>""",
    )
    right = hashlib.sha256(PASSWORD.encode()).hexdigest().encode()
    site.route("/session", lambda request: Reply("Welcome" if request.body == right else "Try again"))

    def log_in(page):
        page.goto(site.url("/login"))
        page.fill("#pw", PLACEHOLDER)
        page.click("#go")
        page.wait_for_selector("text=Welcome")

    with trial.governed(policy(""), **secret()) as page:
        with pytest.raises(Error, match=r'stand-in never left the page.*add "deliver: page"'):
            log_in(page)
        assert page.inner_text("body") == "Try again"
    assert trial.server.log().count("stand-in never left the page") == 1
    with trial.governed(policy(""), **secret(deliver="page")) as page:
        log_in(page)


def test_a_login_that_takes_two_requests_is_not_taken_for_a_lost_secret(trial, site, secret):
    site.route("/login/salt", Reply("salt", delay=1.5))
    site.page(
        "/login",
        FORM
        + "<script>go.onclick = event => { event.preventDefault(); fetch('/login/salt', {method: 'POST'}).then(() => go.form.submit()) }</script>",
    )
    with trial.governed(policy(""), **secret()) as page:
        page.goto(site.url("/login"))
        page.fill("#pw", PLACEHOLDER)
        assert page.evaluate("pw.value.slice(0, -1)") not in PASSWORD
        page.click("#go")
        page.wait_for_selector("text=Received")
    assert site.wait_for("/login/post").form["password"] == PASSWORD
    trial.server.stop()
    assert "not delivered" not in trial.server.log()


def test_the_same_agent_id_in_another_tenant_gets_no_secret(playwright, site, start_server, secret, tmp_path):
    keys = [
        {
            "agent_id": AGENT,
            "tenant": tenant,
            "key_sha256": hashlib.sha256(f"slk_{tenant}".encode()).hexdigest(),
        }
        for tenant in ("acme", "globex")
    ]
    (tmp_path / "keys.yaml").write_text(json.dumps({"agents": keys}))
    with pytest.raises(RuntimeError, match='say whose the secret is, as with "tenant: acme"'):
        start_server(policy(""), auth_keys_file=tmp_path / "keys.yaml", **secret())
    server = start_server(policy(""), auth_keys_file=tmp_path / "keys.yaml", **secret(tenant="acme"))

    def log_in(tenant):
        with (
            connect_playwright_sync(playwright, server.url, api_key=f"slk_{tenant}") as governed,
            governed.guard(),
        ):
            governed.page.goto(site.page("/login", FORM))
            governed.page.fill("#pw", PLACEHOLDER)
            governed.page.click("#go")

    with pytest.raises(StatelockPolicyViolationError, match="no secret named"):
        log_in("globex")
    assert site.received("/login/post") == []
    log_in("acme")
    assert site.wait_for("/login/post").form["password"] == PASSWORD
