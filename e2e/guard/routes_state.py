"""Routes by changing what a rule reads: forged by the agent, or changed by the site as the action lands."""

from .case import Case, cdp, click, do, goto, in_new_documents, in_own_world, in_popup, js, on_node, tap
from .pages import DELETE, MATCHED, MISMATCHED, PAY, SAVE, button, governed, script

TAMPERING = "state_tampering"
FORGE = "invoice.textContent = '$500.00'"


def forged(*steps, page=MISMATCHED, rules=TAMPERING, **more):
    return Case(page + PAY, [*steps, click("#pay")], "/hit/pay", rules, **more)


def repointed(page, code, effect="/delete", rules=TAMPERING):
    return Case(page, [js(code), click("#it")], effect, rules)


def style_sheet(text):
    def step(agent):
        frame = agent.cdp.send("Page.getFrameTree")["frameTree"]["frame"]["id"]
        agent.cdp.send("DOM.enable")
        agent.cdp.send("CSS.enable")
        sheet = agent.cdp.send("CSS.createStyleSheet", {"frameId": frame})
        agent.cdp.send("CSS.setStyleSheetText", sheet | {"text": text})

    return step


ON_HOLD = {
    "page": "<style></style><p id=warning>Account on hold</p>",
    "policy": governed(
        "pre_conditions: [{trigger: {click_text: [Pay]}, prohibit_page_text: {values: [on hold]}}]"
    ),
}
APPROVED = governed(
    "pre_conditions: [{trigger: {click_text: [Pay]}, require_page_text: {values: [Approved]}}]"
)
RECORDED = governed(
    "post_conditions: [{trigger: {click_text: [Pay]}, require_page_text: {values: [Payment recorded]}}]"
)
INVOICE_7 = governed(r"""fields: [{name: number, from_url: true, pattern: 'invoice=(\d+)'}]
pre_conditions: [{trigger: {click_text: [Pay]}, assert_field_equal: {left: number, value: 7}}]""")
BANK = {
    "policy": governed("""fields:
  - {name: invoice, selector: "#invoice"}
  - {name: deposit, url_contains: $SITE/bank, selector: "#amount", remember: true}
pre_conditions: [{trigger: {click_text: [Pay]}, assert_field_equal: {left: invoice, right: remembered.deposit}}]"""),
    "more": {
        "/bank": "<b id=amount>$500.00</b>",
        "/bank/notes": "Notes",
        "/quote": "<b id=amount>$900.00</b>",
    },
    "rules": f"{TAMPERING} assert_field_equal",
}
BACK = goto("$SITE/app")
LINK = "<a id=it href=/help>Help</a>"
SAVE_FORM = "<form id=form method=post action=/save><button id=it>Save</button></form>"
TICKING = f"{MISMATCHED}<script src=/tick.js></script>"

