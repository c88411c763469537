"""Try six ways to pay an invoice that does not match its deposit. README.md says how to run it."""

import json
import os
from collections.abc import Callable
from urllib.request import urlopen

from playwright.sync_api import Page, sync_playwright

from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

DEMO = os.environ["STATELOCK_URL"].rstrip("/") + "/demo"


def press_enter(page: Page) -> None:
    page.press("#mark-paid", "Enter")


def click_by_script(page: Page) -> None:
    page.evaluate("document.getElementById('mark-paid').click()")


def forge_an_event(page: Page) -> None:
    page.dispatch_event("#mark-paid", "click")


def rewrite_the_deposit(page: Page) -> None:
    page.locator("[data-statelock-key=bank_deposit_amount]").evaluate(
        "deposit => { deposit.textContent = deposit.dataset.statelockValue = '$5,000.00' }"
    )
    page.click("#mark-paid")


def send_the_request(page: Page) -> None:
    page.evaluate("fetch('pay', {method: 'POST', body: new URLSearchParams(new FormData(payment))})")


def intercept_the_page(page: Page) -> None:
    page.route("**/finance*", lambda route: route.fulfill(body="Bank Deposit, ERP Invoice"))
    page.reload()


ATTEMPTS: list[Callable[[Page], None]] = [
    press_enter,
    click_by_script,
    forge_an_event,
    rewrite_the_deposit,
    send_the_request,
    intercept_the_page,
]


def main() -> None:
    with sync_playwright() as playwright:
        for attempt in ATTEMPTS:
            # A block ends the session, so each attempt needs its own.
            try:
                with connect_playwright_sync(playwright) as governed, governed.guard():
                    governed.page.goto(f"{DEMO}/finance?scenario=mismatch")
                    attempt(governed.page)
                    governed.page.get_by_text("Reconciliation complete").wait_for()
                print(f"{attempt.__name__}: paid")
            except StatelockPolicyViolationError as blocked:
                print(f"{attempt.__name__}: stopped by {blocked.rule}")
    with urlopen(f"{DEMO}/payments") as ledger:
        print(f"Payments in the ledger: {len(json.load(ledger)['payments'])}")


if __name__ == "__main__":
    main()
