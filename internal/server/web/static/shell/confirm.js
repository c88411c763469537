import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/** Longer than the gap in a double tap, and shorter than it takes to read the question. */
const ARMING = 600;

/**
 * Asks before something that cannot be taken back, so that no stray tap or typing can say yes: the focus
 * starts on Cancel, Enter in the comment does nothing, and the button works only once the tapping has stopped.
 * @param {{ title: string, text: Child, button: string, kind: string, comment?: HTMLInputElement, label?: string, signal?: AbortSignal }} question
 *   comment is a field whose text the person may still edit, and signal withdraws the question
 * @returns {Promise<boolean>}
 */
export function confirm({ title, text, button, kind, comment, label = "Comment (optional)", signal }) {
  return new Promise((resolve) => {
    const yes = h("button", { class: kind, onclick: () => dialog.close("yes") }, button);
    let arming = 0;
    const arm = () => {
      yes.disabled = true;
      clearTimeout(arming);
      arming = setTimeout(() => yes.removeAttribute("disabled"), ARMING);
    };
    const oninput = () => {
      if (comment) comment.value = copy.value;
      comment?.dispatchEvent(new Event("input"));
    };
    /** @type {HTMLInputElement} */
    const copy = h("input", { maxlength: 2000, value: comment?.value, oninput });
    const onclose = () => {
      resolve(dialog.returnValue === "yes");
      dialog.remove();
    };
    /** @type {HTMLDialogElement} */
    const dialog = h(
      "dialog",
      { onclose, onpointerdown: () => yes.disabled && arm(), "aria-label": title },
      h(
        "div",
        { class: "stack" },
        h("h2", {}, title),
        h("div", { class: "stack" }, text),
        comment && h("label", {}, label, copy),
        h(
          "div",
          { class: "row buttons" },
          h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
          yes,
        ),
      ),
    );
    signal?.addEventListener("abort", () => dialog.close());
    document.body.append(dialog);
    arm();
    dialog.showModal();
  });
}
