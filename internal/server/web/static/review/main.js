// The review page. Its address holds the view and the open review: #waiting/ID.

import { poll } from "../shell/api.js";
import { confirm } from "../shell/confirm.js";
import { fill, h, refill, shortcuts, untrusted } from "../shell/dom.js";
import { start, toast } from "../shell/shell.js";
import { detailView } from "./detail.js";
import { summary } from "./failure.js";
import { keyFacts, reviewRow, sessionRow } from "./lists.js";
import { sentence, tick } from "./words.js";

/** @import { Review, Session, Vote } from "./types.js" */

const PAGE = 50;
const EMPTY = {
  waiting: "Nothing is waiting.",
  history: "No review has been decided yet.",
  sessions: "No session is running.",
};

const { main, api, person } = await start({ title: "Review", role: "reviewer", patience: 15000 });
const wide = matchMedia("(min-width: 900px)");

/**
 * As of the last answer. A list that it did not hold is null.
 * @type {{ waiting: Review[] | null, history: Review[] | null, sessions: Session[] | null }}
 */
const lists = { waiting: null, history: null, sessions: null };
let historyLength = PAGE;
let moreHistory = false;
/** @type {ReturnType<typeof detailView> | null} */
let open = null;
/** Ends when the address changes, and with it the polling and any question. */
let visit = new AbortController();
let drawn = "";
let revealed = "";
let lastRefresh = 0;
let lastDrawn = 0;
/** On a phone a review takes the list's place. This is where the reader left that. */
let left = { href: "", scrollY: 0 };

const trouble = h("p", { class: "notice bad", role: "alert", hidden: true });
const tabs = h("nav", { class: "tabs" });
const list = h("div", { class: "stack list" });
const back = h("a", { class: "button quiet back" }, "← Back");
const pane = h("div", { class: "stack pane" });
const key = (/** @type {string} */ name, /** @type {string} */ meaning) =>
  h("span", {}, h("kbd", {}, name), ` ${meaning}`);
const legend = [
  key("j", "next"),
  key("k", "previous"),
  key("a", "approve"),
  key("d", "deny"),
  key("c", "comment"),
];
const desk = h(
  "div",
  { class: "desk" },
  h("aside", { class: "stack" }, tabs, list, h("p", { class: "row muted small legend" }, legend)),
  pane,
);
fill(main, trouble, desk);

function place() {
  const [name, id = ""] = location.hash.slice(1).split("/");
  /** @type {keyof typeof lists} */
  const view = name === "history" || name === "sessions" ? name : "waiting";
  return { view, id: /^\w+$/.test(id) ? id : "" };
}

