// The rows of the queue, the history and the running sessions.

import { badge, h, time, untrusted } from "../shell/dom.js";
import { taskRows } from "../shell/task.js";
import { summary } from "./failure.js";
import { fieldName, sentence, standing } from "./words.js";

/** @import { Review, Session } from "./types.js" */

const AMOUNT = /amount|total|sum|price|balance/i;
const RECORD = /invoice|order|record|number|ref|payee|supplier|vendor|account|(^|[._])id$/i;

/** What tells a review from the next: its amount and its record first. @param {Review} review */
export function keyFacts({ action, page, failures, task }) {
  const all = [
    ...Object.entries(action.params.parameters ?? {}).map(([name, values]) => [name, values.join(", ")]),
    ...Object.entries(page.fields),
    ...failures.flatMap((failure) => Object.entries(failure.evidence?.fields ?? {})),
    ...(task ? taskRows(task) : []),
  ].filter(([, value]) => value && !/^\(\d+ bytes, not shown\)$/.test(value));
  const amount = all.find(([name]) => AMOUNT.test(name ?? ""));
  const records = all.filter(([name]) => RECORD.test(name ?? "") && !AMOUNT.test(name ?? ""));
  const ranked = [...(amount ? [amount] : []), ...records, ...all];
  const shown = ranked.filter(([, value], i) => ranked.findIndex((other) => other[1] === value) === i);
  const facts = shown
    .slice(0, 3)
    .map(([name, value]) =>
      h(
        "span",
        {},
        untrusted(fieldName(name?.replace(/^(form|json|query)\./, "") ?? "")),
        " ",
        h("b", {}, untrusted(value)),
      ),
    );
  if (page.row) facts.push(h("span", {}, untrusted(page.row)));
  if (!facts.length) facts.push(h("span", {}, untrusted(page.title || page.url)));
  return facts.flatMap((fact, i) => (i ? [" · ", fact] : [fact]));
}

/** @param {Review} review @param {string} href @param {boolean} current */
export function reviewRow(review, href, current) {
  return h(
    "a",
    { class: "card item", href, "aria-current": String(current) },
    h("b", { class: "clip" }, untrusted(sentence(review.action.description))),
    standing(review),
    h("span", { class: "key-facts small" }, keyFacts(review)),
    !review.help && h("span", { class: "why-line muted small" }, summary(review.failures[0])),
    h("span", { class: "clip muted small" }, untrusted(review.agent_id), " · ", time(review.requested_at)),
  );
}

/** @param {Session} session @param {(id: string, agent: string) => unknown} end */
export function sessionRow(session, end) {
  return h(
    "div",
    { class: "card row" },
    h(
      "div",
      { class: "grow" },
      h("b", {}, untrusted(session.agent_id)),
      h(
        "div",
        { class: "muted small" },
        "Since ",
        time(session.started_at),
        " · ",
        h("code", {}, session.session_id),
      ),
    ),
    h("a", { class: "button", href: `live#session=${session.session_id}` }, "Watch"),
    session.ended_by
      ? badge("Ending", "warn")
      : h(
          "button",
          {
            class: "danger",
            "data-key": session.session_id,
            onclick: () => end(session.session_id, session.agent_id),
          },
          "End",
        ),
  );
}
