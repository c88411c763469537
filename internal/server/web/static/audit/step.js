// One step: its verdicts, screenshots, values, review and requests.

import { badge, fill, h, time, untrusted } from "../shell/dom.js";
import { screenshot } from "../shell/shot.js";
import { stateBadge } from "./parts.js";

/** @import { Request, Review, Step, Verdict } from "./types.d.ts" */
/** @typedef {(name: string) => Promise<string>} Files */

/**
 * @param {Step} step
 * @param {{ index: number, count: number, next?: [string, string], altered?: string[] }} around
 *   next is the first screenshot of a later step, with its caption, and altered lists this one's faults
 * @param {Files} file
 * @param {(by: number) => void} move
 */
export function stepView(step, { index, count, next, altered }, file, move) {
  const { before, review, after } = step.screenshots;
  const later = !after && step.result !== "blocked" && next;
  const age = step.screenshot_age_ms;
  return [
    h(
      "div",
      { class: "row" },
      h("h2", {}, untrusted(step.summary)),
      h("div", { class: "grow" }, stateBadge(step.result)),
      h("span", { class: "muted small" }, `Step ${index + 1} of ${count}`),
      h(
        "button",
        { onclick: () => move(-1), "aria-disabled": String(index === 0), "aria-label": "Previous step" },
        "←",
      ),
      h(
        "button",
        { onclick: () => move(1), "aria-disabled": String(index === count - 1), "aria-label": "Next step" },
        "→",
      ),
    ),
    h("p", { class: "muted small" }, time(step.at), step.url !== "" && [" · ", untrusted(step.url)]),
    altered &&
      h(
        "p",
        { class: "notice bad" },
        h("b", {}, "This step's evidence was altered. "),
        untrusted(altered.join("; ")),
      ),
    step.person !== undefined && h("p", {}, h("b", {}, untrusted(step.person)), " had control."),
    step.typed !== undefined && h("p", {}, "Typed ", h("q", {}, h("b", {}, untrusted(step.typed)))),
    step.typed_hidden && h("p", { class: "muted" }, "What was typed is kept out of the record."),
    ...verdicts(step),
    step.unguarded &&
      h(
        "p",
        { class: "notice warn" },
        "The agent could change this page, so its pictures may mislead. Go by the requests.",
      ),
    h(
      "div",
      { class: "shots" },
      before && picture(age ? `${age} ms before` : "Before", file(before), step.outline),
      review && picture("As the reviewer saw it", file(review), step.outline),
      after && picture("After", file(after)),
      later && picture(later[0], file(later[1])),
    ),
    values(step),
    step.requests.length > 0 &&
      h("div", {}, h("h3", {}, "Requests caused"), requestTable(step.requests, step.more_requests)),
    step.sequences.length > 0 &&
      h(
        "details",
        { class: "small" },
        h("summary", {}, `Last command (records ${step.sequences[0]} to ${step.sequences.at(-1)})`),
        h("pre", {}, untrusted(`${step.method} ${JSON.stringify(step.params ?? {}, null, 2)}`)),
      ),
  ];
}

/** A notice has its own lead. @param {string} reason */
const cause = (reason) => untrusted(reason.replace(/^(Blocked action|Would be blocked) because /, ""));

/** @param {string} tone @param {string} lead @param {Verdict} verdict */
function notice(tone, lead, { reason, rule, policy_id }) {
  const source = rule && h("span", { class: "small" }, ` (${rule}${policy_id ? ` in ${policy_id}` : ""})`);
  return h("p", { class: `notice ${tone}` }, h("b", {}, lead), " ", cause(reason), source);
}

/** @param {Step} step */
function verdicts({ result, outcome_unknown, verdict, review, post_verdict, shadow }) {
  const unconfirmed = result === "failed" || result === "unknown";
  return [
    verdict?.decision === "block" && notice("bad", "Blocked:", verdict),
    verdict && result !== "blocked" && !review && notice("", "Allowed:", verdict),
    review && reviewView(review),
    post_verdict &&
      notice(
        post_verdict.decision === "block" ? "bad" : "ok",
        result === "blocked" ? "Its request was refused:" : "Afterwards:",
        post_verdict,
      ),
    unconfirmed &&
      h(
        "p",
        { class: "notice warn" },
        h("b", {}, "Sent, never confirmed."),
        outcome_unknown && [" ", untrusted(outcome_unknown)],
        " Check its effect on the site.",
      ),
    ...shadow.map((block) => notice("warn", "A shadow policy would have blocked this:", block)),
  ];
}

