// The agent's edits to the document, and the document as it would be without them.
//
// Changes arrive in batches. Each is announced with a stack trace whose asynchronous parent is
// the code that made the batch's first change; Statelock then says which batches are the agent's.

/** Batches whose author has not been settled. @type {Map<number, MutationRecord[]>} */
const batches = new Map();
let lastBatch = 0;
/** The agent's edits that still stand, oldest first. @type {Edit[]} */
let edits = [];
/** @type {Set<() => void>} */
const onChange = new Set();

const observer = new MutationObserver((records) => {
  announce(records);
  checkMidDispatch();
});

/** @param {Node} scope */
function watch(scope) {
  observer.observe(scope, {
    subtree: true,
    childList: true,
    attributes: true,
    attributeOldValue: true,
    characterData: true,
    characterDataOldValue: true,
  });
}

/** Comes before each reading of a document that is not watched. */
function assumeChanged() {
  if (GUARDING) return;
  lastBatch++;
  findRoots(document);
}

/** Ends the current batch, where another author takes over within one task. */
function flush(kind = "edit") {
  announce(observer.takeRecords(), kind);
}

/** @param {MutationRecord[]} records */
function announce(records, kind = "edit") {
  if (!records.length) return;
  batches.set(++lastBatch, records);
  tell({ kind, batch: lastBatch });
  /** @type {Set<Node>} */
  const added = new Set();
  for (const record of records) {
    const { target, type } = record;
    if (type === "attributes" && record.attributeName === "type" && record.oldValue === "password") {
      revealed.add(target);
    }
    if (type !== "childList") continue;
    // document.open() removes every listener along with the old content.
    if (target === document) listenToWindow();
    const covered = added.has(target);
    for (const node of record.addedNodes) {
      if (!(node instanceof Element)) continue;
      added.add(node);
      if (!covered) findRoots(node);
    }
  }
  for (const wake of onChange) wake();
}

/** Settles every batch up to last, which is the agent's if blamed. @param {number} last */
function settle(last, blamed = false) {
  let finding = null;
  for (const [id, records] of batches) {
    if (id > last) break;
    batches.delete(id);
    if (id === last && blamed) {
      records.forEach(noteEdit);
      finding = disarm(records);
    } else {
      edits = surviving(edits, records);
    }
  }
  liveRoots();
  return finding;
}

/** @param {MutationRecord} record */
function noteEdit(record) {
  const { target: node, attributeName: name, oldValue: before } = record;
  if (record.type === "childList") {
    // Taking back its own nodes leaves no trace.
    const removed = [...record.removedNodes].filter((gone) => {
      const adding = edits.findLast(
        (e) => e.kind === "children" && e.node === node && e.added.includes(gone),
      );
      if (adding?.kind === "children") adding.added = adding.added.filter((kept) => kept !== gone);
      return !adding;
    });
    const { previousSibling: previous, nextSibling: next } = record;
    edits.push({ kind: "children", node, added: [...record.addedNodes], removed, previous, next });
    edits = edits.filter((edit) => edit.kind !== "children" || edit.added.length || edit.removed.length);
  } else if (name === null) {
    noteValue({ kind: "text", node, name: "", before, after: node.nodeValue });
  } else {
    noteValue({ kind: "attribute", node, name, before, after: attr(/** @type {Element} */ (node), name) });
    // Having been a password field counts only if the site made it one.
    const first = edits.find(
      (edit) => edit.kind === "attribute" && edit.node === node && edit.name === "type",
    );
    if (first?.kind === "attribute" && first.before !== "password") revealed.delete(node);
  }
}

/** @param {ValueEdit} edit */
function noteValue(edit) {
  const earlier = /** @type {ValueEdit | undefined} */ (
    edits.find((e) => e.kind === edit.kind && e.node === edit.node && e.name === edit.name)
  );
  if (earlier) earlier.after = edit.after;
  else edits.push(edit);
}

/** What is left of the edits once the site has made these changes. @param {Edit[]} list @param {MutationRecord[]} records */
function surviving(list, records) {
  return list.filter(
    (edit) => !records.some((record) => record.target === edit.node && overwrites(record, edit)),
  );
}

/** @param {MutationRecord} record @param {Edit} edit */
function overwrites(record, edit) {
  if (edit.kind === "text") return record.type === "characterData";
  // The site changes these two a token at a time, which leaves the agent's tokens in place.
  if (edit.kind !== "children") return record.attributeName === edit.name && !(edit.name in SEPARATORS);
  const gone = [...record.removedNodes];
  if (edit.added.length) return edit.added.every((node) => gone.includes(node));
  return gone.length > 0 && !record.previousSibling && !record.nextSibling;
}

/** @type {Record<string, string>} */
const SEPARATORS = { class: " ", style: ";" };

/** @param {Element} element @param {string} name */
function addedByAgent(element, name) {
  return edits.some(
    (e) => e.kind === "attribute" && e.node === element && e.name === name && e.before === null,
  );
}

