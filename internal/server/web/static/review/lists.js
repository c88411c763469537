// The rows of the queue, the history and the running sessions.

import { badge, h, time, untrusted } from "../shell/dom.js";
import { summary } from "./failure.js";
import { sentence, standing } from "./words.js";

/** @import { Review, Session } from "./types.js" */

/** @param {Review} review @param {string} href @param {boolean} current */
export function reviewRow(review, href, current) {
  return h(
    "a",
    { class: "card item", href, "aria-current": String(current) },
    h("b", { class: "clip" }, untrusted(sentence(review.action.description))),
    standing(review),
    h("span", { class: "why-line small" }, summary(review.failures[0])),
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
    session.ended_by
      ? badge("Ending", "warn")
      : h("button", { class: "danger", onclick: () => end(session.session_id, session.agent_id) }, "End"),
  );
}
