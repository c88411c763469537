"""Uploads and downloads for Playwright's sync API."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Download, ElementHandle, FileChooser, Frame, Locator, Page

from . import _files
from ._files import Timeout, UploadFiles
from ._patching import SYNC, Method
from ._steps import is_governed_sync, run_sync


@dataclass
class StatelockDownloadSync(_files.Downloaded):
    """Has the members of Playwright's `Download`, and `size`, `sha256` and `read_bytes`."""

    page: Page

    def read_bytes(self) -> bytes:
        return run_sync(self.page, self._bytes())

    def save_as(self, path: str | Path) -> None:
        run_sync(self.page, self._save(Path(path)))

    def path(self) -> Path:
        """Return the path of a local copy, which is deleted when the program exits."""
        return self._local or run_sync(self.page, self._path())

    def delete(self) -> None:
        """Delete the copy that `path` made."""
        self._delete()

    def failure(self) -> None:
        """A download that fails raises in `expect_download_sync`."""

    def cancel(self) -> None:
        """As in Playwright, this does nothing to a download that has ended."""


Predicate = Callable[[StatelockDownloadSync], bool] | None


class DownloadWaiterSync:
    """What `expect_download_sync` gives. `value` is the download."""

    def __init__(self, page: Page, watch: _files.Watch, predicate: Predicate) -> None:
        self._page, self._watch, self._predicate = page, watch, predicate
        self._download: StatelockDownloadSync | None = None

    @property
    def value(self) -> StatelockDownloadSync:
        return self._wait()

    def is_done(self) -> bool:
        return self._download is not None

    def _wait(self) -> StatelockDownloadSync:
        while self._download is None:
            if entry := run_sync(self._page, self._watch.next()):
                download = StatelockDownloadSync(*_files.describe(entry), self._page)
                if not self._predicate or self._predicate(download):
                    self._download = download
            else:
                time.sleep(_files.POLL_SECONDS)
        return self._download


@contextmanager
def expect_download_sync(
    page: Page,
    predicate: Predicate = None,
    timeout: Timeout = None,
) -> Iterator[DownloadWaiterSync]:
    """Wait, on leaving the block, for a download that the block started to pass Statelock's checks."""
    watch = _files.Watch(page, timeout)
    cdp = page.context.new_cdp_session(page)
    run_sync(page, watch.start(cdp.send("Target.getTargetInfo")))
    cdp.detach()
    waiter = DownloadWaiterSync(page, watch, predicate)
    yield waiter
    waiter._wait()


def set_input_files_sync(
    page: Page,
    target: str | Locator | ElementHandle,
    files: UploadFiles,
    timeout: Timeout = None,
) -> list[dict[str, Any]]:
    """Upload files into a file input, and return each one's `name`, `size` and `sha256`."""
    element = page.locator(target).first if isinstance(target, str) else target
    sent = run_sync(page, _files.upload(files))
    SYNC.original(element, "set_input_files")(_files.references(sent), timeout=timeout)
    return sent


def route() -> None:
    for owner in (Page, Frame):
        SYNC.replace(owner, "set_input_files", _by_selector)
    for element in (Locator, ElementHandle):
        SYNC.replace(element, "set_input_files", _on_element)
    SYNC.replace(FileChooser, "set_files", _on_element)
    SYNC.replace(Page, "expect_download", _expecting)
    for name in ("path", "save_as"):
        SYNC.replace(Download, name, _with_file)


def _send(owner: Any, files: UploadFiles) -> Any:
    if isinstance(owner, ElementHandle) and not (owner := owner.owner_frame()):
        return files
    page = owner if isinstance(owner, Page) else owner.page
    return _files.references(run_sync(page, _files.upload(files))) if is_governed_sync(page) else files


def _by_selector(original: Method) -> Method:
    def method(self: Any, selector: str, files: UploadFiles, **options: Any) -> None:
        original(self, selector, _send(self, files), **options)

    return method


def _on_element(original: Method) -> Method:
    def method(self: Any, files: UploadFiles, **options: Any) -> None:
        original(self, _send(self, files), **options)

    return method


def _expecting(original: Method) -> Method:
    @contextmanager
    def method(self: Page, predicate: Predicate = None, **options: Any) -> Iterator[Any]:
        expect = expect_download_sync if is_governed_sync(self) else original
        with expect(self, predicate, **options) as waiter:
            yield waiter

    return method


def _with_file(original: Method) -> Method:
    def method(self: Download, *arguments: Any, **options: Any) -> Any:
        if is_governed_sync(self.page) and not self.failure():
            path = SYNC.original(self, "path")()
            if _files.is_remote(path):
                run_sync(self.page, _files.bring(path))
        return original(self, *arguments, **options)

    return method
