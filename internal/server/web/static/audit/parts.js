// What the list and the session share.

import { badge, h } from "../shell/dom.js";
import { toast } from "../shell/shell.js";

/** @import { Summary } from "./types.d.ts" */

/** The outcomes of sessions and the results of steps. @type {Record<string, [string, Parameters<typeof badge>[1]]>} */
const STATES = {
  completed: ["Completed", "ok"],
  running: ["Running", "info"],
  interrupted: ["Interrupted", "warn"],
  stopped: ["Stopped", "warn"],
  cut_off: ["Cut off", "warn"],
  removed: ["Removed by retention", "plain"],
  missing: ["Evidence missing", "bad"],
  blocked: ["Blocked", "bad"],
  allowed: ["Allowed", "plain"],
  confirmed: ["Confirmed", "ok"],
  failed: ["Failed its check", "bad"],
  rejected: ["Turned down by the site", "warn"],
  unknown: ["Never confirmed", "warn"],
  pending: ["Waiting", "info"],
};

/** @param {string} state */
export const stateBadge = (state) => badge(...(STATES[state] ?? [state]));

/** @param {Summary} session */
export function flags(session) {
  const { outcome, blocked, unconfirmed, stopped_writes, shadow, reviewed, problem, elsewhere } = session;
  return [
    Boolean(session.waits_to) && badge("Waits for a review", "info"),
    blocked > 0 && outcome !== "blocked" && badge(`${blocked} blocked`, "bad"),
    unconfirmed > 0 && badge(`${unconfirmed} unconfirmed`, "warn"),
    stopped_writes > 0 &&
      badge(`${stopped_writes} ${stopped_writes > 1 ? "writes" : "write"} stopped`, "warn"),
    shadow > 0 && badge(`${shadow} would be blocked`, "warn"),
    reviewed > 0 && badge(`${reviewed} reviewed`, "info"),
    Boolean(elsewhere) && badge("Not yet summarized", "warn"),
    Boolean(problem) && badge("Partly unreadable", "bad"),
  ];
}

/**
 * A button that saves an answer of the API. A link could not send the key.
 * @param {import("../shell/api.js").Api} api
 * @param {string} label
 * @param {() => string} path
 * @param {string} name
 */
export function downloadButton(api, label, path, name) {
  const onclick = async () => {
    button.disabled = true;
    try {
      const href = await api.blobUrl(path());
      h("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    } catch (error) {
      toast(/** @type {Error} */ (error).message, "bad");
    }
    button.disabled = false;
  };
  const button = h("button", { type: "button", onclick }, label);
  return button;
}

/** A notice that shows the last error, and hides when there is none. */
export function errorNotice() {
  const element = h("p", { class: "notice bad", role: "alert", hidden: true });
  /** @param {Error | null} error */
  const report = (error) => {
    element.hidden = !error;
    element.textContent = error?.message ?? "";
  };
  return { element, report };
}
