// Asking a person to take the browser over.

import { type AnyPage, toBrowser } from "./cdp.js";
import { asRefusal } from "./refusals.js";

export interface Help {
  reviewerId: string;
  note: string;
}

/**
 * Waits until a person has taken over and handed back. If nobody does, it throws a
 * StatelockRefusedError. Puppeteer's `protocolTimeout` must allow for the wait.
 */
export async function askForHelp(page: AnyPage, reason: string): Promise<Help> {
  try {
    const help = await toBrowser(page)<{ reviewer_id: string; note: string }>("Statelock.askForHelp", {
      reason,
    });
    return { reviewerId: help.reviewer_id, note: help.note };
  } catch (error) {
    throw asRefusal(error);
  }
}
