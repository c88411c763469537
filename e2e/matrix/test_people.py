"""What a reviewer does on the pages reaches each client: a denial's comment, and the note of a hand-back."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.harness import REPOSITORY, policy
from e2e.harness.programs import run
from e2e.test_review import PAGE, REFUSING
from e2e.test_review_page import confirm, decide, sign_in

from .mcp import Host
from .test_address_only import BIN, OFFLINE
from .test_python_frameworks import run_agent

pytestmark = pytest.mark.timeout(600)
HERE = Path(__file__).parent
COMMENT, NOTE = "Wrong supplier", "The code is in"


@pytest.fixture
def server(start_server, page):
    running = start_server(policy(REFUSING))
    page.set_viewport_size({"width": 390, "height": 800})
    # An agent may first have to be compiled.
    page.context.set_default_timeout(120_000)
    page.goto(f"{running.url}/review")
    sign_in(page, "slk_approver")
    return running


@pytest.fixture
def beside(server, cleanup):
    """Runs an agent while the test plays the reviewer."""
    pool = cleanup.enter_context(ThreadPoolExecutor())
    cleanup.callback(server.stop)
    return pool.submit


@pytest.fixture
def environment(server, site):
    return {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key, "PAGE_URL": site.page("/", PAGE)}


def deny(page):
    page.locator(".item", has_text="Pay").click()
    page.get_by_label("Comment").fill(COMMENT)
    decide(page, "Deny")
    expect(page.locator(".vote")).to_contain_text(COMMENT)
    page.get_by_role("link", name="Back").click()


def hand_back(page):
    page.locator(".item", has_text="Get help").click()
    page.get_by_role("link", name="Open the live view").click()
    decide(page, "Take control")
    page.get_by_role("button", name="Hand back").click()
    page.get_by_label("Note for the agent").fill(NOTE)
    confirm(page, "Hand back")


@pytest.mark.parametrize(
    "client", ["playwright", "puppeteer", pytest.param("go", marks=pytest.mark.slow("compiles chromedp"))]
)
def test_a_comment_and_a_note_reach_the_client(client, page, site, beside, environment, js_client):
    command = ["go", "run", HERE / "people.go"] if client == "go" else ["node", HERE / "people.mjs", client]
    agent = beside(run, *command, folder=REPOSITORY / "examples/chromedp", environment=environment)
    deny(page)
    hand_back(page)
    refused, helped = agent.result(60).splitlines()
    assert refused.startswith("assert_compare Denied by reviewer approver")
    assert refused.endswith(COMMENT)
    assert helped == f"approver {NOTE}"
    assert site.received("/hit/pay") == []


@pytest.mark.slow("needs Playwright's MCP server")
def test_a_comment_reaches_the_model_through_mcp(page, site, server, beside, start_connect, tmp_path):
    command = [BIN / "playwright-mcp", "--cdp-endpoint", start_connect(server).url, "--timeout-action", 60000]
    with closing(Host(command, tmp_path, OFFLINE)) as mcp:
        mcp.call("browser_navigate", url=site.page("/", PAGE))
        button = re.search(r'button "Pay".*?\[ref=(\w+)\]', mcp.call("browser_snapshot"))[1]
        told = beside(mcp.attempt, "browser_click", target=button)
        deny(page)
        assert COMMENT in told.result(60)[0]
    assert site.received("/hit/pay") == []


@pytest.mark.slow("needs browser-use and LangChain")
@pytest.mark.parametrize("framework", ["browser-use", "langchain"])
def test_a_framework_has_a_tool_for_help(framework, page, beside, environment, tmp_path):
    agent = beside(run_agent, framework, "people_agent.py", [framework], environment, tmp_path)
    hand_back(page)
    assert f"approver has handed the browser back. {NOTE}" in agent.result(60).stdout
