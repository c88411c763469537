// Declines one manuscript, then tries to send another to review. README.md says how to run it.
import { Stagehand } from "@browserbasehq/stagehand";
import { createSessionUrl, StatelockPolicyViolationError, secret } from "@statelock/client";
import { ScriptedModel } from "./scripted-model.js";

const journal = process.env.JOURNAL_URL ?? "http://127.0.0.1:8020";
const model = process.env.STAGEHAND_MODEL;

const session = await createSessionUrl();
const stagehand = new Stagehand({
  env: "LOCAL",
  localBrowserLaunchOptions: { cdpUrl: session.wsUrl },
  ...(model ? { model } : { llmClient: new ScriptedModel() }),
  logger: () => {},
  disablePino: true,
});
await stagehand.init();
const [page] = stagehand.context.pages();

async function act(instruction: string): Promise<void> {
  const { success, message } = await stagehand.act(instruction);
  if (!success) throw new Error(`${instruction}: ${message}`);
}

// act() may return before the next page comes, and waitForSelector fails when that page replaces the old one.
async function arriveAt(path: string): Promise<void> {
  for (const deadline = Date.now() + 30_000; page.url() !== journal + path; await page.waitForTimeout(50)) {
    if (Date.now() > deadline) throw new Error(`${path} did not open`);
  }
  await page.waitForLoadState("load");
}

async function logIn(): Promise<void> {
  await page.goto(`${journal}/login`);
  await act('type "editor" into "User name"');
  await act(`type "${secret("journal_password")}" into "Password"`);
  await act('click "Sign in"');
  await arriveAt("/manuscripts");
  console.log("Logged in");
}

async function decline(number: number): Promise<void> {
  await page.goto(`${journal}/manuscripts/${number}`);
  await act(`type "The subject is outside this journal's scope." into "Note to the author"`);
  await act('click "Decline"');
  console.log(`Manuscript ${number}. ${await page.locator("#status").innerText()}`);
}

async function sendToReview(number: number): Promise<void> {
  await page.goto(`${journal}/manuscripts/${number}`);
  await act('click "Send to Review"');
}

try {
  await session.guard(async () => {
    await logIn();
    await decline(101);
    await sendToReview(102);
  });
} catch (error) {
  if (!(error instanceof StatelockPolicyViolationError)) throw error;
  console.log(`Stopped by ${error.rule}: ${error.reason}`);
} finally {
  await stagehand.close();
}
