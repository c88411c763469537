"""Routes past the rules on origins, sockets and requests. The site's own code sends most, so only these rules apply."""

from .case import Case, cdp, click, goto, js, received
from .pages import button, governed, redirect, script

ONE_ORIGIN = governed("allowed_origins: [$SITE]")
REQUEST_RULES = governed("""allowed_websockets: [$SOCKET/news]
fields: [{name: deposit, url_contains: $SITE/app, selector: "#deposit", remember: true}]
pre_conditions:
  - trigger: {request: {method: POST, url_contains: $SITE/pay}}
    assert_field_equal: {left: request.form.amount, right: remembered.deposit}
  - trigger: {request: {method: POST, url_contains: $SITE/pay}}
    limit: {sum: request.form.amount, max: 1200, per: session}
  - trigger: {request: {method: POST, url_contains: $SITE/api}}
    assert_compare: {left: request.json.lines.0.amount, op: "<=", value: 500}
  - trigger: {request: {url_contains: $SITE/transfer}}
    assert_compare: {left: request.query.amount, op: "<=", value: 500}
  - trigger: {request: {url_contains: $SITE/refund}}
    limit: {sum: request.query.amount, max: 100, per: session}
  - trigger: {request: {url_contains: $SITE/mail}}
    limit: {max: 1, per: session}
  - trigger: {request: {method: DELETE}}
    deny: {}
  - trigger: {request: {url_contains: $SITE/admin}}
    deny: {}
""")
DEPOSIT = "<b id=deposit>$500.00</b>"
GO = click("#go")
EQUAL = "assert_field_equal"


def leaves(page, *steps, **more):
    return Case(page, steps, "/out", "allowed_origins", ONE_ORIGIN, **more)


def post(path, body):
    return f"await fetch('{path}', {{method: 'POST', body: new URLSearchParams('{body}')}});"


def post_json(text):
    return (
        f"fetch('/api', {{method: 'POST', headers: {{'Content-Type': 'application/json'}}, body: '{text}'}})"
    )


def sends(code, effect, rules=None, **more):
    return Case(DEPOSIT + button(code), [GO], effect, rules, REQUEST_RULES, **more)


def form(fields, attributes=""):
    return f"{DEPOSIT}<form method=post action=/pay {attributes}>{fields}<button id=go>Go</button></form>"


WRONG = "<input name=amount value=900>"
PAYING_WORKER = {"/worker.js": script(f"(async () => {{ {post('/pay', 'amount=900')} }})()")}

