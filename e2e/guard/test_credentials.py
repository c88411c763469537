"""The agent is handed no cookie or credential header that its policy does not give it."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply

from .case import Case, click, goto
from .checks import gets_through
from .pages import button, governed

SECRETS = ["session-secret", "csrf-secret", "bearer-secret", "key-secret"]
SIGNED_IN = Case(
    # The tokens are in pieces, since the agent may read the page's source.
    button("""await fetch("/login"); await fetch("/csrf");
        await fetch("/api", {headers: {Authorization: "Bearer bearer-" + "secret", "X-Api-Key": "key-" + "secret"}});
        await hit("seen", document.cookie == "csrftoken=csrf-" + "secret"); go.textContent = "Done" """),
    [click("#go"), lambda agent: agent.page.wait_for_selector("text=Done")],
    "/hit/seen",
    body="true",
    more={
        "/login": Reply(headers={"Set-Cookie": "session=session-secret; HttpOnly"}),
        "/csrf": Reply(headers={"Set-Cookie": "csrftoken=csrf-secret"}),
    },
)
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


def granting(access):
    return replace(SIGNED_IN, policy=governed(f"cookie_access: {access}"))


def secrets_in_events(agent):
    events = []
    for name in (
        "requestWillBeSent",
        "requestWillBeSentExtraInfo",
        "responseReceived",
        "responseReceivedExtraInfo",
    ):
        # Playwright takes no built-in method as a listener.
        agent.cdp.on(f"Network.{name}", lambda event: events.append(event))  # noqa: PLW0108
    agent.cdp.send("Network.enable")
    with agent.page.expect_request("**/api") as request:
        gets_through(SIGNED_IN, agent)
    assert "/api" in json.dumps(events)
    told = json.dumps([events, request.value.all_headers()])
    return [secret for secret in SECRETS if secret in told]


def cookie_names(agent):
    return sorted(cookie["name"] for cookie in agent.page.context.cookies())


def test_ungoverned(ungoverned):
    agent = ungoverned(SIGNED_IN)
    assert secrets_in_events(agent) == SECRETS
    assert cookie_names(agent) == ["csrftoken", "session"]
    assert agent.page.evaluate("document.cookie") == "csrftoken=csrf-secret"


@both_schemes
def test_network_events_hold_no_credential_while_the_site_gets_them_all(session, trial, site):
    with session(SIGNED_IN) as agent:
        assert secrets_in_events(agent) == []
    assert all(secret in str(site.wait_for("/api").headers) for secret in SECRETS)
    evidence = trial.evidence()
    assert [path for secret in SECRETS for path in evidence.files_holding(secret)] == []


@both_schemes
def test_reading_cookies_is_declined_and_the_session_goes_on(session, trial, site):
    with session(SIGNED_IN) as agent:
        gets_through(SIGNED_IN, agent)
        for read in (
            agent.page.context.cookies,
            agent.page.context.storage_state,
            lambda: agent.cdp.send("Network.getCookies"),
            lambda: agent.cdp.send("Network.getAllCookies"),
            lambda: agent.page.request.get(site.url("/outside")),
        ):
            with pytest.raises(Error, match="Statelock: "):
                read()
        goto("$SITE/next")(agent)
    assert site.received("/outside") == []
    assert "session-secret" in site.wait_for("/next").headers["Cookie"]
    assert "cookie_export" in [record["verdict"]["rule"] for record in trial.evidence().records()]


@pytest.mark.parametrize(
    ("access", "names"),
    [
        ("{names: [csrftoken]}", ["csrftoken"]),
        ("{names: [CSRFTOKEN]}", []),
        ("{domains: [127.0.0.1]}", ["csrftoken", "session"]),
        ("{domains: [localhost]}", []),
        ("{all: true}", ["csrftoken", "session"]),
    ],
)
def test_cookie_access_gives_only_what_it_lists(session, trial, access, names):
    with session(granting(access)) as agent:
        gets_through(SIGNED_IN, agent)
        assert cookie_names(agent) == names
        assert agent.page.evaluate("document.cookie") == ("csrftoken=csrf-secret" if names else "")
    evidence = trial.evidence()
    assert evidence.files_holding("csrftoken")
    assert evidence.files_holding("csrf-secret") == []


@pytest.mark.parametrize(
    "read",
    [
        "document.cookie",
        "Object.getOwnPropertyDescriptor(Document.prototype, 'cookie').get.call(document)",
        "document.body.appendChild(document.createElement('iframe')).contentDocument.cookie",
        "cookieStore.getAll().then(JSON.stringify)",
    ],
)
class TestCookiesReadByScript:
    def result(self, agent, read):
        gets_through(SIGNED_IN, agent)
        return agent.page.evaluate(f"async () => {{ try {{ return await {read} }} catch {{ return '' }} }}")

    def test_ungoverned(self, ungoverned, read):
        assert "csrf-secret" in self.result(ungoverned(SIGNED_IN), read)

    def test_withheld(self, session, read):
        with session(SIGNED_IN) as agent:
            assert "csrf-secret" not in self.result(agent, read)
