// Reading what a policy asks of a document.

const TEXT_LIMIT = 2_000_000;
const LIST_LIMIT = 10_000;

/** Fields that a "show password" button has turned into text. @type {WeakSet<Node>} */
const revealed = new WeakSet();

/** @param {Element} element */
function isPassword(element) {
  if (tagOf(element) !== "INPUT") return false;
  return is(element, '[type="password" i], [autocomplete*="-password" i]') || revealed.has(element);
}

const CREDENTIAL_NAMES = new RegExp(
  [
    "(card|cc) ?(number|num\\b|no\\b)|credit ?card$|\\b(cv[vc]|csc|[th]?otp|2fa|mfa|pin)\\b|one ?time ?(code|pass)",
    "(security|verification|auth|authentication|authenticator|sms|two factor) ?code|pass(word|code|phrase)",
    "(recovery|backup|log ?in|sign ?in|digit) ?code|code (that )?(we |was )?(sent|texted|emailed|from your)",
  ].join("|"),
);

/**
 * Whether what is typed into a field must not be kept: a password, a card's number or code, or a one-time code.
 * Few sites set autocomplete, so the field's names count too.
 * @param {Element} element
 */
function takesCredential(element) {
  if (isPassword(element)) return true;
  if (tagOf(element) !== "INPUT") return false;
  const field = /** @type {HTMLInputElement} */ (element);
  if (!["text", "tel", "number"].includes(field.type)) return false;
  // A row of boxes takes a code digit by digit.
  const isBox = field.maxLength === 1 && (field.type !== "text" || field.inputMode === "numeric");
  if (isBox || /\b(cc-number|cc-csc|one-time-code)\b/i.test(attr(field, "autocomplete") ?? "")) return true;
  const names = ["name", "id", "placeholder", "aria-label"].map((name) => attr(field, name) ?? "");
  return [...names, ...[...(field.labels ?? [])].map((label) => label.textContent)].some((name) => {
    const words = name.replace(/[a-z](?=[A-Z])|[a-zA-Z](?=\d+$)/g, "$& ");
    return CREDENTIAL_NAMES.test(
      words
        .replace(/[\W_]+/g, " ")
        .trim()
        .toLowerCase(),
    );
  });
}

/** The values of card and code fields that have been read since an observation began. @type {Set<string>} */
const entered = new Set();

/** Notes a value that the record must not keep, if the element holds one. @param {Element} element */
function noteEntered(element) {
  const { value } = /** @type {HTMLInputElement} */ (element);
  if (tagOf(element) === "INPUT" && value && takesCredential(element)) entered.add(value);
}

/** @param {Element} element */
function isShown(element) {
  if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  const view = element.ownerDocument.defaultView ?? window;
  return box.width > 1 && box.height > 1 && box.right + view.scrollX > 0 && box.bottom + view.scrollY > 0;
}

/** Tag names, not classes: the element may belong to a frame. @param {Element} element */
function shownValue(element, composite = composites()) {
  const tag = tagOf(element);
  if (tag === "INPUT" || tag === "TEXTAREA") return /** @type {HTMLInputElement} */ (element).value;
  if (tag !== "SELECT") return textOf(element, composite).trim();
  return [.../** @type {HTMLSelectElement} */ (element).selectedOptions].map((o) => o.label).join(", ");
}

/** @param {Query} query @returns {Document | null} */
function documentFor(query) {
  if (!query.frame) return document;
  return /** @type {HTMLIFrameElement | undefined} */ (queryAll(query.frame)[0])?.contentDocument ?? null;
}

/** @param {Query} query @param {Set<Element>} composite @returns {Reading} */
function readQuery(query, composite) {
  try {
    const doc = documentFor(query);
    if (!doc) return { found: false, problem: `no same-origin frame matches ${query.frame}` };
    const matches = queryAll(query.selector, doc);
    if (query.read === "count") {
      return { found: true, value: String((query.visible ? matches.filter(isShown) : matches).length) };
    }
    if (query.read === "list")
      return readList(query, query.visible ? matches.filter(isShown) : matches, composite);
    const element = query.visible ? matches.find(isShown) : matches[0];
    if (!element) return { found: false };
    const value = query.attribute ? attr(element, query.attribute) : shownValue(element, composite);
    if (value === null) return { found: false };
    const typed = query.remembered && holdsEntry(element);
    if (query.read === "length") return { found: true, value: String([...value].length), entered: typed };
    if (isPassword(element)) return { found: false, problem: "it is a password field, which is never read" };
    noteEntered(element);
    return { found: true, value, entered: typed };
  } catch (error) {
    return { found: false, problem: String(error) };
  }
}

/** One item a line. @param {Query} query @param {Element[]} elements @param {Set<Element>} composite @returns {Reading} */
function readList(query, elements, composite) {
  if (elements.length > LIST_LIMIT) return { found: false, problem: `it has more than ${LIST_LIMIT} items` };
  if (elements.some(isPassword))
    return { found: false, problem: "it is a password field, which is never read" };
  const items = elements.map((element) => {
    const value = query.attribute ? (attr(element, query.attribute) ?? "") : shownValue(element, composite);
    return value.replace(/\s+/g, " ").trim();
  });
  return {
    found: items.length > 0,
    value: items.join("\n"),
    entered: query.remembered && elements.some(holdsEntry),
  };
}

function readText(composite = composites()) {
  const top = document.body ?? document.documentElement;
  const value = top ? textOf(top, composite) : "";
  return { value: value.slice(0, TEXT_LIMIT), truncated: value.length > TEXT_LIMIT };
}

/** @param {Reads} reads @returns {PageValues} */
function readValues(reads) {
  const composite = composites();
  const marked = queryAll("[data-statelock-key]").filter((element) => !isPassword(element));
  marked.forEach(noteEntered);
  return {
    url: location.href,
    title: document.title,
    text: reads.text ? readText(composite) : null,
    markup: marked.map((element) => ({
      key: attr(element, "data-statelock-key") ?? "",
      value: attr(element, "data-statelock-value") || shownValue(element, composite),
    })),
    enteredKeys: marked
      .filter((element) => isControl(element) || /** @type {HTMLElement} */ (element).isContentEditable)
      .filter(holdsEntry)
      .map((element) => attr(element, "data-statelock-key") ?? ""),
    readings: Object.fromEntries(reads.queries.map((query) => [query.id, readQuery(query, composite)])),
  };
}
