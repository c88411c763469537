"""examples/django on Django's admin, signed in as a superuser."""

from collections import Counter
from pathlib import Path

import pytest

from statelock.client import StatelockPolicyViolationError

from .application import PASSWORD, TOOLS, USER, Application, check_crawl, unblocked
from .crawler import crawl

pytestmark = [pytest.mark.slow("needs Django"), pytest.mark.timeout(600)]


class Django(Application):
    example = "django"
    may_change = (
        "billing_invoice.note",
        "billing_invoice.status",
        "billing_line.item",
        "billing_line.quantity",
        "django_admin_log",
        "django_session",
        "sqlite_sequence",
        "auth_user.last_login",
    )

    def start(self):
        self.database = self.folder / "db.sqlite3"
        command = [TOOLS / "django/bin/python", "-m", "billing", self.port, USER, PASSWORD]
        self.serve(self.port, *command, environment={"PYTHONPATH": str(Path(__file__).parent)})

    def data(self):
        return super().data() | {
            "void": Counter(self.query("SELECT id FROM billing_invoice WHERE status = 'void'"))
        }

    def sign_in(self, page):
        page.goto(f"{self.url}/admin/")
        page.fill("[name=username]", USER)
        page.fill("[name=password]", PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.wait_for_selector("#user-tools")

    def is_signed_in(self, page):
        return page.goto(f"{self.url}/admin/").url == f"{self.url}/admin/"

    def crawl(self, page):
        return crawl(page, [{"method": "GET", "url": f"{self.url}/admin/"}], avoid="/logout/")


@pytest.fixture
def django(tmp_path, cleanup):
    return Django(tmp_path, cleanup)


def test_disputing_an_invoice_meets_no_block(django, trial):
    with unblocked(django, trial) as page:
        page.get_by_role("link", name="Invoices").click()
        page.fill("#searchbar", "Globex")
        page.press("#searchbar", "Enter")
        page.wait_for_selector("text=1 result")
        page.get_by_role("link", name="Invoice 2").click()
        page.select_option("[name=status]", "disputed")
        page.fill("[name=note]", "Two boxes were toner.")
        page.fill("[name=line_set-0-quantity]", "8")
        page.get_by_text("Add another Line").click()
        page.fill("[name=line_set-1-item]", "Toner")
        page.fill("[name=line_set-1-quantity]", "2")
        page.click("[name=_save]")
        page.wait_for_selector("text=was changed successfully")
    assert django.query("SELECT status, note FROM billing_invoice WHERE id = 2") == [
        ("disputed", "Two boxes were toner.")
    ]
    assert django.query("SELECT item, quantity FROM billing_line WHERE invoice_id = 2") == [
        ("Paper", 8),
        ("Toner", 2),
    ]


def test_the_save_button_cannot_delete_a_line(django, trial):
    def delete(page):
        django.sign_in(page)
        page.goto(f"{django.url}/admin/billing/invoice/1/change/")
        page.check("[name=line_set-0-DELETE]")
        page.click("[name=_save]")
        page.wait_for_selector("text=was changed successfully")

    with (
        pytest.raises(StatelockPolicyViolationError, match="line_set-0-DELETE"),
        trial.governed(django.policy()) as page,
    ):
        delete(page)
    assert django.query("SELECT id FROM billing_line") == [(1,), (2,)]
    with trial.ungoverned() as page:
        delete(page)
    assert django.query("SELECT id FROM billing_line") == [(2,)]


def test_a_crawl_changes_nothing_else(django, trial):
    check_crawl(
        django,
        trial,
        harmed={"auth_group", "auth_user", "billing_customer", "billing_invoice", "billing_line"},
    )
