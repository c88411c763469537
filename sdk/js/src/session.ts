import { StatelockClientError, StatelockPolicyViolationError, type Violation } from "./errors.js";
import { Server, type ServerOptions } from "./http.js";
import { asRefusal } from "./refusals.js";
import { checkTask, resultFrom, type SessionResult, type Task } from "./tasks.js";

export interface SessionOptions extends ServerOptions {
  /** How long the address may stay unused, from 1 to 3600. By default the server decides. */
  ttlSeconds?: number;
  /** The saved login to start from. */
  savedSession?: string;
  /** Whether a clean end updates that login. */
  saveSession?: boolean;
  /** What the session is for. It needs a dispatcher's key. */
  task?: Task;
  /** How long the session outlives its connection, for `reconnect`. */
  keepAliveSeconds?: number;
}

type Created = Record<"session_id" | "agent_id" | "cdp_url" | "ws_url" | "expires_at", string> & {
  reconnect_url?: string;
};

/** The address of one session. The first connection uses it up. */
export class SessionUrl {
  readonly sessionId: string;
  readonly agentId: string;
  readonly expiresAt: Date;
  // Private, so that logging a session shows neither the key nor the token.
  readonly #server: Server;
  readonly #created: Created;

  /** Use `createSessionUrl`. */
  constructor(server: Server, created: Created) {
    this.#server = server;
    this.#created = created;
    this.sessionId = created.session_id;
    this.agentId = created.agent_id;
    this.expiresAt = new Date(created.expires_at);
  }

  /** The HTTP address, for clients that read /json/version. */
  get cdpUrl(): string {
    return this.#created.cdp_url;
  }

  /** The WebSocket address, which Puppeteer and Stagehand need. */
  get wsUrl(): string {
    return this.#created.ws_url;
  }

  /** Set with `keepAliveSeconds`. Whoever holds it can take the session over. */
  get reconnectUrl(): string | undefined {
    return this.#created.reconnect_url;
  }

  /** Returns a new address for a session that is kept alive. A connection to it replaces the last. */
  async reconnect(): Promise<SessionUrl> {
    const url = this.reconnectUrl;
    if (!url) throw new StatelockClientError("only a session with keepAliveSeconds can be reconnected");
    const path = url.slice(url.lastIndexOf("/sessions/"));
    return new SessionUrl(this.#server, await this.#server.call<Created>("POST", path));
  }

  /** Returns the violation that ended this session, or null. */
  async violation(): Promise<StatelockPolicyViolationError | null> {
    try {
      const path = `/violations/${encodeURIComponent(this.sessionId)}`;
      return new StatelockPolicyViolationError(await this.#server.call<Violation>("GET", path));
    } catch (error) {
      if (error instanceof StatelockClientError && error.status === 404) return null;
      throw error;
    }
  }

  /** Returns what became of the session's writes, as `getResult` does. */
  result({ waitSeconds = 0 } = {}): Promise<SessionResult> {
    return resultFrom(this.#server, this.sessionId, waitSeconds);
  }

  /**
   * Runs `work`, and throws the session's violation if it has one by then. It looks even when `work`
   * succeeds, since Stagehand reports a failed step in its result. A refusal is thrown as a StatelockRefusedError.
   */
  async guard<T>(work: () => T | Promise<T>): Promise<T> {
    const [outcome] = await Promise.allSettled([(async () => work())()]);
    const failed = outcome.status === "rejected";
    // A lookup that fails is thrown too, so that it never passes for "no violation".
    const problem = await this.violation().catch((error: Error) => error);
    if (problem) throw failed ? Object.assign(problem, { cause: outcome.reason }) : problem;
    if (failed) throw asRefusal(outcome.reason);
    return outcome.value;
  }
}

/** Asks the server for a session. Its browser starts when a client connects. */
export async function createSessionUrl(options: SessionOptions = {}): Promise<SessionUrl> {
  if (options.saveSession && !options.savedSession) {
    throw new StatelockClientError("saveSession needs savedSession, the name to save under");
  }
  checkTask(options.task);
  const server = new Server(options);
  const created = await server.call<Created>("POST", "/sessions", {
    agent_id: options.agentId,
    ttl_seconds: options.ttlSeconds,
    saved_session_name: options.savedSession,
    save_session: options.saveSession,
    task: options.task,
    keep_alive_seconds: options.keepAliveSeconds,
  });
  return new SessionUrl(server, created);
}
