"""What changes in the middle of fast typing still counts."""

import pytest

from e2e.harness import policy

MATCHING = policy("pre_conditions: [{assert_field_equal: {left: deposit, right: invoice}}]")
AMOUNTS = "<b data-statelock-key=deposit>5</b> <b id=invoice data-statelock-key=invoice>5</b>"
FIRST = "a run of keys"


def typing(site, html, text, once_typed=""):
    """The site runs once_typed as the last character of FIRST goes into #it."""
    script = f"it.oninput = () => {{ if (it.value === '{FIRST}') {{ {once_typed} }} }}"
    url = site.page("/form", f"{AMOUNTS}<input id=it>{html}<script>{script}</script>")
    return lambda page: (page.goto(url), page.focus("#it"), page.keyboard.type(text))


@pytest.mark.parametrize("event", ["keyup", "keydown"])
def test_a_value_that_changes_stops_the_next_key(site, trial, event):
    steps = typing(site, "", FIRST + "!", f"invoice.textContent = 9; it.on{event} = () => hit('late')")
    trial.blocked(MATCHING, steps, "/hit/late", "assert_field_equal")


def test_keys_are_judged_in_the_frame_that_takes_the_focus(site, trial):
    site.page(
        "/inner",
        "<b data-statelock-key=deposit>5</b> <b data-statelock-key=invoice>9</b>"
        "<input id=it onkeyup=\"hit('inner')\">",
    )
    moving = "frames[0].document.getElementById('it').focus()"
    inner = policy(
        "target_url_contains: /inner\npre_conditions: [{assert_field_equal: {left: deposit, right: invoice}}]"
    )
    steps = typing(site, "<iframe src=/inner></iframe>", FIRST + "!", moving)
    trial.blocked(inner, steps, "/hit/inner", "assert_field_equal")


def test_a_password_field_that_takes_the_focus_is_not_recorded(site, trial):
    field = "<input id=pin type=password oninput=\"if (value.length === 4) hit('pin', value)\">"
    steps = typing(site, field, FIRST + "7391", "pin.focus()")
    assert trial.allowed(MATCHING, steps, "/hit/pin").body == b"7391"
    recorded = [record["context"]["params"].get("text", "") for record in trial.evidence().records()]
    assert "".join(text for text in recorded if len(text) == 1) == FIRST


def test_no_key_is_lost_or_doubled_while_the_page_stops_for_questions(site, trial):
    text = "0123456789" * 20
    # Statelock is asked about each of these events, and Chromium drops input meanwhile.
    html = f"""<button id=other></button><script>
        setInterval(() => other.click(), 60);
        it.onkeyup = () => it.value.length === {len(text)} && hit('typed', it.value)</script>"""
    assert trial.allowed(MATCHING, typing(site, html, text), "/hit/typed").body == text.encode()


@pytest.mark.parametrize(
    "leaving", ["location = '/next'", "history.pushState(0, '', '/next'); invoice.remove()"]
)
def test_letting_go_of_a_key_that_led_to_another_page_is_no_violation(site, trial, leaving):
    site.page("/next", "<script>onkeyup = () => hit('up')</script>")
    steps = typing(site, "", FIRST[:-1], f"onkeyup = () => hit('up'); {leaving}")
    with trial.governed(MATCHING) as page:
        steps(page)
        page.keyboard.down(FIRST[-1])
        page.wait_for_url("**/next")
        page.keyboard.up(FIRST[-1])
    assert trial.evidence().records()[-1]["verdict"]["reason"].startswith("Not passed on")
    assert site.received("/hit/up") == []
