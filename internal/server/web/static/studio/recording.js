// Reads Chrome Recorder exports, and sums up their steps without what was typed.

import { MASK } from "./typed.js";

/**
 * @typedef {object} Step as Chrome exports it
 * @property {string} type
 * @property {(string | string[])[]} [selectors]
 * @property {{ type?: string, url?: string }[]} [assertedEvents]
 * @property {string} [target]
 * @property {number[]} [frame]
 * @property {string} [url]
 * @property {string} [value]
 * @property {string} [key]
 * @property {string} [operator]
 * @property {number} [count]
 * @property {boolean} [visible]
 */
/** @typedef {{ title: string, steps: Step[] }} Recording */
/**
 * @typedef {object} Summary all that leaves the page of a step, short of a replay
 * @property {string} type
 * @property {string} name
 * @property {string[]} selectors
 * @property {string} page_url
 * @property {string} navigates_to
 * @property {boolean} frame
 * @property {string} key
 * @property {boolean} absent set if it waits for its element to go
 */

const MAX_BYTES = 5_000_000;
const MAX_STEPS = 2000;

/** @param {File} file @param {string} advice for a file that is not JSON @returns {Promise<any>} */
export async function readJson(file, advice) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than 5 MB.`);
  try {
    return JSON.parse(await file.text());
  } catch {
    // The parser's own message would quote the file.
    throw new Error(`${file.name} is not JSON, or is cut short. ${advice}`);
  }
}

/** @param {File} file */
export async function isHarFile(file) {
  return /\.har$/i.test(file.name) || /^\s*\{\s*"log"\s*:/.test(await file.slice(0, 200).text());
}

/** @param {File} file @returns {Promise<Recording>} */
export async function readRecording(file) {
  const { title, steps } = (await readJson(file, "In the Recorder, choose Export, then JSON.")) ?? {};
  if (!Array.isArray(steps))
    throw new Error(`${file.name} is not a Chrome Recorder export: it has no steps.`);
  if (steps.length < 1 || steps.length > MAX_STEPS) {
    throw new Error(`${file.name} has ${steps.length} steps; a recording may have 1 to ${MAX_STEPS}.`);
  }
  const wrong = steps.findIndex((step) => !isStep(step));
  if (wrong >= 0) throw new Error(`Step ${wrong + 1} of ${file.name} is not as the Recorder writes steps.`);
  return { title: typeof title === "string" && title ? title : file.name, steps };
}

/** @param {any} step */
function isStep(step) {
  const {
    type,
    selectors = [],
    assertedEvents = [],
    url = "",
    value = "",
    key = "",
    target = "",
  } = step ?? {};
  if (!Array.isArray(selectors) || !Array.isArray(assertedEvents)) return false;
  const texts = [
    url,
    value,
    key,
    target,
    ...selectors.flat(),
    ...assertedEvents.map((event) => event?.url ?? ""),
  ];
  const { frame = [], count = 0, width = 0, height = 0, x = 0, y = 0, visible = true } = step ?? {};
  return (
    /^[a-zA-Z]{1,40}$/.test(type ?? "") &&
    [type, ...texts].every((text) => typeof text === "string") &&
    Array.isArray(frame) &&
    [...frame, count, width, height].every(Number.isInteger) &&
    [x, y].every(Number.isFinite) &&
    typeof visible === "boolean"
  );
}

/** @param {Step} step */
export const selectorsOf = (step) => (step.selectors ?? []).map((selector) => [selector].flat());

/**
 * @param {Recording} recording
 * @param {import("./typed.js").Typed} typed
 * @returns {Summary[]}
 */
export function summarize({ steps }, typed) {
  /** @param {string | undefined} url */
  const address = (url) => {
    const parsed = URL.parse(url ?? "");
    if (!parsed || !/^https?:$/.test(parsed.protocol)) return "";
    const path = parsed.pathname.replace(/[^/]+/g, (segment) => (typed.isIn(segment) ? "*" : segment));
    return parsed.origin + (typed.isIn(path) || path.length > 1000 ? "/" : path);
  };
  /** The page that each tab is on. @type {Map<string, string>} */
  const pages = new Map();
  return steps.map((step) => {
    const tab = step.target ?? "main";
    const selectors = safeSelectors(step, steps, typed);
    const page_url = pages.get(tab) ?? address(tab);
    const asserted = step.assertedEvents?.findLast((event) => event?.type === "navigation")?.url;
    const navigates_to = address(asserted) || (step.type === "navigate" ? address(step.url) : "");
    if (navigates_to) pages.set(tab, navigates_to);
    const few = step.operator === "<=" || (step.operator === "==" && step.count === 0);
    return {
      type: step.type,
      name: nameIn(selectors),
      absent: step.type === "waitForElement" && (step.visible === false || few),
      selectors: selectors.slice(0, 8),
      page_url,
      navigates_to,
      frame: Boolean(step.frame?.length),
      // A letter's key may be a part of a password.
      key:
        step.key === " "
          ? "Space"
          : /^[A-Z][a-zA-Z0-9]+$/.test(step.key ?? "") && !/^(Key|Digit|Numpad\d)/.test(step.key ?? "")
            ? (step.key ?? "")
            : "",
    };
  });
}

/**
 * A label keeps its other words. Any other selector that repeats what was typed is left out.
 * @param {Step} step
 * @param {Step[]} steps
 * @param {import("./typed.js").Typed} typed
 */
function safeSelectors(step, steps, typed) {
  const all = selectorsOf(step);
  const ofButton = all
    .flat()
    .some((part) => /\[role="button"\]|(^|[ />])button[^ />]*$|btn|submit/i.test(part));
  const masked = (/** @type {string} */ part) => {
    const [, kind, label, role] = /^(aria\/|text\/)(.*?)(\[role="[^"]*"\])?$/s.exec(part) ?? [];
    const inId = all.flat().includes(`#${label?.split(" ")[0].toLowerCase()}`);
    if (kind) return kind + typed.mask(label, ofButton || inId) + (role ?? "");
    return typed.isIn(part) ? null : part;
  };
  return (
    all
      // Chrome names a field by its text, which is the start of what was typed.
      .filter((parts) => !(step.type === "change" && parts.at(-1)?.startsWith("text/")))
      .filter((parts) => !isPartOfTyped(parts.join(" >>> "), steps))
      .map((parts) => parts.map(masked))
      .filter((parts) => !parts.includes(null))
      .map((parts) => parts.join(" >>> "))
      .filter((selector) => selector.length <= 300)
  );
}

