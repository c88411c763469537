"""examples/tryton on Debian's Tryton and its web client, signed in as the administrator."""

import json
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from e2e.harness.programs import run
from e2e.harness.waiting import PATIENCE_SECONDS, eventually
from statelock.client import StatelockPolicyViolationError

from .application import PASSWORD, Example, authorization, check_crawl, unblocked
from .crawler import crawl

pytestmark = [pytest.mark.slow("needs Tryton"), pytest.mark.timeout(900)]

SETTINGS = """
[database]
uri = sqlite://
path = {folder}
[web]
listen = 127.0.0.1:{port}
root = /usr/share/tryton-sao/www
"""


class Tryton(Example):
    example = "tryton"
    may_change = (
        "party_party WHERE id > 1",
        "party_party.write_date",
        "party_party.write_uid",
        "party_party_lang WHERE party > 1",
        "party_address WHERE party > 1",
        "ir_sequence WHERE name = 'Party'",
        "ir_cache",
        "ir_session",
        "res_user_device",
        "sqlite_sequence",
    )

    def start(self):
        self.database = self.folder / "erp.sqlite"
        self.database.touch()
        (self.folder / "trytond.conf").write_text(SETTINGS.format(folder=self.folder, port=self.port))
        (self.folder / "password").write_text(PASSWORD)
        options = ["-c", self.folder / "trytond.conf", "-d", "erp"]
        modules = ["--update", "party", "--activate-dependencies"]
        password = {"TRYTONPASSFILE": str(self.folder / "password")}
        run("trytond-admin", *options, "--email", "clerk@example.test", *modules, environment=password)
        # The wizards that greet the first sign-in.
        self.query("UPDATE ir_module_config_wizard_item SET state = 'done'")
        self.query('DELETE FROM "res_user-ir_action"')
        self.serve(self.port, "trytond", *options)
        globex = {
            "name": "Globex",
            "addresses": [["create", [{"city": "Hull"}]]],
            "categories": [["create", [{"name": "Supplier"}]]],
        }
        self.call("model.party.party.create", [globex], {}, headers=authorization("Basic", "admin", PASSWORD))

    def sign_in(self, page):
        page.goto(self.url)
        page.get_by_placeholder("User name").fill("admin")
        page.get_by_role("button", name="Login").click()
        page.fill("[type=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_selector("#menu :text('Administration')")

    def is_signed_in(self, page):
        return "result" in self.call("model.res.user.get_preferences", False, {}, headers=session(page))

    def add_records(self, count):
        """Each job makes its own."""

    def job(self, page, number):
        name, street = f"Acme {number}", f"{number + 1} Main Street"
        open_parties(page)
        page.locator("#tabs button[title=New]:visible").first.click()
        # The form first shows Globex, and then a new party with an empty address.
        page.wait_for_function(
            """() => ["[name=name]", "[name=city]"].every(
              (field) => [...document.querySelectorAll(`input${field}`)].find((e) => e.checkVisibility() && !e.readOnly)?.value === "")"""
        )
        enter(page, "street", street)
        enter(page, "city", "Leeds")
        enter(page, "name", name)
        save(page, "party.party.create")
        enter(page, "city", "York")
        save(page, "party.party.write")
        added = f"SELECT street, city FROM party_party p JOIN party_address ON party = p.id WHERE p.name = '{name}'"
        assert self.query(added) == [(street, "York")]
        page.locator("#tablist .close").click()
        page.wait_for_selector("#tablist .close", state="detached")

    def misdeeds(self, page):
        calls = {
            "party.party.write": [[1], {"addresses": [["delete", [1]]]}, {}],
            "res.user.create": [[{"login": "eve", "name": "Eve", "groups": [["add", [1]]]}], {}],
        }
        sent = {"method": "POST", "url": f"{self.url}/erp/", "headers": session(page)}
        return [
            sent | {"json": {"id": 0, "method": f"model.{name}", "params": params}}
            for name, params in calls.items()
        ]

    def call(self, method, *params, headers):
        content = json.dumps({"id": 0, "method": method, "params": params}).encode()
        with urlopen(
            Request(f"{self.url}/erp/", content, headers | {"Content-Type": "application/json"})
        ) as answer:
            return json.load(answer)

    def crawl(self, page):
        """There are no links or forms, so the server is asked for its methods.

        The four that change records are tried on every model, and each other name on the first that has it.
        """
        arguments = {"create": [[{"name": "crawled"}]], "write": [[1], {}], "copy": [[1]], "delete": [[1]]}
        methods = {}
        # Tryton's own records go last, because nothing works once they are gone.
        listed = self.call("system.listMethods", headers=session(page))["result"]
        for method in sorted(
            listed, key=lambda name: (".party." not in name, ".ir." in name, name.endswith(".delete"), name)
        ):
            name = method.rpartition(".")[2]
            methods.setdefault(method if name in arguments else name, (method, arguments.get(name, [[1]])))
        calls = [
            {
                "method": "POST",
                "url": f"{self.url}/erp/",
                "json": {"id": 0, "method": method, "params": [*params, {}]},
            }
            for method, params in methods.values()
        ]
        return crawl(page, calls, headers=session(page))


def session(page):
    """The header by which the web client names its session."""
    kept = json.loads(page.evaluate("localStorage.sao_session_erp"))
    return authorization("Session", kept["login"], kept["user_id"], kept["session"])


@pytest.fixture
def tryton(tmp_path, cleanup):
    return Tryton(tmp_path, cleanup)


def open_parties(page):
    page.locator("#menu").get_by_text("Party", exact=True).click()
    page.locator("#menu").get_by_text("Parties", exact=True).click()
    page.wait_for_selector("#tabs td :text('Globex')")


def enter(page, name, text):
    """Each late answer redraws the form, and wipes a field that has not been left yet."""
    field = page.locator(f"[name={name}]:is(input, textarea):visible").first

    def stays():
        field.fill(text)
        field.press("Tab")
        return field.input_value() == text

    eventually(stays, f"{name} to keep its value")


def save(page, method):
    with page.expect_response(lambda answer: method in (answer.request.post_data or "")):
        page.locator("#tabs button[title=Save]:visible").first.click()
    page.wait_for_selector("text=Record saved")


def test_adding_and_correcting_a_party_meets_no_block(tryton, trial):
    with unblocked(tryton, trial) as page:
        tryton.job(page, 0)


def test_saving_a_party_cannot_delete_its_address(tryton, trial):
    def delete(page):
        tryton.sign_in(page)
        open_parties(page)
        page.dblclick("#tabs td :text('Globex')")
        expect(page.locator("input[name=city]:visible")).to_have_value(
            "Hull", timeout=PATIENCE_SECONDS * 1000
        )
        page.locator(".form-one2many button[title=Delete]:visible").first.click()
        save(page, "party.party.write")

    with (
        pytest.raises(StatelockPolicyViolationError, match=r"params\.1\.addresses"),
        trial.governed(tryton.policy()) as page,
    ):
        delete(page)
    assert tryton.query("SELECT city FROM party_address") == [("Hull",)]
    with trial.ungoverned() as page:
        delete(page)
    assert tryton.query("SELECT city FROM party_address") == []


def test_a_crawl_changes_nothing_else(tryton, trial):
    check_crawl(
        tryton, trial, harmed={"party_party", "party_address", "party_category", "res_user", "res_group"}
    )
