import { h } from "../shell/dom.js";

/** @import { Child } from "../shell/dom.js" */

/**
 * Asks before something that cannot be taken back. Resolves to the comment, or to null for no.
 * @param {{ title: string, text: Child, button: string, kind: string, comment?: string }} question
 * @returns {Promise<string | null>}
 */
export function confirm({ title, text, button, kind, comment = "" }) {
  return new Promise((resolve) => {
    const input = h("input", { maxlength: 2000, value: comment });
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      resolve(input.value);
      dialog.close();
    };
    const onclose = () => {
      resolve(null);
      dialog.remove();
    };
    /** @type {HTMLDialogElement} */
    const dialog = h(
      "dialog",
      { onclose, "aria-label": title },
      h(
        "form",
        { class: "stack", onsubmit },
        h("h2", {}, title),
        h("p", {}, text),
        h("label", {}, "Comment (optional)", input),
        h(
          "div",
          { class: "row buttons" },
          h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
          h("button", { class: kind }, button),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
