// A conversation with a model. Nothing is sent that the person has not seen.

import { fill, h, untrusted } from "../shell/dom.js";
import { confirmed, guarded, panel } from "./parts.js";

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

  /** @param {string} text @returns {Promise<boolean>} */
  async function send(text) {
    const conversation = work.conversation.map(({ message, reply }) => ({ message, reply }));
    const question = { brief: work.brief(), draft: work.draft, conversation, message: text };
    const { endpoint, body, digest } = await api.post("studio/api/preview", question);
    if (!waiting.hidden || !(await confirmed("Send this to the model?", "Send", ...preview(endpoint, body))))
      return false;
    waiting.hidden = false;
    try {
      work.conversation.push({
        message: text,
        ...(await api.post("studio/api/ask", { ...question, approved: digest })),
      });
    } finally {
      waiting.hidden = true;
    }
    draw();
    return true;
  }

  /** @param {string} endpoint @param {string} body */
  function preview(endpoint, body) {
    /** @type {{ role: string, content: string }[]} */
    const messages = JSON.parse(body).messages;
    const repeats = messages.some(({ role, content }) => role !== "system" && work.isTyped(content));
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

  /** @param {string} yaml */
  async function adopt(yaml) {
    const differs = work.draft.trim() && work.draft !== yaml;
    if (
      !differs ||
      (await confirmed("Replace the draft?", "Replace", h("p", {}, "The model's draft will take its place.")))
    )
      work.setDraft(yaml);
  }

  function draw() {
    fill(
      log,
      work.conversation.map(({ message, reply, yaml }) => [
        h("p", { class: "said mine" }, message),
        h("p", { class: "said" }, untrusted(reply)),
        yaml ? h("div", {}, h("button", { onclick: () => adopt(yaml) }, "Use this draft")) : null,
      ]),
    );
  }

  const onsubmit = guarded(async () => {
    if (await send(message.value)) message.value = "";
  });
  const restart = () => {
    work.conversation = [];
    draw();
  };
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
