// Small parts that Studio's panels share.

import { h } from "../shell/dom.js";
import { toast } from "../shell/shell.js";

/** @param {unknown} error */
const showFailure = (error) => toast(error instanceof Error ? error.message : String(error), "bad");

/**
 * Wraps a handler so that a failure is shown, and its button cannot be pressed twice meanwhile.
 * @param {(event: Event) => unknown} handler
 */
export function guarded(handler) {
  let running = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (running) return;
    running = true;
    try {
      await handler(event);
    } catch (error) {
      showFailure(error);
    } finally {
      running = false;
    }
  };
}

/** @param {string} label @param {boolean} multiple @param {(files: File[]) => unknown} onFiles @param {string} [tone] */
export function fileButton(label, multiple, onFiles, tone = "") {
  /** Files that are chosen while others are being read wait their turn. @type {Promise<unknown>} */
  let reading = Promise.resolve();
  const onchange = () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    reading = reading.then(() => onFiles(files)).catch(showFailure);
  };
  const input = h("input", {
    type: "file",
    accept: ".json,.har",
    multiple,
    hidden: true,
    "aria-label": label,
    onchange,
  });
  return h("span", {}, h("button", { class: tone, onclick: () => input.click() }, label), input);
}

/** @param {string} name @param {string} text */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Asks before something that cannot be taken back.
 * @param {string} title
 * @param {string} action the label of the button that agrees
 * @param {...import("../shell/dom.js").Child} body
 * @returns {Promise<boolean>}
 */
export function confirmed(title, action, ...body) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "wide", "aria-label": title },
    h(
      "div",
      { class: "stack" },
      h("h2", {}, title),
      ...body,
      h(
        "div",
        { class: "row end" },
        h("button", { onclick: () => dialog.close() }, "Cancel"),
        h("button", { class: "primary", onclick: () => dialog.close("yes") }, action),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** Asks before work is thrown away. @param {string} title @param {string} action @param {string} what */
export const mayLose = (title, action, what) => confirmed(title, action, h("p", {}, `${what} will be lost.`));

/** @param {string} title @param {import("../shell/dom.js").Leaf[]} tools @param {...import("../shell/dom.js").Child} body */
export function panel(title, tools, ...body) {
  return h(
    "section",
    { class: "card stack", "aria-label": title },
    h("div", { class: "row" }, h("h2", { class: "grow" }, title), tools),
    ...body,
  );
}
