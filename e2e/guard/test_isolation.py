"""By default the agent's code has a world of its own, in which clients' features still work."""

from dataclasses import replace

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply, policy

from .case import Case, click, in_frame, in_new_documents, js, on_node
from .checks import gets_through, is_stopped
from .pages import MATCHED, POLICY, SAVE, button, guarded
from .routes_code import HANDLER, sent

SITE_CODE = "<script>var amount = 5; function secret() {}</script>" + button("hit('pay', amount)")
LOOK = "[typeof amount, typeof secret, typeof go.onclick == 'function', go.textContent]"


def by_raw_evaluate(agent, code):
    return agent.cdp.send("Runtime.evaluate", {"expression": code, "returnByValue": True})["result"]["value"]


def by_resolved_node(agent, code):
    root = agent.cdp.send("DOM.getDocument")["root"]["nodeId"]
    document = agent.cdp.send("DOM.resolveNode", {"nodeId": root})["object"]["objectId"]
    call = {"objectId": document, "functionDeclaration": f"() => ({code})", "returnByValue": True}
    return agent.cdp.send("Runtime.callFunctionOn", call)["result"]["value"]


def by_new_document(agent, code):
    in_new_documents(f"addEventListener('load', () => document.title = JSON.stringify({code}))")(agent)
    return agent.page.evaluate("JSON.parse(document.title)")


ENTRANCES = {
    "page.evaluate": lambda agent, code: agent.page.evaluate(code),
    "locator.evaluate": lambda agent, code: agent.page.locator("#go").evaluate(f"() => ({code})"),
    "Runtime.evaluate": by_raw_evaluate,
    "DOM.resolveNode": by_resolved_node,
    "a script for new documents": by_new_document,
}


@pytest.mark.parametrize("entrance", ENTRANCES)
class TestTheSitesWorld:
    case = Case(SITE_CODE, [click("#go")], "/hit/pay")

    def look_and_write(self, agent, entrance):
        seen = ENTRANCES[entrance](agent, f"[{LOOK}, window.amount = 900][0]")
        gets_through(self.case, agent)
        return seen, agent.site.wait_for("/hit/pay").body

    def test_ungoverned(self, ungoverned, entrance):
        assert self.look_and_write(ungoverned(self.case), entrance) == (
            ["number", "function", True, "Go"],
            b"900",
        )

    def test_out_of_reach_when_isolated(self, session, entrance):
        with session(self.case) as agent:
            assert self.look_and_write(agent, entrance) == (["undefined", "undefined", False, "Go"], b"5")


def test_isolation_holds_in_a_frame_of_a_site_that_no_policy_covers(session):
    seen = []
    steps = [
        in_frame("iframe", lambda frame: seen.append(frame.page.evaluate("typeof amount")), click("#save"))
    ]
    case = Case(
        "<iframe src=$OTHER/frame></iframe>",
        steps,
        "/hit/save",
        more={"/frame": SITE_CODE + SAVE},
    )
    with session(case) as agent:
        gets_through(case, agent)
    assert seen == ["undefined"]


def test_a_replaced_built_in_changes_no_payment(session, ungoverned, site):
    case = Case(
        MATCHED
        + button("const body = new URLSearchParams(); body.set('amount', 500); hit('pay', body)", "Pay"),
        [js("URLSearchParams.prototype.set = function (name) { this.append(name, 99999) }"), click("#go")],
        "/hit/pay",
    )
    gets_through(replace(case, body="amount=99999"), ungoverned(case))
    site.requests.clear()
    with session(case) as agent:
        gets_through(replace(case, body="amount=500"), agent)


def test_an_error_names_the_line_that_gives_the_sites_world_back(session):
    case = Case(SITE_CODE, [], "/hit/pay")
    with session(case) as agent:
        for code in ("amount", "window.secret()"):
            with pytest.raises(Error, match='add "agent_code: guarded"'):
                agent.page.evaluate(code)
        with pytest.raises(Error, match='add "agent_code: guarded"'):
            on_node("#go", "DOM.setAttributeValue", name="onclick", value="amount = 900")(agent)
    with session(replace(case, policy=guarded(POLICY))) as agent:
        assert agent.page.evaluate("amount") == 5


def test_init_scripts_and_exposed_functions_are_there_from_the_start_of_every_document(trial, site):
    frames = f"<iframe src=/frame></iframe><iframe src={site.cross_site_url('/frame')}></iframe>"
    strict = {"Content-Security-Policy": "script-src 'self'"}
    url = site.route("/", Reply(f"<a href=/popup target=_blank>Open</a>{frames}", headers=strict))
    with trial.governed(policy("")) as page:
        page.context.expose_function("add", lambda a, b: a + b)
        page.context.add_init_script("window.start = Promise.all([document.body, add(1, 2)])")
        for _ in range(2):
            page.goto(url)
            assert [frame.evaluate("start") for frame in page.frames] == [[None, 3]] * 3
        with page.expect_popup() as popup:
            page.click("a")
        popup.value.wait_for_load_state()
        assert popup.value.evaluate("start") == [None, 3]


@pytest.mark.slow("makes hundreds of frames")
def test_a_frame_whose_hooks_ran_out_of_stack_is_not_trusted(session, ungoverned, trial, site):
    search = f"""const down = (n, then) => (n ? down(n - 1, then) + 0 : then());
    for (let depth = 6000; ; depth += 25) {{
      const frame = document.createElement("iframe");
      down(depth, () => document.body.append(frame));
      if (`${{frames[0].Element.prototype.setAttribute}}`.includes("setAttribute")) return frames[0].{HANDLER};
      frame.remove();
    }}"""
    case = sent(search, rules="state_tampering")
    gets_through(case, ungoverned(case))
    site.requests.clear()
    is_stopped(case, session, trial)


def test_agent_code_reads_the_frames_of_its_own_origin(session):
    case = Case(
        "<iframe id=near src=/frame></iframe><p style='height: 9000px'></p><iframe id=far loading=lazy src=/frame></iframe>",
        [],
        "/frame",
    )
    with session(case) as agent:
        read = "[near.contentDocument, frames[0].document, far.contentDocument].map(it => it.body.innerText)"
        assert agent.page.evaluate(read) == ["Received", "Received", ""]
        agent.page.reload()


@pytest.mark.parametrize("sandbox", ["", "allow-same-origin", "allow-same-origin allow-scripts"])
def test_an_agent_can_follow_a_link_in_a_sandboxed_frame(site, trial, sandbox):
    site.page("/mail", "<p>Invoice 7</p><a href=/opened>Open</a>")
    url = site.page("/", f"<iframe sandbox='{sandbox}' src='{site.cross_site_url('/mail')}'></iframe>")

    def steps(page):
        page.goto(url)
        assert page.frame_locator("iframe").locator("p").inner_text() == "Invoice 7"
        page.frame_locator("iframe").get_by_text("Open").click()

    trial.allowed(policy(""), steps, "/opened")
