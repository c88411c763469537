"""The parts of the Playwright clients that are the same in the async and the sync API."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from playwright.sync_api import Error

from ._errors import StatelockClientError

SESSION_METHOD = "Statelock.session"

P = TypeVar("P")


class Tabs(Generic[P]):
    """Finds a browser's first open tab.

    Once all are closed it gives the last one that it saw. Using that fails inside Playwright, so a guard can
    still name the violation that closed it.
    """

    def __init__(self, open_tabs: Callable[[], Iterator[P]]) -> None:
        self._open_tabs = open_tabs
        self._last_seen = next(open_tabs(), None)

    def first(self) -> P:
        self._last_seen = next(self._open_tabs(), self._last_seen)
        if self._last_seen is None:
            raise StatelockClientError("the session has no tab; open one with browser.new_page()")
        return self._last_seen


def is_ungoverned(error: Error) -> bool:
    """Say whether a failed SESSION_METHOD shows a browser without Statelock, rather than a broken one."""
    return (
        f"'{SESSION_METHOD}' wasn't found" in error.message
        or "CDP session is only available in Chromium" in error.message
    )
