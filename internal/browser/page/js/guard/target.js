// Which element an input operates, and what that element is called.

const NATIVE_CONTROLS = "a[href], area[href], button, label, summary";
const ROLES = "button link menuitem menuitemcheckbox menuitemradio option tab checkbox radio switch";
const CONTROLS = `${NATIVE_CONTROLS}, input, select, textarea, [onclick], ${ROLES.replace(/\w+/g, "[role=$&]").replaceAll(" ", ",")}`;
const BUTTON_TYPES = ["submit", "image", "button", "reset"];
const TICKED_TYPES = ["checkbox", "radio"];
const SHADOW_HOSTS = /-|^(ARTICLE|ASIDE|BLOCKQUOTE|BODY|DIV|FOOTER|H[1-6]|HEADER|MAIN|NAV|P|SECTION|SPAN)$/;
// An element that is no control and holds more text than this is a region, not a label.
const LABEL_LIMIT = 500;

/** @param {Element} element */
function takesText(element) {
  if (element instanceof HTMLInputElement) {
    return ![...BUTTON_TYPES, ...TICKED_TYPES, "file", "color"].includes(element.type);
  }
  return (
    element instanceof HTMLTextAreaElement || (element instanceof HTMLElement && element.isContentEditable)
  );
}

/** @param {Element} element @returns {HTMLFormElement | null} */
function formOf(element) {
  const { form } = /** @type {HTMLInputElement} */ (element);
  return form instanceof HTMLFormElement ? form : null;
}

/** @param {HTMLFormElement} form */
function controlsOf(form) {
  const scope = /** @type {Document} */ (Node.prototype.getRootNode.call(form));
  /** @type {NodeListOf<HTMLInputElement>} */
  const all = scope.querySelectorAll("button, input, select, textarea");
  return [...all].filter((control) => control.form === form);
}

/** @param {Element} element */
const submits = (element) =>
  formOf(element) !== null && ["submit", "image"].includes(/** @type {HTMLInputElement} */ (element).type);

/** The element that a click on hit operates. @param {Element} hit */
function clicked(hit) {
  const line = lineage(hit);
  const control = line.find((element) => is(element, CONTROLS));
  if (control instanceof HTMLLabelElement) return control.control ?? control;
  if (control && !(takesText(hit) && !takesText(control))) return control;
  if (takesText(hit)) return line.findLast(takesText) ?? hit;
  const plain = line.findIndex((element) => getComputedStyle(element).cursor !== "pointer");
  if (plain > 0) return line[plain - 1];
  // A bare icon goes by the text beside it.
  const near = line.slice(0, 3).filter((element) => element === hit || !element.querySelector(CONTROLS));
  return near.find((element) => element !== document.body && element.textContent.trim()) ?? hit;
}

/** @param {Aim} aim @returns {Operated} */
function operated(aim) {
  if (aim.chosen && chosen) return { hit: chosen, element: chosen, activates: true };
  if (aim.point) {
    const hit = elementAt(aim.point.x, aim.point.y) ?? document.documentElement;
    return { hit, element: clicked(hit), activates: true };
  }
  const hit = focusedElement() ?? document.documentElement;
  const shortcut = aim.accessKey && queryAll(`[accesskey="${CSS.escape(aim.accessKey)}" i]`).at(-1);
  if (shortcut) return { hit, element: clicked(shortcut), activates: true };
  if (aim.key !== "Enter") {
    const region = hit === document.body || hit === document.documentElement;
    return { hit, element: hit, activates: aim.key === " " && !takesText(hit) && !region };
  }
  const form = hit instanceof HTMLInputElement && !BUTTON_TYPES.includes(hit.type) && hit.form;
  return { hit, element: (form && controlsOf(form).find(submits)) || hit, activates: true };
}

/** @param {Element} element */
function labelOf(element) {
  if (element instanceof HTMLInputElement) {
    if (!BUTTON_TYPES.includes(element.type)) return "";
    return attr(element, "value") ?? { submit: "Submit", reset: "Reset" }[element.type] ?? "";
  }
  if (takesText(element)) return "";
  const region = element === document.body || element === document.documentElement;
  const long = !is(element, CONTROLS) && element.textContent.replace(/\s+/g, " ").length > LABEL_LIMIT;
  if (!region && !long) return shownValue(element);
  const own = [...element.childNodes].filter((node) => node instanceof Text);
  return own.map((node) => node.data.trim()).join(" ");
}

/** The other texts that an element goes by. @param {Operated} operated */
function namesOf({ hit, element }) {
  // What is typed into a field, or written beside it, does not make it a button.
  if (takesText(element)) return [];
  const scope = /** @type {Document} */ (element.getRootNode());
  const control = /** @type {HTMLInputElement} */ (element);
  const labels = [
    ...(control.labels ?? []),
    ...(attr(element, "aria-labelledby") ?? "").split(/\s+/).map((id) => scope.getElementById?.(id)),
    ...lineage(element).filter((outer) => outer !== element && is(outer, NATIVE_CONTROLS)),
  ].filter((label) => label instanceof Element);
  const pictures = is(element, CONTROLS) ? element.querySelectorAll("img, svg, [aria-label], [title]") : [];
  const names = [
    ...labels.flatMap((label) => [
      label.contains(element) && tagOf(element) === "SELECT" ? "" : textOf(label),
      attr(label, "aria-label"),
    ]),
    ...[element, hit, ...pictures].flatMap((part) => [
      attr(part, "title"),
      attr(part, "alt"),
      part === element ? "" : attr(part, "aria-label"),
      part instanceof SVGElement ? part.querySelector("title")?.textContent : "",
    ]),
  ];
  return [...new Set(names.map((name) => name?.trim() ?? ""))].filter(Boolean);
}

