// One review: what waits and why, and the decision on it.

import { badge, fill, h, time, untrusted } from "../shell/dom.js";
import { screenshot } from "../shell/shot.js";
import { taskRows } from "../shell/task.js";
import { address, failureView, provenance } from "./failure.js";
import { because, fieldName, sentence, standing } from "./words.js";

/** @import { Api } from "../shell/api.js" */
/** @import { Child } from "../shell/dom.js" */
/** @import { Review, Vote } from "./types.js" */

/**
 * @typedef {object} Desk
 * @property {Api} api
 * @property {string} reviewer
 * @property {(decision: Vote["decision"]) => unknown} decide
 * @property {(id: string, agent: string) => unknown} endSession
 */

/**
 * The view is built once, so that a refresh disturbs neither a comment nor a selection.
 * @param {Review} review
 * @param {Desk} desk
 */
export function detailView(review, desk) {
  const { page } = review;
  const status = h("div", { class: "row" });
  const outcome = h("div", { class: "stack outcome", tabindex: -1 });
  const picture = h(
    "div",
    { class: "muted" },
    review.has_screenshot ? "Loading…" : "The page gave no screenshot.",
  );
  // A half-written comment outlasts a look at another review, and a reload.
  const draft = `statelock.comment.${review.review_id}.${desk.reviewer}`;
  /** @type {HTMLInputElement} */
  const comment = h("input", {
    "aria-label": "Comment",
    placeholder: "Comment (optional)",
    maxlength: 2000,
    value: sessionStorage.getItem(draft),
    oninput: () => sessionStorage.setItem(draft, comment.value),
  });
  const button = (/** @type {Vote["decision"]} */ decision, /** @type {string} */ kind) =>
    h(
      "button",
      { class: kind, onclick: () => desk.decide(decision) },
      sentence(decision),
      h("kbd", { "aria-hidden": "true" }, decision[0]),
    );
  const [approve, deny] = [button("approve", "primary"), button("deny", "danger")];
  const sending = h("p", { class: "grow", tabindex: -1, hidden: true }, "Sending…");
  const title = h("h2", { tabindex: -1 }, untrusted(sentence(review.action.description)));
  const watch = (/** @type {string} */ kind) =>
    h("a", { class: `button ${kind}`, href: `live#session=${review.session_id}` }, "Open the live view");
  const controls = h(
    "div",
    { class: "card decision" },
    comment,
    sending,
    deny,
    review.help ? watch("primary") : approve,
  );
  const end = h(
    "button",
    { onclick: () => desk.endSession(review.session_id, review.agent_id) },
    "End the session",
  );

  const element = h(
    "article",
    { class: "stack detail" },
    h(
      "header",
      { class: "heading" },
      h(
        "p",
        { class: "muted" },
        review.person && [h("b", {}, untrusted(review.person.reviewer_id)), ", in control of "],
        h("b", {}, untrusted(review.agent_id)),
        review.person ? ", asks to" : " asks to",
      ),
      status,
      title,
      h("p", { class: "muted small" }, page.title && [untrusted(page.title), " · "], address(page.url)),
    ),
    outcome,
    h(
      "div",
      { class: "columns" },
      !review.help &&
        section(
          "why",
          "Why it needs a decision",
          review.failures.map((failure) => failureView(failure, review)),
        ),
      section(
        "picture",
        "The page at that moment",
        page.edited_by_agent &&
          h(
            "p",
            { class: "notice warn" },
            "The agent's code may have changed this page, so the picture may mislead.",
          ),
        picture,
      ),
      h(
        "div",
        { class: "stack rest" },
        values(review),
        section(
          "",
          "Session",
          facts([
            ["Asked", time(review.requested_at)],
            ["Session", h("code", {}, review.session_id)],
            ["Review", h("code", {}, review.review_id)],
          ]),
          h("div", { class: "row" }, !review.help && watch(""), end),
        ),
      ),
    ),
    controls,
  );

  let source = "";
  if (review.has_screenshot) {
    desk.api.blobUrl(`reviews/${review.review_id}/screenshot`).then(
      (url) => {
        source = url;
        const shot = () => screenshot(url, "The page, with the target outlined", page.outline, page.viewport);
        const enlarge = () => {
          /** @type {HTMLDialogElement} */
          const dialog = h(
            "dialog",
            { class: "enlarged", onclick: () => dialog.close(), onclose: () => dialog.remove() },
            shot(),
          );
          element.append(dialog);
          dialog.showModal();
          dialog.querySelector("img")?.addEventListener("load", () => {
            dialog.querySelector(".outline")?.scrollIntoView({ block: "center", inline: "center" });
          });
        };
        fill(picture, h("button", { class: "zoom", title: "Enlarge", onclick: enlarge }, shot()));
      },
      (error) => fill(picture, `The screenshot could not be loaded. ${error.message}`),
    );
  }

  let shown = "";
  let mayApprove = false;
  const enable = () => {
    deny.disabled = comment.hidden = !sending.hidden;
    approve.disabled = deny.disabled || !mayApprove;
  };
  return {
    element,
    comment,
    review,
    focus: () => title.focus({ preventScroll: true }),
    /** @param {boolean} now whether a decision is on its way */
    setSending(now) {
      sending.hidden = !now;
      sending.focus({ preventScroll: true });
      enable();
    },
    decided() {
      comment.value = "";
      sessionStorage.removeItem(draft);
      scrollTo(0, 0);
    },
    /** @param {Review} latest */
    update(latest) {
      const state = JSON.stringify([latest.status, latest.votes, latest.result]);
      if (state === shown) return;
      [shown, this.review] = [state, latest];
      const approvals = latest.votes.filter((vote) => vote.decision === "approve");
      const pending = latest.status === "pending";
      const needed = latest.approvals_needed;
      const groups = new Set(latest.needs?.map((need) => need.approvers.join(" or ")).filter(Boolean));
      fill(
        status,
        [...groups].map((names) => badge(`By ${names}`, "warn")),
        needed > 1 && badge(`${approvals.length} of ${needed} approvals`),
        standing(latest),
      );
      fill(
        outcome,
        ending(latest),
        latest.votes.map((vote) => voteView(vote, latest)),
      );
      if (!pending && controls.contains(document.activeElement)) outcome.focus({ preventScroll: true });
      controls.hidden = end.hidden = !pending;
      mayApprove = !review.help && !approvals.some((vote) => vote.reviewer_id === desk.reviewer);
      enable();
    },
    /** @param {Vote["decision"]} decision */
    mayDecide(decision) {
      return !controls.hidden && !(decision === "deny" ? deny : approve).disabled;
    },
    close: () => URL.revokeObjectURL(source),
  };
}

