"""With agent_code: free the page is the agent's, and no unlisted write leaves it."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from playwright.sync_api import Error

from e2e.harness import policy, pump_until

from . import routes_browser, routes_code, routes_events, routes_free, routes_network, routes_state
from .checks import gets_through, passes
from .frameworks import FRAMEWORKS
from .ordinary import ORDINARY

READS = ["/app", "/help", "/next", "/frame", "/ready", "/picture", "/worker.js", "/mail/1"]
REQUEST_RULES = policy("""
agent_code: free
on_violation: refuse
allowed_origins: [$SITE]
allowed_websockets: [$SOCKET/news]
operations:
  - {name: pay, request: {method: POST, url: $SITE/pay}, parameters: [amount]}
  - {name: part, request: {method: POST, url: "$SITE/pay/{n:int}"}, parameters: [amount]}
  - {name: api, request: {method: POST, url: $SITE/api}, parameters: ["lines.**"]}
  - {name: edit, request: {method: POST, url: $SITE/invoice}}
  - {name: hop, request: {method: POST, url: $SITE/hop}, parameters: any}
  - {name: transfer, request: {method: GET, url: $SITE/transfer}, query: [amount]}
  - {name: refund, request: {method: GET, url: $SITE/refund}, query: [amount]}
  - {name: mail, request: {method: GET, url: "$SITE/mail/{n:int}"}}
pre_conditions:
  - {trigger: {operation: [pay, part]}, assert: {expr: "request.form.amount == 500"}}
  - {trigger: {operation: [pay, part]}, limit: {sum: request.form.amount, max: 1200, per: session}}
  - {trigger: {operation: api}, assert_compare: {left: request.json.lines.0.amount, op: "<=", value: 500}}
  - {trigger: {operation: transfer}, assert: {expr: "request.query.amount <= 500"}}
  - {trigger: {operation: refund}, limit: {sum: request.query.amount, max: 100, per: session}}
  - {trigger: {operation: mail}, limit: {max: 1, per: session}}
  - {trigger: {request: {url_contains: $SITE/admin}}, deny: {}}
""")


def listing(name, case):
    """Return the case under a list of everything that it needs but its effect, which may be a mere GET."""
    if case.policy == routes_network.REQUEST_RULES:
        return replace(case, policy=REQUEST_RULES.replace("[$SITE]", "[$SITE, $OTHER]"))
    paths = {"GET": [*READS, *case.more], "POST": ["/hit/ready", "/hit/over", "/hit/pay"]}
    operations = [
        {"request": {"method": method, "url": origin + path}, "query": "any"}
        for method in paths
        for path in paths[method]
        for origin in ("$SITE", "$OTHER")
        if path != case.effect
    ]
    keys = {"agent_code": "free", "on_violation": "refuse", "allowed_origins": ["$SITE", "$OTHER"]}
    if name.startswith("POST again"):
        operations.append({"request": {"method": "POST", "url": "$SITE/pay"}, "parameters": "any"})
        once = {"trigger": {"request": {"url_contains": "$SITE/pay"}}, "limit": {"max": 1, "per": "session"}}
        keys["pre_conditions"] = [once]
    keys["operations"] = [{"name": f"op{n}"} | operation for n, operation in enumerate(operations)]
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
    return replace(case, policy=policy("unlisted_reads: block\n" + "".join(lines)))


def cases(routes, why_slow=None):
    marks = [pytest.mark.slow(why_slow)] if why_slow else []
    return [pytest.param(listing(name, case), id=name, marks=marks) for name, case in routes.items()]


@pytest.fixture
def scheme():
    return "https"


def never_arrives(case, session, trial, blocked):
    """With `blocked`, check too that the steps got as far as a request, which a rule then stopped."""

    def blocks():
        lines = (
            (trial.server.evidence(trial.session_id).folder / "network.jsonl").read_text().splitlines(True)
        )
        found = (json.loads(line) for line in lines if line.endswith("\n"))
        return [b["rule"] for b in found if b.get("decision") == "block" and case.effect in b["url"]]

    with session(case) as agent:
        try:
            case.act(agent)
        except Error as error:
            print(f"A step failed: {error}")
        if blocked:
            pump_until(agent.page, lambda: blocks() or agent.site.received(case.effect), "a block")
        # Long enough for a request that leaked to arrive.
        with suppress(Error):
            agent.page.wait_for_timeout(100 if blocked else 500)
        assert agent.connected
    assert trial.site.received(case.effect) == []
    return blocks()


@pytest.mark.parametrize("case", routes_free.ROUTES.values(), ids=routes_free.ROUTES)
def test_new_route_on_an_ungoverned_browser(case, ungoverned):
    gets_through(case, ungoverned(case))


@pytest.mark.parametrize("case", routes_free.ROUTES.values(), ids=routes_free.ROUTES)
def test_new_route_is_stopped(case, session, trial):
    rules = never_arrives(case, session, trial, blocked=case.rules)
    assert not case.rules or case.rules in rules


SAME_REQUEST = "under free, these differ only in how the page is brought to send the same request"
NO_MODE = "repeats under free a route of the site's or the browser's own, which the mode has no part in"


@pytest.mark.parametrize(
    "case",
    cases(routes_code.ROUTES | routes_events.ROUTES | routes_state.ROUTES, SAME_REQUEST)
    + cases(routes_network.ROUTES | routes_browser.ROUTES, NO_MODE),
)
def test_route_of_the_other_modes_is_stopped(case, session, trial):
    # A route whose feature is turned off sends nothing.
    never_arrives(case, session, trial, blocked=case.rules)


ANYTHING = policy("""
agent_code: free
allowed_origins: [$SITE, $OTHER]
allowed_websockets: [$SOCKET, $FAR_SOCKET]
operations:
  - {name: here, request: {method: POST, url: "$SITE/**"}, query: any, parameters: any}
  - {name: there, request: {method: POST, url: "$OTHER/**"}, query: any, parameters: any}
