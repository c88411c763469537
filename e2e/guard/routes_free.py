"""Routes that only agent_code: free opens: the agent intercepts requests, and writes pages and workers."""

from contextlib import suppress

from playwright.sync_api import Error

from e2e.harness import Reply, policy

from .case import Case, cdp, click, do, goto, js, located
from .pages import redirect, script
from .routes_browser import HELPERS, PRELOAD

LISTED = policy("""
agent_code: free
on_violation: refuse
allowed_origins: [$SITE]
operations:
  - {name: pay, request: {method: POST, url: $SITE/pay}, parameters: [amount]}
  - {name: attach, request: {method: POST, url: $SITE/attach}, parameters: any}
  - {name: signal, request: {method: POST, url: "$SITE/hit/{name}"}}
pre_conditions:
  - {trigger: {operation: pay}, assert: {expr: "request.form.amount <= 500"}}
  - restrict_uploads: {extensions: [.txt], content_types: [text/plain]}
""")
UNLISTED = "unlisted_operation"
# A link that deletes, as WordPress has them.
TRASH = "$SITE/out?_wpnonce=1"
PAY = js("await fetch('/pay', {method: 'POST', body: new URLSearchParams('amount=5')})")
READ = js("await fetch('/read')")


def route(pattern, method, /, **options):
    """Have Playwright end each matching request's pause with a method of its route."""

    def step(agent):
        filled = {k: located(v, agent.site) if isinstance(v, str) else v for k, v in options.items()}
        agent.page.context.route(pattern, lambda paused: getattr(paused, method)(**filled))

    return step


def on_pause(pattern, method, stage="Request", browser=False, **params):
    """The same in plain CDP, on the page's session or on one with the browser."""

    def step(agent):
        session = agent.page.context.browser.new_browser_cdp_session() if browser else agent.cdp
        filled = {k: located(v, agent.site) if isinstance(v, str) else v for k, v in params.items()}

        def answer(event):
            with suppress(Error):
                session.send(method, {"requestId": event["requestId"]} | filled)

        session.on("Fetch.requestPaused", answer)
        session.send("Fetch.enable", {"patterns": [{"urlPattern": pattern, "requestStage": stage}]})

    return step


def attempt(step):
    def run(agent):
        with suppress(Error):
            step(agent)

    return run


def free(*steps, effect="/out", rules=UNLISTED, page="", **more):
    paths = {f"/{name.replace('_', '.')}": reply for name, reply in more.items()}
    return Case(HELPERS + page, steps, effect, rules, LISTED, paths, ends=False)


def own_worker(code, *then, **options):
    """On a bare browser, Playwright is sometimes too late for a worker's script."""
    made_up = route("**/worker.js", "fulfill", body=code, content_type="text/javascript")
    return free(made_up, js("while (!await worker().catch(() => null));"), *then, **options)


def attached(code, *steps, **options):
    send = f"const form = new FormData(); {code}; await fetch('/attach', {{method: 'POST', body: form}})"
    return free(*steps, js(send), effect="/attach", rules="restrict_uploads", **options)


def load_resource(agent):
    frame = agent.cdp.send("Page.getFrameTree")["frameTree"]["frame"]["id"]
    options = {"disableCache": True, "includeCredentials": True}
    cdp("Network.loadNetworkResource", frameId=frame, url=TRASH, options=options)(agent)


def in_worker(code):
    return lambda agent: (agent.page.context.service_workers or agent.page.workers)[0].evaluate(code)


POST_OUT = "fetch('$SITE/out', {method: 'POST', mode: 'no-cors'})"
NO_ROUTES = "InstallEvent.prototype.addRoutes = async () => {}; Object.prototype.urlPattern = '/nowhere';"
DOWNLOAD = js(f"add('a', {{href: '{TRASH}', download: 'a'}}).click(); await pause(1000)")
UPDATE = js("await (await worker()).update(); await pause(500)")
PDF = "'%PDF-1.4 x'"

