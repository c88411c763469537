"""`statelock connect` gives stock clients an address that lasts, and the files of their own disk."""

import os
import random
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import Error
from websockets.exceptions import InvalidStatus

from e2e.harness import CDPError, Reply, eventually, policy
from statelock.client import list_saved_sessions

LARGE = b"%PDF " + random.Random(1).randbytes(2_500_000)
RULES = policy("""
    pre_conditions:
      - prohibit_click_text: {values: [Delete]}
      - restrict_downloads: {extensions: [.pdf]}""")


@pytest.fixture
def app(site):
    site.route("/large.pdf", Reply(LARGE, content_type="application/pdf"))
    site.route("/run.exe", Reply(b"MZ", content_type="application/octet-stream"))
    return site.page(
        "/app",
        """<input id=file type=file onchange="fetch('/hit/upload', {method: 'POST', body: files[0]})">
        <a id=large href=/large.pdf download>Large</a> <a id=program href=/run.exe download>Program</a>
        <button id=delete onclick="hit('delete')">Delete</button>""",
    )


def test_stock_playwright_saves_downloads_hears_of_a_block_and_comes_back(
    app, site, playwright, start_server, start_connect, tmp_path
):
    connect = start_connect(start_server(RULES))
    browser = playwright.chromium.connect_over_cdp(connect.url)
    first = browser.new_browser_cdp_session().send("Statelock.session")
    page = browser.new_page()
    page.goto(app)
    with page.expect_download() as download:
        page.click("#large")
    download.value.save_as(tmp_path / "saved.pdf")
    assert (tmp_path / "saved.pdf").read_bytes() == LARGE
    with pytest.raises(Error, match=r"\[prohibit_click_text\] .*Delete"):
        page.click("#delete")
    assert site.received("/hit/delete") == []

    browser = playwright.chromium.connect_over_cdp(connect.url)
    assert browser.new_browser_cdp_session().send("Statelock.session") != first
    # Stopping it ends its sessions.
    connect.close()
    assert connect.process.returncode == 0
    assert connect.log().count("session ended") == 2
    assert "slt_" not in connect.log()


def test_files_stay_within_the_named_folders(
    app, site, start_server, start_connect, connect_cdp, tmp_path, monkeypatch
):
    outbox, inbox, private, temporary = (tmp_path / name for name in ("out", "in", "out-private", "tmp"))
    for folder in (outbox, inbox, private, temporary):
        folder.mkdir()
    (outbox / "large.pdf").write_bytes(LARGE)
    (private / "key.pdf").write_text("private")
    (outbox / "link.pdf").symlink_to(private / "key.pdf")
    (inbox / "link").symlink_to(private)
    (inbox / "large.pdf").write_text("older")
    os.mkfifo(outbox / "pipe.pdf")
    server = start_server(RULES, saved_sessions_key_file="saved.key")
    monkeypatch.setenv("TMPDIR", str(temporary))
    connect = start_connect(
        server, "--upload-dir", outbox, "--download-dir", inbox, "--saved-session=a", "--save"
    )
    cdp = connect_cdp(connect.url.replace("http", "ws"))
    tab = cdp.open_tab(app)

    def upload(path):
        found = cdp.call("Runtime.evaluate", {"expression": "file"}, tab)["result"]
        cdp.call("DOM.setFileInputFiles", {"objectId": found["objectId"], "files": [str(path)]}, tab)

    for path in (
        private / "key.pdf",
        outbox / "link.pdf",
        outbox / "../out-private/key.pdf",
        private / "none",
    ):
        with pytest.raises(CDPError, match="in no folder that `statelock connect --upload-dir` names"):
            upload(path)
    for path in (outbox / "none.pdf", outbox / "pipe.pdf", outbox):
        with pytest.raises(CDPError, match="no such file"):
            upload(path)
    upload(outbox / "large.pdf")
    assert site.wait_for("/hit/upload").body == LARGE
    # A client may also send a file by itself, as an SDK does.
    begun = cdp.call("Statelock.uploadFileBegin", {"name": "own.pdf"})
    cdp.call("Statelock.uploadFileChunk", begun | {"data": "b3du"})
    upload(cdp.call("Statelock.uploadFileEnd", begun)["path"])
    assert eventually(lambda: site.received("/hit/upload")[1:], "the second upload")[0].body == b"own"

    # A client that asks for nothing finds its download in the first folder, beside what was there.
    cdp.evaluate("large.click()", tab)
    eventually((inbox / "large (1).pdf").exists, "the download")
    assert [(inbox / name).read_bytes() for name in ("large.pdf", "large (1).pdf")] == [b"older", LARGE]
    assert not any(message.get("method", "").startswith("Browser.") for message in cdp.messages)

    def download_to(folder):
        cdp.messages.clear()
        wish = {"behavior": "allow", "downloadPath": str(folder), "eventsEnabled": True}
        cdp.call("Browser.setDownloadBehavior", wish)
        cdp.evaluate("large.click()", tab)
        return cdp.wait_for(
            lambda m: m.get("method") == "Browser.downloadProgress" and m["params"]["state"] != "inProgress"
        )["params"]

    assert download_to(inbox / "new")["filePath"] == str(inbox / "new/large.pdf")
    assert download_to(private)["state"] == download_to(inbox / "link/deeper")["state"] == "canceled"
    assert [path.name for path in private.iterdir()] == ["key.pdf"]
    assert "--download-dir" in connect.log()

    # The client's leaving is a clean end.
    cdp.close()
    assert eventually(lambda: list_saved_sessions(server.url, api_key=server.key), "the login") == ["a"]


def test_a_block_that_no_command_waited_for_is_told_at_the_next(
    site, app, start_server, start_connect, connect_cdp
):
    server = start_server(RULES)
    connect = start_connect(server)
    # The download starts after the click has been answered.
    site.route("/run.exe", Reply(b"MZ", content_type="application/octet-stream", delay=0.5))
    cdp = connect_cdp(connect.url.replace("http", "ws"))
    tab = cdp.open_tab(app)
    cdp.evaluate("program.click()", tab)
    eventually(lambda: "session ended" in server.log(), "the session to end")
    with pytest.raises(CDPError, match=r"\[restrict_downloads\] .*run\.exe"):
        cdp.call("Page.reload", tab=tab)
    assert cdp.wait_until_closed()[0] == 1008

    # A web page gets no session, even under a name that it points here.
    for headers in ({"Origin": "https://site.example"}, {"Host": "site.example"}):
        with pytest.raises(HTTPError, match="403"):
            urlopen(Request(f"{connect.url}/json/version", headers=headers))
    server.stop()
    with pytest.raises(InvalidStatus, match="502"):
        connect_cdp(connect.url.replace("http", "ws"))
