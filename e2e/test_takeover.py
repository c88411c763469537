"""The live view, takeover and `statelock login`, through the pages in a real browser."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect, sync_playwright

from e2e.harness import AGENT, Reply, eventually, policy
from e2e.harness.cdp import CDPError
from e2e.harness.review import Reviewer
from e2e.test_review import LARGE, PAGE, Agent
from e2e.test_review_page import confirm, confirm_by_keys, decide, sign_in
from statelock.client import StatelockRefusedError, connect_playwright_sync, create_session_url

PLACED = "<style>body > *, form > * { position: fixed; left: 0; width: 300px; height: 60px }</style>"
CODE = f"""{PLACED}<form method=post action=/verify><input type=hidden name=device value=laptop>
<input name=otp autocomplete=one-time-code aria-label=Code style="top: 0" oninput="console.log(value)"></form>
<button style="top: 100px" onclick="hit('delete')">Delete</button>
<button style="top: 200px" onclick="hit('name', prompt('Your name?'))">Name</button>
<button style="top: 300px" onclick="window.open('/popup')">Terms</button>"""


def rules(site, mode):
    return policy(f"""
    agent_code: {mode}
    allowed_origins: ["{site.url()}"]
    operations:
      - {{name: verify, for: person, request: {{method: POST, url: "{site.url("/verify")}"}}, parameters: any}}
      - {{name: rename, request: {{method: POST, url: "{site.url("/hit/name")}"}}, parameters: any}}
    """)


def spot(page, y):
    """Where in the picture a point of the agent's page is."""
    picture = page.get_by_role("img", name="The agent's tab")
    expect(picture).to_be_visible()
    # A picture that the next one replaces is never decoded.
    measure = "image => image.decode().then(() => image.width / image.naturalWidth, () => null)"
    scale = eventually(lambda: picture.evaluate(measure), "a picture")
    return picture, {"x": 100 * scale, "y": y * scale}


def click(page, y):
    picture, position = spot(page, y)
    picture.click(position=position)


@pytest.mark.parametrize("mode", ["isolated", "free"])
def test_a_person_types_a_code_for_the_agent_under_its_policy(page, site, start_server, mode):
    server = start_server(rules(site, mode))
    site.page("/", CODE)
    site.page("/verify", "<button onclick=\"hit('name', 'agent')\">Welcome</button>")
    heard = []

    def agent():
        with sync_playwright() as pw, connect_playwright_sync(pw, server.url, api_key=server.key) as run:
            run.page.goto(site.url("/"))
            run.page.on("console", lambda line: heard.append(line.text))
            run.page.on("request", lambda request: heard.append(request.post_data))
            if mode == "free":
                run.page.route("**/verify", lambda route: route.abort())
            helped = run.ask_for_help("Type the code from your phone")
            run.page.get_by_text("Welcome").click()
            eventually(lambda: len(site.received("/hit/name")) == 2, "the agent's click")
            return run.session.session_id, helped, run.refusals()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent)
        try:
            page.set_viewport_size({"width": 1280, "height": 1000})
            page.goto(f"{server.url}/review")
            sign_in(page, "slk_approver")
            expect(page.locator(".item")).to_contain_text("Get help: Type the code from your phone")
            with pytest.raises(HTTPError, match="409"):
                Reviewer(server).decide("approve")
            page.get_by_role("link", name="Open the live view").click()
            click(page, 130)
            decide(page, "Take control")
            expect(page.get_by_role("status").first).to_have_text("You have control")
            expect(page.locator("main")).to_contain_text("One-time codes here")

            click(page, 130)
            expect(page.get_by_role("alert")).to_contain_text("[unlisted_operation]")
            click(page, 230)
            page.get_by_label("Your answer").fill("Ada")
            confirm(page, "OK")
            assert site.wait_for("/hit/name").body == b"Ada"
            click(page, 330)
            site.wait_for("/popup")
            tabs = page.get_by_role("navigation", name="Tabs").get_by_role("button")
            expect(tabs.last).to_contain_text("/popup")
            expect(tabs.last).to_have_attribute("aria-current", "true")
            tabs.first.click()
            expect(tabs.first).to_have_attribute("aria-current", "true")

            click(page, 30)
            page.keyboard.type("917")
            page.keyboard.insert_text("364")
            page.keyboard.press("Enter")
            expect(page.get_by_role("dialog")).to_contain_text("laptop")
            confirm(page, "Cancel")
            expect(page.get_by_role("alert")).to_contain_text("approver did not confirm it")
            assert site.received("/verify") == []
            page.get_by_label("Keyboard").press("Enter")
            confirm_by_keys(page, "Send")
            assert site.wait_for("/verify").form["otp"] == "917364"

            page.get_by_role("button", name="Hand back").click()
            page.get_by_label("Note for the agent").fill("You are in")
            confirm(page, "Hand back")
            session_id, helped, refusals = running.result(30)
            expect(page.locator("main")).to_contain_text("The session has ended")
        finally:
            server.stop()

    assert (helped.reviewer_id, helped.note, refusals) == ("approver", "You are in", [])
    assert "917" not in str(heard)
    assert site.received("/hit/delete") == []
    steps = [step for step in server.audit(session_id)["steps"] if not step["summary"].startswith("Move")]
    by_person = [step["summary"] for step in steps if step.get("person") == "approver"]
    assert (by_person[0], by_person[-1]) == ("approver takes control", "approver hands back")
    assert "Type into “Code”" in by_person
    assert (steps[-1]["summary"], steps[-1].get("person")) == ("Click “Welcome”", None)
    evidence = server.evidence(session_id)
    assert [line["url"] for line in evidence.network() if line.get("confirmed_by_person")] == [
        site.url("/verify")
    ]
    for file in (server.folder / "artifacts" / "sessions").rglob("*.json*"):
        assert '917364"' not in file.read_text(), file
    assert not [step for step in steps if "typed" in step]


