// Where the things are that a screenshot must not show.

/** @typedef {{x: number, y: number, width: number, height: number}} Area */
/** @typedef {{node: Text, start: number, end: number}} Piece */

/** The fields that a secret was typed into. @type {Set<Element>} */
const secretHolders = new Set();
/** The text that maskedAreas last gave, and where in it each node's part starts. */
let shown = { text: "", nodes: /** @type {Node[]} */ ([]), starts: /** @type {number[]} */ ([]) };
/** The parts of the document's text to cover, as of one batch of changes. */
let covered = { batch: -1, pieces: /** @type {Piece[]} */ ([]) };
/** One range measures them all, since each that exists slows the document's changes. */
const ruler = document.createRange();

const BLOCKS = new Set(["TD", "TH", "P", "LI"]);

/** @param {Node} node @param {string} text @param {string} gap */
function show(node, text, gap) {
  shown.nodes.push(node);
  shown.starts.push(shown.text.length + gap.length);
  shown.text += gap + text;
}

/** Reads the document's text as it flows, so that a number in several spans is one number. */
function showDocument() {
  for (const root of [document, ...liveRoots()]) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    let [last, space] = [/** @type {Element | null | undefined} */ (undefined), ""];
    while (walker.nextNode()) {
      const node = /** @type {Text} */ (walker.currentNode);
      const { data, parentElement: parent } = node;
      if (!data.trim()) {
        space = " ";
        continue;
      }
      if (parent instanceof HTMLScriptElement || parent instanceof HTMLStyleElement) continue;
      // A field's text is its value.
      if (parent instanceof HTMLOptionElement || parent instanceof HTMLTextAreaElement) continue;
      let block = parent;
      while (block && !BLOCKS.has(block.tagName) && getComputedStyle(block).display.startsWith("inline")) {
        block = block.parentElement;
      }
      show(node, data, block === last && !(node.previousSibling instanceof HTMLBRElement) ? space : "\n");
      [last, space] = [block, ""];
    }
  }
}

/** @param {DOMRect} box */
const inView = (box) => box.right > 0 && box.bottom > 0 && box.left < innerWidth && box.top < innerHeight;

/**
 * The areas that are known to need a mask, and the text in which Statelock is to look for more, so that no page
 * learns a secret. With again, the document's text is left out if it is still the one that was looked through.
 * @param {string[]} selectors @param {boolean} again
 */
function maskedAreas(selectors, again) {
  assumeChanged();
  if (window === top) notePicture(again);
  shown = { text: "", nodes: [], starts: [] };
  if (!again || covered.batch !== lastBatch) {
    covered = { batch: lastBatch, pieces: [] };
    showDocument();
  }
  for (const field of secretHolders) if (!field.isConnected) secretHolders.delete(field);
  const nodes = [...selectors.flatMap((selector) => queryAll(selector)), ...secretHolders];
  const areas = [...nodes.flatMap(areasOf), ...covered.pieces.flatMap(areasOfPiece)];
  for (const field of /** @type {HTMLInputElement[]} */ (queryAll("input, textarea, select"))) {
    // The dots of a password tell nothing.
    if (
      ["password", "hidden", ...TICKED_TYPES].includes(field.type) ||
      !inView(field.getBoundingClientRect())
    )
      continue;
    if (field.value && takesCredential(field)) areas.push(...visibleAreas(field));
    else if (field instanceof HTMLSelectElement && (field.multiple || field.size > 1))
      show(field, field.innerText, "\n");
    else show(field, shownValue(field) || (attr(field, "placeholder") ?? ""), "\n");
  }
  return { areas, text: shown.text.toWellFormed() };
}

/** The areas of some parts of that text. @param {[number, number][]} spans in the order of their starts */
function coverText(spans) {
  const { nodes, starts } = shown;
  const areas = [];
  let first = 0;
  for (const [start, end] of spans) {
    while (starts[first + 1] <= start) first++;
    for (let i = first; starts[i] < end; i++) {
      const node = nodes[i];
      if (node instanceof Element) areas.push(...visibleAreas(node));
      if (!(node instanceof Text)) continue;
      const piece = { node, start: Math.max(start - starts[i], 0), end: end - starts[i] };
      covered.pieces.push(piece);
      areas.push(...areasOfPiece(piece));
    }
  }
  return areas;
}

/** @param {Piece} piece */
function areasOfPiece({ node, start, end }) {
  ruler.setStart(node, Math.min(start, node.length));
  ruler.setEnd(node, Math.min(end, node.length));
  return visibleAreas(ruler);
}

