// Finds what was typed in the recordings, also once a site has written it in another way.

export const MASK = "••••";

/** These say nothing of anyone, and are in many a label. */
const COMMON = new Set(
  `a accept account add address all amount an and apply approve approved archive back bill book buy cancel card cart
  change charge check checkout close com comment complete confirm contact continue copy create credit customer date
  delete deposit details document done download draft edit email export file filter find finish for from help home
  http https import in invoice invoices issue item list log login mark message name net new next no note notes now of
  ok on open order orders org out page paid pay payment payments post print product profile publish purchase receipt
  refund reject remove reply report request reset return review save search select send settings ship sign start
  status submit supplier task test the ticket to total transfer update upload user vendor view void www yes`.split(
    /\s+/,
  ),
);
const SECRET_FIELD = /pass|pwd|pin\b|secret|token|code|cv[vc]|csc|otp|card/i;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const NUMBERS = [/\d(?:[\d.,'\u00a0\u202f]*\d)?/g, /\d{1,3}(?: \d{3})+(?:[.,]\d+)?/g];

/** The same for a text and for its slug. @param {string} text */
const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

/** Without the escapes of URLs and selectors. @param {string} text */
const decode = (text) =>
  text
    .replace(/(%[0-9a-f]{2})+/gi, (run) => new URLSearchParams(`x=${run}`).get("x") ?? run)
    .replace(/\\([0-9a-f]{2}) ?/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    .replaceAll("\\", "");

/** The same for every way of writing an amount. @param {string} number */
function inCents(number) {
  const [, whole, part = ""] = /^(.*?)(?:[.,](\d{1,2}))?$/.exec(number) ?? [];
  return `${whole.replace(/\D/g, "")}${part.padEnd(2, "0")}`.replace(/^0+/, "");
}

/** @param {string} text */
const numbersIn = (text) => NUMBERS.flatMap((form) => [...text.matchAll(form)]);

/** @typedef {[start: number, end: number]} Span */

/** The number of each month, by its long and short names in the browser's language and some others. */
const MONTHS = new Map(
  [undefined, "de", "es", "fr", "it", "nl", "pt", "en-GB", "en"].flatMap((language) =>
    /** @type {const} */ (["long", "short"]).flatMap((month) =>
      Array.from({ length: 12 }, (_, i) => [
        fold(new Date(2000, i).toLocaleString(language, { month })),
        i + 1,
      ]),
    ),
  ),
);

/**
 * Reads each word as a day, a month or a year of its century, and as NaN if it is none of them.
 * Short words are passed over, as in "19th of March".
 * @param {string} text
 */
const datePartsIn = (text) =>
  [...text.matchAll(/(\d+)(?:st|nd|rd|th)?|[\p{L}\p{M}]{3,}/giu)].map((match) => ({
    span: spanOf(match),
    number: MONTHS.get(fold(match[0])) ?? Number(/^((19|20)\d\d|\d\d?)$/.exec(match[1] ?? "")?.[0]) % 100,
  }));

/** Returns the three numbers of each date, in any order. @param {string} text */
function datesIn(text) {
  const numbers = datePartsIn(text).map((part) => part.number);
  const upTo = (/** @type {number[]} */ date, /** @type {number} */ most) =>
    date.filter((n) => n >= 1 && n <= most).length;
  return numbers
    .slice(2)
    .map((_, i) => numbers.slice(i, i + 3))
    .filter((date) => !date.includes(Number.NaN) && upTo(date, 12) >= 1 && upTo(date, 31) >= 2);
}

/** Whether digits are a date with nothing between its parts, as in 19031984. @param {string} digits @param {number[]} date */
function spells(digits, date) {
  const pairs = digits.match(/..?/g)?.map(Number).sort().join();
  return digits.length === 8 && [19, 20].some((century) => [century, ...date].sort().join() === pairs);
}

/** What was typed into one field. */
class Value {
  /** @param {string} text @param {boolean} secret */
  constructor(text, secret) {
    this.secret = secret;
    this.folded = fold(text);
    this.digits = text.replace(/\D/g, "");
    this.words = (text.match(WORD) ?? []).map(fold);
    this.amounts = numbersIn(text).map(([number]) => inCents(number));
    this.dates = datesIn(text);
    this.common = !secret && this.words.every((word) => COMMON.has(word));
  }

  /** @param {string} text @param {RegExpExecArray[]} words those of the text @returns {Span[]} */
  within(text, words) {
    if (this.common) return [];
    const numbers = numbersIn(text).filter(([number]) => this.#isNumber(number));
    return [...numbers.map(spanOf), ...this.#whole(words), ...this.#parts(words), ...this.#dates(text)];
  }

  /** A shorter number, such as a quantity, would match too much that is harmless. @param {string} number */
  #isNumber(number) {
    const digits = number.replace(/\D/g, "");
    return (
      digits.length >= 3 &&
      (this.amounts.includes(inCents(number)) ||
        this.amounts.includes(digits) ||
        this.dates.some((date) => spells(digits, date)) ||
        // The end of a card's number, or a date's year.
        (digits.length >= 4 && this.digits.length >= 8 && this.digits.includes(digits)))
    );
  }

  /** A day or a month says nothing alone, but does beside another part of its date. @param {string} text @returns {Span[]} */
  #dates(text) {
    const parts = this.dates.length ? datePartsIn(text) : [];
    return parts.slice(1).flatMap((second, i) => {
      const first = parts[i];
      const hasBoth = (/** @type {number[]} */ date) =>
        date.some((n, at) => n === first.number && date.toSpliced(at, 1).includes(second.number));
      return this.dates.some(hasBoth) ? [[first.span[0], second.span[1]]] : [];
    });
  }

  /** A short word is not looked for within others. @param {RegExpExecArray[]} words @returns {Span[]} */
  #whole(words) {
    if (this.folded.length < 3) return [];
    const owners = words.flatMap((word) => [...Array(fold(word[0]).length)].map(() => word));
    const searched = words.map(([word]) => fold(word)).join("");
    /** @type {Span[]} */
    const spans = [];
    for (let at = searched.indexOf(this.folded); at >= 0; at = searched.indexOf(this.folded, at + 1)) {
      const end = at + this.folded.length;
      const apart = owners[at - 1] !== owners[at] && owners[end] !== owners[end - 1];
      if (apart || this.secret || this.folded.length >= 8)
        spans.push([owners[at].index, spanOf(owners[end - 1])[1]]);
    }
    return spans;
  }

  /** A name may be cut down to one of its words, and a longer text to a few. @param {RegExpExecArray[]} words */
  #parts(words) {
    const has = (/** @type {number} */ i) => i in words && this.words.includes(fold(words[i][0]));
    const telling = (/** @type {string} */ word) => word.length >= 3 && !COMMON.has(word);
    return words
      .filter(
        ([word], i) => has(i) && telling(fold(word)) && (this.words.length <= 4 || has(i - 1) || has(i + 1)),
      )
      .map(spanOf);
  }
}

/** @param {RegExpExecArray} match @returns {Span} */
const spanOf = (match) => [match.index, match.index + match[0].length];

export class Typed {
  #values;
  #hosts;

  /** @param {import("./recording.js").Recording[]} recordings */
  constructor(recordings) {
    const entered = recordings.flatMap(({ steps }) => steps.filter((step) => step.value));
    const isSecret = (/** @type {import("./recording.js").Step} */ step) =>
      (step.selectors ?? []).flat().some((part) => !part.startsWith("text/") && SECRET_FIELD.test(part));
    const distinct = new Map(entered.map((step) => [`${isSecret(step)} ${step.value}`, step]));
    this.#values = [...distinct.values()].map((step) => new Value(step.value ?? "", isSecret(step)));
    const urls = recordings
      .flatMap(({ steps }) => steps)
      .flatMap((step) => [step.url, step.target, ...(step.assertedEvents ?? []).map((event) => event?.url)]);
    this.#hosts = new Set(urls.flatMap((url) => URL.parse(url ?? "")?.host || []));
  }

  /**
   * Returns a text with a mask in place of each thing in it that was typed.
   * @param {string} text
   * @param {boolean} [ofButton] if set, the first word says what a button does, and is the site's own
   */
  mask(text, ofButton = false) {
    const plain = decode(text);
    const words = [...plain.matchAll(WORD)];
    const verbEnd = ofButton && /^\p{L}+$/u.test(words[0]?.[0] ?? "") ? spanOf(words[0])[1] : 0;
    const spans = this.#values
      .flatMap((value) => value.within(plain, words).filter(([, end]) => value.secret || end > verbEnd))
      .sort((a, b) => a[0] - b[0]);
    if (!spans.length) return text;
    let masked = "";
    let from = 0;
    for (const [start, end] of spans) {
      if (start > from || !masked) masked += plain.slice(from, start) + MASK;
      from = Math.max(from, end);
    }
    return masked + plain.slice(from);
  }

  /** @param {string} text */
  isIn(text) {
    return this.mask(text) !== text;
  }

  /**
   * Is isIn for a text that goes out as it is. A recorded site's name does not count, since it is never masked.
   * @param {string} text
   */
  isRepeatedIn(text) {
    const plain = decode(text);
    const words = [...plain.matchAll(WORD)];
    const hosts = [...plain.matchAll(/[\w-]+(?:\.[\w-]+)*(?::\d+)?/g)]
      .filter(([name]) => this.#hosts.has(name))
      .map(spanOf);
    return this.#values
      .flatMap((value) => value.within(plain, words))
      .some(([start, end]) => !hosts.some(([from, to]) => from <= start && end <= to));
  }
}
