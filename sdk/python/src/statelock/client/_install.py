"""Routing Playwright's own calls through Statelock.

Each module in the lists below has a `route()` that replaces its methods by way of `_patching`. A replacement
calls the original for a browser that Statelock does not govern.
"""

from __future__ import annotations

from . import _files_async, _files_sync, _requests_async, _requests_sync
from ._patching import ASYNC, SYNC

_ASYNC_ROUTES = [_files_async.route, _requests_async.route]
_SYNC_ROUTES = [_files_sync.route, _requests_sync.route]


def install() -> None:
    """Make Playwright's async API work on governed browsers as on local ones. Once is enough."""
    for route in _ASYNC_ROUTES:
        route()


def install_sync() -> None:
    """`install` for Playwright's sync API."""
    for route in _SYNC_ROUTES:
        route()


def uninstall() -> None:
    """Undo `install`."""
    ASYNC.restore()


def uninstall_sync() -> None:
    """Undo `install_sync`."""
    SYNC.restore()
