"""The policy keys that loosen or tighten the guard on agent code."""

from dataclasses import replace

import pytest

from e2e.harness import policy

from . import routes_code, routes_events
from .case import Case, click, do, goto, js
from .checks import gets_through, is_stopped, passes, requests_to
from .pages import DELETE, MATCHED, PAY_FORM, RULES, SAVE

ROUTES = routes_events.ROUTES | routes_code.ROUTES
UNGUARDED = f"{RULES}allow_synthetic_events: true"
DECLINING = f"{RULES}untrusted_form_submissions: decline"


@pytest.mark.parametrize(
    "route", ["synthetic click", "synthetic drop", "form.submit", "files set by code", "fetch"]
)
def test_allow_synthetic_events_turns_the_guard_off(session, trial, route):
    passes(replace(ROUTES[route], policy=policy(UNGUARDED)), session, trial)


def test_allow_synthetic_events_yields_to_another_policy_for_the_page(session, trial):
    is_stopped(
        replace(ROUTES["synthetic click"], policy=policy(UNGUARDED, "target_url_contains: $SITE/app")),
        session,
        trial,
    )


def test_allow_synthetic_events_leaves_real_clicks_governed(session, trial):
    is_stopped(
        Case(DELETE, [click("#del")], "/hit/delete", "prohibit_click_text", policy(UNGUARDED)), session, trial
    )


def test_allow_synthetic_events_leaves_request_rules_in_force(session, trial):
    denying = policy(
        UNGUARDED,
        "allow_synthetic_events: true\npre_conditions: [{trigger: {request: {method: POST}}, deny: {}}]",
    )
    is_stopped(replace(ROUTES["fetch"], policy=denying, rules="deny"), session, trial)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("call", ["submit", "requestSubmit"])
def test_a_declined_submission_fails_and_the_session_goes_on(session, trial, site, call):
    steps = [js(f"form.{call}()"), goto("$SITE/app"), do("fill", "#note", "real"), click("#pay")]
    case = Case(MATCHED + PAY_FORM, steps, "/pay", policy=policy(DECLINING))
    with session(case) as agent:
        gets_through(case, agent)
    evidence = trial.evidence()
    assert [request.form for request in site.received("/pay")] == [{"note": "real"}]
    rules = [line["rule"] for line in requests_to(evidence, "/pay")] + [
        record["verdict"]["rule"] for record in evidence.records()
    ]
    assert "untrusted_form_submission" in rules


def test_declining_needs_every_policy_for_the_page(session, trial):
    is_stopped(
        replace(ROUTES["form.submit"], policy=policy(DECLINING, "target_url_contains: $SITE/app")),
        session,
        trial,
    )


def test_a_logo_on_the_blank_page_only_fails_to_load(session):
    steps = [
        goto("about:blank"),
        js("document.body.innerHTML = '<img src=$SITE/logo>'"),
        goto("$SITE/app"),
        click("#save"),
    ]
    case = Case(SAVE, steps, "/hit/save", policy=policy("id: everywhere"))
    with session(case) as agent:
        gets_through(case, agent)