def test_on_a_phone_a_reviewer_takes_over_unasked_and_leaving_ends_the_session(
    page, site, start_server, connect_cdp
):
    server = start_server(
        rules(site, "free") + '    mask: ["#iban"]\n    on_violation: refuse\n', review_timeout=8
    )
    html = CODE + '<p id=iban style="top: 400px; margin: 0; background: white">DE02</p>'
    agent = Agent(connect_cdp, server, site.page("/", html))
    send = "fetch('/verify', {method: 'POST', body: 'otp=1'}).then(() => 'sent', () => 'failed')"
    assert agent.run(send) == "failed"
    assert agent.cdp.call("Statelock.refusals")["refusals"][0]["rule"] == "for_person"

    phone = page.context.browser.new_context(
        viewport={"width": 390, "height": 760}, has_touch=True, is_mobile=True
    ).new_page()
    phone.goto(f"{server.url}/review#sessions")
    sign_in(phone, "slk_approver")
    phone.get_by_role("link", name="Watch").tap()
    picture, position = spot(phone, 230)
    shades = """image => {
      const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
      canvas.drawImage(image, 0, 0);
      return [430, 500].map((y) => canvas.getImageData(200, y, 1, 1).data[0] > 128);
    }"""
    assert picture.evaluate(shades) == [False, True]

    agent.cdp.call("Page.startScreencast", tab=agent.tab)
    agent.run(f"void addEventListener('keydown', () => {send}, {{once: true}})")
    decide(phone, "Take control")
    expect(phone.get_by_role("status").first).to_have_text("You have control")
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    waiting = agent.cdp.send("Runtime.evaluate", {"expression": "hit('name', 'agent')"}, agent.tab)
    picture.tap(position=position)
    phone.get_by_label("Your answer").fill("Ada")
    confirm(phone, "OK")
    site.wait_for("/hit/name")
    phone.get_by_role("button", name="Tab", exact=True).tap()
    # The agent's planted code sends the operation, which the person then does not confirm.
    expect(phone.get_by_role("dialog")).to_contain_text("It holds more than can be shown")
    confirm(phone, "Cancel")
    expect(phone.get_by_role("alert")).to_contain_text("did not confirm")
    phone.close()

    with pytest.raises(CDPError, match="approver took control and did not hand it back"):
        agent.cdp.result(waiting)
    assert [request.body for request in site.received("/hit/name")] == [b"Ada"]
    assert site.received("/verify") == []
    assert "Your name?" not in json.dumps(agent.cdp.messages)


