// The live view of a running session, and its takeover. Its address names the session: #session=ID.

import { Api } from "../shell/api.js";
import { confirm } from "../shell/confirm.js";
import { badge, fill, h, refill, untrusted } from "../shell/dom.js";
import { start } from "../shell/shell.js";
import { questions } from "./questions.js";
import { stageView } from "./stage.js";

/** @import { Message, Send, State } from "./types.js" */

const PATIENCE = 15000;
const address = new URLSearchParams(location.hash.slice(1));
const named = () => new URLSearchParams(location.hash.slice(1)).get("session") ?? "";

// `statelock login` gives a pass for this one view. It leaves the address at once.
const slot = `statelock.pass.${named()}`;
if (address.has("pass")) {
  sessionStorage.setItem(slot, address.get("pass") ?? "");
  history.replaceState(null, "", `#${new URLSearchParams({ session: named() })}`);
}
const pass = sessionStorage.getItem(slot);
const shell = await start({ title: "Live view", role: pass ? undefined : "reviewer", patience: PATIENCE });
// Single sign-on has only now put the address back.
const path = `running-sessions/${encodeURIComponent(named())}/live`;
const key = pass ?? shell.key;
const api = pass
  ? new Api({ Authorization: `Bearer ${pass}`, "X-Statelock-Reviewer-Id": pass }, undefined, PATIENCE)
  : shell.api;

/** @type {WebSocket | null} */
let socket = null;
/** @type {State | null} */
let state = null;
/** Ends with the connection, and with it any question whose answer would be lost. It begins with the first state. */
let connection = /** @type {AbortController | null} */ (null);
let saving = false;
let fading = 0;
/** @type {Send} */
const send = (order) => {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(order));
};

const heading = h("div", { class: "row" });
const notices = h("div", { class: "stack notices" });
const trouble = h("p", { class: "notice bad trouble", role: "alert", hidden: true });
const tabs = h("nav", { class: "tabs", "aria-label": "Tabs" });
const note = h("input");
const stage = stageView(send, () => report(""));
const ask = questions(send);
const back = !pass && h("a", { class: "button quiet", href: "review" }, "← Reviews");
fill(shell.tools, back);
fill(shell.main, h("div", { class: "stack live" }, heading, notices, trouble, tabs, stage.element));

/** @param {string} problem */
function report(problem) {
  trouble.hidden = !problem;
  fill(trouble, untrusted(problem));
  // On a phone it covers the buttons.
  clearTimeout(fading);
  fading = setTimeout(() => trouble.setAttribute("hidden", ""), 10000);
}

async function takeOver() {
  const confirmed = await confirm({
    title: "Take control?",
    text: h("p", {}, "The agent waits until you hand back. If you leave without that, its session ends."),
    button: "Take control",
    kind: "primary",
    signal: connection?.signal,
  });
  if (confirmed) send({ type: "take" });
}

async function handBack() {
  const signingIn = state?.signing_in;
  const confirmed = await confirm({
    title: signingIn ? "Save this login?" : "Hand back to the agent?",
    text: h(
      "p",
      {},
      signingIn ? "The agent will start signed in as you are now." : "It goes on from this page.",
    ),
    button: signingIn ? "Save" : "Hand back",
    kind: "primary",
    comment: signingIn ? undefined : note,
    label: "Note for the agent (optional)",
    signal: connection?.signal,
  });
  if (!confirmed) return;
  saving = Boolean(signingIn);
  send({ type: "hand_back", text: note.value });
}

/** @param {State} now */
function draw(now) {
  const { agent_id, help, person, yours, ready, signing_in } = now;
  if (state?.yours && !yours) note.value = "";
  const began = yours && ready && !(connection && state?.yours && state.ready);
  state = now;
  connection ??= new AbortController();
  const standing = yours
    ? badge(ready ? "You have control" : "Waiting for the agent's last action", ready ? "ok" : "warn")
    : badge(person ? `${person} has control` : "The agent has control", person ? "warn" : "info");
  const label = !yours ? "Take control" : signing_in ? "Save" : "Hand back";
  refill(
    heading,
    h("h2", {}, signing_in && "Sign in for ", untrusted(agent_id)),
    h("div", { class: "grow", role: "status" }, standing),
    h("button", { class: "primary", "data-key": "control", onclick: yours ? handBack : takeOver }, label),
  );
  fill(
    notices,
    help !== "" && h("p", { class: "notice info" }, "The agent asks: ", h("q", {}, untrusted(help))),
    yours &&
      !signing_in &&
      h(
        "p",
        { class: "notice warn small" },
        "Code that the agent left in the page could record your keys. One-time codes here, passwords by ",
        h("code", {}, "statelock login"),
        ".",
      ),
  );
  refill(
    tabs,
    now.tabs.map(({ id, url }) =>
      h(
        "button",
        {
          "aria-current": String(id === now.tab),
          "data-key": id,
          title: url,
          onclick: () => send({ type: "show", tab: id }),
        },
        h("span", { class: "clip" }, untrusted(url.replace(/^https:\/\//, "") || "about:blank")),
      ),
    ),
  );
  stage.update(now);
  if (began) stage.focus();
  ask(now);
}

/** Takes away all with which the person could give an order. */
function disconnect() {
  connection?.abort();
  connection = null;
  ask(null);
  stage.update({ tab: "", yours: false });
  fill(heading, h("div", { role: "status" }, badge("Not connected", "bad")));
  fill(tabs);
}

/** @param {string} tone @param {string} text */
function finish(tone, text) {
  state = null;
  disconnect();
  fill(shell.main, h("p", { class: `notice ${tone}`, role: "status" }, untrusted(text)));
}

async function connect() {
  // A WebSocket does not say why it was refused.
  const refusal = await api.get(path).then(
    () => null,
    (error) => error,
  );
  if (refusal?.status === 404) return finish("plain", "This session is not running.");
  if (refusal?.status >= 400 && refusal.status < 500) return finish("bad", refusal.message);
  if (refusal) return retry(refusal.message);

  const encoded = btoa(key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const url = new URL(path, location.href).href.replace(/^http/, "ws");
  socket = new WebSocket(url, ["statelock.live.1", `statelock.key.${encoded}`]);
  socket.onmessage = ({ data }) => {
    /** @type {Message} */
    const message = JSON.parse(data);
    if (message.type === "state") draw(message);
    else if (message.type === "picture") stage.show(message);
    else report(`Declined: ${message.reason}`);
  };
  socket.onclose = ({ code, reason }) => {
    if (code !== 1000) retry(reason || "The connection was lost.");
    else if (saving && !reason)
      finish("ok", "The browser has closed. The command says whether the login was saved.");
    else finish("plain", `The session has ended. ${reason}`);
  };
}

/** @param {string} why */
function retry(why) {
  disconnect();
  fill(notices, h("p", { class: "notice bad", role: "alert" }, untrusted(`${why} Trying again…`)));
  setTimeout(connect, 1000);
}

addEventListener("beforeunload", (event) => state?.yours && event.preventDefault());
addEventListener("hashchange", () => location.reload());
connect();
