"""network.jsonl says who started each request."""

import pytest

from .case import Case, click, goto, js, received
from .checks import gets_through, is_stopped, requests_to
from .pages import button, redirect, script
from .routes_code import ROUTES

EVERY_KIND = Case(
    "<img src=/image><iframe src=$OTHER/frame></iframe><form method=post action=/form><button id=send>Send</button></form>"
    + button("""fetch("/fetch", {method: "PUT"}); fetch("/hop"); navigator.sendBeacon("/beacon");
        new Worker("/worker.js"); navigator.serviceWorker.register("/service.js"); new WebSocket("$SOCKET/socket")"""),
    [
        click("#go"),
        *map(received, ["/fetch", "/landing", "/beacon", "/from-worker", "/from-service", "/socket"]),
        click("#send"),
        lambda agent: agent.page.wait_for_url("**/form"),
        goto("$SITE/moved"),
    ],
    "/next",
    more={
        "/frame": "<script>fetch('/from-frame')</script>",
        "/hop": redirect("/landing"),
        "/moved": redirect("/next"),
        "/worker.js": script("fetch('/from-worker')"),
        "/service.js": script("fetch('/from-service')"),
    },
)


def test_ungoverned(ungoverned):
    gets_through(EVERY_KIND, ungoverned(EVERY_KIND))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_every_request_that_the_site_received_has_one_line_with_its_author(session, trial, site):
    with session(EVERY_KIND) as agent:
        gets_through(EVERY_KIND, agent)
    evidence = trial.evidence()
    navigations = {"/app", "/moved", "/next"}
    assert {
        request.path: [
            (line["method"], line["initiated_by"], line["decision"])
            for line in requests_to(evidence, request.path)
        ]
        for request in site.requests
    } == {
        request.path: [
            (request.method, "agent_navigation" if request.path in navigations else "site", "allow")
        ]
        for request in site.requests
    }

    (fetched,) = requests_to(evidence, "/fetch")
    assert (fetched["page_url"], fetched["governed"]) == (site.url("/app"), True)
    assert fetched["initiator"]["initiator_frames"][0]["url"] == site.url("/app")
    (submitted,) = requests_to(evidence, "/form")
    assert (
        evidence.record(submitted["sequence"])["context"]["browser_state"]["target_element"]["id"] == "send"
    )


@pytest.mark.parametrize(
    ("route", "agent_code"),
    [
        ("fetch", "isolated"),
        ("new Image", "isolated"),
        ("location.href", "isolated"),
        ("site function handed to a timer", "guarded"),
    ],
)
def test_a_blocked_request_is_put_down_to_the_agents_code(session, trial, route):
    is_stopped(ROUTES[route], session, trial)
    (line,) = requests_to(trial.evidence(), "/pay")
    assert (line["initiated_by"], line["decision"], line["rule"]) == (
        "agent_code",
        "block",
        "agent_code_request",
    )


def test_the_agents_request_on_a_site_that_no_policy_covers_is_allowed_and_recorded(session, trial):
    case = Case("", [goto("$OTHER/search"), js("await fetch('/results')")], "/results")
    with session(case) as agent:
        gets_through(case, agent)
    (line,) = requests_to(trial.evidence(), "/results")
    assert (line["decision"], line["governed"]) == ("allow", False)
    assert line["initiated_by"] in ("agent_code", "unknown")
