// Runs the steps of api_playwright.mjs or api_puppeteer.mjs, and prints what each gave.
import { join } from "node:path";

export const { WS_URL, SITE, OTHER, FOLDER } = process.env;
export const inFolder = (name) => join(FOLDER, name);

/** Calls each method in turn. `table` has its arguments. */
export async function each(target, table) {
  const results = {};
  for (const [name, args] of Object.entries(table)) {
    const result = await target[name](...args);
    const plain = Array.isArray(result)
      ? result.every((item) => typeof item !== "object")
      : typeof result !== "object";
    results[name] = plain && typeof result !== "function" ? result : result !== null;
  }
  return results;
}

/** Calls methods that take no argument. */
export const ask = (target, names) =>
  each(target, Object.fromEntries(names.split(" ").map((name) => [name, []])));

export async function runSteps(steps, open) {
  const results = {};
  for (const [name, step] of Object.entries(steps)) {
    const { page, context } = await open();
    const late = new Promise((_, fail) => setTimeout(fail, 20_000, new Error("no answer")).unref());
    results[name] = await Promise.race([step(page, context), late]).then(
      (value) => ({ value: value ?? null }),
      (error) => ({ error: error.message }),
    );
    await context.close().catch(() => {});
  }
  console.log(JSON.stringify(results));
}
