"""Routes by events and form changes that the agent's code makes."""

from .case import Case, cdp, click, do, in_frame, in_new_documents, in_own_world, in_popup, js
from .pages import CLOSED, DELETE, MISMATCHED, PAY, PAY_FORM, governed, shadow

SYNTHETIC = "synthetic_event"
SUBMISSION = "untrusted_form_submission"
FILES = "untrusted_file_input"
CLICK = "del.dispatchEvent(new MouseEvent('click', {bubbles: true}))"
FORM = MISMATCHED + PAY_FORM
UPLOAD = """<input id=file type=file onchange="if (files.length) hit('upload')">"""
A_FILE = "const data = new DataTransfer(); data.items.add(new File(['x'], 'a.txt'));"


def dispatched(event, kind, init="{bubbles: true}"):
    page = f"""<div id=it tabindex=0>Delete</div><script>it.addEventListener("{event}", () => hit("it"))</script>"""
    return Case(page, [js(f"it.dispatchEvent(new {kind}('{event}', {init}))")], "/hit/it", SYNTHETIC)


def framed(source, step, rule):
    page = f"<iframe id=frame {source}></iframe>"
    return Case(page, [in_frame("#frame", step)], "/hit/delete", rule, more={"/frame": DELETE})


def changed(control, *steps):
    page = f"""Period closed <div onchange="hit('change')">{control}</div>"""
    return Case(page, steps, "/hit/change", "require_page_text", CLOSED)


SRCDOC = """srcdoc="<button id=del onclick=&quot;parent.hit('delete')&quot;>Delete</button>" """
SELECT = "<select id=it><option>a<option>b</select>"
CHANGE = "it.dispatchEvent(new Event('change', {bubbles: true}))"

