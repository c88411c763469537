// Run by test_node.py.
import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";
import { connectPuppeteer, secret } from "../../sdk/js/dist/index.js";

const { PORTAL_URL, PORTAL_REMITTANCE, PORTAL_SAVED } = process.env;
const governed = await connectPuppeteer(puppeteer);
const { page } = governed;
const open = (job) => page.goto(`${PORTAL_URL}/${job}`);
const answered = (job) => page.waitForResponse((response) => response.url().endsWith(`/hit/${job}`));

await page.exposeFunction("double", (n) => 2 * n);
await page.evaluateOnNewDocument(() =>
  addEventListener("DOMContentLoaded", () => (window.early = window.double(21))),
);
await open("task");
assert.equal(await page.evaluate(() => window.early), 42);
await page.locator("#pay").click();

await open("login");
await page.locator("#password").fill(secret("password"));
await Promise.all([page.waitForNavigation(), page.click("#enter")]);

await open("form");
await page.select("#account", "Savings");
await page.click("#urgent");
await Promise.all([page.waitForNavigation(), page.click("#save")]);

await open("upload");
await Promise.all([answered("upload"), (await page.$("#file")).uploadFile(PORTAL_REMITTANCE)]);

await open("download");
await (await governed.expectDownload(() => page.click("#statement"))).saveAs(PORTAL_SAVED);

await open("popup");
const [popup] = await Promise.all([
  new Promise((resolve) => page.once("popup", resolve)),
  page.click("#open"),
]);
await popup.locator("#confirm").click();
await page.bringToFront();

await open("iframe");
const frame = await page.waitForFrame((frame) => frame.url().endsWith("/inner"));
// Chromium can route a click to a cross-site frame only once that frame has been drawn.
await page.screenshot();
await Promise.all([answered("iframe"), frame.locator("#confirm").click()]);

await open("forbidden");
await governed.guard(() => page.click("#delete")).catch((error) => console.log(String(error)));
await governed.close();