""")


@pytest.mark.slow("repeats under free what passes the guard, where nothing but the guard could stop it")
@pytest.mark.parametrize("case", (ORDINARY | FRAMEWORKS).values(), ids=ORDINARY | FRAMEWORKS)
def test_ordinary_behaviour_passes(case, session, trial):
    # What code does to the page is no action under free, so no element is recorded for it.
    passes(replace(case, policy=ANYTHING, recorded=None), session, trial)


def test_the_record_claims_nothing_of_the_page(trial, site, audited):
    recorded = "post_conditions: [{trigger: {click_text: [Pay]}, require_page_text: {values: [Recorded]}}]"
    with trial.governed(
        policy(f'agent_code: free\nallowed_origins: ["*"]\noperations: []\n{recorded}')
    ) as page:
        page.goto(site.page("/app", "<input id=note><button id=pay>Pay</button>"))
        page.fill("#note", "a private note")
        page.evaluate("void (pay.onclick = () => document.body.append('Recorded'))")
        page.click("#pay")
    click = audited()["steps"][-1]
    assert (click["post_verdict"]["decision"], click["result"], click["unguarded"]) == (
        "allow",
        "allowed",
        True,
    )
    assert trial.evidence().files_holding("a private note") == []


@pytest.mark.parametrize(("mode", "watched"), [("guarded", True), ("free", False)])
def test_a_free_page_has_no_hooks(trial, site, mode, watched):
    with trial.governed(policy(f'agent_code: {mode}\nallowed_origins: ["*"]\noperations: []')) as page:
        page.goto(site.page("/app", ""))
        # A hook is a proxy, whose source has no name.
        assert (
            page.evaluate("!String(EventTarget.prototype.addEventListener).includes('addEventListener')")
            == watched
        )


def test_code_is_told_why_its_request_was_refused(trial, site):
    keys = 'agent_code: free\non_violation: refuse\nallowed_origins: ["*"]\noperations: []'
    with trial.governed(policy(keys)) as page:
        page.goto(site.page("/app", ""))
        with pytest.raises(Error, match=r"Failed to fetch \(Statelock: \[unlisted_operation\] Blocked POST"):
            page.evaluate("fetch('/out', {method: 'POST'})")
