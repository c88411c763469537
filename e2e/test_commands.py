"""Commands that would go round the policy are refused, and a session ends with nothing left running."""

import json
import socket

import pytest

from e2e.harness import AGENT, CDPError, eventually, policy, processes

POLICY = policy("pre_conditions: [{prohibit_click_text: {values: [Delete]}}]")
INTERCEPTION = "agent_network_interception"
NOT_WEB = ["file:///", "data:text/html,x", "blob:SITE/x", "chrome://version", "view-source:SITE/hit/it"]

REFUSALS = [
    ("Target.sendMessageToTarget", {"message": "{}", "sessionId": "x"}, "wrapped_command"),
    ("Debugger.setScriptSource", {"scriptId": "1", "scriptSource": ""}, "script_modification"),
    ("Page.navigate", {"url": "javascript:hit('it')"}, "javascript_url"),
    ("Page.navigate", {"url": " JavaScript:hit('it')"}, "javascript_url"),
    ("Target.createTarget", {"url": "javascript:1"}, "javascript_url"),
    *(
        (m, {"url": url}, "navigation_url")
        for m in ("Page.navigate", "Target.createTarget")
        for url in NOT_WEB
    ),
    ("Target.exposeDevToolsProtocol", {"targetId": "FRAME"}, "ungoverned_command"),
    ("Network.replayXHR", {"requestId": "1"}, "ungoverned_command"),
    ("Page.setDocumentContent", {"frameId": "FRAME", "html": "<img src=/hit/it>"}, "ungoverned_command"),
    ("Fetch.enable", {}, INTERCEPTION),
    ("Fetch.continueRequest", {"requestId": "1"}, INTERCEPTION),
    ("Network.setRequestInterception", {"patterns": []}, INTERCEPTION),
    ("Target.createBrowserContext", {"proxyServer": "SITE"}, INTERCEPTION),
    ("Security.setIgnoreCertificateErrors", {"ignore": True}, INTERCEPTION),
    ("Security.setOverrideCertificateErrors", {"override": True}, INTERCEPTION),
    ("DOM.setFileInputFiles", {"files": ["/no/such/file.pdf"], "nodeId": 1}, "file_upload_path"),
]


@pytest.fixture
def server(start_server):
    return start_server(POLICY)


@pytest.fixture
def session(server):
    return server.session_url()


@pytest.fixture
def cdp(session, connect_cdp):
    return connect_cdp(session.ws_url)


@pytest.fixture
def tab(cdp, site):
    return cdp.open_tab(site.page("/", "<button>Save</button>"))


def filled_in(params, site, cdp, tab):
    frame = cdp.call("Page.getFrameTree", tab=tab)["frameTree"]["frame"]["id"]
    return json.loads(json.dumps(params).replace("SITE", site.url()).replace("FRAME", frame))


@pytest.mark.parametrize(
    ("method", "params", "rule"), REFUSALS, ids=[f"{m} {p.get('url', '')}" for m, p, _ in REFUSALS]
)
def test_a_refused_command_ends_the_session(site, server, session, cdp, tab, method, params, rule):
    with pytest.raises(CDPError) as refused:
        cdp.call(method, filled_in(params, site, cdp, tab), None if method.startswith("Target.") else tab)
    told = refused.value.violation
    assert (told["rule"], told["agent_id"], told["session_id"]) == (rule, AGENT, session.session_id)
    assert told.items() <= session.violation().violation.items()

    code, reason = cdp.wait_until_closed()
    short = json.loads(reason.removeprefix("STATELOCK_POLICY_VIOLATION "))
    assert (code, short["t"], short["s"], short["n"]) == (4403, "pre", session.session_id, told["sequence"])
    assert site.received("/hit/it") == []
    server.stop()
    assert server.evidence(session.session_id).record(told["sequence"])["verdict"]["rule"] == rule


@pytest.mark.parametrize(
    ("method", "params"), [row[:2] for row in REFUSALS if "/hit/it" in str(row) or "hit('" in str(row)]
)
def test_refused_commands_reach_the_site_when_ungoverned(site, start_chromium, connect_cdp, method, params):
    cdp = connect_cdp(start_chromium().ws_url)
    tab = cdp.open_tab(site.page("/", ""))
    cdp.send(method, filled_in(params, site, cdp, tab), None if method.startswith("Target.") else tab)
    site.wait_for("/hit/it")


