// The guard's listeners, and its conversation with Statelock.

/** Events that do not leave a shadow root, so each root needs listeners of its own. */
const UNCOMPOSED = ["submit", "formdata", "change", "input"];
const EVENTS = [...PRESSES, ...RELEASES, ...KEYS, ...UNCOMPOSED, "contextmenu", "paste", "blur", SIGNAL];

/** Unset where the page is the agent's. Nothing then runs in it but to answer Statelock. */
const GUARDING = SIGNAL !== "";

/** Set while the guard itself changes the page. */
let muted = false;
/** @type {Answer} */
let answer = "deny";
const retirement = new AbortController();

/** Sends a message with the current stack, asynchronous callers included. @param {Question} message */
function tell(message) {
  console.trace(JSON.stringify(message));
}

/** Stops the page until Statelock has answered. @param {Question} question @returns {Answer} */
function ask(question) {
  flush();
  answer = "deny";
  tell({ ...question, waits: true });
  // biome-ignore lint/suspicious/noDebugger: a pause is the only way to wait for Statelock within an event
  debugger;
  // Only commands run during a pause, so what changed is the agent's doing.
  flush("command");
  return answer;
}

/** @param {Event} event */
function onEvent(event) {
  const { type } = event;
  if (type === SIGNAL) onSignal(/** @type {PointerEvent} */ (event));
  else if (muted) return;
  else if (type === "blur") onBlur(event);
  else if (type === "submit") onSubmit(/** @type {SubmitEvent} */ (event));
  else if (type === "formdata") onFormData(event);
  else if (type === "input" || type === "change") onValueEvent(event);
  else if (event.isTrusted) {
    if (type !== "paste" && type !== "contextmenu") onRealInput(event);
  } else if (type !== "keyup" && type !== "beforeinput") onSynthetic(event);
}

/** @param {EventTarget} scope @param {string[]} types */
function listen(scope, types) {
  const options = { capture: true, passive: false, signal: retirement.signal };
  for (const type of types) scope.addEventListener(type, onEvent, options);
}

function listenToWindow() {
  listen(window, EVENTS);
  window.navigation?.addEventListener("navigate", onNavigate, { signal: retirement.signal });
}

/** @type {Element | null} */
let lastHit = null;

/** Changes when the page may look different. Empty if it can change without the guard knowing. */
function look() {
  const live = document.querySelector("canvas, video, iframe, frame, object, embed");
  if (live || document.readyState !== "complete" || document.getAnimations().length) return "";
  return [performance.timeOrigin, lastBatch, inputCount, innerWidth, innerHeight, scrollX, scrollY].join();
}

/** The outline of the page in its newest screenshot. Empty if it changed while that was taken. */
let pictured = "";

/** What a screenshot must share with the page to stand for it. @param {PageValues | null} judged */
function outline(judged) {
  const controls = /** @type {NodeListOf<HTMLInputElement>} */ (
    document.querySelectorAll("button, input, select, textarea, dialog")
  );
  return JSON.stringify([
    judged,
    [...controls].map((control) => control.checkVisibility() && [control.value, control.checked]),
    [document.getElementsByTagName("*").length, document.getAnimations().length],
    [inputCount, innerWidth, innerHeight, scrollX, scrollY],
  ]);
}

/** Is called before a screenshot, and again after it. @param {boolean} again */
function notePicture(again) {
  const now = outline(lock && readValues(lock.reads));
  pictured = again && now !== pictured ? "" : now;
}

