"""Tools that type and select, which LangChain's Playwright toolkit lacks."""

from __future__ import annotations

from typing import Any

from langchain_community.tools.playwright.base import BaseBrowserTool
from langchain_community.tools.playwright.utils import aget_current_page, get_current_page
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from pydantic import BaseModel, Field


class _Input(BaseModel):
    selector: str = Field(description="CSS selector for the element")
    value: str = Field(description="The text, option or key")


class _FormTool(BaseBrowserTool):  # type: ignore[misc]
    """Calls a method of the current page with a selector and a value."""

    method: str
    timeout: float
    args_schema: type[BaseModel] = _Input

    def _run(self, selector: str, value: str) -> str:
        try:
            self._act(get_current_page(self.sync_browser), selector, value)
        except PlaywrightTimeoutError:
            return f"Unable to use element '{selector}'"
        return f"Done on element '{selector}'"

    async def _arun(self, selector: str, value: str) -> str:
        try:
            await self._act(await aget_current_page(self.async_browser), selector, value)
        except PlaywrightTimeoutError:
            return f"Unable to use element '{selector}'"
        return f"Done on element '{selector}'"

    def _act(self, page: Any, selector: str, value: str) -> Any:
        return getattr(page, self.method)(selector, value, timeout=self.timeout)


_TOOLS = [
    (
        "fill_element",
        "fill",
        "Replace the text of the field with the given CSS selector. "
        "Pass a placeholder such as {{secret:name}} exactly as you were given it.",
    ),
    (
        "select_option",
        "select_option",
        "Choose an option, by value or label, in the <select> with the given CSS selector",
    ),
    (
        "press_key",
        "press",
        "Press a key, such as Enter or Escape, in the element with the given CSS selector",
    ),
]


def form_tools(**options: Any) -> list[BaseBrowserTool]:
    """Return the tools for a `sync_browser` or an `async_browser`, with a `timeout` in milliseconds."""
    return [_FormTool(name=name, method=method, description=text, **options) for name, method, text in _TOOLS]
