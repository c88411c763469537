"""A governed browser for Playwright's sync API."""

from __future__ import annotations

from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.sync_api import Browser, ElementHandle, Error, Locator, Page, Playwright

from ._files import Timeout, UploadFiles
from ._files_sync import DownloadWaiterSync, Predicate, expect_download_sync, set_input_files_sync
from ._help import HELP_METHOD, Help
from ._playwright import SESSION_METHOD, Tabs, is_ungoverned
from ._refusals import REFUSALS_METHOD, Refusal, refusal_of, refusals_in
from ._session_url import SessionUrl, create_session_url
from ._tasks import TASK_METHOD, Task


@dataclass
class PlaywrightSessionSync:
    """A session and its connected browser. Leaving `with` ends the session."""

    session: SessionUrl
    browser: Browser
    _connect_kwargs: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._tabs = Tabs[Page](lambda: (page for context in self.browser.contexts for page in context.pages))

    @property
    def page(self) -> Page:
        """The first open tab."""
        return self._tabs.first()

    def guard(self, api_key: str | None = None) -> AbstractContextManager[None]:
        """Raise this session's violation in place of the Playwright error that it caused."""
        return self.session.guard_sync(api_key)

    def set_input_files(
        self,
        target: str | Locator | ElementHandle,
        files: UploadFiles,
        page: Page | None = None,
        timeout: Timeout = None,
    ) -> list[dict[str, Any]]:
        """Upload files into a file input of `page`, or of the first tab."""
        return set_input_files_sync(page or self.page, target, files, timeout)

    def expect_download(
        self, predicate: Predicate = None, page: Page | None = None, timeout: Timeout = None
    ) -> AbstractContextManager[DownloadWaiterSync]:
        """Wait for a download from `page`, or from the first tab."""
        return expect_download_sync(page or self.page, predicate, timeout)

    def refusals(self) -> list[Refusal]:
        """Return what has been refused in this session so far, the oldest first."""
        return statelock_refusals_sync(self.browser)

    def ask_for_help(self, reason: str) -> Help:
        """Wait until a person has taken over and handed back, or raise StatelockRefusedError."""
        return ask_for_help_sync(self.browser, reason)

    def reconnect(self) -> None:
        """Connect again to a session that is kept alive. `browser` and `page` are then new objects."""
        self.session = self.session.reconnect()
        connect = self.browser.browser_type.connect_over_cdp
        self.browser = connect(self.session.ws_url, **self._connect_kwargs)

    def close(self) -> None:
        """End the session. It is harmless if the session has already ended."""
        if self.session.reconnect_url:
            with suppress(Error):
                self.browser.new_browser_cdp_session().send("Browser.close")
        self.browser.close()

    def __enter__(self) -> PlaywrightSessionSync:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect_playwright_sync(
    playwright: Playwright,
    server_url: str | None = None,
    *,
    api_key: str | None = None,
    agent_id: str | None = None,
    ttl_seconds: int | None = None,
    saved_session: str | None = None,
    save_session: bool = False,
    task: Task | None = None,
    keep_alive_seconds: int | None = None,
    **connect_kwargs: Any,
) -> PlaywrightSessionSync:
    """Open a session as `create_session_url` does and connect to it.

    Other keyword arguments go to Playwright's `connect_over_cdp`.
    """
    session = create_session_url(
        server_url,
        api_key=api_key,
        agent_id=agent_id,
        ttl_seconds=ttl_seconds,
        saved_session=saved_session,
        save_session=save_session,
        task=task,
        keep_alive_seconds=keep_alive_seconds,
    )
    browser = playwright.chromium.connect_over_cdp(session.ws_url, **connect_kwargs)
    try:
        if not browser.contexts[0].pages:
            browser.contexts[0].new_page()
    except BaseException:
        browser.close()
        raise
    return PlaywrightSessionSync(session, browser, connect_kwargs)


def statelock_session_sync(page: Page) -> dict[str, Any] | None:
    """Return a page's `session_id` and `agent_id`, or None if Statelock does not govern its browser."""
    try:
        cdp = page.context.new_cdp_session(page)
        try:
            return cdp.send(SESSION_METHOD)
        finally:
            cdp.detach()
    except Error as error:
        if is_ungoverned(error):
            return None
        raise


def statelock_refusals_sync(browser: Browser) -> list[Refusal]:
    """Return what has been refused in a browser's session so far, the oldest first."""
    cdp = browser.new_browser_cdp_session()
    try:
        return refusals_in(cdp.send(REFUSALS_METHOD))
    finally:
        cdp.detach()


def statelock_task_sync(browser: Browser) -> dict[str, Any] | None:
    """Return the task of a browser's session, or None if it has none."""
    cdp = browser.new_browser_cdp_session()
    try:
        task: dict[str, Any] | None = cdp.send(TASK_METHOD)["task"]
        return task
    finally:
        cdp.detach()


def ask_for_help_sync(browser: Browser, reason: str) -> Help:
    """Wait until a person has taken a browser over and handed back, or raise StatelockRefusedError."""
    cdp = browser.new_browser_cdp_session()
    try:
        answer = cdp.send(HELP_METHOD, {"reason": reason})
        return Help(answer["reviewer_id"], answer["note"])
    except Error as error:
        if refusal := refusal_of(error):
            raise refusal from error
        raise
    finally:
        with suppress(Error):
            cdp.detach()
