// Builds elements. Strings only ever become text, so a page's words can go anywhere.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {string | number | boolean | null | undefined | ((event: any) => unknown)} Attribute */

/**
 * Makes an element: h("button", { class: "primary", onclick: save }, "Save").
 * An attribute or child that is false, null or undefined is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, Attribute>} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const shown = children.flat(2).filter((child) => child !== false && child != null);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * Is fill for a part that the reader may be using: it keeps the focus and the scroll position.
 * A control is known again by its address, its label or its text.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const name = (/** @type {Element} */ control) =>
    control.getAttribute("data-key") ??
    control.getAttribute("href") ??
    control.getAttribute("aria-label") ??
    control.textContent;
  const { activeElement } = document;
  const focused = activeElement && element.contains(activeElement) && name(activeElement);
  const { scrollTop } = element;
  fill(element, ...children);
  element.scrollTop = scrollTop;
  /** @type {HTMLElement[]} */
  const controls = focused ? [...element.querySelectorAll("a, button, summary, input")].map(Object) : [];
  controls.find((control) => name(control) === focused)?.focus({ preventScroll: true });
}

/**
 * Shows text from a governed page or an agent. Characters that hide or reorder text are
 * spelled out, so that "100" cannot be made to read "001".
 * @param {unknown} value
 */
export function untrusted(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  const parts = text.split(/((?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff])/u);
  return h(
    "bdi",
    {},
    parts.map((part, i) => (i % 2 ? h("span", { class: "invisible" }, codePoint(part)) : part)),
  );
}

/** @param {string} character */
function codePoint(character) {
  return `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/**
 * A time in the reader's zone.
 * @param {string | null | undefined} iso
 */
export function time(iso) {
  if (!iso) return h("span");
  const text = new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { datetime: iso, title: iso }, text);
}

/**
 * @param {string} text
 * @param {"ok" | "bad" | "warn" | "info" | "plain"} [tone]
 */
export function badge(text, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * Runs handlers for single keys, except while the person is typing or in a dialog.
 * @param {Record<string, () => unknown>} handlers by KeyboardEvent.key
 */
export function shortcuts(handlers) {
  document.addEventListener("keydown", (event) => {
    const busy = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(handlers, event.key)) return;
    event.preventDefault();
    handlers[event.key]();
  });
}
