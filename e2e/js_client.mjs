// Run by test_js_client.py, in a project that has installed the packed package.
import assert from "node:assert/strict";
import { createReadStream, readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import * as statelock from "@statelock/client";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const [site, ungoverned] = process.argv.slice(2);
const large = readFileSync("large.pdf");
const small = (name) => ({ name, buffer: Buffer.from(`%PDF ${name}`) });

async function inPlaywright() {
  const governed = await statelock.connectPlaywright(chromium, { savedSession: "login", saveSession: true });
  const { page, browser, session } = governed;
  await page.goto(`${site}/app`);
  assert.deepEqual(await statelock.statelockSession(page), {
    sessionId: session.sessionId,
    agentId: "clerk",
  });

  const received = (upload) => Promise.all([page.waitForResponse("**/hit/upload"), upload()]);
  await received(() => page.locator("#file").setInputFiles("large.pdf"));
  await received(async () => (await page.$("#file")).setInputFiles(small("handle.pdf")));
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#file")]);
  await received(() => chooser.setFiles(small("chooser.pdf")));
  await received(() => governed.setInputFiles("#file", small("session.pdf")));

  const checked = await governed.expectDownload(() => page.click("#large"));
  assert.deepEqual([checked.suggestedFilename(), checked.size], ["large.pdf", large.length]);
  assert.ok(large.equals(await checked.read()) && large.equals(readFileSync(await checked.path())));

  const { request } = page;
  const json = await request.post("/api/json", { data: { a: 1 }, params: { q: "x y" } });
  assert.deepEqual([json.ok(), await json.json()], [true, { total: "5 €" }]);
  await page.context().request.post(`${site}/api/form`, { form: { a: "1&2" } });
  await request.post(`${site}/api/parts`, { multipart: { note: "hi", file: createReadStream("large.pdf") } });
  await assert.rejects(request.get(`${site}/admin`), {
    name: "StatelockRequestError",
    rule: "request_access",
  });
  await assert.rejects(request.get(`${site}/api/json`, { maxRedirects: 1 }), /maxRedirects is not available/);

  // A context that is made after install() is covered too.
  const later = await browser.newPage();
  await later.goto(`${site}/app`);
  const [stock] = await Promise.all([later.waitForEvent("download"), later.click("#large")]);
  assert.ok(large.equals(await buffer(await stock.createReadStream())));
  assert.equal((await later.request.get(`${site}/api/json`)).status(), 200);
  await governed.close();
}

// The patched classes are shared with this browser, which has no Statelock to upload to.
async function inAnotherBrowser() {
  const browser = await chromium.connectOverCDP(ungoverned);
  assert.equal(await statelock.install(browser), false);
  const [page] = browser.contexts()[0].pages();
  await page.goto(`${site}/app`);
  assert.equal(await statelock.statelockSession(page), null);
  await Promise.all([page.waitForResponse("**/hit/upload"), page.setInputFiles("#file", small("bare.pdf"))]);
  await browser.close();
}

async function inPuppeteer() {
  const governed = await statelock.connectPuppeteer(puppeteer);
  const { page } = governed;
  await page.goto(`${site}/app`);
  assert.equal(await (await statelock.statelockFetch(page, "/api/json")).text(), '{"total": "5 €"}');
  const received = (upload) => Promise.all([page.waitForResponse(`${site}/hit/upload`), upload()]);
  await received(() => governed.setInputFiles("#file", small("puppeteer.pdf")));
  const [chooser] = await Promise.all([page.waitForFileChooser(), page.click("#file")]);
  await received(() => chooser.accept(["large.pdf"]));
  await assert.rejects(governed.setInputFiles("#file", "missing.pdf"), { code: "ENOENT" });
  await assert.rejects(
    governed.guard(() => governed.expectDownload(() => page.click("#program"))),
    {
      name: "StatelockPolicyViolationError",
      rule: "restrict_downloads",
    },
  );
  await governed.close();
}

await inPlaywright();
await inAnotherBrowser();
await inPuppeteer();
// The server saves a login just after its session has ended.
while ((await statelock.listSavedSessions()).join() !== "login");
assert.deepEqual(
  [await statelock.deleteSavedSession("login"), await statelock.deleteSavedSession("login")],
  [true, false],
);
