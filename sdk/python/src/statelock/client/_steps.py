"""Exchanges with the server, written once for both of Playwright's APIs.

An exchange is a generator that yields commands and is sent their results. `run` and `run_sync` carry it out.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from playwright import async_api, sync_api
from playwright.sync_api import Error

from ._errors import StatelockClientError
from ._playwright import SESSION_METHOD, is_ungoverned
from ._violations import from_message

T = TypeVar("T")

Steps = Generator[tuple[str, dict[str, Any]], dict[str, Any], T]

_governed: WeakKeyDictionary[object, bool] = WeakKeyDictionary()


async def run(page: async_api.Page, steps: Steps[T]) -> T:
    """Talk to the page's browser, since the page itself may have closed."""
    with closing(steps):
        cdp = None
        try:
            cdp = await _browser(page).new_browser_cdp_session()
            command = next(steps)
            while True:
                command = steps.send(await cdp.send(*command))
        except StopIteration as done:
            result: T = done.value
            return result
        except Error as error:
            if violation := from_message(str(error)):
                raise violation from error
            raise
        finally:
            if cdp:
                with suppress(Error):
                    await cdp.detach()


def run_sync(page: sync_api.Page, steps: Steps[T]) -> T:
    with closing(steps):
        cdp = None
        try:
            cdp = _browser(page).new_browser_cdp_session()
            command = next(steps)
            while True:
                command = steps.send(cdp.send(*command))
        except StopIteration as done:
            result: T = done.value
            return result
        except Error as error:
            if violation := from_message(str(error)):
                raise violation from error
            raise
        finally:
            if cdp:
                with suppress(Error):
                    cdp.detach()


async def is_governed(page: async_api.Page) -> bool:
    """Say whether the page's browser is behind Statelock. Each browser is asked once."""
    browser = page.context.browser
    if browser and browser not in _governed:
        try:
            _governed[browser] = await run(page, _identify())
        except Error as error:
            if not is_ungoverned(error):
                raise
            _governed[browser] = False
    return bool(browser and _governed[browser])


def is_governed_sync(page: sync_api.Page) -> bool:
    browser = page.context.browser
    if browser and browser not in _governed:
        try:
            _governed[browser] = run_sync(page, _identify())
        except Error as error:
            if not is_ungoverned(error):
                raise
            _governed[browser] = False
    return bool(browser and _governed[browser])


def _identify() -> Steps[bool]:
    yield SESSION_METHOD, {}
    return True


def _browser(page: async_api.Page | sync_api.Page) -> Any:
    if browser := page.context.browser:
        return browser
    raise StatelockClientError("the page is not in a browser that Statelock governs")
