"""Mark two invoices as paid in the demo, of which only one matches its deposit."""

import asyncio
import os
import sys

from playwright.async_api import Playwright, async_playwright

from statelock.client import StatelockPolicyViolationError, connect_playwright


async def mark_as_paid(playwright: Playwright, scenario: str) -> str:
    async with await connect_playwright(playwright) as governed, governed.guard():
        await governed.page.goto(f"{os.environ['STATELOCK_URL']}/demo/finance?scenario={scenario}")
        await governed.page.get_by_role("button", name="Mark as Paid").click()
        return await governed.page.get_by_text("Reconciliation complete").inner_text()


async def main() -> None:
    async with async_playwright() as playwright:
        for scenario in sys.argv[1:] or ("match", "mismatch"):
            try:
                print(f"{scenario}: {await mark_as_paid(playwright, scenario)}")
            except StatelockPolicyViolationError as blocked:
                print(f"{scenario}: {blocked.reason}")


if __name__ == "__main__":
    asyncio.run(main())
