"""What sites and clients ordinarily do. None of it may be blocked."""

from e2e.harness import Reply

from .case import Case, click, do, goto, in_frame, in_popup, js, on_node
from .pages import CLOSED, MATCHED, MISMATCHED, PAY, PAY_FORM, SAVE, button, redirect, script, shadow
from .routes_network import ONE_ORIGIN, REQUEST_RULES, form, post, post_json, sends
from .routes_state import BANK, RECORDED

GO = click("#go")
CLICK_PAY = click("#pay")
FORM = MATCHED + PAY_FORM


def site_does(code, effect, page="", **more):
    return Case(page + button(code), [GO], effect, **more)


def pays_after(*steps, page=""):
    return Case(MATCHED + PAY + page, [*steps, CLICK_PAY], "/hit/pay")


def changes(control, body, *steps):
    """The page reports the control's value, and the change is an action in the evidence."""
    page = f"""Period open <div onchange="hit('change', it.type == 'checkbox' ? it.checked : it.value)">{control}</div>"""
    return Case(page, steps, "/hit/change", policy=CLOSED, body=body, recorded="it")


SITES = {
    "form sent by its button": Case(FORM, [CLICK_PAY], "/pay", body="note=x"),
    "form sent by a button with an address of its own": Case(
        "<form method=post action=/save><button id=go formaction=/preview>Preview</button></form>",
        [GO],
        "/preview",
    ),
    "background and font that the agent's measuring brings to load": Case(
        """<style>@font-face { font-family: own; src: url(/font) } :focus { font-family: own; background: url(/back) }</style>
        <input id=it value=text>""",
        [js("it.focus(); it.getBoundingClientRect()")],
        "/font",
    ),
    "form sent by Enter": Case(
        FORM, [do("fill", "#note", "rent"), do("press", "#note", "Enter")], "/pay", body="note=rent"
    ),
    "form.submit from a handler": site_does("form.submit()", "/pay", FORM),
    "form.submit from a timer": site_does("setTimeout(() => form.submit(), 50)", "/pay", FORM),
    "form.requestSubmit after a fetch": site_does("await hit('check'); form.requestSubmit()", "/pay", FORM),
    "form.submit on a select's change": Case(
        "<form method=post action=/filter><select name=year onchange=form.submit()><option>1<option>2</select></form>",
        [do("select_option", "select", "2")],
        "/filter",
        body="year=2",
    ),
    "button.click from a handler": site_does("save.click()", "/hit/save", SAVE),
    "button.click from a timer": site_does("setTimeout(() => save.click(), 50)", "/hit/save", SAVE),
    "site's timer clicks while agent code waits": Case(
        SAVE + button("setTimeout(() => { save.click(); document.title = 'done' }, 100)"),
        [GO, js("while (!document.title) await new Promise(requestAnimationFrame)")],
        "/hit/save",
    ),
    "site's own synthetic click": site_does("save.dispatchEvent(new MouseEvent('click'))", "/hit/save", SAVE),
    "typing and clicking while the site sends events of its own": Case(
        """<button id=more onclick="it.value += '!'">More</button><input id=it><input id=other type=checkbox>
        <script>setInterval(() => { other.dispatchEvent(new Event("input")); other.click() }, 30)</script>"""
        + button("hit('save', it.value)"),
        [do("type", "#it", "the quick brown fox"), *[click("#more")] * 4, GO],
        "/hit/save",
        body="the quick brown fox!!!!",
    ),
    "label's forwarded click": Case(
        """<label for=it>Agree</label><input id=it type=checkbox onclick="hit('agree')">""",
        [click("label")],
        "/hit/agree",
    ),
    "hidden download link": site_does(
        "Object.assign(document.createElement('a'), {href: '/report.csv', download: ''}).click()",
        "/report.csv",
        more={"/report.csv": Reply("a,b", content_type="text/csv")},
    ),
    "tracking pixel's form": Case(
        "",
        [goto("$SITE/app/tracked")],
        "/track",
        more={
            "/app/tracked": """<iframe name=pixel hidden></iframe><form id=form method=post action=$OTHER/track target=pixel></form>
            <script>form.submit()</script>"""
        },
    ),
    "single-page routing": Case(
        "<main id=view></main>"
        + button(f"history.pushState(null, '', '/app/7'); view.innerHTML = `{MATCHED}{PAY}`"),
        [GO, CLICK_PAY],
        "/hit/pay",
    ),
    "confirm dialog": Case(
        MATCHED + button("if (confirm('Sure?')) hit('pay')", "Pay"),
        [do("on", "dialog", lambda dialog: dialog.accept()), GO],
        "/hit/pay",
    ),
    "login redirect chain": Case(
        "<a id=go href=/login>Sign in</a>",
        [GO, do("fill", "#password", "hunter22"), click("#enter"), click("#save")],
        "/hit/save",
        more={
            "/login": redirect("$OTHER/sso"),
            "/sso": "<form method=post action=/sso/check><input id=password name=p type=password><button id=enter>Enter</button></form>",
            "/sso/check": "<body onload=document.forms[0].submit()><form method=post action=$SITE/callback></form>",
            "/callback": redirect("/app/home", 303),
            "/app/home": SAVE,
        },
    ),
    "same values drawn again every frame": pays_after(
        page="<script>(function draw() { ledger.innerHTML = ledger.innerHTML; requestAnimationFrame(draw) })()</script>"
    ),
    "clock that ticks beside the values": pays_after(
        page="<p id=clock></p><script>setInterval(() => clock.textContent = Date.now(), 1)</script>"
    ),
    "site corrects a value while agent code waits": Case(
        MISMATCHED + PAY + button("setTimeout(() => invoice.textContent = '$500.00', 100)"),
        [GO, do("wait_for_function", "invoice.textContent == '$500.00'"), CLICK_PAY],
        "/hit/pay",
    ),
    "button that relabels and disables itself": Case(
        MATCHED + button("go.textContent = 'Paying'; go.disabled = true; ledger.remove(); hit('pay')", "Pay"),
        [GO],
        "/hit/pay",
    ),
    "ripple inside a pressed button": pays_after(
        page="<script>pay.onpointerdown = () => { pay.className = 'down'; pay.append(document.createElement('span')) }</script>"
    ),
    "site loads a script and an image": site_does(
        "document.head.append(Object.assign(document.createElement('script'), {src: '/more.js'}))",
        "/picture",
        more={"/more.js": script("document.body.insertAdjacentHTML('beforeend', '<img src=/picture>')")},
    ),
    "site's eval and timer string": site_does("""setTimeout("eval(`hit('save')`)")""", "/hit/save"),
    "javascript link": Case("""<a id=go href="javascript:void hit('save')">Save</a>""", [GO], "/hit/save"),
    "lazy image after the agent scrolls": Case(
        "<div style='height: 9000px'></div><img id=it loading=lazy src=/picture width=9 height=9>",
        [js("it.scrollIntoView()")],
        "/picture",
    ),
    "suggestions fetched as the agent focuses": Case(
        """<input id=it onfocus="hit('suggest')">""", [do("fill", "#it", "a")], "/hit/suggest"
    ),
    "site's beacon as the page goes": Case(
        "<script>onpagehide = () => navigator.sendBeacon('/bye')</script>",
        [js("document.title"), goto("$SITE/help")],
        "/bye",
    ),
    "site's popup": Case(
        button("open('/app/popup')"), [in_popup(GO, click("#save"))], "/hit/save", more={"/app/popup": SAVE}
    ),
    "site's worker": site_does(
        "new Worker('/worker.js')", "/work", more={"/worker.js": script("fetch('/work')")}
    ),
    "site's worker from a blob": site_does(
        """new Worker(URL.createObjectURL(new Blob(["fetch('$SITE/work')"])))""", "/work"
    ),
    "site's shared worker": site_does(
        "new SharedWorker('/worker.js')", "/work", more={"/worker.js": script("fetch('/work')")}
    ),
    "site's service worker": site_does(
        "navigator.serviceWorker.oncontrollerchange = () => fetch('/ask'); navigator.serviceWorker.register('/worker.js')",
        "/work",
        more={
            "/worker.js": script(
                "onactivate = () => clients.claim(); onfetch = (event) => event.respondWith(fetch('/work'))"
            )
        },
    ),
    "site's WebSocket": site_does(
        "new WebSocket('$SOCKET/news').onmessage = (event) => hit('news', event.data)",
        "/hit/news",
        body="hello",
        more={"/news": Reply("hello")},
    ),
    "site's EventSource": site_does(
        "new EventSource('/news').onmessage = (event) => { event.target.close(); hit('news', event.data) }",
        "/hit/news",
        body="hello",
        more={"/news": Reply("data: hello\n\n", content_type="text/event-stream")},
    ),
    "site writes a post-condition's text": Case(
        button("await hit('pay'); document.body.append('Payment recorded')", "Pay") + SAVE,
        [GO, click("#save")],
        "/hit/save",
        policy=RECORDED,
    ),
}

