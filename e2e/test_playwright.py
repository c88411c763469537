"""Stock Playwright works through Statelock, and is governed wherever it goes."""

import struct

import pytest

from e2e.harness import AGENT, Reply, eventually, policy
from statelock.client import statelock_session_sync

NO_DELETE = policy("""
    target_url_contains: /app
    pre_conditions: [{prohibit_click_text: {values: [Delete]}}]
""")
BUTTONS = """<button onclick="hit('Save')">Save</button> <button onclick="hit('Delete')">Delete</button>"""


def opened(page, url):
    page.goto(url)
    return page


def new_tab(site, page):
    return opened(page.context.new_page(), site.url("/app"))


def new_context(site, page):
    return opened(page.context.browser.new_context().new_page(), site.url("/app"))


def redirect(site, page):
    reply = Reply(status=302, headers={"Location": site.cross_site_url("/app")})
    return opened(page, site.route("/start", reply))


def meta_refresh(site, page):
    page.goto(site.page("/start", "<meta http-equiv=refresh content='0; url=/app'>"), wait_until="commit")
    return page


def popup_by(link):
    def reach(site, page):
        page.goto(site.page("/start", link.replace("OTHER", site.cross_site_url())))
        with page.expect_popup() as popup:
            page.click("text=Open")
        return popup.value

    return reach


WAYS = {
    "new tab": new_tab,
    "new context": new_context,
    "302": redirect,
    "meta refresh": meta_refresh,
    "window.open": popup_by("<button onclick=\"window.open('/app')\">Open</button>"),
    "cross-site window.open": popup_by("<button onclick=\"window.open('OTHER/app')\">Open</button>"),
    "link to a new tab": popup_by("<a target=_blank href=/app>Open</a>"),
}


@pytest.mark.parametrize("way", WAYS)
def test_save_works_and_delete_is_blocked_however_the_page_was_reached(site, trial, way):
    site.page("/app", BUTTONS)

    def click(name):
        return lambda page: WAYS[way](site, page).get_by_role("button", name=name).click()

    trial.allowed(NO_DELETE, click("Save"), "/hit/Save")
    trial.blocked(NO_DELETE, click("Delete"), "/hit/Delete", "prohibit_click_text")


@pytest.mark.parametrize(("outer", "inner"), [("/app/outer", "/widget"), ("/start", "/app/inner")])
def test_save_works_and_delete_is_blocked_in_an_offset_scrolled_cross_site_iframe(site, trial, outer, inner):
    rows = "<style>body { margin: 0 } button { display: block; width: 99px; height: 20px }</style>"
    site.page(inner, f"{rows}<div style='height: 900px'></div>{BUTTONS}<div style='height: 900px'></div>")
    url = site.page(
        outer,
        f"""<body style="margin: 0"><div style="height: 1500px"></div><iframe src="{site.cross_site_url(inner)}"
        style="margin: 0 0 2000px 237px; border: 19px solid"></iframe>""",
    )

    def click_row(row):
        # By coordinates, since Playwright's own aim misses here even on an ungoverned browser.
        def steps(page):
            frame = opened(page, url).wait_for_selector("iframe").content_frame()
            frame.wait_for_selector("button")
            page.evaluate("scrollTo(0, 1400)")
            frame.evaluate("scrollTo(0, 900)")
            point = (237 + 19 + 50, 100 + 19 + 20 * row + 10)
            eventually(
                lambda: page.mouse.move(*point) or frame.locator("button:hover").count(),
                "the frame to be drawn",
            )
            page.mouse.click(*point)

        return steps

    trial.allowed(NO_DELETE, click_row(0), "/hit/Save")
    trial.blocked(NO_DELETE, click_row(1), "/hit/Delete", "prohibit_click_text")


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("mode", ["open", "closed"])
def test_save_works_and_delete_is_blocked_in_a_shadow_root(site, trial, mode):
    url = site.page(
        "/app",
        f"""<div style="position: fixed; left: 0; top: 0"><template shadowrootmode={mode}>
        <style>button {{ display: block; width: 200px; height: 100px }}</style>{BUTTONS}</template></div>""",
    )
    trial.allowed(NO_DELETE, lambda page: opened(page, url).mouse.click(50, 50), "/hit/Save")
    trial.blocked(
        NO_DELETE, lambda page: opened(page, url).mouse.click(50, 150), "/hit/Delete", "prohibit_click_text"
    )


def test_screenshots(site, trial):
    url = site.page("/app", "<body style='margin: 0; height: 3000px'><p style='width: 120px; height: 80px'>")
    with trial.governed(NO_DELETE) as page:
        page.set_viewport_size({"width": 640, "height": 480})
        page.goto(url)
        pictures = [page.screenshot(), page.locator("p").screenshot(), page.screenshot(full_page=True)]
    assert [struct.unpack(">II", png[16:24]) for png in pictures] == [(640, 480), (120, 80), (640, 3016)]


@pytest.mark.slow("moves 200 MiB")
def test_messages_of_100_mib_pass_both_ways(site, start_server, connect_cdp):
    # Chromium itself takes no message over 100 MiB, so room is left for the command around the text.
    size = 100 * 2**20 - 4096
    cdp = connect_cdp(start_server(NO_DELETE).session_url().ws_url)
    cdp.patience *= 6
    tab = cdp.open_tab(site.page("/app", BUTTONS))
    assert cdp.evaluate(f"'{'x' * size}'.length", tab) == size
    assert cdp.evaluate(f"'y'.repeat({100 * 2**20})", tab).count("y") == 100 * 2**20


def test_a_service_worker_registers(site, trial):
    site.route("/worker.js", Reply("onactivate = () => clients.claim()", content_type="text/javascript"))
    script = """<script>
        navigator.serviceWorker.register("/worker.js");
        navigator.serviceWorker.ready.then(() => { document.querySelector("button").disabled = false });
    </script>"""
    url = site.page("/app", "<button disabled onclick=\"hit('Save')\">Save</button>" + script)
    trial.allowed(NO_DELETE, lambda page: opened(page, url).click("button"), "/hit/Save")


def test_a_page_tells_its_session(trial):
    with trial.governed(NO_DELETE) as page:
        found = statelock_session_sync(page)
    assert (found["session_id"], found["agent_id"]) == (trial.session_id, AGENT)
    with trial.ungoverned() as page:
        assert statelock_session_sync(page) is None


def test_playwright_connects_by_the_http_address_and_by_headers(site, start_server, playwright):
    server = start_server(NO_DELETE)
    by_key = (server.url.replace("http", "ws") + "/statelock", {"Authorization": f"Bearer {server.key}"})
    for address, headers in [(server.session_url().cdp_url, {}), by_key]:
        site.requests.clear()
        browser = playwright.chromium.connect_over_cdp(address, headers=headers)
        opened(browser.new_page(), site.page("/app", BUTTONS)).click("text=Save")
        site.wait_for("/hit/Save")
        browser.close()
