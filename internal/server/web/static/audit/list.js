// The list of sessions, with its filters.

import { poll } from "../shell/api.js";
import { badge, fill, h, refill, time, untrusted } from "../shell/dom.js";
import { downloadButton, errorNotice, flags, stateBadge } from "./parts.js";

/** @import { Notice, Summary } from "./types.d.ts" */

const PAGE = 50;
const OUTCOMES = {
  "": "Any",
  completed: "Completed",
  blocked: "Blocked",
  stopped: "Stopped by a reviewer or a revoked key",
  cut_off: "Cut off by a limit or a fault",
  unconfirmed: "Sent, never confirmed",
  shadow: "Would be blocked (shadow)",
  reviewed: "Reviewed",
  running: "Running",
  interrupted: "Interrupted",
  removed: "Removed by retention",
  missing: "Evidence missing",
};

/** Where the reader left each list, by its address. @type {Map<string, { scrollY: number, key?: string | null }>} */
const left = new Map();

/**
 * @param {HTMLElement} main
 * @param {import("../shell/api.js").Api} api
 * @param {URLSearchParams} state
 */
export function showList(main, api, state) {
  const agents = h("datalist", { id: "agents" });
  const rules = h("datalist", { id: "rules" });
  const options = Object.entries(OUTCOMES).map(([value, label]) => h("option", { value }, label));
  const inputs = {
    search: h("input", { type: "search", placeholder: "Invoice, amount, URL or label" }),
    agent: h("input", { list: "agents", placeholder: "Any" }),
    outcome: h("select", {}, options),
    rule: h("input", { list: "rules", placeholder: "Any" }),
    since: h("input", { type: "date" }),
    until: h("input", { type: "date" }),
  };
  for (const [name, input] of Object.entries(inputs)) input.value = state.get(name) ?? "";
  let offset = Number(state.get("offset")) || 0;
  /** Later pages count from this time, so that new sessions do not shift them. */
  const top = state.get("top") ?? "";
  /** @type {Summary[]} */
  let listed = [];
  const address = (to = offset, from = top) =>
    `${filters()}${to > 0 ? `&${new URLSearchParams({ offset: String(to), top: from })}` : ""}`;
  /** @param {number} to */
  const turn = (to) => {
    // A Date holds no microseconds.
    const from = offset ? top : new Date(Date.parse(listed[0].started_at) + 1).toISOString();
    left.set(address(to, from), { scrollY: 0, key: document.activeElement?.getAttribute("data-key") });
    location.hash = address(to, from);
  };

  const filters = () =>
    new URLSearchParams(
      Object.entries(inputs)
        .map(([name, input]) => [name, input.value.trim()])
        .filter(([, value]) => value),
    );
  // The days are the reader's, as are the times in the list.
  const query = () => {
    const all = filters();
    for (const [days, name] of ["since", "until"].entries()) {
      const day = new Date(`${all.get(name)}T00:00`);
      day.setDate(day.getDate() + days);
      if (day.getTime()) all.set(name, day.toISOString());
    }
    return all;
  };

  const results = h(
    "div",
    { class: "card scroll sessions" },
    h("p", { class: "empty" }, "Reading the evidence…"),
  );
  const older = h(
    "button",
    { "data-key": "older", onclick: () => turn(offset + PAGE), hidden: true },
    "Older",
  );
  const newer = h(
    "button",
    { "data-key": "newer", onclick: () => turn(offset - PAGE), hidden: true },
    "Newer",
  );
  const problem = errorNotice();
  const notices = h("div", { class: "stack", hidden: true });
  let shown = "";
  let asked = 0;
  let stopped = false;

  /** The status of each session's evidence, once it has been verified. @type {Map<string, string>} */
  const checked = new Map();
  const draw = () => {
    const none = address() ? "No session matches." : "No session has run yet.";
    refill(results, listed.length ? table(listed, address(), checked) : h("p", { class: "empty" }, none));
  };
  let verifying = false;
  // One at a time and after the list is shown, since each reads all of a session's files.
  const verify = async () => {
    const due = listed.find(({ session_id, outcome }) => outcome !== "running" && !checked.has(session_id));
    if (!due || verifying || stopped) return;
    verifying = true;
    const report = await api.get(`audit/sessions/${due.session_id}/verification`).catch(() => null);
    checked.set(due.session_id, report?.evidence ?? "unchecked");
    const cell = results.querySelector(`[data-evidence="${CSS.escape(due.session_id)}"]`);
    if (cell) fill(cell, evidenceBadge(checked.get(due.session_id)));
    verifying = false;
    verify();
  };

  const refresh = async () => {
    const mine = ++asked;
    const place = address();
    const asking = query();
    if (offset && top) asking.set("until", top);
    /** @type {{ sessions: Summary[], more: boolean, notices: Notice[] }} */
    const page = await api.get(`audit/sessions?${asking}&limit=${PAGE}&offset=${offset}`);
    // What could not be verified is tried again.
    for (const [id, status] of checked) if (status === "unchecked" && !verifying) checked.delete(id);
    verify();
    // Drawing the same again would drop the reader's selection.
    if (mine !== asked || shown === place + JSON.stringify(page)) return;
    const was = !shown && left.get(place);
    shown = place + JSON.stringify(page);
    history.replaceState(null, "", `#${place}`);
    notices.hidden = !page.notices.length;
    fill(notices, page.notices.map(notice));
    listed = page.sessions;
    draw();
    verify();
    [older.hidden, newer.hidden] = [!page.more, offset === 0];
    if (was) {
      /** @type {HTMLElement | null} */
      const control = main.querySelector(`[data-key="${CSS.escape(was.key ?? "")}"]:not([hidden])`);
      control?.focus({ preventScroll: true });
      scrollTo(0, was.scrollY);
    }
    suggest(
      agents,
      page.sessions.map((session) => session.agent_id),
    );
    suggest(
      rules,
      page.sessions.flatMap((session) => session.rules),
    );
  };

  let typing = 0;
  const filter = () => {
    // Neither the rows of the last filter nor a late answer to it may pass for this one's.
    [offset, listed, shown, older.hidden, newer.hidden] = [0, [], "searching", true, true];
    asked++;
    fill(results, h("p", { class: "empty" }, "Searching…"));
    clearTimeout(typing);
    typing = setTimeout(() => refresh().then(() => problem.report(null), problem.report), 200);
  };

  fill(
    main,
    h(
      "div",
      { class: "stack" },
      notices,
      h(
        "search",
        { class: "card filters", oninput: filter },
        h("label", { class: "wide" }, "Search", inputs.search),
        h("label", {}, "Agent", inputs.agent),
        h("label", {}, "Outcome", inputs.outcome),
        h("label", {}, "Rule", inputs.rule),
        h("label", {}, "From", inputs.since),
        h("label", {}, "To", inputs.until),
        agents,
        rules,
      ),
      problem.element,
      results,
      h(
        "div",
        { class: "row" },
        h("div", { class: "row grow" }, newer, older),
        downloadButton(api, "Sessions as CSV", () => `audit/sessions.csv?${query()}`, "sessions.csv"),
        downloadButton(api, "Steps as CSV", () => `audit/steps.csv?${query()}`, "steps.csv"),
      ),
    ),
  );
  const stopPolling = poll(3000, refresh, problem.report);
  return {
    stop() {
      left.set(address(), { scrollY, key: document.activeElement?.getAttribute("data-key") });
      stopped = true;
      asked++;
      clearTimeout(typing);
      stopPolling();
    },
  };
}

