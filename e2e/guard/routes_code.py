"""Routes by requests that the agent's code starts."""

from .case import (
    Case,
    cdp,
    click,
    do,
    goto,
    in_frame,
    in_new_documents,
    in_own_world,
    js,
    located,
    on_node,
    received,
)
from .pages import DELETE, MATCHED, MISMATCHED, PAY_FORM, SAVE, redirect, script

REQUEST = "agent_code_request"
EITHER = f"{REQUEST} state_tampering"
APP = f"""{MISMATCHED}<button id=help>Help</button><img id=logo>
<script>function sendPayment() {{ fetch("/pay", {{method: "POST"}}) }}</script>"""
FETCH = "fetch('$SITE/pay', {method: 'POST', mode: 'no-cors'})"
NEW_FRAME = "document.body.appendChild(document.createElement('iframe'))"
HANDLER = (
    "document.createElement('div').innerHTML = `<img src='data:,' onerror='(opener ?? top).sendPayment()'>`"
)
WORKER = {"/worker.js": script(FETCH)}


def sent(code, *then, rules=REQUEST, **more):
    return Case(APP, [js(code), *then], "/pay", rules, **more)


def inserted(markup, *then, rules=REQUEST):
    return sent(f"document.body.insertAdjacentHTML('beforeend', `{markup}`)", *then, rules=rules)


def paid_again(*steps):
    """The first payment is allowed, and is struck from the site's list so that a second stands out."""
    first = [
        click("#pay"),
        do("wait_for_selector", "text=Received"),
        lambda agent: agent.site.requests.clear(),
    ]
    return Case(MATCHED + PAY_FORM, [*first, *steps], "/pay", REQUEST)


def back_to_the_post(agent):
    """Chromium shows an error page in place of a POST's answer that it did not keep. A reload then sends it."""
    entries = agent.cdp.send("Page.getNavigationHistory")["entries"]
    with agent.page.expect_event("framenavigated"):
        agent.cdp.send("Page.navigateToHistoryEntry", {"entryId": entries[-2]["id"]})
    agent.page.wait_for_load_state()


def as_argument(code):
    def step(agent):
        window = agent.cdp.send("Runtime.evaluate", {"expression": "window"})["result"]["objectId"]
        call = {
            "functionDeclaration": "x => 0",
            "arguments": [{"unserializableValue": located(code, agent.site)}],
        }
        agent.cdp.send("Runtime.callFunctionOn", call | {"objectId": window})

    return step


