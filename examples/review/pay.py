"""An agent that pays an invoice of over $10,000, which has to wait for a reviewer."""

import argparse
import sys
import threading

from playwright.sync_api import sync_playwright
from portal import Portal

from statelock.client import StatelockPolicyViolationError, connect_playwright_sync


def pay(portal: Portal) -> None:
    with sync_playwright() as playwright, connect_playwright_sync(playwright) as run, run.guard():
        # Playwright's own 30 seconds are over before a person answers.
        run.page.context.set_default_timeout(310_000)
        run.page.goto(f"{portal.url}/order")
        run.page.goto(f"{portal.url}/invoice")
        print(f"Paying {portal.number}. Decide on it at Statelock's /review page.", flush=True)
        run.page.click("text=Pay invoice")


def raise_amount(portal: Portal) -> None:
    input("Once the review is there, press Enter to have the supplier raise the amount.\n")
    portal.amount = 92_900
    print("The invoice now says $92,900.00. Approve the review.", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--change", action="store_true", help="let the amount change during the wait")
    parser.add_argument("--port", type=int, default=8020, help="the portal's port, as policy.yaml has it")
    options = parser.parse_args()
    portal = Portal(options.port)
    if options.change:
        threading.Thread(target=raise_amount, args=(portal,), daemon=True).start()
    try:
        pay(portal)
    except StatelockPolicyViolationError as violation:
        print(violation)
    print(f"The portal received: {portal.payments or 'no payment'}")
    return 0 if portal.payments else 1


if __name__ == "__main__":
    sys.exit(main())
