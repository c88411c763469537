// Run by test_people.py.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { askForHelp, connectPlaywright, connectPuppeteer } from "../../sdk/js/dist/index.js";

const governed = await (process.argv[2] === "puppeteer"
  ? connectPuppeteer(puppeteer)
  : connectPlaywright(chromium));
const { page } = governed;
await page.goto(process.env.PAGE_URL);
await governed.guard(() => page.click("#pay")).catch(({ rule, reason }) => console.log(rule, reason));
const { reviewerId, note } = await askForHelp(page, "A code");
console.log(reviewerId, note);
await page.reload();
await governed.close();
