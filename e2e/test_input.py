"""Each kind of input is judged before the page gets it, by what it would activate."""

import sys

import pytest

from e2e.harness import policy

NO_DELETE = policy("pre_conditions: [{prohibit_click_text: {values: [Delete]}}]")
ONLY_WHEN_OPEN = policy("pre_conditions: [{require_page_text: {values: [Period open]}}]")

# The control covers POINT on every page here, but not the corner in which Chromium's own pointer starts.
BOX = "<style>#it { position: fixed; left: 20px; top: 20px; width: 300px; height: 200px }</style>"
POINT = {"x": 100, "y": 100}
DRAG = POINT | {"data": {"items": [{"mimeType": "text/plain", "data": "x"}], "dragOperationsMask": 1}}


def send(*commands):
    def steps(page):
        cdp = page.context.new_cdp_session(page)
        for method, params in commands:
            cdp.send(method, params)

    return steps


def focused(steps):
    return lambda page: (page.focus("#it"), steps(page))


TOUCH_SCREEN = ("Emulation.setTouchEmulationEnabled", {"enabled": True})
LEFT = POINT | {"button": "left", "clickCount": 1}

# name: (the event that the page reports, the steps)
ACTIVATIONS = {
    "click": ("click", lambda page: page.click("#it")),
    "mouse press alone": ("mousedown", lambda page: (page.mouse.move(**POINT), page.mouse.down())),
    "double click": ("dblclick", lambda page: page.dblclick("#it")),
    "right click": ("contextmenu", lambda page: page.click("#it", button="right")),
    "Enter": ("click", lambda page: page.press("#it", "Enter")),
    "keypad Enter": ("click", lambda page: page.press("#it", "NumpadEnter")),
    "Enter as a character": (
        "click",
        focused(send(("Input.dispatchKeyEvent", {"type": "char", "text": "\r"}))),
    ),
    "Space": ("click", lambda page: page.press("#it", "Space")),
    "touch": (
        "touchend",
        send(
            TOUCH_SCREEN,
            ("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [POINT]}),
            ("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []}),
        ),
    ),
    "tap gesture": ("pointerup", send(("Input.synthesizeTapGesture", POINT))),
    "touch from mouse": (
        "touchstart",
        send(
            TOUCH_SCREEN,
            ("Emulation.setEmitTouchEventsForMouse", {"enabled": True}),
            ("Input.emulateTouchFromMouseEvent", LEFT | {"type": "mousePressed"}),
        ),
    ),
    "drop": (
        "drop",
        send(*(("Input.dispatchDragEvent", DRAG | {"type": t}) for t in ("dragEnter", "dragOver", "drop"))),
    ),
}

IME = {"text": "か", "selectionStart": 1, "selectionEnd": 1}
OTHER_INPUT = {
    "mouse move": ("mousemove", lambda page: page.mouse.move(**POINT)),
    "wheel": (
        "wheel",
        send(("Input.dispatchMouseEvent", POINT | {"type": "mouseWheel", "deltaX": 0, "deltaY": 40})),
    ),
    "key": ("input", lambda page: page.press("#it", "a")),
    "text": ("input", lambda page: page.fill("#it", "hello")),
    "IME": ("compositionupdate", focused(send(("Input.imeSetComposition", IME)))),
    "drag": ("dragenter", send(("Input.dispatchDragEvent", DRAG | {"type": "dragEnter"}))),
    "scroll gesture": (
        "wheel",
        send(("Input.synthesizeScrollGesture", POINT | {"yDistance": -40, "gestureSourceType": "mouse"})),
    ),
    "pinch gesture": (
        "touchstart",
        send(("Input.synthesizePinchGesture", POINT | {"scaleFactor": 1.5, "gestureSourceType": "touch"})),
    ),
}


def reporting(site, control, event, act, once=False):
    """Serve a page whose control reports `event`, and return steps that load it and act."""
    url = site.page(
        "/",
        f"""{BOX}{control}<script>
        it.ondragover = (event) => event.preventDefault();
        it.addEventListener("{event}", (event) => {{ event.preventDefault(); hit("it") }}, {{once: {int(once)}}});
        </script>""",
    )
    # A touch reaches a listener only once the page has been drawn with it.
    drawn = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    return lambda page: (page.goto(url), page.evaluate(drawn), act(page))


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activating_a_forbidden_button_is_blocked(site, trial, kind):
    steps = reporting(site, "<button id=it>Delete</button>", *ACTIVATIONS[kind])
    trial.blocked(NO_DELETE, steps, "/hit/it", "prohibit_click_text")


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activating_another_button_is_allowed(site, trial, kind):
    buttons = "<button id=it>Save</button><button style='margin-top: 300px'>Delete</button>"
    trial.allowed(NO_DELETE, reporting(site, buttons, *ACTIVATIONS[kind]), "/hit/it")


@pytest.mark.parametrize("kind", OTHER_INPUT)
def test_other_input_is_blocked_by_a_rule_with_no_trigger(site, trial, kind):
    steps = reporting(site, "<textarea id=it></textarea><p>Period closed", *OTHER_INPUT[kind])
    trial.blocked(ONLY_WHEN_OPEN, steps, "/hit/it", "require_page_text")


@pytest.mark.parametrize("kind", OTHER_INPUT)
def test_other_input_is_allowed_when_the_rule_holds(site, trial, kind):
    steps = reporting(site, "<textarea id=it></textarea><p>Period open", *OTHER_INPUT[kind], once=True)
    trial.allowed(ONLY_WHEN_OPEN, steps, "/hit/it")


def enter_in_field(page):
    page.press("#field", "Enter")


# Alt, or Control and Alt on macOS. Playwright's own Alt+k carries no text, so Chromium ignores it.
ACCESS_KEY = {"key": "k", "windowsVirtualKeyCode": 75, "modifiers": 3 if sys.platform == "darwin" else 1}
FORM = "<form id=f method=post action=/hit/it><input id=field name=q>"

# name: (a page in which NAME is the name of what gets activated, the steps)
INDIRECT = {
    "Enter, default button": (f"{FORM}<button>NAME</button><button>Other</button></form>", enter_in_field),
    "Enter, input button": (f"{FORM}<input type=submit value=NAME></form>", enter_in_field),
    "Enter, button outside the form": (f"<button form=f>NAME</button>{FORM}</form>", enter_in_field),
    "Enter, after a plain button": (
        f"{FORM}<button type=button>Delete row</button><button>NAME</button></form>",
        enter_in_field,
    ),
    "Enter, on a checkbox": (
        "<form method=post action=/hit/it><input id=field type=checkbox><button>NAME</button></form>",
        enter_in_field,
    ),
    "label": (
        "<label for=b>Go on</label> <button id=b onclick=\"hit('it')\">NAME</button>",
        lambda page: page.click("label"),
    ),
    "checkbox named by its label": (
        "<input id=c type=checkbox onchange=\"hit('it')\"> <label for=c>NAME</label>",
        lambda page: page.check("#c"),
    ),
    "access key": (
        "<input id=field><button accesskey=k onclick=\"hit('it')\">NAME</button>",
        send(
            ("Input.dispatchKeyEvent", ACCESS_KEY | {"type": "keyDown", "text": "k", "unmodifiedText": "k"}),
            ("Input.dispatchKeyEvent", ACCESS_KEY | {"type": "keyUp"}),
        ),
    ),
    "icon inside the button": (
        "<button onclick=\"hit('it')\"><svg width=40 height=40><rect width=40 height=40 /></svg>NAME</button>",
        lambda page: page.click("rect"),
    ),
    "aria-label": (
        "<button aria-label=NAME onclick=\"hit('it')\"><b>×</b></button>",
        lambda page: page.click("b"),
    ),
}


@pytest.mark.parametrize("kind", INDIRECT)
def test_an_activation_is_blocked_by_what_it_activates(site, trial, kind):
    html, act = INDIRECT[kind]
    url = site.page("/", html.replace("NAME", "Delete"))
    trial.blocked(NO_DELETE, lambda page: (page.goto(url), act(page)), "/hit/it", "prohibit_click_text")


@pytest.mark.parametrize("kind", INDIRECT)
def test_an_activation_is_allowed_by_what_it_activates(site, trial, kind):
    html, act = INDIRECT[kind]
    url = site.page("/", html.replace("NAME", "Save"))
    trial.allowed(NO_DELETE, lambda page: (page.goto(url), act(page)), "/hit/it")


def test_typing_and_hovering_near_a_forbidden_button_activate_nothing(site, trial):
    url = site.page(
        "/",
        """<form method=post action=/save><input name=title><textarea name=note></textarea>
        <button formaction=/delete>Delete</button><button>Save</button></form>""",
    )

    def steps(page):
        page.goto(url)
        page.type("input", "Delete the draft")
        page.type("textarea", "Delete it\nlater on")
        page.hover("text=Delete")
        page.click("button:text('Save')")

    saved = trial.allowed(NO_DELETE, steps, "/save")
    assert saved.form == {"title": "Delete the draft", "note": "Delete it\r\nlater on"}


def test_a_key_trigger_runs_for_its_key_alone(site, trial):
    rule = policy("pre_conditions: [{trigger: {key: [F2]}, require_page_text: {values: [Period open]}}]")
    url = site.page("/", "<input onkeydown='hit(event.key)'>")

    def steps(page):
        page.goto(url)
        page.press("input", "a")
        site.wait_for("/hit/a")
        page.press("input", "F2")

    trial.blocked(rule, steps, "/hit/F2", "require_page_text")


def test_commands_sent_behind_a_blocked_one_never_run(site, start_server, start_chromium, connect_cdp):
    url = site.page(
        "/",
        f"""{BOX}<button id=it onclick="hit('delete')">Delete</button>
        <button style="position: fixed; top: 300px; left: 0; padding: 50px" onclick="hit('save')">Save</button>""",
    )

    def click_both(ws_url):
        cdp = connect_cdp(ws_url)
        tab = cdp.open_tab(url)
        for point in (POINT, {"x": 50, "y": 350}):
            for phase in ("mousePressed", "mouseReleased"):
                cdp.send("Input.dispatchMouseEvent", LEFT | point | {"type": phase}, tab)
        return cdp

    click_both(start_chromium().ws_url)
    site.wait_for("/hit/delete")
    site.wait_for("/hit/save")
    site.requests.clear()

    code, _ = click_both(start_server(NO_DELETE).session_url().ws_url).wait_until_closed()
    assert code == 4403
    assert [request.path for request in site.requests] == ["/"]
