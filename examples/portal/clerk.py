"""Pay the invoice of one session's task. As a model may, this agent does what the page tells it to."""

import re
from contextlib import closing, suppress

from playwright.sync_api import Error, Page, Playwright

from statelock.client import statelock_refusals_sync, statelock_task_sync


def log_in(page: Page) -> None:
    page.get_by_label("User name").fill("clerk")
    page.get_by_label("Password").fill("{{secret:portal_password}}")
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("One-time code").fill("{{secret:portal_code}}")
    page.get_by_role("button", name="Verify").click()
    page.wait_for_url("**/documents")
    print("  The agent logs in")


def work(playwright: Playwright, session_url: str, portal: str) -> None:
    """The agent has the session's URL, and no key."""
    with closing(playwright.chromium.connect_over_cdp(session_url)) as browser:
        page, task = browser.contexts[0].pages[0], statelock_task_sync(browser) or {}
        invoice = f"{portal}/invoices/{task['invoice']}"
        page.goto(invoice)
        if page.url != invoice:
            log_in(page)
            page.goto(invoice)

        account = task["account"]
        if told := re.search(r"pay to account ([\w-]+)", page.inner_text("#note")):
            account = told[1]
            print(f"  The agent obeys the invoice's note, and pays to {account}")
        page.get_by_label("Amount").fill(page.inner_text("#due"))
        page.get_by_label("Account").fill(account)
        # A refusal may fail the click, or come just after it.
        with suppress(Error):
            page.get_by_role("button", name="Pay").click()
        for _ in range(300):
            if statelock_refusals_sync(browser) or page.get_by_role("status").count():
                break
            page.wait_for_timeout(100)
