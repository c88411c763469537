// The draft: written from the runs, edited by hand, and checked at every change.

import { badge, fill, h, untrusted } from "../shell/dom.js";
import { download, guarded, mayLose, panel } from "./parts.js";

/** @typedef {{ line: number, message: string }} Remark */
/** @typedef {{ run: number, step: number, done: boolean, text: string }} Note */

const PAUSE_MS = 200;
const RETRY_MS = 2000;

/** @param {import("./work.js").Work} work @param {import("../shell/api.js").Api} api */
export function draftPanel(work, api) {
  const agent = h("input", { maxlength: 200, placeholder: "finance_agent", spellcheck: "false" });
  const scope = h("input", { maxlength: 2000, placeholder: "Each recorded site", spellcheck: "false" });
  const editor = h("textarea", {
    class: "yaml",
    "aria-label": "The draft",
    spellcheck: "false",
    wrap: "off",
    rows: 18,
  });
  const notes = h("ul", { class: "remarks" });
  const remarks = h("ul", { class: "remarks", "aria-live": "polite" });
  const status = h("span");
  const save = h(
    "button",
    { disabled: true, onclick: () => download("policy.yaml", work.draft) },
    "Download policy",
  );
  const stale = h(
    "div",
    { class: "notice warn row", hidden: true },
    h(
      "span",
      { class: "grow" },
      "This draft is older than the runs, their checks or the writes that a replay saw. Write it again.",
    ),
    h("button", { class: "quiet", onclick: () => work.keepDraft() }, "Keep it"),
  );
  /** What the last writing gave, so that edits by hand are not lost without a question. */
  let written = "";
  /** Of the latest check, whose answer is the only one that counts. */
  let timer = 0;

  const write = guarded(async () => {
    const basis = work.basis();
    /** @type {{ yaml: string, notes: Note[] }} */
    const out = await api.post("studio/api/draft", work.brief());
    const edited = work.draft.trim() && work.draft !== written;
    if (edited && !(await mayLose("Replace the draft?", "Replace", "Your edits to it"))) return;
    written = out.yaml;
    work.setDraft(out.yaml, basis);
    fill(
      notes,
      out.notes.map((note) =>
        item(
          note.done ? badge("done", "ok") : badge("to do", "warn"),
          `${note.run ? `Run ${note.run}${note.step ? `, step ${note.step}` : ""}: ` : ""}${note.text}`,
        ),
      ),
    );
  });

  /** @param {Node} mark @param {string} text */
  const item = (mark, text) => h("li", {}, mark, untrusted(text));

  async function check() {
    const mine = timer;
    /** @type {{ errors: Remark[], warnings: Remark[] } | Error} */
    const answer = await api
      .post("studio/api/check", { yaml: work.draft, agent_id: work.agentId.trim() })
      .catch((error) => error);
    if (mine !== timer) return;
    if (answer instanceof Error) {
      fill(status, badge("not checked", "warn"));
      fill(remarks, item(badge("waiting", "warn"), `${answer.message} Trying again…`));
      timer = setTimeout(check, RETRY_MS);
      return;
    }
    const { errors, warnings } = answer;
    const placed = (/** @type {Remark} */ { line, message }) => (line ? `Line ${line}: ${message}` : message);
    fill(
      remarks,
      errors.map((error) => item(badge("error", "bad"), placed(error))),
      warnings.map((warning) => item(badge("warning", "warn"), placed(warning))),
    );
    fill(status, errors.length ? badge("has errors", "bad") : badge("passes the check", "ok"));
    work.sound = errors.length === 0;
    save.disabled = !work.sound;
    work.changed("checked");
  }

  work.addEventListener("draft", () => {
    if (editor.value !== work.draft) editor.value = work.draft;
    if (work.draft !== written) fill(notes);
    save.disabled = true;
    fill(status);
    clearTimeout(timer);
    timer = work.draft.trim() ? setTimeout(check, PAUSE_MS) : 0;
    if (!timer) fill(remarks);
  });
  for (const change of ["draft", "runs", "basis"]) {
    work.addEventListener(change, () => {
      stale.hidden = !work.isStale;
    });
  }
  work.addEventListener("loaded", () => {
    agent.value = work.agentId;
    scope.value = work.scope;
  });
  editor.oninput = () => work.setDraft(editor.value);
  agent.oninput = () => {
    work.agentId = agent.value;
    work.setDraft(work.draft);
  };
  scope.oninput = () => {
    work.scope = scope.value;
    work.changed("basis");
  };

  return panel(
    "Draft",
    [status, save],
    h(
      "form",
      { class: "row fields", onsubmit: write },
      h("label", { class: "grow" }, "Agent id", agent),
      h("label", { class: "grow" }, "Page scope (optional)", scope),
      h("button", { class: "primary" }, "Write draft"),
    ),
    stale,
    editor,
    notes,
    remarks,
  );
}