/** The attribute's value without the edit. @param {ValueEdit} edit @param {string | null} now */
function reverted(edit, now) {
  const separator = SEPARATORS[edit.name];
  if (!separator || now === edit.after) return edit.before;
  const [before, after, current] = [edit.before, edit.after, now].map((value) =>
    (value ?? "").split(separator).map((token) => token.trim()),
  );
  const kept = current.filter((token) => before.includes(token) || !after.includes(token));
  return [...kept, ...before.filter((token) => !after.includes(token))].join(separator);
}

/** @param {Element} element @param {string} name @param {string | null} value */
function setAttr(element, name, value) {
  // A page's content security policy may refuse a style attribute, but never the style object.
  if (name === "style" && value !== null) /** @type {HTMLElement} */ (element).style.cssText = value;
  else if (value === null) Element.prototype.removeAttribute.call(element, name);
  else Element.prototype.setAttribute.call(element, name, value);
}

/** Takes one edit back and returns the steps that restore it. @param {Edit} edit @returns {(() => void)[]} */
function undo(edit) {
  const { node } = edit;
  if (edit.kind === "children") {
    const move = (
      /** @type {Node} */ child,
      /** @type {Node | null} */ parent,
      /** @type {Node | null} */ next,
    ) => {
      if (parent) parent.insertBefore(child, next?.parentNode === parent ? next : null);
      else child.parentNode?.removeChild(child);
    };
    const moveForNow = (/** @type {Node} */ child, /** @type {Node | null} */ parent) => {
      const { parentNode, nextSibling } = child;
      const after = edit.previous?.parentNode === node ? edit.previous.nextSibling : node.firstChild;
      move(child, parent, edit.previous && edit.previous.parentNode !== node ? edit.next : after);
      return () => move(child, parentNode, nextSibling);
    };
    return [
      ...edit.added.filter((child) => child.parentNode === node).map((child) => moveForNow(child, null)),
      ...edit.removed
        .filter((child) => !child.parentNode)
        .reverse()
        .map((child) => moveForNow(child, node)),
    ];
  }
  const element = /** @type {HTMLInputElement} */ (node);
  /** @type {[string | null, (value: string | null) => void]} */
  const [now, write] =
    edit.kind === "attribute"
      ? [attr(element, edit.name), (value) => setAttr(element, edit.name, value)]
      : edit.kind === "text"
        ? [node.nodeValue, (value) => Reflect.set(node, "nodeValue", value)]
        : [stateOf(element), (value) => restore(element, value ?? "")];
  if (edit.kind === "control" && now !== edit.after) return [];
  write(reverted(edit, now));
  return [() => write(now)];
}

function standingEdits() {
  const unsettled = edits.length ? [...batches.values()].flat() : [];
  return surviving(edits, unsettled).filter((edit) => {
    if (edit.kind === "children") return true;
    return (
      (edit.before ?? "") !== (edit.after ?? "") || (edit.name !== "style" && edit.before !== edit.after)
    );
  });
}

/** @type {(() => void)[]} */
let redoSteps = [];
/** @type {(() => void) | null} */
let restoreCaret = null;

/** Returns a way back to the present focus and selection, which a node loses when it is moved or rewritten. */
function caret() {
  const focused = /** @type {HTMLElement | null} */ (focusedElement());
  const ends = () => {
    const s = getSelection();
    return /** @type {const} */ ([s?.anchorNode, s?.anchorOffset ?? 0, s?.focusNode, s?.focusOffset ?? 0]);
  };
  const was = ends();
  return () => {
    if (focusedElement() !== focused) focused?.focus({ preventScroll: true });
    // A field keeps a selection of its own.
    if (focused instanceof HTMLInputElement || focused instanceof HTMLTextAreaElement) return;
    if (was[0] && was[2] && ends().some((now, i) => now !== was[i]))
      getSelection()?.setBaseAndExtent(was[0], was[1], was[2], was[3]);
  };
}

/** Takes back the agent's edits, and reports whether there were any. */
function rewind() {
  flush();
  const standing = standingEdits();
  muted = true;
  if (standing.length) restoreCaret = caret();
  for (const edit of standing.reverse()) redoSteps.push(...undo(edit));
  return redoSteps.length > 0;
}

function replay() {
  try {
    for (const step of redoSteps.reverse()) step();
    restoreCaret?.();
  } finally {
    [redoSteps, restoreCaret] = [[], null];
    observer.takeRecords();
    muted = false;
  }
}

/**
 * Runs read on the page as the site made it. It returns undefined if that is how the page is.
 * @template T @param {Reads} reads @param {() => T} read
 */
function withoutEdits(reads, read) {
  // Each frame has a guard of its own, which keeps that frame's edits.
  const framed = reads.queries.filter((query) => query.frame && readQuery(query, new Set()).found);
  const frames = new Set(framed.map((query) => documentFor(query)?.defaultView));
  const signal = (/** @type {string} */ data) =>
    [...frames].filter(
      (view) => !view?.dispatchEvent(new PointerEvent(SIGNAL, { pointerType: data, cancelable: true })),
    );
  try {
    const edited = signal("rewind").length > 0;
    return rewind() || edited ? read() : undefined;
  } finally {
    replay();
    signal("replay");
  }
}
