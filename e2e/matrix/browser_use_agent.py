"""Runs browser-use's own Agent, with a script in place of its model. The arguments name the jobs."""

import asyncio
import os
import sys
from pathlib import Path

from browser_use import Agent, BrowserSession
from browser_use.llm.views import ChatInvokeCompletion

from statelock.integrations.browser_use import create_browser_use_session

PORTAL = os.environ["PORTAL_URL"]


def on(element, action, **params):
    """Act on the element that has this id in the page that the model was shown."""

    def step(shown):
        found = [index for index, node in shown.items() if node.attributes.get("id") == element]
        return found and {action: {"index": found[0], **params}}

    return step


STEPS = {
    "task": [on("pay", "click")],
    "login": [on("password", "input", text="{{secret:password}}"), on("enter", "click")],
    "form": [on("account", "select_dropdown", text="Savings"), on("urgent", "click"), on("save", "click")],
    "upload": [on("file", "upload_file", path=os.environ["PORTAL_REMITTANCE"])],
    "download": [on("statement", "click")],
    "popup": [on("open", "click"), on("confirm", "click")],
    "iframe": [on("confirm", "click")],
    "forbidden": [on("delete", "click")],
}


class ScriptedModel:
    model = name = model_name = provider = "scripted"
    _verified_api_keys = True

    def __init__(self, browser, jobs):
        self.browser = browser
        self.steps = [
            step
            for job in jobs
            for step in (lambda _, job=job: {"navigate": {"url": f"{PORTAL}/{job}"}}, *STEPS[job])
        ]

    async def ainvoke(self, messages, output_format=None, **_):
        if not self.steps:
            action = {"done": {"text": "Done", "success": True}}
        elif action := self.steps[0](await self.browser.get_selector_map()):
            del self.steps[0]
        else:
            action = {"wait": {"seconds": 1}}
        answer = {"evaluation_previous_goal": "", "memory": "", "next_goal": "", "action": [action]}
        return ChatInvokeCompletion(completion=output_format.model_validate(answer), usage=None)


async def run(browser, jobs):
    agent = Agent(
        task="Work in the portal",
        llm=ScriptedModel(browser, jobs),
        browser_session=browser,
        available_file_paths=[os.environ["PORTAL_REMITTANCE"]],
        use_judge=False,
        max_failures=1,
        final_response_after_failure=False,
    )
    await agent.run(max_steps=30)


async def main(jobs):
    if address := os.environ.get("CONNECT_URL"):
        await run(
            BrowserSession(
                cdp_url=address,
                auto_download_pdfs=False,
                downloads_path=Path(os.environ["PORTAL_SAVED"]).parent,
            ),
            jobs,
        )
        return
    governed = await create_browser_use_session()
    await run(governed.browser, jobs)
    governed.raise_if_violation()


asyncio.run(main(sys.argv[1:]))
