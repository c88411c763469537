// What a reviewer approves, beyond the policy's fields: which element, and what has been entered.

/** @type {WeakMap<Element, number>} */
const serials = new WeakMap();
let lastSerial = 0;

/** Describes the target that was last judged. */
function subject() {
  if (!lock) throw new Error("nothing was judged in this document");
  const { element } = lock.target;
  if (!serials.has(element)) serials.set(element, ++lastSerial);
  const line = lineage(element);
  const place = (/** @type {Element} */ part) => [...(part.parentNode?.children ?? [])].indexOf(part);
  const controls = /** @type {HTMLInputElement[]} */ (queryAll("input, select, textarea"));
  const entered = controls
    .filter((control) => control.type !== "hidden" && !BUTTON_TYPES.includes(control.type))
    .map((control) => (isPassword(control) ? "" : stateOf(control)));
  const row = line.find((part) => is(part, "tr, li, [role=row], [role=listitem]"));
  return {
    element: `${performance.timeOrigin} ${serials.get(element)}`,
    path: line.map(place).join(),
    row: [...(row?.childNodes ?? [])].map((cell) => cell.textContent).join(" "),
    entered: JSON.stringify(entered),
  };
}
