// One failed rule: the values side by side, and where each came from.

import { h, untrusted } from "../shell/dom.js";
import { because, fieldName, sentence, span } from "./words.js";

/** @import { Failure, Operand, Remembered, Review } from "./types.js" */

/** @type {Record<string, string>} */
const DEMANDS = {
  "==": "must equal",
  "!=": "must differ from",
  "<": "must be under",
  "<=": "must be at most",
  ">": "must be over",
  ">=": "must be at least",
};

/** A failure in one line. @param {Failure} failure */
export function summary({ comparison, reason }) {
  if (!comparison) return [untrusted(sentence(because(reason)))];
  const { left, op, right } = comparison;
  return [
    fieldName(left.name ?? ""),
    " ",
    h("b", {}, plain(left)),
    ` ${DEMANDS[op] ?? op} `,
    h("b", {}, plain(right)),
  ];
}

/** @param {Failure} failure @param {Review} review */
export function failureView(failure, review) {
  const { comparison } = failure;
  return h(
    "div",
    { class: "stack failure" },
    comparison &&
      h(
        "div",
        { class: "comparison" },
        side(
          comparison.left,
          marked(comparison.left, comparison.op === "==" ? comparison.right : null),
          review,
        ),
        h("div", { class: "demand" }, DEMANDS[comparison.op] ?? comparison.op),
        side(
          comparison.right,
          comparison.op === "==" ? marked(comparison.right, comparison.left) : plain(comparison.right),
          review,
        ),
      ),
    !comparison && h("p", { class: "reason" }, summary(failure)),
    h(
      "details",
      { class: "muted small" },
      h("summary", {}, "Rule ", h("code", {}, failure.rule), " of ", h("code", {}, failure.policy_id)),
      untrusted(because(failure.reason)),
    ),
  );
}

/** @param {Operand} operand @param {Node | Node[]} value @param {Review} review */
function side({ name }, value, review) {
  return h(
    "div",
    { class: "side" },
    h("div", { class: "muted small" }, name ? fieldName(name) : "Set by the policy"),
    h("div", { class: "value" }, value),
    name && h("div", { class: "muted small" }, source(name, review)),
  );
}

/** @param {Operand} operand */
function plain({ name, value }) {
  if (value === null) return h("mark", {}, "missing");
  // A policy writes its numbers without separators.
  return untrusted(
    name ? value : value.replace(/^-?\d+(?=(\.\d+)?$)/, (whole) => BigInt(whole).toLocaleString("en-US")),
  );
}

/**
 * Marks what lies between the start and the end that a value shares with another, or all of it.
 * @param {Operand} operand
 * @param {Operand | null} other
 */
function marked(operand, other) {
  if (operand.value === null) return plain(operand);
  const [own, theirs] = [[...operand.value], [...(other?.value ?? "")]];
  const shorter = Math.min(own.length, theirs.length);
  let start = 0;
  while (start < shorter && own[start] === theirs[start]) start++;
  let end = 0;
  while (start + end < shorter && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const part = (/** @type {number} */ from, /** @type {number} */ to) =>
    untrusted(own.slice(from, to).join(""));
  const stop = own.length - end;
  return [
    part(0, start),
    ...(start < stop ? [h("mark", {}, part(start, stop))] : []),
    part(stop, own.length),
  ];
}

/** @param {string} name @param {Review} review */
function source(name, review) {
  if (name.startsWith("request.")) return "In the request";
  if (name.startsWith("total in ")) return "With this request";
  if (!name.startsWith("remembered.")) return "On this page";
  const kept = review.remembered[name.slice("remembered.".length)];
  return kept ? provenance(kept, review) : "Not seen in this session";
}

/** @param {Remembered} kept @param {Review} review */
export function provenance(kept, review) {
  const age = span(Date.parse(review.requested_at) - Date.parse(kept.captured_at));
  return h("span", { title: kept.captured_at }, `Seen ${age} earlier at `, address(kept.url));
}

/** An address with its host set off. It is no link, since a governed page chose it. @param {string} url */
export function address(url) {
  const parsed = URL.canParse(url) ? new URL(url) : null;
  if (!parsed?.host) return untrusted(url);
  return h(
    "span",
    {},
    h("b", {}, untrusted(parsed.host)),
    untrusted(parsed.pathname + parsed.search + parsed.hash),
  );
}