/** @param {Review} review */
function ending({ status, result, votes, cancellation, help }) {
  const notice = (/** @type {string} */ tone, /** @type {Child} */ text) =>
    h("p", { class: `notice ${tone}`, role: "status" }, text);
  if (status === "pending") return null;
  if (help && status !== "approved") return notice("plain", "The agent got no help.");
  if (help && !result) return notice("info", "A person has control.");
  if (help && result?.released) return notice("ok", ["Handed back to the agent. ", untrusted(result.reason)]);
  if (help) return notice("warn", untrusted(result?.reason));
  if (status === "denied") return notice("bad", "Denied. The action did not happen.");
  if (status === "expired") return notice("plain", "Nobody decided in time. The action did not happen.");
  if (cancellation) return notice("plain", [untrusted(cancellation), ". The action did not happen."]);
  if (status === "cancelled" && result && votes.some((vote) => vote.decision === "approve"))
    return notice("warn", ["Cancelled. ", untrusted(result.reason)]);
  if (status === "cancelled")
    return notice("plain", "Its page, its session or its server went away. The action did not happen.");
  if (!result) return notice("info", "Approved. Statelock has not yet reported what came of it.");
  if (result.request_blocked)
    return notice("warn", [
      "Approved, but its request was then blocked: ",
      untrusted(because(result.request_blocked)),
    ]);
  if (result.failed)
    return notice("warn", ["Approved and sent, but it then failed: ", untrusted(because(result.failed))]);
  if (result.released) return notice("ok", "Approved, checked again, and let through.");
  return notice("warn", [
    "Blocked in spite of the approval: ",
    untrusted(because(result.reason.replace(/^Checked again .*?: /, ""))),
  ]);
}

/** @param {Vote} vote @param {Review} review */
function voteView(vote, { help }) {
  return h(
    "p",
    { class: "vote" },
    h("b", {}, untrusted(vote.reviewer_id)),
    vote.decision === "deny" ? " denied" : help ? " took control" : " approved",
    vote.comment && [": ", h("q", {}, untrusted(vote.comment))],
    h("span", { class: "muted small" }, " · ", time(vote.at)),
  );
}

/** @param {Review} review */
function values(review) {
  const { params } = review.action;
  const { operations, parameters = {}, all_parameters = true, statelock_uploads: files = [] } = params;
  const sent = Object.entries(parameters);
  const fields = Object.entries(review.page.fields);
  const remembered = Object.entries(review.remembered);
  return [
    files.length > 0 &&
      section("", "Files", facts(files.map(({ name, size }) => [name, `${size.toLocaleString()} bytes`]))),
    review.task &&
      section(
        "",
        "The session's task",
        facts(taskRows(review.task).map(([name, value]) => [name, untrusted(value)])),
      ),
    review.page.row && section("", "The target's row", h("p", {}, untrusted(review.page.row))),
    operations && section("", "Operation", h("p", {}, untrusted(operations.join(", ")))),
    (sent.length > 0 || !all_parameters) &&
      section(
        "",
        "What the request sends",
        facts(sent.map(([name, list]) => [name, list.map((value) => h("div", {}, untrusted(value)))])),
        !all_parameters && h("p", { class: "notice warn" }, "The request holds more than can be shown here."),
      ),
    fields.length > 0 &&
      section("", "On the page", facts(fields.map(([name, value]) => [fieldName(name), untrusted(value)]))),
    remembered.length > 0 &&
      section(
        "",
        "Remembered from other pages",
        facts(
          remembered.map(([name, kept]) => [
            fieldName(name),
            [untrusted(kept.value), h("div", { class: "muted small" }, provenance(kept, review))],
          ]),
        ),
      ),
  ];
}

/** @param {[string, Child][]} rows */
function facts(rows) {
  return h(
    "dl",
    { class: "facts" },
    rows.map(([name, value]) => [h("dt", {}, untrusted(name)), h("dd", {}, value)]),
  );
}

/** @param {string} kind @param {string} title @param {...Child} children */
function section(kind, title, ...children) {
  return h("section", { class: `card stack ${kind}` }, h("h3", {}, title), ...children);
}