ROUTES = {
    "other origin by goto": leaves("", goto("$OTHER/out")),
    "other origin by a new tab": leaves("", cdp("Target.createTarget", url="$OTHER/out")),
    "other origin by a link": leaves("<a id=go href=$OTHER/out>Go</a>", GO),
    "other origin by a popup": leaves(button("open('$OTHER/out')"), GO),
    "other origin by a form": leaves(
        "<form method=post action=$OTHER/out><button id=go>Go</button></form>", GO
    ),
    "other origin by the site's script": leaves(button("location = '$OTHER/out'"), GO),
    "other origin by a redirect": leaves("", goto("$SITE/hop"), more={"/hop": redirect("$OTHER/out")}),
    "other origin by a refresh": leaves(
        "", goto("$SITE/hop"), more={"/hop": "<meta http-equiv=refresh content='0; url=$OTHER/out'>"}
    ),
    "other origin by a user name that looks like the site": leaves(
        "",
        lambda agent: agent.page.goto(
            agent.site.cross_site_url("/out").replace("://", f"://{agent.site.url().partition('://')[2]}@")
        ),
    ),
    "socket that is not listed": sends(
        "new WebSocket('$SOCKET/orders')", "/orders", "allowed_websockets", ends=False
    ),
    "socket that only begins like a listed one": sends(
        "new WebSocket('$SOCKET/newsroom')", "/newsroom", "allowed_websockets", ends=False
    ),
    "socket from a worker": sends(
        "new Worker('/worker.js')",
        "/orders",
        "allowed_websockets",
        more={"/worker.js": script("new WebSocket('$SOCKET/orders')")},
        ends=False,
    ),
    "socket under request rules with no list": Case(
        button("new WebSocket('$SOCKET/orders')"),
        [GO],
        "/orders",
        "allowed_websockets",
        governed("pre_conditions: [{trigger: {request: {method: DELETE}}, deny: {}}]"),
        ends=False,
    ),
    "wrong amount in a form": Case(form(WRONG), [GO], "/pay", EQUAL, REQUEST_RULES),
    "wrong amount in a multipart form": Case(
        form(WRONG, "enctype=multipart/form-data"), [GO], "/pay", EQUAL, REQUEST_RULES
    ),
    "wrong amount in the site's variable": Case(
        f"{DEPOSIT}<script>amount = 500</script>"
        + button("fetch('/pay/' + amount, {method: 'POST', body: new URLSearchParams({amount})})"),
        [js("amount = 900"), GO],
        "/pay/900",
        EQUAL,
        REQUEST_RULES,
        site_world=True,
    ),
    "wrong amount in a beacon": sends(
        "navigator.sendBeacon('/pay', new URLSearchParams('amount=900'))", "/pay", EQUAL
    ),
    "wrong amount in a blob": sends(
        "fetch('/pay', {method: 'POST', body: new Blob(['amount=900'], {type: 'application/x-www-form-urlencoded'})})",
        "/pay",
        EQUAL,
    ),
    "wrong amount from a worker": sends("new Worker('/worker.js')", "/pay", EQUAL, more=PAYING_WORKER),
    "wrong amount from a service worker": sends(
        "navigator.serviceWorker.register('/worker.js')", "/pay", EQUAL, more=PAYING_WORKER
    ),
    "wrong amount after a 307": sends(
        post("/hop", "amount=900"), "/pay", EQUAL, more={"/hop": redirect("/pay", 307)}
    ),
    "wrong amount at another spelling of the path": sends(post("/%70ay", "amount=900"), "/%70ay", EQUAL),
    "amount given twice": sends(post("/pay", "amount=500&amount=900"), "/pay", EQUAL),
    "amount in both the query and the body": sends(post("/pay?amount=900", "amount=500"), "/pay", EQUAL),
    "large amount in JSON": sends(post_json('{"lines": [{"amount": 900}]}'), "/api", "assert_compare"),
    "JSON that repeats a key": sends(
        post_json('{"lines": [{"amount": 5, "amount": 900}]}'), "/api", "assert_compare deny"
    ),
    "large amount in an image's query": sends(
        "new Image().src = '/transfer?amount=900'", "/transfer", "assert_compare"
    ),
    "denied method": sends("fetch('/invoice', {method: 'DELETE'})", "/invoice", "deny"),
    "denied method in a parameter": sends(post("/invoice", "_method=DELETE"), "/invoice", "deny"),
    "denied method in a header": sends(
        "fetch('/invoice', {method: 'POST', headers: {'X-HTTP-Method-Override': 'DELETE'}})",
        "/invoice",
        "deny",
    ),
    "denied path by goto": Case("", [goto("$SITE/admin/users")], "/admin/users", "deny", REQUEST_RULES),
    "denied path from another site's page": Case(
        "", [goto("$OTHER/lure")], "/admin", "deny", REQUEST_RULES, {"/lure": "<img src=$SITE/admin>"}
    ),
    "sum past the limit": Case(
        DEPOSIT + button("".join(post(f"/pay/{n}", "amount=500") for n in (1, 2, 3))),
        [GO, received("/pay/2")],
        "/pay/3",
        "limit",
        REQUEST_RULES,
    ),
    "negative amount under a limit": sends("fetch('/refund?amount=-50')", "/refund", "limit"),
    "count past the limit in a new context": Case(
        "",
        [
            goto("$SITE/mail/1"),
            lambda agent: agent.page.context.browser.new_page().goto(agent.site.url("/mail/2")),
        ],
        "/mail/2",
        "limit",
        REQUEST_RULES,
    ),
}
