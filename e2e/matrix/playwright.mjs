// Run by test_node.py.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { connectPlaywright, secret } from "../../sdk/js/dist/index.js";

const { PORTAL_URL, PORTAL_REMITTANCE, PORTAL_SAVED } = process.env;
const governed = await connectPlaywright(chromium);
const { page } = governed;
const open = (job) => page.goto(`${PORTAL_URL}/${job}`);

await page.exposeFunction("double", (n) => 2 * n);
await page.addInitScript(() =>
  addEventListener("DOMContentLoaded", () => (window.early = window.double(21))),
);
await open("task");
assert.equal(await page.evaluate(() => window.early), 42);
await page.click("#pay");

await open("login");
await page.fill("#password", secret("password"));
await page.click("#enter");

await open("form");
await page.selectOption("#account", "Savings");
await page.check("#urgent");
await page.click("#save");

await open("upload");
await Promise.all([page.waitForResponse("**/hit/upload"), page.setInputFiles("#file", PORTAL_REMITTANCE)]);

await open("download");
const [download] = await Promise.all([page.waitForEvent("download"), page.click("#statement")]);
await download.saveAs(PORTAL_SAVED);

await open("popup");
const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#open")]);
await popup.click("#confirm");

await open("iframe");
await Promise.all([
  page.waitForResponse("**/hit/iframe"),
  page.frameLocator("#frame").locator("#confirm").click(),
]);

await open("forbidden");
await governed.guard(() => page.click("#delete")).catch((error) => console.log(String(error)));
await governed.close();
