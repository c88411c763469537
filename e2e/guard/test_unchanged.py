"""What a mode allows happens as it does on a bare browser."""

import socket
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import Error

from e2e.harness import Certificate, Site, policy

from .case import located
from .pages import MATCHED, PAY, RULES

POLICIES = {
    "isolated": policy(RULES),
    "guarded": policy("agent_code: guarded" + RULES),
    "free": policy(
        "agent_code: free\noperations: [{name: hit, request: {method: POST, url: $SITE/hit/**}, parameters: any}]"
        + RULES
    ),
}


@pytest.fixture(params=["bare", *POLICIES])
def page(request, trial, site):
    bare = request.param == "bare"
    with trial.ungoverned() if bare else trial.governed(located(POLICIES[request.param], site)) as opened:
        yield opened


def test_fill_replaces_what_code_put_into_an_editor(page, site):
    page.goto(site.page("/app", "<div id=editor contenteditable>first</div>"))
    page.evaluate("""() => {
        editor.innerHTML = "<p>old <b>text</b></p>";
        getSelection().selectAllChildren(editor.querySelector("b"));
    }""")
    page.fill("#editor", "new")
    assert page.inner_text("#editor") == "new"


def test_a_blank_popup_has_its_context_settings_at_once(page, site):
    context = page.context.browser.new_context(viewport={"width": 400, "height": 300})
    context.add_init_script("window.name = 'prepared'")
    opener = context.new_page()
    seen = "const w = window.open('about:blank'); hit('seen', w.innerWidth + ' ' + w.name)"
    opener.goto(site.page("/app", f'<button onclick="{seen}">Open</button>'))
    with context.expect_page():
        opener.click("button")
    assert site.wait_for("/hit/seen").body == b"400 prepared"


def test_a_closed_port_is_said_to_be_closed(page, site):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/"
        with page.expect_event("requestfailed") as failed, pytest.raises(Error, match="CONNECTION_REFUSED"):
            page.goto(url)
    assert failed.value.failure == "net::ERR_CONNECTION_REFUSED"


def test_tracing(page, site, tmp_path):
    page.context.tracing.start(screenshots=True, snapshots=True)
    frames = """<style>p { color: red }</style><iframe src=/frame></iframe><input id=note><script>
    const sheet = new CSSStyleSheet(); sheet.replaceSync("b { order: 7 }"); document.adoptedStyleSheets = [sheet]</script>"""
    page.goto(site.page("/app", MATCHED + PAY + frames))
    page.fill("#note", "checked")
    page.click("#pay")
    site.wait_for("/hit/pay")
    page.context.tracing.stop(path=tmp_path / "trace.zip")
    trace = zipfile.ZipFile(tmp_path / "trace.zip").read("trace.trace").decode()
    assert '"frame-snapshot"' in trace
    assert "$500.00" in trace
    assert "b { order: 7; }" in trace


def test_files_are_dropped(page, site):
    page.goto(
        site.page(
            "/app",
            """<div id=zone style="height: 99px" ondragover="event.preventDefault()">Drop here</div><script>
            zone.ondrop = async (event) => {
              event.preventDefault();
              const [file] = event.dataTransfer.files;
              hit("dropped", [file.name, file.type, event.dataTransfer.getData("text/plain"), await file.text()].join());
            }</script>""",
        )
    )
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"content"}
    page.locator("#zone").drop({"files": [file], "data": {"text/plain": "note"}})
    assert site.wait_for("/hit/dropped").body == b"a.txt,text/plain,note,content"
    page.goto(site.page("/app", "<p>No zone"))
    with pytest.raises(Error, match="did not accept the drop"):
        page.locator("p").drop({"files": [file]})


def test_a_false_certificate_is_not_ignored(trial, site):
    with closing(Site(Certificate())) as false, trial.governed(located(POLICIES["free"], site)) as page:
        context = page.context.browser.new_context(ignore_https_errors=True)
        with pytest.raises(Error, match=r"ERR_CERT_AUTHORITY_INVALID.*STATELOCK_CHROMIUM_CA_FILE"):
            context.new_page().goto(false.url("/app"))
        assert false.requests == []
