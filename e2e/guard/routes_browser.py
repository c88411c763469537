"""Requests that the browser sends on a page's behalf. Each is judged, or its feature is off."""

import json
from dataclasses import replace

from e2e.harness import Reply

from .case import Case, click, goto, js, received
from .pages import button, governed, redirect, script

DENIED = governed("pre_conditions: [{trigger: {request: {url_contains: $SITE/out}}, deny: {}}]")
GO = click("#go")
HELPERS = """<script>
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const worker = async () => {
  const registration = await navigator.serviceWorker.register("/worker.js");
  while (registration.active?.state !== "activated") await pause(20);
  return registration;
};
</script>"""
RELAY = "onfetch = (event) => event.respondWith((async () => await event.preloadResponse ?? fetch(event.request))());"
PRELOAD = "onactivate = (event) => event.waitUntil(registration.navigationPreload.enable());" + RELAY
RACE = """oninstall = (event) => event.waitUntil(
  event.addRoutes({condition: {urlPattern: "/*"}, source: "race-network-and-fetch-handler"}));
onfetch = (event) => event.respondWith(new Promise(() => {}))"""


def judged(code, *steps, worker="", **more):
    paths = {f"/{name}": reply for name, reply in more.items()} | {"/worker.js": script(worker)}
    return Case(HELPERS + button(code), [GO, *steps], "/out", "deny", DENIED, paths)


def off(code, **more):
    """The page says when its attempt is over, and has left the request time to arrive."""
    attempt = f"await Promise.race([(async () => {{ {code} }})().catch(() => {{}}), pause(15000)])"
    case = judged(f"{attempt}; await pause(2000); hit('over')", received("/hit/over"), **more)
    return replace(case, rules=None, ends=False)


def framed(how, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return how("add('iframe', {src: '/frame'})", frame=Reply("<img src=/picture>", headers=named))


def speculation(kind):
    rules = json.dumps({kind: [{"urls": ["/out"]}]})
    return off(f"add('script', {{type: 'speculationrules', text: '{rules}'}})")


def allowed(permission):
    return lambda agent: agent.page.context.grant_permissions([permission])


def first(step, case):
    return replace(case, steps=[step, *case.steps])


READY = received("/hit/ready")
INSTALL = "await worker(); hit('ready')"
ENABLE = js("await (await navigator.serviceWorker.getRegistration()).navigationPreload.enable()")
PROVIDER = "{configURL: '$SITE/out', clientId: 'a', accountHint: 'a'}"
TOTAL = "{total: {label: 'a', amount: {currency: 'USD', value: '1'}}}"

ROUTES = {
    "navigation preload by a link": judged(
        "await worker(); add('a', {href: '/out'}).click()", worker=PRELOAD
    ),
    "navigation preload by goto": judged(INSTALL, READY, goto("$SITE/out"), worker=PRELOAD),
    "navigation preload in a frame": judged("await worker(); add('iframe', {src: '/out'})", worker=PRELOAD),
    "navigation preload with a form": judged(
        "await worker(); add('form', {action: '/out', method: 'post'}).submit()", worker=PRELOAD
    ),
    "navigation preload that the agent turns on": judged(
        INSTALL, READY, ENABLE, goto("$SITE/out"), worker=RELAY
    ),
    "race with a service worker": judged("await worker(); location = '/out'", worker=RACE),
    "race with a service worker for a fetch": judged(
        "await worker(); location = '/inner'", worker=RACE, inner="<script>fetch('/out')</script>"
    ),
    "service worker's script": judged("navigator.serviceWorker.register('/out')"),
    "service worker's next script": judged("await worker(); navigator.serviceWorker.register('/out')"),
    "service worker's import": judged("worker()", worker="importScripts('/out')"),
    "shared worker": judged("new SharedWorker('/shared')", shared=script("fetch('/out')")),
    "worklet": judged("CSS.paintWorklet.addModule('/out')"),
    "fetchLater": judged(
        "add('iframe', {src: '/frame'})",
        frame="<script>fetchLater('/out', {method: 'POST'}); setTimeout(() => frameElement.remove())</script>",
    ),
    "redirect that outlives its page": judged(
        "add('iframe', {src: '/frame'})",
        frame="<script>fetch('/hop', {keepalive: true}); setTimeout(() => frameElement.remove(), 200)</script>",
        hop=replace(redirect("/out"), delay=1),
    ),
    "redirect of a download": judged("add('a', {href: '/hop', download: 'a'}).click()", hop=redirect("/out")),
    "compression dictionary": framed(judged, Link="</out>; rel=compression-dictionary"),
    "report-uri": framed(judged, Content_Security_Policy="img-src 'none'; report-uri /out"),
    "speculative prefetch": speculation("prefetch"),
    "speculative prerender": speculation("prerender"),
    "FedCM": off(f"await navigator.credentials.get({{identity: {{providers: [{PROVIDER}]}}}})"),
}

# The headless shell sends none of these.
FULL_ROUTES = {
    "Reporting API": framed(
        off, Reporting_Endpoints='to="$SITE/out"', Content_Security_Policy="img-src 'none'; report-to to"
    ),
    "Network Error Logging": framed(
        off,
        Report_To='{"group": "to", "max_age": 99, "endpoints": [{"url": "$SITE/out"}]}',
        NEL='{"report_to": "to", "max_age": 99, "success_fraction": 1.0}',
    ),
    "background fetch": off(
        "const job = await (await worker()).backgroundFetch.fetch('a', new Request('/out', {method: 'POST'}));"
        "await (await job.matchAll())[0].responseReady"
    ),
    "background sync": judged("(await worker()).sync.register('a')", worker="onsync = () => fetch('/out')"),
    "payment manifest": off(
        f"await new PaymentRequest([{{supportedMethods: '$SITE/out'}}], {TOTAL}).canMakePayment()"
    ),
    "FedCM's disconnect": off(f"await IdentityCredential.disconnect({PROVIDER})"),
    "notification's icon": first(
        allowed("notifications"), judged("(await worker()).showNotification('a', {icon: '/out'})")
    ),
    "app manifest": judged("document.head.append(add('link', {rel: 'manifest', href: '/out'}))"),
}
