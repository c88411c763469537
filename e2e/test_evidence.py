"""What a session leaves on disk, and what it must not."""

import base64
import shutil

import pytest

from e2e.harness import AGENT, Reply, eventually, policy
from e2e.harness.cdp import CDPError
from e2e.harness.leaks import leaks
from statelock.client import StatelockPolicyViolationError

POLICY = policy("""
    pre_conditions: [{prohibit_click_text: {values: [Delete]}}]
    post_conditions: [{trigger: {click_text: [Save]}, require_page_text: {values: [Stored]}}]
""")
SAVE = "<button id=save onclick=\"hit('save'); document.body.append('Stored')\">Save</button>"
DELETE = "<button id=delete onclick=\"hit('delete')\">Delete</button>"


def clicking(url, selector):
    return lambda page: (page.goto(url), page.click(selector))


def test_every_action_has_a_record_and_every_page_load_a_line(site, trial):
    url = site.page("/", f"<title>Notes</title>{SAVE}<p data-statelock-key=total>$12.50")
    trial.allowed(POLICY, clicking(url, "#save"), "/hit/save")
    evidence = trial.evidence()

    records = evidence.records()
    assert [(r["context"]["sequence"], r["context"]["params"]["type"]) for r in records] == [
        (1, "mouseMoved"),
        (2, "mousePressed"),
        (3, "mouseReleased"),
    ]
    for record in records:
        assert {"post_verdict", "policy_violation", "post_policy_violation", "review"} <= record.keys()
        assert (record["schema_version"], record["verdict"]["decision"]) == ("4", "allow")
        context = record["context"]
        assert (context["session_id"], context["agent_id"]) == (trial.session_id, AGENT)
        assert (context["method"], context["action_kind"]) == ("Input.dispatchMouseEvent", "mouse")

    before = records[1]["context"]["browser_state"]
    assert (before["url"], before["title"], before["extracted_fields"]) == (url, "Notes", {"total": "$12.50"})
    assert {"tag_name": "BUTTON", "id": "save", "text": "Save"}.items() <= before["target_element"].items()
    assert records[2]["post_verdict"]["decision"] == "allow"
    assert "Stored" in records[2]["context"]["post_browser_state"]["page_text"]
    for picture in (evidence.action(2) / "screenshot.jpg", evidence.action(3) / "post-screenshot.jpg"):
        assert picture.read_bytes().startswith(b"\xff\xd8")

    requests = {(line["method"], line["url"]): line["initiated_by"] for line in evidence.network()}
    assert requests["GET", url] == "agent_navigation"
    assert requests["POST", site.url("/hit/save")] == "site"


def test_an_agent_cannot_swell_the_evidence(start_server, connect_cdp):
    server = start_server(policy("on_violation: refuse"), max_session_evidence_bytes=100_000)
    session = server.session_url()
    cdp = connect_cdp(session.ws_url)
    nested = list(range(100_000))
    for _ in range(190):
        nested = [nested]
    with pytest.raises(CDPError, match="rewrites"):
        cdp.call("Debugger.setScriptSource", {"padding": nested}, cdp.open_tab("about:blank"))
    cdp.close()

    cdp = connect_cdp(server.session_url().ws_url)
    tab = cdp.open_tab("about:blank")

    def type_on():
        for _ in range(2000):
            cdp.call("Input.insertText", {"text": "a" * 10_000}, tab)

    with pytest.raises(CDPError, match="evidence"):
        type_on()
    server.stop()
    assert "STATELOCK_MAX_SESSION_EVIDENCE_BYTES" in server.log()
    evidence = server.evidence(session.session_id)
    assert evidence.record(1)["context"]["params"]["statelock_cut"]["bytes"] > 500_000
    assert sum(path.stat().st_size for path in evidence.folder.rglob("*") if path.is_file()) < 50_000


def test_personal_data_is_redacted(site, trial):
    personal = ["123-45-6789", "4111 1111 1111 1111", "someone@example.com"]
    url = site.page("/", f"{SAVE}<input><p>{', '.join(personal)}, order 4111 1111 1111 1112")

    def steps(page):
        page.goto(f"{url}?to={personal[2]}")
        page.fill("input", personal[0])
        page.click("#save")

    trial.allowed(POLICY, steps, "/hit/save")
    evidence = trial.evidence()
    assert [evidence.files_holding(text) for text in personal] == [[], [], []]
    # This number fails the Luhn check, so it is no card.
    assert evidence.files_holding("[REDACTED], order 4111 1111 1111 1112")


