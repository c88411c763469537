import { StatelockClientError } from "./errors.js";

export interface ServerOptions {
  /** The server's address. The default is STATELOCK_URL. */
  serverUrl?: string;
  /** The agent's key. The default is STATELOCK_API_KEY. */
  apiKey?: string;
  /** Names the agent to a server whose authentication is off. */
  agentId?: string;
}

const TIMEOUT_MS = 30_000;

/** A server's HTTP API, as one agent sees it. */
export class Server {
  readonly #url: string;
  readonly #key: string;

  constructor({ serverUrl, apiKey }: ServerOptions) {
    this.#url = (serverUrl || process.env.STATELOCK_URL || "").trim().replace(/\/+$/, "");
    this.#key = (apiKey || process.env.STATELOCK_API_KEY || "").trim();
    if (!this.#url) {
      throw new StatelockClientError("Statelock's address is not known: set STATELOCK_URL or pass serverUrl");
    }
    if (!/^https?:\/\//i.test(this.#url)) {
      throw new StatelockClientError(
        `Statelock's address must begin with http:// or https://, unlike ${this.#url}`,
      );
    }
    // Checked here because fetch would quote the key in its own error.
    if (/[^ -~]/.test(this.#key)) {
      throw new StatelockClientError("the Statelock API key holds characters that no key has; copy it again");
    }
  }

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    let response: Response;
    try {
      response = await fetch(this.#url + path, {
        method,
        headers: {
          "Content-Type": "application/json",
          ...(this.#key && { Authorization: `Bearer ${this.#key}` }),
        },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
    } catch (cause) {
      const why = (cause as { cause?: { code?: string } }).cause?.code ?? cause;
      throw new StatelockClientError(`cannot reach Statelock at ${this.#url}: ${why}`, { cause });
    }
    const { status } = response;
    // Every answer to an agent names it, and every refusal has a detail.
    const answer = (await response.json().catch(() => null)) as { agent_id?: string; detail?: string } | null;
    if (response.ok && answer?.agent_id) return answer as T;
    if (response.ok || !answer?.detail) {
      throw new StatelockClientError(
        `${this.#url} does not answer as Statelock does (${status}); check the address`,
      );
    }
    const hint = status === 401 && !this.#key ? " (set STATELOCK_API_KEY or pass apiKey)" : "";
    throw new StatelockClientError(`Statelock refused the request (${status}): ${answer.detail}${hint}`, {
      status,
    });
  }
}