@pytest.mark.parametrize("method", ["Nothing.atAll", "Page.notYetInvented", "input.dispatchMouseEvent"])
def test_an_unknown_method_is_declined_and_the_session_goes_on(session, cdp, tab, method):
    with pytest.raises(CDPError) as declined:
        cdp.call(method, tab=tab)
    assert declined.value.code == -32602
    assert declined.value.message.startswith("Statelock: ")
    assert cdp.evaluate("6 * 7", tab) == 42
    assert session.violation() is None


@pytest.mark.parametrize(
    ("message", "code"), [("{not json", -32700), ('{"id": "1", "method": "Browser.getVersion"}', -32600)]
)
def test_a_malformed_message_is_answered_and_the_session_goes_on(cdp, tab, message, code):
    cdp.socket.send(message)
    assert cdp.wait_for(lambda answer: "error" in answer)["error"]["code"] == code
    assert cdp.evaluate("6 * 7", tab) == 42


def test_statelocks_own_world_is_neither_shown_nor_reachable(cdp, tab):
    cdp.call("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": 20, "y": 20}, tab)
    cdp.call("Runtime.enable", tab=tab)
    shown = [
        m["params"]["context"] for m in cdp.messages if m.get("method") == "Runtime.executionContextCreated"
    ]
    assert [context["name"] for context in shown] == [""]

    entered, refusals = [], []
    for context in set(range(1, 10)) - {shown[0]["id"]}:
        try:
            entered.append(cdp.call("Runtime.evaluate", {"expression": "1", "contextId": context}, tab))
        except CDPError as error:
            if "STATELOCK_POLICY_VIOLATION" in error.message:
                refusals.append(error.violation["rule"])
                break
    assert (entered, refusals) == ([], ["statelock_internals"])


@pytest.mark.parametrize("ending", ["client closes", "client vanishes", "server stops", "server is killed"])
def test_nothing_outlives_a_session(server, cdp, tab, ending):
    started = processes.descendants(server.process.pid)
    assert len(started) > 1
    assert list(server.temporary.iterdir())
    {
        "client closes": cdp.close,
        "client vanishes": lambda: cdp.socket.socket.shutdown(socket.SHUT_RDWR),
        "server stops": server.process.terminate,
        "server is killed": server.process.kill,
    }[ending]()
    eventually(lambda: not started & processes.running().keys(), "the session's processes to end")
    eventually(lambda: not list(server.temporary.iterdir()), "the profile to be removed")


def test_a_tab_that_is_opened_at_a_url_is_guarded_before_its_first_script(site, cdp):
    # A wrapped built-in has lost its name.
    url = site.page(
        "/first", "<script>hit('first', String(document.documentElement.click).includes('click'))</script>"
    )
    for _ in range(3):
        cdp.call("Target.createTarget", {"url": url})
    eventually(lambda: len(site.received("/hit/first")) == 3, "three tabs to load")
    assert {request.body for request in site.received("/hit/first")} == {b"false"}


def test_a_context_that_has_just_gone_gives_the_error_on_which_clients_retry(cdp, site):
    tab = cdp.open_tab(site.page("/", "<iframe srcdoc=x></iframe>"))
    inner = cdp.call("Page.getFrameTree", tab=tab)["frameTree"]["childFrames"][0]["frame"]["id"]
    world = cdp.call("Page.createIsolatedWorld", {"frameId": inner, "worldName": "w"}, tab)
    # The page is busy, so the next command is on its way before the frame goes.
    removal = "for (const end = Date.now() + 300; Date.now() < end; ); frames[0].frameElement.remove()"
    cdp.send("Runtime.evaluate", {"expression": removal}, tab)
    with pytest.raises(CDPError, match="Cannot find context with specified id"):
        cdp.call("Runtime.evaluate", {"expression": "1", "contextId": world["executionContextId"]}, tab)