@pytest.mark.parametrize("how", ["fill", "press_sequentially"])
@pytest.mark.parametrize("where", ["page", "shadow root", "cross-site iframe"])
def test_a_password_is_never_stored(site, trial, how, where):
    password = "Zq~Xj^Qz"
    form = "<input type=password onchange=\"hit('login', this.value)\">"
    site.page("/login", form)
    html = {
        "page": form,
        "shadow root": f"<div><template shadowrootmode=open>{form}</template></div>",
        "cross-site iframe": f"<iframe src='{site.cross_site_url('/login')}'></iframe>",
    }[where]
    url = site.page("/", html)

    def steps(page):
        page.goto(url)
        field = (page.frame_locator("iframe") if "iframe" in where else page).locator("input")
        getattr(field, how)(password)
        field.press("Enter")

    assert trial.allowed(POLICY, steps, "/hit/login").body.decode() == password
    evidence = trial.evidence()
    assert evidence.files_holding("[SECRET]")
    for trace in [password, '"KeyZ"', '"KeyQ"', '"Digit6"', *(f'"{character}"' for character in password)]:
        assert evidence.files_holding(trace) == [], trace
    key_codes = {record["context"]["params"].get("windowsVirtualKeyCode") for record in evidence.records()}
    assert not key_codes & set(b"ZQXJ")
    assert password not in trial.server.log()


def test_a_password_and_its_repetition_are_hidden_where_the_site_puts_them(site, trial):
    url = site.page(
        "/",
        """<input type=password><input type=password onkeydown="if (event.key == 'Enter')
            fetch(`/hit/login?as=${btoa('bot:' + value)}&p=${encodeURIComponent(JSON.stringify(value))}`)">""",
    )

    def steps(page):
        page.goto(url)
        page.click("input")
        for key in ("Tab", "Enter"):
            page.keyboard.type('Zq"Xj&Qz')
            page.keyboard.press(key)

    trial.allowed(policy(""), steps, "/hit/login")
    assert leaks('Zq"Xj&Qz', [], trial.server) == []


@pytest.mark.parametrize(
    "fields",
    [
        "<input autocomplete=cc-number><input autocomplete='billing cc-csc'><input autocomplete=one-time-code>",
        "<input name=cardNumber><input id=cvv2><input name='user[otp_attempt]'>",
        "<label>Card number <input></label><input placeholder='Security code'><input aria-label='One-time code'>",
        "<input name=ccnum><input name=recovery_code><label>Enter the code we sent you <input name=code></label>",
        "<input name=ccnum><input placeholder='3-digit code'><input name=loginCode>",
    ],
    ids=["autocomplete", "names", "labels", "sentences", "kinds of code"],
)
def test_a_card_and_a_code_cannot_be_joined_from_the_keys(site, trial, fields):
    typed = ["4111111111111111", "739", "286405"]
    url = site.page(
        "/",
        f"""<form action=/hit/pay method=post>{fields}<input id=note><button>Pay</button></form><p id=preview></p>
        <script>const [card, cvc] = document.forms[0]; card.oninput = () => preview.textContent = card.value
        card.className = "card"; cvc.className = "cvc"</script>""",
    )
    rules = policy("""
        fields: [{name: card, selector: .card}, {name: cvc, selector: .cvc}]
        pre_conditions:
          - prohibit_page_text: {values: [Closed]}
          - trigger: {click_text: [Pay]}
            assert: {expr: 'card.matches("^41{15}$") && cvc.matches("^739$")'}
    """)

    def steps(page):
        page.goto(url)
        for field, text in zip(page.locator("input").all(), [*typed, "52"], strict=True):
            field.press_sequentially(text)
        page.click("button")

    trial.allowed(rules, steps, "/hit/pay")
    evidence = trial.evidence()
    keys = [record["context"]["params"]["key"] for record in evidence.records(type="keyDown")]
    assert keys == ["[SECRET]"] * 25 + ["5", "2"]
    for trace in ("411111", '"739"', '"73"', "286405"):
        assert evidence.files_holding(trace) == [], trace


