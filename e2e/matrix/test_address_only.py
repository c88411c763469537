"""Tools that take only a CDP address, through `statelock connect` and as docs/clients.md configures them.

The tests play the model: they read each snapshot, and act on the references in it.
"""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing, suppress

import pytest

from e2e.harness import eventually
from e2e.harness.programs import PACKAGES

from .mcp import Host
from .portal import PLACEHOLDER, REASON, RULE

pytestmark = [pytest.mark.slow("needs the MCP servers and agent-browser"), pytest.mark.timeout(300)]

BIN = PACKAGES / ".bin"
OFFLINE = {
    "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1",
    "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
    "AGENT_BROWSER_NO_VERSION_CHECK": "1",
}


class Tool:
    def __init__(self, portal, address, folder, cleanup):
        self.portal, self.address, self.folder, self.cleanup = portal, address, folder, cleanup
        self.start()

    def host(self, *command):
        return self.cleanup.enter_context(closing(Host(command, self.folder, OFFLINE)))

    def find(self, name):
        """Return the reference of the control with that name."""
        pattern = self.REFERENCE.format(rf'(?:button|link|textbox|combobox|checkbox) "{name} ?"')
        return eventually(lambda: re.search(pattern, self.snapshot()), name)[1]

    def do_every_job(self):
        self.open("task")
        self.click("Mark as Paid")
        self.open("login")
        self.fill("Password", PLACEHOLDER)
        self.click("Sign in")
        self.portal.site.wait_for("/hit/login")
        self.open("form")
        self.select("Account", "Savings")
        self.click("Urgent")
        self.click("Save")
        self.portal.site.wait_for("/hit/form")
        self.open("upload")
        self.upload("Remittance", str(self.portal.remittance))
        self.portal.site.wait_for("/hit/upload")
        self.open("download")
        self.download("Statement")
        eventually(self.portal.saved.exists, "the download")
        self.open("iframe")
        self.click("Confirm")
        self.portal.site.wait_for("/hit/iframe")
        self.open("popup")
        self.click("Open")
        self.choose_popup()
        self.click("Confirm")
        self.portal.site.wait_for("/hit/popup")

    def download(self, name):
        self.click(name)

    def go_on(self):
        """Do what the tool asks of the model after a refusal."""


class PlaywrightMCP(Tool):
    REFERENCE = r"{}.*?\[ref=(\w+)\]"

    def start(self):
        self.mcp = self.host(
            BIN / "playwright-mcp", "--cdp-endpoint", self.address, "--output-dir", self.folder
        )

    def open(self, job):
        self.mcp.call("browser_navigate", url=f"{self.portal.url}/{job}")

    def snapshot(self):
        return self.mcp.call("browser_snapshot")

    def click(self, name):
        self.mcp.call("browser_click", target=self.find(name))

    def try_click(self, name):
        return self.mcp.attempt("browser_click", target=self.find(name))[0]

    def fill(self, name, text):
        self.mcp.call("browser_type", target=self.find(name), text=text)

    def select(self, name, option):
        self.mcp.call("browser_select_option", target=self.find(name), values=[option])

    def upload(self, name, path):
        self.click(name)
        self.mcp.call("browser_file_upload", paths=[path])

    def choose_popup(self):
        eventually(lambda: "popup/inner" in self.mcp.call("browser_tabs", action="list"), "the popup")
        self.mcp.call("browser_tabs", action="select", index=1)


