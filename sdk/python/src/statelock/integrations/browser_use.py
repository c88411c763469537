"""A governed browser for browser-use."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

from browser_use import BrowserSession

from ..client import SessionUrl, StatelockPolicyViolationError, create_session_url


@dataclass(frozen=True)
class BrowserUseSession:
    """Give `browser` to an Agent as its `browser_session`.

    browser-use shows a blocked action to its model as a failed step, so ask for the violation afterwards.
    """

    browser: BrowserSession
    session: SessionUrl

    def violation(self) -> StatelockPolicyViolationError | None:
        """Return the violation that ended the session, or None."""
        return self.session.violation()

    def raise_if_violation(self) -> None:
        """Raise the violation that ended the session, if there was one."""
        if violation := self.violation():
            raise violation


async def create_browser_use_session(
    server_url: str | None = None,
    *,
    api_key: str | None = None,
    agent_id: str | None = None,
    ttl_seconds: int | None = None,
    saved_session: str | None = None,
    save_session: bool = False,
    **browser_options: Any,
) -> BrowserUseSession:
    """Ask the server for a session, as `create_session_url` does. Other keywords go to BrowserSession."""
    session = await asyncio.to_thread(
        create_session_url,
        server_url,
        api_key=api_key,
        agent_id=agent_id,
        ttl_seconds=ttl_seconds,
        saved_session=saved_session,
        save_session=save_session,
    )
    # browser-use would fetch every PDF that a page shows, by code that the guard takes for the agent's.
    options: dict[str, Any] = {"auto_download_pdfs": False} | browser_options
    return BrowserUseSession(BrowserSession(cdp_url=session.cdp_url, **options), session)
