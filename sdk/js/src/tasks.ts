// The task that a dispatcher gives a session, and the result that it gets back.

import { type AnyPage, toBrowser } from "./cdp.js";
import { StatelockClientError } from "./errors.js";
import { Server, type ServerOptions } from "./http.js";

export type Task = Record<string, unknown>;

/** One request of a session's. */
export interface Write {
  operation: string | null;
  operations: string[];
  method: string;
  url: string;
  at: string;
  result: "confirmed" | "answered" | "rejected" | "partial" | "failed" | "blocked" | "unknown";
  /** What rules read, by their fields' names. */
  values: Record<string, string | null>;
  status?: number;
  rejected_calls?: number[];
  rule?: string;
  reason?: string;
}

/** What the evidence says of a session's writes. Until it has `ended`, there may be more. */
export interface SessionResult {
  session_id: string;
  agent_id: string;
  outcome: string;
  ended: boolean;
  task: Task | null;
  sent: Write[];
  blocked: Write[];
  unknown: Write[];
}

const LONGEST_WAIT_SECONDS = 25;

/** Throws for a number that JSON would turn into null. */
export function checkTask(task: Task | undefined): void {
  JSON.stringify(task, (name, value) => {
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
      throw new StatelockClientError(`the task's ${name} is ${value}; write it as a text`);
    }
    return value;
  });
}

export async function resultFrom(
  server: Server,
  sessionId: string,
  waitSeconds: number,
): Promise<SessionResult> {
  const deadline = Date.now() + waitSeconds * 1000;
  for (;;) {
    const wait = Math.round(Math.min(Math.max(deadline - Date.now(), 0) / 1000, LONGEST_WAIT_SECONDS));
    const path = `/sessions/${encodeURIComponent(sessionId)}/result?wait=${wait}`;
    const result = await server.call<SessionResult & { problem?: string }>("GET", path);
    if (result.problem) {
      throw new StatelockClientError(`session ${sessionId} has no whole result: ${result.problem}`);
    }
    if (result.ended || wait < LONGEST_WAIT_SECONDS) return result;
  }
}

/** Returns a session's result, once it has ended or `waitSeconds` have passed. It needs a dispatcher's key. */
export function getResult(
  sessionId: string,
  options: ServerOptions & { waitSeconds?: number } = {},
): Promise<SessionResult> {
  return resultFrom(new Server(options), sessionId, options.waitSeconds ?? 0);
}

/** Returns the task of a page's session, or null. */
export async function statelockTask(page: AnyPage): Promise<Task | null> {
  return (await toBrowser(page)<{ task: Task | null }>("Statelock.task")).task;
}
