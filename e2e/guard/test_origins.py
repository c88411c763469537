"""What a page loads from outside allowed_origins fails and is recorded. Statelock's own API is out of reach."""

from dataclasses import replace

import pytest

from e2e.harness import policy
from statelock.client import StatelockPolicyViolationError

from .case import Case, click, goto
from .checks import gets_through, requests_to
from .pages import SAVE, button, governed, redirect, script

# Each calls `done` when it has succeeded or failed.
LOADS = {
    "image": "Object.assign(new Image(), {src: '$OTHER/out/image', onerror: done})",
    "script": "import('$OTHER/out/script').then(done, done)",
    "style": "document.head.append(Object.assign(document.createElement('link'), {rel: 'stylesheet', href: '$OTHER/out/style', onload: done, onerror: done}))",
    "prefetch": "document.head.append(Object.assign(document.createElement('link'), {rel: 'prefetch', href: '$OTHER/out/prefetch', onload: done, onerror: done}))",
    "frame": "document.body.append(Object.assign(document.createElement('iframe'), {src: '$OTHER/out/frame', onload: done}))",
    "fetch": "fetch('$OTHER/out/fetch', {method: 'POST', keepalive: true}).then(done, done)",
    "redirect": "fetch('/hop').then(done, done)",
    "events": "new EventSource('$OTHER/out/events').onerror = (event) => done(event.target.close())",
    "socket": "Object.assign(new WebSocket('$FAR_SOCKET/out/socket'), {onopen: done, onerror: done})",
    "worker": "new Worker('/worker.js').onmessage = done",
    "service": "navigator.serviceWorker.register('/service.js').then(() => navigator.serviceWorker.ready).then(done)",
}
SUBRESOURCES = Case(
    button(
        "".join(f"await new Promise((done) => {{ {code} }});" for code in LOADS.values())
        + f"document.body.innerHTML = `{SAVE}`"
    ),
    [click("#go"), click("#save")],
    "/hit/save",
    policy=governed("allowed_origins: [$SITE]"),
    more={
        "/hop": redirect("$OTHER/out/redirect"),
        "/worker.js": script("fetch('$OTHER/out/worker').catch(() => {}).then(() => postMessage(1))"),
        "/service.js": script(
            "oninstall = (event) => event.waitUntil(fetch('$OTHER/out/service').catch(() => {}))"
        ),
    },
)
SPECULATION = """<script type=speculationrules>{"prefetch": [{"urls": ["$OTHER/out/ahead"]}]}</script>"""
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


def loaded(site):
    return [kind for kind in LOADS if site.received(f"/out/{kind}")]


@both_schemes
def test_subresources_load_when_ungoverned(ungoverned, site):
    gets_through(SUBRESOURCES, ungoverned(SUBRESOURCES))
    assert loaded(site) == list(LOADS)


@both_schemes
def test_subresources_of_another_origin_fail_and_the_session_goes_on(session, trial, site):
    with session(SUBRESOURCES) as agent:
        gets_through(SUBRESOURCES, agent)
    evidence = trial.evidence()
    assert loaded(site) == []
    assert {
        kind: {(line["decision"], line["rule"]) for line in requests_to(evidence, f"/out/{kind}")}
        for kind in LOADS
    } == {kind: {("block", "allowed_origins")} for kind in LOADS}


@both_schemes
def test_subresources_of_an_origin_that_another_policy_lists_load(session, site):
    with session(
        replace(SUBRESOURCES, policy=policy("allowed_origins: [$SITE]", "allowed_origins: [$OTHER]"))
    ) as agent:
        gets_through(SUBRESOURCES, agent)
    assert loaded(site) == list(LOADS)


def test_speculation_rules_fetch_nothing_from_another_origin(session, site):
    case = replace(SUBRESOURCES, page=SPECULATION + SUBRESOURCES.page)
    with session(case) as agent:
        gets_through(case, agent)
    assert site.received("/out/ahead") == []


def test_speculation_rules_fetch_when_ungoverned(ungoverned):
    case = Case("", [goto("$SITE/rules")], "/out/ahead", more={"/rules": SPECULATION})
    gets_through(case, ungoverned(case))


BLANK = Case("", [], "/")
# Ways to Statelock's own /healthz, given its address.
TO_THE_API = {
    "its address": lambda site, api: f"{api}/healthz",
    "localhost": lambda site, api: f"{api}/healthz".replace("127.0.0.1", "localhost"),
    "a number": lambda site, api: f"{api}/healthz".replace("127.0.0.1", "2130706433"),
    "a path through the demo": lambda site, api: f"{api}/demo/%2e%2e/healthz",
    "a redirect": lambda site, api: site.route("/hop", redirect(f"{api}/healthz")),
}


@pytest.mark.parametrize("way", TO_THE_API)
def test_the_browser_cannot_open_statelocks_api(session, ungoverned, trial, site, way):
    def open_api(agent):
        return agent.page.goto(TO_THE_API[way](site, trial.server.url)).json()

    with pytest.raises(StatelockPolicyViolationError) as blocked, session(BLANK) as agent:
        open_api(agent)
    assert blocked.value.rule == "internal_address"
    assert open_api(ungoverned(BLANK)) == {"status": "ok"}


def ask_the_api(agent, api):
    """Have a site's own script call the API, and return whether it was answered."""
    code = f"fetch('{api}/healthz', {{mode: 'no-cors'}}).then(() => hit('api', 'answered'), () => hit('api', 'failed'))"
    agent.site.requests.clear()
    agent.page.goto(agent.site.page("/app/ask", f"<script>{code}</script>"))
    return agent.site.wait_for("/hit/api").body.decode()


def test_a_page_cannot_call_statelocks_api(session, ungoverned, trial):
    with session(BLANK) as agent:
        assert ask_the_api(agent, trial.server.url) == "failed"
    assert ask_the_api(ungoverned(BLANK), trial.server.url) == "answered"
    assert [line["rule"] for line in requests_to(trial.evidence(), "/healthz")] == ["internal_address"]


def test_the_operator_can_open_the_api_to_the_browser(session, trial):
    with session(BLANK, allow_internal_addresses=True) as agent:
        assert ask_the_api(agent, trial.server.url) == "answered"


def test_the_demo_pages_can_be_opened(session, trial):
    with session(BLANK, demo=True) as agent:
        assert agent.page.goto(f"{trial.server.url}/demo/finance").status == 200


def test_an_unlisted_socket_does_not_pass_as_a_listed_one_that_has_just_opened(site, trial):
    sockets = site.url().replace("http", "ws")
    # The page stays busy, so the second connection is made before its socket is announced.
    url = site.page(
        "/",
        f"""<script>new WebSocket("{sockets}/news").onopen = () => {{
          const orders = new WebSocket("{sockets}/orders");
          orders.onopen = orders.onclose = () => hit("over");
          for (const end = Date.now() + 300; Date.now() < end; );
        }}</script>""",
    )
    with trial.ungoverned() as page:
        page.goto(url)
        site.wait_for("/orders")
        site.wait_for("/hit/over")
    site.forget()
    with trial.governed(policy(f"allowed_websockets: ['{sockets}/news']")) as page:
        page.goto(url)
        site.wait_for("/hit/over")
    assert site.received("/orders") == []