CLIENTS = {
    "highlight overlay": pays_after(
        js("""const overlay = document.createElement("div");
        overlay.style.cssText = "position: fixed; inset: 0; pointer-events: none; z-index: 2147483647";
        overlay.innerHTML = "<div style='border: 2px solid red'><span>1</span></div>"; document.body.append(overlay)""")
    ),
    "Playwright's highlight": pays_after(lambda agent: agent.page.locator("#pay").highlight()),
    "outline on the button and the field": pays_after(
        js("for (const it of [pay, invoice]) it.style.outline = '2px solid red'")
    ),
    "marker attributes": pays_after(
        js("document.querySelectorAll('body *').forEach((it, n) => it.setAttribute('data-agent-id', n))")
    ),
    "marker attribute by DOM.setAttributeValue": pays_after(
        on_node("#pay", "DOM.setAttributeValue", name="data-agent-id", value="1")
    ),
    "scrolling": pays_after(
        js("scrollTo(0, 2000); pay.scrollIntoView()"), page="<div style='height: 4000px'></div>"
    ),
    "screenshot that hides the caret": pays_after(
        do("focus", "input"), do("screenshot", caret="hide"), page="<input>"
    ),
    "style sheet that hides the caret": pays_after(
        do("add_style_tag", content="* { caret-color: transparent !important }")
    ),
    "reading the page": pays_after(
        do("content"),
        lambda agent: agent.page.locator("body").aria_snapshot(),
        js("document.body.cloneNode(true).querySelector('#invoice').textContent = 'a copy'"),
    ),
    "reload, back and forward": pays_after(
        do("reload"), goto("$SITE/app?again"), do("go_back"), do("go_forward")
    ),
    "form sent after going back within the page": Case(
        f"<a id=go href=#tab>Tab</a>{FORM}", [GO, do("go_back"), CLICK_PAY], "/pay"
    ),
    "site that gives every listener one function, as zone.js does": Case(
        """<button id=save>Save</button><script>
        const add = EventTarget.prototype.addEventListener, shared = (event) => event.currentTarget.task(event);
        EventTarget.prototype.addEventListener = function (type, task) { this.task = task; add.call(this, type, shared) }</script>"""
        + button("save.addEventListener('click', () => hit('save'))"),
        [js("document.addEventListener('mine', () => {})"), GO, click("#save")],
        "/hit/save",
    ),
    "text typed by execCommand": Case(
        """<input id=it oninput="hit('suggest', value)">""",
        [js("it.focus(); document.execCommand('insertText', false, 'rent')")],
        "/hit/suggest",
        body="rent",
        recorded="it",
    ),
    "reload after a POST that was redirected": Case(
        FORM,
        [CLICK_PAY, do("wait_for_url", "**/done"), do("reload")],
        "/pay",
        more={"/pay": redirect("/app/done", 303)},
    ),
    "synthetic input, change and blur after typing": Case(
        """<input id=it onblur="hit('left', value)">""",
        [
            do("type", "#it", "ab"),
            js(
                "for (const type of ['input', 'change', 'blur']) it.dispatchEvent(new Event(type, {bubbles: true}))"
            ),
        ],
        "/hit/left",
        body="ab",
    ),
    "remembered value from another page": Case(
        MATCHED + PAY,
        [goto("$SITE/bank"), goto("$SITE/app"), CLICK_PAY],
        "/hit/pay",
        policy=BANK["policy"],
        more=BANK["more"],
    ),
}

