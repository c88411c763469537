"""A governed browser for browser-use."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

from browser_use import BrowserSession

from ..client import (
    Help,
    SessionUrl,
    StatelockPolicyViolationError,
    StatelockRefusedError,
    create_session_url,
)
from ..client._help import HELP_METHOD, HELP_TOOL
from ..client._refusals import refusal_in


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

    async def ask_for_help(self, reason: str) -> Help:
        """Wait until a person has taken over and handed back, or raise StatelockRefusedError."""
        try:
            answer = await self.browser.cdp_client.send_raw(HELP_METHOD, {"reason": reason})
        except RuntimeError as error:
            told = error.args[0] if error.args else ""
            if refusal := refusal_in(str(told.get("message") if isinstance(told, dict) else told)):
                raise refusal from error
            raise
        return Help(answer["reviewer_id"], answer["note"])

    def add_help_action(self, tools: Any) -> None:
        """Add the action `ask_for_help` to an Agent's Tools. Its `step_timeout` must allow for the wait."""

        async def ask_for_help(reason: str) -> str:
            try:
                return str(await self.ask_for_help(reason))
            except StatelockRefusedError as refusal:
                return refusal.reason

        tools.action(HELP_TOOL)(ask_for_help)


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
