"""What a stored screenshot must not show. Whatever is red on these pages has to be black in it."""

import base64
import json
import threading

import pytest

from e2e.harness import AGENT, Reply, policy

CARD = "4111111111111111"
STYLE = "<style>.iban, .red { background: #f00; color: #f00; border: 0; outline: 0 } .open { background: #00f }</style>"
KEPT = "<p class=open style='width: 200px; height: 40px; margin: 20px'></p>"
SAVE = "<button id=save onclick=\"hit('save')\">Save</button>"
COLOURS = """async (url) => {
    const picture = await createImageBitmap(await (await fetch(url)).blob());
    const canvas = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
    canvas.drawImage(picture, 0, 0);
    const { data } = canvas.getImageData(0, 0, picture.width, picture.height);
    const found = { red: 0, blue: 0 };
    for (let i = 0; i < data.length; i += 4) {
        found.red += data[i] > data[i + 2] + 120;
        found.blue += data[i + 2] > data[i] + 120;
    }
    return found;
}"""


def colours(trial, pictures):
    with trial.ungoverned() as page:
        return [
            page.evaluate(COLOURS, "data:image/jpeg;base64," + base64.b64encode(p).decode()) for p in pictures
        ]


def stored(trial):
    return [path.read_bytes() for path in sorted(trial.evidence().folder.glob("action-*/screenshot.jpg"))]


def test_masked_elements_are_black_wherever_they_are(site, trial):
    iban = "<span class=iban>DE89 3704 0044</span>"
    site.page("/framed", f"{STYLE}<p style='margin: 30px'>{iban}{KEPT}")
    frame = f"<iframe src='{site.cross_site_url('/framed')}' style='padding: 9px; %s'></iframe>"
    url = site.page(
        "/",
        f"""<meta name=viewport content="width=900">{STYLE}<body style="margin: 900px 0">{SAVE}{iban}
        <input class=iban value=DE89> <span><template shadowrootmode=open>{STYLE}{iban}</template></span>
        <div class=iban style="width: 9px; white-space: nowrap">text that overflows its box</div>
        {frame % "transform: scale(0.8)"}{frame % "transform: rotate(20deg)"}""",
    )
    bare = []

    def steps(page):
        page.goto(url)
        page.click("#save")
        bare.append(page.screenshot(type="jpeg"))
        tab = page.context.new_cdp_session(page)
        for scale, mobile in ((2, False), (1.5, True)):
            metrics = {"width": 700, "height": 600, "deviceScaleFactor": scale, "mobile": mobile}
            tab.send("Emulation.setDeviceMetricsOverride", metrics)
            page.click("#save")

    with trial.governed(policy("mask: [.iban]")) as page:
        steps(page)
    plain, *masked = colours(trial, bare + stored(trial))
    assert plain["red"] > 5000
    assert [found["red"] for found in masked] == [0, 0, 0]
    assert all(found["blue"] > 1500 for found in masked), masked


def test_a_secret_is_black_where_it_is_typed_and_where_the_site_repeats_it(site, trial, tmp_path):
    (tmp_path / "token").write_text("tok-12345-secret")
    entry = {"name": "token", "agents": [AGENT], "url_contains": site.url("/"), "password_fields_only": False}
    (tmp_path / "secrets.yaml").write_text(
        json.dumps({"secrets": [entry | {"value_file": str(tmp_path / "token"), "deliver": "page"}]})
    )
    # The field holds only a part of the secret, so it is found as the one that was typed into.
    url = site.page(
        "/", f"{STYLE}{KEPT}<input class=red maxlength=40 oninput='value = value.slice(0, 6)'>{SAVE}"
    )
    echo = site.route(
        "/echo", Reply(f"{STYLE}{KEPT}You sent <span class=red>tok-12345-secret</span> <button>Next</button>")
    )

    with trial.governed(policy("on_violation: refuse"), secrets_file=tmp_path / "secrets.yaml") as page:
        page.goto(url)
        page.click("#save")
        page.fill("input", "{{secret:token}}")
        page.click("#save")
        page.goto(echo)
        page.click("button")
    empty, *_, typed, echoed = colours(trial, stored(trial))
    assert empty["red"] > 1000
    assert (typed["red"], echoed["red"]) == (0, 0)
    assert min(typed["blue"], echoed["blue"]) > 5000


