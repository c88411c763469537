"""Playwright for Python, with its own file APIs routed through Statelock."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.async_api import async_playwright

from statelock import client

from .portal import PLACEHOLDER, REASON, RULE


def test_sync(portal, playwright, cleanup):
    server = portal.start()
    client.install_sync()
    cleanup.callback(client.uninstall_sync)
    with client.connect_playwright_sync(playwright, server.url, api_key=server.key) as governed:
        page = governed.page
        page.goto(f"{portal.url}/task")
        page.click("#pay")
        page.goto(f"{portal.url}/login")
        page.fill("#password", PLACEHOLDER)
        page.click("#enter")
        page.goto(f"{portal.url}/form")
        page.select_option("#account", "Savings")
        page.check("#urgent")
        page.click("#save")
        page.goto(f"{portal.url}/upload")
        with page.expect_response("**/hit/upload"):
            page.set_input_files("#file", portal.remittance)
        page.goto(f"{portal.url}/download")
        with page.expect_download() as download:
            page.click("#statement")
        download.value.save_as(portal.saved)
        page.goto(f"{portal.url}/popup")
        with page.expect_popup() as popup:
            page.click("#open")
        popup.value.click("#confirm")
        page.goto(f"{portal.url}/iframe")
        page.frame_locator("#frame").locator("#confirm").click()
        portal.site.wait_for("/hit/iframe")
        page.goto(f"{portal.url}/forbidden")
        with pytest.raises(client.StatelockPolicyViolationError, match=f"{RULE}.*{REASON}"), governed.guard():
            page.click("#delete")
    portal.check()


def test_async(portal, cleanup):
    server = portal.start()
    client.install()
    cleanup.callback(client.uninstall)

    async def agent():
        async with (
            async_playwright() as playwright,
            await client.connect_playwright(playwright, server.url, api_key=server.key) as governed,
        ):
            page = governed.page
            await page.goto(f"{portal.url}/task")
            await page.click("#pay")
            await page.goto(f"{portal.url}/login")
            await page.fill("#password", PLACEHOLDER)
            await page.click("#enter")
            await page.goto(f"{portal.url}/form")
            await page.select_option("#account", "Savings")
            await page.check("#urgent")
            await page.click("#save")
            await page.goto(f"{portal.url}/upload")
            async with page.expect_response("**/hit/upload"):
                await page.set_input_files("#file", portal.remittance)
            await page.goto(f"{portal.url}/download")
            async with page.expect_download() as download:
                await page.click("#statement")
            await (await download.value).save_as(portal.saved)
            await page.goto(f"{portal.url}/popup")
            async with page.expect_popup() as popup:
                await page.click("#open")
            await (await popup.value).click("#confirm")
            await page.goto(f"{portal.url}/iframe")
            await page.frame_locator("#frame").locator("#confirm").click()
            portal.site.wait_for("/hit/iframe")
            await page.goto(f"{portal.url}/forbidden")
            with pytest.raises(client.StatelockPolicyViolationError, match=f"{RULE}.*{REASON}"):
                async with governed.guard():
                    await page.click("#delete")

    # Sync Playwright, which other tests share, holds this thread's event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, agent()).result()
    portal.check()
