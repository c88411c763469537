// Finds and fills in the elements that a recording names. It runs as agent code, in a world of its own.

// biome-ignore lint/correctness/noUnusedVariables: the player calls it by name
const recorded = (() => {
  /** @param {ParentNode} root @returns {Element[]} */
  const within = (root) =>
    [...root.querySelectorAll("*")].flatMap((e) => [e, ...(e.shadowRoot ? within(e.shadowRoot) : [])]);

  /** @param {string | null | undefined} text */
  const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();

  /** @param {Element} e */
  const textOf = (e) => tidy(e instanceof HTMLInputElement ? e.value : e.textContent);

  /** Near enough to the accessible name, since a recording gives other selectors too. @param {Element} e */
  const namesOf = (e) => [
    ...["aria-label", "alt", "title", "placeholder"].map((name) => tidy(e.getAttribute(name))),
    ...Array.from(Reflect.get(e, "labels") ?? [], textOf),
    e.matches("label") ? "" : textOf(e),
  ];

  /** @param {Element[]} all */
  const innermost = (all) => all.filter((e) => !all.some((other) => other !== e && e.contains(other)));

  /** @param {ParentNode} root @param {string} selector @returns {Element[]} */
  function query(root, selector) {
    const [, kind, rest] = /^(aria|text|xpath|pierce)\/(.*)$/s.exec(selector) ?? [];
    if (kind === "pierce") return within(root).filter((e) => e.matches(rest));
    if (kind === "text")
      return innermost(within(root).filter((e) => !e.matches("script, style") && textOf(e).includes(rest)));
    if (kind === "aria") {
      const name = tidy(rest.replace(/\[role="[^"]*"\]/, ""));
      return name ? innermost(within(root).filter((e) => namesOf(e).includes(name))) : [];
    }
    if (kind !== "xpath") return [...root.querySelectorAll(selector)];
    const found = document.evaluate(rest, root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, i) => found.snapshotItem(i)).filter(
      (e) => e instanceof Element,
    );
  }

  /** Each part of a selector is looked for within the last. @param {string[]} parts */
  function matches(parts) {
    try {
      /** @type {Element[]} */
      let found = query(document, parts[0]);
      for (const part of parts.slice(1))
        found = found.flatMap((outer) => query(outer.shadowRoot ?? outer, part));
      return found.filter((e) => e.checkVisibility());
    } catch {
      return []; // Another of the step's selectors may be valid.
    }
  }

  /** Whether a value has all that another has, at any depth. @param {any} value @param {unknown} wanted @returns {boolean} */
  const holds = (value, wanted) =>
    wanted instanceof Object
      ? Object.entries(wanted).every(([name, part]) => holds(value?.[name], part))
      : value === wanted;

  return {
    /** A selector that fits one element is trusted before one that fits many. @param {string[][]} selectors */
    find(selectors) {
      const found = selectors.map(matches);
      return (found.find((all) => all.length === 1) ?? found.find((all) => all.length > 0))?.[0] ?? null;
    },

    /** @param {string[][]} selectors */
    count: (selectors) => Math.max(0, ...selectors.map((parts) => matches(parts).length)),

    /** @param {string[][]} selectors @param {Record<string, string>} attributes @param {object} properties */
    have: (selectors, attributes, properties) =>
      (selectors.map(matches).find((all) => all.length > 0) ?? []).every(
        (e) =>
          Object.entries(attributes).every(([name, value]) => e.getAttribute(name) === value) &&
          holds(e, properties),
      ),

    /** Sets a control that takes no typing, or makes ready to type over one that does. @param {HTMLElement} e @param {string} value */
    change(e, value) {
      const type = e instanceof HTMLInputElement ? e.type : "";
      if (type === "file") return "file";
      e.focus();
      if (e instanceof HTMLSelectElement || /^(date|time|month|week|color|range)/.test(type)) {
        /** @type {HTMLInputElement} */ (e).value = value;
        for (const event of ["input", "change"]) e.dispatchEvent(new Event(event, { bubbles: true }));
        return e instanceof HTMLSelectElement ? "picked" : "set";
      }
      if (e instanceof HTMLInputElement || e instanceof HTMLTextAreaElement) e.select();
      else getSelection()?.selectAllChildren(e);
      return "type";
    },
  };
})();
