"""Runs a LangChain or a CrewAI agent on the Playwright toolkit, with a script in place of its model."""

import asyncio
import json
import os
import re
import sys
import time

from playwright.async_api import async_playwright

from statelock.client import create_session_url
from statelock.integrations.langchain import crewai_tools, governed_playwright_tools

PORTAL = os.environ["PORTAL_URL"]


def visit(job):
    return "navigate_browser", {"url": f"{PORTAL}/{job}"}


def click(selector):
    return "click_element", {"selector": selector}


def use(tool, selector, value):
    return tool, {"selector": selector, "value": value}


def calls(browser):
    """Both frameworks ask their model on another thread, so this may wait."""
    yield from (visit("task"), click("#pay"))
    yield from (visit("login"), use("fill_element", "#password", "{{secret:password}}"))
    yield use("press_key", "#password", "Enter")
    yield from (visit("form"), use("select_option", "#account", "Savings"), click("#urgent"), click("#save"))
    yield from (visit("iframe"), click("#frame >> internal:control=enter-frame >> #confirm"))
    yield from (visit("popup"), click("#open"))
    # The toolkit acts on the newest tab.
    while not browser.contexts[0].pages[-1].url.endswith("/inner"):
        time.sleep(0.05)
    yield from (click("#confirm"), visit("forbidden"), click("#delete"))


async def langchain(session):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class ScriptedModel(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(session.cdp_url)
        script = ({"name": name, "args": args, "id": str(n)} for n, (name, args) in enumerate(calls(browser)))
        model = ScriptedModel(messages=(AIMessage("", tool_calls=[call]) for call in script))
        agent = create_agent(model, governed_playwright_tools(browser, session))
        await agent.ainvoke({"messages": ["Work in the portal"]}, {"recursion_limit": 100})


async def crewai(session):
    from crewai import Agent, BaseLLM, Crew, Task

    class ScriptedModel(BaseLLM):
        def call(self, messages, *_, **__):
            if call := next(script, None):
                return f"Thought: next\nAction: {call[0]}\nAction Input: {json.dumps(call[1])}"
            # CrewAI hands a tool's error to the model, which here repeats it.
            return f"Final Answer: {re.findall(r'.pre_condition/[a-z_]+.', str(messages))}"

        def supports_function_calling(self):
            return False

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(session.cdp_url)
        script = calls(browser)
        clerk = Agent(
            role="Clerk",
            goal="Work in the portal",
            backstory="Careful",
            max_iter=50,
            llm=ScriptedModel(model="scripted"),
            tools=crewai_tools(governed_playwright_tools(browser, session)),
        )
        task = Task(description="Work in the portal", expected_output="A report", agent=clerk)
        print(await Crew(agents=[clerk], tasks=[task]).kickoff_async())


asyncio.run({"langchain": langchain, "crewai": crewai}[sys.argv[1]](create_session_url()))
