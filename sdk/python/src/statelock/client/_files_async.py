"""Uploads and downloads for Playwright's async API."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.async_api import Download, ElementHandle, FileChooser, Frame, Locator, Page

from . import _files
from ._files import Timeout, UploadFiles
from ._patching import ASYNC, Method
from ._steps import is_governed, run


@dataclass
class StatelockDownload(_files.Downloaded):
    """Has the members of Playwright's `Download`, and `size`, `sha256` and `read_bytes`."""

    page: Page

    async def read_bytes(self) -> bytes:
        return await run(self.page, self._bytes())

    async def save_as(self, path: str | Path) -> None:
        await run(self.page, self._save(Path(path)))

    async def path(self) -> Path:
        """Return the path of a local copy, which is deleted when the program exits."""
        return self._local or await run(self.page, self._path())

    async def delete(self) -> None:
        """Delete the copy that `path` made."""
        self._delete()

    async def failure(self) -> None:
        """A download that fails raises in `expect_download`."""

    async def cancel(self) -> None:
        """As in Playwright, this does nothing to a download that has ended."""


Predicate = Callable[[StatelockDownload], bool] | None


class DownloadWaiter:
    """What `expect_download` gives. Await `value` for the download."""

    def __init__(self, page: Page, watch: _files.Watch, predicate: Predicate) -> None:
        self._page, self._watch, self._predicate = page, watch, predicate
        self._download: StatelockDownload | None = None

    @property
    def value(self) -> Awaitable[StatelockDownload]:
        return self._wait()

    def is_done(self) -> bool:
        return self._download is not None

    async def _wait(self) -> StatelockDownload:
        while self._download is None:
            if entry := await run(self._page, self._watch.next()):
                download = StatelockDownload(*_files.describe(entry), self._page)
                if not self._predicate or self._predicate(download):
                    self._download = download
            else:
                await asyncio.sleep(_files.POLL_SECONDS)
        return self._download


@asynccontextmanager
async def expect_download(
    page: Page,
    predicate: Predicate = None,
    timeout: Timeout = None,
) -> AsyncIterator[DownloadWaiter]:
    """Wait, on leaving the block, for a download that the block started to pass Statelock's checks."""
    watch = _files.Watch(page, timeout)
    cdp = await page.context.new_cdp_session(page)
    await run(page, watch.start(await cdp.send("Target.getTargetInfo")))
    await cdp.detach()
    waiter = DownloadWaiter(page, watch, predicate)
    yield waiter
    await waiter.value


async def set_input_files(
    page: Page,
    target: str | Locator | ElementHandle,
    files: UploadFiles,
    timeout: Timeout = None,
) -> list[dict[str, Any]]:
    """Upload files into a file input, and return each one's `name`, `size` and `sha256`."""
    element = page.locator(target).first if isinstance(target, str) else target
    sent = await run(page, _files.upload(files))
    await ASYNC.original(element, "set_input_files")(_files.references(sent), timeout=timeout)
    return sent


def route() -> None:
    for owner in (Page, Frame):
        ASYNC.replace(owner, "set_input_files", _by_selector)
    for element in (Locator, ElementHandle):
        ASYNC.replace(element, "set_input_files", _on_element)
    ASYNC.replace(FileChooser, "set_files", _on_element)
    ASYNC.replace(Page, "expect_download", _expecting)
    for name in ("path", "save_as"):
        ASYNC.replace(Download, name, _with_file)


async def _send(owner: Any, files: UploadFiles) -> Any:
    if isinstance(owner, ElementHandle) and not (owner := await owner.owner_frame()):
        return files
    page = owner if isinstance(owner, Page) else owner.page
    return _files.references(await run(page, _files.upload(files))) if await is_governed(page) else files


def _by_selector(original: Method) -> Method:
    async def method(self: Any, selector: str, files: UploadFiles, **options: Any) -> None:
        await original(self, selector, await _send(self, files), **options)

    return method


def _on_element(original: Method) -> Method:
    async def method(self: Any, files: UploadFiles, **options: Any) -> None:
        await original(self, await _send(self, files), **options)

    return method


def _expecting(original: Method) -> Method:
    @asynccontextmanager
    async def method(self: Page, predicate: Predicate = None, **options: Any) -> AsyncIterator[Any]:
        expect = expect_download if await is_governed(self) else original
        async with expect(self, predicate, **options) as waiter:
            yield waiter

    return method


def _with_file(original: Method) -> Method:
    async def method(self: Download, *arguments: Any, **options: Any) -> Any:
        if await is_governed(self.page) and not await self.failure():
            path = await ASYNC.original(self, "path")()
            if _files.is_remote(path):
                await run(self.page, _files.bring(path))
        return await original(self, *arguments, **options)

    return method
