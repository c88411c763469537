// The audit page: the list of sessions, or the one that the address names after its #.

import { shortcuts } from "../shell/dom.js";
import { start } from "../shell/shell.js";
import { showList } from "./list.js";
import { showSession } from "./session.js";

/** @typedef {{ stop: () => void, move?: (by: number) => void }} View */

const { main, api } = await start({ title: "Audit", role: "auditor", patience: 150000 });

/** @type {View | null} */
let view = null;

function route() {
  view?.stop();
  const state = new URLSearchParams(location.hash.slice(1));
  view = state.has("session") ? showSession(main, api, state) : showList(main, api, state);
}

const next = () => view?.move?.(1);
const previous = () => view?.move?.(-1);
shortcuts({ j: next, ArrowRight: next, k: previous, ArrowLeft: previous });
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
route();
