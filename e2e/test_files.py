"""Uploads and downloads: with stock Playwright, with raw CDP, and with the clients."""

import asyncio
import base64
import hashlib
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from playwright.async_api import async_playwright
from playwright.sync_api import Error

import statelock.client as client
from e2e.harness import REPOSITORY, CDPError, Reply, eventually, policy, pump_until
from statelock.client import StatelockPolicyViolationError

PDF = b"%PDF-1.7\n1 0 obj\n<<>>\nendobj\n"
# Longer than any one message carries.
LARGE = PDF + random.Random(1).randbytes(5 << 20)
PROGRAM = b"MZ\x90\x00" + bytes(200) + b"%PDF-1.7\n"

RULES = """
    pre_conditions:
      - restrict_uploads: {extensions: [.pdf], content_types: [application/pdf], max_files: 2}
      - restrict_downloads: {extensions: [.pdf], content_types: [application/pdf]}
"""
STRICT = policy(RULES)
REFUSING = policy(RULES + "    on_violation: refuse")

SEND = """<script>
const send = (files) => [...files].forEach(async (file) => {
  await fetch("/hit/file/" + file.name, {method: "POST", body: file});
  document.title = "Sent";
});
const sends = (input) => { input.type = "file"; input.onchange = () => send(input.files); return input };
</script>"""
INPUT = SEND + "<input id=file multiple><script>sends(file)</script>"


def pdf(name, content=PDF):
    return {"name": name, "mimeType": "application/pdf", "buffer": content}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def arrived(site, page, name):
    pump_until(page, lambda: site.received(f"/hit/file/{name}"), f"the site to receive {name}")
    return site.received(f"/hit/file/{name}")[0].body


def links(site, **files):
    """Return a link to each file, whose id is its name with _ for the dot."""
    html = ""
    for key, content in files.items():
        headers = {"Content-Disposition": f"attachment; filename={key.replace('_', '.')}"}
        site.route(f"/get/{key}", Reply(content, content_type="application/pdf", headers=headers))
        html += f"<a id={key} href=/get/{key}>{key}</a> "
    return html


@pytest.fixture
def installed():
    client.install()
    client.install_sync()
    yield
    client.uninstall()
    client.uninstall_sync()


@pytest.mark.parametrize("agent_code", ["guarded", "isolated"])
def test_stock_playwright_uploads_into_any_input(trial, site, tmp_path, binary, agent_code):
    site.page("/inner", INPUT)
    url = site.page(
        "/",
        f"""{INPUT}<label for=file>Attach</label><div id=host></div>
        <iframe id=near src=/inner></iframe><iframe id=far src="{site.cross_site_url("/inner")}"></iframe>
        <button id=loose onclick="sends(document.createElement('input')).click()">Choose</button>
        <button id=hidden onclick="secret.click()">Browse</button><div id=closed_host></div>
        <form method=post action=/form enctype=multipart/form-data>
          <input id=plain name=doc type=file><button id=submit>Send</button></form>
        <script>
          host.attachShadow({{mode: "open"}}).append(sends(document.createElement("input")));
          const secret = sends(document.createElement("input"));
          closed_host.attachShadow({{mode: "closed"}}).append(secret);
        </script>""",
    )
    (tmp_path / "disk.pdf").write_bytes(PDF)
    with trial.governed(policy(f"{RULES}    agent_code: {agent_code}\n    keep_files: true")) as page:
        page.goto(url)
        page.set_input_files("#file", [pdf("a.pdf", PDF + b"a"), pdf("../../b.pdf")])
        page.set_input_files("#file", [])
        assert page.input_value("#file") == ""
        page.set_input_files("label", tmp_path / "disk.pdf")
        page.set_input_files("#host input", pdf("open.pdf"))
        for frame in ("near", "far"):
            page.frame_locator(f"#{frame}").locator("#file").set_input_files(pdf(f"{frame}.pdf"))
        for button in ("loose", "hidden"):
            with page.expect_file_chooser() as chooser:
                page.click(f"#{button}")
            chooser.value.set_files(pdf(f"{button}.pdf"))
        assert arrived(site, page, "a.pdf") == PDF + b"a"
        for name in ("b", "disk", "open", "near", "far", "loose", "hidden"):
            assert arrived(site, page, f"{name}.pdf") == PDF
        page.set_input_files("#plain", pdf("form.pdf"))
        page.click("#submit")
        assert PDF in site.wait_for("/form").body

    evidence = trial.evidence()
    first = next(r["context"] for r in evidence.records() if r["context"]["action_kind"] == "file_upload")
    file = first["params"]["statelock_uploads"][0]
    assert (file["name"], file["size"], file["sha256"]) == ("a.pdf", len(PDF) + 1, sha256(PDF + b"a"))
    assert first["browser_state"]["target_element"]["id"] == "file"
    assert (evidence.folder / file["kept_file"]).read_bytes() == PDF + b"a"
    assert len(list((evidence.folder / "files").iterdir())) == 2
    verify = [binary, "verify", evidence.folder]
    assert subprocess.run(verify, check=False).returncode == 0
    (evidence.folder / file["kept_file"]).write_bytes(PDF + b"b")
    assert subprocess.run(verify, check=False).returncode == 1


