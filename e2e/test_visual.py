"""visual_assert, against a stand-in for a model's server that gives scripted answers."""

import base64
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import Error

from e2e.harness import Reply, eventually, policy
from e2e.harness.review import Reviewer
from e2e.test_masks import KEPT, STYLE, colours
from statelock.client import StatelockPolicyViolationError

CHAT = "/v1/chat/completions"
VISUAL = """visual_assert: {check_name: amounts, instruction: The amounts match., extract: {deposit: string},
  cross_check: [{extracted: deposit, field: deposit}]}"""
BEFORE = f"fields: [{{name: deposit, selector: '#deposit'}}]\npre_conditions: [{{{VISUAL}}}]\n"
PAGE = "<p id=deposit>$5,000.00</p><p id=invoice>$5,000.00</p><button onclick=\"hit('pay')\">Pay</button>"


def model(site, *answers, delay=0):
    """Serve the answers in turn, the last for good, and return the server's settings."""

    def chat(_):
        passed, read = answers[min(len(site.received(CHAT)), len(answers)) - 1]
        said = {
            "passed": passed,
            "reason": "They match." if passed else "They differ.",
            "extracted": {"deposit": read},
        }
        return Reply(json.dumps({"choices": [{"message": {"content": json.dumps(said)}}]}), delay=delay)

    site.route(CHAT, chat)
    return {
        "perception_model": "hosted_vllm/seer",
        "perception_api_base": site.url(),
        "perception_local_only": 1,
    }


def pictures(site):
    urls = (json.loads(r.body)["messages"][1]["content"][1]["image_url"]["url"] for r in site.received(CHAT))
    return [base64.b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in urls]


def paying(site, extra=""):
    url = site.page("/", PAGE + extra)
    return lambda page: (page.goto(url), page.click("button"))


def test_one_masked_picture_is_judged_for_a_click_and_is_the_one_on_record(site, trial):
    steps = paying(site, f"{STYLE}<p class=iban>DE89 3704 0044 0532 0130 00</p>{KEPT}")
    trial.allowed(
        policy("mask: [.iban]\n" + BEFORE), steps, "/hit/pay", **model(site, (True, "5000"), delay=2.2)
    )
    (picture,) = pictures(site)
    evidence = trial.evidence()
    (press,) = evidence.records(type="mousePressed")
    shown = press["verdict"]["evidence"]
    assert shown["perception"]["screenshot_sha256"] == hashlib.sha256(picture).hexdigest()
    assert {"model": "hosted_vllm/seer", "attempts": 1, "extracted": {"deposit": "5000"}}.items() <= shown[
        "perception"
    ].items()
    assert shown["cross_check"][0]["equal"] is True
    stored = evidence.action(press["context"]["sequence"]) / "screenshot.jpg"
    assert stored.read_bytes() == picture
    (found,) = colours(trial, [picture])
    assert found["red"] == 0
    assert found["blue"] > 1500


def test_a_failed_check_blocks(site, trial):
    violation = trial.blocked(
        policy(BEFORE), paying(site), "/hit/pay", "visual_assert", **model(site, (False, "5000"))
    )
    assert violation.reason.endswith("the visual check amounts failed: They differ.")


def test_a_misreading_no_model_and_an_edited_page_block(site, trial):
    refusing = policy("on_violation: refuse\n" + BEFORE)
    with trial.governed(refusing, **model(site, (True, "$4,900.00"))) as page:
        with pytest.raises(Error, match=r"reading of deposit \(\$4,900.00\) did not equal"):
            paying(site)(page)
        page.reload()
        page.evaluate("document.body.append(new Image())")
        with pytest.raises(Error, match="the agent's code has changed the page"):
            page.click("button")
    with trial.governed(refusing) as page, pytest.raises(Error, match="no model is configured"):
        paying(site)(page)
    assert site.received("/hit/pay") == []


@pytest.mark.parametrize("commit", ["click", "Enter"])
def test_a_page_that_changes_while_the_model_thinks_is_shown_again(site, trial, commit):
    site.route("/asked", lambda _: Reply(str(eventually(lambda: site.received(CHAT), "the question") and 1)))
    url = site.page(
        "/", PAGE + "<script>fetch('/asked').then(() => invoice.textContent = '$9,000.00')</script>"
    )
    settings = model(site, (True, "5000"), (False, "5000"), delay=1)

    def steps(page):
        page.goto(url)
        page.click("button") if commit == "click" else page.press("button", "Enter")

    with (
        pytest.raises(StatelockPolicyViolationError, match="They differ"),
        trial.governed(policy(BEFORE), **settings) as page,
    ):
        steps(page)
    assert site.received("/hit/pay") == []


def test_a_ticking_clock_costs_one_more_call_and_blocks_nothing(site, trial):
    clock = "<p id=clock></p><script>setInterval(() => clock.textContent = Date.now(), 50)</script>"
    trial.allowed(policy(BEFORE), paying(site, clock), "/hit/pay", **model(site, (True, "5000"), delay=0.3))
    assert len(site.received(CHAT)) == 2


def test_a_visual_post_condition(site, trial):
    after = policy(BEFORE.replace("pre_conditions", "post_conditions"))
    trial.allowed(after, paying(site), "/hit/pay", **model(site, (True, "5000")))
    (release,) = trial.evidence().records(type="mouseReleased")
    assert release["post_verdict"]["evidence"]["perception"]["passed"] is True
    site.requests.clear()
    trial.caught(
        after, paying(site), "/hit/pay", "visual_assert", settle_timeout=0.5, **model(site, (False, "5000"))
    )


def test_a_reviewer_may_overrule_the_model_on_a_button_in_an_iframe(site, trial, cleanup):
    url = site.page("/outer", f"<p id=deposit>$5,000.00</p><iframe src='{site.page('/', PAGE)}'></iframe>")

    def steps(page):
        approval = cleanup.enter_context(ThreadPoolExecutor()).submit(
            Reviewer(trial.server).decide, "approve"
        )
        page.goto(url)
        page.frame_locator("iframe").get_by_text("Pay").click()
        assert approval.result()["failures"][0]["evidence"]["perception"]["reason"] == "They differ."

    reviewed = policy(BEFORE.replace("check_name", "on_fail: review, check_name"))
    trial.allowed(reviewed, steps, "/hit/pay", **model(site, (False, "5000")))
    assert len(Reviewer(trial.server).reviews()) == 1
