// The document as the user sees it: one tree that runs through shadow roots.

/** Every shadow root that has been seen, closed ones too. @type {WeakMap<Element, ShadowRoot>} */
const shadows = new WeakMap();
/** The roots whose hosts were in the document when last looked at. @type {Set<ShadowRoot>} */
const roots = new Set();

// A form's controls shadow its properties (<input name="id">), so these go through the prototype.

/** @param {Element} element @param {string} name */
const attr = (element, name) => Element.prototype.getAttribute.call(element, name);
/** @param {Element} element @param {string} selector */
const is = (element, selector) => Element.prototype.matches.call(element, selector);
/** @param {Element} element */
const tagOf = (element) => (element instanceof HTMLFormElement ? "FORM" : element.tagName);
/** @param {Element} element */
const shadowOf = (element) => element.shadowRoot ?? shadows.get(element);

/** @param {Node} node @returns {Element | null} */
function parentOf(node) {
  const parent = node.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = shadowOf(parent)?.querySelectorAll("slot") ?? [];
  return [...slots].find((slot) => slot.assignedNodes().includes(node)) ?? parent;
}

/** The element and its ancestors, innermost first. @param {Element} element */
function lineage(element) {
  const all = [];
  for (let at = /** @type {Element | null} */ (element); at; at = parentOf(at)) all.push(at);
  return all;
}

/** @param {ShadowRoot} root */
function adopt(root) {
  const known = shadows.has(root.host);
  shadows.set(root.host, root);
  if (root.host.isConnected) roots.add(root);
  if (!known && GUARDING) {
    watch(root);
    listen(root, UNCOMPOSED);
  }
  findRoots(root);
}

/** Leaves out the commonest of the elements that can have no shadow root, since each match costs an object. */
const POSSIBLE_HOSTS = ":not(td, a, tr, li, option, path, img, br)";

/** @param {Element | Document | ShadowRoot} top */
function findRoots(top) {
  const visit = (/** @type {Element} */ element) => {
    const root = shadowOf(element);
    if (root) adopt(root);
  };
  if (top instanceof Element) visit(top);
  if (top.firstElementChild) top.querySelectorAll(POSSIBLE_HOSTS).forEach(visit);
}

function liveRoots() {
  for (const root of roots) if (!root.host.isConnected) roots.delete(root);
  return [...roots];
}

/** Matches in the document, then in its shadow roots. @param {string} selector @param {Document} doc */
function queryAll(selector, doc = document) {
  const scopes = doc === document ? [doc, ...liveRoots()] : openScopes(doc);
  return scopes.flatMap((scope) => [...scope.querySelectorAll(selector)]);
}

/** @param {Document | ShadowRoot} scope @returns {(Document | ShadowRoot)[]} */
function openScopes(scope) {
  const inner = [...scope.querySelectorAll("*")].flatMap((e) =>
    e.shadowRoot ? openScopes(e.shadowRoot) : [],
  );
  return [scope, ...inner];
}

/** The elements that innerText cannot read, as it stops at hosts and slots. */
function composites() {
  /** @type {Set<Element>} */
  const found = new Set();
  for (const root of liveRoots()) {
    for (const start of [root.host, ...root.querySelectorAll("slot")]) {
      for (let at = /** @type {Element | null} */ (start); at && !found.has(at); at = parentOf(at))
        found.add(at);
    }
  }
  return found;
}

/** The text that an element shows. @param {Element} element @returns {string} */
function textOf(element, composite = composites()) {
  if (!composite.has(element)) {
    return /** @type {HTMLElement} */ (element).innerText ?? element.textContent;
  }
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  const children = assigned.length ? assigned : (shadowOf(element) ?? element).childNodes;
  const hidden = getComputedStyle(element).visibility !== "visible";
  let text = "";
  for (const child of children) {
    if (child instanceof Text && !hidden) text += child.data.replace(/\s+/g, " ");
    if (!(child instanceof Element)) continue;
    const { display } = getComputedStyle(child);
    if (display === "none") continue;
    const gap = display.startsWith("inline") || display === "contents" ? "" : "\n";
    text += gap + textOf(child, composite) + gap;
  }
  return text;
}

/** @param {number} x @param {number} y */
function elementAt(x, y) {
  return descend(document.elementFromPoint(x, y), (root) => root.elementFromPoint(x, y));
}

function focusedElement() {
  return descend(document.activeElement ?? document.documentElement, (root) => root.activeElement);
}

/** @param {Element | null} element @param {(root: ShadowRoot) => Element | null} pick */
function descend(element, pick) {
  while (element) {
    const root = shadowOf(element);
    const inner = root && pick(root);
    if (!inner || inner.getRootNode() !== root) break;
    element = inner;
  }
  return element;
}
