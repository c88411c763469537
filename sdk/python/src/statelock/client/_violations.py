"""Turning a failed browser call into the violation that caused it."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

from playwright.sync_api import Error as PlaywrightError

from . import _http
from ._errors import StatelockClientError, StatelockPolicyViolationError
from ._refusals import refusal_of

_MARKER = re.compile(r"STATELOCK_POLICY_VIOLATION (?=\{)")
_BROWSER_ROUTE = re.compile(r"(/sessions/[^/]+(/devtools)?|/statelock)?/*$")


@asynccontextmanager
async def statelock_guard(
    endpoint_url: str | None = None, session_id: str | None = None, api_key: str | None = None
) -> AsyncIterator[None]:
    """Raise StatelockPolicyViolationError in place of a Playwright error that a violation caused,
    and StatelockRefusedError in place of one that a refusal caused.

    `endpoint_url` is the address that the browser connected to. Without it, only what the error's own
    message says is known.
    """
    try:
        yield
    except (PlaywrightError, StatelockPolicyViolationError) as error:
        if violation := await asyncio.to_thread(_explain, error, endpoint_url, session_id, api_key):
            raise violation from error
        if refusal := refusal_of(error):
            raise refusal from error
        raise


@contextmanager
def statelock_guard_sync(
    endpoint_url: str | None = None, session_id: str | None = None, api_key: str | None = None
) -> Iterator[None]:
    """`statelock_guard` for Playwright's sync API."""
    try:
        yield
    except (PlaywrightError, StatelockPolicyViolationError) as error:
        if violation := _explain(error, endpoint_url, session_id, api_key):
            raise violation from error
        if refusal := refusal_of(error):
            raise refusal from error
        raise


def look_up(endpoint_url: str, session_id: str, api_key: str | None) -> StatelockPolicyViolationError | None:
    """Ask the server behind a browser address for a session's violation."""
    path = f"/violations/{quote(session_id, safe='')}"
    try:
        violation = _http.call("GET", server_of(endpoint_url), path, _http.resolve_key(api_key))
    except StatelockClientError as error:
        if error.status == 404:
            return None
        raise
    return StatelockPolicyViolationError(violation, recorded=True)


def server_of(endpoint_url: str) -> str:
    """Return the HTTP address of the server behind a browser address, keeping a reverse proxy's prefix."""
    url = urlsplit(endpoint_url)
    scheme = {"ws": "http", "wss": "https"}.get(url.scheme, url.scheme)
    return _http.resolve_server(f"{scheme}://{url.netloc}{_BROWSER_ROUTE.sub('', url.path, count=1)}")


def _explain(
    error: Exception, endpoint_url: str | None, session_id: str | None, api_key: str | None
) -> StatelockPolicyViolationError | None:
    if isinstance(error, StatelockPolicyViolationError):
        # A file transfer raises what it was told. The server's record says more, if the session has ended.
        if error.recorded or not (endpoint_url and error.session_id):
            return None
        return look_up(endpoint_url, error.session_id, api_key)
    told = from_message(str(error))
    session_id = session_id or (told.session_id if told else None)
    if not (endpoint_url and session_id):
        return told
    # A lookup that fails raises StatelockClientError, so that it never passes for "no violation".
    return look_up(endpoint_url, session_id, api_key) or told


def from_message(message: str) -> StatelockPolicyViolationError | None:
    """Read a violation from a CDP error, or from the shorter form in a close reason."""
    for marker in _MARKER.finditer(message):
        try:
            found, _ = json.JSONDecoder().raw_decode(message, marker.end())
        except ValueError:
            continue
        return StatelockPolicyViolationError(found if "violation_type" in found else _expand(found))
    return None


def _expand(short: dict[str, Any]) -> dict[str, Any]:
    return {
        "violation_type": "post_condition" if short.get("t") == "post" else "pre_condition",
        "rule": short.get("r"),
        "session_id": short.get("s"),
        "sequence": short.get("n"),
    }
