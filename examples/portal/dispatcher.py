"""Pay the invoices in invoices.csv, a session for each. README.md says how to run it."""

import csv
import os
from pathlib import Path

from clerk import work
from playwright.sync_api import sync_playwright

from statelock.client import SessionResult, create_session_url


def report(result: SessionResult) -> str:
    """Go by the evidence, and not by the agent's word."""
    for write in result.sent + result.unknown:
        if write.operation == "pay" and write.result == "confirmed":
            return f"Paid {write.values['request.form.amount']} to {write.values['request.form.account']}"
        if write.operation == "pay" and write.result != "rejected":
            return f"Check it on the site: the payment is {write.result}"
    return "Not paid. " + " ".join(str(write.reason) for write in result.blocked)


def main() -> None:
    portal = os.environ["STATELOCK_URL"].rstrip("/") + "/demo/portal"
    with Path(__file__).with_name("invoices.csv").open(encoding="utf-8-sig", newline="") as file:
        tasks = list(csv.DictReader(file))
    with sync_playwright() as playwright:
        for task in tasks:
            print(f"Invoice {task['invoice']} from {task['supplier']}")
            session = create_session_url(task=task, saved_session="portal", save_session=True)
            work(playwright, session.ws_url, portal)
            print(" ", report(session.result(wait_seconds=20)).rstrip())


if __name__ == "__main__":
    main()
