"""Calls a framework's tool for help, as its model would. Run by test_people.py."""

import asyncio
import sys


async def with_browser_use():
    from browser_use import Tools

    from statelock.integrations.browser_use import create_browser_use_session

    session, tools = await create_browser_use_session(), Tools()
    session.add_help_action(tools)
    await session.browser.start()
    print(await tools.registry.execute_action("ask_for_help", {"reason": "A code"}, session.browser))
    await session.browser.kill()


async def with_langchain():
    from playwright.async_api import async_playwright

    from statelock.client import connect_playwright
    from statelock.integrations.langchain import help_tool

    async with async_playwright() as playwright:
        run = await connect_playwright(playwright)
        print(await help_tool(run.browser, run.session).ainvoke({"reason": "A code"}))
        await run.close()


asyncio.run(with_langchain() if sys.argv[1] == "langchain" else with_browser_use())
