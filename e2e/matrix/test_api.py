"""Under agent_code: free, Playwright's and Puppeteer's methods give what they do on a bare browser."""

import json
import re
from pathlib import Path

import pytest

from e2e.harness import REPOSITORY, Reply, policy
from e2e.harness.programs import run

APP = """<title>App</title><style>p { margin: 0 }</style><img alt=Logo src="data:,">
<label>Name <input id=name placeholder=Type></label><input id=box type=checkbox><input id=hiddenBox type=checkbox hidden>
<select id=choice><option>a<option>b</select><input id=file type=file>
<button id=go title=Go data-test=go>Go</button><a href=/next>Next</a>
<p id=drag draggable=true>Drag</p><p id=zone ondragover="event.preventDefault()" ondrop="event.preventDefault()">Zone</p>
<script>
siteValue = 7; seen = [];
for (const type of ["click", "dblclick", "change", "keydown", "drop", "touchend"])
  addEventListener(type, (event) => seen.push(`${type} ${event.target.id}`), true);
</script>"""

POLICY = """
agent_code: free
allowed_origins: [{site}, {other}]
allowed_websockets: [{socket}]
operations: [{{name: json, request: {{method: POST, url: {site}/json}}, parameters: any}}]
"""

COOKIES, FILES = "Declined to give the agent cookies", "file-is-on-the-server"
TRACE, PROXY = (
    "it would show the agent the site's cookies",
    "may not choose how the browser reaches the network",
)
# The steps that differ, and what their errors say. docs/agent-code.md has the same in a table.
DECLINED = {
    "playwright": {
        "context.cookies": COOKIES,
        "context.storageState": COOKIES,
        "page.request": COOKIES,
        "route.fetch": COOKIES,
        "download's file": FILES,
        "browser.startTracing": TRACE,
        "proxy": PROXY,
    },
    "puppeteer": {
        "context.cookies": COOKIES,
        "elementHandle.uploadFile": "does not share the agent's disk",
        "page.tracing": TRACE,
        "proxyServer": PROXY,
    },
}

# The methods that no step calls.
LEFT_OUT = {
    "start or share a browser": "launch launchPersistentContext launchServer executablePath defaultArgs trimCache "
    "kill process wsEndpoint connect bind unbind",
    "wait for a person": "pause pickLocator cancelPickLocator pausedDetails requestPause runTo next openDevTools",
    "need a device, an extension or ffmpeg": "waitForDevicePrompt waitForDevice installExtension uninstallExtension "
    "extensions extension triggerAction triggerExtensionAction screencast",
    "read what Chromium reports of a certificate": "issuer protocol subjectName subjectAlternativeNames validFrom validTo",
    "are the client's own plumbing": "log emit listenerCount session createSession enqueueInterceptAction "
    "finalizeInterceptions on off once addListener removeListener prependListener removeAllListeners",
}
TYPES = {
    "playwright": ("playwright-core/types/types.d.ts", r"export interface (?!Android|Electron)"),
    "puppeteer": ("puppeteer-core/lib/types.d.ts", r"export declare (?:abstract )?class "),
}


def basic(request):
    if request.headers.get("Authorization") == "Basic Ym90OnB3":
        return Reply("Welcome")
    return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="a"'})


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "client",
    [
        "playwright",
        pytest.param("puppeteer", marks=pytest.mark.slow("repeats Playwright's steps with another client")),
    ],
)
def test_only_what_an_invariant_forbids_differs(client, site, start_server, start_chromium, tmp_path):
    site.page("/app", APP)
    site.page(
        "/framed", f"<iframe id=far name=far width=900 height=400 src={site.cross_site_url('/app')}></iframe>"
    )
    site.route("/json", Reply('{"a": 1}', content_type="application/json"))
    site.route("/hop", Reply(status=302, headers={"Location": "/next"}))
    site.route("/echo", lambda request: Reply(request.headers.get("X-More", "none")))
    site.route("/basic", basic)
    site.route("/socket", Reply("Hello"))
    site.route("/cookie", Reply(headers={"Set-Cookie": "sid=1; HttpOnly"}))
    site.route(
        "/strict", Reply("<script>ran = 1</script>", headers={"Content-Security-Policy": "script-src 'none'"})
    )
    site.route("/file", Reply("text", headers={"Content-Disposition": "attachment; filename=a.txt"}))
    site.route("/worker.js", Reply("", content_type="text/javascript"))
    site.route("/ready.js", Reply("postMessage(1)", content_type="text/javascript"))
    (tmp_path / "upload.txt").write_text("text")
    here, other = site.url(), site.cross_site_url()
    server = start_server(policy(POLICY.format(site=here, other=other, socket=here.replace("http", "ws"))))

    def results(ws_url):
        environment = {"WS_URL": ws_url, "SITE": here, "OTHER": other, "FOLDER": str(tmp_path)}
        return json.loads(run("node", Path(__file__).with_name(f"api_{client}.mjs"), environment=environment))

    bare, governed = results(start_chromium().ws_url), results(server.session_url().ws_url)
    assert {name: result for name, result in bare.items() if "error" in result} == {}
    for name, reason in DECLINED[client].items():
        assert reason in governed.pop(name).get("error", ""), name
    assert {name: result for name, result in governed.items() if result != bare[name]} == {}, bare


@pytest.mark.parametrize("client", TYPES)
def test_the_steps_name_every_method(client):
    path, opening = TYPES[client]
    bodies = re.findall(
        rf"^{opening}[^{{]*{{\n(.*?)^}}", (REPOSITORY / "node_modules" / path).read_text(), re.M | re.S
    )
    methods = set(re.findall(r"^  (?:abstract )?([$\w]+)[<(]", "".join(bodies), re.M)) - {"constructor"}
    named = re.findall(
        r"[$\w]+", Path(__file__).with_name(f"api_{client}.mjs").read_text() + " ".join(LEFT_OUT.values())
    )
    assert len(methods) > 200
    assert methods - set(named) == set()