class ChromeDevToolsMCP(Tool):
    REFERENCE = r"uid=(\S+) {}"

    def start(self):
        self.mcp = self.host(
            BIN / "chrome-devtools-mcp",
            "--browser-url",
            self.address,
            "--no-usage-statistics",
            "--no-performance-crux",
        )
        self.page = None

    def pages(self):
        return re.findall(r"^(\d+): (.*)", self.mcp.call("list_pages"), re.MULTILINE)

    def call(self, tool, **arguments):
        return self.mcp.call(tool, pageId=self.page, **arguments)

    def open(self, job):
        self.page = int(self.pages()[0][0])
        assert "Unable" not in self.call("navigate_page", url=f"{self.portal.url}/{job}")

    def snapshot(self):
        return self.call("take_snapshot")

    def click(self, name):
        self.call("click", uid=self.find(name))

    def try_click(self, name):
        return self.mcp.attempt("click", pageId=self.page, uid=self.find(name))[0]

    def go_on(self):
        self.call("handle_dialog", action="accept")

    def fill(self, name, text):
        self.call("fill", uid=self.find(name), value=text)

    select = fill

    def upload(self, name, path):
        self.call("upload_file", uid=self.find(name), filePaths=[path])

    def choose_popup(self):
        self.page = int(eventually(lambda: [n for n, url in self.pages() if "inner" in url], "the popup")[0])


class AgentBrowser(Tool):
    REFERENCE = r"{}.*?ref=(\w+)"

    def start(self):
        # Its daemon's socket needs a short path.
        home = tempfile.mkdtemp(prefix="ab-")
        self.environment = {"AGENT_BROWSER_CDP": self.address, "AGENT_BROWSER_SOCKET_DIR": home, "HOME": home}
        self.cleanup.callback(shutil.rmtree, home)
        self.cleanup.callback(self.attempt, "close")

    def attempt(self, *words):
        done = subprocess.run(
            [BIN / "agent-browser", *words],
            cwd=self.folder,
            env=os.environ | OFFLINE | self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        print(f"> {words}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr, done.returncode

    def call(self, *words):
        text, failed = self.attempt(*words)
        assert not failed, text
        return text

    def open(self, job):
        self.call("open", f"{self.portal.url}/{job}")

    def snapshot(self):
        return self.call("snapshot")

    def click(self, name):
        self.call("click", f"@{self.find(name)}")

    def try_click(self, name):
        return self.attempt("click", f"@{self.find(name)}")[0]

    def fill(self, name, text):
        self.call("fill", f"@{self.find(name)}", text)

    def select(self, name, option):
        self.call("select", f"@{self.find(name)}", option)

    def upload(self, name, path):
        self.call("upload", f"@{self.find(name)}", path)

    def download(self, name):
        self.call("download", f"@{self.find(name)}", self.portal.saved)

    def choose_popup(self):
        self.call(
            "tab", eventually(lambda: re.search(r"\[(t\d+)\].*inner", self.call("tab")), "the popup")[1]
        )


@pytest.fixture(params=[PlaywrightMCP, ChromeDevToolsMCP, AgentBrowser])
def start_tool(request, portal, start_connect, tmp_path, cleanup):
    def start(more_keys=""):
        connect = start_connect(portal.start(more_keys), "--upload-dir", tmp_path, "--download-dir", tmp_path)
        return request.param(portal, connect.url, tmp_path, cleanup), connect

    return start


def test_row(start_tool, portal):
    tool, connect = start_tool()
    tool.do_every_job()
    tool.open("forbidden")
    assert re.search(rf"\[{RULE}\] .*{REASON}.*session has ended", tool.try_click("Delete"))
    portal.check()

    # The tool comes back by itself, to a new session.
    eventually(lambda: "session ended" in connect.log(), "the connection to end")
    with suppress(AssertionError):
        # A call that crosses the close on its way fails.
        tool.open("task")
    tool.open("forbidden")
    tool.find("Delete")
    assert connect.log().count("session started") == 2


def test_a_refusal_reaches_the_model_and_the_session_goes_on(start_tool, portal):
    tool, connect = start_tool("on_violation: refuse")
    tool.open("forbidden")
    assert re.search(rf"\[{RULE}\] .*{REASON}", tool.try_click("Delete"))
    tool.go_on()
    tool.open("task")
    tool.click("Mark as Paid")
    portal.check(["task"])
    assert connect.log().count("session started") == 1