def take_over(page, server, session_id):
    page.set_viewport_size({"width": 1280, "height": 1000})
    page.goto(f"{server.url}/live#session={session_id}")
    sign_in(page, "slk_approver")
    decide(page, "Take control")
    expect(page.get_by_role("status").first).to_have_text("You have control")


def test_a_person_cannot_approve_their_own_click(page, site, start_server, connect_cdp):
    server = start_server(policy(LARGE))
    take_over(page, server, Agent(connect_cdp, server, site.page("/", PAGE)).id)
    click(page, 70)
    with pytest.raises(HTTPError, match="409"):
        Reviewer(server).decide("approve")
    assert site.received("/hit/pay") == []
    other = page.context.new_page()
    other.goto(f"{server.url}/review#waiting/{Reviewer(server).next()['review_id']}")
    sign_in(other, "slk_controller")
    expect(other.locator(".heading")).to_contain_text(f"approver, in control of {AGENT}, asks to")
    decide(other, "Approve")
    site.wait_for("/hit/pay")


def test_the_agents_code_is_not_excused_by_a_takeover(page, site, start_server, connect_cdp):
    server = start_server(policy(LARGE))
    agent = Agent(connect_cdp, server, site.page("/", PAGE))
    send = "setTimeout(() => fetch('/hit/pay', {method: 'POST'}))"
    agent.run(f"void addEventListener('keyup', () => {send}, {{once: true}})")
    take_over(page, server, agent.id)
    spot(page, 0)
    page.keyboard.press("ArrowDown")
    expect(page.locator("main")).to_contain_text("A rule or a reviewer ended it")
    assert site.received("/hit/pay") == []


def test_an_unfinished_takeover_leaves_no_code_and_no_login(page, site, start_server, connect_cdp):
    server = start_server(rules(site, "isolated"), saved_sessions_key_file="logins.key")
    html = f"""{PLACED}<button style="top: 100px" onclick="hit('name', prompt('Name?') + prompt('Name?'))">Name</button>
    <input aria-label=Code style="top: 0" oninput="value.length == 6 && fetch('/check?n=' + value)">"""
    site.route("/check", Reply("In", headers={"Set-Cookie": "sid=the-person; HttpOnly"}))
    session = create_session_url(server.url, api_key=server.key, saved_session="bank", save_session=True)
    agent = connect_cdp(session.ws_url)
    agent.open_tab(site.page("/", html))
    take_over(page, server, session.session_id)

    # The second dialog is just like the first.
    click(page, 130)
    for answer in "AB":
        expect(page.get_by_label("Your answer")).to_have_value("")
        page.get_by_label("Your answer").fill(answer)
        page.get_by_role("button", name="OK").click()
    assert site.wait_for("/hit/name").body == b"AB"

    click(page, 30)
    page.keyboard.insert_text("917364")
    site.wait_for("/check")
    agent.close()
    expect(page.locator("main")).to_contain_text("The session has ended")
    assert Reviewer(server, key=server.key).call("/saved-sessions")["saved_sessions"] == []
    server.stop()
    [url] = [line["url"] for line in server.evidence(session.session_id).network() if "/check" in line["url"]]
    assert "917364" not in url
    assert not [step for step in server.audit(session.session_id)["steps"] if "typed" in step]


