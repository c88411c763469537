// Calls the server's JSON API. Paths are relative to the page: "reviews", not "/reviews".

/** A refusal by the server, or status 0 when it could not be reached. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {Error} cause @returns {never} */
function unanswered(cause) {
  const late = cause.name === "TimeoutError";
  throw new ApiError(0, late ? "Statelock did not answer in time." : "Statelock cannot be reached.");
}

export class Api {
  #headers;
  #onRefused;
  #patience;
  #clockAhead = 0;

  /**
   * @param {Record<string, string>} [headers] sent with every call
   * @param {() => void} [onRefused] called when the key is refused
   * @param {number} [patience] milliseconds after which get and post give up, or 0 for never
   */
  constructor(headers = {}, onRefused = () => {}, patience = 0) {
    this.#patience = patience;
    this.#headers = headers;
    this.#onRefused = onRefused;
  }

  /**
   * @param {string} path
   * @returns {Promise<any>}
   */
  get(path) {
    return this.#json(path, {});
  }

  /**
   * @param {string} path
   * @param {unknown} body
   * @param {AbortSignal} [signal] ends the call, in place of the patience
   * @returns {Promise<any>}
   */
  post(path, body, signal) {
    const headers = { "Content-Type": "application/json" };
    return this.#json(path, { method: "POST", headers, body: JSON.stringify(body), signal });
  }

  /** @param {string} path @param {RequestInit & { headers?: Record<string, string> }} init */
  async #json(path, init) {
    const signal = init.signal ?? (this.#patience ? AbortSignal.timeout(this.#patience) : null);
    return (await this.fetch(path, { ...init, signal })).json().catch(unanswered);
  }

  /**
   * An address for an image or a download. Revoke it when it is no longer shown.
   * @param {string} path
   */
  async blobUrl(path) {
    return URL.createObjectURL(await (await this.fetch(path)).blob());
  }

  /**
   * Throws an ApiError for any answer but a success.
   * @param {string} path
   * @param {RequestInit & { headers?: Record<string, string> }} [init]
   */
  async fetch(path, init = {}) {
    const response = await fetch(path, { ...init, headers: { ...this.#headers, ...init.headers } }).catch(
      unanswered,
    );
    // The Date header counts whole seconds, so a smaller difference means nothing.
    const ahead = Date.now() - Date.parse(response.headers.get("Date") ?? "");
    this.#clockAhead = Math.abs(ahead) > 3000 ? ahead : 0;
    if (response.ok) return response;
    if (response.status === 401) this.#onRefused();
    const body = await response.json().catch(() => ({}));
    throw new ApiError(response.status, body.detail ?? `Statelock answered ${response.status}.`);
  }

  /** The server's time in milliseconds, since this device's clock may be wrong. */
  now() {
    return Date.now() - this.#clockAhead;
  }
}

/**
 * Calls refresh now, and again `every` milliseconds after each call ends. Returns a
 * function that stops it.
 * @param {number} every
 * @param {() => Promise<unknown>} refresh
 * @param {(error: Error | null) => void} report told how each call ended
 */
export function poll(every, refresh, report) {
  let stopped = false;
  const run = async () => {
    if (stopped) return;
    await refresh().then(() => report(null), report);
    setTimeout(run, every);
  };
  run();
  return () => {
    stopped = true;
  };
}
