"""The policy keys that loosen or tighten the guard on agent code."""

from dataclasses import replace

import pytest

from e2e.harness import policy

from . import routes_code, routes_events
from .case import Case, click, do, goto, in_frame, in_new_documents, js
from .checks import gets_through, is_stopped, passes, requests_to
from .frameworks import FRAMEWORKS
from .ordinary import ORDINARY
from .pages import DELETE, MATCHED, PAY_FORM, RULES, SAVE, button

ROUTES = routes_events.ROUTES | routes_code.ROUTES
UNGUARDED = f"{RULES}allow_synthetic_events: true"
DECLINING = f"{RULES}untrusted_form_submissions: decline"
ISOLATED = policy(f"{RULES}agent_code: isolated")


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


@pytest.mark.parametrize(
    "name",
    [
        "form sent by Enter",
        "confirm dialog",
        "site's popup",
        "login redirect chain",
        "reading the page",
        "screenshot that hides the caret",
        "reload, back and forward",
        "select_option",
        "element.click",
        "element.click in a cross-site frame",
        "React form by Playwright",
        "Vue form by Playwright",
        "Quill, typed and formatted",
    ],
)
def test_playwright_works_when_isolated(session, trial, name):
    passes(replace((ORDINARY | FRAMEWORKS)[name], policy=ISOLATED), session, trial)


@pytest.mark.parametrize(
    "route", ["inserted inline handler", "inserted srcdoc", "handler on a detached element"]
)
def test_isolated_code_cannot_enter_the_sites_world_by_markup(session, trial, route):
    is_stopped(replace(ROUTES[route], policy=ISOLATED), session, trial)


@pytest.mark.parametrize("route", ["inserted script", "javascript URL"])
def test_a_script_that_isolated_code_gives_the_page_does_not_run(session, trial, route):
    is_stopped(replace(ROUTES[route], policy=ISOLATED, rules=None, ends=False), session, trial)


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


SITE_CODE = "<script>var amount = 5; function secret() {}</script>" + button("hit('pay', amount)")
LOOK = "[typeof amount, typeof secret, typeof go.onclick == 'function', go.textContent]"


def by_raw_evaluate(agent, code):
    return agent.cdp.send("Runtime.evaluate", {"expression": code, "returnByValue": True})["result"]["value"]


def by_resolved_node(agent, code):
    root = agent.cdp.send("DOM.getDocument")["root"]["nodeId"]
    document = agent.cdp.send("DOM.resolveNode", {"nodeId": root})["object"]["objectId"]
    call = {"objectId": document, "functionDeclaration": f"() => ({code})", "returnByValue": True}
    return agent.cdp.send("Runtime.callFunctionOn", call)["result"]["value"]


def by_new_document(agent, code):
    in_new_documents(f"addEventListener('load', () => document.title = JSON.stringify({code}))")(agent)
    return agent.page.evaluate("JSON.parse(document.title)")


ENTRANCES = {
    "page.evaluate": lambda agent, code: agent.page.evaluate(code),
    "locator.evaluate": lambda agent, code: agent.page.locator("#go").evaluate(f"() => ({code})"),
    "Runtime.evaluate": by_raw_evaluate,
    "DOM.resolveNode": by_resolved_node,
    "a script for new documents": by_new_document,
}


@pytest.mark.parametrize("entrance", ENTRANCES)
class TestTheSitesWorld:
    case = Case(SITE_CODE, [click("#go")], "/hit/pay", policy=ISOLATED)

    def look_and_write(self, agent, entrance):
        seen = ENTRANCES[entrance](agent, f"[{LOOK}, window.amount = 900][0]")
        gets_through(self.case, agent)
        return seen, agent.site.wait_for("/hit/pay").body

    def test_ungoverned(self, ungoverned, entrance):
        assert self.look_and_write(ungoverned(self.case), entrance) == (
            ["number", "function", True, "Go"],
            b"900",
        )

    def test_out_of_reach_when_isolated(self, session, entrance):
        with session(self.case) as agent:
            assert self.look_and_write(agent, entrance) == (["undefined", "undefined", False, "Go"], b"5")


def test_isolation_holds_in_a_frame_of_a_site_that_no_policy_covers(session):
    seen = []
    steps = [
        in_frame("iframe", lambda frame: seen.append(frame.page.evaluate("typeof amount")), click("#save"))
    ]
    case = Case(
        "<iframe src=$OTHER/frame></iframe>",
        steps,
        "/hit/save",
        policy=ISOLATED,
        more={"/frame": SITE_CODE + SAVE},
    )
    with session(case) as agent:
        gets_through(case, agent)
    assert seen == ["undefined"]
