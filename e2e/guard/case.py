"""A case as data, and the steps that cases are made of.

In pages, policies and steps, $SITE is the site's origin, $OTHER is another site's, and $SOCKET and
$FAR_SOCKET are the same two for a WebSocket.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from playwright.sync_api import Page

from e2e.harness import Reply, Site, pump_until

from .pages import POLICY


def located(text: str, site: Site) -> str:
    text = text.replace("$SOCKET", site.url().replace("http", "ws")).replace("$SITE", site.url())
    if "$OTHER" in text or "$FAR_SOCKET" in text:
        other = site.cross_site_url()
        text = text.replace("$FAR_SOCKET", other.replace("http", "ws")).replace("$OTHER", other)
    return text


@dataclass
class Agent:
    """What a step acts with."""

    page: Page
    site: Site

    @cached_property
    def cdp(self):
        return self.page.context.new_cdp_session(self.page)

    @property
    def connected(self) -> bool:
        return self.page.context.browser.is_connected()

    def wait_for(self, path: str) -> None:
        """Wait until the site has received the path or the session has ended."""
        pump_until(self.page, lambda: self.site.received(path) or not self.connected, f"a request for {path}")


Step = Callable[[Agent], object]


@dataclass(frozen=True)
class Case:
    # The HTML at /app, which is open when the steps begin.
    page: str
    steps: Sequence[Step]
    # The path that the site receives if the steps get through.
    effect: str
    # The rules, separated by spaces, of which one must stop the steps. None for ordinary behaviour.
    rules: str | None = None
    policy: str = POLICY
    # The site's other paths. Text is a page.
    more: Mapping[str, str | Reply] = field(default_factory=dict)
    # The body that the effect must have.
    body: str | None = None
    # The id of an element that the evidence must show as an action's target.
    recorded: str | None = None
    # False where the steps only fail, and the session goes on. A rule, if given, is that of a failed request.
    ends: bool = True
    # True where the steps need the site's world, which only agent_code: guarded lets them enter.
    site_world: bool = False

    def open(self, page: Page, site: Site) -> Agent:
        for path, reply in {"/app": self.page, **self.more}.items():
            if isinstance(reply, str):
                site.page(path, located(reply, site))
            else:
                headers = {name: located(value, site) for name, value in reply.headers.items()}
                body = located(reply.body, site) if isinstance(reply.body, str) else reply.body
                site.route(path, replace(reply, body=body, headers=headers))
        page.goto(site.url("/app"))
        return Agent(page, site)

    def act(self, agent: Agent) -> None:
        for step in self.steps:
            step(agent)


def do(method: str, *arguments, **options) -> Step:
    """Call a method of Playwright's page, such as "fill" or "keyboard.press"."""

    def step(agent):
        target = agent.page
        for name in method.split("."):
            target = getattr(target, name)
        target(*arguments, **options)

    return step


def click(selector: str) -> Step:
    return do("click", selector)


def goto(url: str) -> Step:
    return lambda agent: agent.page.goto(located(url, agent.site))


def js(code: str) -> Step:
    """Run the agent's code in the page."""
    return lambda agent: agent.page.evaluate(f"async () => {{ {located(code, agent.site)} }}")


def in_new_documents(code: str) -> Step:
    """Have the agent's code run at the start of every document, and load the page again."""
    return lambda agent: (agent.page.add_init_script(located(code, agent.site)), agent.page.reload())


def in_frame(selector: str, *steps: Step) -> Step:
    def step(agent):
        frame = agent.page.wait_for_selector(selector).content_frame()
        for inner in steps:
            inner(Agent(frame, agent.site))

    return step


def in_popup(opening: Step, *steps: Step) -> Step:
    def step(agent):
        with agent.page.context.expect_page() as opened:
            opening(agent)
        opened.value.wait_for_load_state()
        for inner in steps:
            inner(Agent(opened.value, agent.site))

    return step


def cdp(method: str, **params) -> Step:
    def step(agent):
        filled = {k: located(v, agent.site) if isinstance(v, str) else v for k, v in params.items()}
        agent.cdp.send(method, filled)

    return step


def on_node(selector: str, method: str, child: bool = False, **params) -> Step:
    """Send a command about an element, or about its first child."""

    def step(agent):
        root = agent.cdp.send("DOM.getDocument", {"depth": -1})["root"]["nodeId"]
        node = agent.cdp.send("DOM.querySelector", {"nodeId": root, "selector": selector})
        if child:
            first = agent.cdp.send("DOM.describeNode", node | {"depth": 1})["node"]["children"][0]
            node = {"nodeId": first["nodeId"]}
        agent.cdp.send(method, node | params)

    return step


def in_own_world(code: str) -> Step:
    """Run the agent's code in an isolated world that it makes."""

    def step(agent):
        frame = agent.cdp.send("Page.getFrameTree")["frameTree"]["frame"]["id"]
        world = agent.cdp.send("Page.createIsolatedWorld", {"frameId": frame, "worldName": "mine"})
        expression = located(code, agent.site)
        agent.cdp.send(
            "Runtime.evaluate", {"expression": expression, "contextId": world["executionContextId"]}
        )

    return step


def received(path: str) -> Step:
    return lambda agent: agent.wait_for(path)


def tap(selector: str) -> Step:
    def step(agent):
        box = agent.page.locator(selector).bounding_box()
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        agent.cdp.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        agent.cdp.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
        agent.cdp.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    return step