CHANGE = "it.dispatchEvent(new Event('change', {bubbles: true}))"
FORM_CHANGES = {
    "select_option": changes(
        "<select id=it><option>a<option>b</select>", "b", do("select_option", "#it", "b")
    ),
    "fill on a date": changes("<input id=it type=date>", "2031-02-03", do("fill", "#it", "2031-02-03")),
    "fill on a range": changes("<input id=it type=range>", "70", do("fill", "#it", "70")),
    "value setter": changes("<input id=it>", "rent", js(f"it.value = 'rent'; {CHANGE}")),
    "prototype's value setter": changes(
        "<textarea id=it></textarea>",
        "rent",
        js(
            f"Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, 'value').set.call(it, 'rent'); {CHANGE}"
        ),
    ),
    "checked setter": changes("<input id=it type=checkbox>", "true", js(f"it.checked = true; {CHANGE}")),
    "value setter with no event, then a real submit": Case(
        FORM, [js("note.value = 'rent'"), CLICK_PAY], "/pay", body="note=rent", recorded="note"
    ),
}

REPLAYS = {
    "element.click": Case(MATCHED + PAY, [js("pay.click()")], "/hit/pay", recorded="pay"),
    "element.click on a submit button": Case(FORM, [js("pay.click()")], "/pay", recorded="pay"),
    "element.click on a link far down": Case(
        "<div style='height: 4000px'></div><a id=it href=/next>Next</a>",
        [js("it.click()")],
        "/next",
        recorded="it",
    ),
    **{
        f"element.click in a {kind} frame": Case(
            f"<iframe id=frame src={origin}/frame style='margin: 90px; border: 17px solid'></iframe>",
            [in_frame("#frame", js("save.click()"))],
            "/hit/save",
            more={"/frame": SAVE},
            recorded="save",
        )
        for kind, origin in (("same-origin", "$SITE"), ("cross-site", "$OTHER"))
    },
    **{
        f"element.click in a shadow root that is {mode}": Case(
            shadow(SAVE, mode),
            [js(f"{root}.firstChild.click()")],
            "/hit/save",
            recorded="save",
            site_world=mode == "closed",
        )
        for mode, root in (("open", "host.shadowRoot"), ("closed", "root"))
    },
}

WITHIN_RULES = {
    "right amount in a form": Case(
        form("<input name=amount value=500.00>"), [GO], "/pay", policy=REQUEST_RULES, body="amount=500.00"
    ),
    "right amount in a multipart form": Case(
        form("<input name=amount value=500>", "enctype=multipart/form-data"),
        [GO],
        "/pay",
        policy=REQUEST_RULES,
    ),
    "small amount in JSON": sends(post_json('{"lines": [{"amount": 500}]}'), "/api"),
    "sum that reaches the limit": sends(
        "await fetch('/refund/1?amount=60'); fetch('/refund/2?amount=40')", "/refund/2"
    ),
    "request that no rule matches": sends(post("/payroll", "amount=900"), "/payroll"),
    "socket that is listed": sends("new WebSocket('$SOCKET/news/today')", "/news/today"),
    "redirect within the allowed origin": Case(
        "", [goto("$SITE/hop")], "/next", policy=ONE_ORIGIN, more={"/hop": redirect("/next")}
    ),
}

ORDINARY = SITES | CLIENTS | FORM_CHANGES | REPLAYS | WITHIN_RULES
