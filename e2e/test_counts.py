"""What limit and unique have counted is carried over or dropped on purpose, and never just lost."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from e2e.harness import Server, find_chromium, policy
from e2e.harness.postgres import postgres
from e2e.harness.programs import run
from e2e.test_reload import reload
from statelock.client import StatelockClientError, StatelockPolicyViolationError, connect_playwright_sync

RULES = policy("""\
    fields: [{name: invoice, selector: '#invoice'}]
    pre_conditions:
      - trigger: &pay {request: {method: POST, url_contains: /hit/pay}}
        limit: {sum: request.form.amount, max: 1000, per: 24h}
      - trigger: *pay
        unique: {field: invoice}""")


class Office:
    """One server's folder, over several starts."""

    def __init__(self, binary, server, database, playwright, site, cleanup) -> None:
        self.binary, self.server, self.playwright, self.site, self.cleanup = (
            binary,
            server,
            playwright,
            site,
            cleanup,
        )
        self.folder: Path = server.folder
        self.settings = {
            "STATELOCK_AUTH_KEYS_FILE": "keys.yaml",
            "STATELOCK_SIGNING_KEY_FILE": "signing.key",
            "STATELOCK_DATABASE_URL": database,
            "STATELOCK_CHROMIUM_PATH": find_chromium(),
        }

    def start(self) -> None:
        self.server = Server([self.binary, "--port", "0"], self.folder, self.settings, self.server.key)
        self.cleanup.callback(self.server.stop)

    def refused_start(self) -> str:
        with pytest.raises(RuntimeError, match="exited with status 1") as raised:
            self.start()
        return str(raised.value)

    def statelock(self, *words: str) -> str:
        return run(self.binary, *words, folder=self.folder, environment=self.settings)

    def pay(self, invoice: str, amount: int) -> str:
        """Return "paid" if the site got the payment, or else the rule that stopped it."""
        send = f"hit('pay', new URLSearchParams('amount={amount}')).then(() => document.title = 'paid')"
        url = self.site.page("/", f'<b id=invoice>{invoice}</b><button onclick="{send}">Pay</button>')
        self.site.forget()
        try:
            with (
                connect_playwright_sync(self.playwright, self.server.url, api_key=self.server.key) as s,
                s.guard(),
            ):
                s.page.goto(url)
                s.page.click("button")
                while s.page.title() != "paid":
                    s.page.wait_for_timeout(10)
        except StatelockPolicyViolationError as violation:
            assert self.site.received("/hit/pay") == []
            return str(violation.rule)
        assert len(self.site.received("/hit/pay")) == 1
        return "paid"

    def signed_changes(self) -> list[str]:
        self.statelock("verify", "artifacts")
        [log] = self.folder.glob("artifacts/servers/*/log.jsonl")
        entries = map(json.loads, log.read_text().splitlines())
        return [
            entry["reason"].partition(" an operator ")[2] for entry in entries if entry["type"] == "counts"
        ]


@pytest.fixture(params=["sqlite", "postgres"])
def office(request, binary, start_server, playwright, site, cleanup):
    """INV-7 has been paid, with 900 of the day's 1,000."""
    database = cleanup.enter_context(postgres()) if request.param == "postgres" else ""
    office = Office(binary, start_server(RULES, database_url=database), database, playwright, site, cleanup)
    assert office.pay("INV-7", 900) == "paid"
    return office


def test_an_edit_is_refused_until_the_rules_name_their_counts(office):
    for old, new in ("POST", "[POST, PUT]"), ("/hit/pay", "/hit/pay/"), ("invoice,", "number,"):
        edited = RULES.replace(old, new)
        if old == "invoice,":
            edited = edited.replace("field: invoice", "field: number")
        assert "kept the old policies" in reload(office.server, policy=edited)
    assert office.pay("INV-7", 1) == "unique"

    widened = RULES.replace("POST", "[POST, PUT]")
    office.server.stop()
    (office.folder / "policy.yaml").write_text(widened)
    advice = re.findall(
        r"add this option to the (\w+) at policy.yaml:\d+:\d+: (name: .*)", office.refused_start()
    )
    for rule, option in advice:
        widened = widened.replace(f"{rule}: {{", f"{rule}: {{{option}, ")
    (office.folder / "policy.yaml").write_text(widened)
    office.start()
    assert [office.pay("inv/7", 1), office.pay("INV-8", 101), office.pay("INV-8", 100)] == [
        "unique",
        "limit",
        "paid",
    ]


