// Where the things are that a screenshot must not show.

/** @typedef {{x: number, y: number, width: number, height: number}} Area */

/** The fields that a secret was typed into. @type {Set<Element>} */
const secretHolders = new Set();
/** What shownTexts last read, in its order. @type {(Text | Element)[]} */
let textSources = [];

/** Every text in which the page may repeat a secret. Statelock compares, so that no page learns one. */
function shownTexts() {
  textSources = [];
  const texts = [];
  for (const root of [document, ...liveRoots()]) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = /** @type {Text} */ (walker.currentNode);
      const parent = node.parentNode;
      if (!node.data.trim() || parent instanceof HTMLScriptElement || parent instanceof HTMLStyleElement)
        continue;
      // An option's text is drawn by its list.
      textSources.push((parent instanceof HTMLOptionElement && parent.closest("select")) || node);
      texts.push(node.data);
    }
    for (const field of root.querySelectorAll("input, textarea")) {
      textSources.push(field);
      texts.push(/** @type {HTMLInputElement} */ (field).value);
    }
  }
  return texts;
}

/** The area of a node, and of the text that overflows it. @param {Node} node @returns {Area[]} */
function areasOf(node) {
  const range = document.createRange();
  range.selectNodeContents(node);
  const boxes = [range.getBoundingClientRect()];
  if (node instanceof Element) boxes.push(Element.prototype.getBoundingClientRect.call(node));
  return boxes.map(({ x, y, width, height }) => ({ x, y, width, height }));
}

/** @param {string[]} selectors @param {number[]} secrets places in the answer of shownTexts */
function maskedAreas(selectors, secrets) {
  for (const field of secretHolders) if (!field.isConnected) secretHolders.delete(field);
  const nodes = [
    ...selectors.flatMap((selector) => queryAll(selector)),
    ...secretHolders,
    ...secrets.map((index) => textSources[index]),
  ];
  textSources = [];
  return nodes.flatMap(areasOf);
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
