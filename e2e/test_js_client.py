"""The package that `npm pack` makes of sdk/js works in a project of its own. js_client.mjs has the steps."""

import random
import re
import shutil
from pathlib import Path

import pytest

from e2e.harness import REPOSITORY, Reply, policy
from e2e.harness.programs import TSC, run

# More than one piece, in both directions.
LARGE = b"%PDF " + random.Random(1).randbytes(2_500_000)

TYPED = """
import { connectPlaywright, connectPuppeteer, install, statelockFetch } from "@statelock/client";
import { chromium, type Page } from "playwright-core";
import puppeteer, { type Page as Tab } from "puppeteer-core";

await using one = await connectPlaywright(chromium, { ttlSeconds: 60 });
const page: Page = one.page;
await one.setInputFiles(page.locator("input"), ["a.pdf", { name: "b.pdf", buffer: "b" }]);
await install(await chromium.connectOverCDP(""));
await statelockFetch(await page.context().newCDPSession(page), "");
const two = await connectPuppeteer(puppeteer);
const tab: Tab = two.page;
await two.setInputFiles((await tab.$("input"))!, "a.pdf");
await install(two.browser);
// @ts-expect-error The page has its framework's own type.
tab.getByRole("button");
// @ts-expect-error
two.page.getByRole("button");
"""


@pytest.fixture
def project(js_client, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    quiet = ["--ignore-scripts", "--offline", "--no-audit", "--no-update-notifier", "--silent"]
    # Packing builds, so it gets a copy: other tests are reading the checkout's build.
    source = shutil.copytree(
        js_client, tmp_path / "source", ignore=shutil.ignore_patterns("dist", "node_modules")
    )
    (source / "node_modules").symlink_to(REPOSITORY / "node_modules")
    run("npm", "pack", *quiet[1:], "--pack-destination", tmp_path, folder=source)
    shutil.rmtree(source)
    run("npm", "install", *quiet, *tmp_path.glob("*.tgz"), folder=tmp_path)
    for name in ("playwright-core", "puppeteer-core", "@types"):
        (tmp_path / "node_modules" / name).symlink_to(REPOSITORY / "node_modules" / name)
    return tmp_path


@pytest.mark.slow("packs and installs the npm package")
def test_the_packed_package(project, site, start_server, start_chromium):
    (project / "typed.ts").write_text(TYPED)
    options = "--noEmit --strict --skipLibCheck --module nodenext --target esnext --types node"
    run(TSC, *options.split(), "typed.ts", folder=project)

    (project / "large.pdf").write_bytes(LARGE)
    page = """<input id=file type=file onchange="fetch('/hit/upload', {method: 'POST', body: files[0]})">
        <a id=large href=/large.pdf download>Large</a> <a id=program href=/run.exe download>Program</a>"""
    site.page("/app", page)
    site.route("/large.pdf", Reply(LARGE, content_type="application/pdf"))
    site.route("/run.exe", Reply(b"MZ", content_type="application/octet-stream"))
    site.route("/api/json", Reply('{"total": "5 €"}', content_type="application/json"))
    rules = f"""
        request_access: [{{url_pattern: '^{re.escape(site.url())}/api/', methods: [GET, POST]}}]
        pre_conditions: [restrict_downloads: {{extensions: [.pdf]}}]"""
    server = start_server(policy(rules), saved_sessions_key_file="saved.key")
    script = shutil.copy(Path(__file__).with_name("js_client.mjs"), project)
    environment = {"STATELOCK_URL": server.url, "STATELOCK_API_KEY": server.key}
    run("node", script, site.url(), start_chromium().ws_url, folder=project, environment=environment)

    names = ["handle", "chooser", "session", "bare", "puppeteer"]
    uploads = [request.body for request in site.received("/hit/upload")]
    assert uploads == [LARGE, *(f"%PDF {name}.pdf".encode() for name in names), LARGE]
    sent = site.received("/api/json")[0]
    assert (sent.query, sent.body, sent.headers["Content-Type"]) == ("q=x+y", b'{"a":1}', "application/json")
    assert site.wait_for("/api/form").form == {"a": "1&2"}
    assert b'filename="large.pdf"' in site.wait_for("/api/parts").body
    assert LARGE in site.wait_for("/api/parts").body
    assert site.received("/admin") == []
