"""Open a governed browser session, and learn why Statelock stopped one.

With Playwright, call `connect_playwright` or `connect_playwright_sync`. Any other CDP client takes an
address from `create_session_url`.
"""

from ._errors import StatelockClientError, StatelockPolicyViolationError
from ._playwright_async import PlaywrightSession, connect_playwright, statelock_session
from ._playwright_sync import PlaywrightSessionSync, connect_playwright_sync, statelock_session_sync
from ._session_url import SessionUrl, create_session_url
from ._violations import statelock_guard, statelock_guard_sync

__all__ = [
    "PlaywrightSession",
    "PlaywrightSessionSync",
    "SessionUrl",
    "StatelockClientError",
    "StatelockPolicyViolationError",
    "connect_playwright",
    "connect_playwright_sync",
    "create_session_url",
    "statelock_guard",
    "statelock_guard_sync",
    "statelock_session",
    "statelock_session_sync",
]
