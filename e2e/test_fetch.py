"""Requests that Statelock makes for the agent, under request_access."""

import asyncio
import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.async_api import async_playwright

from e2e.harness import AGENT, Reply, policy
from e2e.harness.leaks import leaks
from statelock import client
from statelock.client import StatelockPolicyViolationError, StatelockRequestError, statelock_fetch_sync

TOKEN = "tok_9f2+/="
BEARER = {"X-Token": "Bearer {{secret:api}}"}


def pattern(url):
    return "'^" + re.escape(url) + "'"


def redirect(to, status=302):
    return Reply(status=status, headers={"Location": to})


@pytest.fixture
def installed():
    client.install_sync()
    yield
    client.uninstall_sync()


@pytest.fixture
def home(site):
    return site.route("/", Reply("Home", headers={"Set-Cookie": "sid=cookie-value; HttpOnly"}))


@pytest.fixture
def secrets_file(site, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    secret = {"name": "api", "agents": [AGENT], "url_contains": site.url("/api/private")}
    secret |= {"value_file": str(tmp_path / "token"), "password_fields_only": False, "parameter": "X-Token"}
    (tmp_path / "secrets.yaml").write_text(json.dumps({"secrets": [secret]}))
    return tmp_path / "secrets.yaml"


def test_requests_go_with_the_browsers_cookies_and_only_where_allowed(
    trial, site, home, secrets_file, installed
):
    rules = policy(f"""
        request_access:
          - {{url_pattern: {pattern(site.url("/api/strict"))}, max_response_bytes: 10}}
          - {{url_pattern: {pattern(site.url("/api/"))}, methods: [GET, POST], follow_redirects: true}}
          - {{url_pattern: {pattern(site.cross_site_url("/open"))}}}
        """)
    site.route("/api/list", Reply('{"n": 1}', headers={"X-Csrf-Token": "csrf", "X-Page": "2"}))
    site.route("/api/private/echo", lambda request: Reply(json.dumps([request.headers["X-Token"]])))
    site.route("/api/slow", Reply(delay=2))
    site.route("/api/strict/large", Reply("x" * 11))
    for path, to in {
        "/api/moved": "/api/list",
        "/api/astray": "/admin",
        "/api/strict/moved": "/api/unseen",
        "/api/twice": "/api/strict/moved",
        "/api/private/astray": "/api/unseen",
    }.items():
        site.route(path, redirect(to))
    cors = {"Origin": site.url(), "Credentials": "true", "Headers": "x-page"}
    site.route("/open", Reply("open", headers={f"Access-Control-Allow-{k}": v for k, v in cors.items()}))

    with trial.ungoverned() as page:
        page.goto(home)
        assert page.request.get(site.url("/api/astray")).url == site.url("/admin")
    site.requests.clear()

    with trial.governed(rules, secrets_file=secrets_file) as page:
        page.goto(home)
        api = page.request
        response = api.get(site.url("/api/list"), params={"q": "a b"})
        assert (response.ok, response.json(), response.headers["x-page"]) == (True, {"n": 1}, "2")
        assert response.headers["x-csrf-token"] == "[REDACTED]"
        sent = site.received("/api/list")[0]
        assert (sent.headers["Cookie"], sent.query) == ("sid=cookie-value", "q=a%20b")

        page.context.request.post("/api/json", data={"a": "é"})
        assert json.loads(site.received("/api/json")[0].body) == {"a": "é"}
        api.fetch("/api/form", method="post", form={"a": "b&c"})
        assert site.received("/api/form")[0].form == {"a": "b&c"}
        assert api.get("/api/moved").url == site.url("/api/list")
        assert api.get(site.cross_site_url("/open"), headers={"X-Page": "1"}).text() == "open"
        assert api.get("/api/private/echo", headers=BEARER).json() == ["Bearer [SECRET]"]
        assert site.received("/api/private/echo")[0].headers["X-Token"] == f"Bearer {TOKEN}"

        for path, options, why in [
            ("/admin", {}, "no request_access entry"),
            (site.url("/api/../admin"), {}, "segment"),
            ("/api/unseen", {"method": "DELETE"}, "allows only GET, POST"),
            ("/api/unseen", {"method": "POST", "headers": {"X-HTTP-Method-Override": "DELETE"}}, "override"),
            ("/api/astray", {}, "/admin because no request_access entry"),
            ("/api/strict/moved", {}, "follow_redirects"),
            ("/api/twice", {}, "follow_redirects"),
            ("/api/private/astray", {"headers": BEARER}, "outside the url_contains"),
            ("/api/strict/large", {}, "max_response_bytes"),
            ("/api/slow", {"timeout": 100}, "longer than 100 ms"),
        ]:
            with pytest.raises(StatelockRequestError, match=why):
                statelock_fetch_sync(page, path, **options)
        assert api.get("/api/list").ok
    assert site.received("/admin") == site.received("/api/unseen") == []

    evidence = trial.evidence()
    record = evidence.records(url=site.url("/api/list?q=a%20b"))[0]
    assert record["post_verdict"]["evidence"]["response_sha256"] == hashlib.sha256(b'{"n": 1}').hexdigest()
    assert evidence.records(url=site.url("/admin"))[0]["verdict"]["rule"] == "request_access"
    assert {line["initiated_by"] for line in evidence.network() if line["url"] != home} == {
        "statelock_request"
    }
    assert leaks(TOKEN, [], trial.server) == []


def test_the_policys_other_rules_apply(trial, site, home, secrets_file):
    rules = policy(f"""
        on_violation: refuse
        request_access: [{{url_pattern: {pattern(site.url("/api/"))}, methods: [POST], follow_redirects: true}}]
        pre_conditions:
          - restrict_uploads: {{content_types: [application/pdf]}}
          - trigger: {{request: {{method: POST, url_contains: /api/pay}}}}
            limit: {{sum: request.form.amount, max: 100, per: session}}
        """)
    site.route("/api/old", redirect("/api/pay", 307))
    with trial.governed(rules, secrets_file=secrets_file) as page:
        page.goto(home)

        def pay(amount, content=b"%PDF-1.4\n\xff", path="/api/pay", **options):
            fields = {
                "amount": amount,
                "advice": {"name": "a.pdf", "mimeType": "application/pdf", "buffer": content},
            }
            try:
                return statelock_fetch_sync(page, path, method="POST", multipart=fields, **options).status
            except StatelockRequestError as declined:
                return declined.rule

        assert [pay(60), pay(60), pay(60, path="/api/old")] == [200, "limit", "limit"]
        assert [pay(1, b"#!/bin/sh\n"), pay(1, headers=BEARER)] == ["restrict_uploads", "secret_injection"]
    (paid,) = site.received("/api/pay")
    assert b'filename="a.pdf"\r\nContent-Type: application/pdf\r\n\r\n%PDF-1.4\n\xff\r\n' in paid.body


def test_requests_run_side_by_side_up_to_the_limit(start_server, site, home, secrets_file):
    rules = policy(f"request_access: [{{url_pattern: {pattern(site.url('/api/'))}}}]")
    server = start_server(rules, max_concurrent_requests=2, secrets_file=secrets_file)
    let_go = threading.Event()
    site.route("/api/held", lambda _: Reply(str(let_go.wait(20))))

    async def agent():
        async with (
            async_playwright() as playwright,
            await client.connect_playwright(playwright, server.url, api_key=server.key) as governed,
        ):
            page = governed.page
            await page.goto(home)
            requests = [asyncio.ensure_future(page.request.get("/api/held")) for _ in range(3)]
            (declined,), running = await asyncio.wait(requests, return_when=asyncio.FIRST_COMPLETED)
            assert declined.exception().rule == "request_concurrency"
            assert await page.inner_text("body") == "Home"
            let_go.set()
            assert [await (await request).text() for request in running] == ["True", "True"]
            with pytest.raises(StatelockPolicyViolationError, match="secret_injection"):
                await client.statelock_fetch(page, "/api/public", headers=BEARER)

    client.install()
    try:
        # The sync API of other tests may own this thread's event loop.
        with ThreadPoolExecutor() as threads:
            threads.submit(asyncio.run, agent()).result()
    finally:
        client.uninstall()
    assert len(site.received("/api/held")) == 2
    assert site.received("/api/public") == []