@pytest.mark.parametrize(
    ("how", "kept"),
    [
        ("a redirect", "/callback#access_token=[SECRET]"),
        ("a link", "/callback?token=[SECRET]"),
        ("a login", "http://bot:[SECRET]@"),
    ],
)
def test_a_credential_in_a_url_is_stored_nowhere(site, trial, how, kept):
    site.page("/callback", SAVE + DELETE)
    url = {
        "a redirect": site.route(
            "/in", Reply(status=302, headers={"Location": "/callback#access_token=abc123"})
        ),
        "a link": site.page("/", "<a href='/callback?token=abc123'>In</a>"),
        "a login": site.url("/callback").replace("://", "://bot:abc123@"),
    }[how]

    def steps(page):
        page.goto(url)
        if how == "a link":
            page.click("a")
        page.click("#delete")

    with pytest.raises(StatelockPolicyViolationError), trial.governed(POLICY, log_level="DEBUG") as page:
        steps(page)
    assert site.received("/callback")
    assert leaks("abc123", [], trial.server) == []
    assert trial.evidence().files_holding(kept)


def test_an_action_that_cannot_be_recorded_is_blocked(site, trial):
    steps = clicking(site.page("/", SAVE), "#save")
    trial.allowed(POLICY, steps, "/hit/save")
    site.requests.clear()

    def with_the_folder_gone():
        with trial.governed(POLICY) as page:
            # A file in the folder's place stops root too, as permissions would not.
            folder = trial.server.evidence(trial.session_id).folder
            shutil.rmtree(folder, ignore_errors=True)
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.write_text("")
            steps(page)

    with pytest.raises(StatelockPolicyViolationError, match=r"evidence|record"):
        with_the_folder_gone()
    assert site.received("/hit/save") == []


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ("clock.textContent++", True),
        ("total.textContent++", False),
        ("more.hidden = false", False),
        ("note.value = 'x'", False),
        ("clock.append(document.createElement('hr'))", False),
    ],
)
def test_a_press_takes_the_newest_screenshot_only_if_that_shows_what_was_judged(site, trial, change, reused):
    url = site.page(
        "/",
        f"""<p id=clock>1</p><p id=total data-statelock-key=total>5</p><input id=note><button id=more hidden></button>
        <button id=next>Next</button><script>next.onmouseleave = () => {{ {change} }}</script>""",
    )
    with trial.governed(
        policy("pre_conditions: [{assert_compare: {left: total, op: '>', value: 0}}]")
    ) as page:
        page.goto(url)
        page.click("#next")
        folder = trial.server.evidence(trial.session_id).folder
        eventually(lambda: list(folder.glob("*/post-screenshot.jpg")), "the picture after the click")
        page.mouse.move(600, 500)
        page.click("#next")
    presses = [
        r["context"] for r in trial.evidence().records() if r["context"]["params"]["type"] == "mousePressed"
    ]
    first, second = (press["browser_state"] for press in presses)
    assert first["screenshot_file"]
    assert second["screenshot_file"]
    assert ("screenshot_age_ms" in first, "screenshot_age_ms" in second) == (False, reused)


def test_a_blocks_screenshot_shows_the_page_that_was_judged(site, trial):
    # The page is blue for the first click, and turns green only when the pointer comes to Delete.
    hover = "<style>html { background: #00f } html:has(#delete:hover) { background: #0f0 }</style>"
    url = site.page("/", hover + SAVE + DELETE)

    def steps(page):
        clicking(url, "#save")(page)
        page.click("#delete")

    violation = trial.blocked(POLICY, steps, "/hit/delete", "prohibit_click_text")
    evidence = trial.evidence()
    record = evidence.record(violation.sequence)
    assert (record["verdict"]["decision"], record["verdict"]["reason"]) == ("block", violation.reason)
    picture = evidence.action(violation.sequence) / record["context"]["browser_state"]["screenshot_file"]

    with trial.ungoverned() as page:
        red, green, blue = page.evaluate(
            """async (url) => {
                const canvas = new OffscreenCanvas(9, 9).getContext("2d");
                canvas.drawImage(await createImageBitmap(await (await fetch(url)).blob()), 0, 0, 9, 9);
                return [...canvas.getImageData(4, 4, 1, 1).data.slice(0, 3)];
            }""",
            "data:image/jpeg;base64," + base64.b64encode(picture.read_bytes()).decode(),
        )
    assert green > 200
    assert max(red, blue) < 50