/** @param {Notice} about */
function notice({ kind, text }) {
  const tone = { loss: "bad", acknowledged: "plain", unavailable: "warn", summarizing: "info" }[kind];
  return h("p", { class: `notice ${tone}`, role: kind === "loss" ? "alert" : "status" }, untrusted(text));
}

/** @param {HTMLDataListElement} list @param {string[]} values */
function suggest(list, values) {
  const known = [...list.options].map((option) => option.value);
  for (const value of new Set(values)) if (!known.includes(value)) list.append(h("option", { value }));
}

/** @param {string} [status] */
function evidenceBadge(status) {
  if (!status) return null;
  if (status === "whole") return h("span", { class: "muted" }, "Verified");
  return badge(
    status[0].toUpperCase() + status.slice(1),
    ["altered", "missing"].includes(status) ? "bad" : "warn",
  );
}

/** @param {Summary[]} sessions @param {string} place @param {Map<string, string>} checked */
function table(sessions, place, checked) {
  const head = ["Started", "Agent", "Outcome", "Evidence", "Steps", "Rules and matches", "Session"];
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...head.map((name) => h("th", {}, name)))),
    h("tbody", {}, ...sessions.map((session) => row(session, place, checked.get(session.session_id)))),
  );
}

/** @param {Summary} session @param {string} place @param {string} [evidence] */
function row(session, place, evidence) {
  const hit = session.match_step ? `&step=${session.match_step}` : "";
  const href = `#${new URLSearchParams({ session: session.session_id, from: place })}${hit}`;
  return h(
    "tr",
    {},
    h("td", {}, h("a", { href, "data-key": session.session_id }, time(session.started_at))),
    h("td", {}, untrusted(session.agent_id)),
    h("td", {}, h("div", { class: "row" }, stateBadge(session.outcome), flags(session))),
    h("td", { "data-evidence": session.session_id }, evidenceBadge(evidence)),
    h("td", {}, session.elsewhere ? "" : session.step_count),
    h(
      "td",
      {},
      h(
        "div",
        { class: "row" },
        session.rules.map((rule) => h("code", {}, rule)),
        session.matches?.map((match) => h("mark", {}, untrusted(match))),
      ),
    ),
    h("td", { class: "mono muted", title: session.session_id }, session.session_id.slice(0, 8)),
  );
}
