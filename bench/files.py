"""How much one large upload and one large download raise the server's memory. It needs Linux's /proc."""

import argparse
import base64
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from playwright.sync_api import Page, Playwright, sync_playwright

from e2e.harness import Reply, Server, Site, eventually, policy
from statelock.client import connect_playwright_sync, expect_download_sync, set_input_files_sync

MIB = 1 << 20
FILE_MIB = 100
TARGET_MIB = 32

POLICY = policy("""
    keep_files: true
    pre_conditions:
      - restrict_uploads: {content_types: [application/pdf]}
      - restrict_downloads: {content_types: [application/pdf]}
""")

# Moves the file, and returns the bytes that arrived.
Transfer = Callable[[Page, Site, Path], bytes]


def _submit(page: Page, site: Site) -> bytes:
    page.click("#send")
    return eventually(lambda: site.received("/file"), "the upload", seconds=120)[0].body


def _upload(page: Page, site: Site, file: Path) -> bytes:
    set_input_files_sync(page, "#file", file)
    return _submit(page, site)


def _upload_in_largest_chunks(page: Page, site: Site, file: Path) -> bytes:
    cdp = page.context.new_cdp_session(page)
    begun = cdp.send("Statelock.uploadFileBegin", {"name": file.name})
    with file.open("rb") as content:
        while chunk := content.read(4 * MIB):
            cdp.send("Statelock.uploadFileChunk", begun | {"data": base64.b64encode(chunk).decode()})
    path = cdp.send("Statelock.uploadFileEnd", begun)["path"]
    element = cdp.send("Runtime.evaluate", {"expression": "file"})["result"]["objectId"]
    cdp.send("DOM.setFileInputFiles", {"objectId": element, "files": [path]})
    return _submit(page, site)


def _download(page: Page, site: Site, file: Path) -> bytes:
    site.route("/large.pdf", Reply(file.read_bytes(), headers={"Content-Disposition": "attachment"}))
    with expect_download_sync(page) as waiter:
        page.click("a")
    return waiter.value.read_bytes()


TRANSFERS: dict[str, Transfer] = {
    "upload, Python client": _upload,
    "upload, 4 MiB chunks": _upload_in_largest_chunks,
    "download, Python client": _download,
}


def memory_mib(server: Server, name: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{name}:\s+(\d+) kB", status)[0]) / 1024


def measure(playwright: Playwright, server: Server, transfer: Transfer, file: Path) -> tuple[float, float]:
    """Return the server's resident MiB before a transfer, and their peak by its end."""
    with (
        closing(Site()) as site,
        connect_playwright_sync(playwright, server.url, api_key=server.key) as session,
        session.guard(),
    ):
        html = """<input id=file type=file><a href=/large.pdf>Get</a>
            <button id=send onclick="fetch('/file', {method: 'POST', body: file.files[0]})">Send</button>"""
        session.page.goto(site.page("/", html))
        before = memory_mib(server, "VmRSS")
        arrived = transfer(session.page, site, file)
        peak = memory_mib(server, "VmHWM")
    if hashlib.sha256(arrived).digest() != hashlib.sha256(file.read_bytes()).digest():
        raise RuntimeError("the file changed on its way")
    return before, peak


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench files", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    binary = parser.parse_args().binary
    settings = {key: value for key, value in os.environ.items() if key.startswith("STATELOCK_")}
    print(f"Resident memory of the server, without Chromium, for one file of {FILE_MIB} MiB")
    met = True
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = Path(folder, "large.pdf")
        file.write_bytes(b"%PDF-1.7" + os.urandom(FILE_MIB * MIB - 8))
        for title, transfer in TRANSFERS.items():
            # A new server each time, since the peak is that of its whole life.
            server = Server.with_policy(binary, Path(tempfile.mkdtemp(dir=folder)), POLICY, settings)
            try:
                before, peak = measure(playwright, server, transfer, file)
            finally:
                server.stop()
            rise = peak - before
            met = met and rise < TARGET_MIB
            print(f"  {title:24} {before:4.0f} MiB, then +{rise:.1f} MiB (target: under {TARGET_MIB})")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
