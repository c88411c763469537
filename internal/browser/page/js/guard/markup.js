// Markup from the agent that would run as the site, or load something with no script to blame.

const URL_ATTRIBUTES = /^(src|srcset|imagesrcset|poster|data|background|ping)$/;
const LOADING_STYLE =
  /url\(\s*(?!["'\s]|data:|#)|url\(\s*["'](?!data:|#)|image-set\(|@import|\\[\da-f]{1,6}\s?\w*\(|\\\w+\(/i;

/** @param {Element} element @param {string} name @returns {"script" | "load" | null} */
function dangerOf(element, name) {
  const value = attr(element, name);
  if (value === null) return null;
  if ((name.startsWith("on") && name in element) || name === "srcdoc") return "script";
  const link = /^(xlink:)?href$/.test(name);
  const url = link || URL_ATTRIBUTES.test(name) || name.endsWith("action") ? URL.parse(value) : null;
  if (url?.protocol === "javascript:") return "script";
  const runs = is(element, "script, iframe, frame, object, embed");
  if (runs && (url?.protocol === "data:" || url?.protocol === "blob:")) return "script";
  if (is(element, "base") || (is(element, "meta[http-equiv]") && name === "content")) return "script";
  if (name === "type" && is(element, "script") && /speculationrules|importmap/i.test(value)) return "script";
  if (name === "style") return LOADING_STYLE.test(value) ? "load" : null;
  const loads = URL_ATTRIBUTES.test(name) || (link && !is(element, "a, area"));
  return loads && !/^\s*(data:|blob:|about:blank|#|$)/i.test(value) ? "load" : null;
}

/**
 * Removes the dangerous parts of the agent's changes, and describes the worst.
 * @param {MutationRecord[]} records @returns {Finding | null}
 */
function disarm(records) {
  /** @type {Finding[]} */
  const findings = [];
  const inspect = (/** @type {Element} */ element, /** @type {string} */ name) => {
    const kind = dangerOf(element, name);
    if (!kind) return;
    findings.push({ kind, what: `the ${name} attribute of <${tagOf(element).toLowerCase()}>` });
    setAttr(element, name, null);
  };
  const inspectSheet = (/** @type {Node | null} */ node) => {
    if (!(node instanceof Element) || !is(node, "style") || !LOADING_STYLE.test(node.textContent)) return;
    findings.push({ kind: "load", what: "a style sheet" });
    node.textContent = "";
  };
  // Moving the site's own markup does not make it the agent's.
  const moved = new Set(edits.flatMap((edit) => (edit.kind === "children" ? edit.removed : [])));
  flush();
  for (const { target, attributeName, addedNodes } of records) {
    if (attributeName) inspect(/** @type {Element} */ (target), attributeName);
    else inspectSheet(target instanceof Text ? target.parentNode : target);
    for (const node of addedNodes) {
      if (!(node instanceof Element) || moved.has(node)) continue;
      const scopes = [node, ...liveRoots().filter((root) => lineage(root.host).includes(node))];
      for (const element of [node, ...scopes.flatMap((scope) => [...scope.querySelectorAll("*")])]) {
        for (const name of Element.prototype.getAttributeNames.call(element)) inspect(element, name);
        inspectSheet(element);
      }
    }
  }
  observer.takeRecords();
  return findings.find((finding) => finding.kind === "script") ?? findings[0] ?? null;
}

/** Whether the node is in something that the agent inserted. @param {Node} node */
function madeByAgent(node) {
  const start = node instanceof ShadowRoot ? node.host : node;
  if (!(start instanceof Element)) return false;
  if (!start.isConnected) return true;
  const line = /** @type {Node[]} */ (lineage(start));
  const moved = edits.flatMap((edit) => (edit.kind === "children" ? edit.removed : []));
  if (moved.some((site) => line.includes(site))) return false;
  return edits.some((edit) => edit.kind === "children" && edit.added.some((added) => line.includes(added)));
}
