// Typing a secret. Chromium gives real input to whatever has the focus when it arrives,
// which may by then be another site's frame. Here the check and the typing are one step.

/** The field that was last described. @type {{element: Element, print: string} | null} */
let secretField = null;

/** @param {Element} element */
function fieldOf(element) {
  const input =
    element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement ? element : null;
  return {
    url: location.href,
    name: attr(element, "name") || attr(element, "id") || "",
    takesText: takesText(element),
    password: isPassword(element),
    oneTimeCode: /\bone-time-code\b/i.test(attr(element, "autocomplete") ?? ""),
    numeric: input?.type === "number" || input?.inputMode === "numeric",
    maxLength: Math.max(input?.maxLength ?? 0, 0),
  };
}

/** Describes the element that the last action was judged to type into. */
function judgedField() {
  const element = lock?.target.hit ?? document.documentElement;
  const field = fieldOf(element);
  secretField = { element, print: JSON.stringify(field) };
  return field;
}

/**
 * Types into that element, and reports whether it was still the same and had the focus.
 * @param {string} text
 * @param {boolean} composing leaves the text selected, so that the next composition replaces it
 */
async function typeSecret(text, composing) {
  const element = /** @type {HTMLInputElement} */ (focusedElement());
  const field = fieldOf(element);
  const judged = secretField;
  secretField = null;
  if (judged?.element !== element || judged.print !== JSON.stringify(field)) return false;
  if (field.maxLength === 1) return typeIntoBoxes(text, field.password);
  secretHolders.add(element);
  const start = element.selectionStart;
  Document.prototype.execCommand.call(document, "insertText", false, text);
  if (composing && typeof start === "number") element.setSelectionRange(start, start + text.length);
  return true;
}

/** Fills a row of one-character fields, along which the site moves the focus. @param {string} code @param {boolean} password */
async function typeIntoBoxes(code, password) {
  let last = null;
  for (const digit of code) {
    if (last) await new Promise((resolve) => setTimeout(resolve, 20));
    const box = focusedElement();
    if (!box || box === last || fieldOf(box).maxLength !== 1 || isPassword(box) !== password) return false;
    secretHolders.add(box);
    Document.prototype.execCommand.call(document, "insertText", false, digit);
    last = box;
  }
  return true;
}