def test_a_drop_and_a_release_are_signed(office):
    [used] = json.loads(office.statelock("controls", "list", "--rule", "unique", "--json"))["reservations"]
    office.statelock("controls", "release", used["id"])
    assert office.pay("INV-7", 1) == "paid"
    [released] = office.signed_changes()
    assert released.startswith(f"released what session {used['session_id']} counted")

    widened = RULES.replace("POST", "[POST, PUT]")
    for command in re.findall(r'on purpose: statelock (.*)"', reload(office.server, policy=widened)):
        office.statelock(*shlex.split(command))
    assert "kept the old" not in reload(office.server, policy=widened)
    assert office.signed_changes()[1:] == [
        'dropped 2 of the counts under the limit "request.form.amount on /hit/pay POST"',
        'dropped 1 of the counts under the unique "invoice on /hit/pay POST"',
    ]
    assert office.pay("INV-7", 1000) == "paid"


@pytest.mark.parametrize("office", ["sqlite"], indirect=True)
def test_a_start_without_its_counts_is_refused(office):
    office.server.process.kill()
    office.server.stop()
    shutil.move(office.folder / "artifacts", office.folder / "archive")
    assert "is missing from the database" in office.refused_start()
    office.settings["STATELOCK_ARTIFACT_DIR"] = "another"
    assert "is missing from the database" in office.refused_start()
    del office.settings["STATELOCK_ARTIFACT_DIR"]
    with pytest.raises(AssertionError, match="FAIL  counts"):
        office.statelock("doctor")

    office.statelock("controls", "import", "sqlite:archive/state/statelock.db")
    office.start()
    assert office.pay("INV-7", 1) == "unique"

    office.server.stop()
    shutil.rmtree(office.folder / "artifacts")
    office.refused_start()
    office.statelock("controls", "drop", "--missing")
    office.start()
    assert [change.partition(" from ")[0] for change in office.signed_changes()] == [
        "gave up the counts that are missing"
    ]
    assert office.pay("INV-7", 1000) == "paid"


def test_the_counts_follow_to_another_kind_of_database(office, cleanup):
    office.server.stop()
    old = office.settings["STATELOCK_DATABASE_URL"]
    office.settings["STATELOCK_DATABASE_URL"] = "" if old else cleanup.enter_context(postgres())
    assert "statelock controls import" in office.refused_start()
    office.statelock("controls", "import", old or "sqlite:artifacts/state/statelock.db")
    office.start()
    assert [office.pay("INV-7", 1), office.pay("INV-8", 101)] == ["unique", "limit"]


def test_another_tenants_agent_of_the_same_id_may_have_a_dispatcher(office):
    keys = office.folder / "keys.yaml"
    office.server.stop()
    keys.write_text(keys.read_text().replace("payables,", "payables, tenant: acme,"))
    office.statelock("keygen", "--agent-id", "clerk", "--tenant", "acme", "--append", "keys.yaml")
    office.start()
    assert office.pay("INV-7", 1) == "unique"


def test_the_counts_follow_a_key_to_its_new_tenant(office):
    moved = (office.folder / "keys.yaml").read_text().replace("clerk,", "clerk, tenant: acme,")
    [command] = re.findall(r'carry them over: statelock (.*)"', reload(office.server, keys=moved))
    with pytest.raises(StatelockClientError, match="401"):
        office.server.session_url()
    office.server.stop()
    assert command in office.refused_start()
    office.statelock(*shlex.split(command))
    # The agent's dispatcher would now start afresh in the old tenant.
    assert "would start afresh in default" in office.refused_start()
    (office.folder / "keys.yaml").write_text(moved.replace("payables,", "payables, tenant: acme,"))
    office.start()
    assert office.pay("INV-7", 1) == "unique"