/** What a form calls one of its controls. It is for the record, and no rule reads it. @param {Element} element */
function captionOf(element) {
  if (!is(element, "input, select, textarea")) return "";
  const scope = /** @type {Document} */ (element.getRootNode());
  const label =
    /** @type {HTMLInputElement} */ (element).labels?.[0] ??
    scope.getElementById?.(attr(element, "aria-labelledby") ?? "");
  // The text within a control is its value.
  const parts = [...(label?.childNodes ?? [])].filter((part) => !part.contains(element));
  const text = parts.map((part) => part.textContent).join("");
  const caption = text.trim() || attr(element, "placeholder") || attr(element, "name") || "";
  return caption.replace(/\s+/g, " ").slice(0, LABEL_LIMIT).toWellFormed();
}

/** How the target stands to each of the policy's selectors. @param {Operated} target @param {Reads} reads */
function matchesOf({ hit, element }, { selectors }) {
  if (!selectors) return undefined;
  const [, ...outer] = lineage(element);
  const labels = [...(element instanceof HTMLFormElement ? [] : (Reflect.get(element, "labels") ?? []))];
  const around = [element, ...outer, ...lineage(hit), ...labels];
  // A selector may name a button's icon, which a key or a click on the button's edge does not hit.
  const parts = (/** @type {string} */ selector) =>
    [element, ...labels].flatMap((whole) => [
      ...Element.prototype.querySelectorAll.call(whole, selector),
      ...(shadowOf(whole)?.querySelectorAll(selector) ?? []),
    ]);
  const match = (/** @type {string} */ selector) => {
    try {
      // A click on a control within another operates both.
      if (is(element, selector) && !outer.some((part) => is(part, NATIVE_CONTROLS))) return "itself";
    } catch {
      return "invalid";
    }
    const related =
      around.some((part) => is(part, selector)) || parts(selector).some((part) => clicked(part) === element);
    return related ? "related" : "no";
  };
  return Object.fromEntries(selectors.map((selector) => [selector, match(selector)]));
}

/** @param {Operated} target @param {Reads} reads */
function describe(target, reads) {
  const { element } = target;
  const { x, y, width, height } = element.getBoundingClientRect();
  return {
    tag_name: tagOf(element),
    id: attr(element, "id") ?? "",
    text: labelOf(element).trim(),
    aria_label: attr(element, "aria-label") ?? "",
    role: attr(element, "role") ?? "",
    href: attr(element, "href") ?? "",
    input_type: element instanceof HTMLInputElement ? element.type : "",
    names: namesOf(target),
    label: captionOf(element),
    selectors: matchesOf(target, reads),
    x,
    y,
    width,
    height,
  };
}

const STEERING =
  /^(href|ping|target|download|action|method|enctype|form.*|for|type|name|value|disabled|readonly|autocomplete|maxlength|inputmode)$/;

/**
 * All that decides what operating the target does, as one string to compare.
 * An attribute that the agent merely added, such as a marker, is left out.
 * @param {Operated} target
 */
function wiringOf({ hit, element }) {
  if (!hit.isConnected || !element.isConnected) return "";
  const form = submits(element) || takesText(hit) ? formOf(element) : null;
  const parts = [...lineage(element), ...(form ? [form] : [])];
  const attributes = (/** @type {Element} */ part) =>
    [...Element.prototype.getAttributeNames.call(part)]
      .filter((name) => STEERING.test(name) || (/^(id$|data-|hx-)/.test(name) && !addedByAgent(part, name)))
      .sort()
      .map((name) => [name, attr(part, name)]);
  const sent = form && !(takesText(element) && controlsOf(form).some(submits)) ? controlsOf(form) : [];
  return JSON.stringify([
    parts.map(attributes),
    sent.map((control) => [control.name, control.disabled, isFixed(control) && control.value]),
    // Any handler may read a hidden input.
    edits
      .map(({ node }) => node instanceof HTMLInputElement && node.type === "hidden" && node.value)
      .filter(Boolean),
    takesText(hit),
    getComputedStyle(hit).getPropertyValue("-webkit-user-modify"),
  ]);
}

/** Whether a person could not change the control's value. @param {HTMLInputElement} control */
function isFixed(control) {
  const tickOrButton = [...TICKED_TYPES, ...BUTTON_TYPES].includes(control.type);
  return control.readOnly || control.type === "hidden" || tickOrButton || is(control, ":disabled");
}

/** Where a point of this document falls in the frame's own. @param {Element} frame @param {Point} point */
function pointInside(frame, point) {
  const origin = contentOrigin(frame);
  return { x: (point.x - origin.x) / origin.scaleX, y: (point.y - origin.y) / origin.scaleY };
}

/** @param {Element} frame */
function contentOrigin(frame) {
  const box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  const scaleX = box.width / /** @type {HTMLElement} */ (frame).offsetWidth || 1;
  const scaleY = box.height / /** @type {HTMLElement} */ (frame).offsetHeight || 1;
  return {
    x: box.x + (frame.clientLeft + Number.parseFloat(style.paddingLeft)) * scaleX,
    y: box.y + (frame.clientTop + Number.parseFloat(style.paddingTop)) * scaleY,
    scaleX,
    scaleY,
  };
}

/** Whether only the browser can say what is inside: a frame, or a closed shadow root. @param {Element} hit */
function isOpaque(hit) {
  return is(hit, "iframe, frame, object, embed") || (SHADOW_HOSTS.test(tagOf(hit)) && !shadowOf(hit));
}
