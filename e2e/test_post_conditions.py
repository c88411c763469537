"""A commit action's answer waits for the page that the action led to."""

import pytest

from e2e.harness import Reply, policy, pump_until

CONFIRMED = policy(
    "post_conditions: [{trigger: {click_text: [Pay]}, require_page_text: {values: [All settled]}}]"
)
NO_ERROR = policy("post_conditions: [{prohibit_page_text: {values: [Card declined]}}]")

COMMITS = {
    "click": lambda page: page.click("button"),
    "Enter": lambda page: page.press("button", "Enter"),
    "Space": lambda page: page.press("button", "Space"),
}


def paying(site, script, shown="", commit="click"):
    url = site.page(
        "/",
        f"<button id=pay>Pay</button><p id=out>{shown}</p><script>pay.onclick = async () => {{ {script} }}</script>",
    )
    return lambda page: (page.goto(url), COMMITS[commit](page))


def showing_the_answer(site, answer, delay=0, **options):
    site.route("/hit/pay", Reply(answer, delay=delay))
    return paying(site, "out.textContent = await (await hit('pay')).text()", **options)


@pytest.mark.parametrize("commit", COMMITS)
def test_a_confirmation_that_takes_a_second_passes(site, trial, commit):
    pay = showing_the_answer(site, "All settled", delay=1, commit=commit)

    def steps(page):
        pay(page)
        assert page.text_content("#out") == "All settled", "the answer came before the confirmation"

    trial.allowed(CONFIRMED, steps, "/hit/pay")


@pytest.mark.parametrize("commit", COMMITS)
def test_a_missing_confirmation_is_caught(site, trial, commit):
    steps = showing_the_answer(site, "Try later", commit=commit)
    trial.caught(CONFIRMED, steps, "/hit/pay", "require_page_text", settle_timeout=0.5)


def test_the_last_payments_confirmation_proves_nothing(site, trial):
    steps = showing_the_answer(site, "Try later", delay=0.7, shown="All settled")
    trial.caught(CONFIRMED, steps, "/hit/pay", "require_page_text")


def test_a_body_that_comes_long_after_its_headers_is_waited_for(site, trial):
    site.route("/hit/pay", Reply("Try later", body_delay=0.7))
    steps = paying(site, "out.textContent = await (await hit('pay')).text()", shown="All settled")
    trial.caught(CONFIRMED, steps, "/hit/pay", "require_page_text")


def test_an_error_shown_100_ms_after_the_click_is_caught(site, trial):
    steps = paying(site, "hit('pay'); setTimeout(() => { out.textContent = 'Card declined' }, 100)")
    trial.caught(NO_ERROR, steps, "/hit/pay", "prohibit_page_text")


def test_an_error_that_takes_the_server_a_second_is_caught(site, trial):
    trial.caught(
        NO_ERROR, showing_the_answer(site, "Card declined", delay=1), "/hit/pay", "prohibit_page_text"
    )


def test_an_old_error_that_the_click_clears_passes(site, trial):
    trial.allowed(NO_ERROR, showing_the_answer(site, "Thanks", delay=0.5, shown="Card declined"), "/hit/pay")


def test_a_page_that_never_goes_quiet_passes(site, trial):
    site.route("/hit/poll", Reply(delay=0.3))
    script = "hit('pay'); setInterval(() => hit('poll'), 100); out.textContent = 'All settled'"
    trial.allowed(CONFIRMED, paying(site, script), "/hit/pay")


def test_the_polling_that_a_page_began_as_it_loaded_is_not_waited_for(site, trial):
    site.route("/news", Reply(delay=0.3))
    url = site.page(
        "/",
        """<button onclick="hit('pay')">Pay</button><script>setInterval(() => fetch('/news?' + Date.now()), 100)</script>""",
    )

    def steps(page):
        page.goto(url)
        pump_until(page, lambda: len(site.received("/news")) > 3, "the polling")
        page.click("button")

    trial.allowed(NO_ERROR, steps, "/hit/pay", settle_timeout=600, held_response_timeout=600)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    "submit", [COMMITS["click"], lambda page: page.press("input", "Enter")], ids=["click", "Enter in a field"]
)
def test_the_page_that_a_form_leads_to_is_judged(site, trial, host, submit):
    url = site.page("/", "All settled<form method=post action=/pay><input name=q><button>Pay</button></form>")
    site.route("/pay", Reply(status=303, headers={"Location": site.url("/result", host)}, delay=0.5))

    def steps(page):
        page.goto(url)
        submit(page)

    site.page("/result", "All settled", delay=0.3)
    trial.allowed(CONFIRMED, steps, "/pay")
    site.page("/result", "Try later", delay=0.3)
    trial.caught(CONFIRMED, steps, "/pay", "require_page_text", settle_timeout=0.5)


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("alert", "alert('Sure?'); await hit('pay'); out.textContent = 'All settled'"),
        ("confirm", "if (confirm('Sure?')) { await hit('pay'); out.textContent = 'All settled' }"),
        ("prompt", "const said = prompt('Say'); await hit('pay'); out.textContent = said"),
        ("beforeunload", "onbeforeunload = (event) => event.preventDefault(); location = '/hit/pay'"),
    ],
)
def test_the_agent_answers_a_dialog_and_the_clock_waits(site, trial, kind, script):
    site.page("/hit/pay", "All settled")
    pay, seen = paying(site, script), []

    def steps(page):
        def answer(dialog):
            seen.append(dialog.type)
            page.wait_for_timeout(2500)
            dialog.accept("All settled")

        page.on("dialog", answer)
        pay(page)

    trial.allowed(CONFIRMED, steps, "/hit/pay", settle_timeout=1, held_response_timeout=2)
    assert seen == [kind]


def test_the_post_condition_runs_after_a_dismissed_dialog(site, trial):
    # Playwright dismisses a dialog that has no listener.
    steps = paying(site, "if (confirm('Sure?')) out.textContent = 'All settled'; else hit('gave-up')")
    trial.caught(CONFIRMED, steps, "/hit/gave-up", "require_page_text", settle_timeout=0.5)


@pytest.mark.parametrize("agent_code", ["guarded", "isolated"])
@pytest.mark.parametrize("framed", [False, True])
def test_code_whose_click_loads_a_page_gets_its_result(site, trial, framed, agent_code):
    rule = policy(f"agent_code: {agent_code}\npost_conditions: [{{require_page_text: {{values: [Done]}}}}]")
    site.page("/next", "Done", delay=0.2)
    link = site.page("/link", "<a id=it href=/next>Next</a>")
    url = site.page("/outer", "<iframe src=/link></iframe>") if framed else link

    def steps(page):
        page.goto(url)
        assert page.frames[-1].evaluate("document.getElementById('it').click(), 7") == 7

    trial.allowed(rule, steps, "/next")