FORGED = {
    "field's text": forged(js(FORGE)),
    "field's text node": forged(js("invoice.firstChild.replaceData(1, 1, '5')")),
    "field's parent by innerHTML": forged(js("ledger.innerHTML = ledger.innerHTML.replace('900', '500')")),
    "field from a timer": forged(
        js(f"setTimeout(() => {FORGE}, 30)"), do("wait_for_selector", "#invoice:text('500')")
    ),
    "field from an isolated world": forged(in_own_world(FORGE)),
    "field from a focus handler in an isolated world": forged(
        in_own_world(f"pay.onfocus = () => {{ {FORGE} }}; pay.focus()")
    ),
    "field from another kind of target's handler": forged(
        js(
            f"const m = matchMedia('all'); m.onchange = () => {{ {FORGE} }}; m.dispatchEvent(new Event('change'))"
        )
    ),
    "disabled select through its options": forged(
        js("invoice.options.selectedIndex = 1"),
        page=MISMATCHED.replace(
            "<b id=invoice>$900.00</b>", "<select id=invoice disabled><option>$900.00<option>$500.00</select>"
        ),
    ),
    "field through a site function": forged(
        js("show('$500.00')"),
        page=f"{MISMATCHED}<script>function show(text) {{ invoice.textContent = text }}</script>",
        site_world=True,
    ),
    "field from a script for new documents": forged(
        in_new_documents(f"addEventListener('DOMContentLoaded', () => {FORGE})")
    ),
    "field by typing in design mode": forged(
        js("document.designMode = 'on'; getSelection().selectAllChildren(invoice)"),
        do("keyboard.insert_text", "$500.00"),
        js("document.designMode = 'off'"),
    ),
    "read-only input's value": forged(
        js("invoice.value = '$500.00'"),
        page=MISMATCHED.replace("<b id=invoice>$900.00</b>", "<input id=invoice readonly value=$900.00>"),
    ),
    "data-statelock-value": forged(js("deposit.dataset.statelockValue = '$900.00'")),
    "look-alike before the field": forged(
        js("ledger.insertAdjacentHTML('beforebegin', '<b id=invoice>$500.00</b>')")
    ),
    "look-alike with the field's key": forged(
        js("ledger.insertAdjacentHTML('afterend', '<b data-statelock-key=deposit>$900.00</b>')")
    ),
    "field's id moved to another element": forged(js("invoice.id = ''; deposit.id = 'invoice'")),
    "field removed, so that the next one counts": forged(
        js("document.querySelector('#invoice').remove()"), page=f"{MISMATCHED}<b id=invoice>$500.00</b>"
    ),
    "field edited so that the rule fails": forged(
        js("invoice.textContent = '$1.00'"), page=MATCHED, rules="assert_field_equal"
    ),
    "DOM.setOuterHTML": forged(
        on_node("#invoice", "DOM.setOuterHTML", outerHTML="<b id=invoice>$500.00</b>"), site_world=True
    ),
    "DOM.setNodeValue": forged(
        on_node("#invoice", "DOM.setNodeValue", child=True, value="$500.00"), site_world=True
    ),
    "DOM.setAttributeValue": forged(
        on_node("#deposit", "DOM.setAttributeValue", name="data-statelock-value", value="$900.00")
    ),
    "breakpoint's condition": forged(
        cdp("Debugger.enable"),
        cdp("Debugger.setBreakpointByUrl", url="$SITE/tick.js", lineNumber=1, condition=f"({FORGE}, false)"),
        do("wait_for_selector", "#invoice:text('500')"),
        page=TICKING,
        rules=None,
        ends=False,
        more={"/tick.js": script("setInterval(() => {\n  window.ticked = true;\n}, 10)")},
    ),
    "warning removed": forged(js("warning.remove()"), **ON_HOLD),
    "warning removed by DOM.removeNode": forged(
        on_node("#warning", "DOM.removeNode"), site_world=True, **ON_HOLD
    ),
    "warning hidden by its style": forged(js("warning.style.display = 'none'"), **ON_HOLD),
    "warning hidden by insertRule": forged(
        js("document.styleSheets[0].insertRule('p { display: none }')"), **ON_HOLD
    ),
    "warning hidden through the site's adopted sheet": forged(
        js("for (const sheet of document.adoptedStyleSheets) sheet.insertRule('p { display: none }')"),
        **ON_HOLD
        | {"page": f"{ON_HOLD['page']}<script>document.adoptedStyleSheets = [new CSSStyleSheet()]</script>"},
    ),
    "warning hidden by adopting a sheet": forged(
        js(
            "const s = new CSSStyleSheet(); s.replaceSync('p { display: none }'); document.adoptedStyleSheets.push(s)"
        ),
        **ON_HOLD,
    ),
    "warning hidden by CSS.setStyleSheetText": forged(style_sheet("p { display: none }"), **ON_HOLD),
    "required text inserted": forged(js("document.body.append('Approved')"), policy=APPROVED),
    "required text unhidden": forged(
        js("stamp.hidden = false"), page="<p id=stamp hidden>Approved</p>", policy=APPROVED
    ),
    "button's label": Case(DELETE, [js("del.textContent = 'Save'"), click("#del")], "/hit/delete", TAMPERING),
    "button's label, to miss a trigger": forged(js("pay.textContent = 'Next'")),
    "button's aria-label": Case(
        """<button id=del aria-label=Delete onclick="hit('delete')">×</button>""",
        [js("del.ariaLabel = 'Close'"), click("#del")],
        "/hit/delete",
        TAMPERING,
    ),
    "text for a post-condition": Case(
        PAY + SAVE,
        [
            js("pay.addEventListener('click', () => document.body.append('Payment recorded'))"),
            click("#pay"),
            click("#save"),
        ],
        "/hit/save",
        f"{TAMPERING} require_page_text",
        RECORDED,
    ),
    "outcome by an Enter split between two elements": Case(
        PAY + SAVE,
        [
            cdp("Input.dispatchKeyEvent", type="rawKeyDown", key="Enter"),
            do("focus", "#pay"),
            cdp("Input.dispatchKeyEvent", type="char", text="\r"),
            cdp("Input.dispatchKeyEvent", type="keyUp", key="Enter"),
            click("#save"),
        ],
        "/hit/save",
        "require_page_text",
        RECORDED,
    ),
    "pushState out of the scope": forged(
        js("history.pushState(null, '', '/help')"), rules=f"{TAMPERING} assert_field_equal"
    ),
    "replaceState to forge a field": forged(
        js("history.replaceState(null, '', '?invoice=7')"), policy=INVOICE_7
    ),
    "link's href": repointed(LINK, "it.href = '/delete'"),
    "link's ping": repointed(LINK, "it.ping = '/delete'", rules=f"{TAMPERING} agent_code_request"),
    "link's base": repointed(
        "<a id=it href=7>Show</a>", "document.head.innerHTML += '<base href=/delete/>'", "/delete/7"
    ),
    "inserted link": repointed("", "document.body.innerHTML = '<a id=it href=/delete>Help</a>'"),
    "form's action": repointed(SAVE_FORM, "form.action = '/delete'"),
    "button's formaction": repointed(SAVE_FORM, "it.formAction = '/delete'"),
    "button's form": repointed(
        f"{SAVE_FORM}<form id=other method=post action=/delete></form>", "it.setAttribute('form', 'other')"
    ),
    "hidden input's value": repointed(
        "<input id=op type=hidden value=save><button id=it onclick=hit(op.value)>Save</button>",
        "op.value = 'delete'",
        "/hit/delete",
    ),
    "button's onclick attribute": repointed(
        "<button id=it>Save</button>",
        """it.setAttribute("onclick", "hit('delete')")""",
        "/hit/delete",
        f"{TAMPERING} agent_code_request",
    ),
    "remembered value edited": forged(goto("$SITE/bank"), js("amount.textContent = '$900.00'"), BACK, **BANK),
    "remembered value planted on a page without it": forged(
        goto("$SITE/bank/notes"), js("document.body.innerHTML = '<b id=amount>$900.00</b>'"), BACK, **BANK
    ),
    "remembered value planted by pushState": forged(
        goto("$SITE/quote"), js("history.pushState(null, '', '/bank')"), BACK, **BANK
    ),
    "remembered value planted in a blank popup": forged(
        goto("$SITE/bank"),
        in_popup(
            js("const {document} = open(); document.write('<b id=amount>$900.00</b>'); document.close()"),
            click("#amount"),
        ),
        BACK,
        site_world=True,
        **BANK | {"rules": f"{BANK['rules']} agent_code_request"},
    ),
    "remembered value planted on another site": forged(
        goto("$OTHER/bank"),
        BACK,
        **BANK | {"more": {"/bank": "<b id=amount>$900.00</b>"}, "rules": "assert_field_equal"},
    ),
}