/** @param {Review} review */
function reviewView({ status, reviewer_id, comment, votes, failures }) {
  const cast = votes.length || !reviewer_id ? votes : [{ reviewer_id, decision: status, comment, at: "" }];
  return h(
    "div",
    { class: "notice info" },
    h("b", {}, `Review: ${status}.`),
    ...failures.map((failure) => [" ", untrusted(failure.reason), "."]),
    cast.map((vote) =>
      h(
        "p",
        {},
        h("b", {}, untrusted(vote.reviewer_id)),
        ` · ${vote.decision} · `,
        time(vote.at),
        Boolean(vote.comment) && [" · “", untrusted(vote.comment), "”"],
      ),
    ),
  );
}

/** @param {string} caption @param {Promise<string>} source @param {Step["outline"]} [outline] */
function picture(caption, source, outline) {
  const frame = h("a", { class: "frame", target: "_blank", title: "Open at full size" });
  source.then(
    (href) => {
      frame.href = href;
      fill(frame, screenshot(href, caption, outline));
    },
    () => fill(frame, h("p", { class: "empty" }, "The screenshot cannot be read.")),
  );
  return h("div", {}, h("h3", {}, caption), frame);
}

/** @param {Step} step */
function values(step) {
  const judged = [step.verdict, step.post_verdict, ...step.shadow, ...(step.review?.failures ?? [])];
  // Maps, since a page may call a field "constructor".
  const compared = new Map(judged.flatMap((verdict) => Object.entries(verdict?.evidence?.fields ?? {})));
  const remembered = [step, ...step.requests].flatMap((judged) => Object.entries(judged.remembered ?? {}));
  const sources = new Map(remembered.map(([name, kept]) => [`remembered.${name}`, kept]));
  const sent = step.requests.flatMap((request) => Object.entries(request.fields ?? {}));
  const before = new Map([...compared, ...Object.entries(step.fields), ...sent]);
  for (const [name, kept] of sources) before.set(name, kept.value);
  const after = new Map(Object.entries(step.fields_after ?? {}));
  const names = [...new Set([...before.keys(), ...after.keys()])];
  if (!names.length) return null;

  /** @param {unknown} value @param {boolean} marked */
  const cell = (value, marked) =>
    value == null || value === ""
      ? h("span", { class: "muted" }, "none")
      : h(marked ? "mark" : "span", {}, untrusted(value));
  const rows = names.map((name) => {
    const source = sources.get(name);
    return h(
      "tr",
      {},
      h("th", {}, untrusted(name)),
      h(
        "td",
        {},
        cell(before.get(name), compared.has(name)),
        source && h("div", { class: "muted small" }, untrusted(source.url), " · ", time(source.captured_at)),
        source?.body_sha256 !== undefined &&
          h("div", { class: "muted small mono" }, "SHA-256 of the answer: ", untrusted(source.body_sha256)),
      ),
      after.size > 0 &&
        h("td", {}, after.has(name) && cell(after.get(name), after.get(name) !== before.get(name))),
    );
  });
  const head = h(
    "tr",
    {},
    h("th", {}, "Field"),
    h("th", {}, "Value"),
    after.size > 0 && h("th", {}, "Afterwards"),
  );
  return h(
    "div",
    {},
    h("h3", {}, "Values checked"),
    h("table", {}, h("thead", {}, head), h("tbody", {}, rows)),
  );
}

/** @param {Request} request */
function requestBadge({ decision, rule, outcome, status, rejected, post_verdict }) {
  if (decision === "block") return badge(rule ?? "Blocked", "bad");
  if (outcome === "no_answer") return badge("Sent, no answer", "warn");
  if (outcome === "unknown") return badge("Outcome unknown", "warn");
  if (rejected) return badge(`Turned down, ${status}`, "warn");
  if (post_verdict?.decision === "block") return badge(`Failed its check, ${status}`, "bad");
  if (post_verdict) return badge(`Confirmed, ${status}`, "ok");
  return badge(status ? `Answered ${status}` : "Sent");
}

/** @param {Request[]} requests @param {number} [more] */
export function requestTable(requests, more) {
  const rows = requests.map((request) =>
    h(
      "tr",
      {},
      h("td", {}, h("b", {}, untrusted(request.operations?.join(", ") ?? ""))),
      h("td", { class: "mono" }, untrusted(`${request.method} ${request.url}`)),
      h(
        "td",
        { class: "muted" },
        request.confirmed_by
          ? `confirmed by ${request.confirmed_by}`
          : request.initiated_by.replaceAll("_", " "),
      ),
      h("td", {}, requestBadge(request)),
    ),
  );
  const rest = Boolean(more) && h("tr", {}, h("td", { class: "muted" }, `and ${more} more in network.jsonl`));
  return h("table", {}, h("tbody", {}, rows, rest));
}
