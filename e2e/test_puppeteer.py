"""Stock Puppeteer works through Statelock, and is governed. The jobs are in puppeteer.mjs."""

import subprocess
from pathlib import Path

import pytest

from e2e.harness import policy

NO_DELETE = policy("pre_conditions: [{prohibit_click_text: {values: [Delete]}}]")


@pytest.fixture
def run(site):
    site.page(
        "/app",
        """<script>const act = (name) => hit(name).then(() => { document.body.id = "done" })</script>
        <button id=save onclick="act('save')">Save</button><button id=delete onclick="act('delete')">Delete</button>
        <button id=ask onclick="document.title = prompt('Name?')">Ask</button>""",
    )
    site.page("/start", "<button id=opener onclick=\"window.open('/app')\">Open</button>")
    site.page("/framed", f"<iframe style='margin: 70px' src='{site.cross_site_url('/app')}'></iframe>")

    def run(ws_url, job, button):
        site.requests.clear()
        command = ["node", Path(__file__).with_name("puppeteer.mjs"), ws_url, site.url(), job, button]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=90)

    return run


@pytest.mark.parametrize(
    "job",
    [
        "tab",
        "context",
        "popup",
        "iframe",
        "dialog",
        "screenshot",
        pytest.param("large", marks=pytest.mark.slow("moves a large message")),
    ],
)
def test_allowed_work_finishes(site, start_server, run, job):
    session = start_server(NO_DELETE).session_url()
    result = run(session.ws_url, job, "save")
    assert result.returncode == 0, result.stderr
    assert len(site.received("/hit/save")) == 1
    assert session.violation() is None


@pytest.mark.parametrize("job", ["tab", "context", "popup", "iframe"])
def test_a_forbidden_click_is_blocked(site, start_server, start_chromium, run, job):
    result = run(start_chromium().ws_url, job, "delete")
    assert site.received("/hit/delete"), result.stderr

    session = start_server(NO_DELETE).session_url()
    assert run(session.ws_url, job, "delete").returncode != 0
    assert session.violation().rule == "prohibit_click_text"
    assert site.received("/hit/delete") == []
