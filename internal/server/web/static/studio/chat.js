// A conversation with a model. Nothing is sent that the person has not seen.

import { fill, h, untrusted } from "../shell/dom.js";
import { confirmed, guarded, mayLose, panel } from "./parts.js";

const ASK_FOR_DRAFT = "Write the policy file, and say which rule stops each run that must be blocked.";

/**
 * @param {import("./work.js").Work} work
 * @param {import("../shell/api.js").Api} api
 * @param {{ name: string, endpoint: string } | null} model
 */
export function chatPanel(work, api, model) {
  if (!model) {
    const setting = h("code", {}, "STATELOCK_POLICY_STUDIO_MODEL");
    return panel(
      "Model",
      [],
      h(
        "p",
        { class: "muted" },
        "Studio needs no model. To discuss checks that it cannot read by itself, start it with ",
        setting,
        " set.",
      ),
    );
  }
  const log = h("div", { class: "stack", role: "log" });
  const message = h("textarea", {
    "aria-label": "Message",
    rows: 2,
    maxlength: 4000,
    placeholder: "Ask about the checks",
  });
  const waiting = h("p", { class: "muted", hidden: true }, "Waiting for the model…");

  /** @param {string} text @returns {Promise<boolean>} whether it was answered */
  async function send(text) {
    // The reply belongs to this conversation, even if another has been begun or opened by then.
    const exchanges = work.conversation;
    const basis = work.basis();
    const conversation = exchanges.map(({ message, reply }) => ({ message, reply }));
    const brief = work.brief();
    const question = { brief, draft: work.draft, conversation, message: text };
    // The rest of the request is masked already, or is Studio's or the model's own.
    const unmasked = [
      text,
      work.draft,
      brief.agent_id,
      brief.scope,
      ...brief.runs.map((run) => run.reason),
      ...brief.checks.map((check) => check.text),
      ...conversation.map((exchange) => exchange.message),
    ];
    const { endpoint, body, digest } = await api.post("studio/api/preview", question);
    if (
      !waiting.hidden ||
      !(await confirmed("Send this to the model?", "Send", ...preview(endpoint, body, unmasked)))
    )
      return false;
    waiting.hidden = false;
    try {
      const answer = await api.post("studio/api/ask", { ...question, approved: digest });
      exchanges.push({ message: text, ...answer, basis });
    } finally {
      waiting.hidden = true;
    }
    draw();
    return true;
  }

  /** @param {string} endpoint @param {string} body @param {string[]} unmasked */
  function preview(endpoint, body, unmasked) {
    /** @type {{ role: string, content: string }[]} */
    const messages = JSON.parse(body).messages;
    const { typed } = work;
    const repeats = unmasked.some((text) => typed.isRepeatedIn(text));
    const part = (/** @type {string} */ title, /** @type {string} */ text, /** @type {boolean} */ open) =>
      h("details", { open }, h("summary", {}, title), h("pre", {}, text));
    return [
      h("p", {}, "It goes to ", h("code", {}, endpoint), "."),
      repeats &&
        h(
          "p",
          { class: "notice warn" },
          "Your own words or the draft repeat something that was typed in a recording.",
        ),
      h(
        "div",
        { class: "stack preview" },
        messages.map(({ role, content }) =>
          part(
            role === "system" ? "Instructions" : role === "user" ? "You" : "The model",
            content,
            role !== "system",
          ),
        ),
        part("The request, byte for byte", body, false),
      ),
    ];
  }

  /** @param {string} yaml @param {string} basis */
  async function adopt(yaml, basis) {
    const differs = work.draft.trim() && work.draft !== yaml;
    if (
      !differs ||
      (await confirmed("Replace the draft?", "Replace", h("p", {}, "The model's draft will take its place.")))
    )
      work.setDraft(yaml, basis);
  }

  function draw() {
    fill(
      log,
      work.conversation.map(({ message, reply, yaml = "", basis }) => {
        const onclick = () => adopt(yaml, basis);
        return [
          h("p", { class: "said mine" }, message),
          h("p", { class: "said" }, untrusted(reply)),
          yaml ? h("div", {}, h("button", { onclick }, "Use this draft")) : null,
        ];
      }),
    );
  }

  const onsubmit = guarded(async () => {
    const text = message.value;
    // What has been typed since stays.
    if ((await send(text)) && message.value.startsWith(text))
      message.value = message.value.slice(text.length).trimStart();
  });
  const restart = guarded(async () => {
    if (work.conversation.length && !(await mayLose("Begin a new conversation?", "Begin", "This one")))
      return;
    work.conversation = [];
    draw();
  });
  work.addEventListener("loaded", draw);
  return panel(
    "Model",
    [
      h("span", { class: "muted small" }, model.name),
      h("button", { class: "quiet", onclick: restart }, "New conversation"),
    ],
    log,
    waiting,
    h(
      "form",
      { class: "stack", onsubmit },
      message,
      h(
        "div",
        { class: "row end" },
        h("button", { type: "button", onclick: guarded(() => send(ASK_FOR_DRAFT)) }, "Ask for a draft"),
        h("button", {}, "Preview message"),
      ),
    ),
  );
}
