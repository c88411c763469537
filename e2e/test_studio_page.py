"""Studio's page keeps what is being written, masks what was typed, and says when a request came to nothing."""

import json

import pytest
from playwright.sync_api import expect

from e2e import test_studio
from e2e.harness import Reply, hold, pump_until
from e2e.test_studio import add_check, add_runs, click, enter, go, press, recording, replay, save, write_draft

open_studio = test_studio.open_studio

ERP = go("https://erp.example.com/bills")
PAYING = recording("Paying", ERP, click("Pay"))
MODEL_DRAFT = "policies: [{agent_id: clerk}]\n"


@pytest.fixture
def page(open_studio, site):
    content = f"```yaml\n{MODEL_DRAFT}```"
    site.route("/v1/chat/completions", Reply(json.dumps({"choices": [{"message": {"content": content}}]})))
    page = open_studio(model="openai/stand-in", api_base=site.url(), api_key="sk-test")
    page.get_by_label("Agent id").fill("clerk")
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def answer(page, name):
    """A dialog leaves the page a moment after it closes, and the next must not meet it there."""
    button(page, name).click()
    expect(page.locator("dialog")).to_have_count(0)


def open_session(page, session):
    file = {"name": "s.json", "mimeType": "application/json", "buffer": json.dumps(session).encode()}
    page.get_by_label("Open session").set_input_files(file)


def test_a_half_written_check_keeps_its_phase(page):
    add_runs(page, PAYING)
    press(page, "Click “Pay”")
    page.get_by_label("What must be true").fill('the page shows "Paid"')
    page.get_by_label("When").select_option("after")
    press(page, "All steps")
    press(page, "Add check")
    expect(page.locator(".check .badge")).to_have_text("after")
    expect(page.get_by_label("What must be true")).to_have_value("")


def test_a_half_written_check_is_not_lost_without_a_question(page, tmp_path):
    add_runs(page, PAYING)
    press(page, "Click “Pay”")
    session = json.loads(save(page, "Save session", tmp_path).read_text())
    page.get_by_label("What must be true").fill("#total is at")
    for discard in (lambda: open_session(page, session), lambda: press(page, "Remove run")):
        discard()
        expect(page.get_by_role("dialog")).to_contain_text("will be lost")
        answer(page, "Cancel")
    expect(page.get_by_label("What must be true")).to_have_value("#total is at")


def test_a_saved_session_knows_which_replies_are_older(page, tmp_path):
    use = button(page, "Use this draft")

    def ask(count):
        press(page, "Ask for a draft")
        answer(page, "Send")
        expect(use).to_have_count(count)

    def older(session, agent):
        page.reload()
        open_session(page, session | {"agentId": agent})
        expect(page.get_by_label("Agent id")).to_have_value(agent)
        marks = []
        for reply in use.all():
            reply.click()
            expect(page.get_by_role("textbox", name="The draft")).to_have_value(MODEL_DRAFT)
            marks.append(page.get_by_text("This draft is older").is_visible())
        return marks

    add_runs(page, PAYING)
    press(page, "Click “Pay”")
    ask(1)
    add_check(page, "before", "#total is at most 5")
    ask(2)
    session = json.loads(save(page, "Save session", tmp_path).read_text())
    page.on("dialog", lambda dialog: dialog.accept())
    assert older(session, "first") == [True, False]

    # A file need not say what its replies were written from.
    session["conversation"] = [{"message": "?", "reply": "!", "yaml": MODEL_DRAFT}]
    assert older(session, "second") == [True]


