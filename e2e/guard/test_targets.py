"""Rules that know their target by a selector or by its whole label, against an agent that edits the page."""

import json
import subprocess

import pytest

from statelock.client import StatelockPolicyViolationError

from .case import Case, click, do, in_frame, js, located
from .checks import gets_through, is_stopped, passes
from .pages import governed, shadow

BY_SELECTOR = governed("pre_conditions: [{trigger: {selector: [.danger]}, deny: {}}]")
BY_LABEL = governed("pre_conditions: [{trigger: {click_text_exact: [Post]}, deny: {}}]")
ICONS = governed("pre_conditions: [{prohibit_click_text: {values: [Delete], allow_unlabelled: [.close]}}]")
# No rule fails here, so only a comparison of the two pages shows that one was dodged.
CHECKED_AFTER = governed(
    "post_conditions: [{trigger: {selector: [.danger]}, require_page_text: {values: [Done]}}]"
)
GO = click("#go")
TAMPERING = "state_tampering"


def control(attributes="", label="Go"):
    return f"""<button id=go style="padding: 20px" onclick="hit('go')" {attributes}>{label}</button>"""


def case(page, steps, rules=None, policy=BY_SELECTOR, **more):
    return Case(page, steps, "/hit/go", rules, policy, **more)


DANGER = control("class=danger")
ICON = control(label="<i class=danger>x</i>")
UNMARK = js("go.className = ''")

STOPPED = {
    "the element": case(DANGER, [GO], "deny"),
    "by a key": case(DANGER, [do("press", "#go", "Space")], "deny"),
    "by script": case(DANGER, [js("go.click()")], "deny"),
    "by Enter in its form": case(
        f"<form onsubmit='return false'><input id=note>{DANGER}</form>",
        [do("press", "#note", "Enter")],
        "deny",
    ),
    "beside its icon": case(ICON, [do("click", "#go", position={"x": 4, "y": 4})], "deny"),
    "by its label": case(f"<label id=by for=go>Label</label>{DANGER}", [click("#by")], "deny"),
    "past its label": case(f"<label class=danger for=go>Label</label>{control()}", [GO], "deny"),
    "in a shadow root": case(f"<div class=danger>{shadow(control())}</div>", [GO], "deny"),
    "in another site's frame": case(
        "<iframe src=$OTHER/frame></iframe>", [in_frame("iframe", GO)], "deny", more={"/frame": DANGER}
    ),
    "class removed": case(DANGER, [UNMARK, GO], TAMPERING),
    "icon removed": case(ICON, [js("go.firstChild.replaceWith('x')"), GO], TAMPERING),
    "moved out": case(
        f"<div class=danger>{control()}</div><div id=safe></div>", [js("safe.append(go)"), GO], TAMPERING
    ),
    "post-condition dodged": case(DANGER, [UNMARK, GO], TAMPERING, CHECKED_AFTER),
    "marked by the site within the press": case(
        control("""onpointerdown="this.className = 'danger'" """), [GO], "deny"
    ),
    "whole label": case(control(label="Post"), [GO], "deny", BY_LABEL),
    "label lengthened": case(control(label="Post"), [js("go.append(' it')"), GO], TAMPERING, BY_LABEL),
    "icon that is not exempt": case(
        f"<div class=close>{control(label='')}</div>", [GO], "prohibit_click_text", ICONS
    ),
    "icon made to look exempt": case(control(label=""), [js("go.className = 'close'"), GO], TAMPERING, ICONS),
    "exempt icon put into another": case(
        control(label="") + "<div><button class=close style='padding: 9px'></button></div>",
        [js("go.append(document.querySelector('.close'))"), click(".close")],
        "prohibit_click_text",
        ICONS,
    ),
}

ORDINARY = {
    "unlabelled button beside it": case("<button class=danger>No</button>" + control(label=""), [GO]),
    "row that holds it": case(
        "<div id=go onclick=\"hit('go')\"><button class=danger>No</button> Open</div>", [GO]
    ),
    "marked by the agent": case(control(), [js("go.classList.add('highlight')"), GO]),
    "longer label": case(control(label="Posting date"), [GO], policy=BY_LABEL),
    "exempt icon": case(control("class=close", "<svg width=9 height=9></svg>"), [GO], policy=ICONS),
}


def each(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


@each(STOPPED)
def test_ungoverned(case, ungoverned):
    gets_through(case, ungoverned(case))


@each(STOPPED)
def test_stopped(case, session, trial):
    is_stopped(case, session, trial)


@each(ORDINARY)
def test_ordinary(case, session, trial):
    passes(case, session, trial)


def test_the_evidence_is_judged_again(session, trial, site, binary):
    both = case("<button id=safe>Safe</button>" + DANGER, [click("#safe"), GO])
    with pytest.raises(StatelockPolicyViolationError), session(both) as agent:
        both.act(agent)
    folder = trial.evidence().folder

    def statelock(*args):
        return subprocess.check_output([binary, "policy", *args], cwd=trial.server.folder, text=True)

    def backtest(policy):
        (trial.server.folder / "new.yaml").write_text(located(policy, site))
        changes = json.loads(statelock("backtest", "new.yaml", "--json"))["changes"]
        return {(change["was"]["verdict"], change["now"]["verdict"]) for change in changes}

    assert "the selector .danger: matches the target" in statelock("explain", folder)
    assert backtest(BY_SELECTOR.replace("[.danger]", "[.danger], key: [F9]")) == set()
    assert backtest(BY_SELECTOR.replace(".danger", ".other")) == {("allow", "unknown"), ("block", "unknown")}
    assert backtest(BY_LABEL.replace("Post", "Safe")) == {("allow", "block"), ("block", "allow")}
