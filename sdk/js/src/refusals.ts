// Blocks after which the session goes on.

import { type AnyPage, toBrowser } from "./cdp.js";

export interface Refusal {
  rule: string;
  reason: string;
  /** It is null for a check that is built into Statelock. */
  policy_id: string | null;
  /** That of a CDP command or, with a `url`, of a request. */
  method: string;
  url: string | null;
  at: string;
}

/** Statelock refused an action, or a request that one led to. */
export class StatelockRefusedError extends Error {
  override name = "StatelockRefusedError";

  constructor(
    readonly rule: string,
    readonly reason: string,
    cause: Error,
  ) {
    super(cause.message, { cause });
  }
}

/** Returns the refusal that a framework's error tells of, or else the error itself. */
export function asRefusal(error: unknown): unknown {
  if (!(error instanceof Error) || error.name.startsWith("Statelock")) return error;
  const found = /Statelock: \[([^\]\s]+)\] (.*)/.exec(error.message);
  return found ? new StatelockRefusedError(found[1], found[2], error) : error;
}

/** Returns what has been refused in a page's session so far, the oldest first. */
export async function statelockRefusals(page: AnyPage): Promise<Refusal[]> {
  return (await toBrowser(page)<{ refusals: Refusal[] }>("Statelock.refusals")).refusals;
}