/** @param {ObserveRequest} request */
function observe({ reads, aim, settled, locks, press, framed, deep }) {
  assumeChanged();
  flush(asked ? "command" : "edit");
  settle(settled);
  let target = null;
  // A document that has only begun to load has nothing to aim at, and its lock stays open to question.
  if (aim && document.documentElement) {
    target = aim.asked ? asked : operated(aim);
    if (!target) throw new Error("the event is over");
    lastHit = target.hit;
    if (locks && !aim.asked) [swallowing, expecting] = [false, true];
  }
  const read = () => ({
    values: readValues(reads),
    target: target && describe(target, reads),
    wiring: target && locks && (edits.length || restyled) ? wiringOf(target) : "",
  });
  entered.clear();
  const actual = read();
  const unedited = withoutEdits(reads, read);
  if (target && locks) {
    const passed = aim?.asked && lock?.target === target ? lock.passed : null;
    arm(target, reads, actual.values, framed && !aim?.asked);
    if (lock && passed) lock.passed = passed;
  }
  const hit = target?.hit;
  // A preview may repeat a card's number as it grows. Hiding the start of a password would spell it out of other text.
  if (hit instanceof HTMLInputElement && !isPassword(hit) && /^[\d -]{6,}$/.test(hit.value)) noteEntered(hit);
  const frame = hit && is(hit, "iframe, frame, object, embed");
  return {
    ...actual,
    unedited,
    restyled,
    activates: target?.activates,
    password: hit && takesCredential(hit),
    entered: [...entered],
    opaque: hit && !aim?.asked && (frame || (deep && target?.activates)) && isOpaque(hit),
    inside: frame && aim?.point ? pointInside(hit, aim.point) : undefined,
    scripted: hit && scriptClicked !== null && lineage(hit).includes(scriptClicked),
    hidden: innerWidth === 0 || innerHeight === 0,
    look: locks && target?.activates ? look() : "",
    pictured: press && target?.activates && pictured !== "" && pictured === outline(actual.values),
    batch: lastBatch,
    width: innerWidth,
    height: innerHeight,
  };
}

/** Resolves once the tasks that are already waiting have run. */
function idle() {
  return Promise.race([
    new Promise((resolve) => setTimeout(resolve)).then(() =>
      scheduler.postTask(look, { priority: "background" }),
    ),
    new Promise((resolve) => setTimeout(resolve, 50, "")),
  ]);
}

/** Resolves when the document has changed since a batch. Not every change shows as one, so it gives up soon. @param {number} batch */
function changed(batch) {
  return new Promise((resolve) => {
    const done = () => {
      onChange.delete(done);
      setTimeout(resolve, 4);
    };
    if (batch !== lastBatch) return done();
    onChange.add(done);
    setTimeout(done, 50);
  });
}

/** Brings the element that agent code clicked into view, and finds a point on it. */
async function aimAtScriptClick() {
  // The code that clicked must be over: a page that is stopped for a question drops all input.
  await new Promise((resolve) => setTimeout(resolve));
  const element = scriptClicks.shift() ?? null;
  scriptClicked = element;
  if (!element?.isConnected) return null;
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  // Input is routed to frames by what was last drawn.
  if (window !== top) await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const box = [...element.getClientRects()].find(({ width, height }) => width > 0 && height > 0);
  if (!box) return null;
  const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
  return { x, y: (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2 };
}

/** @param {Element} frame @param {Point} point */
async function pointOutside(frame, point) {
  await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const origin = contentOrigin(frame);
  return { x: origin.x + point.x * origin.scaleX, y: origin.y + point.y * origin.scaleY };
}

// A frame's first real document may take over the window of its blank one.
const previous = Reflect.get(globalThis, "statelock");
if (previous?.document !== document) {
  previous?.retire?.();
  Reflect.set(globalThis, "statelock", {
    document,
    observe,
    settle,
    idle,
    changed,
    adopt,
    choose,
    aimAtScriptClick,
    pointOutside,
    subject,
    dropScriptClick: () => void scriptClicks.shift(),
    judgedField,
    typeSecret,
    maskedAreas,
    coverText,
    pictureArea,
    areasOutside,
    lastHit: () => lastHit,
    expecting: () => expecting,
    answer(/** @type {Answer} */ given) {
      answer = given;
    },
    swallow() {
      swallowing = true;
    },
    restyle() {
      restyled = true;
    },
    retire() {
      retirement.abort();
      observer.disconnect();
    },
  });
  if (GUARDING) {
    listenToWindow();
    addEventListener("scroll", () => inputCount++, { capture: true, passive: true });
    watch(document);
    findRoots(document);
  }
  tell({ kind: "ready", what: location.href });
}
