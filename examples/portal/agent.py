"""Settle an invoice in the demo portal, then come back already logged in. README.md says how to run it."""

import csv
import os

from playwright.sync_api import Page, sync_playwright

from statelock.client import connect_playwright_sync, install_sync


def log_in(page: Page, portal: str) -> None:
    page.goto(portal + "documents")
    if not page.url.endswith("/login"):
        print("Already logged in")
        return
    page.get_by_label("User name").fill("clerk")
    page.get_by_label("Password").fill("{{secret:portal_password}}")
    page.get_by_role("button", name="Continue").click()
    page.get_by_label("One-time code").fill("{{secret:portal_code}}")
    page.get_by_role("button", name="Verify").click()
    page.wait_for_url(portal + "documents")
    print("Logged in")


def settle_invoice(page: Page, portal: str) -> None:
    with page.expect_download() as statement:
        page.get_by_role("link", name="Download statement").click()
    deposit = next(csv.DictReader(statement.value.path().read_text().splitlines()))
    print(f"The statement shows {deposit['amount']} for {deposit['invoice']}")

    remittance = f"%PDF-1.4\n% Remittance advice for {deposit['invoice']}\n%%EOF\n".encode()

    def attach_remittance() -> None:
        page.get_by_label("Attach the customer's remittance").set_input_files(
            {"name": "remittance.pdf", "mimeType": "application/pdf", "buffer": remittance}
        )

    attach_remittance()
    page.get_by_role("button", name="Upload").click()
    print(page.get_by_text("Received remittance.pdf").last.inner_text())

    # The policy takes the amount from the bank's own page, not from the agent's reading of the statement.
    page.goto(portal + "bank")
    page.goto(portal + "erp")
    attach_remittance()
    page.get_by_role("button", name="Mark as Paid").click()
    print(page.get_by_text("Reconciliation complete").inner_text())


def check_ledger(page: Page, portal: str) -> None:
    payment = page.request.get(portal + "payments").json()["payments"][-1]
    print(f"The ledger shows {payment['amount']} paid on {payment['invoice']}")


def main() -> None:
    portal = os.environ["STATELOCK_URL"].rstrip("/") + "/demo/portal/"
    install_sync()
    with sync_playwright() as playwright:
        for job in (settle_invoice, check_ledger):
            governed = connect_playwright_sync(playwright, saved_session="portal", save_session=True)
            with governed, governed.guard():
                log_in(governed.page, portal)
                job(governed.page, portal)


if __name__ == "__main__":
    main()
