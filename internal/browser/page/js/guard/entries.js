// What the agent has typed or chosen, which is never remembered as the site's word.

/** By a control's name, so that one which the site builds anew is still known. @type {Map<string | Element, { url: string, forms: string[] }>} */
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
  if (isControl(element)) entries.set(key, { url: location.href, forms: [lettersOf(element)] });
  else rewritten.add(element);
  return () => void (before ? entries.set(key, before) : entries.delete(key));
}

/** A site may round or reformat an entry, on blur as a rule. It stays one under the next address. @param {Element} element */
function renewEntry(element) {
  const entry = isControl(element) && takesText(element) && entries.get(entryKey(element));
  if (!entry || !lettersOf(element) || !holdsEntry(element)) return;
  entry.url = location.href;
  if (!entry.forms.includes(lettersOf(element))) entry.forms.push(lettersOf(element));
}

/** @param {Event} event */
function onBlur(event) {
  const [left] = event.composedPath();
  if (left instanceof Element) renewEntry(left);
}

/** Only a frame's own guard knows what was entered there. Without its word, anything editable may be. @param {Element} element */
function holdsEntryInFrame(element) {
  const editable =
    /** @type {HTMLElement} */ (element).isContentEditable || element.querySelector("[contenteditable]");
  if (!GUARDING || !(isControl(element) || editable)) return false;
  const question = new PointerEvent(SIGNAL, {
    pointerType: "entry",
    relatedTarget: element,
    cancelable: true,
  });
  return element.ownerDocument.defaultView?.dispatchEvent(question) ?? true;
}

/** On the way back through the history, Chromium puts into controls what was entered. @param {Element} control */
function isRestored(control) {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (load?.type !== "back_forward") return false;
  const input = /** @type {HTMLInputElement} */ (control);
  if (tagOf(control) === "SELECT") return true;
  return input.value !== input.defaultValue || input.checked !== input.defaultChecked;
}

/** Whether an element shows what the agent entered. @param {Element} shown */
function holdsEntry(shown) {
  const element = shown.closest("select") ?? shown;
  if (element.ownerDocument !== document) return holdsEntryInFrame(element);
  if (!isControl(element)) {
    const editable = [...lineage(element), ...element.querySelectorAll("[contenteditable]")];
    return editable.some((host) => rewritten.has(host));
  }
  const entry = entries.get(entryKey(element));
  // Under another address the site may have filled the control for another record, or only reformatted the entry.
  if (entry?.url === location.href) return true;
  return entry?.forms.some((form) => lettersOf(element).startsWith(form)) || isRestored(element);
}
