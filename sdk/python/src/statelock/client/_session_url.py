"""Single-use addresses that open a governed browser."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from . import _http
from ._errors import StatelockClientError, StatelockPolicyViolationError
from ._tasks import SessionResult, Task, get_result, plain_task
from ._violations import look_up, statelock_guard, statelock_guard_sync


@dataclass(frozen=True)
class SessionUrl:
    """The address of one session. Connect to `cdp_url` (HTTP) or `ws_url` (WebSocket), once."""

    session_id: str
    agent_id: str
    # Both addresses hold the session's token, so like the key they stay out of logs.
    cdp_url: str = field(repr=False)
    ws_url: str = field(repr=False)
    expires_at: str
    saved_session: str | None = None
    api_key: str | None = field(default=None, repr=False)
    # Set with keep_alive_seconds. Whoever holds it can take the session over.
    reconnect_url: str | None = field(default=None, repr=False)

    def reconnect(self) -> SessionUrl:
        """Return a new address for a session that is kept alive. A connection to it replaces the last."""
        if self.reconnect_url is None:
            raise StatelockClientError("only a session with keep_alive_seconds can be reconnected")
        server, sessions, rest = self.reconnect_url.rpartition("/sessions/")
        return _session_in(_http.call("POST", server, sessions + rest, None, {}), server, self.api_key)

    def guard(self, api_key: str | None = None) -> AbstractAsyncContextManager[None]:
        """Raise this session's violation in place of the Playwright error that it caused."""
        return statelock_guard(self.cdp_url, self.session_id, api_key or self.api_key)

    def guard_sync(self, api_key: str | None = None) -> AbstractContextManager[None]:
        """`guard` for Playwright's sync API."""
        return statelock_guard_sync(self.cdp_url, self.session_id, api_key or self.api_key)

    def violation(self, api_key: str | None = None) -> StatelockPolicyViolationError | None:
        """Return the violation that ended this session, or None if there was none."""
        return look_up(self.cdp_url, self.session_id, api_key or self.api_key)

    def result(self, wait_seconds: float = 0) -> SessionResult:
        """Return what became of the session's writes, as `get_result` does."""
        server = self.cdp_url.rpartition("/sessions/")[0]
        return get_result(self.session_id, server, api_key=self.api_key, wait_seconds=wait_seconds)


def create_session_url(
    server_url: str | None = None,
    *,
    api_key: str | None = None,
    agent_id: str | None = None,
    ttl_seconds: int | None = None,
    saved_session: str | None = None,
    save_session: bool = False,
    task: Task | None = None,
    keep_alive_seconds: int | None = None,
) -> SessionUrl:
    """Ask the server for a session. `STATELOCK_URL` and `STATELOCK_API_KEY` are the defaults.

    A `task` needs a dispatcher's key.
    """
    if save_session and not saved_session:
        raise StatelockClientError("save_session needs saved_session, the name to save under")
    server, key = _http.resolve_server(server_url), _http.resolve_key(api_key)
    options = {
        "agent_id": agent_id,
        "ttl_seconds": ttl_seconds,
        "saved_session_name": saved_session,
        "save_session": save_session or None,
        "task": plain_task(task),
        "keep_alive_seconds": keep_alive_seconds,
    }
    answer = _http.call("POST", server, "/sessions", key, {k: v for k, v in options.items() if v is not None})
    return _session_in(answer, server, key)


def _session_in(answer: dict[str, Any], server: str, key: str | None) -> SessionUrl:
    try:
        return SessionUrl(
            session_id=answer["session_id"],
            agent_id=answer["agent_id"],
            cdp_url=answer["cdp_url"],
            ws_url=answer["ws_url"],
            expires_at=answer["expires_at"],
            saved_session=answer.get("saved_session_name"),
            api_key=key,
            reconnect_url=answer.get("reconnect_url"),
        )
    except KeyError as missing:
        raise StatelockClientError(f"the answer from {server} has no {missing}; check the address") from None
