"""The ways to get a browser. All run the same Chromium program and are reached over a WebSocket."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, Playwright

from e2e.harness import Chromium, Server
from statelock.client import connect_playwright_sync

from .work import POLICY, OpenTab

BARE, STATELOCK, FREE, PEER = NAMES = ("bare", "statelock", "free", "peer")

_PRINT_BROWSER_PATH = """
from playwright.sync_api import sync_playwright
with sync_playwright() as p:
    print(p.chromium.executable_path)
"""


@contextmanager
def bare_tab(playwright: Playwright) -> Iterator[Page]:
    with (
        closing(Chromium()) as chromium,
        closing(playwright.chromium.connect_over_cdp(chromium.ws_url)) as browser,
    ):
        context = browser.contexts[0]
        yield context.pages[0] if context.pages else context.wait_for_event("page")


@contextmanager
def governed(
    playwright: Playwright, binary: Path, folder: Path, environment: dict[str, str], policy: str = POLICY
) -> Iterator[OpenTab]:
    folder.mkdir()
    # The peer refuses a keys file with a role that it does not know.
    server = Server.with_policy(str(binary), folder, policy, environment, people=False)
    try:
        yield partial(_governed_tab, playwright, server)
    finally:
        server.stop()


def peer_environment(venv: Path, chromium: Path, folder: Path) -> dict[str, str]:
    """The peer runs the browser that Playwright would have downloaded, so put ours in its place.

    It gets the others' window, since its own is smaller and would make its pictures cheaper.
    """
    environment = {"PLAYWRIGHT_BROWSERS_PATH": str(folder)}
    command = [str(venv / "bin/python"), "-c", _PRINT_BROWSER_PATH]
    expected = Path(subprocess.check_output(command, env=os.environ | environment, text=True).strip())
    expected.parent.mkdir(parents=True)
    expected.write_text(f'#!/bin/sh\nexec {shlex.quote(str(chromium))} "$@" --window-size=1280,720\n')
    expected.chmod(0o755)
    return environment


@contextmanager
def _governed_tab(playwright: Playwright, server: Server) -> Iterator[Page]:
    with connect_playwright_sync(playwright, server.url, api_key=server.key) as session, session.guard():
        yield session.page
