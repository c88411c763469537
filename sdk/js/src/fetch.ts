import { type BodyOptions, encodeBody, type Fields, urlEncode } from "./body.js";
import { type AnyPage, toPage } from "./cdp.js";
import { StatelockPolicyViolationError, StatelockRequestError } from "./errors.js";

/** As in Playwright's `APIRequestContext.fetch`. */
export interface FetchOptions extends BodyOptions {
  method?: string;
  headers?: Record<string, string>;
  params?: Fields | string;
  /** In milliseconds. The default is 30000, and 0 waits for ever. */
  timeout?: number;
  failOnStatusCode?: boolean;
}

interface Answer {
  status: number;
  statusText: string;
  url: string;
  headers: [string, string][];
  body: string;
}

/** Has the members of Playwright's `APIResponse`. */
export class StatelockResponse {
  readonly #answer: Answer;

  /** Use `statelockFetch`. */
  constructor(answer: Answer) {
    this.#answer = answer;
  }

  ok(): boolean {
    return this.status() >= 200 && this.status() <= 299;
  }

  status(): number {
    return this.#answer.status;
  }

  statusText(): string {
    return this.#answer.statusText;
  }

  url(): string {
    return this.#answer.url;
  }

  headers(): Record<string, string> {
    return Object.fromEntries(this.#answer.headers);
  }

  headersArray(): { name: string; value: string }[] {
    return this.#answer.headers.map(([name, value]) => ({ name, value }));
  }

  async body(): Promise<Buffer> {
    return Buffer.from(this.#answer.body, "base64");
  }

  async text(): Promise<string> {
    const charset = /charset="?([\w-]+)/i.exec(this.headers()["content-type"] ?? "")?.[1];
    return new TextDecoder(charset).decode(await this.body());
  }

  async json<T = unknown>(): Promise<T> {
    return JSON.parse(await this.text());
  }

  /** The server keeps nothing that would need this. */
  async dispose(): Promise<void> {}
}

/** Has Statelock make a request from a page, with its cookies. The policy's `request_access` must allow it. */
export async function statelockFetch(
  page: AnyPage,
  url: string,
  options: FetchOptions = {},
): Promise<StatelockResponse> {
  const headers = { ...options.headers };
  const body = await encodeBody(options);
  if (body && !Object.keys(headers).some((name) => name.toLowerCase() === "content-type")) {
    headers["Content-Type"] = body.type;
  }
  let answer: Answer;
  try {
    answer = await toPage(page)("Statelock.fetch", {
      url: withQuery(absolute(url, page), options.params),
      method: options.method ?? "GET",
      headers,
      body: body?.bytes.toString("base64") ?? null,
      timeout: options.timeout,
    });
  } catch (cause) {
    const declined = /Statelock: (?:\[(\w+)\] )?.*/s.exec(String(cause));
    if (!declined || cause instanceof StatelockPolicyViolationError) throw cause;
    throw new StatelockRequestError(declined[0], { rule: declined[1], cause });
  }
  if (options.failOnStatusCode && answer.status >= 400) {
    throw new StatelockRequestError(`${answer.status} ${answer.statusText} from ${answer.url}`);
  }
  return new StatelockResponse(answer);
}

/** An absolute URL stays as it is written, for the server to judge. */
function absolute(url: string, page: AnyPage): string {
  const base = "url" in page && !URL.canParse(url) ? page.url() : undefined;
  return base && URL.canParse(url, base) ? new URL(url, base).href : url;
}

function withQuery(url: string, params: FetchOptions["params"]): string {
  const query = typeof params === "string" ? params.replace(/^\?/, "") : urlEncode(params ?? {});
  const [address] = url.split("#");
  return query ? `${address}${address.includes("?") ? "&" : "?"}${query}` : url;
}
