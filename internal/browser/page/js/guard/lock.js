// The lock: real input reaches the site only while what was judged still stands.

const PRESSES = ["pointerdown", "mousedown", "touchstart"];
const RELEASES = ["pointerup", "mouseup", "touchend", "click", "auxclick", "dblclick", "drop"];
const KEYS = ["keydown", "keypress", "beforeinput", "keyup"];

/** What the last action in this document was judged on. @type {Approval | null} */
let lock = null;
/** Set while a refused press is let go, which the site must not see. */
let swallowing = false;
/** The activating event that is on its way to the site's handlers. @type {Event | null} */
let dispatching = null;
/** The element of the event that Statelock is being asked about. @type {Operated | null} */
let asked = null;
/** The button by which a form is being sent. @type {Element | null} */
let submitter = null;
let inputCount = 0;
/** Set from the moment that an input is judged until the page gets one. */
let expecting = false;

/** @param {Operated} target @param {Reads} reads @param {PageValues} values */
function fingerprint(target, reads, { url, markup, readings }) {
  const { element } = target;
  const label = target.activates && [labelOf(element), attr(element, "aria-label"), namesOf(target)];
  const standing = target.activates && [wiringOf(target), matchesOf(target, reads)];
  return JSON.stringify([url, markup, readings, label, standing]);
}

/** @param {Operated} target @param {Reads} reads @param {PageValues} values @param {boolean} framed */
function arm(target, reads, values, framed) {
  const print = fingerprint(target, reads, values);
  // The page around a frame may hold values that were judged, and only Statelock can reach it.
  const doubtful = framed && target.activates;
  lock = { target, reads, print, text: values.text?.value, batch: lastBatch, passed: new Map(), doubtful };
}

/** @param {Approval} held */
function stillStands(held) {
  if (held.reads.text && held.batch !== lastBatch && readText().value !== held.text) return false;
  return fingerprint(held.target, held.reads, readValues({ ...held.reads, text: false })) === held.print;
}

/** @param {Event} event @returns {Operated} */
function targetOf(event) {
  const first = event.composedPath().find((node) => node instanceof Element) ?? document.documentElement;
  if (event instanceof KeyboardEvent || event instanceof InputEvent) {
    const { key, charCode } = /** @type {KeyboardEvent} */ (event);
    return operated({ key: charCode ? { 13: "Enter", 32: " " }[charCode] : key });
  }
  const { clientX, clientY } = /** @type {MouseEvent} */ (
    event instanceof TouchEvent ? event.changedTouches[0] : event
  );
  const simulated = event instanceof PointerEvent && event.pointerId === -1;
  const inside = (/** @type {ShadowRoot} */ root) => root.elementFromPoint(clientX, clientY);
  const hit = (!simulated && hidesTarget(first) && descend(first, inside)) || first;
  return { hit, element: clicked(hit), activates: true };
}

/** Whether listeners outside see this element in place of what is in it. @param {Element} element */
const hidesTarget = (element) => shadowOf(element)?.mode === "closed";

/** @param {Approval} held @param {Operated} target @param {Event} event */
function covers(held, target, event) {
  const { hit, element, activates } = held.target;
  if (target.activates && !activates) return false;
  if (target.element === element || (target.hit === hit && KEYS.includes(event.type))) return true;
  // A press and a release on different elements click what holds both.
  const outer = event.type === "click" && lineage(element).includes(target.hit);
  return outer && (!is(target.element, CONTROLS) || hidesTarget(target.hit));
}

/** @param {Event} event */
function withhold(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Event} event */
function onRealInput(event) {
  expecting = false;
  inputCount++;
  if (swallowing) return withhold(event);
  const target = targetOf(event);
  const first = !lock?.passed.size;
  const repeated = (lock?.passed.get(event.type) ?? event.timeStamp) !== event.timeStamp;
  if (!target.activates && !(lock && first)) return;
  // Enter has done its work by the time it is let go, and may have moved the focus.
  if (event.type === "keyup" && !first) return;
  flush();
  // A key's handler may do its work, and so change the page, before the rest of the key's events.
  const decisive = first || ["mousedown", "mouseup", "click"].includes(event.type);
  const fine = lock && !repeated && covers(lock, target, event);
  if (!lock || !fine || (decisive && (lock.doubtful || !stillStands(lock)))) {
    const same = lock && fine ? lock.target : target;
    const commit = RELEASES.includes(event.type);
    const question = { kind: "input", what: event.type, activates: same.activates, commit, covered: !!fine };
    if (askAbout(same, question) === "deny") {
      swallowing = true;
      return withhold(event);
    }
  }
  lock?.passed.set(event.type, event.timeStamp);
  if (target.activates) dispatching = event;
}

/** A form is sent without a question only as part of the input that was judged to send it. @param {SubmitEvent} event */
function onSubmit(event) {
  if (swallowing) return withhold(event);
  flush();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const element = event.submitter ?? form;
  const judged = lock?.target.element;
  const ours = event.submitter ? judged === element : judged && formOf(judged) === form;
  const due = lock?.passed.has(event.submitter ? "click" : "keypress") && !lock.passed.has("submit");
  if (!(event.isTrusted && lock && ours && due && stillStands(lock))) {
    const target = lock && ours && due ? lock.target : { hit: element, element, activates: true };
    const kind = event.isTrusted ? "submit" : "synthetic";
    const covered = target === lock?.target;
    if (askAbout(target, { kind, what: "submit", activates: true, commit: true, covered }) === "deny")
      return withhold(event);
  }
  lock?.passed.set("submit", event.timeStamp);
  submitter = event.submitter;
  setTimeout(() => {
    submitter = null;
  });
  dispatching = event;
}

function inDispatch() {
  return dispatching && dispatching.eventPhase !== Event.NONE ? dispatching : null;
}

/** A listener of the agent's could change a value after the lock's check and before the site's handler. */
function checkMidDispatch() {
  const event = inDispatch();
  if (!event || !lock || stillStands({ ...lock, reads: { ...lock.reads, text: false } })) return;
  if (ask({ kind: "interfere", what: event.type }) === "deny") {
    swallowing = true;
    withhold(event);
  } else {
    lock.print = fingerprint(lock.target, lock.reads, readValues({ ...lock.reads, text: false }));
    lock.doubtful ||= event.type !== "click" && event.type !== "submit";
  }
}

/** @param {Operated} target @param {Question} question */
function askAbout(target, question) {
  asked = target;
  try {
    return ask(question);
  } finally {
    asked = null;
  }
}