def test_a_renamed_program_is_not_uploaded_from_a_governed_iframe(trial, site):
    site.page("/inner", INPUT)
    url = site.page("/", f"<iframe src={site.url('/inner')}></iframe>")

    def steps(page):
        page.goto(url)
        page.frame_locator("iframe").locator("#file").set_input_files(pdf("a.pdf", PROGRAM))

    scoped = policy(RULES + "    target_url_contains: /inner")
    violation = trial.blocked(scoped, steps, "/hit/file/a.pdf", "restrict_uploads")
    assert "not application/pdf" in violation.reason
    evidence = trial.evidence()
    assert evidence.files_holding(base64.b64encode(PROGRAM).decode()) == []
    assert not (evidence.folder / "files").exists()


def test_an_upload_answers_to_the_rules_of_its_page(trial, site):
    url = site.page("/", f"{INPUT}<b data-statelock-key=total>5</b>")
    rules = policy("pre_conditions: [assert_compare: {left: total, op: '<', value: 5}]")

    def steps(page):
        page.goto(url)
        page.set_input_files("#file", pdf("a.pdf"))

    trial.blocked(rules, steps, "/hit/file/a.pdf", "assert_compare")


def test_the_site_hears_of_an_upload_only_while_the_verdict_stands(trial, site):
    url = site.page(
        "/",
        """<input id=file type=file onchange="hit('total', total.textContent); this.value = ''">
        <b id=total data-statelock-key=total>1</b>
        <script>setInterval(() => total.textContent = 10 - total.textContent, 5)</script>""",
    )
    rules = "on_violation: refuse\npre_conditions: [assert_compare: {left: total, op: '<', value: 5}]"
    with trial.governed(policy(rules)) as page:
        page.goto(url)

        def attempt():
            with suppress(Error):
                page.set_input_files("#file", pdf("a.pdf"))
            return len(site.received("/hit/total")) >= 6

        eventually(attempt, "six uploads", seconds=60)
    assert {request.body for request in site.received("/hit/total")} == {b"1"}


