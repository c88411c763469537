// Makes a request for the agent, with the page's cookies and within the page's rights.

/**
 * @param {{url: string, method: string, headers: Record<string, string>, body: string, follow: boolean,
 *   maxBytes: number, timeout: number}} request
 */
async function statelockFetch({ url, method, headers, body, follow, maxBytes, timeout }) {
  try {
    const response = await fetch(url, {
      method,
      headers,
      body: body ? Uint8Array.fromBase64(body) : null,
      credentials: "include",
      cache: "no-store",
      redirect: follow ? "follow" : "manual",
      signal: timeout ? AbortSignal.timeout(timeout) : null,
    });
    if (response.type === "opaqueredirect") {
      return { failure: "the site redirected it; follow_redirects: true in request_access would follow" };
    }
    const chunks = [];
    let size = 0;
    // Leaving the loop cancels the rest of the body.
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > maxBytes) return { failure: `its response is larger than max_response_bytes (${maxBytes})` };
      chunks.push(chunk);
    }
    const { status, statusText } = response;
    const bytes = await new Blob(chunks).bytes();
    return { status, statusText, url: response.url, headers: [...response.headers], body: bytes.toBase64() };
  } catch (error) {
    const { name, message } = /** @type {Error} */ (error);
    if (name === "TimeoutError") return { failure: `it took longer than ${timeout} ms` };
    return {
      failure: `${message} (the site must be reachable, and of the page's origin or open to it by CORS)`,
    };
  }
}
