// What the person in control has to answer: a page's dialog, or a request that is theirs to confirm.

import { confirm } from "../shell/confirm.js";
import { h, untrusted } from "../shell/dom.js";

/** @import { Question, Send, State, Tab } from "./types.js" */

/**
 * Returns a function that shows what a state has to ask, and withdraws what it no longer has.
 * @param {Send} send
 */
export function questions(send) {
  let shown = "";
  let withdrawal = new AbortController();
  return (/** @type {State | null} */ state) => {
    const tab = state?.yours && state.tabs.find(({ dialog }) => dialog);
    const question = state?.question;
    const now = JSON.stringify(tab || question || "");
    if (now === shown) return;
    shown = now;
    withdrawal.abort();
    withdrawal = new AbortController();
    const { signal } = withdrawal;
    const answer = tab ? answerDialog(tab, signal) : question && answerRequest(question, signal);
    answer?.then((order) => signal.aborted || send(order));
  };
}

/** @param {Tab} tab @param {AbortSignal} signal */
async function answerDialog({ id, dialog }, signal) {
  const comment = dialog?.type === "prompt" ? h("input", { value: dialog.default }) : undefined;
  const yes = await confirm({
    title: "The page says",
    text: h("p", {}, untrusted(dialog?.type === "beforeunload" ? "Leave this page?" : dialog?.message)),
    button: "OK",
    kind: "primary",
    comment,
    label: "Your answer",
    signal,
  });
  return { type: "dialog", tab: id, yes, text: comment?.value };
}

/** @param {Question} question @param {AbortSignal} signal */
async function answerRequest({ id, request }, signal) {
  const values = Object.entries(request.parameters).map(([name, list]) => [
    h("dt", {}, untrusted(name)),
    h("dd", {}, untrusted(list.join(", "))),
  ]);
  const yes = await confirm({
    title: `Send ${request.operations?.join(", ")}?`,
    text: [
      h("p", {}, "Only a person may send this. Cancel if you did not mean to."),
      h("code", {}, untrusted(`${request.method} ${request.url}`)),
      h("dl", { class: "facts" }, values),
      !request.all_parameters && h("p", { class: "notice warn" }, "It holds more than can be shown here."),
    ],
    button: "Send",
    kind: "primary",
    signal,
  });
  return { type: "confirm", question: id, yes };
}
