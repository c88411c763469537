// The frame round every page: the header, signing in, and passing messages.

import { Api, ApiError } from "./api.js";
import { fill, h } from "./dom.js";

/** @typedef {"reviewer" | "auditor"} Role */
/** @typedef {{ id: string, tenant: string, role: Role }} Person */

const SIGN_IN_PATIENCE = 15000;
const toasts = h("div", { class: "toasts", role: "status" });

/**
 * Draws the frame, and resolves once the person has signed in with a key of the role.
 * With no role there is no sign-in, and person is null. `tools` is the header's free space.
 * @param {{ title: string, role?: Role, patience?: number }} page patience is that of the Api
 * @returns {Promise<{ main: HTMLElement, tools: HTMLElement, api: Api, person: Person | null, key: string }>}
 */
export async function start({ title, role, patience }) {
  const main = h("main");
  const tools = h("div", { class: "row grow" });
  const logo = h("img", { src: new URL("icon.svg", import.meta.url).href, alt: "", width: 26, height: 26 });
  const brand = h("div", { class: "brand" }, logo, h("b", {}, "Statelock"), h("h1", {}, title));
  const header = h("header", { class: "top" }, brand, tools);
  fill(document.body, header, main, toasts);
  if (!role) return { main, tools, api: new Api(), person: null, key: "" };

  // The key lasts as long as the tab, and never enters an address or a cookie.
  const slot = `statelock.${role}`;
  const forget = () => {
    sessionStorage.removeItem(slot);
    location.reload();
  };
  const signOut = () => {
    localStorage.setItem(SOMEONE_ELSE, "yes");
    forget();
  };
  const { person, headers } = await signIn(main, role, slot);
  fill(main);
  const name = h("span", {}, h("b", {}, person.id), h("span", { class: "muted" }, ` · ${person.tenant}`));
  header.append(
    h("div", { class: "person" }, name, h("button", { class: "quiet", onclick: signOut }, "Sign out")),
  );
  return {
    main,
    tools,
    api: new Api(headers, forget, patience),
    person,
    key: sessionStorage.getItem(slot) ?? "",
  };
}

/**
 * Shows a passing message.
 * @param {string} text
 * @param {"ok" | "bad" | "info"} [tone]
 */
export function toast(text, tone = "info") {
  const note = h("div", { class: `notice ${tone}` }, text);
  toasts.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10000 : 4000);
}

/**
 * @param {HTMLElement} main
 * @param {Role} role
 * @param {string} slot
 * @returns {Promise<{ person: Person, headers: Record<string, string> }>}
 */
async function signIn(main, role, slot) {
  const open = new Api({}, undefined, SIGN_IN_PATIENCE);
  /** @type {{ authentication: boolean, single_sign_on?: boolean }} */
  const { authentication, single_sign_on } = (await answered(main, () => open.get("sign-in"))) ?? {
    authentication: true,
  };
  const signedOn = await returnFromProvider(open);

  /** @param {string} entered a key, or a name when authentication is off */
  const attempt = async (entered) => {
    if (!/^[ -~]+$/.test(entered)) throw new Error("Use only unaccented letters, digits and punctuation.");
    /** @type {Record<string, string>} */
    const headers = authentication
      ? { Authorization: `Bearer ${entered}` }
      : { [`X-Statelock-${role}-Id`]: entered };
    const person = await new Api(headers, undefined, SIGN_IN_PATIENCE).get(`sign-in/${role}`);
    sessionStorage.setItem(slot, entered);
    return { person, headers };
  };

  const kept = signedOn.pass ?? sessionStorage.getItem(slot);
  const resumed = kept && (await answered(main, () => attempt(kept)));
  if (resumed) return resumed;

  return new Promise((resolve) => {
    const problem = h(
      "p",
      { class: "notice bad", role: "alert", hidden: !signedOn.problem },
      signedOn.problem,
    );
    const input = h("input", {
      type: authentication ? "password" : "text",
      autocomplete: authentication ? "current-password" : "username",
      placeholder: authentication && "slk_…",
      required: true,
    });
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      attempt(input.value.trim()).then(resolve, (error) => {
        const refused = error instanceof ApiError && error.status === 401;
        fill(problem, refused ? `This is not a valid ${role} key.` : error.message);
        problem.hidden = false;
      });
    };
    const hint = authentication
      ? ["Your operator makes one with ", h("code", {}, `statelock keygen --${role} NAME`), "."]
      : "Authentication is off on this server, so any name is accepted.";
    fill(
      main,
      h(
        "form",
        { class: "card stack sign-in", onsubmit },
        h("h2", {}, "Sign in"),
        single_sign_on &&
          h("button", { class: "primary", type: "button", onclick: goToProvider }, "Use single sign-on"),
        h("label", {}, authentication ? `Your ${role} key` : "Your name", input),
        problem,
        h("button", { class: single_sign_on ? "" : "primary" }, "Sign in"),
        h("p", { class: "muted small" }, hint),
      ),
    );
    input.focus();
  });
}

/**
 * Repeats a call while the server is out, which says nothing of a key. It resolves to null for a refusal.
 * @template T @param {HTMLElement} main @param {() => Promise<T>} call @returns {Promise<T | null>}
 */
async function answered(main, call) {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ApiError) || (error.status > 0 && error.status < 500)) return null;
      fill(main, h("p", { class: "notice bad", role: "alert" }, `${error.message} Trying again…`));
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}

/** Set after a sign-out or a refusal, so that the provider does not sign the same person in unasked. */
const SOMEONE_ELSE = "statelock.someone-else";

/** Holds the page's place while the person is at the identity provider. */
const AWAY = "statelock.away";

function goToProvider() {
  sessionStorage.setItem(AWAY, location.hash);
  const prompt = localStorage.getItem(SOMEONE_ELSE) ? "&prompt=login" : "";
  location.href = `sign-in/start?page=${location.pathname.split("/").at(-1)}${prompt}`;
}

/** @param {Api} api @returns {Promise<{ pass?: string, problem?: string }>} */
async function returnFromProvider(api) {
  const place = sessionStorage.getItem(AWAY);
  if (place === null) return {};
  sessionStorage.removeItem(AWAY);
  if (place) history.replaceState(null, "", place);
  const result = await api.post("sign-in/result", {}).catch((error) => ({ problem: error.message }));
  localStorage.setItem(SOMEONE_ELSE, result.pass ? "" : "yes");
  return result;
}
