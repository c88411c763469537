// What the agent has typed or chosen, which is never remembered as the site's word.

/** By a control's name, so that one which the site builds anew is still known. @type {Map<string | Element, { url: string, letters: string }>} */
const entries = new Map();
/** The editable elements, other than form controls, that it has typed into. @type {WeakSet<Element>} */
const rewritten = new WeakSet();

/** @param {Element} element */
const isControl = (element) => ["INPUT", "TEXTAREA", "SELECT"].includes(tagOf(element));
/** @param {Element} element */
const entryKey = (element) => attr(element, "name") || attr(element, "id") || element;
/** @param {Element} element */
const lettersOf = (element) => shownValue(element).replace(/[^\p{L}\p{N}]/gu, "");

/** Returns a function that takes the note back. @param {Element} element */
function noteEntry(element) {
  const key = entryKey(element);
  const before = entries.get(key);
  if (isControl(element)) entries.set(key, { url: location.href, letters: lettersOf(element) });
  else rewritten.add(element);
  return () => void (before ? entries.set(key, before) : entries.delete(key));
}

/** On the way back through the history, Chromium puts into controls what was entered. @param {Element} control */
function isRestored(control) {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (load?.type !== "back_forward") return false;
  const input = /** @type {HTMLInputElement} */ (control);
  if (tagOf(control) === "SELECT") return true;
  return input.value !== input.defaultValue || input.checked !== input.defaultChecked;
}

/** Whether an element shows what the agent entered. @param {Element} element */
function holdsEntry(element) {
  if (!isControl(element)) {
    const editable = [...lineage(element), ...element.querySelectorAll("[contenteditable]")];
    return editable.some((host) => rewritten.has(host));
  }
  const entry = entries.get(entryKey(element));
  // Under another address the site may have filled the control for another record, or only reformatted the entry.
  if (entry && (entry.url === location.href || lettersOf(element).startsWith(entry.letters))) return true;
  return isRestored(element);
}
