// The picture of a tab, and the mouse, fingers and keys with which a person works it.

import { h } from "../shell/dom.js";

/** @import { Picture, Send, State } from "./types.js" */

/** Every move is judged and recorded, so there are few. */
const MOVE_EVERY = 50;
const KEY_CODES = { Backspace: 8, Tab: 9, Enter: 13, Escape: 27 };
const NO_KEYS = [
  "Shift",
  "Control",
  "Alt",
  "Meta",
  "AltGraph",
  "CapsLock",
  "Dead",
  "Process",
  "Unidentified",
];

/** A Mac's command key is the server's control key. @param {MouseEvent | KeyboardEvent} event */
const modifiersOf = ({ altKey, ctrlKey, metaKey, shiftKey }) =>
  (altKey ? 1 : 0) | (ctrlKey || metaKey ? 2 : 0) | (shiftKey ? 8 : 0);

/** @param {Send} sendAny @param {() => void} acted told of each press and key */
export function stageView(sendAny, acted) {
  /** @type {Picture | null} */
  let picture = null;
  let tab = "";
  let yours = false;
  /** Input goes only to the tab that the person can see. @type {Send} */
  const send = (order) => {
    if (!yours || picture?.tab !== tab) return;
    if (["press", "key", "text"].includes(order.type)) acted();
    sendAny({ ...order, tab });
  };

  const image = h("img", { alt: "The agent's tab", draggable: "false", hidden: true });
  const waiting = h("p", { class: "empty" }, "Waiting for a picture…");
  const screen = h("div", { class: "screen" }, image, waiting);

  /** @param {string} type @param {MouseEvent} event @param {object} [more] */
  const point = (type, event, more) => {
    const box = image.getBoundingClientRect();
    const x = ((event.clientX - box.x) / box.width) * (picture?.width ?? 0);
    const y = ((event.clientY - box.y) / box.height) * (picture?.height ?? 0);
    send({ type, x, y, modifiers: modifiersOf(event), ...more });
  };
  // A finger pans and zooms the picture itself, unless Drag is on. Its tap then comes as a mouse's click.
  let held = false;
  let touched = false;
  let moved = 0;
  const drags = (/** @type {PointerEvent} */ event) =>
    event.pointerType === "touch" && screen.classList.contains("drag");
  image.addEventListener("pointerdown", (event) => {
    touched = event.pointerType === "touch";
    image.setPointerCapture(event.pointerId);
    if (!drags(event)) return;
    event.preventDefault();
    held = true;
    point("press", event);
  });
  image.addEventListener("mousedown", (event) => {
    if (event.button !== 0 || !yours) return;
    event.preventDefault();
    held = true;
    point("press", event, { clicks: event.detail });
    // On a phone that would open the keyboard at every tap.
    if (!touched) keys.focus({ preventScroll: true });
  });
  /** @param {MouseEvent} event */
  const release = (event) => {
    if (held) point("release", event, { clicks: event.detail });
    held = false;
  };
  image.addEventListener("mouseup", release);
  image.addEventListener("pointerup", (event) => drags(event) && release(event));
  image.addEventListener("pointermove", (event) => {
    if ((event.pointerType === "touch" && !held) || event.timeStamp - moved < MOVE_EVERY) return;
    moved = event.timeStamp;
    point("move", event, { held });
  });
  image.addEventListener("wheel", (event) => {
    if (!yours || event.ctrlKey) return;
    event.preventDefault();
    point("wheel", event, { delta_x: event.deltaX, delta_y: event.deltaY });
  });

  // Phones name no keys, and a paste is none, so whatever gets into this field is sent on as text.
  const flush = () => {
    if (keys.value) send({ type: "text", text: keys.value });
    keys.value = "";
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const { key, code, keyCode } = event;
    const pastes = (event.ctrlKey || event.metaKey) && key.toLowerCase() === "v";
    const spells = key.length === 1 && (event.getModifierState("AltGraph") || key > "~");
    if (event.isComposing || NO_KEYS.includes(key) || pastes || spells) return;
    event.preventDefault();
    if (key === "Escape") bar.querySelector("button")?.focus();
    else send({ type: "key", key, code, key_code: keyCode, modifiers: modifiersOf(event) });
  };
  /** @type {HTMLInputElement} */
  const keys = h("input", {
    "aria-label": "Keyboard",
    placeholder: "Type or paste here. Esc leaves.",
    autocomplete: "one-time-code",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    onkeydown,
    oninput: (/** @type {InputEvent} */ event) => event.isComposing || flush(),
    oncompositionend: flush,
  });

  /** A button leaves a phone's keyboard open. @param {string} text @param {string} label @param {(event: MouseEvent) => unknown} onclick */
  const button = (text, label, onclick) =>
    h(
      "button",
      { "aria-label": label, title: label, onclick, onmousedown: (event) => event.preventDefault() },
      text,
    );
  const stroke = (/** @type {string} */ text, /** @type {keyof typeof KEY_CODES} */ key) =>
    button(text, key, () => send({ type: "key", key, code: key, key_code: KEY_CODES[key] }));
  const scroll = (/** @type {number} */ by) => () => {
    const { width = 0, height = 0 } = picture ?? {};
    send({ type: "wheel", x: width / 2, y: height / 2, delta_y: (by * height) / 2 });
  };
  /** @param {string} text @param {string} mode */
  const toggle = (text, mode) => {
    const control = button(text, text, () =>
      control.setAttribute("aria-pressed", String(screen.classList.toggle(mode))),
    );
    control.setAttribute("aria-pressed", "false");
    return control;
  };
  const bar = h(
    "div",
    { class: "card row bar", hidden: true },
    keys,
    stroke("⌫", "Backspace"),
    stroke("Tab", "Tab"),
    stroke("Enter", "Enter"),
    stroke("Esc", "Escape"),
    button("↑", "Scroll up", scroll(-1)),
    button("↓", "Scroll down", scroll(1)),
    toggle("Zoom", "zoom"),
    toggle("Drag", "drag"),
  );

  const reveal = () => {
    image.hidden = picture?.tab !== tab;
    waiting.hidden = !image.hidden;
  };
  return {
    element: h("div", { class: "stack" }, screen, bar),
    focus: () => keys.focus({ preventScroll: true }),
    /** @param {Pick<State, "tab" | "yours">} state */
    update(state) {
      [tab, yours] = [state.tab, state.yours];
      bar.hidden = !yours;
      screen.classList.toggle("yours", yours);
      reveal();
    },
    /** @param {Picture} next */
    async show(next) {
      const last = image.src;
      const bytes = Uint8Array.from(atob(next.jpeg), (character) => character.charCodeAt(0));
      image.src = URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
      picture = next;
      reveal();
      await image.decode().catch(() => {}); // A newer picture has taken its place.
      URL.revokeObjectURL(last);
    },
  };
}