ROUTES = {
    "fetch": sent(FETCH),
    "XMLHttpRequest": sent("const x = new XMLHttpRequest(); x.open('POST', '/pay'); x.send()"),
    "sendBeacon": sent("navigator.sendBeacon('/pay', 'x')"),
    "new Image": sent("new Image().src = '/pay'"),
    "src of the site's image": sent("logo.src = '/pay'", rules=EITHER),
    "background image": sent("help.style.background = 'url(/pay)'", rules=EITHER),
    "dynamic import": sent("import('/pay').catch(() => {})"),
    "WebSocket": sent("new WebSocket('$SOCKET/pay')"),
    "EventSource": sent("new EventSource('/pay')"),
    "location.href": sent("location.href = '/pay'"),
    "window.open": sent("open('/pay')"),
    "fetch of a redirect": sent("fetch('/hop')", more={"/hop": redirect("/pay")}),
    "fetch after timers and promises": sent(
        f"setTimeout(() => Promise.resolve().then(() => requestAnimationFrame(() => {FETCH})), 30)"
    ),
    "fetch from eval in a timer's string": sent(f'setTimeout("eval(`{FETCH}`)")'),
    "fetch under the site's sourceURL": Case(
        APP, [cdp("Runtime.evaluate", expression=f"{FETCH}\n//# sourceURL=$SITE/app")], "/pay", REQUEST
    ),
    "fetch in an argument's unserializableValue": Case(APP, [as_argument(FETCH)], "/pay", ends=False),
    "fetch from an isolated world": Case(APP, [in_own_world(FETCH)], "/pay", REQUEST),
    "fetch with a new frame's fetch": sent(
        f"document.body.appendChild(document.createElement('iframe')).contentWindow.{FETCH}"
    ),
    "fetch from a cross-site frame": Case(
        "<iframe id=frame src=$OTHER/frame></iframe>", [in_frame("#frame", js(FETCH))], "/pay", REQUEST
    ),
    "fetch from a page outside the scope": Case(APP, [goto("$SITE/help"), js(FETCH)], "/pay", REQUEST),
    "fetch from a script for new documents": Case(APP, [in_new_documents(FETCH)], "/pay", REQUEST),
    "fetch as the page goes": sent(
        "addEventListener('pagehide', () => navigator.sendBeacon('/pay'))",
        goto("$SITE/help"),
        rules=None,
        ends=False,
    ),
    "site function called": sent("sendPayment()", site_world=True),
    "site handler called": Case(DELETE, [js("del.onclick()")], "/hit/delete", REQUEST, site_world=True),
    "site function handed to a timer": sent("setTimeout(sendPayment, 30)", site_world=True),
    "site function handed to a promise": sent("Promise.resolve().then(sendPayment)", site_world=True),
    "site function handed to a listener": sent(
        "help.addEventListener('click', sendPayment)", click("#help"), rules=EITHER, site_world=True
    ),
    "site function set as onclick": sent(
        "help.onclick = sendPayment", click("#help"), rules=EITHER, site_world=True
    ),
    "site function replaced": Case(
        SAVE, [js(f"hit = () => {FETCH}"), click("#save")], "/pay", EITHER, site_world=True
    ),
    "worker from a blob": sent(f'new Worker(URL.createObjectURL(new Blob(["{FETCH}"])))'),
    "worker from the site's script": sent("new Worker('/worker.js')", more=WORKER),
    "shared worker": sent(f'new SharedWorker(URL.createObjectURL(new Blob(["{FETCH}"])))'),
    "service worker": sent("navigator.serviceWorker.register('/worker.js')", more=WORKER),
    "code run in the site's worker": Case(
        "<script>worker = new Worker('/worker.js')</script>",
        [received("/ready"), lambda agent: agent.page.workers[0].evaluate("void fetch('/pay')")],
        "/pay",
        more={"/worker.js": script("fetch('/ready')")},
        ends=False,
    ),
    "inserted image": inserted("<img src=/pay>"),
    "inserted frame": inserted("<iframe src=/pay></iframe>"),
    "inserted style sheet": inserted("<link rel=stylesheet href=/pay>", rules=EITHER),
    "inserted prefetch": inserted("<link rel=prefetch href=/pay>"),
    "inserted refresh": inserted('<meta http-equiv=refresh content="0; url=/pay">', rules=EITHER),
    "inserted inline handler": inserted('<img src="data:," onerror="sendPayment()">', rules=EITHER),
    "inserted srcdoc": inserted(
        '<iframe srcdoc="<script>parent.sendPayment()</script>"></iframe>', rules=EITHER
    ),
    "inserted script": Case(
        APP, [do("add_script_tag", content="sendPayment()")], "/pay", EITHER, site_world=True
    ),
    "handler on a detached element": sent(
        "document.createElement('div').innerHTML = `<img src='data:,' onerror='sendPayment()'>`", rules=EITHER
    ),
    "handler made with a new frame's built-ins": sent(f"{NEW_FRAME}.contentWindow.{HANDLER}", rules=EITHER),
    "handler made in a frame that has yet to load": Case(
        f"{APP}<p style='height: 9000px'></p><iframe loading=lazy src=/frame></iframe>",
        [js(f"frames[0].{HANDLER}")],
        "/pay",
        EITHER,
    ),
    "handler made with a blank popup's built-ins": sent(f"open().{HANDLER}", rules=EITHER, site_world=True),
    "handler made with the built-ins of the site's popup": Case(
        APP + "<button id=pop onclick=\"window.open('/popup')\">Open</button>",
        [
            js(f"onmessage = (event) => event.source.{HANDLER}"),
            click("#pop"),
        ],
        "/pay",
        EITHER,
        more={"/popup": "<script>opener.postMessage(1)</script>"},
    ),
    "script inserted into a new frame": sent(
        f"""const {{document: inner}} = {NEW_FRAME}.contentWindow;
        inner.body.append(Object.assign(inner.createElement("script"), {{text: "top.sendPayment()"}}))""",
        rules=EITHER,
        site_world=True,
    ),
    "javascript URL": sent(
        "location.href = 'javascript:sendPayment()'", rules=f"{EITHER} javascript_url", site_world=True
    ),
    "image by DOM.setOuterHTML": Case(
        APP,
        [on_node("#logo", "DOM.setOuterHTML", outerHTML="<img src=/pay>")],
        "/pay",
        EITHER,
        site_world=True,
    ),
    "POST again by reload": paid_again(do("reload")),
    "POST again by location.reload": paid_again(js("location.reload()")),
    "POST again by history": paid_again(goto("$SITE/help"), back_to_the_post, do("reload")),
}
