"""Agent HTTP for Playwright's sync API."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from playwright.sync_api import APIRequestContext, BrowserContext, Error, Page

from ._patching import SYNC, Method
from ._request_owners import note_owners, pages_of
from ._requests import METHOD, VERBS, Answer, Call, explained, page_for
from ._steps import is_governed_sync


class StatelockResponseSync(Answer):
    """Has the members of Playwright's `APIResponse`."""

    def body(self) -> bytes:
        return self._body

    def text(self) -> str:
        return self._text()

    def json(self) -> Any:
        return json.loads(self._text())

    def dispose(self) -> None:
        """The server keeps nothing that would need this."""


def statelock_fetch_sync(
    page: Page,
    url: str,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    data: Any = None,
    form: Mapping[str, Any] | None = None,
    multipart: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | str | None = None,
    timeout: float | None = None,
    fail_on_status_code: bool = False,
) -> StatelockResponseSync:
    """Have Statelock make a request from a page, with its cookies. `request_access` must allow it."""
    call = Call(
        url=url,
        method=method,
        headers=headers,
        data=data,
        form=form,
        multipart=multipart,
        params=params,
        timeout=timeout,
        fail_on_status_code=fail_on_status_code,
    )
    return _send(page, call)


def _send(page: Page, call: Call) -> StatelockResponseSync:
    with explained():
        cdp = page.context.new_cdp_session(page)
        try:
            return StatelockResponseSync(call.checked(cdp.send(METHOD, call.command(page.url))))
        finally:
            with suppress(Error):
                cdp.detach()


def route() -> None:
    note_owners(SYNC, Page, BrowserContext)
    for verb in (*VERBS, "fetch"):
        SYNC.replace(APIRequestContext, verb, _governed)


def _governed(original: Method) -> Method:
    def method(self: APIRequestContext, *arguments: Any, **options: Any) -> Any:
        pages: list[Page] = pages_of(self)
        if not pages or not is_governed_sync(pages[0]):
            return original(self, *arguments, **options)
        call = Call.from_playwright(original.__name__, arguments, options)
        return _send(page_for(call.url, pages), call)

    return method
