// Run by test_stagehand.py in a built copy of examples/journal, whose scripted model it borrows.
import { Stagehand } from "@browserbasehq/stagehand";
import { createSessionUrl, expectDownload, secret, setInputFiles } from "@statelock/client";
import { ScriptedModel } from "./dist/scripted-model.js";

const { PORTAL_URL, PORTAL_REMITTANCE, PORTAL_SAVED } = process.env;
const session = await createSessionUrl();
const stagehand = new Stagehand({
  env: "LOCAL",
  localBrowserLaunchOptions: { cdpUrl: session.wsUrl },
  llmClient: new ScriptedModel(),
  verbose: 0,
  disablePino: true,
});
await stagehand.init();
const [page] = stagehand.context.pages();
const open = (job) => page.goto(`${PORTAL_URL}/${job}`);

async function act(instruction, on = page) {
  const { success, message } = await stagehand.act(instruction, { page: on });
  if (!success) throw new Error(message);
}

async function until(what, happened) {
  for (const deadline = Date.now() + 20_000; !(await happened()); await page.waitForTimeout(20)) {
    if (Date.now() > deadline) throw new Error(`waited 20 s for ${what}`);
  }
}

// waitForSelector fails when the next page replaces the one that it waits in.
const submitted = (job) => until(`the answer to ${job}`, () => page.url().endsWith(`/hit/${job}`));

// With or without Statelock, Stagehand learns of a cross-site frame a little after the page has loaded,
// and of no new one once act() has run in that tab. So this job comes first.
await open("iframe");
await until("the frame", async () => (await page.snapshot()).formattedTree.includes("Confirm"));
await act('click "Confirm"');

await open("task");
await act('click "Mark as Paid"');

await open("login");
await act(`type "${secret("password")}" into "Password"`);
await act('click "Sign in"');
await submitted("login");

await open("form");
await act('select "Savings" in "Account"');
await act('click "Urgent"');
await act('click "Save"');
await submitted("form");

await open("download");
await (await expectDownload(page, () => act('click "Statement"'))).saveAs(PORTAL_SAVED);

await open("popup");
await act('click "Open"');
await until("the popup", () => stagehand.context.pages().length > 1);
const popup = stagehand.context.pages()[1];
await until("the popup's page", () => popup.url().endsWith("/inner"));
await popup.waitForLoadState("load");
await act('click "Confirm"', popup);

// Last in its tab, since leaving the page could cut the upload short.
await popup.goto(`${PORTAL_URL}/upload`);
await setInputFiles(popup, "#file", PORTAL_REMITTANCE);

await open("forbidden");
// act() does not throw, so only the guard tells of the block.
await session
  .guard(() => stagehand.act('click "Delete"', { page }))
  .catch((error) => console.log(String(error)));
await stagehand.close();