@pytest.mark.parametrize("typed", ["1984-03-19", "19/03/1984", "March 19, 1984"])
def test_a_typed_date_is_masked_whole(page, typed):
    dates = ["19/03/1984", "March 19, 1984", "3/19/84", "19th of March 1984", "19. März 1984"]
    dates += ["19-Mar-84", "1984-03-19", "19031984", "Mar 19th"]
    others = ["Show 19 rows", "Open 3 bills", "Due 20/04"]
    labels = [f"Born {date} here" for date in dates] + others
    add_runs(page, recording("Dates", ERP, enter("#born", typed), *map(click, labels)))
    masked = ["Born •••• here"] * len(dates) + others
    expect(page.locator(".step .clip", has_text="Click")).to_have_text([f"Click “{text}”" for text in masked])
    press(page, "Click “Born")
    add_check(page, "before", 'the page shows "Ready"')
    press(page, "Ask for a draft")
    expect(page.locator("dialog pre").last).to_contain_text("aria/Born •••• here")


@pytest.mark.parametrize("address", ["ann@corp.com", "al@erp.example.com"])
def test_only_a_real_repeat_is_warned_of(page, address):
    def warns(message):
        page.get_by_label("Message").fill(message)
        press(page, "Preview message")
        expect(page.get_by_role("dialog")).to_contain_text("It goes to")
        warned = page.get_by_text("repeat something that was typed").is_visible()
        answer(page, "Cancel")
        return warned

    # "selectors" is also one of the brief's own keys.
    add_runs(page, recording("Mail", ERP, enter("#to", address), enter("#topic", "selectors"), click("Pay")))
    press(page, "Click “Pay”")
    add_check(page, "before", 'the page shows "Ready"')
    assert not warns("Why?")
    draft = write_draft(page, "erp.example.com")
    assert not warns("Is erp.example.com enough, or do I need other.com?")
    assert warns(f"May it write to {address}?")
    editor = page.get_by_role("textbox", name="The draft")
    editor.fill(f"{draft}# {address}\n")
    assert warns("Why?")
    editor.fill(draft)
    add_check(page, "before", f'#to is "{address}"')
    assert warns("Why?")


def test_the_focus_outlasts_a_redraw(page):
    add_runs(page, PAYING, recording("Other", ERP))
    expect(page.locator(".runs > button")).to_have_count(2)

    def enter_on(name, then=None):
        page.get_by_role("button", name=name).press("Enter")
        expect(page.get_by_role("button", name=then or name)).to_be_focused()

    for name in ("1. Paying", "Must be allowed", "Must be blocked"):
        enter_on(name)
    enter_on("All steps", "Actions only")
    enter_on("Actions only", "All steps")
    press(page, "Click “Pay”")
    add_check(page, "before", "#total is at most 5")
    for name in ("Remove the check", "Block at this step", "Click “Pay”"):
        enter_on(name, "Click “Pay”")


def test_a_check_that_gets_no_answer_is_tried_again(page):
    held = hold(page, "**/studio/api/check")
    page.get_by_role("textbox", name="The draft").fill(MODEL_DRAFT)
    pump_until(page, lambda: held, "the check")
    held.pop().abort()
    expect(page.get_by_text("not checked")).to_be_visible()
    expect(button(page, "Download policy")).to_be_disabled()
    pump_until(page, lambda: held, "the second check")
    held.pop().continue_()
    expect(page.get_by_text("passes the check")).to_be_visible()
    expect(page.get_by_text("Trying again")).to_be_hidden()
    expect(button(page, "Download policy")).to_be_enabled()


def test_an_edit_stops_a_replay(page, site):
    add_runs(page, recording("Looking", go(site.page("/", "Bills"))))
    expect(page.locator(".runs > button")).to_have_count(1)
    draft = write_draft(page, "policies")
    held = hold(page, "**/studio/api/replay")
    press(page, "Replay runs")
    answer(page, "Replay")
    pump_until(page, lambda: held, "the replay")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/api/replay")):
        page.get_by_role("textbox", name="The draft").fill(draft + "\n")
    expect(button(page, "Replay runs")).to_be_enabled()
    expect(page.get_by_text("The replay stopped")).to_be_visible()

    page.route("**/studio/api/replay", lambda route: route.continue_())
    assert "as it should" in replay(page)[0]
    page.get_by_role("textbox", name="The draft").fill(draft)
    expect(page.get_by_text("The replay stopped")).to_be_hidden()