/** A text/ selector may hold only a part of a field's value. @param {string} selector @param {Step[]} steps */
function isPartOfTyped(selector, steps) {
  const text = /(?:^| >>> )text\/(.{12,})$/s.exec(selector)?.[1];
  return text !== undefined && steps.some((step) => step.value?.includes(text));
}

/** The accessible name is whole, where a text/ selector may be cut short. @param {string[]} selectors */
function nameIn(selectors) {
  for (const kind of ["aria/", "text/"]) {
    for (const part of selectors.flatMap((selector) => selector.split(" >>> ").reverse())) {
      const name =
        part.startsWith(kind) &&
        part
          .slice(kind.length)
          .replace(/\[role="[^"]*"\]/, "")
          .trim();
      if (name) return name;
    }
  }
  return "";
}

/** What the timeline says of a step. @param {Summary} step */
export function describe({ type, name, selectors, navigates_to, key, absent }) {
  const element = name ? `“${name}”` : (selectors[0] ?? "an element");
  /** @type {Record<string, string>} */
  const texts = {
    navigate: `Open ${navigates_to || "a page"}`,
    click: `Click ${element}`,
    doubleClick: `Double-click ${element}`,
    change: `Enter ${MASK} in ${element}`,
    keyDown: `Press ${key || "a key"}`,
    keyUp: `Release ${key || "a key"}`,
    waitForElement: absent ? `Wait until ${element} is gone` : `Wait for ${element}`,
  };
  return Object.hasOwn(texts, type) ? texts[type] : type;
}

/** Whether the timeline shows a step without being asked for all. @param {Summary} step */
export function isAction({ type, key }) {
  return (
    ["navigate", "click", "doubleClick", "change", "waitForElement"].includes(type) ||
    (type === "keyDown" && key === "Enter")
  );
}
