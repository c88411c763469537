"""Open a governed browser session, and learn why Statelock stopped one.

With Playwright, call `connect_playwright` or `connect_playwright_sync`. Any other CDP client takes an
address from `create_session_url`.
"""

from ._errors import StatelockClientError, StatelockDownloadError, StatelockPolicyViolationError
from ._files import UploadFile
from ._files_async import DownloadWaiter, StatelockDownload, expect_download, set_input_files
from ._files_sync import DownloadWaiterSync, StatelockDownloadSync, expect_download_sync, set_input_files_sync
from ._help import Help
from ._install import install, install_sync, uninstall, uninstall_sync
from ._local_server import LocalServer, start_local_server
from ._playwright_async import (
    PlaywrightSession,
    ask_for_help,
    connect_playwright,
    statelock_refusals,
    statelock_session,
    statelock_task,
)
from ._playwright_sync import (
    PlaywrightSessionSync,
    ask_for_help_sync,
    connect_playwright_sync,
    statelock_refusals_sync,
    statelock_session_sync,
    statelock_task_sync,
)
from ._refusals import Refusal, StatelockRefusedError
from ._requests import StatelockRequestError
from ._requests_async import StatelockResponse, statelock_fetch
from ._requests_sync import StatelockResponseSync, statelock_fetch_sync
from ._saved_sessions import delete_saved_session, list_saved_sessions
from ._session_url import SessionUrl, create_session_url
from ._tasks import SessionResult, Write, get_result
from ._violations import statelock_guard, statelock_guard_sync

__all__ = [
    "DownloadWaiter",
    "DownloadWaiterSync",
    "Help",
    "LocalServer",
    "PlaywrightSession",
    "PlaywrightSessionSync",
    "Refusal",
    "SessionResult",
    "SessionUrl",
    "StatelockClientError",
    "StatelockDownload",
    "StatelockDownloadError",
    "StatelockDownloadSync",
    "StatelockPolicyViolationError",
    "StatelockRefusedError",
    "StatelockRequestError",
    "StatelockResponse",
    "StatelockResponseSync",
    "UploadFile",
    "Write",
    "ask_for_help",
    "ask_for_help_sync",
    "connect_playwright",
    "connect_playwright_sync",
    "create_session_url",
    "delete_saved_session",
    "expect_download",
    "expect_download_sync",
    "get_result",
    "install",
    "install_sync",
    "list_saved_sessions",
    "set_input_files",
    "set_input_files_sync",
    "start_local_server",
    "statelock_fetch",
    "statelock_fetch_sync",
    "statelock_guard",
    "statelock_guard_sync",
    "statelock_refusals",
    "statelock_refusals_sync",
    "statelock_session",
    "statelock_session_sync",
    "statelock_task",
    "statelock_task_sync",
    "uninstall",
    "uninstall_sync",
]
