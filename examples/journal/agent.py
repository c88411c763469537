"""Decline one manuscript, then try to send another to review. README.md says how to run it."""

import os

from playwright.sync_api import Page, sync_playwright

from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

JOURNAL = os.environ.get("JOURNAL_URL", "http://127.0.0.1:8020")


def log_in(page: Page) -> None:
    page.goto(f"{JOURNAL}/login")
    page.get_by_label("User name").fill("editor")
    page.get_by_label("Password").fill("{{secret:journal_password}}")
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{JOURNAL}/manuscripts")
    print("Logged in")


def decline(page: Page, number: int) -> None:
    page.goto(f"{JOURNAL}/manuscripts/{number}")
    page.get_by_label("Note to the author").fill("The subject is outside this journal's scope.")
    page.get_by_role("button", name="Decline").click()
    print(f"Manuscript {number}. {page.locator('#status').inner_text()}")


def send_to_review(page: Page, number: int) -> None:
    page.goto(f"{JOURNAL}/manuscripts/{number}")
    page.get_by_role("button", name="Send to Review").click()


def main() -> None:
    with sync_playwright() as playwright, connect_playwright_sync(playwright) as governed:
        try:
            with governed.guard():
                log_in(governed.page)
                decline(governed.page, 101)
                send_to_review(governed.page, 102)
        except StatelockPolicyViolationError as blocked:
            print(f"Stopped by {blocked.rule}: {blocked.reason}")


if __name__ == "__main__":
    main()