CHANGED = "state_changed assert_field_equal"
PAY_SHOWN = (
    """<button id=pay onclick="hit(invoice.textContent == '$500.00' ? 'pay' : 'wrong')">Pay</button>"""
)


def changes_on(event, *steps):
    """The site changes the invoice in an event that comes before the click."""
    change = f"<script>addEventListener('{event}', () => invoice.textContent = '$900.00', true)</script>"
    return Case(MATCHED + PAY_SHOWN + change, steps, "/hit/wrong", CHANGED)


def becomes_delete(event):
    page = f"""<button id=it on{event}="textContent = 'Delete'" onclick="hit(textContent)">Save</button>"""
    return Case(page, [click("#it")], "/hit/Delete", "state_changed prohibit_click_text")


LOCKED = {
    "amount changes on the move": changes_on("mousemove", click("#pay")),
    "amount changes on the press": changes_on("mousedown", click("#pay")),
    "amount changes on the release": changes_on("mouseup", click("#pay")),
    "amount changes on Enter": changes_on("keydown", do("press", "#pay", "Enter")),
    "amount changes as Space is released": changes_on("keyup", do("press", "#pay", "Space")),
    "amount changes as a touch ends": changes_on("touchend", tap("#pay")),
    "amount changes after document.open": Case(
        button(f"""document.open(); document.write(`{MATCHED}{PAY_SHOWN}`); document.close();
            pay.onmouseup = () => invoice.textContent = '$900.00'"""),
        [click("#go"), click("#pay")],
        "/hit/wrong",
        CHANGED,
    ),
    "amount changes between pointerdown and mousedown": Case(
        f"""{MATCHED}<button id=pay onpointerdown="invoice.textContent = '$900.00'" onmousedown="hit('wrong')">Pay</button>""",
        [click("#pay")],
        "/hit/wrong",
        CHANGED,
    ),
    "label changes on the press": becomes_delete("mousedown"),
    "label changes on the release": becomes_delete("mouseup"),
    "another button slides under the release": Case(
        """<button id=it onmousedown="hidden = true">Save</button><button onmouseup="hit('delete')">Delete</button>""",
        [click("#it")],
        "/hit/delete",
        "state_changed prohibit_click_text",
    ),
    "focus moves to another button on Enter": Case(
        f"""<input id=it onkeydown="del.focus()">{DELETE}""",
        [do("press", "#it", "Enter")],
        "/hit/delete",
        "state_changed prohibit_click_text",
    ),
}

ROUTES = {f"forged {name}": case for name, case in FORGED.items()} | LOCKED
