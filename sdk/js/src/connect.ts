import type { AnyPage } from "./cdp.js";
import { type DownloadOptions, expectDownload, type StatelockDownload } from "./downloads.js";
import { StatelockClientError } from "./errors.js";
import { install } from "./install.js";
import { type Refusal, statelockRefusals } from "./refusals.js";
import { createSessionUrl, type SessionOptions, type SessionUrl } from "./session.js";
import { type FileInput, type Files, setInputFiles, type UploadedFile } from "./uploads.js";

interface Closable {
  close(): Promise<void>;
  newBrowserCDPSession?(): Promise<{ send(method: "Browser.close"): Promise<unknown> }>;
}

type Connect<Browser, Page> = (session: SessionUrl) => Promise<[Browser, Page]>;

/** A session and its connected browser. */
export class GovernedBrowser<Browser extends Closable, Page extends AnyPage> {
  readonly #connect?: Connect<Browser, Page>;

  /** Use `connectPlaywright` or `connectPuppeteer`. */
  constructor(
    public session: SessionUrl,
    public browser: Browser,
    /** The first tab at the time of connecting. */
    public page: Page,
    connect?: Connect<Browser, Page>,
  ) {
    this.#connect = connect;
  }

  /** Connects again to a session that is kept alive. `browser` and `page` are then new objects. */
  async reconnect(): Promise<void> {
    if (!this.#connect)
      throw new StatelockClientError("use connectPlaywright or connectPuppeteer to reconnect");
    this.session = await this.session.reconnect();
    [this.browser, this.page] = await this.#connect(this.session);
  }

  /** Runs `work`, and throws the session's violation if it has one by then. */
  guard<T>(work: () => T | Promise<T>): Promise<T> {
    return this.session.guard(work);
  }

  /** Returns what has been refused in this session so far, the oldest first. */
  refusals(): Promise<Refusal[]> {
    return statelockRefusals(this.page);
  }

  /** Uploads files into a file input of `page`, or of the first tab. */
  setInputFiles(
    target: FileInput,
    files: Files,
    options: { page?: Page; timeout?: number } = {},
  ): Promise<UploadedFile[]> {
    return setInputFiles(options.page ?? this.page, target, files, { timeout: options.timeout });
  }

  /** Runs `action`, and waits for a download from `page`, or from the first tab. */
  expectDownload(
    action: () => unknown,
    options: DownloadOptions & { page?: Page } = {},
  ): Promise<StatelockDownload> {
    return expectDownload(options.page ?? this.page, action, options);
  }

  /** Ends the session. It is harmless if the session has already ended. */
  async close(): Promise<void> {
    // Playwright, unlike Puppeteer, would only disconnect.
    if (this.session.reconnectUrl) {
      const sent = this.browser.newBrowserCDPSession?.().then((cdp) => cdp.send("Browser.close"));
      await sent?.catch(() => {});
    }
    return this.browser.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

interface Options extends SessionOptions {
  /** Goes to the framework's own connect call. */
  connectOptions?: object;
}

interface PlaywrightBrowser extends Closable {
  contexts(): { pages(): AnyPage[] }[];
  newPage(): Promise<AnyPage>;
}

interface PuppeteerBrowser extends Closable {
  pages(): Promise<AnyPage[]>;
  newPage(): Promise<AnyPage>;
}

type PageOf<Browser extends { newPage(): Promise<AnyPage> }> = Awaited<ReturnType<Browser["newPage"]>> &
  AnyPage;

/** Opens a session, connects Playwright's `chromium` to it, and calls `install`. */
export async function connectPlaywright<Browser extends PlaywrightBrowser>(
  chromium: { connectOverCDP(url: string, options?: object): Promise<Browser> },
  options: Options = {},
): Promise<GovernedBrowser<Browser, PageOf<Browser>>> {
  return open(options, async (session) => {
    const browser = await chromium.connectOverCDP(session.wsUrl, options.connectOptions);
    await installOrClose(browser);
    return [browser, browser.contexts()[0].pages()[0] as PageOf<Browser>];
  });
}

/** Opens a session, connects Puppeteer to it, and calls `install`. */
export async function connectPuppeteer<Browser extends PuppeteerBrowser>(
  puppeteer: { connect(options: { browserWSEndpoint: string }): Promise<Browser> },
  options: Options = {},
): Promise<GovernedBrowser<Browser, PageOf<Browser>>> {
  return open(options, async (session) => {
    const browser = await puppeteer.connect({ ...options.connectOptions, browserWSEndpoint: session.wsUrl });
    await installOrClose(browser);
    return [browser, (await browser.pages())[0] as PageOf<Browser>];
  });
}

async function open<Browser extends Closable, Page extends AnyPage>(
  options: Options,
  connect: Connect<Browser, Page>,
) {
  const session = await createSessionUrl(options);
  return new GovernedBrowser(session, ...(await connect(session)), connect);
}

async function installOrClose(browser: PlaywrightBrowser | PuppeteerBrowser): Promise<void> {
  try {
    await install(browser);
  } catch (error) {
    await browser.close();
    throw error;
  }
}
