// Routes a framework's own file and HTTP methods through Statelock, in one browser.

import { existsSync } from "node:fs";
import { type AnyPage, type PlaywrightPage, type PuppeteerPage, statelockSession, toBrowser } from "./cdp.js";
import { listDownloads, StatelockDownload } from "./downloads.js";
import { StatelockRequestError } from "./errors.js";
import { type FetchOptions, statelockFetch } from "./fetch.js";
import { type Method, original, patch } from "./patching.js";
import { type Files, REFERENCE_TYPE, references, uploadFiles } from "./uploads.js";

interface Handles {
  evaluateHandle(code: string): Promise<{ dispose(): Promise<void> }>;
}

interface Download {
  page(): Page;
  path(): Promise<string>;
  failure(): Promise<string | null>;
}

interface Page extends PlaywrightPage, Handles {
  request: object;
  mainFrame(): object;
  prependListener(event: "download", listener: (download: Download) => void): unknown;
}

interface Context {
  request: object;
  pages(): Page[];
  newPage(): Promise<Page>;
  prependListener(event: "page", listener: (page: Page) => void): unknown;
}

interface PlaywrightBrowser {
  contexts(): Context[];
}

interface PuppeteerBrowser {
  pages(): Promise<(PuppeteerPage & Handles)[]>;
  newPage(): Promise<PuppeteerPage & Handles>;
}

// Elements and frames are patched by class, which other browsers share.
const installed = new WeakSet<object>();

/**
 * Makes a browser's own methods work through Statelock: in Playwright `setInputFiles`, downloads and
 * `page.request`, and in Puppeteer `uploadFile`. It says whether the browser is governed, and leaves
 * any other alone.
 */
export function install(
  browser: { contexts(): unknown[] } | { pages(): Promise<unknown[]> },
): Promise<boolean> {
  return "contexts" in browser
    ? inPlaywright(browser as PlaywrightBrowser)
    : inPuppeteer(browser as PuppeteerBrowser);
}

/** Neither framework exports the class. */
async function elementPrototype(page: Handles): Promise<object> {
  const handle = await page.evaluateHandle("document");
  await handle.dispose();
  return Object.getPrototypeOf(handle);
}

async function inPuppeteer(browser: PuppeteerBrowser): Promise<boolean> {
  const first = (await browser.pages())[0] ?? (await browser.newPage());
  if (!(await statelockSession(first))) return false;
  installed.add(browser);
  patch(await elementPrototype(first), "uploadFile", (uploadFile) => {
    return async function (this: { frame: { page(): PuppeteerPage } }, ...paths: string[]) {
      const page = this.frame.page();
      if (!installed.has(page.browser())) return uploadFile.apply(this, paths);
      return uploadFile.apply(
        this,
        (await uploadFiles(page, paths)).map((file) => file.path),
      );
    };
  });
  return true;
}

async function inPlaywright(browser: PlaywrightBrowser): Promise<boolean> {
  const [context] = browser.contexts();
  // A browser that Playwright launched itself starts with no context.
  if (!context) return false;
  const first = context.pages()[0] ?? (await context.newPage());
  if (!(await statelockSession(first))) return false;
  if (installed.has(browser)) return true;
  installed.add(browser);

  // Pages, locators and file choosers all call one of these two.
  patch(Object.getPrototypeOf(first.mainFrame()), "setInputFiles", (setInputFiles) => {
    return async function (this: { page(): Page }, selector: string, files: Files, options: object) {
      return setInputFiles.call(this, selector, await carry(this.page(), files), options);
    };
  });
  patch(await elementPrototype(first), "setInputFiles", (setInputFiles) => {
    return async function (
      this: { ownerFrame(): Promise<{ page(): Page } | null> },
      files: Files,
      options: object,
    ) {
      return setInputFiles.call(this, await carry((await this.ownerFrame())?.page(), files), options);
    };
  });
  browser.contexts().forEach(adopt);
  patch(browser, "newContext", (newContext) => {
    return async (options: object) => adopt(await newContext.call(browser, options));
  });
  return true;
}

async function carry(page: Page | undefined, files: Files): Promise<Files> {
  const browser = page?.context().browser();
  const sent = [files].flat().some((file) => typeof file === "object" && file.mimeType === REFERENCE_TYPE);
  return page && browser && installed.has(browser) && !sent
    ? references(await uploadFiles(page, files))
    : files;
}

function adopt(context: Context): Context {
  routeRequests(context.request, () => context.pages());
  const adoptPage = (page: Page) => {
    // In some versions of Playwright this is the context's object, which is patched already.
    routeRequests(page.request, () => [page, ...context.pages()]);
    page.prependListener("download", routeDownload);
  };
  context.pages().forEach(adoptPage);
  context.prependListener("page", adoptPage);
  return context;
}

/** Puts a download's file where Playwright expects it, which then saves and deletes it as any other. */
function routeDownload(download: Download): void {
  let brought: Promise<void> | undefined;
  const bring = async () => {
    if (await download.failure()) return;
    const path: string = await original(download.path).call(download);
    // Behind `statelock connect` it is there already.
    if (existsSync(path)) return;
    const send = toBrowser(download.page());
    const entry = (await listDownloads(send)).find(({ guid }) => path.endsWith(guid));
    if (entry) await new StatelockDownload(send, entry).saveAs(path);
  };
  for (const name of ["path", "saveAs", "createReadStream"]) {
    patch(download, name, (method): Method => {
      return async (...args) => {
        brought ??= bring();
        await brought;
        return method.apply(download, args);
      };
    });
  }
}

interface Request {
  url(): string;
  method(): string;
  headers(): Record<string, string>;
  postDataBuffer(): Buffer | null;
}

/** `get`, `post` and the rest all call `fetch`. */
function routeRequests(request: object, pages: () => Page[]): void {
  patch(request, "fetch", () => async (target: string | Request, options: FetchOptions = {}) => {
    for (const name of ["maxRedirects", "maxRetries", "ignoreHTTPSErrors"]) {
      if (Reflect.get(options, name) !== undefined) {
        throw new StatelockRequestError(`${name} is not available in a browser that Statelock governs`);
      }
    }
    if (typeof target === "string") return statelockFetch(pageFor(target, pages()), target, options);
    const data = options.form || options.multipart ? undefined : (target.postDataBuffer() ?? undefined);
    const copied = { method: target.method(), headers: target.headers(), data };
    return statelockFetch(pageFor(target.url(), pages()), target.url(), { ...copied, ...options });
  });
}

/** Chooses the tab that sends a request: the first on its origin, where CORS is not in the way. */
function pageFor(url: string, pages: Page[]): AnyPage {
  const origin = (address: string) => URL.canParse(address) && new URL(address).origin;
  const page = pages.find((page) => origin(page.url()) === origin(url)) ?? pages[0];
  if (!page) throw new StatelockRequestError("Statelock sends a request from a page; open one first");
  return page;
}
