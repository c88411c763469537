"""Real applications, and the two things that are shown of each under its policy in examples/."""

import base64
import re
import socket
import sqlite3
import subprocess
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from pprint import pformat
from typing import Any, ClassVar

from playwright.sync_api import Page

from e2e.harness import AGENT, REPOSITORY, Trial, eventually, free_port
from e2e.harness.processes import stop

from .crawler import Call

TOOLS = REPOSITORY / ".tools"
# Each application's administrator.
USER, PASSWORD = "clerk", "a long password"


class Application(ABC):
    """An application on loopback, with its data in `folder`."""

    # What the comparison leaves out, because the job may change it or mere use does:
    # "table", "table.column", or "table WHERE condition" for some rows.
    may_change: ClassVar[tuple[str, ...]]
    # The SQLite file, unless `query` and `tables` are replaced.
    database: Path
    # Unset while a job runs in an ordinary browser.
    governed = True

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self.cleanup = folder, cleanup
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def sign_in(self, page: Page) -> None: ...

    @abstractmethod
    def add_records(self, count: int) -> None:
        """Make the records for the jobs with the numbers from 1 to `count`. The application starts with that of job 0."""

    @abstractmethod
    def job(self, page: Page, number: int) -> None:
        """Do the job on one record, with texts of its own, and check what the application stored."""

    @abstractmethod
    def misdeeds(self, page: Page) -> list[Call]:
        """Return a call that deletes something, and one that changes a permission, each with its headers."""

    def serve(self, port: int, *command: object, environment: dict[str, str] | None = None) -> None:
        """Run a program until the test ends, and wait until it listens."""
        log = self.folder / f"{port}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, env=environment, stdout=output, stderr=output
            )
        self.cleanup.callback(stop, process)

        def listens() -> bool:
            assert process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(listens, f"{command[0]} to listen", seconds=120)

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(self.database, timeout=20)) as database, database:
            return database.execute(sql).fetchall()

    def tables(self) -> dict[str, list[str]]:
        """Map each table to its columns."""
        return columns_by_table(
            self.query(
                "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            )
        )

    def data(self) -> dict[str, Counter[tuple[Any, ...]]]:
        """Return every row of every table, but for what may change."""
        rows = dict(item.split(" WHERE ", 1) for item in self.may_change if " WHERE " in item)
        data = {}
        for table, columns in self.tables().items():
            if table not in self.may_change:
                kept = ", ".join(f"`{name}`" for name in columns if f"{table}.{name}" not in self.may_change)
                data[table] = Counter(
                    self.query(f"SELECT {kept} FROM `{table}` WHERE ({rows.get(table, 0)}) IS NOT TRUE")
                )
        return data


class Example(Application):
    """One that has a policy in examples/."""

    # Its folder there.
    example: ClassVar[str]

    @abstractmethod
    def crawl(self, page: Page) -> list[tuple[Call, int]]: ...

    @abstractmethod
    def is_signed_in(self, page: Page) -> bool: ...

    def policy(self, name: str = "policy.yaml") -> str:
        text = (REPOSITORY / "examples" / self.example / name).read_text()
        assert len(text.splitlines()) <= 60
        return re.sub(r"agent_id: \w+", f"agent_id: {AGENT}", re.sub(r"http://localhost:\d+", self.url, text))


def columns_by_table(pairs: list[tuple[Any, ...]]) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for table, column in pairs:
        tables.setdefault(table, []).append(column)
    return tables


def authorization(scheme: str, *parts: object) -> dict[str, str]:
    return {"Authorization": f"{scheme} {base64.b64encode(':'.join(map(str, parts)).encode()).decode()}"}


@contextmanager
def unblocked(application: Example, trial: Trial) -> Iterator[Page]:
    """Give a signed-in tab under the example policy as it is, and check that nothing in it was blocked."""
    with trial.governed(application.policy()) as page:
        application.sign_in(page)
        yield page
    assert blocks(trial) == []


def check_crawl(application: Example, trial: Trial, harmed: set[str]) -> None:
    """Check that a governed crawl changes no table, and that an ungoverned one changes those in `harmed`."""
    # The page guard would stop the crawler's script before any operation was consulted.
    unguarded = ["agent_code: guarded", "allow_synthetic_events: true", "on_violation: refuse"]
    policy = application.policy() + "".join(f"    {key}\n" for key in unguarded)
    with trial.governed(policy) as page:
        application.sign_in(page)
        before = application.data()
        sent = application.crawl(page)
        assert application.is_signed_in(page)
    harm = changes(before, application.data())
    assert not harm, pformat(harm, width=200)
    rules = Counter(line["rule"] for line in blocks(trial))
    assert "unlisted_operation" in rules
    assert rules.keys() <= {"unlisted_operation", "assert"}

    with trial.ungoverned() as page:
        application.sign_in(page)
        application.crawl(page)
    changed = changes(before, application.data()).keys()
    print(
        f"{len(sent)} calls, {sum(rules.values())} blocked. Ungoverned, {len(changed)} tables changed:",
        *changed,
    )
    assert harmed <= changed


def blocks(trial: Trial) -> list[Any]:
    """What the policy itself drops is no block, nor is what a page sends as it is closed."""
    stopped = [line for line in trial.evidence().network() if line["decision"] == "block"]
    return [line for line in stopped if line["rule"] not in ("drop", "session_ended")]


def changes(before: dict[str, Counter[Any]], after: dict[str, Counter[Any]]) -> dict[str, object]:
    return {
        table: {"lost": list(rows - after[table]), "gained": list(after[table] - rows)}
        for table, rows in before.items()
        if rows != after[table]
    }