def test_what_the_text_redacts_is_black_by_default(site, trial):
    def red(text):
        return f"<span class=red>{text}</span>"

    site.page("/framed", f"{STYLE}SSN {red('123-45-6789')}")
    url = site.page(
        "/",
        f"""<meta charset=utf-8>{STYLE}{KEPT}<p>😀 Write to {red("ann@example.com")} or open /in?token={red("abc123")}
        <p>{" ".join(red(group) for group in ("4111", "1111", "1111", "1111"))}
        <p style="width: 90px">Card {red("5500 0055 5555 5559")}</p>
        <input class=red value={CARD}> <select class=red><option>bob@example.com</select>
        <span><template shadowrootmode=open>{STYLE}{red("eve@example.com")}</template></span>
        <p style="position: relative; pointer-events: none; z-index: 1">{red("joe@example.com")}</p>
        <div style="background: #fff; height: 50px; margin-top: -50px"></div>
        <iframe src="{site.cross_site_url("/framed")}"></iframe>{SAVE}""",
    )
    with trial.governed(policy("")) as page:
        page.goto(url)
        page.click("#save")
        bare = page.screenshot(type="jpeg")
    plain, masked = colours(trial, [bare, *stored(trial)])
    assert plain["red"] > 10_000
    assert masked["red"] == 0
    assert masked["blue"] > 7500


@pytest.mark.parametrize(
    "body",
    [
        "<span class=open>Call Ann</span> at ann@example.com <span class=open>about 4111 1111 1111 1112</span>",
        f"<span class=open id=invoice>{CARD}</span>",
        f"<div style='height: 0; overflow: auto'><p>ann@example.com</div>{KEPT}",
        f"<p style='position: absolute; z-index: -1; margin: 9px 30px'>ann@example.com</p>{KEPT}",
        "<p style='margin: 30px'>ann@example.com<dialog class=open style='margin: 0; width: 300px; height: 90px'>"
        "<button></button></dialog><script>document.querySelector('dialog').showModal()</script>",
    ],
    ids=["beside it", "redact: false", "scrolled away", "underneath", "behind a dialog"],
)
def test_nothing_else_is_black(site, trial, body):
    url = site.page("/", f"{STYLE}<style>span.open {{ margin: 20px }}</style>{body}")
    with trial.governed(policy("fields: [{name: invoice, selector: '#invoice', redact: false}]")) as page:
        page.goto(url)
        # A key has no move before it, so this picture comes before any record.
        page.keyboard.press("Enter")
        bare = page.screenshot(type="jpeg", quality=60)
    plain, masked = colours(trial, [bare, *stored(trial)])
    assert masked["blue"] > 0.95 * plain["blue"] > 1000


@pytest.mark.parametrize(
    "show",
    [
        "pw.type = 'text'",
        "pw.outerHTML = `<input class=red value='${pw.value}'>`",
        "pw.outerHTML = `<span class=red>${pw.value}</span>`",
    ],
)
def test_a_password_that_the_site_shows_is_black(site, trial, show):
    url = site.page(
        "/",
        f"""{STYLE}{KEPT}<input id=pw type=password class=red> <button id=show onclick="{show}">Show</button>
        <label>CVV <input id=back class=red></label>{SAVE}""",
    )
    with trial.governed(policy("")) as page:
        page.goto(url)
        page.locator("#pw").press_sequentially("open sesame")
        page.fill("#back", "739")
        page.click("#show")
        page.click("#save")
    dots, shown = colours(trial, stored(trial)[-2:])
    assert dots["red"] > 1000
    assert shown["red"] == 0
    assert shown["blue"] > 7500


def test_a_page_is_pictured_whatever_its_frames_are(site, trial):
    arrived = threading.Event()
    late = site.route("/late", lambda _: arrived.wait() and Reply(""))
    drawing = site.route(
        "/drawing",
        Reply(
            "<svg xmlns='http://www.w3.org/2000/svg'><text y='9'>a@b.de</text></svg>",
            headers={"Content-Type": "image/svg+xml"},
        ),
    )
    url = site.page(
        "/",
        f"""{STYLE}{KEPT}{SAVE}<form><input name=tagName><input name=parentElement>Text</form>
        <iframe src="{late}"></iframe><iframe sandbox srcdoc=a></iframe><iframe hidden></iframe>
        <object data="{drawing}"></object><iframe loading=lazy src=/far style="margin-top: 20000px"></iframe>""",
    )
    with trial.governed(policy("")) as page:
        page.goto(url, wait_until="domcontentloaded")
        page.click("#save")
        arrived.set()
    (masked,) = colours(trial, stored(trial))
    assert masked["blue"] > 7500


def test_no_picture_is_kept_if_a_mask_is_no_selector_and_an_invoice_number_is_not_redacted(site, trial):
    url = site.page("/", f"<p id=invoice>{CARD}</p><p data-statelock-key=card>5500005555555559</p>{SAVE}")
    rules = policy("mask: ['p[']\nfields: [{name: invoice, selector: '#invoice', redact: false}]")
    trial.allowed(rules, lambda page: (page.goto(url), page.click("#save")), "/hit/save")
    assert stored(trial) == []
    assert "left out a screenshot" in trial.server.log()
    fields = trial.evidence().records(type="mousePressed")[0]["context"]["browser_state"]["extracted_fields"]
    assert fields == {"invoice": CARD, "card": "[REDACTED]"}
