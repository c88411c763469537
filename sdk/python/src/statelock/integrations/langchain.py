"""LangChain's browser tools on a governed browser, for LangChain and CrewAI agents.

Statelock governs the browser with or without these wrappers. They turn "browser closed" into the rule and
the reason.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from playwright.async_api import Browser as AsyncBrowser
from playwright.sync_api import Browser

from ..client import SessionUrl, StatelockClientError, StatelockRefusedError, ask_for_help, ask_for_help_sync
from ..client._help import HELP_TOOL

# A governed action is answered only after its post-conditions.
_TIMEOUT_MS = 10_000
_SYNC = "statelock_sync_browser"


def governed_playwright_tools(browser: AsyncBrowser | Browser, session: SessionUrl) -> list[BaseTool]:
    """Return LangChain's Playwright tools, and tools that type and select, for the browser of `session`."""
    from langchain_community.agent_toolkits.playwright.toolkit import PlayWrightBrowserToolkit

    from ._form_tools import form_tools

    given = {"async_browser" if isinstance(browser, AsyncBrowser) else "sync_browser": browser}
    toolkit = PlayWrightBrowserToolkit.from_browser(**given).get_tools()
    return statelock_tools([*toolkit, *form_tools(timeout=_TIMEOUT_MS, **given)], session)


def help_tool(browser: AsyncBrowser | Browser, session: SessionUrl) -> BaseTool:
    """Return the tool `ask_for_help`, by which a model has a person take the browser over."""

    def run(reason: str) -> str:
        if not isinstance(browser, Browser):
            raise StatelockClientError("this tool has an async browser: call it with ainvoke")
        try:
            return str(ask_for_help_sync(browser, reason))
        except StatelockRefusedError as refusal:
            return refusal.reason

    async def run_async(reason: str) -> str:
        if not isinstance(browser, AsyncBrowser):
            raise StatelockClientError("this tool has a sync browser: call it with invoke")
        try:
            return str(await ask_for_help(browser, reason))
        except StatelockRefusedError as refusal:
            return refusal.reason

    tool = _wrapped(StructuredTool.from_function(run, run_async, "ask_for_help", HELP_TOOL), session)
    tool.metadata = {_SYNC: isinstance(browser, Browser)}
    return tool


def statelock_tools(tools: Iterable[BaseTool], session: SessionUrl) -> list[BaseTool]:
    """Return copies of tools that raise the violation once one has ended `session`."""
    return [_wrapped(tool, session) for tool in tools]


def _wrapped(tool: BaseTool, session: SessionUrl) -> BaseTool:
    if hasattr(tool, "visible_only") and hasattr(tool, "playwright_timeout"):
        # The selector that visible_only appends matches nothing in today's Playwright.
        timeout = max(tool.playwright_timeout, _TIMEOUT_MS)
        tool = tool.model_copy(update={"visible_only": False, "playwright_timeout": timeout})
    browser = getattr(tool, "async_browser", None) or getattr(tool, "sync_browser", None)

    def raise_violation() -> None:
        if violation := session.violation():
            raise violation

    def run(**arguments: Any) -> Any:
        try:
            result = tool.invoke(arguments)
        except Exception:
            raise_violation()
            raise
        if browser and not browser.is_connected():
            raise_violation()
        return result

    async def run_async(**arguments: Any) -> Any:
        try:
            result = await tool.ainvoke(arguments)
        except Exception:
            await asyncio.to_thread(raise_violation)
            raise
        if browser and not browser.is_connected():
            await asyncio.to_thread(raise_violation)
        return result

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.args_schema or tool.get_input_schema(),
        return_direct=tool.return_direct,
        metadata=(tool.metadata or {}) | {_SYNC: isinstance(browser, Browser)},
        func=run,
        coroutine=run_async,
    )


def crewai_tools(tools: Iterable[BaseTool]) -> list[Any]:
    """Return CrewAI tools for wrapped ones. Call it where Playwright runs.

    CrewAI calls tools from threads of its own, which only async Playwright can serve: start the crew with
    `await crew.kickoff_async()`. Sync Playwright works with a CrewAI that stays on the caller's thread.
    """
    from crewai.tools.base_tool import Tool

    owner, loop = threading.current_thread(), asyncio.get_running_loop()

    def converted(tool: BaseTool) -> Any:
        def run(**arguments: Any) -> Any:
            if threading.current_thread() is owner:
                return tool.invoke(arguments)
            if (tool.metadata or {}).get(_SYNC):
                raise StatelockClientError(
                    "CrewAI called this tool from another thread, which sync Playwright cannot serve: "
                    "use async Playwright and `await crew.kickoff_async()`"
                )
            return asyncio.run_coroutine_threadsafe(tool.ainvoke(arguments), loop).result()

        # CrewAI would otherwise answer a repeated call from its cache, and click nothing.
        return Tool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.args_schema,
            func=run,
            cache_function=lambda *_: False,
        )

    return [converted(tool) for tool in tools]