/**
 * Where a field or a piece of text can be seen. A mask over one that is scrolled away,
 * or under a dialog, would hide what stands there instead.
 * @param {Element | Range} part @returns {Area[]}
 */
function visibleAreas(part) {
  const boxes = [...part.getClientRects()].filter(inView);
  if (!boxes.length) return [];
  const owner = part instanceof Range ? parentOf(part.startContainer) : part;
  if (!owner) return boxes.map(({ x, y, width, height }) => ({ x, y, width, height }));
  if (getComputedStyle(owner).visibility !== "visible") return [];
  const line = lineage(owner);
  return boxes.flatMap(({ left, top, right, bottom }) => {
    for (const outer of line) {
      const { overflowX, overflowY, position, display } = getComputedStyle(outer);
      // These two pass their overflow on to the viewport.
      if (outer === document.body || outer === document.documentElement) break;
      if (
        overflowX !== "visible" &&
        overflowY !== "visible" &&
        /^(block|flex|grid|flow-root)$/.test(display)
      ) {
        const clip = Element.prototype.getBoundingClientRect.call(outer);
        [left, top] = [Math.max(left, clip.left), Math.max(top, clip.top)];
        [right, bottom] = [Math.min(right, clip.right), Math.min(bottom, clip.bottom)];
      }
      if (position === "absolute" || position === "fixed") break;
    }
    const area = { x: left, y: top, width: right - left, height: bottom - top };
    return isUnderneath(line, area) ? [] : [area];
  });
}

/** Whether something opaque is known to lie over all of an element's area. @param {Element[]} line @param {Area} area */
function isUnderneath(line, { x, y, width, height }) {
  const stack = document.elementsFromPoint(x + width / 2, y + height / 2);
  const own = stack.indexOf(line[0]);
  // Nothing behind a modal dialog can be hit.
  const above =
    own < 0
      ? stack.filter((element) => is(element, "dialog:modal") && !line.includes(element))
      : stack.slice(0, own);
  return above.some((element) => {
    const box = Element.prototype.getBoundingClientRect.call(element);
    return (
      !line.includes(element) &&
      getComputedStyle(element).backgroundColor.startsWith("rgb(") &&
      lineage(element).every((outer) => getComputedStyle(outer).opacity === "1") &&
      Math.min(x - box.left, y - box.top, box.right - x - width, box.bottom - y - height) >= 0
    );
  });
}

/** The area of a node, and of the text that overflows it. @param {Node} node @returns {Area[]} */
function areasOf(node) {
  const range = document.createRange();
  range.selectNodeContents(node);
  const boxes = [range.getBoundingClientRect()];
  if (node instanceof Element) boxes.push(Element.prototype.getBoundingClientRect.call(node));
  return boxes.map(({ x, y, width, height }) => ({ x, y, width, height }));
}

/** What a screenshot shows: the viewport with its scroll bars, or a part of it if the page is pinched or a phone's. */
function pictureArea() {
  const seen = window.visualViewport;
  if (!seen || seen.scale === 1) return { x: 0, y: 0, width: innerWidth, height: innerHeight };
  return { x: seen.offsetLeft, y: seen.offsetTop, width: seen.width, height: seen.height };
}

/** Moves areas of a frame's viewport to this document's. @param {Element} frame @param {Area[]} areas */
function areasOutside(frame, areas) {
  const box = frame.getBoundingClientRect();
  const turned = lineage(frame).some((element) => {
    const { transform, rotate, scale, zoom } = getComputedStyle(element);
    const { a, b, c, d, is2D } = new DOMMatrix(transform);
    return (
      !is2D ||
      b !== 0 ||
      c !== 0 ||
      a < 0 ||
      d < 0 ||
      rotate !== "none" ||
      scale.includes("-") ||
      zoom !== "1"
    );
  });
  const origin = contentOrigin(frame);
  return areas.map((area) => {
    if (turned) return { x: box.x, y: box.y, width: box.width, height: box.height };
    const left = origin.x + area.x * origin.scaleX;
    const upper = origin.y + area.y * origin.scaleY;
    const [x, y] = [Math.max(left, box.left), Math.max(upper, box.top)];
    const width = Math.min(left + area.width * origin.scaleX, box.right) - x;
    return { x, y, width, height: Math.min(upper + area.height * origin.scaleY, box.bottom) - y };
  });
}
