// One session: its facts, its verification and its timeline, which follows a running session.

import { poll } from "../shell/api.js";
import { badge, fill, h, refill, time, untrusted } from "../shell/dom.js";
import { taskRows } from "../shell/task.js";
import { downloadButton, errorNotice, flags, stateBadge } from "./parts.js";
import { requestTable, stepView } from "./step.js";

/** @import { Session, Step, Verification } from "./types.d.ts" */

/** How many of a running session's last steps are read again, as they may still gain a picture or a request. */
const UNSETTLED = 10;

/**
 * @param {HTMLElement} main
 * @param {import("../shell/api.js").Api} api
 * @param {URLSearchParams} state
 */
export function showSession(main, api, state) {
  const id = state.get("session") ?? "";
  const path = `audit/sessions/${encodeURIComponent(id)}`;
  /** @type {Step[]} */
  const steps = [];
  /** Below 0 until the reader chooses a step. */
  let chosen = (Number(state.get("step")) || 0) - 1;
  let current = -1;
  let stopped = false;
  let outcome = "";
  /** @type {Verification["altered_steps"]} */
  let altered = {};

  const top = h("div", { class: "stack" });
  const verification = h("div", { class: "notice", role: "status" }, "Verifying…");
  const timeline = h("ol", { class: "timeline", "aria-label": "Steps" });
  const uncaused = h("details", { class: "card", hidden: true });
  const detail = h("section", { class: "card stack", "aria-label": "Step" });
  const problem = errorNotice();
  const bundle = downloadButton(api, "Export bundle", () => `${path}/bundle`, `${id}.zip`);
  const back = h("a", { href: `#${state.get("from") ?? ""}` }, "← Sessions");
  const replay = h("div", { class: "replay" }, h("nav", { class: "card" }, timeline), detail);
  scrollTo(0, 0);
  fill(main, h("div", { class: "stack" }, back, problem.element, top, verification, replay, uncaused));

  /** @type {Map<string, Promise<string>>} */
  const blobs = new Map();
  /** @param {string} name */
  const file = (name) => {
    const blob = blobs.get(name) ?? api.blobUrl(`${path}/files/${name}`);
    blobs.set(name, blob);
    blob.catch(() => blobs.delete(name));
    return blob;
  };

  /** @type {WeakMap<Element, string>} */
  const drawn = new WeakMap();
  /** Draws only what has changed, so that the reader keeps their place. @param {Element} element @param {unknown} data @param {() => import("../shell/dom.js").Child} make */
  const draw = (element, data, make) => {
    if (drawn.get(element) !== JSON.stringify(data)) refill(element, make());
    drawn.set(element, JSON.stringify(data));
  };

  /** @param {number} index */
  const show = (index) => {
    timeline.children[current]?.removeAttribute("aria-current");
    const moved = current !== index;
    current = index;
    const item = /** @type {HTMLElement | undefined} */ (timeline.children[index]);
    item?.setAttribute("aria-current", "step");
    if (item && moved) timeline.scrollTop = item.offsetTop - timeline.clientHeight / 2;
    const around = {
      index,
      count: steps.length,
      next: nextPicture(steps, index),
      altered: altered[index + 1],
    };
    draw(detail, [steps[index], around], () =>
      item
        ? stepView(steps[index], around, file, move)
        : h("p", { class: "empty" }, "No action is recorded."),
    );
  };

  /** @param {number} index */
  const choose = (index) => {
    chosen = Math.min(Math.max(index, 0), steps.length - 1);
    state.set("step", String(chosen + 1));
    history.replaceState(null, "", `#${state}`);
    show(chosen);
    // Going to the last step of a running session follows it again.
    if (outcome === "running" && chosen === steps.length - 1) chosen = -1;
  };
  /** @param {number} by */
  const move = (by) => choose(current + by);

  /** @param {number} index */
  const drawItem = (index) => {
    const item = timeline.children[index] ?? timeline.appendChild(h("li"));
    const faulty = index + 1 in altered;
    draw(item, [steps[index], faulty], () => stepButton(steps[index], index, faulty, choose));
  };

  const refresh = async () => {
    /** @type {Session} */
    let session;
    let offset = Math.max(steps.length - UNSETTLED, 0);
    do {
      session = await api.get(`${path}?offset=${offset}`);
      if (stopped) return;
      for (const step of session.steps) {
        steps[offset] = step;
        drawItem(offset++);
      }
    } while (session.steps.length && offset < session.step_count);

    const { steps: _, requests, more_requests, ...facts } = session;
    draw(top, facts, () => [...header(session, bundle), taskCard(session)]);
    uncaused.hidden = !requests.length;
    draw(uncaused, requests, () => [
      h("summary", {}, "Requests that no step caused, such as page loads"),
      requestTable(requests, more_requests),
    ]);
    const live = session.outcome === "running";
    const notable = steps.findIndex((step) => ["blocked", "failed", "unknown"].includes(step.result));
    const fallback = live || outcome === "running" ? steps.length - 1 : Math.max(notable, 0);
    show(chosen >= 0 && chosen < steps.length ? chosen : fallback);
    bundle.disabled = ["running", "removed", "missing"].includes(session.outcome);
    if (outcome !== session.outcome) {
      /** @type {Verification} */
      const report = await api.get(`${path}/verification`);
      if (stopped) return;
      showVerification(verification, report);
      altered = report.altered_steps;
      const faulty = Object.keys(altered).map((number) => Number(number) - 1);
      faulty.forEach(drawItem);
      show(chosen < 0 && !live && faulty.length ? faulty[0] : current);
    }
    outcome = session.outcome;
    if (!live) stopPolling();
  };
  const stopPolling = poll(1000, refresh, (error) => {
    const unknown = /** @type {{ status?: number } | null} */ (error)?.status === 404;
    problem.report(unknown ? new Error("Your tenant has no such session.") : error);
    // The steps so far stay when the session's replica stops answering, or their verification has yet to come.
    verification.hidden = replay.hidden = unknown || (Boolean(error) && !drawn.has(top));
  });

  return {
    move,
    stop() {
      stopped = true;
      stopPolling();
      // A picture may still be on its way into the page.
      const free = (/** @type {string} */ url) => setTimeout(() => URL.revokeObjectURL(url), 5000);
      for (const blob of blobs.values()) blob.then(free, () => {});
    },
  };
}

