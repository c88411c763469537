// Run by test_puppeteer.py as: node puppeteer.mjs WS_URL SITE_URL JOB BUTTON_ID
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";

const [browserWSEndpoint, site, job, button] = process.argv.slice(2);
const browser = await puppeteer.connect({ browserWSEndpoint });

async function open(path, context = browser) {
  const page = await context.newPage();
  await page.goto(site + path);
  return page;
}

// Each job returns the page or frame in which to click.
const jobs = {
  tab: () => open("/app"),
  context: async () => open("/app", await browser.createBrowserContext()),
  async popup() {
    const page = await open("/start");
    const popup = new Promise((resolve) => page.once("popup", resolve));
    await page.click("#opener");
    return popup;
  },
  async iframe() {
    const page = await open("/framed");
    const frame = await page.waitForFrame((frame) => frame.url().endsWith("/app"));
    // Chromium can route a click to a cross-site frame only once that frame has been drawn.
    await page.screenshot();
    return frame;
  },
  async dialog() {
    const page = await open("/app");
    page.once("dialog", (dialog) => dialog.accept("Ada"));
    await page.click("#ask");
    await page.waitForFunction(() => document.title === "Ada");
    return page;
  },
  async screenshot() {
    const page = await open("/app");
    const png = Buffer.from(await page.screenshot());
    assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [800, 600]);
    return page;
  },
  async large() {
    const page = await open("/app");
    const size = 100 * 2 ** 20 - 4096;
    assert.equal((await page.evaluate((text) => text, "x".repeat(size))).length, size);
    return page;
  },
};

const page = await jobs[job]();
await (await page.waitForSelector(`#${button}`)).click();
await page.waitForSelector("#done");
await browser.disconnect();
