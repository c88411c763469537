// What code does to the page in place of real input. Statelock says whose code it is.

/** Controls that code is changing, with their state before. @type {Map<HTMLInputElement, string>} */
const changing = new Map();
/** The change that was last allowed, so that its input and change events are not judged twice. */
let allowedChange = { control: /** @type {Element | null} */ (null), state: "" };
/** The elements that agent code has clicked, each waiting for a real click in its place. @type {Element[]} */
const scriptClicks = [];
/** The one whose turn it is. @type {Element | null} */
let scriptClicked = null;
/** The control on which the site's own code is dispatching an event. @type {Node | null} */
let vouched = null;
/** Set once the agent has changed styles in a way that cannot be taken back. */
let restyled = false;

/** @param {HTMLInputElement} control */
function stateOf(control) {
  if (control instanceof HTMLSelectElement)
    return [...control.options].map((o) => Number(o.selected)).join("");
  return TICKED_TYPES.includes(control.type) ? String(control.checked) : control.value;
}

/** @param {HTMLInputElement} control @param {string} state */
function restore(control, state) {
  if (control instanceof HTMLSelectElement) {
    for (const option of control.options) option.selected = state[option.index] === "1";
  } else if (TICKED_TYPES.includes(control.type)) control.checked = state === "true";
  else control.value = control.type === "file" ? "" : state;
}

/** @param {Node} node @returns {void} */
function beforeChange(node) {
  if (node instanceof HTMLFormElement) return controlsOf(node).forEach(beforeChange);
  const control = /** @type {HTMLInputElement | null} */ (
    node instanceof HTMLOptionElement ? node.closest("select") : node
  );
  if (!control?.isConnected || changing.has(control)) return;
  changing.set(control, stateOf(control));
  // Code that sets a value usually sends its events next. If it does not, this is the first chance.
  // Unlike queueMicrotask, a promise keeps the stack that names the author.
  Promise.resolve().then(() => {
    if (changing.has(control) && changing.get(control) !== stateOf(control)) allowChange(control);
    changing.delete(control);
  });
}

/** @param {HTMLInputElement} control */
function allowChange(control) {
  const before = changing.get(control);
  const after = stateOf(control);
  changing.delete(control);
  if (allowedChange.control === control && allowedChange.state === after) return true;
  const event = inDispatch();
  const kind = control.files?.length ? "files" : event ? "interfere" : "change";
  const activates = !takesText(control);
  // The page is read while the question is open.
  const forget = noteEntry(control);
  const answer = askAbout({ hit: control, element: control, activates }, { kind, what: "change", activates });
  if (answer !== "agent") forget();
  if (answer === "deny") {
    if (before !== undefined || kind === "files") restore(control, before ?? "");
    if (event) withhold(event);
    return false;
  }
  if (answer === "agent" && before !== undefined && (control.readOnly || is(control, ":disabled"))) {
    noteValue({ kind: "control", node: control, name: "", before, after });
  }
  allowedChange = { control, state: after };
  setTimeout(() => {
    allowedChange.control = null;
  });
  return true;
}

/** @param {Event} event */
function onValueEvent(event) {
  const control = /** @type {HTMLInputElement} */ (event.composedPath()[0]);
  inputCount++;
  if (!(control instanceof Element) || hidesTarget(control)) return;
  if (event.isTrusted && event.type === "input") noteEntry(control);
  if (!event.isTrusted) {
    if (control !== vouched && !allowChange(control)) withhold(event);
  } else if (event.type === "input" && control instanceof HTMLSelectElement) {
    // Arrow keys choose an option without any click on it.
    const target = { hit: control, element: control, activates: true };
    swallowing = askAbout(target, { kind: "input", what: "input", activates: true }) === "deny";
    if (swallowing) withhold(event);
  } else if (swallowing) withhold(event);
  else if (event.type === "input" && control.files) onFilesSet(event, control);
}

/** @param {Event} event */
function onSynthetic(event) {
  const first = event.composedPath()[0];
  const element = first instanceof Element ? first : document.documentElement;
  const plain = event instanceof PointerEvent && event.type === "click" && event.pointerId === -1;
  if (ask({ kind: plain ? "click" : "synthetic", what: event.type }) !== "deny") return;
  if (plain) scriptClicks.push(element);
  withhold(event);
}

/** Answers the hooks in the page's other worlds, and the guard of the page around it. A cancelled signal means no. @param {PointerEvent} signal */
function onSignal(signal) {
  const [kind, what = ""] = signal.pointerType.split(/ (.*)/s);
  const node = /** @type {Node | null} */ (signal.relatedTarget) ?? document;
  if (kind === "vouch" || kind === "edit") vouched = kind === "vouch" ? node : null;
  if (kind === "vouch" || kind === "frame") return;
  if (kind === "entry") {
    if (!holdsEntry(/** @type {Element} */ (node))) signal.preventDefault();
  } else if (kind === "rewind") {
    if (rewind()) signal.preventDefault();
  } else if (kind === "replay") replay();
  else if (muted) return;
  else if (kind === "edit" || kind === "handled") flush(kind);
  else if (kind === "root") adopt(/** @type {ShadowRoot} */ (node));
  else if (kind === "body") tell({ kind, what });
  else if (kind === "value") beforeChange(node);
  else if (kind === "command") {
    if (askAbout(operated({}), { kind: "change", what: "command" }) === "deny") signal.preventDefault();
  } else if (kind === "style") {
    if (ask({ kind, what }) === "agent" && !madeByAgent(node)) {
      restyled = true;
      if (what === "load" && ask({ kind: "request", what: "a style rule" }) === "deny")
        signal.preventDefault();
    }
  } else if (ask({ kind, what }) === "deny") {
    if (kind === "click") scriptClicks.push(/** @type {Element} */ (node));
    signal.preventDefault();
  }
}

/** @param {NavigateEvent} event */
function onNavigate(event) {
  const { destination, navigationType, hashChange } = event;
  if (destination.sameDocument && entries.size) queryAll("input, textarea").forEach(renewEntry);
  const rewrites = destination.sameDocument && !hashChange && navigationType !== "traverse";
  if (rewrites && destination.url !== location.href) tell({ kind: "address", what: destination.url });
}

/** form.submit() sends no submit event, and its request has no stack. This event has one. @param {Event} event */
function onFormData(event) {
  const form = /** @type {Element} */ (event.target);
  const override = submitter && formOf(submitter) === form ? attr(submitter, "formaction") : null;
  const action = (override ?? attr(form, "action")) || location.href;
  tell({ kind: "form", what: URL.parse(action, document.baseURI)?.href ?? "" });
}
