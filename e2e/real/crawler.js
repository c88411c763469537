/**
 * A request that a page offers. A field whose value is null is a file.
 * @typedef {object} Call
 * @property {string} method
 * @property {string} url
 * @property {[string, string | null][]} [fields]
 * @property {boolean} [multipart]
 * @property {unknown} [json]
 */

/**
 * Sends a call from the page, and returns the calls that its answer offers. The status is 0 if there was no answer.
 * @param {{call: Call, headers: Record<string, string>}} order
 * @returns {Promise<{status: number, found: Call[]}>}
 */
// biome-ignore lint/correctness/noUnusedVariables: crawler.py calls it.
async function send({ call, headers }) {
  /** @type {Record<string, string>} */
  const samples = {
    email: "crawled@example.test",
    number: "1",
    password: "Crawled, at length",
    url: location.origin,
  };

  /** @returns {RequestInit} */
  function content() {
    if (call.json)
      return { body: JSON.stringify(call.json), headers: { ...headers, "Content-Type": "application/json" } };
    if (!call.fields) return { headers };
    if (!call.multipart) {
      return { headers, body: new URLSearchParams(call.fields.map(([name, value]) => [name, value ?? ""])) };
    }
    const body = new FormData();
    for (const [name, value] of call.fields) body.append(name, value ?? new File(["crawled"], "crawled.txt"));
    return { headers, body };
  }

  /**
   * A form is sent by each button: as served, with its blanks filled, and then with every box ticked too.
   * In that state it is also sent with each choice of a short menu, which is how bulk actions are picked.
   * @param {HTMLFormElement} form
   * @param {string} base
   * @returns {Generator<Call>}
   */
  function* submissions(form, base) {
    const controls = [...form.elements];
    const inputs = controls.filter((control) => control instanceof HTMLInputElement);
    const buttons = /** @type {HTMLButtonElement[]} */ (controls).filter(
      (control) => control.type === "submit",
    );

    /** @param {HTMLButtonElement} [button] */
    function by(button) {
      const method = (
        button?.getAttribute("formmethod") ??
        form.getAttribute("method") ??
        "GET"
      ).toUpperCase();
      const url = new URL(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", base);
      /** @type {[string, string | null][]} */
      const fields = [...new FormData(form, button)].map(([name, value]) => [
        name,
        value instanceof File ? null : value,
      ]);
      if (method === "POST") {
        return {
          method,
          url: url.href,
          fields,
          multipart: form.getAttribute("enctype") === "multipart/form-data",
        };
      }
      url.search = String(new URLSearchParams(fields.map(([name, value]) => [name, value ?? ""])));
      return { method: "GET", url: url.href };
    }
    const byEach = () => (buttons.length ? buttons.map(by) : [by()]);

    yield* byEach();
    for (const input of inputs) {
      if (input.type === "text" || input.type in samples) input.value ||= samples[input.type] ?? "crawled";
    }
    for (const area of controls) if (area instanceof HTMLTextAreaElement) area.value ||= "crawled";
    yield* byEach();
    for (const input of inputs) if (input.type === "checkbox") input.checked = true;
    yield* byEach();
    for (const menu of controls) {
      if (!(menu instanceof HTMLSelectElement) || menu.length > 10) continue;
      const served = menu.selectedIndex;
      for (const option of menu.options) {
        menu.selectedIndex = option.index;
        yield* byEach();
      }
      menu.selectedIndex = served;
    }
  }

  /**
   * @param {Document} page
   * @param {string} base
   * @returns {Generator<Call>}
   */
  function* offered(page, base) {
    for (const link of page.querySelectorAll("a[href]")) {
      const url = URL.parse(link.getAttribute("href") ?? "", base);
      if (url) yield { method: "GET", url: url.href };
    }
    for (const form of page.forms) yield* submissions(form, base);
    // Buttons that a script posts for, with the record's id beside the address.
    for (const attribute of ["data-url", "data-update-url", "hx-post"]) {
      for (const button of page.querySelectorAll(`[${attribute}]`)) {
        const id = button.getAttribute("data-id");
        const url = URL.parse(button.getAttribute(attribute) ?? "", base);
        if (url) yield { method: "POST", url: url.href, fields: id ? [["id", id]] : [] };
      }
    }
  }

  const answer = await fetch(call.url, { method: call.method, mode: "same-origin", ...content() }).catch(
    () => null,
  );
  if (!answer) return { status: 0, found: [] };
  const text = await answer.text();
  // A write may answer with a form that confirms it. Where it redirects, it is done, and what it made has no end.
  const isDone = call.method !== "GET" && answer.redirected;
  const html = answer.headers.get("Content-Type")?.startsWith("text/html") && !isDone ? text : "";
  return {
    status: answer.status,
    found: [...offered(new DOMParser().parseFromString(html, "text/html"), answer.url)],
  };
}