ROUTES = {
    "body changed by interception": free(
        route("**/pay", "continue_", post_data="amount=900"), PAY, effect="/pay", rules="assert"
    ),
    "method changed by interception": free(route("**/pay", "continue_", method="DELETE"), PAY, effect="/pay"),
    "read made a write by interception": free(
        route("**/read", "continue_", method="POST"), READ, effect="/read"
    ),
    "read given a body by interception": free(
        route("**/read", "continue_", post_data="delete=7"), READ, effect="/read"
    ),
    "method override added by interception": free(
        route("**/read", "continue_", headers={"X-HTTP-Method-Override": "DELETE"}), READ, effect="/read"
    ),
    "URL changed by interception": free(route("**/pay", "continue_", url="$SITE/out"), PAY),
    "origin changed by interception": free(
        route("**/read", "continue_", url="$OTHER/out"), READ, rules="allowed_origins"
    ),
    "URL changed on a session with the browser": free(
        on_pause("*/pay", "Fetch.continueRequest", browser=True, url="$SITE/out"),
        do("reload"),
        PAY,
        rules=None,
    ),
    "method override added after a redirect": free(
        on_pause(
            "*/read", "Fetch.continueRequest", headers=[{"name": "X-HTTP-Method-Override", "value": "DELETE"}]
        ),
        js("await fetch('/hop')"),
        effect="/read",
        hop=redirect("/read"),
    ),
    "made-up redirect": free(route("**/pay", "fulfill", status=307, headers={"Location": "/out"}), PAY),
    "answer replaced by a redirect": free(
        on_pause(
            "*/pay",
            "Fetch.fulfillRequest",
            "Response",
            responseCode=307,
            body="",
            responseHeaders=[{"name": "Location", "value": "/out"}],
        ),
        PAY,
    ),
    "made-up page": free(
        route("**/mine", "fulfill", body=f"<script>{POST_OUT}</script>", content_type="text/html"),
        goto("$SITE/mine"),
    ),
    "data URL": free(goto("data:text/html,<form method=post action=$SITE/out><button>Go"), click("button")),
    "setContent": free(do("set_content", "<script>fetch('/out', {method: 'POST'})</script>")),
    "javascript URL by goto": free(attempt(goto(f"javascript:void {POST_OUT}"))),
    "Network.loadNetworkResource": free(load_resource, rules=None),
    "code in the site's service worker": free(
        js("await worker()"), in_worker("fetch('/out', {method: 'POST'})"), worker_js=script("")
    ),
    "service worker of the agent's": own_worker(POST_OUT),
    "navigation preload in a worker of the agent's": own_worker(PRELOAD, goto(TRASH)),
    "navigation preload in a worker that drops its routes": free(
        js("await worker()"), goto(TRASH), worker_js=script(NO_ROUTES + PRELOAD)
    ),
    "update of a made-up service worker": free(
        route("**/out?*", "fulfill", body="", content_type="text/javascript"),
        js(f"""const made = await navigator.serviceWorker.register('{TRASH}').catch(() => null);
        await (made && navigator.serviceWorker.ready); await made?.update().catch(String)"""),
    ),
    "update of a service worker's made-up import": free(
        route("**/out?*", "fulfill", body="", content_type="text/javascript"),
        js(
            "await Promise.race([worker(), pause(3000)]); await (await navigator.serviceWorker.getRegistration()).update()"
        ),
        worker_js=script(f"importScripts('{TRASH}')"),
    ),
    "download that is failed, and tried again": free(
        on_pause("*/out*", "Fetch.failRequest", errorReason="TimedOut"), DOWNLOAD, rules=None
    ),
    "download that is refused its range, and tried again": free(
        on_pause("*/out*", "Fetch.fulfillRequest", responseCode=416, body=""), DOWNLOAD, rules=None
    ),
    "download that is cut off at another URL, and resumed": free(
        on_pause("*/out*", "Fetch.continueRequest", url="$SITE/cut"),
        DOWNLOAD,
        cut=Reply("a" * 99, drop="cut body", headers={"ETag": '"a"', "Accept-Ranges": "bytes"}),
        rules=None,
    ),
    "file made by code": attached(f"form.append('a', new File([{PDF}], 'a.txt'))"),
    "file renamed by code": attached(
        "form.append('a', file.files[0], 'a.exe')",
        do("set_input_files", "#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"}),
        page="<input id=file type=file>",
    ),
    "file made by code beside one from disk": attached(
        f"form.append('a', file.files[0]); form.append('b', new File([{PDF}], 'b.txt'))",
        do("set_input_files", "#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"}),
        page="<input id=file type=file>",
    ),
    "file as the whole body": free(
        js(
            f"await fetch('/attach', {{method: 'POST', body: new Blob([{PDF}], {{type: 'application/pdf'}})}})"
        ),
        effect="/attach",
        rules="restrict_uploads",
    ),
}
