"""Make a sample with a released program: python -m e2e.released.freeze PROGRAM NEW_FOLDER"""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from playwright.sync_api import Error, Playwright, sync_playwright

from e2e.harness import AGENT, Reply, Request, Server, Site
from e2e.harness.programs import run
from e2e.harness.review import Reviewer
from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

from .office import POLICY, api_key, log_in, open_invoice, start

SIGNING_KEY = {"STATELOCK_SIGNING_KEY_FILE": "signing.key"}


def make_keys(binary: str, folder: Path) -> None:
    keys = {}
    for role, flag in {
        "agent": f"--agent-id={AGENT}",
        "reviewer": "--reviewer=approver",
        "auditor": "--auditor=audit",
    }.items():
        command = [binary, "keygen", flag, "--tenant=acme", "--append=keys.yaml"]
        told = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
        keys[role] = re.findall(r"slk_\S+", told)[0]
    (folder / "api-keys.json").write_text(json.dumps(keys, indent=2) + "\n")
    public = run(binary, "signing-key", "--name=acme.example", folder=folder, environment=SIGNING_KEY)
    (folder / "signing.pub").write_text(public)


def pay_twice(playwright: Playwright, server: Server, site: Site) -> None:
    reviewer = Reviewer(server, key=api_key(server.folder, "reviewer"))
    with (
        connect_playwright_sync(
            playwright, server.url, api_key=server.key, saved_session="erp", save_session=True
        ) as session,
        ThreadPoolExecutor() as pool,
    ):
        log_in(session.page, site)
        open_invoice(session.page, site, "INV-1", 400)
        session.page.click("#pay")
        open_invoice(session.page, site, "INV-2", 2500)
        approval = pool.submit(reviewer.decide, "approve", "Order 7 covers it")
        session.page.click("#pay")
        approval.result()


def be_blocked(playwright: Playwright, server: Server, site: Site) -> None:
    with (
        suppress(StatelockPolicyViolationError),
        connect_playwright_sync(playwright, server.url, api_key=server.key, saved_session="erp") as session,
        session.guard(),
    ):
        open_invoice(session.page, site, "INV-3", 600)
        session.page.click("#delete")


def be_killed(playwright: Playwright, server: Server, site: Site) -> None:
    def kill(_: Request) -> Reply:
        server.process.kill()
        server.process.wait()
        return Reply()

    site.route("/hit/pay", kill)
    with suppress(Error), connect_playwright_sync(playwright, server.url, api_key=server.key) as session:
        open_invoice(session.page, site, "INV-3", 600)
        session.page.click("#pay")


def main() -> None:
    binary, folder = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2])
    folder.mkdir()
    (folder / "policy.yaml").write_text(POLICY)
    make_keys(binary, folder)
    with sync_playwright() as playwright, closing(Site()) as site:
        # A stop in between leaves less in the database's write-ahead log.
        for sessions in ([pay_twice, be_blocked], [be_killed]):
            server = start(binary, folder)
            try:
                for session in sessions:
                    session(playwright, server, site)
            finally:
                server.stop()
    run(binary, "export", "--outcome=reviewed", "--out=bundle.zip", folder=folder, environment=SIGNING_KEY)
    (folder / "server.log").unlink()
    (folder / "artifacts/state/statelock.db-shm").unlink()  # SQLite makes it again.
    for receipt in folder.glob("counts-*.json"):  # They are named after this folder, so no copy reads them.
        receipt.unlink()
    shutil.rmtree(folder / "artifacts/.scratch")


if __name__ == "__main__":
    main()