/**
 * Quick input shares one picture, which the last of it has.
 * @param {Step[]} steps @param {number} index @returns {[string, string] | undefined}
 */
function nextPicture(steps, index) {
  for (let later = index + 1; later < steps.length; later++) {
    const { before, after } = steps[later].screenshots;
    if (before) return [`Before step ${later + 1}`, before];
    if (after) return [`After step ${later + 1}`, after];
  }
}

/** @param {Session} session @param {HTMLElement} bundle */
function header(session, bundle) {
  const policies = session.policies.map(({ name, sha256 }) =>
    h(
      "span",
      { title: `SHA-256 ${sha256}` },
      " · ",
      untrusted(name),
      " ",
      h("code", {}, sha256.slice(0, 12)),
    ),
  );
  return [
    h(
      "div",
      { class: "row" },
      h("h2", {}, untrusted(session.agent_id)),
      h("div", { class: "row grow" }, stateBadge(session.outcome), flags(session)),
      bundle,
    ),
    h(
      "p",
      { class: "muted small" },
      time(session.started_at),
      " · ",
      h("code", {}, session.session_id),
      policies,
    ),
    session.waits_to !== undefined &&
      h("p", { class: "notice info" }, "It waits for a reviewer, to ", untrusted(session.waits_to), "."),
  ];
}

/** @param {Step} step @param {number} index @param {boolean} altered @param {(index: number) => void} choose */
function stepButton(step, index, altered, choose) {
  return h(
    "button",
    { "data-key": index, onclick: () => choose(index) },
    h("span", { class: "muted" }, index + 1),
    h("span", { class: "clip" }, untrusted(step.summary)),
    h(
      "span",
      { class: "row" },
      h("span", { class: "muted small" }, new Date(step.at).toLocaleTimeString()),
      step.result !== "allowed" && stateBadge(step.result),
      step.shadow.length > 0 && badge("Would be blocked", "warn"),
      step.review &&
        badge(`Review ${step.review.status}`, step.review.status === "approved" ? "info" : "plain"),
      step.person !== undefined && badge(step.person, "info"),
      altered && badge("Altered", "bad"),
    ),
  );
}

/** @param {HTMLElement} element @param {Verification} report */
function showVerification(element, { ok, pinned, keys, note, sessions: [{ status, records }], faults }) {
  const signer = pinned ? "this server's key" : `keys that are not all this server's (${keys.join(", ")})`;
  const whole = `${records} signed ${records === 1 ? "record is" : "records are"} unchanged, under ${signer}.`;
  const tone = !ok ? "bad" : status === "running" ? "info" : status === "whole" && pinned ? "ok" : "warn";
  element.className = `notice ${tone}`;
  if (ok && status === "whole") fill(element, h("b", {}, "Verified. "), whole);
  else if (ok) fill(element, h("b", {}, "Evidence "), note, ".");
  else {
    const places = faults.map(({ path, line, problem }) =>
      h("li", {}, untrusted(`${path}${line ? `, line ${line}` : ""}: ${problem}`)),
    );
    fill(element, h("b", {}, "Verification failed. Do not rely on what is shown here."), h("ul", {}, places));
  }
}

/** @param {Session} session */
function taskCard({ task, dispatcher_id }) {
  if (!task) return null;
  const rows = taskRows(task).map(([name, value]) =>
    h("tr", {}, h("th", {}, untrusted(name)), h("td", {}, untrusted(value))),
  );
  return h(
    "details",
    { class: "card", open: rows.length <= 8 },
    h("summary", {}, "Task", Boolean(dispatcher_id) && [" from ", untrusted(dispatcher_id)]),
    h("table", {}, h("tbody", {}, rows)),
  );
}