class Raw:
    """A raw CDP session with one tab."""

    def __init__(self, cdp, url):
        self.cdp, self.tab = cdp, cdp.open_tab(url)

    def call(self, method, **params):
        return self.cdp.call(method, params, self.tab)

    def upload(self, name, content):
        begun = self.call("Statelock.uploadFileBegin", name=name)
        self.call("Statelock.uploadFileChunk", **begun, data=base64.b64encode(content).decode())
        return self.call("Statelock.uploadFileEnd", **begun)["path"]

    def drop(self, path, y):
        data = {"items": [], "files": [path], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.call("Input.dispatchDragEvent", type=kind, x=50, y=y, data=data)

    def download(self, path):
        """Return the list's entry for a download, once it has ended."""
        self.call("Page.navigate", url=path)

        def ended():
            listed = self.call("Statelock.downloads")["downloads"]
            return [d for d in listed if d["url"] == path and d["state"] not in ("in_progress", "checking")]

        return eventually(ended, f"the download of {path}")[0]


def test_only_uploaded_paths_reach_a_page(start_server, connect_cdp, site, tmp_path):
    url = site.page(
        "/",
        f"""<div style="height: 100px" ondragenter="event.preventDefault()" ondragover="event.preventDefault()"
        ondrop="event.preventDefault(); send(event.dataTransfer.files)"></div>{INPUT}""",
    )
    (tmp_path / "local.pdf").write_bytes(PDF)
    server = start_server(REFUSING, upload_dir=tmp_path / "uploads", upload_max_file_bytes=1000)
    session = server.session_url()
    raw = Raw(connect_cdp(session.ws_url), url)
    root = raw.call("DOM.getDocument")["root"]["nodeId"]
    node = raw.call("DOM.querySelector", nodeId=root, selector="#file")
    good, program = raw.upload("good.pdf", PDF), raw.upload("program.pdf", PROGRAM)

    for path in (str(tmp_path / "local.pdf"), "/no/such/file.pdf", good.replace("/good", "/./good")):
        with pytest.raises(CDPError, match="file_upload_path"):
            raw.call("DOM.setFileInputFiles", **node, files=[good, path])
        with pytest.raises(CDPError, match="file_upload_path"):
            raw.drop(path, 50)
    with pytest.raises(CDPError, match="restrict_uploads"):
        raw.drop(program, 50)
    with pytest.raises(CDPError, match="max_files"):
        raw.call("DOM.setFileInputFiles", **node, files=[good] * 3)
    with pytest.raises(CDPError, match="STATELOCK_UPLOAD_MAX_FILE_BYTES"):
        raw.upload("large.pdf", bytes(1001))
    body = raw.call("DOM.querySelector", nodeId=root, selector="body")
    with pytest.raises(CDPError, match="not a file input"):
        raw.call("DOM.setFileInputFiles", **body, files=[good])

    # A browser opens a file that is dropped where no page takes it.
    raw.drop(raw.upload("stray.pdf", PDF), 400)

    def opening():
        return [
            line for line in server.evidence(session.session_id).network() if line["url"].startswith("file:")
        ]

    assert eventually(opening, "the browser to try the file")[0]["rule"] == "navigation_url"
    raw.drop(raw.upload("dropped.pdf", PDF), 50)
    raw.call("DOM.setFileInputFiles", **node, files=[good])
    for name in ("dropped.pdf", "good.pdf"):
        assert site.wait_for(f"/hit/file/{name}").body == PDF
    assert len([r for r in site.requests if r.path.startswith("/hit/")]) == 2
    assert raw.call("Statelock.downloads") == {"downloads": []}

    raw.cdp.close()
    eventually(lambda: not list((tmp_path / "uploads").iterdir()), "the uploads to be deleted")


def test_no_byte_of_a_blocked_download_reaches_the_agent(start_server, connect_cdp, site, tmp_path):
    html = links(site, good_pdf=PDF, program_pdf=PROGRAM, name_exe=PDF, large_pdf=LARGE, last_pdf=PDF * 10)
    limits = {"download_max_file_bytes": 1000, "download_max_session_bytes": len(PDF) * 10}
    server = start_server(REFUSING, download_dir=tmp_path / "downloads", **limits)
    raw = Raw(connect_cdp(server.session_url().ws_url), site.page("/", html))
    mine = {"behavior": "allow", "downloadPath": str(tmp_path / "mine"), "eventsEnabled": True}
    raw.cdp.call("Browser.setDownloadBehavior", mine)
    raw.call("Network.enable")

    good = raw.download(site.url("/get/good_pdf"))
    assert (good["state"], good["name"], good["sha256"]) == ("completed", "good.pdf", sha256(PDF))
    part = raw.call("Statelock.downloadRead", guid=good["guid"], offset=5, length=3)
    assert part == {"data": base64.b64encode(b"1.7").decode(), "eof": False}

    for name, rule, why in [
        ("program_pdf", "restrict_downloads", "not application/pdf"),
        ("name_exe", "restrict_downloads", "does not end in .pdf"),
        ("large_pdf", "download_limit", "MAX_FILE_BYTES"),
        ("last_pdf", "download_limit", "MAX_SESSION_BYTES"),
    ]:
        blocked = raw.download(site.url(f"/get/{name}"))
        assert (blocked["state"], blocked["rule"], blocked["sha256"]) == ("blocked", rule, None)
        assert why in blocked["reason"]
        with pytest.raises(CDPError, match="this one is blocked"):
            raw.call("Statelock.downloadRead", guid=blocked["guid"], offset=0, length=10)

    def events(method):
        return [m["params"] for m in raw.cdp.messages if m.get("method") == method]

    for response in events("Network.responseReceived"):
        with pytest.raises(CDPError):
            raw.call("Network.getResponseBody", requestId=response["requestId"])
    for domain in ("Browser", "Page"):
        assert "name.exe" not in [e["suggestedFilename"] for e in events(f"{domain}.downloadWillBegin")]
        (completed,) = [e for e in events(f"{domain}.downloadProgress") if e["state"] == "completed"]
        assert completed["guid"].endswith(good["guid"])
    assert not (tmp_path / "mine").exists()
    eventually(
        lambda: [p.name for p in tmp_path.glob("downloads/*/*")] == [good["guid"]], "one file to remain"
    )


def test_a_stock_client_hears_of_downloads_and_is_told_where_they_are(trial, site, tmp_path):
    html = f"""{links(site, a_pdf=PDF, b_pdf=PDF, c_pdf=PDF)}<a id=popup href=/get/b_pdf target=_blank>new tab</a>
        <a id=data download=data.pdf href="data:application/pdf;base64,{base64.b64encode(PDF).decode()}">data</a>
        <a id=blob download=blob.pdf>blob</a><script>blob.href = URL.createObjectURL(new Blob(["%PDF-1.7"]))</script>
        <button id=frame onclick="document.body.append(Object.assign(document.createElement('iframe'), {{src: '/get/c_pdf'}}))">frame</button>"""
    url = site.page("/", html)
    with trial.governed(policy(RULES + "    keep_files: true")) as first:
        for page in (first, first.context.browser.new_page()):
            page.goto(url)
            for link, name in {
                "a_pdf": "a",
                "popup": "b",
                "frame": "c",
                "data": "data",
                "blob": "blob",
            }.items():
                with page.expect_download() as waiter:
                    page.click(f"#{link}")
                assert (waiter.value.suggested_filename, waiter.value.failure()) == (f"{name}.pdf", None)
        with pytest.raises(Error, match="file-is-on-the-server--use-statelock-client-install"):
            waiter.value.save_as(tmp_path / "saved.pdf")
        assert not (tmp_path / "saved.pdf").exists()
    evidence = trial.evidence()
    params = evidence.records(phase="complete")[0]["context"]["params"]
    assert (params["suggested_filename"], params["sha256"]) == ("a.pdf", sha256(PDF))
    assert (evidence.folder / params["kept_file"]).read_bytes() == PDF
    assert evidence.records(suggested_filename="data.pdf")[0]["context"]["params"]["url"].endswith("base64,")


def test_a_download_answers_to_the_rules_of_its_page(trial, site):
    url = site.page("/", f"{links(site, a_pdf=PDF)}<script>location = '/get/a_pdf'</script>")
    rules = policy("pre_conditions: [require_page_text: {values: [Signed in]}]")

    def visit():
        with trial.governed(rules) as page, client.expect_download_sync(page):
            page.goto(url, wait_until="commit")

    with pytest.raises(StatelockPolicyViolationError, match="require_page_text") as raised:
        visit()
    assert raised.value.recorded


@pytest.mark.usefixtures("installed")
def test_the_sync_client_moves_files(trial, site, tmp_path):
    url = site.page("/", INPUT + links(site, large_pdf=LARGE, small_pdf=PDF, program_pdf=PROGRAM))
    (tmp_path / "large.pdf").write_bytes(LARGE)
    with trial.ungoverned() as page:
        page.goto(url)
        with page.expect_download() as waiter:
            page.click("#small_pdf")
        assert waiter.value.path().read_bytes() == PDF

    with trial.governed(REFUSING) as page:
        page.goto(url)
        with pytest.raises(Error, match="restrict_uploads"):
            page.set_input_files("#file", pdf("program.pdf", PROGRAM))
        page.set_input_files("#file", tmp_path / "large.pdf")
        assert sha256(arrived(site, page, "large.pdf")) == sha256(LARGE)
        page.query_selector("#file").set_input_files({"name": "text.pdf", "buffer": PDF.decode()})
        assert arrived(site, page, "text.pdf") == PDF
        with pytest.raises(TypeError):
            page.locator("#file").set_input_files({"name": "a.pdf", "buffer": 5})
        assert site.received("/hit/file/program.pdf") == []

        with pytest.raises(StatelockPolicyViolationError, match="restrict_downloads"), page.expect_download():
            page.click("#program_pdf")
        with page.expect_download(lambda download: download.name == "large.pdf") as waiter:
            page.click("#small_pdf")
            page.click("#large_pdf")
        waiter.value.save_as(tmp_path / "new" / "saved.pdf")
        assert sha256((tmp_path / "new/saved.pdf").read_bytes()) == waiter.value.sha256 == sha256(LARGE)

        page.on("download", lambda download: download.save_as(tmp_path / download.suggested_filename))
        page.click("#small_pdf")
        saved = tmp_path / "small.pdf"
        pump_until(
            page, lambda: saved.exists() and saved.read_bytes() == PDF, "the listener to save the file"
        )
        page.set_default_timeout(100)
        with pytest.raises(Error, match="Timeout 100ms"), page.expect_download():
            pass


def test_the_async_client_moves_files(start_server, site, installed):
    site.page("/inner", INPUT)
    frame = f"<iframe src={site.cross_site_url('/inner')}></iframe>"
    url = site.page("/", INPUT + frame + links(site, a_pdf=PDF, program_pdf=PROGRAM))
    server = start_server(STRICT)

    async def agent():
        async with (
            async_playwright() as playwright,
            await client.connect_playwright(playwright, server.url, api_key=server.key) as governed,
            governed.guard(),
        ):
            page = governed.page
            await page.goto(url)
            await page.frames[1].set_input_files("#file", {"name": "framed.pdf", "buffer": PDF})
            async with page.expect_file_chooser() as chooser:
                await page.click("#file")
            await (await chooser.value).set_files({"name": "chosen.pdf", "buffer": PDF})
            (sent,) = await governed.set_input_files("#file", pdf("direct.pdf"))
            assert sent["sha256"] == sha256(PDF)

            heard = asyncio.Queue()
            page.on("download", heard.put_nowait)
            async with page.expect_download() as waiter:
                await page.click("#a_pdf")
            download = await waiter.value
            assert await download.read_bytes() == (await download.path()).read_bytes() == PDF
            assert (await (await heard.get()).path()).read_bytes() == PDF
            async with governed.expect_download():
                await page.click("#program_pdf")

    # Sync Playwright holds this thread's event loop.
    with ThreadPoolExecutor() as pool, pytest.raises(StatelockPolicyViolationError) as raised:
        pool.submit(asyncio.run, agent()).result()
    assert (raised.value.rule, raised.value.recorded) == ("restrict_downloads", True)
    for name in ("framed", "chosen", "direct"):
        assert site.wait_for(f"/hit/file/{name}.pdf").body == PDF


PEER_AGENT = """
import asyncio, sys
import statelock.client
from playwright.async_api import async_playwright

async def main(url):
    statelock.client.install()
    async with async_playwright() as p, await statelock.client.connect_playwright(p) as governed, governed.guard():
        page = governed.page
        await page.goto(url)
        await page.set_input_files("#file", "large.pdf")
        await page.wait_for_function("document.title == 'Sent'")
        async with page.expect_download() as waiter:
            await page.click("#large_pdf")
        await (await waiter.value).save_as("saved.pdf")
        async with page.expect_download():
            await page.click("#program_pdf")

try:
    asyncio.run(main(sys.argv[1]))
except statelock.client.StatelockPolicyViolationError as violation:
    print(violation.rule)
"""


@pytest.mark.slow("needs the statelock-ai package")
def test_the_published_client_moves_files(start_server, site, tmp_path):
    url = site.page("/", INPUT + links(site, large_pdf=LARGE, program_pdf=PROGRAM))
    (tmp_path / "large.pdf").write_bytes(LARGE)
    server = start_server(STRICT)
    # -I keeps our own package, which has the same name, off its path.
    command = [REPOSITORY / ".tools/peer/bin/python", "-I", "-c", PEER_AGENT, url]
    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    agent = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert agent.stdout == "restrict_downloads\n", agent.stderr
    assert sha256(site.wait_for("/hit/file/large.pdf").body) == sha256(LARGE)
    assert sha256((tmp_path / "saved.pdf").read_bytes()) == sha256(LARGE)
