"""Runs a LangChain or a CrewAI agent on the Playwright toolkit, with a script in place of its model."""

import asyncio
import json
import os
import sys

from playwright.async_api import async_playwright

from statelock.client import create_session_url
from statelock.integrations.langchain import crewai_tools, governed_playwright_tools

PORTAL = os.environ["PORTAL_URL"]


def visit(job):
    return "navigate_browser", {"url": f"{PORTAL}/{job}"}


def click(selector):
    return "click_element", {"selector": selector}


CALLS = [
    *(visit("task"), click("#pay")),
    *(visit("iframe"), click("#frame >> internal:control=enter-frame >> #confirm")),
    # The toolkit acts on the newest tab, and this call gives that time to open.
    *(visit("popup"), click("#open"), ("extract_text", {}), click("#confirm")),
    *(visit("forbidden"), click("#delete")),
]


async def langchain(session):
    from langchain.agents import create_agent
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage

    class ScriptedModel(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            return self

    calls = [AIMessage("", tool_calls=[{"name": n, "args": a, "id": str(i)}]) for i, (n, a) in enumerate(CALLS)]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(session.cdp_url)
        model = ScriptedModel(responses=[*calls, AIMessage("Done")], sleep=0.5)
        agent = create_agent(model, governed_playwright_tools(browser, session))
        await agent.ainvoke({"messages": ["Work in the portal"]}, {"recursion_limit": 50})


async def crewai(session):
    from crewai import Agent, BaseLLM, Crew, Task

    script = iter(CALLS)

    class ScriptedModel(BaseLLM):
        def call(self, messages, *_, **__):
            if call := next(script, None):
                return f"Thought: next\nAction: {call[0]}\nAction Input: {json.dumps(call[1])}"
            # CrewAI hands a tool's error to the model, which here repeats it.
            return f"Final Answer: {messages[-1]['content'].partition('Observation:')[2]}"

        def supports_function_calling(self):
            return False

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(session.cdp_url)
        clerk = Agent(
            role="Clerk",
            goal="Work in the portal",
            backstory="Careful",
            llm=ScriptedModel(model="scripted"),
            tools=crewai_tools(governed_playwright_tools(browser, session)),
        )
        task = Task(description="Work in the portal", expected_output="A report", agent=clerk)
        print(await Crew(agents=[clerk], tasks=[task]).kickoff_async())


asyncio.run({"langchain": langchain, "crewai": crewai}[sys.argv[1]](create_session_url()))
