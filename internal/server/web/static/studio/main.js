// Policy Studio: from recorded runs to a tested policy.

import { Api } from "../shell/api.js";
import { fill, h } from "../shell/dom.js";
import { start } from "../shell/shell.js";
import { chatPanel } from "./chat.js";
import { draftPanel } from "./draft.js";
import { download, fileButton, mayLose } from "./parts.js";
import { readJson } from "./recording.js";
import { replayPanel } from "./replay.js";
import { runsPanel } from "./runs.js";
import { checkSession, Work } from "./work.js";

const SLOT = "statelock.studio";

/** The token comes after the # of the printed address, and is kept out of the history. */
function takeToken() {
  if (location.hash) sessionStorage.setItem(SLOT, location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  headers.Authorization = `Bearer ${sessionStorage.getItem(SLOT)}`;
}

const headers = { Authorization: "" };
takeToken();
const api = new Api(headers);
const { main, tools } = await start({ title: "Policy Studio" });

try {
  const model = await api.post("studio/api/model", {});
  const work = new Work();
  /** @param {File[]} files */
  const open = async ([file]) => {
    if (!file) return;
    const saved = await readJson(file, "Choose a file that Save session wrote.");
    checkSession(saved, file.name);
    if (!work.isUnsaved || (await mayLose("Open this session?", "Open", "The work that you have not saved")))
      work.load(saved);
  };
  fill(
    tools,
    h("span", { class: "grow" }),
    h(
      "button",
      { class: "quiet", onclick: () => download("studio-session.json", work.save()) },
      "Save session",
    ),
    fileButton("Open session", false, open, "quiet"),
  );
  fill(
    main,
    h(
      "div",
      { class: "studio" },
      h("div", { class: "stack" }, runsPanel(work, api), chatPanel(work, api, model)),
      h("div", { class: "stack" }, draftPanel(work, api), replayPanel(work, api)),
    ),
  );
  // After a restart, the new address can be pasted into this tab with no work lost.
  addEventListener("hashchange", takeToken);
  addEventListener("beforeunload", (event) => work.isUnsaved && event.preventDefault());
} catch (error) {
  fill(main, h("p", { class: "notice bad", role: "alert" }, /** @type {Error} */ (error).message));
  addEventListener("hashchange", () => location.reload());
}