async function refresh() {
  const { view, id } = place();
  const turn = ++lastRefresh;
  const [waiting, latest, running, review] = await Promise.all([
    api.get("reviews"),
    view === "history" && api.get(`reviews?status=all&limit=${historyLength}`),
    view === "sessions" && api.get("running-sessions"),
    id && api.get(`reviews/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error))),
  ]);
  // An answer that was overtaken would show a review as it no longer is.
  if (turn < lastDrawn || view !== place().view || id !== place().id) return;
  lastDrawn = turn;
  lists.waiting = waiting.reviews;
  lists.sessions = running ? running.sessions : null;
  lists.history = latest ? latest.reviews.filter((/** @type {Review} */ r) => r.status !== "pending") : null;
  moreHistory = latest && latest.reviews.length === historyLength && historyLength < 1000;
  // An open review is never replaced unasked, so a key or a click cannot land on another.
  const first = view !== "sessions" && !id && wide.matches && lists[view]?.[0];
  if (first) location.replace(`#${view}/${first.review_id}`);
  show(review || null);
  draw();
}

/** @param {Review | null} [review] is left out while it loads */
function show(review) {
  if (open?.review.review_id !== review?.review_id) {
    open?.close();
    open = review ? detailView(review, { api, reviewer: person?.id ?? "", decide, endSession }) : null;
    if (open) {
      fill(pane, back, open.element);
      scrollTo(0, 0);
      if (!wide.matches) open.focus();
    }
  }
  if (review) return open?.update(review);
  const none = place().id
    ? "There is no such review."
    : "Actions that need a decision appear here as they arrive.";
  refill(pane, back, h("p", { class: "empty" }, review === null ? none : "Loading…"));
}

function draw() {
  const { view, id } = place();
  const count = lists.waiting?.length ?? 0;
  const state = JSON.stringify([view, id, count, lists[view], moreHistory]);
  // Drawing again would take the focus from whoever is using the keyboard.
  if (state !== drawn) {
    drawn = state;
    const returning = !id && desk.classList.contains("open") && !wide.matches;
    document.title = `${count ? `(${count}) ` : ""}Review · Statelock`;
    desk.className = `desk ${view} ${id ? "open" : ""}`;
    back.href = `#${view}`;
    refill(
      tabs,
      Object.keys(lists).map((name) =>
        h(
          "a",
          { href: `#${name}`, "aria-current": String(name === view) },
          sentence(name),
          name === "waiting" && count > 0 && h("span", { class: "badge info" }, count),
        ),
      ),
    );
    const rows =
      view === "sessions"
        ? lists.sessions?.map((session) => sessionRow(session, endSession))
        : lists[view]?.map((review) =>
            reviewRow(review, `#${view}/${review.review_id}`, review.review_id === id),
          );
    refill(
      list,
      rows,
      !rows?.length && h("p", { class: "empty" }, rows ? EMPTY[view] : "Loading…"),
      view === "history" && moreHistory && h("button", { onclick: showOlder }, "Show older"),
    );
    const row = list.querySelector("[aria-current=true]");
    if (wide.matches && revealed !== location.hash) row?.scrollIntoView({ block: "nearest" });
    revealed = row ? location.hash : "";
    if (returning) {
      [...list.querySelectorAll("a")].find((row) => row.hash === left.href)?.focus({ preventScroll: true });
      scrollTo(0, left.scrollY);
    }
  }
  tick(api.now());
}

function showOlder() {
  historyLength += PAGE;
  refreshNow();
}

/** Returns a function that shows how a refresh ended, unless the reader has moved on by then. */
function reporter() {
  const { signal } = visit;
  return (/** @type {Error | null} */ error) => {
    if (signal.aborted) return;
    trouble.hidden = !error;
    if (error) fill(trouble, `${error.message} What is shown may be out of date.`);
  };
}

function refreshNow() {
  const report = reporter();
  return refresh().then(() => report(null), report);
}

/** @param {Vote["decision"]} decision */
async function decide(decision) {
  const view = open;
  if (!view?.mayDecide(decision)) return;
  const { review, comment } = view;
  const confirmed = await confirm({
    title: `${sentence(decision)} this?`,
    text: [
      h("b", {}, untrusted(sentence(review.action.description))),
      h("p", {}, keyFacts(review)),
      !review.help && h("p", {}, summary(review.failures[0])),
    ],
    button: sentence(decision),
    kind: decision === "approve" ? "primary" : "danger",
    comment,
    signal: visit.signal,
  });
  if (!confirmed) return;
  view.setSending(true);
  const problem = await send(review, decision, comment.value);
  if (problem) toast(problem, "bad");
  else view.decided();
  await refreshNow();
  view.setSending(false);
}

/**
 * Resolves to what went wrong, or to "". Without an answer, only the review can tell whether a decision arrived.
 * @param {Review} review @param {Vote["decision"]} decision @param {string} comment
 */
async function send({ review_id }, decision, comment) {
  try {
    await api.post(`reviews/${review_id}/decision`, { decision, comment });
    return "";
  } catch (error) {
    const { status, message } = /** @type {import("../shell/api.js").ApiError} */ (error);
    if (status >= 400 && status < 500) return `Not accepted: ${message}`;
    /** @type {Review | null} */
    const now = await api.get(`reviews/${review_id}`).catch(() => null);
    if (now?.votes.some((vote) => vote.reviewer_id === person?.id && vote.decision === decision)) return "";
    return `${message} Your decision may yet be recorded, and will show here if it is.`;
  }
}

/** @param {string} id @param {string} agent */
async function endSession(id, agent) {
  const comment = h("input");
  const confirmed = await confirm({
    title: "End this session?",
    text: h(
      "p",
      {},
      "The browser of ",
      h("b", {}, untrusted(agent)),
      " is closed, and whatever waits in it does not happen.",
    ),
    button: "End the session",
    kind: "danger",
    comment,
    signal: visit.signal,
  });
  if (!confirmed) return;
  await api.post(`running-sessions/${id}/end`, { comment: comment.value }).then(
    () => toast("The session is being ended.", "ok"),
    (error) => toast(error.message, "bad"),
  );
  await refreshNow();
}

/** @param {number} by */
function step(by) {
  const { view, id } = place();
  if (view === "sessions") return;
  const reviews = lists[view] ?? [];
  const at = reviews.findIndex((review) => review.review_id === id);
  const next = reviews[at < 0 ? 0 : at + by];
  if (next) location.hash = `${view}/${next.review_id}`;
}

/** Shows at once what is known of the address, and follows it. */
function arrive() {
  const { id } = place();
  visit.abort();
  visit = new AbortController();
  if (id && !desk.classList.contains("open")) left = { href: location.hash, scrollY };
  // Until the next one has loaded, the last must not take a decision.
  if (open?.review.review_id !== id) show();
  draw();
  visit.signal.onabort = poll(1000, refresh, reporter());
}

shortcuts({
  j: () => step(1),
  k: () => step(-1),
  a: () => decide("approve"),
  d: () => decide("deny"),
  c: () => open?.comment.focus(),
});
addEventListener("keydown", (event) => event.key === "Escape" && open?.comment.blur());
addEventListener("hashchange", arrive);
history.scrollRestoration = "manual";
setInterval(() => tick(api.now()), 1000);
arrive();
