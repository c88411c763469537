// The list of sessions, with its filters.

import { poll } from "../shell/api.js";
import { fill, h, time, untrusted } from "../shell/dom.js";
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
    search: h("input", { type: "search", placeholder: "An invoice number or a session id" }),
    agent: h("input", { list: "agents", placeholder: "Any" }),
    outcome: h("select", {}, options),
    rule: h("input", { list: "rules", placeholder: "Any" }),
    since: h("input", { type: "date" }),
    until: h("input", { type: "date" }),
  };
  for (const [name, input] of Object.entries(inputs)) input.value = state.get(name) ?? "";
  let offset = Number(state.get("offset")) || 0;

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
  const older = h("button", { onclick: () => turn(offset + PAGE), hidden: true }, "Older");
  const newer = h("button", { onclick: () => turn(offset - PAGE), hidden: true }, "Newer");
  const problem = errorNotice();
  const notices = h("div", { class: "stack", hidden: true });
  let shown = "";
  let asked = 0;

  const refresh = async () => {
    const mine = ++asked;
    const place = `${filters()}${offset ? `&offset=${offset}` : ""}`;
    /** @type {{ sessions: Summary[], more: boolean, notices: Notice[] }} */
    const page = await api.get(`audit/sessions?${query()}&limit=${PAGE}&offset=${offset}`);
    // Drawing the same again would drop the reader's selection.
    if (mine !== asked || shown === place + JSON.stringify(page)) return;
    shown = place + JSON.stringify(page);
    history.replaceState(null, "", `#${place}`);
    notices.hidden = !page.notices.length;
    fill(notices, page.notices.map(notice));
    const none = place ? "No session matches." : "No session has run yet.";
    fill(results, page.sessions.length ? table(page.sessions, place) : h("p", { class: "empty" }, none));
    [older.hidden, newer.hidden] = [!page.more, offset === 0];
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
  /** @param {number} to */
  const turn = (to, delay = 0) => {
    offset = Math.max(to, 0);
    clearTimeout(typing);
    typing = setTimeout(() => refresh().then(() => problem.report(null), problem.report), delay);
  };

  fill(
    main,
    h(
      "div",
      { class: "stack" },
      notices,
      h(
        "search",
        { class: "card filters", oninput: () => turn(0, 200) },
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

/** @param {Summary[]} sessions @param {string} place */
function table(sessions, place) {
  const head = ["Started", "Agent", "Outcome", "Steps", "Rules and matches", "Session"];
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, ...head.map((name) => h("th", {}, name)))),
    h("tbody", {}, ...sessions.map((session) => row(session, place))),
  );
}

/** @param {Summary} session @param {string} place */
function row(session, place) {
  const href = `#${new URLSearchParams({ session: session.session_id, from: place })}`;
  return h(
    "tr",
    {},
    h("td", {}, h("a", { href }, time(session.started_at))),
    h("td", {}, untrusted(session.agent_id)),
    h("td", {}, h("div", { class: "row" }, stateBadge(session.outcome), flags(session))),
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