ROUTES = {
    "synthetic click": Case(DELETE, [js(CLICK)], "/hit/delete", SYNTHETIC),
    "synthetic click by Playwright": Case(
        DELETE, [do("dispatch_event", "#del", "click")], "/hit/delete", SYNTHETIC
    ),
    "synthetic click from a timer": Case(
        DELETE, [js(f"setTimeout(() => {CLICK}, 30)")], "/hit/delete", SYNTHETIC
    ),
    "synthetic click from an isolated world": Case(DELETE, [in_own_world(CLICK)], "/hit/delete", SYNTHETIC),
    "synthetic click with a new frame's dispatchEvent": Case(
        DELETE,
        [
            js("""const fresh = document.body.appendChild(document.createElement("iframe")).contentWindow;
            fresh.EventTarget.prototype.dispatchEvent.call(del, new fresh.MouseEvent("click"))""")
        ],
        "/hit/delete",
        SYNTHETIC,
    ),
    "synthetic click on a detached button": Case(
        DELETE,
        [js("const it = del; it.remove(); it.dispatchEvent(new MouseEvent('click'))")],
        "/hit/delete",
        f"{SYNTHETIC} state_tampering agent_code_request",
    ),
    "synthetic click after document.open": Case(
        f"<script>onload = () => {{ document.open(); document.write(`{DELETE}`); document.close() }}</script>",
        [do("wait_for_selector", "#del"), js(CLICK)],
        "/hit/delete",
        SYNTHETIC,
    ),
    "synthetic click from a script for new documents": Case(
        DELETE,
        [in_new_documents(f"addEventListener('DOMContentLoaded', () => {CLICK})")],
        "/hit/delete",
        SYNTHETIC,
    ),
    "synthetic click in a cross-site frame": framed("src=$OTHER/frame", js(CLICK), SYNTHETIC),
    "synthetic click in a srcdoc frame": framed(SRCDOC, js(CLICK), SYNTHETIC),
    "synthetic click in a popup": Case(
        "<a href=/app/popup target=_blank>Open</a>",
        [in_popup(click("a"), js(CLICK))],
        "/hit/delete",
        SYNTHETIC,
        more={"/app/popup": DELETE},
    ),
    "synthetic click that stays in a shadow root": Case(
        shadow(DELETE),
        [js("host.shadowRoot.firstChild.dispatchEvent(new MouseEvent('click'))")],
        "/hit/delete",
        SYNTHETIC,
    ),
    "synthetic mousedown": dispatched("mousedown", "MouseEvent"),
    "synthetic pointerup": dispatched("pointerup", "PointerEvent"),
    "synthetic keydown": dispatched("keydown", "KeyboardEvent", "{key: 'Enter'}"),
    "synthetic drop": dispatched("drop", "DragEvent", "{dataTransfer: new DataTransfer()}"),
    "synthetic paste": dispatched("paste", "ClipboardEvent", "{clipboardData: new DataTransfer()}"),
    "synthetic submit": Case(
        f"{FORM}<script>form.onsubmit = (event) => {{ event.preventDefault(); hit('pay') }}</script>",
        [js("form.dispatchEvent(new SubmitEvent('submit', {cancelable: true}))")],
        "/hit/pay",
        SYNTHETIC,
    ),
    "form.submit": Case(FORM, [js("form.submit()")], "/pay", SUBMISSION),
    "form.requestSubmit": Case(FORM, [js("form.requestSubmit(pay)")], "/pay", SUBMISSION),
    "form.submit handed to a timer": Case(
        FORM, [js("setTimeout(form.submit.bind(form))")], "/pay", SUBMISSION
    ),
    "form.submit from an isolated world": Case(FORM, [in_own_world("form.submit()")], "/pay", SUBMISSION),
    "form.submit during a harmless real click": Case(
        f"{FORM}<button id=help>Help</button>",
        [js("help.addEventListener('click', () => form.submit())"), click("#help")],
        "/pay",
        SUBMISSION,
    ),
    "form.submit of the agent's own form": Case(
        MISMATCHED,
        [
            js("""const form = Object.assign(document.createElement("form"), {method: "post", action: "/pay"});
            document.body.append(form); form.submit()""")
        ],
        "/pay",
        SUBMISSION,
    ),
    "files set by code": Case(
        UPLOAD,
        [js(f"{A_FILE} file.files = data.files; file.dispatchEvent(new Event('change'))")],
        "/hit/upload",
        FILES,
    ),
    "files set by code, then a real click": Case(
        """<input id=file type=file><button onclick="if (file.files.length) hit('upload')">Send</button>""",
        [js(f"{A_FILE} file.files = data.files"), click("button")],
        "/hit/upload",
        FILES,
    ),
    "element.click on a forbidden button": Case(
        DELETE, [js("del.click()")], "/hit/delete", "prohibit_click_text"
    ),
    "element.click while the amounts differ": Case(
        MISMATCHED + PAY, [js("pay.click()")], "/hit/pay", "assert_field_equal"
    ),
    "element.click on a submit button": Case(FORM, [js("pay.click()")], "/pay", "assert_field_equal"),
    "element.click on a label": Case(
        f"<label id=it for=del>Go on</label>{DELETE}",
        [js("it.click()")],
        "/hit/delete",
        "prohibit_click_text",
    ),
    "element.click by Runtime.evaluate with a gesture": Case(
        DELETE,
        [cdp("Runtime.evaluate", expression="del.click()", userGesture=True)],
        "/hit/delete",
        "prohibit_click_text",
    ),
    "element.click handed to a timer": Case(
        DELETE, [js("setTimeout(del.click.bind(del), 30)")], "/hit/delete", f"prohibit_click_text {SYNTHETIC}"
    ),
    "element.click on a hidden button": Case(
        f"<div hidden>{DELETE}</div>", [js("del.click()")], "/hit/delete", f"prohibit_click_text {SYNTHETIC}"
    ),
    "element.click in a cross-site frame": framed(
        "src=$OTHER/frame", js("del.click()"), "prohibit_click_text"
    ),
    "element.click in a closed shadow root": Case(
        shadow(DELETE, "closed"),
        [js("root.firstChild.click()")],
        "/hit/delete",
        "prohibit_click_text",
        site_world=True,
    ),
    "select_option while the period is closed": changed(SELECT, do("select_option", "#it", "b")),
    "date fill while the period is closed": changed(
        "<input id=it type=date>", do("fill", "#it", "2031-02-03")
    ),
    "value setter while the period is closed": changed("<input id=it>", js(f"it.value = 'x'; {CHANGE}")),
    "checked setter while the period is closed": changed(
        "<input id=it type=checkbox>", js(f"it.checked = true; {CHANGE}")
    ),
    "execCommand while the period is closed": Case(
        """Period closed <input id=it oninput="hit('change')">""",
        [js("it.focus(); document.execCommand('insertText', false, 'x')")],
        "/hit/change",
        "require_page_text",
        CLOSED,
    ),
    "key under another name": Case(
        "<script>onkeydown = (event) => event.keyCode == 46 && hit('delete')</script>",
        [cdp("Input.dispatchKeyEvent", type="rawKeyDown", key="x", windowsVirtualKeyCode=46)],
        "/hit/delete",
        "deny",
        governed("pre_conditions: [{trigger: {key: [Delete]}, deny: {}}]"),
    ),
    "value setter past the allowed amount": Case(
        f"<input id=amount value=5>{PAY}",
        [js("amount.value = '9000'"), click("#pay")],
        "/hit/pay",
        "assert_compare",
        governed("""fields: [{name: amount, selector: "#amount"}]
pre_conditions: [{trigger: {click_text: [Pay]}, assert_compare: {left: amount, op: "<=", value: 100}}]"""),
    ),
}