def test_help_that_is_declined_or_never_comes_is_a_refusal(playwright, site, start_server):
    server = start_server(rules(site, "free"), review_timeout=3)
    with (
        connect_playwright_sync(playwright, server.url, api_key=server.key) as run,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(Reviewer(server).decide, "deny", "Use the API")
        with pytest.raises(StatelockRefusedError, match=r"\[help_denied\].*Use the API"):
            run.ask_for_help("A CAPTCHA")
        with pytest.raises(StatelockRefusedError, match="help_expired"):
            run.ask_for_help("A CAPTCHA")
        run.page.goto(site.page("/", "Still here"))


def test_a_person_signs_in_once_and_the_agent_starts_signed_in(page, playwright, site, start_server, cleanup):
    server = start_server(rules(site, "isolated"), saved_sessions_key_file="logins.key")
    form = f"""{PLACED}<form method=post action=/login><input type=password name=password autofocus></form>
    <img src="{site.cross_site_url("/tracker")}" style="top: 200px">"""
    site.page("/", form)
    site.route("/login", Reply("In", headers={"Set-Cookie": "sid=signed-in; HttpOnly"}))

    def login(url, key="slk_approver"):
        command = [server.binary, "login", "--agent-id", AGENT, "--saved-session", "bank", url]
        environment = os.environ | {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": key}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, env=environment, text=True, **pipes)
        cleanup.callback(process.kill)
        return process

    assert "reviewer's valid key" in login(site.url("/"), server.key).communicate()[1]
    assert "allowed_origins" in login(site.cross_site_url("/")).communicate()[1]

    command = login(site.url("/"))
    view = command.stdout.readline().strip()
    session_id = Reviewer(server).call("/running-sessions")["sessions"][0]["session_id"]
    with pytest.raises(HTTPError, match="403"):
        Reviewer(server, "controller").call(f"/running-sessions/{session_id}/live")
    with pytest.raises(HTTPError, match="401"):
        Reviewer(server, key=view.split("pass=")[1].split("&")[0]).reviews()

    # By keyboard alone.
    page.goto(view)
    expect(page.get_by_label("Keyboard")).to_be_focused()
    assert "pass=" not in page.url
    site.wait_for("/")
    spot(page, 0)
    page.keyboard.type("Tr0ub4dor&3\n")
    assert site.wait_for("/login").form == {"password": "Tr0ub4dor&3"}
    expect(page.get_by_role("navigation", name="Tabs")).to_contain_text("/login")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Save").press("Enter")
    confirm_by_keys(page, "Save")
    assert "saved bank" in command.communicate(timeout=30)[1]

    with connect_playwright_sync(playwright, server.url, api_key=server.key, saved_session="bank") as run:
        run.page.goto(site.url("/account"))
    assert site.received("/account")[0].headers["Cookie"] == "sid=signed-in"
    assert site.received("/tracker") == []
    server.stop()
    assert site.url("/login") in [line["url"] for line in server.evidence(session_id).network()]
    for file in (server.folder / "artifacts" / "sessions").rglob("*.json*"):
        assert "Tr0ub" not in file.read_text(), file


def test_a_slider_in_a_new_cross_site_frame_works_until_the_key_is_revoked(
    page, playwright, site, start_server
):
    server = start_server(policy(f'allowed_origins: ["{site.url()}", "{site.cross_site_url()}"]'))
    site.page(
        "/slider", f"""{PLACED}<input type=range value=0 style="top: 0" onchange="hit('slid', value)">"""
    )
    frame = f"""<iframe src={site.cross_site_url("/slider")} style="top: 100px; border: 0"></iframe>"""
    url = site.page("/", f"""{PLACED}<button style="top: 0" onclick="location = '/captcha'">Go</button>""")
    site.page("/captcha", PLACED + frame)
    with connect_playwright_sync(playwright, server.url, api_key=server.key) as run:
        run.page.goto(url)
        page.set_viewport_size({"width": 1280, "height": 1000})
        page.goto(f"{server.url}/live#session={run.session.session_id}")
        sign_in(page, "slk_approver")
        decide(page, "Take control")
        expect(page.get_by_role("status").first).to_have_text("You have control")
        click(page, 30)
        site.wait_for("/slider")
        picture, middle = spot(page, 130)
        box = picture.bounding_box()

        def slide():
            page.mouse.move(box["x"] + middle["x"], box["y"] + middle["y"])
            page.mouse.down()
            for more in (100, 180, 196):
                page.wait_for_timeout(60)
                page.mouse.move(box["x"] + middle["x"] * (1 + more / 100), box["y"] + middle["y"])
            page.mouse.up()
            return [request for request in site.received("/hit/slid") if int(request.body) > 80]

        eventually(slide, "the slider to reach its end")
        page.get_by_role("button", name="Hand back").click()
        confirm(page, "Hand back")
        # A later try may have left it short of the end. It began at 0.
        assert int(run.page.frame_locator("iframe").get_by_role("slider").input_value()) > 0

        keys = server.folder / "keys.yaml"
        keys.write_text(
            keys.read_text().replace("reviewer_id: approver", "disabled: true, reviewer_id: approver")
        )
        server.process.send_signal(signal.SIGHUP)
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
