// File inputs, which Statelock fills with no pointer or focus to say where.

/** The input that the next upload is for. It need not be in the document. @type {HTMLInputElement | null} */
let chosen = null;

/** Aims at a file input, if it belongs to this document. @param {Node} node */
function choose(node) {
  if (node.ownerDocument !== document) return "elsewhere";
  if (!(node instanceof HTMLInputElement) || node.type !== "file") return "other";
  chosen = node;
  return "chosen";
}

/** The site hears of the files only while what was judged still stands. @param {Event} event @param {HTMLInputElement} input */
function onFilesSet(event, input) {
  flush();
  if (lock?.target.element === input && !lock.doubtful && stillStands(lock)) return;
  const target = { hit: input, element: input, activates: false };
  swallowing = askAbout(target, { kind: "input", what: "input" }) === "deny";
  if (!swallowing) return;
  input.value = "";
  withhold(event);
}
