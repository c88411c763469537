"""The bytes of evidence that logging in and paying an invoice leave, here and with statelock-ai."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from e2e.harness import Site

from .contenders import PEER, STATELOCK, governed, peer_environment
from .work import ledger

# A link, since the peer may take a form's real submission for a scripted one.
LOGIN = """<label>User <input id=user></label><label>Password <input id=password type=password></label>
    <a href=/ledger>Sign in</a>"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench evidence", description=__doc__)
    for supplied_by_script in ("--binary", "--peer", "--chromium"):
        parser.add_argument(supplied_by_script, type=Path, required=True, help=argparse.SUPPRESS)
    given = parser.parse_args()
    os.environ["STATELOCK_CHROMIUM_PATH"] = str(given.chromium)
    sizes = {}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        for name, binary, settings in (
            (STATELOCK, given.binary, {"STATELOCK_CHROMIUM_PATH": str(given.chromium)}),
            (
                PEER,
                given.peer / "bin/statelock",
                peer_environment(given.peer, given.chromium, Path(scratch, "b")),
            ),
        ):
            folder = Path(scratch, name)
            with (
                closing(Site()) as site,
                governed(playwright, binary, folder, settings) as tab,
                tab() as page,
            ):
                ledger(site, 20)
                page.goto(site.page("/login", LOGIN))
                page.fill("#user", "clerk")
                page.fill("#password", "correct horse")
                page.click("text=Sign in")
                page.fill("#note", "Wire received")
                page.click("#pay")
                site.wait_for("/hit/pay")
            files = [path for path in (folder / "artifacts/sessions").rglob("*") if path.is_file()]
            sizes[name] = sum(path.stat().st_size for path in files)
            print(f"{name:10} {sizes[name]:9,} bytes in {len(files)} files")
    print(f"statelock / peer: {sizes[STATELOCK] / sizes[PEER]:.2f} (target: at most 0.2)")


if __name__ == "__main__":
    main()
